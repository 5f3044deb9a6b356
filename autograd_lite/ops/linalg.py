"""Matrix products."""

import numpy as np

from ..core.op import NUMPY, Array, Op, define


def _matmul(a: Array, b: Array) -> Array:
    if type(a) is type(b) is np.ndarray and a.ndim == b.ndim == 2 and a.size + b.size > 50_000:
        # BLAS repacks both matrices first, which costs more than a few products with a vector.
        if b.shape[1] <= 3 and len(a) >= 128:
            return (a @ b.T.copy()[:, :, None])[:, :, 0].T
        if len(a) <= 3 and b.shape[1] >= 128:
            return (a.copy()[:, None, :] @ b)[:, 0]
    return np.matmul(a, b)


def _matmul_left(g: Array, out: Array, a: Array, b: Array) -> Array:
    if b.ndim == 1:
        return g * b if a.ndim == 1 else g[..., None] * b
    return (b @ g[..., None])[..., 0] if a.ndim == 1 else matmul(g, b.mT)


def _matmul_right(g: Array, out: Array, a: Array, b: Array) -> Array:
    if a.ndim == 1:
        return g * a if b.ndim == 1 else a[:, None] * g[..., None, :]
    if b.ndim <= 2 < a.ndim:  # one tall product, rather than a stack of products to add up
        rows = int(np.prod(a.shape[:-1]))
        a, g = a.reshape(rows, a.shape[-1]), g.reshape(rows, *b.shape[1:])
    return matmul(a.mT, g)


matmul: Op = define("matmul", _matmul, _matmul_left, _matmul_right)
NUMPY[np.matmul] = matmul
