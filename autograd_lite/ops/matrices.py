"""What the rules of `np.linalg` have in common. Each function takes a stack of matrices."""

from typing import Any

import numpy as np

from ..core.op import Array, as_array, define
from .elementwise import keep

# `x` itself, with no derivative where the mask holds: NaN, unless an index or `where` leaves the entry out.
# Testing the gradient for zero would not do: that of `V * log(w) @ V.T` in V is zero at the identity.
undefined = define(
    "undefined",
    lambda x, mask: x,
    lambda g, out, x, mask: g * np.where(mask, np.nan, g.dtype.type(1)),
    None,
    family="elementwise",
    composite=True,
)


def result_class(function: Any) -> Any:
    """The named tuple that a function of `np.linalg` returns, which has no public name."""
    return type(function(np.ones((1, 1))))


def as_matrices(a: Any) -> Array:
    a = as_array(a)
    if a.ndim < 2:
        raise np.linalg.LinAlgError(f"This needs a matrix or a stack of them, but got shape {a.shape}.")
    return a


def eye(n: int) -> Array:
    return np.eye(n, dtype=bool)


def lower(a: Array, k: int = 0) -> Array:
    return keep(a, np.tri(a.shape[-2], a.shape[-1], k, dtype=bool))


def mirror(a: Array) -> Array:
    """The symmetric matrix that has the lower triangle of `a`."""
    return lower(a) + lower(a, -1).mT


def fold(g: Array) -> Array:
    """The gradient for a function that reads only the lower triangle, which stands for the upper one too."""
    return lower(g) + lower(g.mT, -1)


def over(x: Array, y: Array, mask: Array) -> Array:
    """x / y where the mask holds, and 0 elsewhere. A NaN in `x` stays."""
    return x * (mask / np.where(mask, y, 1))


def negligible(x: Array, spectrum: Array) -> Array:
    """Where `x` is no larger than the rounding error in these eigenvalues or singular values."""
    n = spectrum.shape[-1]
    size = np.max(abs(spectrum), -1, keepdims=True) if n else spectrum
    return abs(x) <= size * (16 * n**0.5 * float(np.finfo(spectrum.dtype).eps))
