"""Distributions of one real number. Each is written for z = (x - loc) / scale, inside its support."""

import math

import numpy as np
from scipy import special

from ...core.op import Array
from ...ops.special.common import LOG_ROOT_2PI
from ...ops.special.incomplete import beta_log_density, gamma_log_density, t_log_density, t_odds
from .base import Continuous, replace
from .tails import beta_tail, gamma_tail, log_beta_tail, log_gamma_tail, log_of_beta

_LN2 = math.log(2)


class Normal(Continuous):
    """The normal distribution: `norm(loc=0, scale=1)`."""

    def _log_density(self, z: Array) -> Array:
        return -(z**2) / 2 - LOG_ROOT_2PI

    def _tail(self, upper: bool, z: Array) -> Array:
        return special.ndtr(-z if upper else z)

    def _log_tail(self, upper: bool, z: Array, *shapes: Array) -> Array:
        return special.log_ndtr(-z if upper else z)


class LogNormal(Continuous):
    """exp(s Z) for a standard normal Z: `lognorm(s, loc=0, scale=1)`."""

    shape_names, low = ("s",), 0

    def _is_outside(self, z: Array, *shapes: Array) -> Array:
        return (z <= 0) | np.isinf(z)

    def _log_density(self, z: Array, s: Array) -> Array:
        log = np.log(z)
        return norm._log_density(log / s) - log - np.log(s)

    def _tail(self, upper: bool, z: Array, s: Array) -> Array:
        return norm._tail(upper, np.log(z) / s)

    def _log_tail(self, upper: bool, z: Array, *shapes: Array) -> Array:
        return norm._log_tail(upper, np.log(z) / shapes[0])


class Student(Continuous):
    """Student's t distribution: `t(df, loc=0, scale=1)`."""

    shape_names = ("df",)

    def _log_density(self, z: Array, df: Array) -> Array:
        return t_log_density(z, df)

    def _tail(self, upper: bool, z: Array, df: Array) -> Array:
        return special.stdtr(df, -z if upper else z)

    def _log_tail(self, upper: bool, z: Array, *shapes: Array) -> Array:
        is_normal = shapes[0] == np.inf
        df = replace(shapes[0], is_normal, 1)
        chance, rest = self._tail(upper, z, df), self._tail(not upper, z, df)
        result = log_of_beta(chance, rest, False, df / 2, 0.5, t_odds(replace(z, z == 0, 1), df), share=0.5)
        return replace(result, is_normal, norm._log_tail(upper, z))


class Gamma(Continuous):
    """The gamma distribution: `gamma(a, loc=0, scale=1)`."""

    shape_names, low = ("a",), 0

    def _log_density(self, z: Array, a: Array) -> Array:
        return gamma_log_density(z, a)

    def _tail(self, upper: bool, z: Array, a: Array) -> Array:
        return gamma_tail(upper, a, z)

    def _log_tail(self, upper: bool, z: Array, *shapes: Array) -> Array:
        return log_gamma_tail(upper, shapes[0], z)


class ChiSquared(Continuous):
    """The chi-squared distribution: `chi2(df, loc=0, scale=1)`."""

    shape_names, low = ("df",), 0

    def _log_density(self, z: Array, df: Array) -> Array:
        return gamma_log_density(z / 2, df / 2) - _LN2

    def _tail(self, upper: bool, z: Array, df: Array) -> Array:
        return gamma_tail(upper, df / 2, z / 2)

    def _log_tail(self, upper: bool, z: Array, *shapes: Array) -> Array:
        return log_gamma_tail(upper, shapes[0] / 2, z / 2)


class Beta(Continuous):
    """The beta distribution: `beta(a, b, loc=0, scale=1)`."""

    shape_names, low = ("a", "b"), 0

    def _high(self, *shapes: Array) -> Array:
        return 1

    def _log_density(self, z: Array, a: Array, b: Array) -> Array:
        return beta_log_density(z, a, b)

    def _tail(self, upper: bool, z: Array, a: Array, b: Array) -> Array:
        return beta_tail(upper, a, b, z)

    def _log_tail(self, upper: bool, z: Array, *shapes: Array) -> Array:
        a, b = shapes
        return log_beta_tail(upper, a, b, z)


class Exponential(Continuous):
    """The exponential distribution: `expon(loc=0, scale=1)`."""

    low = 0

    def _log_density(self, z: Array) -> Array:
        return -z

    def _tail(self, upper: bool, z: Array) -> Array:
        return np.exp(-z) if upper else -np.expm1(-z)

    def _log_tail(self, upper: bool, z: Array, *shapes: Array) -> Array:
        return -z if upper else super()._log_tail(upper, z)


class Laplace(Continuous):
    """The Laplace distribution: `laplace(loc=0, scale=1)`."""

    def _log_density(self, z: Array) -> Array:
        return -abs(z) - _LN2

    def _smaller_tail(self, upper: bool, z: Array) -> tuple[Array, Array]:
        """Whether the tail asked for is the smaller one, and the log of the smaller one."""
        z = -z if upper else z
        return z <= 0, np.where(z <= 0, z, -z) - _LN2  # abs would have no slope at 0

    def _tail(self, upper: bool, z: Array) -> Array:
        is_smaller, log = self._smaller_tail(upper, z)
        return np.where(is_smaller, np.exp(log), -np.expm1(log))

    def _log_tail(self, upper: bool, z: Array, *shapes: Array) -> Array:
        is_smaller, log = self._smaller_tail(upper, z)
        return np.where(is_smaller, log, np.log1p(-np.exp(log)))


norm = Normal("norm")
lognorm = LogNormal("lognorm")
t = Student("t")
gamma = Gamma("gamma")
chi2 = ChiSquared("chi2")
beta = Beta("beta")
expon = Exponential("expon")
laplace = Laplace("laplace")
