"""The linear SVM's kernel matrix on sparse rows. Only small blocks of it are ever formed."""

from typing import NamedTuple

import numpy as np

from autograd_lite.extend import Array

from .conjugate import conjugate_gradients
from .similarities import Gram, Solve, newton_by_features

_LARGEST_BLOCK = 1500  # rows or features, up to which a system is factorised
_ACCURACY, _MOST_STEPS = 1e-14, 2000


class SparseFeatures(NamedTuple):
    """K = X Xᵀ, for a CSR matrix X."""

    X: Array

    def times(self, a: Array) -> Array:
        return (self.X @ (a @ self.X).T).T

    def roughly_times(self, a: Array) -> Array:
        return self.times(a)

    def among(self, rows: Array, problem: int = 0) -> SparseFeatures:
        return SparseFeatures(self.X[rows])

    def matrix(self) -> Array:
        return (self.X @ self.X.T).toarray()

    def newton(self, diagonal: Array) -> Solve:
        rows, columns = self.X.shape
        if rows <= min(_LARGEST_BLOCK, max(columns, 64)):
            return Gram(self.matrix()).newton(diagonal)
        return self._by_features(diagonal) if columns <= _LARGEST_BLOCK else self._iteratively(diagonal)

    def _by_features(self, diagonal: Array) -> Solve:
        X, scale = self.X, 1 / diagonal
        centre = scale @ X / scale.sum()
        scatter = (X.T @ (X * scale[:, None])).toarray() - scale.sum() * np.outer(centre, centre)
        return newton_by_features(X, scale, centre, scatter)

    def _iteratively(self, diagonal: Array) -> Solve:
        inverse = 1 / (self.X.power(2).sum(axis=1) + diagonal)
        shares = inverse / inverse.sum()

        def times(a: Array) -> Array:
            return self.times(a) + diagonal * a

        def level(r: Array) -> Array:
            """Without the part that the bias can supply. Times `inverse`, the rest sums to 0."""
            return r - shares @ r

        def solve(r: Array, total: float) -> tuple[Array, float]:
            a = total * shares
            a += conjugate_gradients(
                lambda v: level(times(v)),
                lambda v: inverse * level(v),
                level(r - times(a)),
                _ACCURACY,
                _MOST_STEPS,
            )
            return a, shares @ (r - times(a))

        return solve
