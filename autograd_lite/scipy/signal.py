"""`scipy.signal`'s convolutions for Tensors. Other names, and calls on plain arrays, are SciPy's own."""

from typing import Any

import numpy as np
from scipy import signal as _scipy

from ..core.op import Array, Op
from ..core.rules import conj
from ..ops.activations import as_inexact
from ._routing import or_scipys, passing_on

__getattr__ = passing_on(_scipy)

_PADDINGS = frozendict(wrap="wrap", circular="wrap", symm="symmetric", symmetric="symmetric")


def _rule(g: Array, out: Array, a: Array, v: Array, mode: str, method: str) -> Array:
    """The gradient of `a` is a correlation of `g` with `v`, in whichever mode gives the shape of `a`."""
    return _convolve(g, np.flip(v), "full" if mode == "valid" and a.size > v.size else "valid", method)


def _forward(a: Array, v: Array, mode: str, method: str) -> Array:
    dtype = np.result_type(a, v)  # or an FFT would treat each input in its own precision
    return _scipy.convolve(a.astype(dtype, copy=False), v.astype(dtype, copy=False), mode, method)


# In the modes "full" and "valid" the two inputs can be swapped, so they share a rule.
_convolve: Op = Op(
    "convolve_nd",
    _forward,
    (_rule, lambda g, out, a, v, mode, method: _rule(g, out, v, a, mode, method)),
    is_built_in=True,
)


def _pair(in1: Any, in2: Any, mode: str, function: str, ndim: int | None = None) -> tuple[Array, Array]:
    a, v = as_inexact(in1), as_inexact(in2)
    if a.ndim != v.ndim or ndim not in (None, a.ndim):
        axes = "equally many" if ndim is None else ndim
        raise ValueError(f"{function} needs arrays with {axes} axes, not shapes {a.shape} and {v.shape}.")
    if mode not in ("full", "same", "valid"):
        raise ValueError(f"mode={mode!r} is not known. Use 'full', 'same' or 'valid'.")
    return a, v


def _window(x: Array, starts: list[int], shape: tuple[int, ...]) -> Array:
    return x[tuple(slice(start, start + n) for start, n in zip(starts, shape))]


@or_scipys(_scipy)
def convolve(in1: Any, in2: Any, mode: str = "full", method: str = "auto") -> Array:
    """The convolution of two arrays with any number of axes."""
    a, v = _pair(in1, in2, mode, "convolve")
    if not a.ndim:
        return a * v
    if mode != "same":
        return _convolve(a, v, mode, method)
    return _window(_convolve(a, v, "full", method), [(k - 1) // 2 for k in v.shape], a.shape)


@or_scipys(_scipy)
def correlate(in1: Any, in2: Any, mode: str = "full", method: str = "auto") -> Array:
    """The cross-correlation of two arrays with any number of axes."""
    a, v = _pair(in1, in2, mode, "correlate")
    return convolve(a, np.flip(conj(v)), mode, method)


def _extended(a: Array, widths: list[int], boundary: str, fillvalue: Any) -> Array:
    """The image, with what lies beyond its edges."""
    if boundary in _PADDINGS:
        padding: Any = _PADDINGS[boundary]
        rows, columns = (np.pad(np.arange(n), width, padding) for n, width in zip(a.shape, widths))
        return a[rows][:, columns]
    if boundary not in ("fill", "pad"):
        raise ValueError(f"boundary={boundary!r} is not known. Use 'fill', 'wrap' or 'symm'.")
    margins = [(width, width) for width in widths]
    return np.where(np.pad(np.ones(a.shape, bool), margins), np.pad(a, margins), fillvalue)


def _filter(a: Array, v: Array, mode: str, boundary: str, fillvalue: Any, starts: list[int]) -> Array:
    """SciPy's 2-D functions never use an FFT, so a NaN spoils only its neighbours."""
    extended = _extended(a, [k - 1 for k in v.shape], boundary, fillvalue) if mode != "valid" else a
    result = _convolve_2d(extended, v, "valid")
    return _window(result, starts, a.shape) if mode == "same" else result


def _rule_2d(g: Array, out: Array, a: Array, v: Array, mode: str) -> Array:
    return _convolve_2d(g, np.flip(v), "full" if mode == "valid" and a.size > v.size else "valid")


def _forward_2d(a: Array, v: Array, mode: str) -> Array:
    larger, smaller = (a, v) if a.size >= v.size else (v, a)  # SciPy's time grows with its second input
    return _scipy.convolve2d(larger, smaller, mode)


_convolve_2d: Op = Op(
    "convolve2d",
    _forward_2d,
    (_rule_2d, lambda g, out, a, v, mode: _rule_2d(g, out, v, a, mode)),
    is_built_in=True,
)


@or_scipys(_scipy)
def convolve2d(in1: Any, in2: Any, mode: str = "full", boundary: str = "fill", fillvalue: Any = 0) -> Array:
    """The convolution of two matrices, where `boundary` says how the first goes on beyond its edges."""
    a, v = _pair(in1, in2, mode, "convolve2d", 2)
    return _filter(a, v, mode, boundary, fillvalue, [(k - 1) // 2 for k in v.shape])


@or_scipys(_scipy)
def correlate2d(in1: Any, in2: Any, mode: str = "full", boundary: str = "fill", fillvalue: Any = 0) -> Array:
    """Like `convolve2d`, without flipping the second matrix."""
    a, v = _pair(in1, in2, mode, "correlate2d", 2)
    return _filter(a, np.flip(conj(v)), mode, boundary, fillvalue, [k // 2 for k in v.shape])
