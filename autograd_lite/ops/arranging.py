"""Moving axes, joining, splitting and repeating, written with the operations of shape.py and slices."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ..core.op import Array, as_array
from .activations import as_floats
from .constants import deprecated
from .elementwise import astype
from .operands import as_operand, implements
from .reductions import as_axes
from .shape import along, as_shape, concatenate, hollow


def _moves_axes(function: Any, a: Array, *args: Any, **options: Any) -> Array:
    """NumPy moves the axes of an empty array whose lengths number them, which tells us the order."""
    return a.transpose(function(hollow(tuple(range(a.ndim))), *args, **options).shape)


def _at_least(function: Any, *arrays: Any) -> Array:
    parts = [as_array(part) for part in arrays]
    parts = [part.reshape(function(hollow(part.shape)).shape) for part in parts]
    return parts[0] if len(parts) == 1 else tuple(parts)


def _split(function: Any, ary: Array, indices_or_sections: Any, axis: int = 0) -> list[Array]:
    runs = function(np.arange(ary.shape[axis]), indices_or_sections)
    return [along(ary, axis, slice(run[0], run[-1] + 1) if len(run) else slice(0)) for run in runs]


for _function in (np.moveaxis, np.rollaxis, np.matrix_transpose, np.linalg.matrix_transpose):
    implements(_function)(partial(_moves_axes, _function))
for _widen in (np.atleast_1d, np.atleast_2d, np.atleast_3d):
    implements(_widen)(partial(_at_least, _widen))
implements(np.split)(partial(_split, np.split))
implements(np.array_split)(partial(_split, np.array_split))
implements(np.vsplit)(partial(_split, np.split))
implements(np.hsplit)(lambda ary, indices_or_sections: np.split(ary, indices_or_sections, int(ary.ndim > 1)))
implements(np.dsplit)(lambda ary, indices_or_sections: np.split(ary, indices_or_sections, 2))
implements(np.unstack)(lambda x, *, axis=0: tuple(np.moveaxis(x, axis, 0)))


def _stacker(widen: Callable[..., Array], axis: int) -> Callable[..., Array]:
    def stack(tup: Any, *, dtype: Any = None) -> Array:
        parts = [widen(as_array(part)) for part in tup]
        return concatenate(parts, min(axis, parts[0].ndim - 1), dtype=dtype)

    return stack


implements(np.vstack)(_stacker(np.atleast_2d, 0))
implements(np.hstack)(_stacker(np.atleast_1d, 1))
implements(np.dstack)(_stacker(np.atleast_3d, 2))
implements(np.column_stack)(_stacker(lambda x: x.reshape(x.size, 1) if x.ndim < 2 else x, 1))


@implements(np.append)
def _append(arr: Any, values: Any, axis: int | None = None) -> Array:
    result = concatenate([arr, values], axis)
    if (future := np.result_type(as_operand(arr), as_operand(values))) != result.dtype:
        deprecated(
            f"np.append of a Python number gives {result.dtype} here, and a later NumPy will give {future}. "
            "Append an array of the dtype that you want.",
            FutureWarning,
        )
    return result


def _widened(x: Array, ndim: int) -> Array:
    return x.reshape((1,) * (ndim - x.ndim) + x.shape)


@implements(np.block)
def _block(arrays: Any) -> Array:
    def joined(item: Any) -> tuple[Array, int]:
        if type(item) is not list:
            return as_array(item), 0
        parts, depths = zip(*map(joined, item))
        if len(set(depths)) > 1:
            raise ValueError("The lists given to block must all be nested equally deep.")
        ndim = max(depths[0] + 1, *(part.ndim for part in parts))
        return concatenate([_widened(part, ndim) for part in parts], -depths[0] - 1), depths[0] + 1

    return joined(arrays)[0].copy()


@implements(np.broadcast_arrays)
def _broadcast_arrays(*arrays: Any) -> tuple[Array, ...]:
    parts = [as_array(part) for part in arrays]
    shape = np.broadcast_shapes(*(part.shape for part in parts))
    return tuple(np.broadcast_to(part, shape) for part in parts)


@implements(np.flip)
def _flip(m: Array, axis: Any = None) -> Array:
    axes = as_axes(axis, m.ndim)
    return m[tuple(slice(None, None, -1 if i in axes else 1) for i in range(m.ndim))]


implements(np.flipud)(lambda m: _flip(m, 0))
implements(np.fliplr)(lambda m: _flip(m, 1))


@implements(np.rot90)
def _rot90(m: Array, k: int = 1, axes: Any = (0, 1)) -> Array:
    first, second = normalize_axis_tuple(axes, m.ndim)
    if not hasattr(k, "__index__"):
        deprecated(f"np.rot90 with k={k!r}, which is not an integer, is deprecated. Pass int(k).")
    for _ in range(int(k) % 4):
        m = _flip(m, second).swapaxes(first, second)
    return m


# Where NumPy gives a new array, the functions below end in a copy, so that it can be written to.


@implements(np.roll)
def _roll(a: Array, shift: Any, axis: Any = None) -> Array:
    if axis is None:
        return _roll(a.ravel(), shift, 0).reshape(a.shape)
    for steps, i in np.broadcast(np.asarray(shift), axis):
        cut = -int(steps) % (a.shape[i] or 1)
        a = concatenate([along(a, i, slice(cut, None)), along(a, i, slice(cut))], int(i))
    return a.copy()


@implements(np.tile)
def _tile(A: Any, reps: Any) -> Array:
    A = _widened(as_array(A), len(reps := as_shape(reps)))
    pairs = list(zip((1,) * (A.ndim - len(reps)) + reps, A.shape))
    spread = np.broadcast_to(A.reshape([n for _, length in pairs for n in (1, length)]), sum(pairs, ()))
    return spread.reshape([times * length for times, length in pairs]).copy()


@implements(np.repeat)
def _repeat(a: Array, repeats: Any, axis: int | None = None) -> Array:
    a, axis = (a.ravel(), 0) if axis is None or not a.ndim else (a, normalize_axis_index(axis, a.ndim))
    if type(repeats) is not int:
        return along(a, axis, np.repeat(np.arange(a.shape[axis]), np.asarray(repeats))).copy()
    before, length, after = a.shape[:axis], a.shape[axis], a.shape[axis + 1 :]
    spread = np.broadcast_to(np.expand_dims(a, axis + 1), (*before, length, repeats, *after))
    return spread.reshape((*before, length * repeats, *after)).copy()


@implements(np.pad)
def _pad(array: Array, pad_width: Any, mode: str = "constant", *, constant_values: Any = 0) -> Array:
    if mode not in ("constant", "edge", "reflect", "symmetric", "wrap"):
        raise TypeError(
            f"pad(mode={mode!r}) is not supported. Use constant, edge, reflect, symmetric or wrap."
        )
    if isinstance(pad_width, dict):
        by_axis = {normalize_axis_index(axis, array.ndim): width for axis, width in pad_width.items()}
        pad_width = [np.broadcast_to(by_axis.get(axis, 0), 2) for axis in range(array.ndim)]
    values = np.broadcast_to(astype(as_array(constant_values), array.dtype), (array.ndim, 2))
    for axis, widths in enumerate(np.broadcast_to(np.asarray(pad_width), (array.ndim, 2))):
        if not widths.any():
            continue
        if mode == "constant":
            shapes = [(*array.shape[:axis], width, *array.shape[axis + 1 :]) for width in widths]
            before, after = map(np.broadcast_to, values[axis], shapes, strict=False)
            array = concatenate([before, array, after], axis)
        else:
            array = along(array, axis, np.pad(np.arange(array.shape[axis]), widths, mode))  # type: ignore[call-overload]
    return array.copy()


# Grids


@implements(np.meshgrid)
def _meshgrid(*xi: Any, copy: bool = True, sparse: bool = False, indexing: Any = "xy") -> tuple[Array, ...]:
    lines = [as_array(x) for x in xi]
    outlines = np.meshgrid(*(hollow(x.shape) for x in lines), sparse=True, indexing=indexing)
    grids = [x.reshape(outline.shape) for x, outline in zip(lines, outlines)]
    return tuple(grid.copy() if copy else grid for grid in (grids if sparse else _broadcast_arrays(*grids)))


@implements(np.linspace)
def _linspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
) -> Array:
    if num < 0:
        raise ValueError(f"The number of samples cannot be negative, but num={num}.")
    exact = np.result_type(as_operand(start), as_operand(stop), 1.0)
    start, stop = (astype(as_array(end), exact) for end in (start, stop))
    gaps = num - 1 if endpoint else num
    step = (stop - start) / max(gaps, 1)
    counts = np.arange(num, dtype=exact).reshape((num,) + (1,) * step.ndim)
    points = counts * step + start
    points = np.moveaxis(np.where(counts == gaps, stop, points) if gaps > 0 else points, 0, axis)
    if dtype is not None:
        points = astype(np.floor(points) if np.dtype(dtype).kind in "iu" else points, dtype)
    return (points, step if gaps > 0 else np.nan) if retstep else points


@implements(np.logspace)
def _logspace(start: Any, stop: Any, num: int = 50, endpoint: bool = True, base: Any = 10.0) -> Array:
    if np.ndim(base):
        start = _widened(as_array(start), np.ndim(base))
    return as_operand(base) ** _linspace(start, stop, num, endpoint)


@implements(np.geomspace)
def _geomspace(start: Any, stop: Any, num: int = 50, endpoint: bool = True) -> Array:
    start, stop = (astype(as_floats(end), float) for end in (start, stop))
    return start * (stop / start) ** _linspace(np.zeros((start + stop).shape), 1, num, endpoint)
