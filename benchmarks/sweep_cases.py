"""The rows of sweep.py: for each family of functions, what to differentiate and at which sizes."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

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
    return csr_array((rng.normal(size=8 * n), places), (n, n))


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
    "eig": Case(SQUARE, lambda xp, x: xp.abs(xp.linalg.eigvals(x))),
    "complex: arithmetic": Case(VECTOR, lambda xp, x: xp.abs((x + 1j * x * x) ** 2 / (x - 2j))),
    "complex: exp, angle": Case(VECTOR, lambda xp, x: xp.angle(xp.exp((1 + 2j) * x) + 3)),
    "complex: matmul": Case(SQUARE, lambda xp, x: xp.real((x + 1j * x.T) @ (x - 2j))),
    "complex: solve": Case(SQUARE, lambda xp, x: xp.abs(xp.linalg.solve(gram(xp, x) + 1j * x, x[0] + 1j))),
    "fft": Case(VECTOR, lambda xp, x: xp.abs(xp.fft.fft(x + 1j * x * x)) * x),
    "rfft, irfft": Case(VECTOR, lambda xp, x: xp.fft.irfft(xp.fft.rfft(x) ** 2) / len(x)),
    "fft2": Case(ROWS, lambda xp, x: xp.abs(xp.fft.fft2(xp.exp(1j * x))) - x),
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
