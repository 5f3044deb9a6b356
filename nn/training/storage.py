"""The ways that rows may be stored: dense, sparse, or in Dask's chunks. Asking imports neither library."""

from typing import Any

import numpy as np

from autograd_lite import as_array
from autograd_lite.extend import Array, Sparse


def is_dask(data: Any) -> bool:
    """Whether this is a Dask array, DataFrame or Series."""
    return type(data).__module__.startswith("dask.") and hasattr(type(data), "shape")


def is_sparse(data: Any) -> bool:
    """Whether this is a SciPy sparse matrix, or what `al.as_array` makes of one."""
    return type(data) is Sparse or hasattr(type(data), "tocsr")


def as_sparse_rows(X: Any) -> Array:
    """A sparse matrix of any format, stored by rows so that batches are quick to fetch."""
    return X if type(X) is Sparse else as_array(X.tocsr())


def take(column: Array, rows: Any) -> Array:
    """`column[rows]`, however it is stored."""
    return column.take_rows(rows) if type(column) is Sparse else column[rows]


def in_memory(data: Array) -> Array:
    """A Dask array computed, and anything else as it is.

    Optimised apart, two graphs may give one name to different tasks, which Dask's scheduler warns of.
    """
    return data.compute(optimize_graph=False) if is_dask(data) else data


def first_rows(column: Array) -> Array:
    """Two rows in memory, to try a model on."""
    return in_memory(take(column, slice(2)))


def is_finite(column: Array) -> bool:
    """Whether it holds no NaN and no infinity."""
    return bool(np.isfinite(column.entries.matrix.data if type(column) is Sparse else column).all())
