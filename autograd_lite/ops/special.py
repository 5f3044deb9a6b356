"""The ufuncs of scipy.special, known by name. Whoever hands one a Tensor has already imported SciPy."""

import math
from functools import cache

import numpy as np
lazy import scipy.special

from ..core.op import NUMPY, Array, Op, Operand, Rule, define
from .activations import sigmoid_op, sigmoid_rule
from .ufuncs import in_floats

_ERF_SLOPE, _LOG_ROOT_2PI = 2 / math.sqrt(math.pi), math.log(2 * math.pi) / 2


@cache
def _bare(name: str) -> Op:
    """The ufunc itself as an operation, which `jit` can call without going through Python."""
    return Op(name, getattr(scipy.special, name), family="elementwise")


def special(name: str, *rules: Rule) -> Op:
    """Define what the SciPy ufunc of this name does to a Tensor."""
    NUMPY[name] = op = define(
        name, lambda *xs: _bare(name)(*xs), *map(in_floats, rules), family="elementwise", composite=True
    )
    return op


def _ratio(x: Array, y: Array) -> Array:
    """`x / y`, with 0 / 0 as 0: x log(y) is flat in y wherever x is 0."""
    return x / np.where((x == 0) & (y == 0), np.ones_like(x + y), y)


def _log_ndtr_rule(g: Array, out: Array, x: Array) -> Array:
    """The density over the tail. Far left their logs cancel, and a continued fraction gives the ratio."""
    far = x < -6
    near = np.exp(-(x**2) / 2 - _LOG_ROOT_2PI - out)
    if not isinstance(far, Operand) and not far.any():
        return g * near
    fraction = distance = np.where(far, -x, 6)
    for n in range(22, 0, -1):
        fraction = distance + n / fraction
    return g * np.where(far, fraction, near)


special("expit", sigmoid_rule)
special("log_expit", lambda g, out, x: g * sigmoid_op(-x))
special("logit", lambda g, out, x: g / (x * (1 - x)))
special("erf", lambda g, out, x: g * (_ERF_SLOPE * np.exp(-(x**2))))
special("erfc", lambda g, out, x: -g * (_ERF_SLOPE * np.exp(-(x**2))))
special("erfinv", lambda g, out, x: g * (np.exp(out**2) / _ERF_SLOPE))
special("erfcinv", lambda g, out, x: -g * (np.exp(out**2) / _ERF_SLOPE))
special("ndtr", lambda g, out, x: g * np.exp(-(x**2) / 2 - _LOG_ROOT_2PI))
special("log_ndtr", _log_ndtr_rule)
special("ndtri", lambda g, out, x: g * np.exp(out**2 / 2 + _LOG_ROOT_2PI))

# The derivatives of the digamma function are Hurwitz zeta functions, of a fixed order n.
zeta: Op = define(
    "zeta",
    lambda x, n: scipy.special.zeta(n, x),
    lambda g, out, x, n: g * (-n * zeta(x, n + 1)),
    family="elementwise",
)
digamma = special("psi", lambda g, out, x: g * zeta(x, 2))


def _digamma_drop(a: Array, b: Array) -> Array:
    """digamma(a) - digamma(a + b). For large a the two cancel, so subtract their series term by term."""
    far = (a > 100) & (a + b > 100)
    u, v = 1 / a, 1 / (a + b)
    series = 1 / 2 + (u + v) * (1 / 12 - (u**2 + v**2) / 120 + (u**4 + (u * v) ** 2 + v**4) / 252)
    return np.where(far, -np.log1p(b * u) - b * v * u * series, digamma(a) - digamma(a + b))


special("gammaln", lambda g, out, x: g * digamma(x))
special("gamma", lambda g, out, x: g * (out * digamma(x)))
special(
    "betaln",
    lambda g, out, a, b: g * _digamma_drop(a, b),
    lambda g, out, a, b: g * _digamma_drop(b, a),
)
special(
    "beta",
    lambda g, out, a, b: g * out * _digamma_drop(a, b),
    lambda g, out, a, b: g * out * _digamma_drop(b, a),
)

special("xlogy", lambda g, out, x, y: g * np.log(y), lambda g, out, x, y: g * _ratio(x, y))
special("xlog1py", lambda g, out, x, y: g * np.log1p(y), lambda g, out, x, y: g * _ratio(x, 1 + y))
special("entr", lambda g, out, x: -g * (1 + np.log(x)))
special(
    "rel_entr", lambda g, out, x, y: g * (1 + np.log(x) - np.log(y)), lambda g, out, x, y: -g * _ratio(x, y)
)
NUMPY.update({name: NUMPY[getattr(np, name)] for name in ("log1p", "expm1", "exp2", "cbrt")})
