"""GELU, and the normal distribution function that it needs and NumPy lacks."""

import math
from functools import cache
from typing import Any, Literal

import numpy as np

from autograd_lite import Op
from autograd_lite.extend import Array, as_floats

from ..modules.module import Module

_FAR = 9.0  # the tail beyond it is below 1e-18


@cache
def _tail_polynomial(degree: int) -> tuple[float, ...]:
    """P(X > z) exp(z² / 2) is smooth in u = (9 - 3z) / (9 + z), which runs from 1 to -1. This fits it."""

    def scaled_tail(nodes: Array) -> Array:
        return [math.erfc(z / 2**0.5) / 2 * math.exp(z * z / 2) for z in _FAR * (1 - nodes) / (3 + nodes)]

    chebyshev = np.polynomial.chebyshev
    return tuple(chebyshev.cheb2poly(chebyshev.chebinterpolate(scaled_tail, degree))[::-1].tolist())


def _bell(x: Array) -> Array:
    return np.exp(-0.5 * x * x)


def _normal_cdf(x: Array) -> Array:
    z = np.minimum(abs(x), _FAR)
    u = (_FAR - 3 * z) / (_FAR + z)
    tail, *coefficients = _tail_polynomial(22 if x.dtype == np.float64 else 11)
    for coefficient in coefficients:
        tail = tail * u + coefficient
    tail = tail * _bell(x)
    return np.where(x > 0, 1 - tail, tail)


normal_cdf = Op(
    "normal_cdf",
    _normal_cdf,
    (lambda g, out, x: g * _bell(x) / math.sqrt(2 * math.pi),),
    family="elementwise",
    composite=True,
)


def _check(approximate: str) -> None:
    if approximate not in ("none", "tanh"):
        raise ValueError(f'approximate must be "none" or "tanh", but got {approximate!r}.')


def gelu(x: Any, approximate: Literal["none", "tanh"] = "none") -> Array:
    """x times the chance that a standard normal is below x. `approximate="tanh"` gives GPT-2's formula."""
    _check(approximate)
    x = as_floats(x)
    if approximate == "tanh":
        return 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * (x * x * x))))
    return x * normal_cdf(x)


class GELU(Module):
    """`gelu` as a layer."""

    def __init__(self, approximate: Literal["none", "tanh"] = "none") -> None:
        _check(approximate)
        self.approximate = approximate

    def forward(self, x: Any) -> Array:
        return gelu(x, self.approximate)

    def extra_repr(self) -> str:
        return "" if self.approximate == "none" else f"approximate={self.approximate!r}"
