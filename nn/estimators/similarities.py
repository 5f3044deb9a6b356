"""The SVM's kernel matrix K, as itself or as features, with the products and systems that solvers need."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from autograd_lite.extend import Array

type Solve = Callable[[Array, float], tuple[Array, float]]
_ONE_THREAD = 96  # LAPACK starts no threads for a matrix of up to this many rows
_FEW_ROWS = 64  # up to which a system of rows is as quick as one of features, and more exact
_MANY_FEATURES = 256  # from which looking up the product of two rows is quicker than computing it
_IN_CACHE, _ROWS_AT_ONCE = 2**17, 64  # entries and rows of K


class Similarities(Protocol):
    """The kernel matrix K, in whichever form is smaller."""

    def times(self, a: Array) -> Array:
        """K a, for a vector or for each row of a matrix."""

    def roughly_times(self, a: Array) -> Array:
        """The same in the precision that K is stored in."""

    def among(self, rows: Array, problem: int = 0) -> Similarities:
        """The kernel of these rows, in rising order. A `problem` asks for much the same rows again."""

    def matrix(self) -> Array:
        """K itself, as a new array."""

    def newton(self, diagonal: Array) -> Solve:
        """A solver of (K + diagonal) a + b = r with sum(a) = total, for any r and total."""


class Gram(NamedTuple):
    K: Array

    def times(self, a: Array) -> Array:
        if self.K.dtype == a.dtype:
            return _mixed(a, self.K)
        # NumPy would convert all of K to float64. Only a few rows at a time are, and only those in use.
        product = np.zeros(a.shape)
        for weights, total in zip(*np.atleast_2d(a, product)):
            rows = weights.nonzero()[0]
            for start in range(0, len(rows), _ROWS_AT_ONCE):
                some = rows[start : start + _ROWS_AT_ONCE]
                total += weights[some] @ self.K[some]
        return product

    def roughly_times(self, a: Array) -> Array:
        return self.times(a.astype(self.K.dtype, copy=False))

    def among(self, rows: Array, problem: int = 0) -> Gram:
        return Gram(self.K.take(rows[:, None] * len(self.K) + rows))

    def matrix(self) -> Array:
        return self.K.astype(float)

    def newton(self, diagonal: Array) -> Solve:
        return _newton_by_rows(self.matrix(), diagonal)


class Features:
    """K = X Xᵀ, which is not formed for more rows than features: systems are solved for w = a X instead."""

    def __init__(self, X: Array) -> None:
        self.X = X
        self._latest: dict[int, tuple[Array, Gram]] = {}  # what `among` last gave each problem

    @cached_property
    def _sparse(self) -> Array:
        """X without its zeros, if it is large and they are most of it, as in counts of words. Else None."""
        sample = self.X[:: 1 + len(self.X) // 64]
        is_sparse = self.X.size > _IN_CACHE and np.count_nonzero(sample) < sample.size / 8
        return _compressed(self.X, np.flatnonzero(self.X != 0)) if is_sparse else None

    def times(self, a: Array) -> Array:
        if self._sparse is None:
            return _mixed(a, self.X) @ self.X.T
        return (self._sparse @ (a @ self._sparse).T).T

    roughly_times = times

    def among(self, rows: Array, problem: int = 0) -> Similarities:
        X = self.X[rows]
        if not _FEW_ROWS < len(rows) <= X.shape[1] or X.shape[1] < _MANY_FEATURES:
            return Features(X)
        known_rows, known = self._latest.get(problem, (rows[:0], None))
        new = np.flatnonzero(~np.isin(rows, known_rows))
        if known is None or len(new) > len(rows) / 2:
            block = Gram(X @ X.T)
        else:
            block = known.among(known_rows.searchsorted(rows).clip(max=len(known_rows) - 1))
            block.K[new] = products = X[new] @ X.T
            block.K[:, new] = products.T
        self._latest[problem] = rows, block
        return block

    def matrix(self) -> Array:
        return self.X @ self.X.T

    def newton(self, diagonal: Array) -> Solve:
        X, scale = self.X, 1 / diagonal
        if len(X) <= max(X.shape[1], _FEW_ROWS):
            return _newton_by_rows(self.matrix(), diagonal)
        centre = scale @ X / scale.sum()  # about which the bias drops out
        matrix = np.zeros((X.shape[1], X.shape[1]))
        for start in range(0, len(X), 4096):
            rows = (X[start : start + 4096] - centre) * np.sqrt(scale[start : start + 4096, None])
            matrix += rows.T @ rows
        return newton_by_features(X, scale, centre, matrix)


def newton_by_features(X: Array, scale: Array, centre: Array, scatter: Array) -> Solve:
    """`newton` for a diagonal of 1 / scale, from the rows' `centre` and `scatter` with those weights."""
    inverse = _factorised(scatter, 1.0)

    def solve(r: Array, total: float) -> tuple[Array, float]:
        level = (scale @ r - total) / scale.sum()
        w = inverse((scale * (r - level)) @ X)
        b = level - centre @ w
        return scale * (r - X @ w - b), b

    return solve


def _mixed(a: Array, matrix: Array) -> Array:
    """a @ matrix. Most weights are usually 0, and their rows of a large matrix need not be read."""
    if matrix.size <= _IN_CACHE or len(places := np.flatnonzero(a != 0)) > max(len(matrix) // 2, a.size // 6):
        return a @ matrix
    return (_compressed(np.atleast_2d(a), places) @ matrix).reshape(*a.shape[:-1], -1)


def _compressed(matrix: Array, places: Array) -> Array:
    """The entries at these flat places, as a sparse matrix. SciPy's own conversion is far slower."""
    width = matrix.shape[1]
    starts = places.searchsorted(np.arange(0, matrix.size + 1, width))
    return sparse.csr_array((matrix.take(places), places % width, starts), matrix.shape)


def _newton_by_rows(matrix: Array, diagonal: Array) -> Solve:
    inverse = _factorised(matrix, diagonal)
    ones = inverse(np.ones(len(diagonal)))

    def solve(r: Array, total: float) -> tuple[Array, float]:
        a = inverse(r)
        b = (a.sum() - total) / ones.sum()
        return a - b * ones, b

    return solve


def _factorised(matrix: Array, diagonal: Array) -> Callable[[Array], Array]:
    """A solver of (matrix + diagonal) x = r. It overwrites the matrix."""
    own = np.einsum("ii->i", matrix)
    own += diagonal + 1e-14 * own  # a little more, so that rounding cannot make it indefinite
    if len(matrix) > _ONE_THREAD:  # SciPy has a BLAS of its own, whose threads would compete with NumPy's
        factor, is_lower = np.linalg.cholesky(matrix).T, False
    else:
        (factor, failed), is_lower = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True, clean=False), True
        if failed:
            raise np.linalg.LinAlgError("The matrix is not positive definite.")
    return lambda r: lapack.dpotrs(factor, r, is_lower)[0]
