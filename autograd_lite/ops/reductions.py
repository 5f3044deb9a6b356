"""Operations that collapse axes. Each takes `(x, axes, keepdims)`, with `axes` a sorted tuple."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ..core.op import Array, Op, Rule, Shape, as_array, define
from ..core.rules import broadcast, total, unsqueeze
from .elementwise import astype, keep
from .operands import implements

type Axes = tuple[int, ...]


def as_axes(axis: Any, ndim: int) -> Axes:
    if axis is None:
        return tuple(range(ndim))
    if type(axis) is int:
        return (normalize_axis_index(axis, ndim),)
    return tuple(sorted(normalize_axis_tuple(axis, ndim)))


def count(x: Array, axes: Axes) -> int:
    """How many entries of `x` go into each entry of the result."""
    return math.prod(map(x.shape.__getitem__, axes))


def _reducer(function: Any) -> Callable[[Array, Axes, bool], Array]:
    def reduce(x: Array, axes: Axes, keepdims: bool) -> Array:
        plan = type(x) is np.ndarray and x.size >= 512 and _short_rows(x.shape, axes, keepdims)
        if not (plan and x.flags.c_contiguous and x.dtype.char in "fd"):
            return function.reduce(x, axes, None, None, keepdims)
        # NumPy starts a loop for each short row, which costs far more than the arithmetic.
        (outer, length, inner), shape = plan
        stack = x.reshape(outer, length, inner)
        if function is np.add:
            ones = np.ones(length, x.dtype)
            result = stack[:, :, 0] @ ones if inner == 1 else ones @ stack
        elif length < _SHORT:
            result = function.reduce(stack.transpose(1, 0, 2).copy(), 0)
        else:
            result = function.reduce(stack.transpose(0, 2, 1).copy(), 2)
        return result.reshape(shape)

    return reduce


_SHORT = 48


@lru_cache(256)
def _short_rows(shape: Shape, axes: Axes, keepdims: bool) -> tuple[Shape, Shape] | None:
    """For adjacent axes and a short inner loop: the lengths (before, reduced, after), and the final shape."""
    if not 0 < len(axes) < len(shape) or axes[-1] - axes[0] >= len(axes):
        return None
    before, reduced, after = shape[: axes[0]], shape[axes[0] : axes[-1] + 1], shape[axes[-1] + 1 :]
    outer, length, inner = map(math.prod, (before, reduced, after))
    if (inner if inner > 1 else length) >= _SHORT:
        return None
    return (outer, length, inner), before + (1,) * (keepdims and len(axes)) + after


def reduction(name: str, forward: Callable[..., Array], *rule: Rule, **traits: Any) -> Op:
    return define(name, forward, *rule, family="reduces", **traits)


def _extreme(g: Array, out: Array, x: Array, axes: Axes, keepdims: bool) -> Array:
    winners = (x == unsqueeze(out, x, axes)) | np.isnan(x)
    return keep(unsqueeze(g, x, axes) / total(astype(winners, g.dtype), axes, True), winners)


def _mean(x: Array, axes: Axes, keepdims: bool) -> Array:
    if x.dtype == np.float16:  # a sum of halves overflows early
        return astype(_mean(astype(x, np.float32), axes, keepdims), np.float16)
    return total(x if x.dtype.kind in "fc" else astype(x, float), axes, keepdims) / count(x, axes)


total.forward = _reducer(np.add)  # the core has the plain form
mean = reduction(
    "mean",
    _mean,
    lambda g, out, x, axes, _: broadcast(unsqueeze(g, x, axes) / count(x, axes), x.shape),
    composite=True,
)
largest = reduction("max", _reducer(np.maximum), _extreme)
smallest = reduction("min", _reducer(np.minimum), _extreme)
any_true = reduction("any", _reducer(np.logical_or))
all_true = reduction("all", _reducer(np.logical_and))


def _reduce(op: Op, a: Any, axis: Any, dtype: Any, keepdims: bool, where: Any, neutral: Any) -> Array:
    """`op` with NumPy's arguments. Entries outside `where` are replaced by `neutral`."""
    a = as_array(a) if dtype is None else astype(as_array(a), dtype)
    if where is not True:
        a = np.where(np.broadcast_to(as_array(where), a.shape), a, astype(as_array(neutral), a.dtype))
    result = op(a, as_axes(axis, a.ndim), bool(keepdims))
    return result if dtype is None or result.dtype == dtype else astype(result, dtype)


