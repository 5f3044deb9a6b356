"""The tails of the gamma and beta distributions, and their logs, which go on where a tail underflows."""

import numpy as np
from scipy import special

from ...core.op import Array, Operand
from ...ops.special.incomplete import beta_log_height, gamma_log_height
from ...ops.special.moments import beta_moment, gamma_moment
from .base import log_of

_TINY = 1e-100  # well clear of underflow, since higher derivatives of a log divide by powers of its input


def gamma_tail(upper: bool, a: Array, x: Array) -> Array:
    return (special.gammaincc if upper else special.gammainc)(a, x)


def beta_tail(upper: bool, a: Array, b: Array, x: Array) -> Array:
    return (special.betaincc if upper else special.betainc)(a, b, x)


def _is_nowhere(far: Array) -> bool:
    return not isinstance(far, Operand) and not far.any()


def _joined(chance: Array, rest: Array, far: Array, log_height: Array, moment: Array) -> Array:
    near = log_of(np.where(far, 0.5, chance), rest)
    return np.where(far, log_height + np.log(np.where(far, moment, 1)), near)


def log_gamma_tail(upper: bool, a: Array, x: Array) -> Array:
    chance, rest = gamma_tail(upper, a, x), gamma_tail(not upper, a, x)
    far = (chance < _TINY) & (x > 0) & (x < np.inf)
    if _is_nowhere(far):
        return log_of(chance, rest)
    x, side = np.where(far, x, 1), np.where(far, 1.0 if upper else -1.0, 0.0)
    return _joined(chance, rest, far, gamma_log_height(a, x), gamma_moment(a, x, side, 0))


def log_of_beta(
    chance: Array, rest: Array, upper: bool, a: Array, b: Array, odds: Array, share: float = 1
) -> Array:
    """log(chance), where a small chance is `share` times a beta tail that starts at these log-odds."""
    far = (chance < _TINY) & np.isfinite(odds)
    if _is_nowhere(far):
        return log_of(chance, rest)
    odds, side = np.where(far, odds, 0), np.where(far, 1.0 if upper else -1.0, 0.0)
    return _joined(
        chance, rest, far, beta_log_height(a, b, odds), share * beta_moment(a, b, odds, side, 0, 0)
    )


def log_beta_tail(upper: bool, a: Array, b: Array, x: Array) -> Array:
    return log_of_beta(
        beta_tail(upper, a, b, x), beta_tail(not upper, a, b, x), upper, a, b, special.logit(x)
    )
