"""The logistic function, the error functions and the entropies."""

import math

import numpy as np

from ...core.op import NUMPY, Array, Operand
from ..activations import sigmoid_op, sigmoid_rule
from .defining import polynomial, special

_ERF_SLOPE, LOG_ROOT_2PI = 2 / math.sqrt(math.pi), math.log(2 * math.pi) / 2
_ODD_FACTORIALS = tuple(float(math.prod(range(1, 2 * k, 2))) for k in range(1, 20))


def _ratio(x: Array, y: Array) -> Array:
    """`x / y`, with 0 / 0 as 0: x log(y) is flat in y wherever x is 0."""
    return x / np.where((x == 0) & (y == 0), np.ones_like(x + y), y)


def _log_ndtr_rule(g: Array, out: Array, x: Array) -> Array:
    """The density over the tail. Far left their logs cancel, and a continued fraction gives the ratio."""
    far = x < -6
    near = np.exp(-(x**2) / 2 - LOG_ROOT_2PI - out)
    if not isinstance(far, Operand) and not far.any():
        return g * near
    fraction = distance = np.where(far, -x, 6)
    for n in range(22, 0, -1):
        fraction = distance + n / fraction
    return g * np.where(far, fraction, near)


def _far_slope(x: Array, far: Array, sign: int) -> Array:
    """The sum of (2k - 1)!! (sign / 2x²)^k. The slopes of erfcx and dawsn cancel down to this."""
    small = sign / 2 * (1 / np.where(far, x, 8)) ** 2
    return small * polynomial(small, _ODD_FACTORIALS)


def _erfcx_rule(g: Array, out: Array, x: Array) -> Array:
    far = x > 8
    return g * np.where(far, _ERF_SLOPE * _far_slope(x, far, -1), 2 * x * out - _ERF_SLOPE)


def _dawsn_rule(g: Array, out: Array, x: Array) -> Array:
    far = abs(x) > 8
    return g * np.where(far, -_far_slope(x, far, 1), 1 - 2 * x * out)


special("expit", sigmoid_rule)
log_expit = special("log_expit", lambda g, out, x: g * sigmoid_op(-x))
logit = special("logit", lambda g, out, x: g / (x * (1 - x)))
erf = special("erf", lambda g, out, x: g * (_ERF_SLOPE * np.exp(-(x**2))))
special("erfc", lambda g, out, x: -g * (_ERF_SLOPE * np.exp(-(x**2))))
special("erfcx", _erfcx_rule)
special("erfi", lambda g, out, x: g * (_ERF_SLOPE * np.exp(x**2)))
special("dawsn", _dawsn_rule)
special("erfinv", lambda g, out, x: g * (np.exp(out**2) / _ERF_SLOPE))
special("erfcinv", lambda g, out, x: -g * (np.exp(out**2) / _ERF_SLOPE))
special("ndtr", lambda g, out, x: g * np.exp(-(x**2) / 2 - LOG_ROOT_2PI))
special("log_ndtr", _log_ndtr_rule)
special("ndtri", lambda g, out, x: g * np.exp(out**2 / 2 + LOG_ROOT_2PI))
special("ndtri_exp", lambda g, out, x: g / _log_ndtr_rule(1, x, out))
special(
    "owens_t",
    lambda g, out, h, a: -g * np.exp(-(h**2) / 2 - LOG_ROOT_2PI) * erf(a * h / math.sqrt(2)) / 2,
    lambda g, out, h, a: g * np.exp(-(h**2) * (1 + a**2) / 2) / (2 * math.pi * (1 + a**2)),
)

xlogy = special("xlogy", lambda g, out, x, y: g * np.log(y), lambda g, out, x, y: g * _ratio(x, y))
xlog1py = special("xlog1py", lambda g, out, x, y: g * np.log1p(y), lambda g, out, x, y: g * _ratio(x, 1 + y))
special("entr", lambda g, out, x: -g * (1 + np.log(x)))
special(
    "rel_entr", lambda g, out, x, y: g * (1 + np.log(x) - np.log(y)), lambda g, out, x, y: -g * _ratio(x, y)
)
special(
    "kl_div", lambda g, out, x, y: g * (np.log(x) - np.log(y)), lambda g, out, x, y: g * (1 - _ratio(x, y))
)
NUMPY.update({name: NUMPY[getattr(np, name)] for name in ("log1p", "expm1", "exp2", "cbrt")})
