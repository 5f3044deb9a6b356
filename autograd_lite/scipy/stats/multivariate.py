"""Distributions of a vector. As in SciPy, a parameter out of range is an error here, and not a NaN."""

import math
from functools import partial
from typing import Any

import numpy as np
import scipy.stats
from scipy import special

from ...core.op import Array, as_array
from ...ops.constants import require
from ...ops.inverses import pinv
from ...ops.special.common import LOG_ROOT_2PI
from .base import Distribution, Frozen, as_doubles, exp_of

_CUTOFF = 1e6 * np.finfo(float).eps  # SciPy takes a smaller share of the largest eigenvalue for 0


def _mean_and_cov(mean: Any, cov: Any) -> tuple[Array, Array]:
    """A vector and a matrix. A covariance may be given as one variance, or as its diagonal."""
    cov = as_doubles(1 if cov is None else cov.covariance if isinstance(cov, scipy.stats.Covariance) else cov)
    mean = np.zeros(cov.shape[:1] or 1) if mean is None else np.atleast_1d(as_doubles(mean))
    size = mean.size
    mean = mean.reshape(1) if size == 1 else mean
    if mean.ndim != 1 or cov.shape not in ((), (size,), (size, size)):
        raise ValueError(
            f"A mean of shape {mean.shape} does not go with a covariance of shape {cov.shape}. Give a vector "
            "of n numbers, and one variance, n variances or an n by n matrix."
        )
    # Averaging with the transpose makes the gradient symmetric, so a step along it leaves a covariance.
    return mean, (cov + cov.T) / 2 if cov.ndim == 2 else cov * np.eye(size)


def _factor(cov: Array, allow_singular: bool) -> tuple[Array, Array, Array, Array]:
    """A Cholesky factor, half the log of the determinant, the rank, and the projection on the null space."""
    if not allow_singular:
        factor = np.linalg.cholesky(cov)
        return factor, np.sum(np.log(np.diagonal(factor))), len(cov), None
    # Fill the null space in, and take its share off again. Eigenvectors would have no slope at a tie.
    null = np.eye(len(cov)) - cov @ pinv(cov, np.asarray(_CUTOFF), False)  # the rank counts as fixed
    filling, nullity = np.where(np.trace(cov) > 0, np.trace(cov), 1), np.rint(np.trace(null))
    factor, log_root, size, _ = _factor(cov + filling * null, False)
    return factor, log_root - nullity * np.log(filling) / 2, size - nullity, null


class MultivariateNormal(Distribution):
    """The normal distribution of a vector, whose entries lie along the last axis of `x`."""

    def __call__(
        self, mean: Any = None, cov: Any = 1, allow_singular: bool = False, seed: Any = None, **kwds: Any
    ) -> Frozen:
        """The distribution with these parameters filled in."""
        _mean_and_cov(mean, cov)  # a mistake in the shapes should show here
        return _FrozenNormal(
            self, {"mean": mean, "cov": cov, "allow_singular": allow_singular}, seed=seed, **kwds
        )

    def logpdf(self, x: Any, mean: Any = None, cov: Any = 1, allow_singular: bool = False) -> Array:
        """The log of the density."""
        x, (mean, cov) = as_doubles(x), _mean_and_cov(mean, cov)
        size = len(mean)
        gaps = (x[..., None] if size == 1 and x.ndim < 2 else x) - mean
        if gaps.shape[-1] != size:
            raise ValueError(f"x has shape {x.shape}, but its last axis must have the mean's length, {size}.")
        factor, log_root, rank, null = _factor(cov, allow_singular)
        columns = gaps.reshape(-1, size).T
        result = -np.sum(np.linalg.solve(factor, columns) ** 2, 0) / 2 - (log_root + rank * LOG_ROOT_2PI)
        if null is not None:
            strays = np.linalg.norm(null @ columns, axis=0) > 1e3 * _CUTOFF * np.linalg.norm(cov, 2)
            result = np.where(strays & (rank < size), -np.inf, result)
        return np.squeeze(result.reshape(gaps.shape[:-1]))[()]

    def pdf(self, x: Any, mean: Any = None, cov: Any = 1, allow_singular: bool = False) -> Array:
        """The density."""
        return exp_of(self.logpdf(x, mean, cov, allow_singular))

    def entropy(self, mean: Any = None, cov: Any = 1) -> Array:
        """The differential entropy."""
        _, log_root, rank, _ = _factor(_mean_and_cov(mean, cov)[1], allow_singular=True)
        return log_root + rank * (LOG_ROOT_2PI + 0.5)


class _FrozenNormal(Frozen):
    """SciPy's has its parameters as attributes."""

    @property
    def mean(self) -> Array:
        return _mean_and_cov(self._parameters["mean"], self._parameters["cov"])[0]

    @property
    def cov(self) -> Array:
        return _mean_and_cov(self._parameters["mean"], self._parameters["cov"])[1]

    def entropy(self) -> Array:
        return multivariate_normal.entropy(self._parameters["mean"], self._parameters["cov"])


def _need(holds: Array, what: str) -> None:
    require(holds, partial(ValueError, f"The Dirichlet distribution needs {what}."))


class Dirichlet(Distribution):
    """The distribution of shares that add up to 1, which lie along the first axis of `x`."""

    def __call__(self, alpha: Any, seed: Any = None) -> Frozen:
        """The distribution with these parameters filled in."""
        return Frozen(self, {"alpha": alpha}, seed=seed)

    def logpdf(self, x: Any, alpha: Any) -> Array:
        """The log of the density. The last share may be left out."""
        x, alpha = as_array(x), as_doubles(alpha)
        if alpha.ndim != 1 or x.ndim not in (1, 2) or len(alpha) - len(x) not in (0, 1):
            raise ValueError(
                f"x of shape {x.shape} does not go with alpha of shape {alpha.shape}. Give a vector of n "
                "parameters, and n or n - 1 shares along the first axis of a vector or a matrix."
            )
        slack = math.sqrt(len(x)) * 1e-6 if x.dtype == np.float32 else 1e-9
        x = as_doubles(x)
        x = x if len(x) == len(alpha) else np.concatenate([x, 1 - np.sum(x, 0, keepdims=True)])
        powers = (alpha if x.ndim == 1 else alpha[:, None]) - 1
        _need(~(alpha <= 0), "every alpha to be above 0")
        _need(~((x < 0) | (x > 1)), "every share in x to lie between 0 and 1")
        _need(~((x == 0) & (powers < 0)), "a share to be above 0 if its alpha is below 1")
        _need(~(abs(np.sum(x, 0) - 1) > slack), "the shares to add up to 1 along the first axis of x")
        scale = special.gammaln(np.sum(alpha)) - np.sum(special.gammaln(alpha))
        return np.squeeze(scale + np.sum(special.xlogy(powers, x), 0))[()]

    def pdf(self, x: Any, alpha: Any) -> Array:
        """The density."""
        return exp_of(self.logpdf(x, alpha))


multivariate_normal = MultivariateNormal("multivariate_normal")
dirichlet = Dirichlet("dirichlet")