def accumulating(op: Op, combine: np.ufunc) -> Callable[..., Array]:
    """`op` with the arguments of `np.sum`."""

    def reduce(
        a: Any,
        axis: Any = None,
        dtype: Any = None,
        *,
        keepdims: bool = False,
        initial: Any = None,
        where: Any = True,
    ) -> Array:
        result = _reduce(op, a, axis, dtype, keepdims, where, combine.identity)
        return result if initial is None else combine(result, astype(as_array(initial), result.dtype))

    reduce.__qualname__ = op.name
    return reduce


def _choosing(op: Op, combine: np.ufunc) -> Callable[..., Array]:
    """`op` with the arguments of `np.max`."""

    def reduce(
        a: Any, axis: Any = None, *, keepdims: bool = False, initial: Any = None, where: Any = True
    ) -> Array:
        if initial is None and where is not True:
            raise ValueError(f"{op.name}(where=...) needs initial=, in case nothing is selected.")
        if initial is None:
            return _reduce(op, a, axis, None, keepdims, True, None)
        a = as_array(a)
        initial = astype(as_array(initial), a.dtype)
        if not a.size:
            return _reduce(total, a, axis, a.dtype, keepdims, True, None) + initial
        return combine(_reduce(op, a, axis, None, keepdims, where, initial), initial)

    reduce.__qualname__ = op.name
    return reduce


implements(np.sum)(accumulating(total, np.add))
_max = implements(np.max, np.amax)(_choosing(largest, np.maximum))
_min = implements(np.min, np.amin)(_choosing(smallest, np.minimum))


@implements(np.minmax)
def _minmax(
    a: Any, axis: Any = None, *, keepdims: bool = False, initial: Any = None, where: Any = True
) -> tuple[Array, Array]:
    for_min, for_max = initial if type(initial) is tuple else (initial, initial)
    return (
        _min(a, axis, keepdims=keepdims, initial=for_min, where=where),
        _max(a, axis, keepdims=keepdims, initial=for_max, where=where),
    )


@implements(np.mean)
def _average(
    a: Any, axis: Any = None, dtype: Any = None, *, keepdims: Any = False, where: Any = True
) -> Array:
    if where is True:
        return _reduce(mean, a, axis, dtype, keepdims, True, None)
    a = as_array(a)
    dtype = dtype or (a.dtype if a.dtype.kind in "fc" else float)
    used = np.sum(np.broadcast_to(as_array(where), a.shape), axis, keepdims=keepdims)
    return astype(_reduce(total, a, axis, np.promote_types(dtype, "f4"), keepdims, where, 0) / used, dtype)[
        ()
    ]


@implements(np.any)
def _any(a: Any, axis: Any = None, *, keepdims: bool = False, where: Any = True) -> Array:
    return _reduce(any_true, a, axis, None, keepdims, where, False)


@implements(np.all)
def _all(a: Any, axis: Any = None, *, keepdims: bool = False, where: Any = True) -> Array:
    return _reduce(all_true, a, axis, None, keepdims, where, True)


def last(x: Array, axes: Axes) -> Array:
    """`x` with `axes` merged into one, at the end."""
    kept = [axis for axis in range(x.ndim) if axis not in axes]
    return x.transpose((*kept, *axes)).reshape((*[x.shape[axis] for axis in kept], count(x, axes)))
