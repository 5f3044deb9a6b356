"""What the rules of `np.linalg` have in common. Each function takes a stack of matrices.

The textbook rules that have an `adjoint` in them are for the gradient that points uphill. Ours is the
conjugate of that, so such a rule starts by conjugating the matrices of the forward pass.
"""

from typing import Any

import numpy as np

from ..core.op import Array, as_array, define
from ..core.rules import conj, real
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


def adjoint(a: Array) -> Array:
    """The conjugate transpose."""
    return conj(a).mT


def _half(a: Array) -> Array:
    """What LAPACK reads of a Hermitian matrix: the lower triangle, and of the diagonal only the real part."""
    return np.where(eye(a.shape[-1]), real(a), lower(a)) if a.dtype.kind == "c" else lower(a)


def mirror(a: Array) -> Array:
    """The symmetric or Hermitian matrix that has the lower triangle of `a`."""
    return _half(a) + adjoint(lower(a, -1))


def fold(g: Array) -> Array:
    """The gradient for a function that reads only the lower triangle, which stands for the upper one too."""
    return _half(g) + lower(adjoint(g), -1)


def over(x: Array, y: Array, mask: Array) -> Array:
    """x / y where the mask holds, and 0 elsewhere. A NaN in `x` stays."""
    return x * (mask / np.where(mask, y, 1))


def negligible(x: Array, spectrum: Array) -> Array:
    """Where `x` is no larger than the rounding error in these eigenvalues or singular values."""
    n = spectrum.shape[-1]
    size = np.max(abs(spectrum), -1, keepdims=True) if n else spectrum
    return abs(x) <= size * (16 * n**0.5 * float(np.finfo(spectrum.dtype).eps))
