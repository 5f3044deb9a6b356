"""Integrals over one tail of a gamma or beta density, which give slopes in the parameters at any order.

A parameter is an exponent, so each derivative in it puts one more logarithm under the integral. These
"moments" therefore have each other as derivatives. They are measured relative to the density at the start
of the tail, so they do not underflow however far out that is.

`side` is -1 for the tail below that point, 1 for the tail above, and 0 to skip an entry. The tail must lead
away from the bulk of the density, or start close to its peak.
"""

from collections.abc import Callable

import numpy as np

from ...core.op import Array, Op, define
from ..activations import sigmoid_op

_STEP, _BLOCK = 1 / 8, 256


def _integrate(
    integrand: Callable[..., Array], width: Array, rate: Array, side: Array, *columns: Array
) -> Array:
    """The integral of `integrand(s, *columns)` between s = 0 and `side` times infinity, for each entry.

    It changes over about `width` at first, and in the end dies at least as fast as exp(-rate |s|). With
    |s| = width exp(t - exp(-t)), both ends vanish so quickly in t that a plain sum is exact to rounding.
    """
    width, rate, side, *rest = np.broadcast_arrays(width, rate, side, *columns)
    result = np.where(side == 0, 0.0, np.nan)
    last = np.log(60 + 60 / (rate * width))
    chosen = np.flatnonzero((side != 0) & np.isfinite(last))
    for start in range(0, len(chosen), _BLOCK):  # in blocks, so that memory stays small
        rows = chosen[start : start + _BLOCK]
        t = np.arange(-3.5, last.flat[rows].max() + _STEP, _STEP)
        nodes = np.exp(t - np.exp(-t))
        values = integrand(
            (side.flat[rows] * width.flat[rows])[:, None] * nodes, *[x.flat[rows][:, None] for x in rest]
        )
        result.flat[rows] = width.flat[rows] * (values @ (_STEP * nodes * (1 + np.exp(-t))))
    return result


@np.errstate(all="ignore")
def _gamma_moment(a: Array, x: Array, side: Array, n: int) -> Array:
    """The integral of log(t / x)^n (t / x)^a exp(x - t) over s = log(t / x)."""

    def integrand(s: Array, a: Array, x: Array) -> Array:
        return s**n * np.exp(a * s - x * np.expm1(s))

    dtype, a, x = np.result_type(a, x), np.asarray(a, float), np.asarray(x, float)
    width = np.where(a > 0, 1 / (1 + abs(a - x) + np.sqrt(x)), np.nan)
    return _integrate(integrand, width, np.where(side < 0, a, np.inf), side, a, x).astype(dtype)[()]


def _gamma_moment_rule(g: Array, out: Array, a: Array, x: Array, side: Array, n: int) -> Array:
    """Moving x changes the density that we divide by, and either the logarithm or the end of the tail."""
    return g * ((x - a) * out - (n * gamma_moment(a, x, side, n - 1) if n else side)) / x


gamma_moment: Op = define(
    "gamma_moment",
    _gamma_moment,
    lambda g, out, a, x, side, n: g * gamma_moment(a, x, side, n + 1),
    _gamma_moment_rule,
    None,
    family="elementwise",
)


def _logs(odds: Array) -> tuple[Array, Array]:
    """log(x) and log(1 - x), given log(x / (1 - x))."""
    shared = np.log1p(np.exp(-abs(odds)))
    return np.minimum(odds, 0) - shared, np.minimum(-odds, 0) - shared


@np.errstate(all="ignore")
def _beta_moment(a: Array, b: Array, odds: Array, side: Array, m: int, n: int) -> Array:
    """The integral of log(u)^m log(v)^n u^a v^b over the log-odds of t: u = t / x, v = (1 - t) / (1 - x).

    x is given by its log-odds too, which are as precise near 1 as near 0.
    """

    def integrand(s: Array, a: Array, b: Array, odds: Array) -> Array:
        log_u, log_v = (moved - start for moved, start in zip(_logs(odds + s), _logs(odds)))
        return log_u**m * log_v**n * np.exp(a * log_u + b * log_v)

    dtype = np.result_type(a, b, odds)
    a, b, odds = (np.asarray(value, float) for value in (a, b, odds))
    x, y = np.exp(_logs(odds))
    width = np.where((a > 0) & (b > 0), 1 / (1 + abs(a * y - b * x) + np.sqrt((a + b) * x * y)), np.nan)
    return _integrate(integrand, width, np.where(side < 0, a, b), side, a, b, odds).astype(dtype)[()]


def _beta_moment_rule(
    g: Array, out: Array, a: Array, b: Array, odds: Array, side: Array, m: int, n: int
) -> Array:
    x, y = sigmoid_op(odds), sigmoid_op(-odds)
    slope = (b * x - a * y) * out
    if m:
        slope = slope - m * y * beta_moment(a, b, odds, side, m - 1, n)
    if n:
        slope = slope + n * x * beta_moment(a, b, odds, side, m, n - 1)
    return g * (slope if m or n else slope - side)


beta_moment: Op = define(
    "beta_moment",
    _beta_moment,
    lambda g, out, a, b, odds, side, m, n: g * beta_moment(a, b, odds, side, m + 1, n),
    lambda g, out, a, b, odds, side, m, n: g * beta_moment(a, b, odds, side, m, n + 1),
    _beta_moment_rule,
    None,
    family="elementwise",
)
