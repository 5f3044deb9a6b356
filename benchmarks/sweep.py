"""Time the gradient of each family of functions at a small, a usual and ten times the usual size.

Eager runs beside the faster of PyTorch and HIPS autograd, and `jit` beside JAX's. A peer that lacks a
function sits that row out. Needs the `bench` extra. Prints Markdown, and fails if the results disagree.
"""

import argparse
import inspect
import math
import re
import statistics
import sys
from collections.abc import Callable
from copy import copy
from functools import cache, partial
from importlib import import_module
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import sweep_cases
from harness import best_time, in_own_process, number, table, timed
from sweep_cases import CASES, VECTOR, Array, Case, scattered

# Each engine's functions, under one set of names


def functions(*modules: Any, convert: Callable[[Array], Array] = np.asarray, **own: Any) -> SimpleNamespace:
    names = {name: x for module in modules for name, x in vars(module).items()}
    made = cache(lambda make, *args: convert(make(*args)))  # constants are built outside of the timing
    used = set(re.findall(r"xp\.(\w+)", inspect.getsource(sweep_cases) + inspect.getsource(derivative)))
    used |= {"jit", "asarray", *(case.transform for case in CASES.values())}
    names = {name: x for name, x in (names | own).items() if name in used}  # jit would watch them all
    return SimpleNamespace(**names, fixed=made, convert=convert)


def put(y: Array, i: int, new: Array) -> Array:
    y[i] = new
    return y


def add_at(y: Array, places: Array, new: Array) -> Array:
    np.add.at(y, places, new)
    return y


def ours() -> SimpleNamespace:
    al, nn, special = map(import_module, ["autograd_lite", "autograd_lite.nn", "scipy.special"])
    scipy = import_module("autograd_lite.scipy")

    def layer(module: Any, x: Array, weight: Array, bias: Array = None) -> Array:
        twin = copy(module)  # the same layer, with parameters that are differentiated
        twin.weight, twin.bias = weight, bias
        return twin(x)

    dense, filters, norm = nn.Linear(32, 4), nn.Conv2d(4, 8, 3, bias=False), nn.LayerNorm(32)
    for parameter in norm.parameters():
        parameter.requires_grad = False
    lookup = nn.Embedding(1, 32)
    parts = ["linalg", "signal", "spatial.distance", "integrate"]
    sla, signal, distance, integrate = (import_module(f"autograd_lite.scipy.{part}") for part in parts)
    return functions(
        special, np, nn, al,
        jit=al.jit,
        stats=scipy.stats, polygamma=scipy.special.polygamma, multigammaln=scipy.special.multigammaln,
        add_at=add_at,
        bin_sums=np.bincount,
        sparse=cache(lambda n: al.as_array(scattered(n))),
        scalars=np.array,
        sla=sla, signal=signal, sylvester=sla.solve_sylvester, sqrtm=sla.sqrtm, cdist=distance.cdist,
        tridiagonal=lambda side, middle, b: sla.solve_banded((1, 1), np.stack([side, middle, side]), b),
        odeint=lambda f, y0, t, *args: integrate.odeint(f, y0, t, args, rtol=1e-10, atol=1e-10),
        put=put,
        windows=np.lib.stride_tricks.sliding_window_view,
        gelu=nn.GELU(),
        linear=lambda x, w, b: layer(dense, x, weight=w, bias=b),
        embedding=lambda i, w: layer(lookup, i, weight=w),
        layer_norm=lambda x, shape: norm(x),
        conv2d=lambda x, w: layer(filters, x, weight=w),
        max_pool2d=lambda x, size: nn.MaxPool2d(size)(x),
        jvp=lambda f: lambda x: al.jvp(f, (x,), (x,))[1],
        hvp=lambda f: lambda x: al.hvp(f)(x, x),
    )  # fmt: skip


