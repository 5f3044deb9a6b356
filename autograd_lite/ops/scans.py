"""Running sums and products, differences, and the methods of ufuncs."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ..core.op import NUMPY, Array, Op, as_array, define
from ..core.rules import unsqueeze
from .activations import as_inexact, logsumexp
from .elementwise import astype
from .operands import as_operand, implements
from .reductions import Axes, accumulating, last, reduction
from .shape import along

cumsum: Op = define(
    "cumsum", np.cumsum, lambda g, out, x, axis: np.flip(cumsum(np.flip(g, axis), axis), axis), family="moves"
)


def _delayed(products: Array) -> Array:
    """Running products along the last axis, without each entry's own factor."""
    return np.concatenate([np.ones_like(products[..., :1]), products[..., :-1]], -1)


def _can_divide(products: Array) -> bool:
    """Whether these are plain numbers, so far from 0 and infinity that a factor can be divided out again."""
    if type(products) not in (np.ndarray, np.float64, np.float32) or not products.size:
        return False
    sizes, limit = abs(products), np.finfo(products.dtype).max ** 0.25
    return bool(1 / limit < sizes.min() and sizes.max() < limit)


def _cumprod_rule(g: Array, out: Array, x: Array, axis: int) -> Array:
    """Solves s[i] = g[i] + x[i + 1] * s[i + 1] in doubling steps. Dividing by x would fail at a zero."""
    if _can_divide(out):
        return np.flip(cumsum(np.flip(g * out, axis), axis), axis) / x
    s, factors, step = np.swapaxes(g, axis, -1), np.swapaxes(x, axis, -1)[..., 1:], 1
    while step < s.shape[-1]:
        s = np.concatenate([s[..., :-step] + factors * s[..., step:], s[..., -step:]], -1)
        factors, step = factors[..., :-step] * factors[..., step:], 2 * step
    return np.swapaxes(s * _delayed(np.swapaxes(out, axis, -1)), axis, -1)


def _prod_rule(g: Array, out: Array, x: Array, axes: Axes, keepdims: bool) -> Array:
    """The slope in each factor is the product of those before it and those after it."""
    if _can_divide(out):
        return unsqueeze(g, x, axes) * (unsqueeze(out, x, axes) / x)
    rows, order = last(x, axes), [axis for axis in range(x.ndim) if axis not in axes] + list(axes)
    others = _delayed(cumprod(rows, -1)) * _delayed(cumprod(rows[..., ::-1], -1))[..., ::-1]
    others = others.reshape([x.shape[axis] for axis in order]).transpose(
        tuple(map(order.index, range(x.ndim)))
    )
    return unsqueeze(g, x, axes) * others


cumprod = define("cumprod", np.cumprod, _cumprod_rule)
product = reduction("prod", lambda x, axes, keepdims: np.prod(x, axes, keepdims=keepdims), _prod_rule)
implements(np.prod)(accumulating(product, np.multiply))


def _scan(op: Op, a: Array, axis: int | None = None, dtype: Any = None) -> Array:
    a = a if dtype is None else astype(a, dtype)
    a = a.reshape(-1) if axis is None or not a.ndim else a
    result = op(a, normalize_axis_index(axis or 0, a.ndim))
    return result if dtype is None else astype(result, dtype)


def _cumulative(
    op: Op, x: Array, *, axis: int | None = None, dtype: Any = None, include_initial: bool = False
) -> Array:
    if axis is None and x.ndim > 1:
        raise ValueError("An array of more than one dimension needs axis=.")
    result = _scan(op, x, axis, dtype)
    if not include_initial:
        return result
    shape = list(result.shape)
    shape[axis or 0] = 1
    return np.concatenate([np.full(shape, op is cumprod, result.dtype), result], axis or 0)


implements(np.cumsum)(partial(_scan, cumsum))
implements(np.cumprod)(partial(_scan, cumprod))
implements(np.cumulative_sum)(partial(_cumulative, cumsum))
implements(np.cumulative_prod)(partial(_cumulative, cumprod))


# Differences


def _neighbours(x: Array, axis: int) -> tuple[Array, Array]:
    return along(x, axis, slice(1, None)), along(x, axis, slice(-1))


@implements(np.diff)
def _diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Array:
    if n < 0:
        raise ValueError(f"The order of diff cannot be negative, but n={n}.")
    a = as_array(a)
    if n and (prepend is not None or append is not None):
        edge = list(a.shape)
        edge[axis] = 1
        parts = [as_array(part) for part in (prepend, a, append) if part is not None]
        a = np.concatenate([part if part.ndim else np.broadcast_to(part, edge) for part in parts], axis)
    for _ in range(n):
        a = (np.not_equal if a.dtype == bool else np.subtract)(*_neighbours(a, axis))
    return a


