"""`np.fft`. Three transforms along one axis are operations, and the rest are made of them, as in NumPy.

A transform is a product with a symmetric matrix, so its rule is the same transform again.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ..core.op import Array, Op, define
from ..core.rules import conj
from .constants import deprecated
from .operands import implements
from .shape import along

# For each `norm`, the one that scales the inverse transform as this one scales the forward transform.
_OPPOSITE = frozendict({None: "forward", "backward": "forward", "ortho": "ortho", "forward": "backward"})


def _fitted(g: Array, x: Array, axis: int) -> Array:
    """`g` in the length of `x`, which the transform had cut short or padded with zeros."""
    missing = x.shape[axis] - g.shape[axis]
    if missing <= 0:
        return along(g, axis, slice(x.shape[axis])) if missing else g
    return np.concatenate([g, np.zeros((*g.shape[:axis], missing, *g.shape[axis + 1 :]), g.dtype)], axis)


def _copies(n: int, axis: int, like: Array) -> Array:
    """How often each entry of a half spectrum occurs in the whole one: twice, but for the real ends."""
    counts = np.where(2 * np.arange(n // 2 + 1) % n, 2, 1).astype(np.finfo(like.dtype).dtype)
    return counts.reshape(-1, *[1] * (like.ndim - 1 - axis))


def _fft_rule(g: Array, out: Array, x: Array, axis: int, n: int, norm: Any, inverse: bool) -> Array:
    return _fitted(fft(g, axis, n, norm, inverse), x, axis)


def _rfft_rule(g: Array, out: Array, x: Array, axis: int, n: int, norm: Any) -> Array:
    return _fitted(irfft(conj(g) * (1 / _copies(n, axis, g)), axis, n, _OPPOSITE[norm]), x, axis)


def _irfft_rule(g: Array, out: Array, x: Array, axis: int, n: int, norm: Any) -> Array:
    return _fitted(conj(rfft(g, axis, n, _OPPOSITE[norm])) * _copies(n, axis, g), x, axis)


fft: Op = define(
    "fft",
    lambda x, axis, n, norm, inverse: (np.fft.ifft if inverse else np.fft.fft)(x, n, axis, norm),
    _fft_rule,
)
rfft: Op = define("rfft", lambda x, axis, n, norm: np.fft.rfft(x, n, axis, norm), _rfft_rule)
irfft: Op = define("irfft", lambda x, axis, n, norm: np.fft.irfft(x, n, axis, norm), _irfft_rule)


# Along one axis


def _along_one(op: Op, *settings: Any) -> Callable[..., Array]:
    def transform(a: Array, n: int | None = None, axis: int = -1, norm: str | None = None) -> Array:
        axis = normalize_axis_index(axis, a.ndim)
        if n is None:
            n = 2 * (a.shape[axis] - 1) if op is irfft else a.shape[axis]
        return op(a, axis, operator.index(n), norm, *settings)

    return transform


_fft = implements(np.fft.fft)(_along_one(fft, False))
_ifft = implements(np.fft.ifft)(_along_one(fft, True))
_rfft = implements(np.fft.rfft)(_along_one(rfft))
_irfft = implements(np.fft.irfft)(_along_one(irfft))


@implements(np.fft.hfft)
def _hfft(a: Array, n: int | None = None, axis: int = -1, norm: Any = None) -> Array:
    return _irfft(conj(a), n, axis, _OPPOSITE.get(norm, norm))


@implements(np.fft.ihfft)
def _ihfft(a: Array, n: int | None = None, axis: int = -1, norm: Any = None) -> Array:
    return conj(_rfft(a, n, axis, _OPPOSITE.get(norm, norm)))


# Along several


def _along_several(last: Any, others: Any, default_axes: Any) -> Callable[..., Array]:
    """The transform that is `last` along the last of its axes, and `others` along the rest."""

    def transform(a: Array, s: Any = None, axes: Any = default_axes, norm: str | None = None) -> Array:
        if axes is None and s is not None:
            deprecated("`axes` should not be `None` if `s` is not `None`. Pass the axes that `s` is for.")
        axes = list(range(-(a.ndim if s is None else len(s)), 0) if axes is None else axes)
        if not axes:
            raise ValueError(
                "A Fourier transform needs at least one axis. Pass an array, and some of its axes."
            )
        if s is None:
            s = [a.shape[axis] for axis in axes[:-1]] + [None]
        if len(s) != len(axes):
            raise ValueError(f"s={s} and axes={axes} have different lengths. Give one length for each axis.")
        lengths = [a.shape[axis] if n == -1 else n for n, axis in zip(s, axes)]
        steps = list(zip([others] * (len(axes) - 1) + [last], lengths, axes))
        for step, n, axis in steps if last is _irfft else reversed(steps):  # the real side is outermost
            a = step(a, n, axis, norm)
        return a

    return transform


for _name, _last, _others in (
    ("fft", _fft, _fft),
    ("ifft", _ifft, _ifft),
    ("rfft", _rfft, _fft),
    ("irfft", _irfft, _ifft),
):
    implements(getattr(np.fft, f"{_name}2"))(_along_several(_last, _others, (-2, -1)))
    implements(getattr(np.fft, f"{_name}n"))(_along_several(_last, _others, None))


def _shift(direction: int, x: Array, axes: Any = None) -> Array:
    axes = tuple(range(x.ndim) if axes is None else np.ravel(axes).tolist())
    return np.roll(x, [direction * (x.shape[axis] // 2) for axis in axes], axes)


implements(np.fft.fftshift)(partial(_shift, 1))
implements(np.fft.ifftshift)(partial(_shift, -1))
