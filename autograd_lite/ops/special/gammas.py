"""The gamma and beta functions, and those made of them."""

import math

import numpy as np

from ...core.op import NUMPY, Array, Op, define
from ..elementwise import keep
from .defining import bare, missing, special

# The derivatives of the digamma function are Hurwitz zeta functions.
zeta: Op = special("_zeta", missing("zeta(x, q)", "x"), lambda g, out, x, q: g * (-x * zeta(x + 1, q)))
NUMPY["_riemann_zeta"] = Op(
    "zeta",
    lambda x: bare("_riemann_zeta")(x),
    (missing("zeta(x)", "x"),),
    family="elementwise",
    composite=True,
)
digamma = special("psi", lambda g, out, x: g * zeta(2, x))


def digamma_drop(a: Array, b: Array) -> Array:
    """digamma(a) - digamma(a + b). For large a the two cancel, so subtract their series term by term."""
    far = (a > 100) & (a + b > 100)
    u, v = 1 / a, 1 / (a + b)
    series = 1 / 2 + (u + v) * (1 / 12 - (u**2 + v**2) / 120 + (u**4 + (u * v) ** 2 + v**4) / 252)
    return np.where(far, -np.log1p(b * u) - b * v * u * series, digamma(a) - digamma(a + b))


gammaln = special("gammaln", lambda g, out, x: g * digamma(x))
gamma = special("gamma", lambda g, out, x: g * (out * digamma(x)))
betaln = special(
    "betaln",
    lambda g, out, a, b: g * digamma_drop(a, b),
    lambda g, out, a, b: g * digamma_drop(b, a),
)
beta = special(
    "beta",
    lambda g, out, a, b: g * out * digamma_drop(a, b),
    lambda g, out, a, b: g * out * digamma_drop(b, a),
)

special("loggamma", lambda g, out, x: g * digamma(x))
special("gammasgn", lambda g, out, x: keep(g, np.False_))
poch = special(
    "poch",
    lambda g, out, z, m: -g * out * digamma_drop(z, m),
    lambda g, out, z, m: g * out * digamma(z + m),
)


def _polygamma(n: Array, x: Array) -> Array:
    s = np.where(n == 0, 2.0, n + 1.0)  # zeta has a pole at 1
    return np.where(n == 0, digamma(x), (-1.0) ** s * gamma(s) * zeta(s, x))


polygamma: Op = define(
    "polygamma",
    _polygamma,
    missing("polygamma(n, x)", "n"),
    lambda g, out, n, x: g * polygamma(n + 1, x),
    family="elementwise",
    composite=True,
)


def _rgamma_rule(g: Array, out: Array, x: Array) -> Array:
    """At 0, -1, -2 ... this is 0 times a pole of digamma, so there the reflection formula is used."""
    left = x < 0.5
    mirrored = np.where(left, 1 - x, 1)
    pole = keep(gamma(mirrored) * np.cos(math.pi * x), left)
    return g * (pole - out * digamma(np.where(left, mirrored, x)))


def _binom_slope(out: Array, n: Array, k: Array) -> Array:
    """binom(n, k) times digamma(n + 1) - digamma(n - k + 1), reflected as for rgamma where k exceeds n."""
    left = n - k < -0.5
    mirrored = np.where(left, k - n, 1)
    reflected = out * (digamma(n + 1) - digamma(mirrored)) - beta(n + 1, mirrored) * np.cos(
        math.pi * mirrored
    )
    return np.where(left, reflected, -out * digamma_drop(np.where(left, 1, n - k + 1), k))


special("rgamma", _rgamma_rule)
special(
    "binom",
    lambda g, out, n, k: g * _binom_slope(out, n, k),
    lambda g, out, n, k: g * (_binom_slope(out, n, n - k) - _binom_slope(out, n, k)),
)
