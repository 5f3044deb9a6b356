"""All of scipy.special. Its ufuncs take Tensors as they are; the functions here replace those that do not."""

import math
from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np
import scipy.special

from ..core.op import Array, as_array
from ..ops import activations
from ..ops.activations import as_floats, finite_peak
from ..ops.constants import require
from ..ops.elementwise import astype, keep
from ..ops.operands import as_operand, holds_operand
from ..ops.reductions import Axes, as_axes
from ..ops.special import gammas

__all__ = list(scipy.special.__all__)


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"Neither {__name__} nor scipy.special has {name!r}.")
    return getattr(scipy.special, name)


def __dir__() -> list[str]:
    return __all__


def _for_tensors[**P](ours: Callable[P, Any]) -> Callable[P, Any]:
    """Leave a call without Tensors to SciPy's function of the same name."""

    @wraps(ours)
    def either(*args: P.args, **kwargs: P.kwargs) -> Any:
        function = ours if holds_operand((*args, *kwargs.values())) else getattr(scipy.special, ours.__name__)
        return function(*args, **kwargs)

    return either


@_for_tensors
def softmax(x: Any, axis: int | Axes | None = None) -> Array:
    """exp(x), scaled to sum to 1 along `axis`, by default over all entries."""
    return activations.softmax(x, axis)


@_for_tensors
def log_softmax(x: Any, axis: int | Axes | None = None) -> Array:
    """log(softmax(x)), which stays accurate where the softmax rounds to 0."""
    return activations.log_softmax(x, axis)


@_for_tensors
def logsumexp(
    a: Any, axis: int | Axes | None = None, b: Any = None, keepdims: bool = False, return_sign: bool = False
) -> Any:
    """log(sum(b * exp(a))). With `return_sign`, the log of the sum's size, and its sign."""
    if b is None and not return_sign:
        return activations.logsumexp(np.atleast_1d(as_array(a)), axis, keepdims)
    a, b = as_operand(a), as_operand(1 if b is None else b)
    dtype = np.finfo(np.result_type(a, b, 1.0)).dtype  # real, so that complex numbers raise
    a, b = np.broadcast_arrays(*[np.atleast_1d(astype(as_array(x), dtype)) for x in (a, b)])
    axes = as_axes(axis, a.ndim)
    with np.errstate(all="ignore"):
        peak = finite_peak(np.where(b == 0, -np.inf, a), axes)
        shifted = a - peak
        # A weight of 0 removes its term even if that overflows. Any other term stays, for the slope in b.
        counts = (b != 0) | (shifted < math.log(np.finfo(dtype).max) - 1)
        total = np.sum(b * np.exp(keep(shifted, counts)), axes, keepdims=True)
        results = peak + np.log(abs(total) if return_sign else total), np.sign(total)
    result, sign = (x if keepdims else np.squeeze(x, axes)[()] for x in results)
    return (result, sign) if return_sign else result


@_for_tensors
def polygamma(n: Any, x: Any) -> Array:
    """The n-th derivative of the digamma function."""
    return gammas.polygamma(as_array(n), as_floats(x))


@_for_tensors
def multigammaln(a: Any, d: int) -> Array:
    """The log of the gamma function of dimension `d`."""
    if np.ndim(d) or d != int(d):
        raise ValueError(f"The dimension of multigammaln must be one whole number, not {d}.")
    a, d = as_floats(a), int(d)
    require(~(a <= (d - 1) / 2), lambda: ValueError(f"multigammaln(a, {d}) needs a > {(d - 1) / 2}."))
    terms = scipy.special.gammaln(a[..., None] - np.arange(d, dtype=a.dtype) / 2)
    return d * (d - 1) / 4 * math.log(math.pi) + np.sum(terms, -1)


def _refuse_exact(name: str, exact: bool) -> None:
    if exact:
        raise TypeError(f"{name}(exact=True) gives integers, which have no gradient. Leave out exact=.")


@_for_tensors
def factorial(n: Any, exact: bool = False, extend: str = "zero") -> Array:
    """gamma(n + 1). For a negative n it is 0, unless `extend` is "complex"."""
    _refuse_exact("factorial", exact)
    if extend not in ("zero", "complex"):
        raise ValueError(f"extend must be 'zero' or 'complex', not {extend!r}.")
    n = as_floats(n)
    result = scipy.special.gamma(n + 1)
    return keep(result, ~(n < 0))[()] if extend == "zero" else result


@_for_tensors
def comb(N: Any, k: Any, *, exact: bool = False, repetition: bool = False) -> Array:
    """The number of ways to choose k of N things."""
    _refuse_exact("comb", exact)
    N, k = as_array(N), as_array(k)
    if repetition:
        return np.where((k == 0) & (N >= 0), 1, comb(N + k - 1, k))[()]
    return keep(scipy.special.binom(N, k), (k >= 0) & (k <= N))[()]


@_for_tensors
def perm(N: Any, k: Any, exact: bool = False) -> Array:
    """The number of ways to choose k of N things in order."""
    _refuse_exact("perm", exact)
    N, k = as_array(N), as_array(k)
    return keep(scipy.special.poch(N - k + 1, k), (k >= 0) & (k <= N))[()]