@implements(np.ediff1d)
def _ediff1d(ary: Any, to_end: Any = None, to_begin: Any = None) -> Array:
    steps = _diff(as_array(ary).ravel())
    parts = [part for part in (to_begin, steps, to_end) if part is not None]
    return np.concatenate([as_array(part).ravel() for part in parts], dtype=steps.dtype)


@implements(np.trapezoid)
def _trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Array:
    y = as_array(y)
    if x is not None:
        x = as_array(x)
        after = y.ndim - 1 - normalize_axis_index(axis, y.ndim)
        dx = _diff(x).reshape((len(x) - 1,) + (1,) * after) if x.ndim == 1 else _diff(x, axis=axis)
    return np.sum(as_operand(dx) * np.add(*_neighbours(y, axis)) / 2.0, axis)


def _slopes(f: Array, spacing: Array, edge_order: int) -> Array:
    """Along the last axis, the slope of the parabola through each point and its neighbours."""
    n = f.shape[-1]
    if n <= edge_order or spacing.shape not in ((), (n,)):
        raise ValueError(
            f"gradient needs more than {edge_order} points along an axis, and one spacing or one position "
            f"for each. Got {n} points and a spacing of shape {spacing.shape}."
        )
    h = _diff(spacing) if spacing.ndim else np.broadcast_to(spacing, (n - 1,))
    secants = _diff(f) / h
    bends = _diff(secants) / (h[1:] + h[:-1])
    first, final = secants[..., :1], secants[..., -1:]
    if edge_order == 2:
        first, final = first - h[0] * bends[..., :1], final + h[-1] * bends[..., -1:]
    return astype(np.concatenate([first, secants[..., :-1] + h[:-1] * bends, final], -1), f.dtype)


@implements(np.gradient)
def _gradient(f: Any, *spacings: Any, axis: Any = None, edge_order: int = 1) -> Array:
    f = as_inexact(f)
    axes = range(f.ndim) if axis is None else normalize_axis_tuple(axis, f.ndim)
    steps = [as_inexact(spacing) for spacing in spacings or (1.0,)]
    steps = steps * len(axes) if len(steps) == 1 and not steps[0].ndim else steps
    if len(steps) != len(axes) or edge_order not in (1, 2):
        raise ValueError("gradient takes one spacing or one for each axis, and an edge_order of 1 or 2.")
    slopes = [_slopes(f.swapaxes(a, -1), h, edge_order).swapaxes(a, -1) for a, h in zip(axes, steps)]
    return slopes[0] if len(slopes) == 1 else tuple(slopes)


# ufunc.reduce, ufunc.accumulate and ufunc.outer


def _reduce(function: Callable[..., Array], a: Array, axis: Any = 0, **options: Any) -> Array:
    if options.get("dtype", 0) is None:
        del options["dtype"]
    return function(a, axis, **options)


def _accumulate(combine: np.ufunc, a: Array, axis: int = 0, dtype: Any = None) -> Array:
    """A running `combine`, in steps that double."""
    a, step = astype(a, dtype or a.dtype), 1
    while step < a.shape[axis]:
        merged = combine(along(a, axis, slice(-step)), along(a, axis, slice(step, None)))
        a, step = np.concatenate([along(a, axis, slice(step)), merged], axis), 2 * step
    return a


def _outer(function: np.ufunc, a: Any, b: Any) -> Array:
    a, b = as_array(a), as_array(b)
    return function(a.reshape(a.shape + (1,) * b.ndim), b)


_REDUCTIONS: frozendict[np.ufunc, Callable[..., Array]] = frozendict(
    {
        np.add: np.sum,
        np.multiply: np.prod,
        np.maximum: np.max,
        np.minimum: np.min,
        np.fmax: np.nanmax,
        np.fmin: np.nanmin,
        np.logical_or: np.any,
        np.logical_and: np.all,
        np.logaddexp: logsumexp,
    }
)
NUMPY.update({(ufunc, "reduce"): partial(_reduce, whole) for ufunc, whole in _REDUCTIONS.items()})
NUMPY.update({(ufunc, "accumulate"): partial(_accumulate, ufunc) for ufunc in _REDUCTIONS})
NUMPY[np.add, "accumulate"] = partial(_scan, cumsum, axis=0)
NUMPY[np.multiply, "accumulate"] = partial(_scan, cumprod, axis=0)
for _ufunc in list(NUMPY):
    if isinstance(_ufunc, np.ufunc) and _ufunc.nin == 2 and not _ufunc.signature:
        NUMPY[_ufunc, "outer"] = partial(_outer, _ufunc)
