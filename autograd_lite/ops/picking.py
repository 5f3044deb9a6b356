"""Picking entries by position: take, diagonals, triangles and windows, written with indexing."""

from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.lib.stride_tricks import sliding_window_view

from ..core.op import Array, as_array
from .elementwise import astype
from .indexing import index, split_key, with_item
from .operands import implements
from .shape import along, as_shape, concatenate, hollow, view


def _flat_unless(a: Any, axis: int | None) -> tuple[Array, int]:
    a = as_array(a)
    return (a.ravel(), 0) if axis is None else (a, normalize_axis_index(axis, a.ndim))


@implements(np.take)
def _take(a: Any, indices: Any, axis: int | None = None, *, mode: str = "raise") -> Array:
    a, axis = _flat_unless(a, axis)
    indices = as_array(indices)
    indices = astype(indices, int) if indices.dtype == bool or not indices.size else indices
    if mode not in ("raise", "wrap", "clip"):
        raise ValueError(f"take has no mode={mode!r}. Use 'raise', 'wrap' or 'clip'.")
    if mode != "raise":
        indices = astype(indices, int)
        indices = indices % a.shape[axis] if mode == "wrap" else np.clip(indices, 0, a.shape[axis] - 1)
    if type(a) is np.ndarray:  # whose own indexing would not hand over to `indices`
        return index(a, *split_key((slice(None),) * axis + (indices,))).copy()
    return along(a, axis, indices).copy()


def _key_along(a: Array, indices: Array, axis: int) -> tuple[Array, ...]:
    if indices.ndim != a.ndim or indices.dtype.kind not in "iu":
        raise ValueError(f"The indices must be integers in {a.ndim} dimensions, like the array.")
    grid = np.indices(a.shape, sparse=True)
    return (*grid[:axis], indices, *grid[axis + 1 :])


@implements(np.take_along_axis)
def _take_along_axis(arr: Any, indices: Any, axis: int | None = -1) -> Array:
    arr, axis = _flat_unless(arr, axis)
    return index(arr, *split_key(_key_along(arr, as_array(indices), axis))).copy()


@implements(np.put_along_axis)
def _put_along_axis(arr: Array, indices: Any, values: Any, axis: int) -> None:
    arr[_key_along(arr, as_array(indices), normalize_axis_index(axis, arr.ndim))] = values


@implements(np.compress)
def _compress(condition: Any, a: Any, axis: int | None = None) -> Array:
    return _take(a, np.flatnonzero(condition), axis)


implements(np.extract)(lambda condition, arr: _compress(condition, arr))


@implements(np.delete)
def _delete(arr: Any, obj: Any, axis: int | None = None) -> Array:
    arr, axis = _flat_unless(arr, axis)
    return _take(
        arr,
        np.delete(
            np.arange(arr.shape[axis]),
            obj if type(obj) is slice else np.asarray(obj, None if np.size(obj) else int),
        ),
        axis,
    )


@implements(np.insert)
def _insert(arr: Any, obj: Any, values: Any, axis: int | None = None) -> Array:
    arr, values = as_array(arr), as_array(values)
    old, new = np.arange(arr.size).reshape(arr.shape), np.arange(values.size).reshape(values.shape)
    places = np.insert(old, obj if type(obj) in (slice, list) else np.asarray(obj), new + arr.size, axis)
    return concatenate([arr, astype(values, arr.dtype)], None)[places]


@implements(np.resize)
def _resize(a: Array, new_shape: Any) -> Array:
    return _take(a, np.resize(np.arange(a.size), new_shape))


def _diagonal_entries(a: Array, offset: int, axis1: int, axis2: int) -> Array:
    if type(a) is np.ndarray:
        return a.diagonal(offset, axis1, axis2)
    corner = np.moveaxis(a, (axis1, axis2), (-2, -1))[..., max(-offset, 0) :, max(offset, 0) :]
    steps = np.arange(min(corner.shape[-2:]))
    return corner[..., steps, steps]


