"""Distributions of a count. Each is written for k inside its support."""

import numpy as np
from scipy import special

from ...core.op import Array
from .base import Discrete, exp_of, replace
from .tails import beta_tail, gamma_tail, log_beta_tail, log_gamma_tail


class Poisson(Discrete):
    """The Poisson distribution: `poisson(mu, loc=0)`."""

    shape_names = ("mu",)

    def _are_valid(self, *shapes: Array) -> list[Array]:
        return [shapes[0] >= 0]

    def _log_density(self, k: Array, mu: Array) -> Array:
        return special.xlogy(k, mu) - special.gammaln(k + 1) - mu

    def _mass(self, k: Array, mu: Array) -> Array:
        edge = mu == 0  # the log is -inf here, and has lost the slope
        plain = np.where(edge, mu, 1) ** k * np.exp(-mu) * special.rgamma(k + 1)
        return replace(exp_of(self._log_density(k, mu)), edge, plain)

    def _tail(self, upper: bool, k: Array, mu: Array) -> Array:
        return gamma_tail(not upper, np.floor(k) + 1, mu)

    def _log_tail(self, upper: bool, z: Array, *shapes: Array) -> Array:
        return log_gamma_tail(not upper, np.floor(z) + 1, shapes[0])


def _beta_shapes(k: Array, n: Array) -> tuple[Array, Array]:
    """The beta distribution whose tails are the binomial's. With no trials, the result is not used."""
    return np.floor(k) + 1, replace(n, n == 0, 1) - np.floor(k)


class Binomial(Discrete):
    """The binomial distribution: `binom(n, p, loc=0)`."""

    shape_names = ("n", "p")

    def _are_valid(self, *shapes: Array) -> list[Array]:
        n, p = shapes
        return [(n >= 0) & (n == np.floor(n)), (p >= 0) & (p <= 1)]

    def _high(self, *shapes: Array) -> Array:
        return shapes[0]

    def _log_density(self, k: Array, n: Array, p: Array) -> Array:
        ways = special.gammaln(n + 1) - (special.gammaln(k + 1) + special.gammaln(n - k + 1))
        return ways + special.xlogy(k, p) + special.xlog1py(n - k, -p)

    def _mass(self, k: Array, n: Array, p: Array) -> Array:
        ways = special.binom(n, k)
        edge = ((p == 0) | (p == 1)) & np.isfinite(ways)  # the log is -inf here, and has lost the slope
        plain = np.where(edge, ways, 0) * p**k * (1 - p) ** (n - k)
        return replace(exp_of(self._log_density(k, n, p)), edge, plain)

    def _tail(self, upper: bool, k: Array, n: Array, p: Array) -> Array:
        return beta_tail(not upper, *_beta_shapes(k, n), p)

    def _log_tail(self, upper: bool, z: Array, *shapes: Array) -> Array:
        n, p = shapes
        return log_beta_tail(not upper, *_beta_shapes(z, n), p)


class Bernoulli(Discrete):
    """One trial, which gives 1 with chance p: `bernoulli(p, loc=0)`."""

    shape_names = ("p",)

    def _are_valid(self, *shapes: Array) -> list[Array]:
        return [(shapes[0] >= 0) & (shapes[0] <= 1)]

    def _high(self, *shapes: Array) -> Array:
        return 1

    def _log_density(self, k: Array, p: Array) -> Array:
        return special.xlogy(k, p) + special.xlog1py(1 - k, -p)

    def _mass(self, k: Array, p: Array) -> Array:
        return k * p + (1 - k) * (1 - p)

    def _tail(self, upper: bool, k: Array, p: Array) -> Array:
        return self._mass(np.floor(k) + upper, p)  # inside the support, each tail holds one value


poisson = Poisson("poisson")
binom = Binomial("binom")
bernoulli = Bernoulli("bernoulli")
