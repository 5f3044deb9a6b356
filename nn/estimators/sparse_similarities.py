"""The linear SVM's kernel matrix on sparse rows. Only small blocks of it are ever formed."""

from typing import NamedTuple

import numpy as np

from autograd_lite.extend import Array

from .conjugate import conjugate_gradients
from .similarities import Gram, Solve, newton_by_features

LARGEST_BLOCK = 500  # rows or features, up to which a system is factorised
_HEAVY_COLUMNS = 128
_ACCURACY, _MOST_STEPS = 1e-6, 1000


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
        if rows <= min(LARGEST_BLOCK, max(columns, 64)):
            return Gram(self.matrix()).newton(diagonal)
        return self._by_features(diagonal) if columns <= LARGEST_BLOCK else self._iteratively(diagonal)

    def _by_features(self, diagonal: Array) -> Solve:
        X, scale = self.X, 1 / diagonal
        centre = scale @ X / scale.sum()
        scatter = (X.T @ (X * scale[:, None])).toarray() - scale.sum() * np.outer(centre, centre)
        return newton_by_features(X, scale, centre, scatter)

    def _iteratively(self, diagonal: Array) -> Solve:
        """By conjugate gradients. The few commonest words tie all rows together, which would slow them.

        So the preconditioner solves for those exactly, and takes only the diagonal from the other columns.
        """
        squares = self.X.power(2)
        is_light = np.ones(self.X.shape[1], bool)
        is_light[np.argsort(1 / (squares.sum(axis=1) + diagonal) @ squares)[-_HEAVY_COLUMNS:]] = False
        rest = diagonal + squares @ is_light
        roughly, shares = SparseFeatures(self.X[:, ~is_light])._by_features(rest), 1 / rest / (1 / rest).sum()

        def times(a: Array) -> Array:
            return self.times(a) + diagonal * a

        def level(r: Array) -> Array:
            """Without the part that the bias can supply."""
            return r - shares @ r

        def solve(r: Array, total: float) -> tuple[Array, float]:
            a = roughly(r, total)[0]
            a += conjugate_gradients(
                lambda v: level(times(v)),
                lambda v: roughly(v, 0)[0],
                level(r - times(a)),
                _ACCURACY,
                _MOST_STEPS,
            )
            return a, shares @ (r - times(a))

        return solve
