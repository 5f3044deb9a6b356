"""Spreads, weighted averages and the reductions that skip NaN, written with the basic reductions."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ..core.op import NUMPY, Array, as_array
from ..core.rules import conj
from .activations import as_floats, as_inexact
from .complexes import squared_size
from .constants import require
from .elementwise import astype, keep
from .operands import implements
from .reductions import as_axes, count
from .ufuncs import root


@implements(np.ptp)
def _ptp(a: Array, axis: Any = None, *, keepdims: Any = False) -> Array:
    return np.max(a, axis, keepdims=keepdims) - np.min(a, axis, keepdims=keepdims)


@implements(np.var)
def _var(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    ddof: float = 0,
    keepdims: Any = False,
    where: Any = True,
    correction: float = 0,
) -> Array:
    if ddof and correction:
        raise ValueError("ddof and correction are two names for one thing. Give only one.")
    a = as_inexact(a) if dtype is None else astype(as_array(a), dtype)
    deviations, lost = a - np.mean(a, axis, keepdims=True, where=where), float(ddof or correction)
    if where is True:
        freedom = max(count(a, as_axes(axis, a.ndim)) - lost, 0)
    else:
        where = np.broadcast_to(as_array(where), a.shape)
        deviations = keep(deviations, where)
        freedom = astype(np.maximum(np.sum(where, axis, keepdims=keepdims) - lost, 0), a.real.dtype)
    return np.sum(squared_size(deviations), axis, keepdims=keepdims) / freedom


@implements(np.std)
def _std(a: Any, axis: Any = None, dtype: Any = None, *, where: Any = True, **options: Any) -> Array:
    a = as_array(a)
    variance = _var(a, axis, dtype, where=where, **options)
    if where is True and count(a, as_axes(axis, a.ndim)) > 1:
        return root(variance)
    used = np.sum(np.broadcast_to(as_array(where), a.shape), axis).reshape(variance.shape)
    return root(keep(variance, (used > 1) | (variance != 0)))  # one number has no spread, and so no kink


@implements(np.average)
def _average(
    a: Any, axis: Any = None, weights: Any = None, returned: bool = False, *, keepdims: Any = False
) -> Array:
    a = as_array(a)
    if weights is None:
        result = np.mean(a, axis, keepdims=keepdims)
        return (result, np.full_like(result, count(a, as_axes(axis, a.ndim)))) if returned else result
    weights = as_array(weights)
    if weights.shape != a.shape:
        axes = () if axis is None else normalize_axis_tuple(axis, a.ndim)
        if axis is None or weights.shape != tuple(a.shape[i] for i in axes):
            raise ValueError(
                f"Weights of shape {weights.shape} do not fit shape {a.shape} along axis={axis}."
            )
        weights = weights.transpose(tuple(map(axes.index, sorted(axes))))
        weights = weights.reshape([n if i in axes else 1 for i, n in enumerate(a.shape)])
    weights = astype(weights, np.result_type(as_inexact(a), weights))
    scale = np.sum(weights, axis, keepdims=keepdims)
    require(scale != 0, lambda: ZeroDivisionError("The weights add up to zero."))
    result = np.sum(a * weights, axis, keepdims=keepdims) / scale
    return (result, np.broadcast_to(scale, result.shape).copy()) if returned else result


@implements(np.cov)
def _cov(
    m: Any,
    y: Any = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: Any = None,
    aweights: Any = None,
    *,
    dtype: Any = None,
) -> Array:
    parts = [as_array(part) for part in (m, y) if part is not None]
    if any(part.ndim > 2 for part in parts):
        raise ValueError("cov takes data of one or two dimensions.")
    rows = np.vstack([part if rowvar else part.T for part in parts])
    rows = astype(rows, dtype or np.result_type(rows, np.float64))
    often, trust = (
        np.ones(rows.shape[1], rows.real.dtype) if w is None else as_floats(w) for w in (fweights, aweights)
    )
    require((often >= 0) & (trust >= 0), lambda: ValueError("The weights of cov cannot be negative."))
    weights = often * trust
    rows = rows - _average(rows, 1, weights, keepdims=True)
    freedom = (
        weights.sum() - (int(not bias) if ddof is None else ddof) * (weights * trust).sum() / weights.sum()
    )
    return np.squeeze(rows @ conj(rows * weights).T / np.maximum(freedom, 0))


@implements(np.corrcoef)
def _corrcoef(x: Any, y: Any = None, rowvar: bool = True, *, dtype: Any = None) -> Array:
    covariance = _cov(x, y, rowvar, dtype=dtype)
    if not covariance.ndim:
        return covariance / covariance
    spread = np.sqrt(np.diagonal(covariance).real)
    ratio = covariance / spread[:, None] / spread
    return np.where(abs(ratio.real) > 1, np.sign(ratio.real), ratio)  # rounding can overshoot


def _nan_as(neutral: int, function: Any) -> Callable[..., Array]:
    return lambda a, *args, **options: function(
        np.where(np.isnan(a), a.dtype.type(neutral), a), *args, **options
    )


def _nan_left_out(function: Any) -> Callable[..., Array]:
    return lambda a, *args, where=True, **options: NUMPY[function](
        a, *args, where=~np.isnan(a) & where, **options
    )


def _nan_extreme(function: Any, loser: float) -> Callable[..., Array]:
    def extreme(a: Array, axis: Any = None, *, keepdims: bool = False) -> Array:
        if a.dtype.kind not in "fc":
            return function(a, axis, keepdims=keepdims)
        missing = np.isnan(a)
        return function(
            np.where(missing & ~np.all(missing, axis, keepdims=True), loser, a), axis, keepdims=keepdims
        )

    return extreme


implements(np.nansum)(_nan_as(0, np.sum))
implements(np.nanprod)(_nan_as(1, np.prod))
implements(np.nancumsum)(_nan_as(0, np.cumsum))
implements(np.nancumprod)(_nan_as(1, np.cumprod))
implements(np.nanmean)(_nan_left_out(np.mean))
implements(np.nanvar)(_nan_left_out(np.var))
implements(np.nanstd)(_nan_left_out(np.std))
implements(np.nanmax)(_nan_extreme(np.max, -np.inf))
implements(np.nanmin)(_nan_extreme(np.min, np.inf))
