"""Curves given by coefficients or by points."""

from typing import Any

import numpy as np

from ..core.op import Array, as_array
from .constants import require
from .elementwise import astype, keep
from .indexing import ARRAY, index
from .operands import implements


@implements(np.polyval)
def _polyval(p: Any, x: Any) -> Array:
    x = as_array(x)
    y = np.zeros_like(x)
    for coefficient in as_array(p):
        y = y * x + coefficient
    return y


def _unsorted() -> Exception:
    return ValueError("np.interp needs increasing `xp`. Sort the points first, with np.argsort(xp).")


@implements(np.interp)
def _interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None) -> Array:
    """Flat outside the points. At a knot the slope is the mean of those on its two sides, as ties share."""
    x, xp, fp = (astype(as_array(values), float) for values in (x, xp, fp))
    if xp.ndim != 1 or xp.shape != fp.shape or not xp.size:
        raise ValueError(
            f"np.interp needs `xp` and `fp` of one length, not shapes {xp.shape} and {fp.shape}."
        )

    def at(values: Array, positions: Array) -> Array:
        return index(values, (ARRAY,), np.minimum(np.maximum(positions, 0), len(values) - 1))

    if period is not None:
        period, left, right = abs(as_array(period)), None, None
        require(period != 0, lambda: ValueError("np.interp needs a period other than 0."))
        x, xp = np.remainder(x, period), np.remainder(xp, period)
        order = np.argsort(xp)
        xp, fp = at(xp, order), at(fp, order)
        xp, fp = (
            np.concatenate([xp[-1:] - period, xp, xp[:1] + period]),
            np.concatenate([fp[-1:], fp, fp[:1]]),
        )
    require(xp[1:] >= xp[:-1], _unsorted)

    end = np.searchsorted(xp, x, side="right")
    with np.errstate(invalid="ignore"):
        slopes = np.diff(fp) / np.where(xp[1:] > xp[:-1], np.diff(xp), 1.0)
        slopes = np.concatenate([np.zeros(1), slopes, np.zeros(1)])  # before each point, and after the last
        slope = (at(slopes, end) + at(slopes, np.searchsorted(xp, x, side="left"))) / 2
        below, above, offset = x < xp[0], x > xp[-1], x - at(xp, end - 1)
        outside, start = below | above, at(fp, end - 1)
        line = start + slope * keep(offset, ~outside)
        beside_infinity = start + keep(at(fp, end), ~outside & (offset != 0))
        y = np.where(np.isfinite(slope) | np.isnan(x), line, beside_infinity)
    for beyond, value in ((below, left), (above, right)):
        if value is not None:
            y = np.where(beyond, as_array(value), y)
    return y[()]
