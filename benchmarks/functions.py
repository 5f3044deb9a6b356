"""Time derivatives of plain NumPy functions, arrays in and out.

Eager `grad`, `jacobian` and `hessian` run beside HIPS autograd, and `jit(grad(f))` beside JAX's.
Needs the `bench` extra. Prints Markdown, and fails if the results disagree.
"""

import argparse
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from harness import best_time, in_own_process, table, timed


def rosenbrock(xp: Any, x: Any) -> Any:
    return xp.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def tanh_squared(xp: Any, x: Any) -> Any:
    return xp.sum(xp.tanh(x) ** 2)


def logistic(xp: Any, w: Any, X: Any) -> Any:
    return xp.mean(xp.log1p(xp.exp(-(X @ w)))) + 0.1 * xp.sum(w * w)


def pair_energy(xp: Any, points: Any) -> Any:
    squares = xp.sum((points[:, None, :] - points[None, :, :]) ** 2, axis=-1)
    return xp.sum(1 / xp.sqrt(squares + 0.1))


def mixture(xp: Any, centres: Any, X: Any) -> Any:
    squares = xp.sum((X[:, None, :] - centres) ** 2, axis=2)
    return xp.sum(xp.log(xp.sum(xp.exp(-squares / 2), axis=1)))


def row_norms(xp: Any, x: Any) -> Any:
    return xp.sum(xp.sqrt(xp.sum(x * x, axis=1)))


def column_spread(xp: Any, x: Any) -> Any:
    return xp.sum(xp.sqrt(xp.mean((x - xp.mean(x, axis=0)) ** 2, axis=0)))


def pendulums(xp: Any, angle: Any) -> Any:
    speed = 0 * angle
    for _ in range(100):
        speed = speed - 0.01 * (9.8 * xp.sin(angle) + 0.1 * speed)
        angle = angle + 0.01 * speed
    return xp.sum(angle**2)


def heat(xp: Any, u: Any) -> Any:
    for _ in range(20):
        u = xp.concatenate([u[:1], u[1:-1] + 0.2 * (u[2:] - 2 * u[1:-1] + u[:-2]), u[-1:]])
    return xp.sum(u**2)


def decay(xp: Any, p: Any, t: Any) -> Any:
    return p[0] + p[1] * xp.exp(-p[2] * t) + p[3] * xp.sin(p[4] * t)


def layer(xp: Any, x: Any, W: Any) -> Any:
    return xp.tanh(W @ x)


class Case(NamedTuple):
    transform: str
    function: Callable[..., Any]
    shapes: list[tuple[int, ...]]  # of its arguments; the first is differentiated


EAGER = {
    "grad, tanh, 10": Case("grad", tanh_squared, [(10,)]),
    "grad, Rosenbrock, 100": Case("grad", rosenbrock, [(100,)]),
    "grad, logistic, 100 x 10": Case("grad", logistic, [(10,), (100, 10)]),
    "grad, pendulums, 4": Case("grad", pendulums, [(4,)]),
    "jacobian, layer, 10 x 10": Case("jacobian", layer, [(10,), (10, 10)]),
    "jacobian, curve, 50 x 5": Case("jacobian", decay, [(5,), (50,)]),
    "hessian, Rosenbrock, 10": Case("hessian", rosenbrock, [(10,)]),
    "grad, tanh, 1,000,000": Case("grad", tanh_squared, [(1_000_000,)]),
    "grad, Rosenbrock, 1,000,000": Case("grad", rosenbrock, [(1_000_000,)]),
    "grad, logistic, 20,000 x 200": Case("grad", logistic, [(200,), (20_000, 200)]),
    "grad, pairs, 500 x 3": Case("grad", pair_energy, [(500, 3)]),
    "jacobian, layer, 500 x 500": Case("jacobian", layer, [(500,), (500, 500)]),
    "hessian, Rosenbrock, 500": Case("hessian", rosenbrock, [(500,)]),
}
COMPILED = {
    "Rosenbrock, 100": Case("grad", rosenbrock, [(100,)]),
    "Rosenbrock, 1,000,000": Case("grad", rosenbrock, [(1_000_000,)]),
    "pairs, 500 x 3": Case("grad", pair_energy, [(500, 3)]),
    "mixture, 5,000 x 10 x 8": Case("grad", mixture, [(10, 8), (5000, 8)]),
    "row norms, 200,000 x 3": Case("grad", row_norms, [(200_000, 3)]),
    "row norms, 100 x 10,000": Case("grad", row_norms, [(100, 10_000)]),
    "column spread, 200,000 x 4": Case("grad", column_spread, [(200_000, 4)]),
    "column spread, 1,000 x 1,000": Case("grad", column_spread, [(1000, 1000)]),
    "logistic, 20,000 x 200": Case("grad", logistic, [(200,), (20_000, 200)]),
    "pendulums, 4, 100 steps": Case("grad", pendulums, [(4,)]),
    "pendulums, 1,000, 100 steps": Case("grad", pendulums, [(1000,)]),
    "heat, 10,000, 20 steps": Case("grad", heat, [(10_000,)]),
}


def measure(engine: str, case: Case, seconds: float) -> tuple[np.ndarray, float, float]:
    """The result, seconds for the first call, and microseconds for a later one."""
    rng = np.random.default_rng(0)
    arrays = [rng.uniform(0.1, 1, shape) for shape in case.shapes]
    if engine == "jax":
        import jax as library
        import jax.numpy as xp

        library.config.update("jax_enable_x64", True)
        arrays[1:] = map(xp.asarray, arrays[1:])  # fixed data may stay on its side
    elif engine == "autograd":
        import autograd as library
        import autograd.numpy as xp
    else:
        import autograd_lite as library

        xp = np
    function = case.function
    derivative = getattr(library, case.transform)(lambda *args: function(xp, *args))
    if engine in ("jax", "compiled"):
        derivative = library.jit(derivative)
    result, first_call = timed(lambda: np.asarray(derivative(*arrays)))
    return result, first_call, best_time(lambda: np.asarray(derivative(*arrays)), seconds) * 1e6


def compare(title: str, cases: dict[str, Case], ours: str, peer: str, seconds: float) -> None:
    rows = {}
    for name, case in cases.items():
        (found, our_first, our_time), (expected, first, time) = (
            in_own_process(measure, engine, case, seconds) for engine in (ours, peer)
        )
        if not np.allclose(found, expected, rtol=1e-8, atol=1e-10):
            sys.exit(f"{name}: the results of {ours} and {peer} differ.")
        rows[name] = {f"{ours}, µs": our_time, f"{peer}, µs": time, "speed-up": time / our_time}
        if ours == "compiled":
            rows[name]["speed-up of the first call"] = first / our_first
    if rows:
        print(table(title, rows, geometric_mean=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--modes", nargs="+", choices=["eager", "compiled"], default=["eager", "compiled"])
    parser.add_argument("--only", default="", help="run the cases whose names contain this")
    parser.add_argument("--seconds", type=float, default=0.4, help="how long to time each case")
    args = parser.parse_args()
    for ours, peer, title, cases in [
        ("eager", "autograd", "Eager derivatives", EAGER),
        ("compiled", "jax", "jit(grad(f))", COMPILED),
    ]:
        if ours in args.modes:
            compare(
                title,
                {name: case for name, case in cases.items() if args.only in name},
                ours,
                peer,
                args.seconds,
            )


if __name__ == "__main__":
    main()
