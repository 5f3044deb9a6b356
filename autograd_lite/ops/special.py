"""The ufuncs of scipy.special, known by name. Whoever hands one a Tensor has already imported SciPy."""

import math
import sys
from functools import cache
from typing import Any

import numpy as np

from ..op import NUMPY, Array, Op, Rule, define
from .ufuncs import in_floats

_ERF_SLOPE, _LOG_ROOT_2PI = 2 / math.sqrt(math.pi), math.log(2 * math.pi) / 2


def _scipy(name: str) -> Any:
    return getattr(sys.modules["scipy.special"], name)


@cache
def _bare(name: str) -> Op:
    """The ufunc itself as an operation, which `jit` can call without going through Python."""
    return Op(name, _scipy(name), kind="elementwise")


def special(name: str, *rules: Rule) -> Op:
    """Define what the SciPy ufunc of this name does to a Tensor."""
    NUMPY[name] = op = define(
        name, lambda *xs: _bare(name)(*xs), *map(in_floats, rules), kind="elementwise", composite=True
    )
    return op


def _ratio(x: Array, y: Array) -> Array:
    """`x / y`, with 0 / 0 as 0: x log(y) is flat in y wherever x is 0."""
    return x / np.where((x == 0) & (y == 0), np.ones_like(x + y), y)


expit: Op = special("expit", lambda g, out, x: g * (out * expit(-x)))
special("log_expit", lambda g, out, x: g * expit(-x))
special("logit", lambda g, out, x: g / (x * (1 - x)))
special("erf", lambda g, out, x: g * (_ERF_SLOPE * np.exp(-(x**2))))
special("erfc", lambda g, out, x: -g * (_ERF_SLOPE * np.exp(-(x**2))))
special("erfinv", lambda g, out, x: g * (np.exp(out**2) / _ERF_SLOPE))
special("erfcinv", lambda g, out, x: -g * (np.exp(out**2) / _ERF_SLOPE))
special("ndtr", lambda g, out, x: g * np.exp(-(x**2) / 2 - _LOG_ROOT_2PI))
special("log_ndtr", lambda g, out, x: g * np.exp(-(x**2) / 2 - _LOG_ROOT_2PI - out))
special("ndtri", lambda g, out, x: g * np.exp(out**2 / 2 + _LOG_ROOT_2PI))

# The derivatives of the digamma function are Hurwitz zeta functions, of a fixed order n.
zeta: Op = define(
    "zeta",
    lambda x, n: _scipy("zeta")(n, x),
    lambda g, out, x, n: g * (-n * zeta(x, n + 1)),
    kind="elementwise",
)
digamma = special("psi", lambda g, out, x: g * zeta(x, 2))
special("gammaln", lambda g, out, x: g * digamma(x))
special("gamma", lambda g, out, x: g * (out * digamma(x)))
special(
    "betaln",
    lambda g, out, a, b: g * (digamma(a) - digamma(a + b)),
    lambda g, out, a, b: g * (digamma(b) - digamma(a + b)),
)
special(
    "beta",
    lambda g, out, a, b: g * out * (digamma(a) - digamma(a + b)),
    lambda g, out, a, b: g * out * (digamma(b) - digamma(a + b)),
)

special("xlogy", lambda g, out, x, y: g * np.log(y), lambda g, out, x, y: g * _ratio(x, y))
special("xlog1py", lambda g, out, x, y: g * np.log1p(y), lambda g, out, x, y: g * _ratio(x, 1 + y))
special("entr", lambda g, out, x: -g * (1 + np.log(x)))
special("rel_entr", lambda g, out, x, y: g * (1 + np.log(x / y)), lambda g, out, x, y: -g * _ratio(x, y))
NUMPY.update({name: NUMPY[getattr(np, name)] for name in ("log1p", "expm1", "exp2", "cbrt")})
