"""The linear SVM's kernel matrix on a Dask array. The chunks compute its products; the rows stay there."""

import numpy as np

from autograd_lite.extend import Array

from ..training.chunks import combined, compute, delayed, each_chunk
from ..training.storage import in_memory
from .similarities import Features, Solve, newton_by_features


class ChunkedFeatures:
    """K = X Xᵀ, where X is the rows less their mean. In a product with an ndarray, it stands for that X."""

    __array_ufunc__ = None  # so that `ndarray @ self` comes here

    def __init__(self, X: Array) -> None:
        self.mean = in_memory(X.mean(axis=0))
        self.X = X - self.mean  # far from 0, the rows' products would cancel
        self._parts = each_chunk(np.asarray, self.X)
        self._cuts = np.cumsum([rows for rows in X.chunks[0] if rows])[:-1]

    def __matmul__(self, w: Array) -> Array:
        return np.concatenate(compute(*(delayed(np.matmul)(part, w) for part in self._parts)))

    def __rmatmul__(self, a: Array) -> Array:
        pairs = zip(np.split(a, self._cuts, axis=-1), self._parts)
        return combined(sum, [delayed(np.matmul)(*pair) for pair in pairs])

    def times(self, a: Array) -> Array:
        return (self @ (a @ self).T).T

    def roughly_times(self, a: Array) -> Array:
        return self.times(a)

    def among(self, rows: Array, problem: int = 0) -> Features:
        return Features(in_memory(self.X[rows]))

    def matrix(self) -> Array:
        return in_memory(self.X @ self.X.T)

    def newton(self, diagonal: Array) -> Solve:
        scale = 1 / diagonal
        centre = scale @ self / scale.sum()
        tasks = [delayed(_scatter)(*each, centre) for each in zip(self._parts, np.split(scale, self._cuts))]
        return newton_by_features(self, scale, centre, combined(sum, tasks))


def _scatter(X: Array, scale: Array, centre: Array) -> Array:
    rows = (X - centre) * np.sqrt(scale[:, None])
    return rows.T @ rows
