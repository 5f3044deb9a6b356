"""Standardising columns. Sparse rows stay sparse, and Dask's stay in their chunks."""

import numpy as np
from scipy import sparse

from autograd_lite.extend import Array, Sparse

from ..training.storage import in_memory


def mean_and_scale(X: Array, weights: Array) -> tuple[Array, Array]:
    """Each column's mean and standard deviation (ddof=1), with a row counted `weight` times.

    A column that is constant, or differs only by rounding, has scale 1.
    """
    is_sparse, total = sparse.issparse(X), float(in_memory(weights.sum()))
    low, high = (end.toarray() if is_sparse else in_memory(end) for end in (X.min(axis=0), X.max(axis=0)))
    span = high - low
    constant = span <= 4 * np.spacing(np.maximum(abs(low), abs(high)))
    span = np.where(constant, 1.0, span)
    # In units of the span, no square overflows or vanishes.
    mean, squares = (_sparse_moments if is_sparse else _moments)(X, weights, low, span)
    freedom = max(total - 1, total / 2)  # weights that sum to 1 are shares, and have no row to spare
    return mean, np.where(constant, 1.0, span * np.sqrt(squares / freedom))


def _moments(X: Array, weights: Array, low: Array, span: Array) -> tuple[Array, Array]:
    unit = X - low
    unit /= span
    centre = in_memory(weights @ unit / weights.sum())
    unit -= centre
    return low + span * centre, in_memory(weights @ np.square(unit, out=unit))


def _sparse_moments(X: Array, weights: Array, low: Array, span: Array) -> tuple[Array, Array]:
    offset = low * _is_full(X)
    unit = _with_entries(X, (X.data - offset[X.indices]) / span[X.indices])
    centre = weights @ unit / weights.sum()
    return offset + span * centre, squares_about(centre, unit, weights[:, None])[:, 0]


def squares_about(centre: Array, X: Array, weights: Array) -> Array:
    """The sums of (X - centre)² down the columns of a CSR matrix, by each column of row weights."""
    stored = _with_entries(X, (X.data - centre[X.indices]) ** 2).T @ weights
    of_zeros = weights.sum(axis=0) - _with_entries(X, np.ones(X.nnz)).T @ weights
    return stored + np.maximum(of_zeros, 0) * (centre**2 * ~_is_full(X))[:, None]


def standardised(X: Array, mean: Array, scale: Array) -> Array:
    """(X - mean) / scale. Of a CSR matrix, the mean is only noted, and taken from each product."""
    if sparse.issparse(X):
        direct = mean * _is_full(X)  # these columns have no zeros to lose, and might lose digits otherwise
        scaled = _with_entries(X, (X.data - direct[X.indices]) / scale[X.indices])
        rest = (mean - direct) / scale
        return Sparse.of_rows(scaled, rest if rest.any() else None)
    if not (np.count_nonzero(mean) or np.count_nonzero(scale != 1)):
        return X
    X = X - mean
    X /= scale
    return X


def unstandardised(X: Array, mean: Array, scale: Array) -> Array:
    """The reverse of `standardised`."""
    if type(X) is not Sparse:
        return X * scale + mean
    matrix, centre = matrix_and_centre(X)
    direct = np.where(centre, 0, mean)
    return _with_entries(matrix, matrix.data * scale[matrix.indices] + direct[matrix.indices])


def matrix_and_centre(X: Sparse) -> tuple[Array, Array]:
    """The CSR matrix inside standardised rows, and what is still to be taken from each of its rows."""
    return X.entries.matrix, np.zeros(X.shape[1]) if X.less is None else X.less[1]


def in_float32(X: Array) -> Array:
    """Standardised rows, as a network trains on them."""
    if type(X) is Sparse:
        matrix, centre = matrix_and_centre(X)
        return Sparse.of_rows(matrix.astype(np.float32), centre.astype(np.float32) if centre.any() else None)
    return X.astype(np.float32, order="C")


def _is_full(X: Array) -> Array:
    return np.bincount(X.indices, minlength=X.shape[1]) == X.shape[0]


def _with_entries(X: Array, entries: Array) -> Array:
    return sparse.csr_array((entries, X.indices, X.indptr), X.shape)
