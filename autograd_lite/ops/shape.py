"""Operations that rearrange entries. Each rule moves the gradient back to where the entry came from."""

from collections.abc import Sequence
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ..op import Array, Op, as_array, as_operand, define, implements
from .elementwise import astype

type Shape = tuple[int, ...]


def as_shape(shape: Any) -> Shape:
    return tuple(map(int, shape)) if np.iterable(shape) else (int(shape),)


def _broadcast(x: Array, shape: Shape) -> Array:
    if type(x) is not np.ndarray or not x.ndim:  # a number: np.broadcast_to would take ten times as long
        x = np.array(x)
        return np.ndarray(shape, x.dtype, x, 0, (0,) * len(shape))
    return np.broadcast_to(x, shape)


reshape: Op = define(
    "reshape", lambda x, shape: x.reshape(shape), lambda g, out, x, shape: reshape(g, x.shape), kind="moves"
)
transpose: Op = define(
    "transpose",
    lambda x, axes: x.transpose(axes),
    lambda g, out, x, axes: transpose(g, tuple(map(axes.index, range(len(axes))))),
    kind="moves",
)
broadcast = define("broadcast", _broadcast, lambda g, out, x, shape: g, kind="moves")  # the walk sums it back
fill = define("fill", lambda like, number, shape, dtype: np.full(shape, number, dtype), None)


@implements(np.reshape)
def _reshape(a: Array, shape: Any, order: str = "C", *, copy: bool | None = None) -> Array:
    if copy:
        return _reshape(a, shape, order).copy()
    order = (order or "C").upper()
    if order not in ("C", "F", "A"):
        raise ValueError(f"A reshape has no order={order!r}. Use 'C' or 'F'.")
    if order == "F" or (order == "A" and a._layout(order).flags.fnc):
        return reshape(a.T, as_shape(shape)[::-1]).T
    return reshape(a, as_shape(shape))


@implements(np.ravel)
def _ravel(a: Array, order: str = "C") -> Array:
    if order in ("K", "k"):
        strides = a._layout(order).strides
        a, order = transpose(a, tuple(sorted(range(a.ndim), key=lambda axis: -abs(strides[axis])))), "C"
    return _reshape(a, -1, order)


@implements(np.transpose)
def _transpose(a: Array, axes: Sequence[int] | None = None) -> Array:
    return transpose(a, tuple(range(a.ndim))[::-1] if axes is None else normalize_axis_tuple(axes, a.ndim))


@implements(np.swapaxes)
def _swapaxes(a: Array, axis1: int, axis2: int) -> Array:
    axes = list(range(a.ndim))
    axis1, axis2 = normalize_axis_index(axis1, a.ndim), normalize_axis_index(axis2, a.ndim)
    axes[axis1], axes[axis2] = axis2, axis1
    return transpose(a, tuple(axes))


@implements(np.broadcast_to)
def _broadcast_to(array: Array, shape: Any) -> Array:
    return broadcast(array, as_shape(shape))


def hollow(shape: Shape) -> Array:
    """An array of this shape that takes no memory, for asking NumPy what shape a function gives."""
    return _broadcast(False, shape)


def along(x: Array, axis: int, part: Any) -> Array:
    """`x[part]`, along another axis than the first."""
    return x[(slice(None),) * normalize_axis_index(axis, x.ndim) + (part,)]


@implements(np.expand_dims)
def _expand_dims(a: Array, axis: Any) -> Array:
    return reshape(a, np.expand_dims(hollow(a.shape), axis).shape)


@implements(np.squeeze)
def _squeeze(a: Array, axis: Any = None) -> Array:
    return reshape(a, np.squeeze(hollow(a.shape), axis).shape)


@implements(np.full_like)
def _full_like(a: Array, fill_value: Any, dtype: Any = None, order: str = "K", *, shape: Any = None) -> Array:
    dtype, shape = np.dtype(dtype or a.dtype), a.shape if shape is None else as_shape(shape)
    if type(fill_value) in (int, float, bool):
        return fill(a, fill_value, shape, dtype)
    result = fill(a, 0, shape, dtype)
    result[...] = fill_value if dtype.kind == "f" else astype(as_array(fill_value), dtype)
    return result


implements(np.zeros_like, np.empty_like)(
    lambda a, dtype=None, order="K", *, shape=None: _full_like(a, 0, dtype, shape=shape)
)
implements(np.ones_like)(lambda a, dtype=None, order="K", *, shape=None: _full_like(a, 1, dtype, shape=shape))


def _part(position: int, g: Array, out: Array, axis: int, edges: Shape, *parts: Array) -> Array:
    return g[(slice(None),) * axis + (slice(edges[position], edges[position + 1]),)]


_MOST_PARTS = 64  # each rule is handed every input, so more parts are joined in groups
join = define(
    "concatenate",
    lambda axis, edges, *parts: np.concatenate(parts, axis),
    None,
    None,
    *(partial(_part, position) for position in range(_MOST_PARTS)),
    kind="moves",
)


@implements(np.concatenate)
def concatenate(arrays: Any, axis: int | None = 0, *, dtype: Any = None) -> Array:
    parts = [as_array(part) for part in arrays]
    if dtype is not None:
        parts = [part.astype(dtype, casting="same_kind") for part in parts]
    if axis is None:
        parts, axis = [part.reshape(-1) for part in parts], 0
    if any(part.ndim != parts[0].ndim or not part.ndim for part in parts):
        np.concatenate([hollow(part.shape) for part in parts], axis)  # raises NumPy's own error
    axis = normalize_axis_index(axis, parts[0].ndim)
    while len(parts) > _MOST_PARTS:
        parts = [concatenate(parts[i : i + _MOST_PARTS], axis) for i in range(0, len(parts), _MOST_PARTS)]
    return join(axis, (0, *accumulate(part.shape[axis] for part in parts)), *parts)


@implements(np.stack)
def stack(arrays: Any, axis: int = 0, *, dtype: Any = None) -> Array:
    parts = [as_array(as_operand(part)) for part in arrays]
    shapes = {part.shape for part in parts}
    if len(shapes) > 1:
        raise ValueError(f"All arrays to stack must have the same shape, but these have {sorted(shapes)}.")
    shape = list(parts[0].shape)
    shape.insert(axis := normalize_axis_index(axis, len(shape) + 1), 1)
    return concatenate([reshape(part, tuple(shape)) for part in parts], axis, dtype=dtype)
