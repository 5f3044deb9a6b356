"""Matrix products."""

import numpy as np

from ..op import NUMPY, Array, define


def _matmul_left(g: Array, out: Array, a: Array, b: Array) -> Array:
    if b.ndim == 1:
        return g * b if a.ndim == 1 else g[..., None] * b
    return (b @ g[..., None])[..., 0] if a.ndim == 1 else g @ b.mT


def _matmul_right(g: Array, out: Array, a: Array, b: Array) -> Array:
    if a.ndim == 1:
        return g * a if b.ndim == 1 else a[:, None] * g[..., None, :]
    if b.ndim <= 2 < a.ndim:  # one tall product, rather than a stack of products to add up
        rows = int(np.prod(a.shape[:-1]))
        a, g = a.reshape(rows, a.shape[-1]), g.reshape(rows, *b.shape[1:])
    return a.mT @ g


NUMPY[np.matmul] = matmul = define("matmul", np.matmul, _matmul_left, _matmul_right)
