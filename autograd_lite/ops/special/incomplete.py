"""The incomplete gamma and beta functions, their inverses, and the distribution functions made of them.

The slope in x is a density. For a slope in a parameter, we write the smaller tail as a height times a moment
(see moments.py), and use the product rule.
"""

import numpy as np

from ...core.op import Array, Rule
from ..activations import sigmoid_op
from ..elementwise import astype, keep
from .common import LOG_ROOT_2PI, log_expit, logit, xlog1py, xlogy
from .defining import special
from .gammas import betaln, digamma, digamma_drop, gammaln, poch
from .moments import beta_moment, gamma_moment


def _side(is_below: Array, dtype: np.dtype[np.floating]) -> Array:
    return astype(np.where(is_below, -1, 1), dtype)


def _negated(rule: Rule) -> Rule:
    return lambda g, out, *inputs: rule(-g, out, *inputs)


def _with_complement(name: str, complement: str, *rules: Rule) -> None:
    """Define a function, and a second whose slopes are the opposite."""
    special(name, *rules)
    special(complement, *map(_negated, rules))


# Gamma


def gamma_log_density(x: Array, a: Array) -> Array:
    return xlogy(a - 1, x) - x - gammaln(a)


def gamma_log_height(a: Array, x: Array) -> Array:
    """The log of what `gamma_moment` is relative to."""
    return a * np.log(x) - x - gammaln(a)


def _gamma_density(x: Array, a: Array) -> Array:
    return keep(np.exp(gamma_log_density(x, a)), x != np.inf)


def _gamma_ratio(a: Array, x: Array) -> Array:
    """The slope of gammainc in a, over the height."""
    side = _side(x < a + 3, x.dtype)
    return -side * ((np.log(x) - digamma(a)) * gamma_moment(a, x, side, 0) + gamma_moment(a, x, side, 1))


def _gamma_slope(a: Array, x: Array) -> Array:
    inside = (x != 0) & (x != np.inf)  # at either end the function is 0 or 1, whatever a is
    x = np.where(inside, x, 1)
    return keep(np.exp(gamma_log_height(a, x)) * _gamma_ratio(a, x), inside)


def _gamma_shift(a: Array, x: Array) -> Array:
    """How x must move with a for gammainc(a, x) to stay as it is."""
    inside = (x != 0) & (x != np.inf)
    return keep(-x * _gamma_ratio(a, np.where(inside, x, 1)), inside)


_with_complement(
    "gammainc",
    "gammaincc",
    lambda g, out, a, x: g * _gamma_slope(a, x),
    lambda g, out, a, x: g * _gamma_density(x, a),
)
_with_complement(
    "chdtr",
    "chdtrc",
    lambda g, out, df, x: g * _gamma_slope(df / 2, x / 2) / 2,
    lambda g, out, df, x: g * _gamma_density(x / 2, df / 2) / 2,
)
_with_complement(
    "pdtrc",
    "pdtr",
    lambda g, out, k, mean: keep(g, np.False_),  # a staircase in k
    lambda g, out, k, mean: g * _gamma_density(mean, np.floor(k) + 1),
)
for _name, _sign in (("gammaincinv", 1), ("gammainccinv", -1)):
    special(
        _name,
        lambda g, out, a, p: g * _gamma_shift(a, out),
        lambda g, out, a, p, sign=_sign: sign * g / _gamma_density(out, a),
    )
special(
    "chdtri",
    lambda g, out, df, p: g * _gamma_shift(df / 2, out / 2),
    lambda g, out, df, p: -2 * g / _gamma_density(out / 2, df / 2),
)


# Beta


def beta_log_density(x: Array, a: Array, b: Array) -> Array:
    return xlogy(a - 1, x) + xlog1py(b - 1, -x) - betaln(a, b)


def beta_log_height(a: Array, b: Array, odds: Array) -> Array:
    """The log of what `beta_moment` is relative to. `odds` is log(x / (1 - x))."""
    return a * log_expit(odds) + b * log_expit(-odds) - betaln(a, b)


def _beta_ratio(a: Array, b: Array, odds: Array) -> Array:
    """The slope of betainc in a, over the height. For b, use betainc(a, b, x) = 1 - betainc(b, a, 1 - x)."""
    side = _side(odds < np.log((a + 3) / (b + 3)), odds.dtype)
    plain, weighted = (beta_moment(a, b, odds, side, m, 0) for m in (0, 1))
    return -side * ((log_expit(odds) - digamma_drop(a, b)) * plain + weighted)


def _beta_slope(a: Array, b: Array, odds: Array) -> Array:
    inside = ~np.isinf(odds)
    odds = keep(odds, inside)
    return keep(np.exp(beta_log_height(a, b, odds)) * _beta_ratio(a, b, odds), inside)


def _beta_shift(a: Array, b: Array, odds: Array) -> Array:
    """How x must move with a for betainc(a, b, x) to stay as it is."""
    return -sigmoid_op(odds) * sigmoid_op(-odds) * _beta_ratio(a, b, keep(odds, ~np.isinf(odds)))


_with_complement(
    "betainc",
    "betaincc",
    lambda g, out, a, b, x: g * _beta_slope(a, b, logit(x)),
    lambda g, out, a, b, x: -g * _beta_slope(b, a, -logit(x)),
    lambda g, out, a, b, x: g * np.exp(beta_log_density(x, a, b)),
)
for _name, _sign in (("betaincinv", 1), ("betainccinv", -1)):
    special(
        _name,
        lambda g, out, a, b, p: g * _beta_shift(a, b, logit(out)),
        lambda g, out, a, b, p: -g * _beta_shift(b, a, -logit(out)),
        lambda g, out, a, b, p, sign=_sign: sign * g * np.exp(-beta_log_density(out, a, b)),
    )


# Student's t, each of whose tails is betainc(df / 2, 1 / 2, df / (df + t²)) / 2


def t_log_density(t: Array, df: Array) -> Array:
    is_normal = df == np.inf
    df = np.where(is_normal, 1, df)
    peak = np.log(poch(df / 2, 0.5) / np.sqrt(np.pi * df))
    return np.where(is_normal, -(t**2) / 2 - LOG_ROOT_2PI, peak - (df + 1) / 2 * np.log1p(t**2 / df))


def t_odds(t: Array, df: Array) -> Array:
    return np.log(df) - 2 * np.log(abs(t))


def _t_slope(df: Array, t: Array) -> Array:
    """The slope of stdtr in df. At t = 0 the odds are infinite, but the function is 1 / 2 + t density."""
    near, half = abs(t) < 1e-8, df.dtype.type(0.5)
    central = t * np.exp(t_log_density(t, df)) * (-digamma_drop(df / 2, half) - 1 / df) / 2
    odds = t_odds(np.where(near, 1, t), df)
    tail = _beta_slope(df / 2, half, odds) / 2 + np.exp(beta_log_height(df / 2, half, odds)) / df
    return np.where(near, central, -np.sign(t) * tail / 2)


special(
    "stdtr",
    lambda g, out, df, t: g * _t_slope(df, t),
    lambda g, out, df, t: g * np.exp(t_log_density(t, df)),
)
special(
    "stdtrit",
    lambda g, out, df, p: -g * _t_slope(df, out) * np.exp(-t_log_density(out, df)),
    lambda g, out, df, p: g * np.exp(-t_log_density(out, df)),
)