@implements(np.diagonal)
def _diagonal(a: Array, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    return view(_diagonal_entries, a, offset, axis1, axis2, writeable=False)


@implements(np.trace)
def _trace(a: Array, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None) -> Array:
    return np.sum(_diagonal_entries(a, offset, axis1, axis2), -1, dtype)


implements(np.linalg.diagonal)(lambda x, /, *, offset=0: _diagonal(x, offset, -2, -1))
implements(np.linalg.trace)(lambda x, /, *, offset=0, dtype=None: _trace(x, offset, -2, -1, dtype))


@implements(np.diagflat)
def _diagflat(v: Array, k: int = 0) -> Array:
    steps, zeros = np.arange(v.size), np.zeros((v.size + abs(k),) * 2, v.dtype)
    return with_item(zeros, (steps + max(-k, 0), steps + max(k, 0)), v.ravel())


@implements(np.diag)
def _diag(v: Array, k: int = 0) -> Array:
    if v.ndim not in (1, 2):
        raise ValueError(
            f"diag takes a vector or a matrix, not shape {v.shape}. For a stack, use np.diagonal."
        )
    return _diagflat(v, k) if v.ndim == 1 else _diagonal(v, k)


@implements(np.fill_diagonal)
def _fill_diagonal(a: Array, val: Any) -> None:
    if a.ndim < 2 or (a.ndim > 2 and len(set(a.shape)) > 1):
        raise ValueError(f"fill_diagonal takes a matrix or a cube, not shape {a.shape}.")
    steps = np.arange(min(a.shape))
    a[(steps,) * a.ndim] = _take(val, steps, mode="wrap")


def _triangle(function: Any, m: Array, k: int = 0) -> Array:
    return np.where(function(np.ones(m.shape[-2:], bool), k), m, m.dtype.type(0))


implements(np.tril_indices_from)(lambda arr, k=0: np.tril_indices_from(hollow(arr.shape), k))
implements(np.triu_indices_from)(lambda arr, k=0: np.triu_indices_from(hollow(arr.shape), k))
implements(np.diag_indices_from)(lambda arr: np.diag_indices_from(hollow(arr.shape)))
implements(np.tril)(partial(_triangle, np.tril))
implements(np.triu)(partial(_triangle, np.triu))


@implements(sliding_window_view)
def _windows(x: Array, window_shape: Any, axis: Any = None) -> Array:
    axes = range(x.ndim) if axis is None else normalize_axis_tuple(axis, x.ndim, allow_duplicate=True)
    if len(widths := as_shape(window_shape)) != len(axes):
        raise ValueError(f"A window of shape {widths} does not fit {len(axes)} axes. Say which with axis=.")
    return view(_slide, x, axes, widths, writeable=False)


def _slide(x: Array, axes: Any, widths: Any) -> Array:
    if type(x) is np.ndarray:
        return sliding_window_view(x, widths, tuple(axes))
    for i, width in zip(axes, widths):
        places = sliding_window_view(np.arange(x.shape[i]), width)
        if 0 < width <= 32 and places.size > 2048:  # a few long slices are faster than an index
            x = np.moveaxis(np.stack([along(x, i, slice(k, k + len(places))) for k in range(width)]), 0, -1)
        else:
            x = np.moveaxis(along(x, i, places), i + 1, -1)
    return x


@implements(np.apply_along_axis)
def _apply_along_axis(func1d: Any, axis: int, arr: Array, *args: Any, **options: Any) -> Array:
    axis, rows = normalize_axis_index(axis, arr.ndim), np.moveaxis(arr, axis, -1)
    results = np.stack([as_array(func1d(rows[at], *args, **options)) for at in np.ndindex(rows.shape[:-1])])
    results = results.reshape(rows.shape[:-1] + results.shape[1:])
    new = range(arr.ndim - 1, results.ndim)
    return np.moveaxis(results, new, range(axis, axis + len(new)))