def pytorch() -> SimpleNamespace:
    torch = import_module("torch")
    F, transforms = torch.nn.functional, torch.autograd.functional

    def sparse(n: int) -> Any:
        matrix = scattered(n)
        return torch.sparse_csr_tensor(matrix.indptr, matrix.indices, matrix.data, matrix.shape)

    return functions(
        F, torch,
        convert=torch.as_tensor,
        put=put,
        add_at=lambda y, places, new: y.index_add(0, places, new),
        bin_sums=lambda places, x, n: x.new_zeros(n).index_add(0, places, x),
        vander=lambda x, n: torch.linalg.vander(x, N=n).flip(1),
        sparse=cache(sparse),
        scalars=torch.stack,
        gammaln=torch.lgamma,
        i0e=torch.special.i0e, i1e=torch.special.i1e, multigammaln=torch.special.multigammaln,
        gammainc=torch.special.gammainc,
        sla=SimpleNamespace(
            solve_triangular=lambda a, b, lower: torch.linalg.solve_triangular(a, b, upper=not lower),
            cho_factor=torch.linalg.cholesky,
            cho_solve=lambda c, b: torch.cholesky_solve(b[:, None], c)[:, 0],
            expm=torch.linalg.matrix_exp,
        ),
        signal=SimpleNamespace(
            convolve2d=lambda x, v, mode: F.conv2d(x[None], v.flip(0, 1)[None, None], padding=mode)[0]
        ),
        cdist=torch.cdist,
        var=partial(torch.var, correction=0),
        sort=lambda x: torch.sort(x)[0],
        repeat=torch.repeat_interleave,
        pad=lambda x, width, mode: F.pad(x, [width] * 4),
        windows=lambda x, size: x.unfold(0, size, 1),
        convolve=lambda x, v, mode: F.conv1d(x[None], v.flip(0)[None, None])[0],
        embedding=F.embedding,
        logistic_loss=F.binary_cross_entropy_with_logits,
        grad=lambda f: lambda x: torch.autograd.grad(f(x.requires_grad_()), x)[0],
        jvp=lambda f: lambda x: torch.func.jvp(f, (x,), (x,))[1],
        hvp=lambda f: lambda x: transforms.vhp(f, x, x)[1],
        jacobian=lambda f: partial(transforms.jacobian, f, vectorize=True),
        hessian=lambda f: partial(transforms.hessian, f, vectorize=True),
    )  # fmt: skip


def hips() -> SimpleNamespace:
    ag, xp, special = map(import_module, ["autograd", "autograd.numpy", "autograd.scipy.special"])
    sla, integrate = map(import_module, ["autograd.scipy.linalg", "autograd.scipy.integrate"])
    return functions(
        special, xp, ag,
        stats=import_module("autograd.scipy.stats"),
        scalars=xp.array,
        sla=SimpleNamespace(solve_triangular=sla.solve_triangular),
        sylvester=sla.solve_sylvester, sqrtm=sla.sqrtm,
        odeint=lambda f, y0, t, *args: integrate.odeint(
            f, y0, t, ag.builtins.tuple(args), rtol=1e-10, atol=1e-10
        ),
        jvp=lambda f: lambda x: ag.make_jvp(f)(x)(x)[1],
        hvp=lambda f: lambda x: ag.hessian_vector_product(f)(x, x),
    )  # fmt: skip


