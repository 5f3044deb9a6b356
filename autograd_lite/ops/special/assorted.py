"""Exponentials and their integrals, Box-Cox transforms, robust losses, and hypergeometric functions."""

import math

import numpy as np

from ...core.op import Array, Op
from ..elementwise import keep
from .defining import missing, polynomial, special

_EXPREL_SERIES = tuple((k + 1) / math.factorial(k + 2) for k in range(18))


def _exprel_slope(x: Array) -> Array:
    near = abs(x) < 1
    far = np.where(near, 1, x)
    return np.where(near, polynomial(keep(x, near), _EXPREL_SERIES), (np.exp(far) - exprel(far)) / far)


def _expn_rule(g: Array, out: Array, n: Array, x: Array) -> Array:
    """Minus the order below. SciPy has none below 0, where the function is exp(-x) / x."""
    return -g * np.where(n < 1, out * (1 + 1 / x), expn(np.maximum(np.trunc(n) - 1, 0), x))


exprel: Op = special("exprel", lambda g, out, x: g * _exprel_slope(x))
expn: Op = special("expn", missing("expn(n, x)", "n"), _expn_rule)
special("expi", lambda g, out, x: g * (np.exp(x) / x))
special("exp1", lambda g, out, x: -g * (np.exp(-x) / x))
special("exp10", lambda g, out, x: g * (math.log(10) * out))
special("cosm1", lambda g, out, x: -g * np.sin(x))
special("wrightomega", lambda g, out, x: g * (out / (1 + out)))


def _boxcox_slope(y: Array, log: Array, power: Array) -> Array:
    """The slope of y = log * exprel(power * log) in the power. At a log of -inf, y is -1 / power."""
    at_zero = log == -np.inf
    log = np.where(at_zero, 0, log)
    return np.where(at_zero, y**2, log**2 * _exprel_slope(power * log))


special(
    "boxcox",
    lambda g, out, x, power: g * x ** (power - 1),
    lambda g, out, x, power: g * _boxcox_slope(out, np.log(x), power),
)
special(
    "boxcox1p",
    lambda g, out, x, power: g * (1 + x) ** (power - 1),
    lambda g, out, x, power: g * _boxcox_slope(out, np.log1p(x), power),
)
special(
    "inv_boxcox",
    lambda g, out, y, power: g * out ** (1 - power),
    lambda g, out, y, power: -g * out ** (1 - power) * _boxcox_slope(y, np.log(out), power),
)
special(
    "inv_boxcox1p",
    lambda g, out, y, power: g * (1 + out) ** (1 - power),
    lambda g, out, y, power: -g * (1 + out) ** (1 - power) * _boxcox_slope(y, np.log1p(out), power),
)

special(
    "huber",
    lambda g, out, delta, r: g * np.maximum(abs(r) - delta, 0),
    lambda g, out, delta, r: g * np.clip(r, -delta, delta),
)
special(
    "pseudo_huber",
    lambda g, out, delta, r: g * ((out / delta) ** 2 / np.hypot(delta, r)),
    lambda g, out, delta, r: g * (delta * (r / np.hypot(delta, r))),
)

hyp0f1: Op = special("hyp0f1", missing("hyp0f1(v, x)", "v"), lambda g, out, v, x: g * hyp0f1(v + 1, x) / v)
hyp1f1: Op = special(
    "hyp1f1",
    *[missing("hyp1f1(a, b, x)", name) for name in "ab"],
    lambda g, out, a, b, x: g * keep(a / b * hyp1f1(a + 1, b + 1, x), a != 0),
)
hyp2f1: Op = special(
    "hyp2f1",
    *[missing("hyp2f1(a, b, c, x)", name) for name in "abc"],
    lambda g, out, a, b, c, x: g * keep(a * b / c * hyp2f1(a + 1, b + 1, c + 1, x), a * b != 0),
)
# Written with each other, the slopes of the elliptic integrals would be 0 / 0 at m = 0.
special("ellipk", lambda g, out, m: g * (math.pi / 8 * hyp2f1(0.5, 0.5, 2, m) / (1 - m)))
special("ellipe", lambda g, out, m: -g * (math.pi / 8 * hyp2f1(0.5, 1.5, 2, m)))
