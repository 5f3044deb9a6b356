"""Functions that NumPy lacks, written so that no `exp` overflows. They take Tensors and arrays alike."""

from typing import Any, Never, NoReturn

import numpy as np

from ..core.op import Array, as_array, define
from ..core.rules import total, unsqueeze
from .elementwise import astype, keep
from .reductions import Axes, as_axes, largest, reduction


def _relu(x: Array) -> Array:
    if type(x) is np.ndarray and x.size > 4096 and x.dtype.kind == "f":
        zeros = np.zeros_like(x)  # NumPy compares two arrays several times faster than an array and a number
        return np.maximum(x, zeros, out=zeros)
    return np.maximum(x, 0)


def _sigmoid(x: Array) -> Array:
    small = np.exp(-abs(x))
    return np.maximum(small, x >= 0) / (1 + small)  # 1 / (1 + e^-x) above zero, and e^x / (1 + e^x) below


def _sigmoid_slope(x: Array) -> Array:
    """y (1 - y), which written so would round to 0 for large x. Under `jit` it reuses the forward `exp`."""
    small = np.exp(-abs(x))
    return small / np.square(1 + small)


def sigmoid_rule(g: Array, out: Array, x: Array) -> Array:
    return g * sigmoid_slope(x)


def _softplus(x: Array) -> Array:
    return _relu(x) + np.log1p(np.exp(-abs(x)))


def finite_peak(x: Array, axes: Axes) -> Array:
    """What to subtract before `exp`: the largest entry, where there is a finite one."""
    if not x.size:
        return 0
    peak = largest(x, axes, True)
    return keep(peak, np.isfinite(peak))


def _softmax(x: Array, axes: Axes) -> Array:
    weights = np.exp(x - finite_peak(x, axes))
    weights /= total(weights, axes, True)
    return weights


def _log_softmax(x: Array, axes: Axes) -> Array:
    shifted = x - finite_peak(x, axes)
    return shifted - np.log(total(np.exp(shifted), axes, True))


def _logsumexp(x: Array, axes: Axes, keepdims: bool) -> Array:
    peak = finite_peak(x, axes)
    with np.errstate(divide="ignore"):  # the log of nothing is -inf
        result = peak + np.log(total(np.exp(x - peak), axes, True))
    return result if keepdims else np.squeeze(result, axes)[()]


def _logsumexp_rule(g: Array, out: Array, x: Array, axes: Axes, keepdims: bool) -> Array:
    return keep(unsqueeze(g, x, axes) * softmax_op(x, axes), x != -np.inf)


def _balanced(gradient: Array, shares: Array, axes: Axes) -> Array:
    """A gradient that adds up to 0. At a share near 1 it has cancelled to noise, so the others give it."""
    top = shares > 0.99
    if type(top) is np.ndarray and not top.any():
        return gradient
    return np.where(top, -total(keep(gradient, ~top), axes, True), gradient)


def _softmax_rule(g: Array, out: Array, x: Array, axes: Axes) -> Array:
    return _balanced(out * (g - total(g * out, axes, True)), out, axes)


def _log_softmax_rule(g: Array, out: Array, x: Array, axes: Axes) -> Array:
    shares = softmax_op(x, axes)
    return _balanced(g - shares * total(g, axes, True), shares, axes)


_traits = frozendict[str, Any](family="elementwise", composite=True)
relu_op = define("relu", _relu, lambda g, out, x: keep(g, out != 0), **_traits)
sigmoid_op = define("sigmoid", _sigmoid, sigmoid_rule, **_traits)
sigmoid_slope = define(
    "sigmoid_slope", _sigmoid_slope, lambda g, out, x: g * (out * np.tanh(x / -2)), **_traits
)
softplus_op = define("softplus", _softplus, lambda g, out, x: g * sigmoid_op(x), **_traits)
softmax_op = define("softmax", _softmax, _softmax_rule, composite=True)
log_softmax_op = define("log_softmax", _log_softmax, _log_softmax_rule, composite=True)
logsumexp_op = reduction("logsumexp", _logsumexp, _logsumexp_rule, composite=True)


def as_floats(x: Any) -> Array:
    """For a function of real numbers only: complex ones raise."""
    x = as_array(x)
    return x if x.dtype.kind == "f" else astype(x, float)


def as_inexact(x: Any) -> Array:
    """Floats, or complex numbers."""
    x = as_array(x)
    return x if x.dtype.kind in "fc" else astype(x, float)


def refuse_keywords(given: dict[str, Any]) -> NoReturn:
    raise TypeError(
        f"Got {', '.join(given)}=, but these are NumPy's names: axis= for dim=, and keepdims= for keepdim=."
    )


def relu(x: Any) -> Array:
    """max(x, 0), with slope 0 at 0."""
    x = as_array(x)
    return relu_op(as_floats(x) if x.dtype.kind == "c" else x)


def sigmoid(x: Any) -> Array:
    """1 / (1 + exp(-x))."""
    return sigmoid_op(as_floats(x))


def softplus(x: Any) -> Array:
    """log(1 + exp(x))."""
    return softplus_op(as_floats(x))


def softmax(x: Any, axis: int | Axes | None = -1, **others: Never) -> Array:
    """exp(x), scaled to sum to 1 along `axis`."""
    if others:
        refuse_keywords(others)
    x = as_floats(x)
    return softmax_op(x, as_axes(axis, x.ndim))


def log_softmax(x: Any, axis: int | Axes | None = -1, **others: Never) -> Array:
    """log(softmax(x)), which stays accurate where the softmax rounds to 0."""
    if others:
        refuse_keywords(others)
    x = as_floats(x)
    return log_softmax_op(x, as_axes(axis, x.ndim))


def logsumexp(x: Any, axis: int | Axes | None = None, keepdims: bool = False, **others: Never) -> Array:
    """log(sum(exp(x))) along `axis`, by default over all entries."""
    if others:
        refuse_keywords(others)
    x = as_floats(x)
    return logsumexp_op(x, as_axes(axis, x.ndim), keepdims)
