"""Sorting, and the statistics that are read off a sorted array."""

import operator
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ..core.op import Array, as_array, define
from .activations import as_floats
from .constants import require
from .elementwise import astype, keep, sgn
from .indexing import ARRAY, index, scatter
from .operands import implements
from .reductions import as_axes, last
from .shape import along


def _unsort(g: Array, out: Array, x: Array) -> Array:
    """Each entry takes the gradient of its place in the order. Equal entries share theirs evenly."""
    if not x.size:
        return g
    starts = np.concatenate([np.ones((*x.shape[:-1], 1), bool), out[..., 1:] != out[..., :-1]], -1)
    run = (np.cumsum(starts) - 1).reshape(x.shape)
    sums, sizes = (scatter(part, (x.size,), (ARRAY,), run)[run] for part in (g, np.ones_like(g)))
    # Sharing is right for slopes only: this term is 0, and makes the curvature at a tie NaN.
    shared = sums / sizes + sgn(keep(out - out, (sizes > 1) & np.isfinite(out)))
    places = np.argsort(x, -1) + np.arange(0, x.size, x.shape[-1]).reshape(*x.shape[:-1], 1)
    return scatter(shared, (x.size,), (ARRAY,), places).reshape(x.shape)


sort = define("sort", np.sort, _unsort, family="selects")  # along the last axis


@implements(np.sort)
def _sort(
    a: Array,
    axis: int | None = -1,
    kind: Any = None,
    order: Any = None,
    *,
    stable: bool | None = None,
    descending: Any = None,
) -> Array:
    # NumPy checks the settings. The kind of sort makes no difference to the sorted numbers.
    np.empty(0).sort(-1, kind, order, stable=stable, descending=descending)
    rows = a.ravel() if axis is None else a.swapaxes(axis, -1)
    if not descending:
        rows = sort(rows)
    elif a.dtype.kind in "fc":
        rows = -sort(-rows)  # NaNs stay at the end
    else:
        rows = sort(rows)[..., ::-1].copy()
    return rows if axis is None else rows.swapaxes(axis, -1)


@implements(np.partition)
def _partition(
    a: Array,
    kth: Any,
    axis: int | None = -1,
    kind: Any = "introselect",
    order: Any = None,
    descending: Any = None,
) -> Array:
    np.empty(1).partition(0, -1, kind, order)  # NumPy checks the settings
    for k in np.ravel(kth):
        normalize_axis_index(k, a.size if axis is None else a.shape[axis], "kth")
    return _sort(a, axis, descending=descending)  # NumPy leaves the order on either side of kth open


top_places = define("top_k", lambda a, k, axis, mode: np.top_k(a, k, axis=axis, mode=mode)[1])


@implements(np.top_k)
def _top_k(
    a: Array, k: int, /, *, axis: int | None = -1, mode: str = "largest", sorted: bool = True
) -> tuple[Array, Array]:
    """The values are read off a sort, so that ties share. `sorted=False` allows that order too."""
    places = top_places(a, k := operator.index(k), axis, mode)
    return along(_sort(a, axis, descending=mode == "largest"), axis or 0, slice(k)).copy(), places


_ROUNDINGS = frozendict[str, Any](
    linear=lambda place: place,
    lower=np.floor,
    higher=np.ceil,
    nearest=np.rint,
    midpoint=lambda place: (np.floor(place) + np.ceil(place)) / 2,
)


def _quantile(
    skip_nan: bool,
    top: int,
    a: Any,
    q: Any,
    axis: Any = None,
    *,
    method: str = "linear",
    keepdims: bool = False,
) -> Array:
    if method not in _ROUNDINGS:
        raise TypeError(f"method={method!r} is not supported. Use one of {', '.join(_ROUNDINGS)}.")
    a = as_array(a)
    a = a if method in ("lower", "higher", "nearest") and a.dtype.kind != "c" else as_floats(a)
    dtype = a.dtype if type(q) in (int, float) or method not in ("linear", "midpoint") else None
    q, axes = as_floats(q), as_axes(axis, a.ndim)
    require((q >= 0) & (q <= top), lambda: ValueError(f"q must lie between 0 and {top}."))
    rows = last(a, axes)
    kept = [1 if i in axes else n for i, n in enumerate(a.shape)] if keepdims else rows.shape[:-1]
    if not a.size:
        return np.broadcast_to(np.mean(rows, -1).reshape(kept), (*q.shape, *kept))
    rows = sort(rows.reshape(-1, rows.shape[-1]))  # NaNs go to the end
    known = np.sum(~np.isnan(rows), -1)
    end = np.maximum(known - 1, 0)
    place = _ROUNDINGS[method](q[..., None] / top * end)
    if not skip_nan:
        place, end = (np.where(known < rows.shape[-1], rows.shape[-1] - 1, x) for x in (place, end))
    below = astype(np.floor(place), int)
    each = np.arange(len(rows))
    low, high = (index(rows, (ARRAY, ARRAY), each, at) for at in (below, np.minimum(below + 1, end)))
    weight = astype(place - below, dtype or np.result_type(a, q))
    exact = (weight == 0) & ~(np.isfinite(low) & np.isfinite(high))  # 0 times infinity must not count
    result = np.where(exact, low, (1 - weight) * low + weight * keep(high, ~exact))
    return result.reshape((*q.shape, *kept))[()].copy()


def _median(skip_nan: bool, a: Any, axis: Any = None, *, keepdims: bool = False) -> Array:
    return _quantile(skip_nan, 1, a, 0.5, axis, keepdims=keepdims)


implements(np.quantile)(partial(_quantile, False, 1))
implements(np.percentile)(partial(_quantile, False, 100))
implements(np.median)(partial(_median, False))
implements(np.nanquantile)(partial(_quantile, True, 1))
implements(np.nanpercentile)(partial(_quantile, True, 100))
implements(np.nanmedian)(partial(_median, True))
