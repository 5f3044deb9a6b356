"""Time the gradient of each family of functions at a small, a usual and ten times the usual size.

Eager runs beside the faster of PyTorch and HIPS autograd, and `jit` beside JAX's. A peer that lacks a
function sits that row out. Needs the `bench` extra. Prints Markdown, and fails if the results disagree.
"""

import argparse
import math
import statistics
import sys
from collections.abc import Callable
from copy import copy
from functools import cache, partial
from importlib import import_module
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from harness import best_time, in_own_process, number, table, timed

Array = Any
Sizes = dict[str, tuple[int, ...]]  # the shape of the input
VECTOR: Sizes = {"small": (16,), "usual": (10_000,), "10x": (100_000,)}
ROWS: Sizes = {"small": (4, 32), "usual": (256, 32), "10x": (2560, 32)}
SQUARE: Sizes = {"small": (4, 4), "usual": (64, 64), "10x": (138, 138)}  # the work is cubic
PAIRS: Sizes = {"small": (4,), "usual": (64,), "10x": (202,)}  # the work is quadratic
STEPS: Sizes = {"small": (4,), "usual": (20,), "10x": (200,)}
IMAGES: Sizes = {"small": (1, 4, 16, 16), "usual": (16, 4, 16, 16), "10x": (160, 4, 16, 16)}


class Case(NamedTuple):
    sizes: Sizes
    function: Callable[[Any, Array], Array]  # of an engine's functions and the input
    transform: str = "grad"


def fill(xp: Any, x: Array) -> Array:
    y = xp.zeros_like(x)
    for i in range(1, len(x)):
        y = xp.put(y, i, 0.5 * y[i - 1] + x[i])
    return y


def unrolled(xp: Any, x: Array) -> Array:
    y = x[:4]
    for _ in range(len(x)):
        y = y + 0.01 * xp.sin(y)
    return y


def gram(xp: Any, x: Array) -> Array:
    return x @ x.T / len(x) + xp.diag(1 + x[0] ** 2)


def oscillator(xp: Any, x: Array) -> Array:
    def rate(y: Array, t: Array, x: Array) -> Array:
        return -x * xp.sin(y) + xp.cos(t)

    return xp.odeint(rate, x, np.linspace(0, 2, 5), x)


def ids(count: int, limit: int) -> Array:
    return np.arange(count) ** 2 % limit


def scattered(n: int) -> Any:
    """A sparse n by n matrix, with up to 8 entries in a row."""
    rng = np.random.default_rng(0)
    places = np.arange(8 * n) // 8, rng.integers(n, size=8 * n)
    return import_module("scipy.sparse").csr_array((rng.normal(size=8 * n), places), (n, n))


