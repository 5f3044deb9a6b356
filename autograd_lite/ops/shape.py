"""Operations that rearrange entries. Each rule moves the gradient back to where the entry came from."""

from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ..core.op import Array, Op, Operand, Shape, as_array, define
from ..core.rules import broadcast, reshape
from .elementwise import astype
from .operands import as_operand, implements


def as_shape(shape: Any) -> Shape:
    return tuple(map(int, shape)) if np.iterable(shape) else (int(shape),)


def _broadcast(x: Array, shape: Shape) -> Array:
    if type(x) is not np.ndarray or not x.ndim:  # a number: np.broadcast_to would take ten times as long
        x = np.array(x)
        return np.ndarray(shape, x.dtype, x, 0, (0,) * len(shape))
    return np.broadcast_to(x, shape)


broadcast.forward = _broadcast  # the core has the plain form
transpose: Op = define(
    "transpose",
    lambda x, axes: x.transpose(axes),
    lambda g, out, x, axes: transpose(g, tuple(map(axes.index, range(len(axes))))),
    family="moves",
)


def _fill(like: Array, number: Any, shape: Shape, dtype: Any, order: Any) -> Array:
    return np.full_like(like, number, dtype, order, shape=shape)


fill = define("fill", _fill, None)


def view(op: Callable[..., Array], x: Array, *settings: Any, writeable: bool = True) -> Array:
    """`op(x, *settings)`, where NumPy's result would share its memory with `x`."""
    return x._view(op, settings, writeable) if isinstance(x, Operand) else op(x, *settings)


@implements(np.reshape)
def _reshape(a: Array, shape: Any, order: str = "C", *, copy: bool | None = None) -> Array:
    if copy:
        return _reshape(a, shape, order).copy()
    order = (order or "C").upper()
    if order not in ("C", "F", "A"):
        raise ValueError(f"A reshape has no order={order!r}. Use 'C' or 'F'.")
    if order == "F" or (order == "A" and a._layout(order).flags.fnc):
        return _reshape(a.T, as_shape(shape)[::-1], copy=copy).T
    try:
        a._layout().reshape(shape := as_shape(shape), copy=False)
    except ValueError:  # the entries do not lie so that a view could show them in this shape
        if copy is False:
            raise
        return reshape(a, shape)
    return view(reshape, a, shape)


@implements(np.ravel)
def _ravel(a: Array, order: str = "C") -> Array:
    if (order := (order or "C").upper()) == "K":
        strides = a._layout(order).strides
        a = _transpose(a, sorted(range(a.ndim), key=lambda axis: -abs(strides[axis])))
    elif order == "F" or (order == "A" and a._layout(order).flags.fnc):
        a = a.T
    elif order not in ("C", "A"):
        raise ValueError(f"ravel has no order={order!r}. Use 'C' or 'F'.")
    return view(reshape, a, (-1,)) if a._layout().flags.c_contiguous else reshape(a.copy(), (-1,))


@implements(np.transpose)
def _transpose(a: Array, axes: Sequence[int] | None = None) -> Array:
    axes = tuple(range(a.ndim))[::-1] if axes is None else normalize_axis_tuple(axes, a.ndim)
    if len(axes) != a.ndim:
        raise ValueError(
            f"transpose takes an order for all {a.ndim} axes, as in NumPy, but got {axes}. To swap two, as "
            "PyTorch's transpose does, write x.swapaxes(i, j)."
        )
    return view(transpose, a, axes)


@implements(np.swapaxes)
def _swapaxes(a: Array, axis1: int, axis2: int) -> Array:
    axes = list(range(a.ndim))
    axis1, axis2 = normalize_axis_index(axis1, a.ndim), normalize_axis_index(axis2, a.ndim)
    axes[axis1], axes[axis2] = axis2, axis1
    return view(transpose, a, tuple(axes))


@implements(np.broadcast_to)
def _broadcast_to(array: Array, shape: Any) -> Array:
    return view(broadcast, array, as_shape(shape), writeable=False)


def hollow(shape: Shape) -> Array:
    """An array of this shape that takes no memory, for asking NumPy what shape a function gives."""
    return _broadcast(False, shape)


def along(x: Array, axis: int, part: Any) -> Array:
    """`x[part]`, along another axis than the first."""
    return x[(slice(None),) * normalize_axis_index(axis, x.ndim) + (part,)]


@implements(np.expand_dims)
def _expand_dims(a: Array, axis: Any) -> Array:
    return view(reshape, a, np.expand_dims(hollow(a.shape), axis).shape)


@implements(np.squeeze)
def _squeeze(a: Array, axis: Any = None) -> Array:
    shape = np.squeeze(hollow(a.shape), axis).shape
    return a if shape == a.shape else view(reshape, a, shape)


@implements(np.full_like)
def _full_like(a: Array, fill_value: Any, dtype: Any = None, order: str = "K", *, shape: Any = None) -> Array:
    dtype, shape = np.dtype(dtype or a.dtype), a.shape if shape is None else as_shape(shape)
    if type(fill_value) in (int, float, bool):
        return fill(a, fill_value, shape, dtype, order)
    result = fill(a, 0, shape, dtype, order)
    result[...] = fill_value if dtype.kind in "fc" else astype(as_array(fill_value), dtype)
    return result


implements(np.zeros_like, np.empty_like)(
    lambda a, dtype=None, order="K", *, shape=None: _full_like(a, 0, dtype, order, shape=shape)
)
implements(np.ones_like)(
    lambda a, dtype=None, order="K", *, shape=None: _full_like(a, 1, dtype, order, shape=shape)
)


def _cut_apart(g: Array, out: Array, axis: int, edges: Shape, *parts: Array) -> list[Array]:
    return [None, None, *(g[(slice(None),) * axis + (slice(*ends),)] for ends in pairwise(edges))]


join = define(
    "concatenate",
    lambda axis, edges, *parts: np.concatenate(parts, axis),
    joint_rule=_cut_apart,
    family="moves",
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
