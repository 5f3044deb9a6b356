"""`np.i0`, the Bessel function behind Kaiser's window. NumPy lacks the higher orders that its slopes need."""

import math

import numpy as np

from ..core.op import Array, Op, define
from .activations import as_floats
from .operands import implements


def _bessel_i(x: Array, order: int) -> Array:
    """By the power series. Its terms all have one sign, so nothing cancels."""
    if not order:
        return np.i0(x)
    half, k = np.asarray(x, float) / 2, 0
    total = term = half**order / math.factorial(order)
    while np.any(abs(term) > 1e-17 * abs(total)):
        k += 1
        term = term * (half * half / (k * (k + order)))
        total = total + term
    return total.astype(np.result_type(x))


def _bessel_i_rule(g: Array, out: Array, x: Array, order: int) -> Array:
    above = bessel_i(x, order + 1)
    return g * ((bessel_i(x, order - 1) + above) / 2 if order else above)


bessel_i: Op = define("bessel_i", _bessel_i, _bessel_i_rule, family="elementwise")
implements(np.i0)(lambda x: bessel_i(as_floats(x), 0))