def xla() -> SimpleNamespace:
    jax, xp, special = map(import_module, ["jax", "jax.numpy", "jax.scipy.special"])
    jax.config.update("jax_enable_x64", True)

    def sparse(n: int) -> Any:
        with jax.ensure_compile_time_eval():  # it is first asked for inside a trace, and outlives that
            return import_module("jax.experimental.sparse").BCSR.from_scipy_sparse(scattered(n))

    sla, signal, ode = map(import_module, ["jax.scipy.linalg", "jax.scipy.signal", "jax.experimental.ode"])

    def tridiagonal(side: Array, middle: Array, b: Array) -> Array:
        below, above = xp.pad(side[:-1], (1, 0)), xp.pad(side[1:], (0, 1))
        return jax.lax.linalg.tridiagonal_solve(below, middle, above, b[:, None])[:, 0]

    return functions(
        special, jax.nn, xp,
        stats=import_module("jax.scipy.stats"),
        jit=jax.jit, grad=jax.grad, jacobian=jax.jacobian, hessian=jax.hessian,
        add_at=lambda y, places, new: y.at[places].add(new),
        bin_sums=lambda places, x, n: xp.bincount(places, x, length=n),
        sparse=cache(sparse),
        scalars=xp.array,
        sla=sla, signal=signal, tridiagonal=tridiagonal,
        cdist=lambda a, b: xp.linalg.norm(a[:, None] - b, axis=-1),
        odeint=partial(ode.odeint, rtol=1e-10, atol=1e-10),
        put=lambda y, i, new: y.at[i].set(new),
        windows=lambda x, size: xp.stack([x[i : len(x) - size + 1 + i] for i in range(size)], 1),
        gelu=partial(jax.nn.gelu, approximate=False),
        linear=lambda x, w, b: x @ w.T + b,
        embedding=lambda i, w: w[i],
        layer_norm=lambda x, shape: jax.nn.standardize(x),
        conv2d=lambda x, w: jax.lax.conv(x, w, (1, 1), "VALID"),
        max_pool2d=lambda x, n: x.reshape(*x.shape[:2], -1, n, x.shape[3] // n, n).max((3, 5)),
        cross_entropy=lambda x, y: -xp.take_along_axis(jax.nn.log_softmax(x), y[:, None], 1).mean(),
        logistic_loss=lambda x, y: xp.mean(jax.nn.softplus(x) - x * y),
        mse_loss=lambda x, y: xp.mean((x - y) ** 2),
        jvp=lambda f: lambda x: jax.jvp(f, (x,), (x,))[1],
        hvp=lambda f: lambda x: jax.jvp(jax.grad(f), (x,), (x,))[1],
    )  # fmt: skip


ENGINES = {"eager": ours, "PyTorch": pytorch, "autograd": hips, "jit": ours, "JAX": xla}
PEERS = {"eager": ["PyTorch", "autograd"], "jit": ["JAX"]}


class Measured(NamedTuple):
    result: Array
    first: float  # seconds for the first call, which compiles
    seconds: float


def derivative(xp: Any, case: Case) -> Callable[[Array], Array]:
    f = partial(case.function, xp)
    scalar = case.transform not in ("jvp", "jacobian")
    return getattr(xp, case.transform)((lambda x: xp.sum(f(x) ** 2)) if scalar else f)


def measure(engine: str, names: list[str]) -> dict[tuple[str, str], Measured]:
    xp, found = ENGINES[engine](), {}
    place = xp.asarray if engine == "JAX" else xp.convert
    for name in names:
        for size, shape in CASES[name].sizes.items():
            for made in (xp.fixed, getattr(xp, "sparse", xp.fixed)):
                made.cache_clear()
            function = derivative(xp, CASES[name])
            x = place(np.random.default_rng(0).uniform(0.05, 0.95, shape))
            call = partial(xp.jit(function) if engine in ("jit", "JAX") else function, x)
            try:
                result, first = timed(lambda call=call: np.array(np.asarray(call())))
            except AttributeError, NotImplementedError:
                if engine in PEERS:
                    raise
                break
            found[name, size] = Measured(result, first, best_time(call, 0.03, np.asarray))
    return found


def extremes(title: str, values: dict[str, float], worst: Callable[[float], float]) -> str:
    listed = sorted(values, key=lambda name: worst(values[name]))[:8]
    return f"  - {title}: " + "; ".join(f"{name} {number(values[name])}" for name in listed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=[""], help="rows whose names contain one of these")
    names = [name for name in CASES if any(part in name for part in parser.parse_args().only)]
    if not names:
        parser.error(f"no such row. Choose from: {'; '.join(CASES)}")
    runs = {engine: in_own_process(measure, engine, names) for engine in ENGINES}
    wrong = [
        f"{engine} on {key}"
        for engine, run in runs.items()
        for key, found in run.items()
        if not np.allclose(found.result, want := runs["eager"][key].result, 1e-6, 1e-8 * abs(want).max())
    ]
    summary = []
    for engine, peers in PEERS.items():
        run = runs[engine]
        best = {k: min((runs[p][k].seconds for p in peers if k in runs[p]), default=math.nan) for k in run}
        speedups = {key: best[key] / run[key].seconds for key in run}
        rows = {
            name: {f"{size}, µs": run[name, size].seconds * 1e6 for size in VECTOR}
            | {f"{size}, speed-up": speedups[name, size] for size in VECTOR}
            for name in names
        }
        print(table(f"{engine}, against {' or '.join(peers)}", rows))
        known = {key: ratio for key, ratio in speedups.items() if not math.isnan(ratio)}
        for size in VECTOR:
            if ratios := {name: ratio for (name, at), ratio in known.items() if at == size}:
                mean = statistics.geometric_mean(ratios.values())
                summary += [f"- {engine}, {size}: {number(mean)} times the best peer's speed, geometric mean"]
                summary += [extremes("worst", ratios, lambda ratio: ratio)]
        summary += [f"- {engine}, from usual to ten times"]
        for field in ["seconds", "first"] if engine == "jit" else ["seconds"]:
            growth = {n: getattr(run[n, "10x"], field) / getattr(run[n, "usual"], field) for n in names}
            title = "worst growth" + " of the first call" * (field == "first")
            summary += [extremes(title, growth, lambda ratio: -ratio)]
    print("### Summary\n", *summary, sep="\n")
    sys.exit(f"These disagree with eager: {', '.join(wrong)}" if wrong else 0)


if __name__ == "__main__":
    main()
