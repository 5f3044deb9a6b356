"""All of scipy.stats. The distributions named here take Tensors, for the data and for the parameters."""

from typing import Any

import scipy.stats

from .continuous import beta, chi2, expon, gamma, laplace, lognorm, norm, t
from .discrete import bernoulli, binom, poisson
from .multivariate import dirichlet, multivariate_normal

__all__ = [
    "bernoulli",
    "beta",
    "binom",
    "chi2",
    "dirichlet",
    "expon",
    "gamma",
    "laplace",
    "lognorm",
    "multivariate_normal",
    "norm",
    "poisson",
    "t",
]


def __getattr__(name: str) -> Any:
    if name not in scipy.stats.__all__:
        raise AttributeError(f"Neither {__name__} nor scipy.stats has {name!r}.")
    return getattr(scipy.stats, name)
