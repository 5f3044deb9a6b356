"""Polynomials as their coefficients, highest power first, and phases made continuous."""

from typing import Any

import numpy as np

from ..core.op import Array, as_array
from .elementwise import astype, keep
from .operands import implements
from .shape import along, concatenate


@implements(np.vander)
def _vander(x: Any, N: int | None = None, increasing: bool = False) -> Array:
    if (x := as_array(x)).ndim != 1:
        raise ValueError(f"vander takes a vector, not shape {x.shape}.")
    x, count = astype(x, np.promote_types(x.dtype, int)), len(x) if N is None else N
    powers = [np.ones_like(x)]
    for _ in range(count - 1):
        powers.append(powers[-1] * x)
    return np.stack(powers if increasing else powers[::-1], 1)[:, :count]


@implements(np.polyfit)
def _polyfit(x: Any, y: Any, deg: int, rcond: float | None = None, *, w: Any = None) -> Array:
    x, y = as_array(x) + 0.0, as_array(y) + 0.0
    if deg < 0 or x.ndim != 1 or y.ndim not in (1, 2) or not len(x) == len(y) > 0:
        raise ValueError(
            f"polyfit needs a vector x, a row of y for each x, and deg >= 0, but got shapes {x.shape} and "
            f"{y.shape} and deg={deg}."
        )
    powers, column = _vander(x, int(deg) + 1), (-1, *[1] * (y.ndim - 1))
    if w is not None:
        powers, y = powers * as_array(w)[:, None], y * as_array(w).reshape(column)
    scale = np.sqrt(np.sum(powers * powers, axis=0))  # columns of one length are better conditioned
    rcond = float(len(x) * np.finfo(x.dtype).eps) if rcond is None else rcond
    return np.linalg.lstsq(powers / scale, y, rcond)[0] / scale.reshape(column)


def _aligned(*polynomials: Any) -> list[Array]:
    parts = [np.atleast_1d(as_array(p)) for p in polynomials]
    length = max(map(len, parts))
    return [concatenate([np.zeros(length - len(p), p.dtype), p]) for p in parts]


implements(np.polyadd)(lambda a1, a2: np.add(*_aligned(a1, a2)))
implements(np.polysub)(lambda a1, a2: np.subtract(*_aligned(a1, a2)))
# NumPy drops leading zeros first. They stay here, since they have a gradient.
implements(np.polymul)(lambda a1, a2: np.convolve(as_array(a1), as_array(a2)))


@implements(np.polyder)
def _polyder(p: Array, m: int = 1) -> Array:
    if m < 0:
        raise ValueError("polyder needs m >= 0. To integrate, use np.polyint.")
    for _ in range(m):
        p = p[:-1] * np.arange(len(p) - 1, 0, -1)
    return p


@implements(np.polyint)
def _polyint(p: Array, m: int = 1, k: Any = None) -> Array:
    constants = np.atleast_1d(as_array(0.0 if k is None else k))
    if m < 0 or 1 != len(constants) < m:
        raise ValueError("polyint needs m >= 0, and as k one constant or m of them.")
    for i in range(m):
        p = concatenate([p / np.arange(len(p), 0, -1), constants[i % len(constants)][None]])
    return p


@implements(np.unwrap)
def _unwrap(p: Array, discont: Any = None, axis: int = -1, *, period: Any = 2 * np.pi) -> Array:
    steps = np.diff(p, axis=axis)
    is_whole = np.result_type(steps, period).kind in "iu"
    half = period // 2 if is_whole else period / 2
    wrapped = (steps + half) % period - half
    if not is_whole or period % 2 == 0:  # a step of half a period keeps its direction
        wrapped = np.where((wrapped == -half) & (steps > 0), half, wrapped)
    jumps = keep(wrapped - steps, ~(abs(steps) < (period / 2 if discont is None else discont)))
    rest = along(p, axis, slice(1, None)) + np.cumsum(jumps, axis)
    return concatenate([along(p, axis, slice(1)), rest], axis)