CASES = {
    "arithmetic": Case(VECTOR, lambda xp, x: (x * x - 3 * x) / (x + 2)),
    "exp, log, power": Case(VECTOR, lambda xp, x: xp.exp(x) + xp.log(x) + x**1.5),
    "trigonometry": Case(VECTOR, lambda xp, x: xp.sin(x) + xp.tanh(x) + xp.arctan(x)),
    "where, clip": Case(VECTOR, lambda xp, x: xp.where(x > 0.5, xp.clip(x, 0.2, 0.8), xp.abs(x))),
    "scipy.special": Case(VECTOR, lambda xp, x: xp.erf(x) + xp.gammaln(x)),
    "special: Bessel": Case(VECTOR, lambda xp, x: xp.i0e(x) + xp.i1e(4 * x)),
    "special: polygamma": Case(VECTOR, lambda xp, x: xp.polygamma(1, x) + xp.multigammaln(x + 1, 3)),
    "special: gammainc in x": Case(VECTOR, lambda xp, x: xp.gammainc(xp.fixed(np.ones, len(x)) + 1.5, x)),
    "special: gammainc in a": Case(VECTOR, lambda xp, x: xp.gammainc(1 + x, 4 * x)),
    "special: betainc in x": Case(VECTOR, lambda xp, x: xp.betainc(2.5, 1.5, x)),
    "stats: norm": Case(VECTOR, lambda xp, x: xp.stats.norm.logpdf(x, x[0], x[1]) + xp.stats.norm.logcdf(x)),
    "stats: t, gamma": Case(
        VECTOR, lambda xp, x: xp.stats.t.logpdf(x, x[0]) + xp.stats.gamma.logpdf(x, x[1])
    ),
    "stats: poisson": Case(VECTOR, lambda xp, x: xp.stats.poisson.logpmf(xp.fixed(ids, len(x), 7), x)),
    "stats: multivariate normal": Case(
        SQUARE, lambda xp, x: xp.stats.multivariate_normal.logpdf(x, x[0], gram(xp, x))
    ),
    "sum, mean": Case(ROWS, lambda xp, x: xp.sum(x, axis=0) * xp.mean(x)),
    "max": Case(ROWS, lambda xp, x: xp.amax(x, axis=1)),
    "var": Case(ROWS, lambda xp, x: xp.var(x, axis=0)),
    "prod": Case(ROWS, lambda xp, x: xp.prod(x + 0.5, axis=1)),
    "nanmean": Case(ROWS, lambda xp, x: xp.nanmean(x, axis=1)),
    "cov": Case(ROWS, lambda xp, x: xp.cov(x.T)),
    "cumsum": Case(VECTOR, lambda xp, x: xp.cumsum(x, axis=0)),
    "cumprod": Case(VECTOR, lambda xp, x: xp.cumprod(1 + x / len(x), axis=0)),
    "diff, trapezoid": Case(VECTOR, lambda xp, x: xp.trapezoid(xp.diff(x) ** 2)),
    "sort": Case(VECTOR, lambda xp, x: xp.sort(x)[::2]),
    "quantile": Case(ROWS, lambda xp, x: xp.quantile(x, 0.3, axis=1)),
    "interp": Case(VECTOR, lambda xp, x: xp.interp(x, np.linspace(0, 1, 16), x[:16])),
    "concatenate, roll": Case(VECTOR, lambda xp, x: xp.concatenate([x, xp.roll(x, 3)])),
    "tile, repeat": Case(VECTOR, lambda xp, x: xp.tile(x, (3,)) + xp.repeat(x, 3)),
    "pad": Case(ROWS, lambda xp, x: xp.pad(x, 2, "constant")),
    "integer index": Case(VECTOR, lambda xp, x: x[xp.fixed(ids, len(x), len(x))]),
    "add.at": Case(VECTOR, lambda xp, x: xp.add_at(x * x, xp.fixed(ids, len(x), len(x)), x)),
    "bincount": Case(VECTOR, lambda xp, x: xp.bin_sums(xp.fixed(ids, len(x), 16), x, 16)),
    "vander": Case(VECTOR, lambda xp, x: xp.vander(x, 5)),
    "sparse @ vector": Case(VECTOR, lambda xp, x: xp.sparse(len(x)) @ x),
    "sparse @ matrix": Case(ROWS, lambda xp, x: xp.sparse(len(x)) @ x),
    "sliding windows": Case(VECTOR, lambda xp, x: xp.windows(x, 12)),
    "convolve": Case(VECTOR, lambda xp, x: xp.convolve(x, x[:12], mode="valid")),
    "matmul": Case(SQUARE, lambda xp, x: x @ x),
    "einsum": Case(ROWS, lambda xp, x: xp.einsum("bi,ij,bj->b", x, x[:4].T @ x[:4], x)),
    "kron": Case(ROWS, lambda xp, x: xp.kron(x, x[:2, :2])),
    "norm": Case(ROWS, lambda xp, x: xp.linalg.norm(x, axis=1)),
    "solve": Case(SQUARE, lambda xp, x: xp.linalg.solve(gram(xp, x), x[0])),
    "slogdet": Case(SQUARE, lambda xp, x: xp.linalg.slogdet(gram(xp, x))[1]),
    "cholesky": Case(SQUARE, lambda xp, x: xp.linalg.cholesky(gram(xp, x))[-1]),
    "eigh": Case(SQUARE, lambda xp, x: xp.linalg.eigh(gram(xp, x))[0]),
    "svd": Case(SQUARE, lambda xp, x: xp.linalg.svd(x, full_matrices=False)[1]),
    "solve_triangular": Case(SQUARE, lambda xp, x: xp.sla.solve_triangular(gram(xp, x), x, lower=True)),
    "cho_solve": Case(SQUARE, lambda xp, x: xp.sla.cho_solve(xp.sla.cho_factor(gram(xp, x)), x[0])),
    "solve_banded": Case(VECTOR, lambda xp, x: xp.tridiagonal(x, x + 3, x)),
    "solve_sylvester": Case(SQUARE, lambda xp, x: xp.sylvester(gram(xp, x), gram(xp, x.T), x)),
    "expm": Case(SQUARE, lambda xp, x: xp.sla.expm(x / len(x))),
    "sqrtm": Case(SQUARE, lambda xp, x: xp.sqrtm(gram(xp, x))),
    "convolve2d": Case(ROWS, lambda xp, x: xp.signal.convolve2d(x, x[:3, :3], mode="same")),
    "cdist": Case(ROWS, lambda xp, x: xp.cdist(x, x[:16] + 1)),
    "odeint": Case(STEPS, oscillator),
    "loop: index, stack": Case(STEPS, lambda xp, x: xp.stack([x[i] * x[i - 1] for i in range(len(x))])),
    "array of scalars": Case(STEPS, lambda xp, x: xp.scalars([x[i] * x[i - 1] for i in range(len(x))]) * x),
    "loop: assign": Case(STEPS, fill),
    "loop: unrolled": Case(STEPS, unrolled),
    "loop: hvp": Case(STEPS, lambda xp, x: sum(x[i] * x[i - 1] for i in range(len(x))), "hvp"),
    "jvp": Case(VECTOR, lambda xp, x: xp.tanh(x) * x, "jvp"),
    "hvp": Case(VECTOR, lambda xp, x: xp.tanh(x) * x, "hvp"),
    "jacobian": Case(PAIRS, lambda xp, x: xp.tanh(x) * xp.sum(x), "jacobian"),
    "hessian": Case(PAIRS, lambda xp, x: x[1:] - x[:-1] ** 2, "hessian"),
    "relu, sigmoid": Case(ROWS, lambda xp, x: xp.relu(x - 0.5) + xp.sigmoid(x)),
    "softplus": Case(ROWS, lambda xp, x: xp.softplus(x)),
    "softmax": Case(ROWS, lambda xp, x: xp.softmax(x, -1)),
    "logsumexp": Case(ROWS, lambda xp, x: xp.logsumexp(x, -1)),
    "GELU": Case(ROWS, lambda xp, x: xp.gelu(x)),
    "Linear": Case(ROWS, lambda xp, x: xp.linear(x, x[:4], x[0, :4])),
    "Embedding": Case(ROWS, lambda xp, x: xp.embedding(xp.fixed(ids, 4 * len(x), len(x)), x)),
    "LayerNorm": Case(ROWS, lambda xp, x: xp.layer_norm(x, (32,)) + x),
    "Conv2d": Case(IMAGES, lambda xp, x: xp.conv2d(x, x[0].reshape(-1)[:288].reshape(8, 4, 3, 3))),
    "MaxPool2d": Case(IMAGES, lambda xp, x: xp.max_pool2d(x, 2)),
    "cross_entropy": Case(ROWS, lambda xp, x: xp.cross_entropy(x, xp.fixed(ids, len(x), 32))),
    "logistic_loss": Case(VECTOR, lambda xp, x: xp.logistic_loss(x, xp.fixed(np.ones, len(x)))),
    "mse_loss": Case(VECTOR, lambda xp, x: xp.mse_loss(x, xp.fixed(np.ones, len(x)))),
}


# Each engine's functions, under one set of names


def functions(*modules: Any, convert: Callable[[Array], Array] = np.asarray, **own: Any) -> SimpleNamespace:
    names = {name: x for module in modules for name, x in vars(module).items()}
    made = cache(lambda make, *args: convert(make(*args)))  # constants are built outside of the timing
    return SimpleNamespace(**names | own, fixed=made, convert=convert)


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
