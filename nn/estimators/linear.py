"""Linear and logistic regression, on the features or on all their products up to a degree."""

import math
import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import PolynomialFeatures

from autograd_lite import no_grad
from autograd_lite.extend import Array

from ..layers.basic import Linear
from ..models.classic import LogisticRegression
from .base import LinearCoefficients, ProbabilisticClassifier, Regressor
from .newton import LogisticProblem
from .whitening import whiten

MAX_DEGREE, MAX_MONOMIALS, MAX_ENTRIES = 100, 10_000, 100_000_000

ADVICE = frozendict(
    {
        "separable": "The classes can be separated, wholly or in part, so at lam=0 the weights would grow "
        "without end. Training stopped after {} steps. Set lam above 0.",
        "unfinished": "The optimum was not reached in {} steps. Raise max_iter or lam.",
    }
)


class _Polynomial(LinearCoefficients):
    lam: float
    degree: int

    def _expand(self, X: Array) -> Array:
        if self.degree == 1:
            return X
        if self.degree > MAX_DEGREE:
            raise ValueError(f"degree can be at most {MAX_DEGREE}, but got {self.degree}.")
        columns = math.comb(X.shape[1] + self.degree, self.degree) - 1
        if columns > MAX_MONOMIALS or columns * len(X) > MAX_ENTRIES:
            raise ValueError(
                f"degree={self.degree} turns {X.shape[1]} features into {columns:,} columns. "
                f"The limits are {MAX_MONOMIALS:,} columns and {MAX_ENTRIES:,} entries in all rows. "
                "Lower the degree, or use a network or a kernel."
            )
        with np.errstate(over="ignore", invalid="ignore"):
            X = np.asarray(PolynomialFeatures(self.degree, include_bias=False).fit_transform(X))
        if not np.isfinite(X).all():
            raise ValueError(f"X to the power {self.degree} overflows. Lower the degree, or rescale X.")
        return X


def _set(layer: Any, weight: Array, bias: Array) -> None:
    layer.weight.data, layer.bias.data = np.ascontiguousarray(weight), bias


class LinearRegressor(Regressor, _Polynomial):
    """Least squares, solved exactly. The cost is sum((h - y)²) / (2m) + lam / (2m) |w|².

    With `degree` above 1, the features are all monomials up to that degree, in PolynomialFeatures' order.
    """

    def __init__(self, lam: float = 0.0, degree: int = 1, *, standardize: bool = True) -> None:
        self.lam, self.degree, self.standardize = lam, degree, standardize

    def _fit(self, X: Array, y: Array, weights: Array) -> tuple[Linear, float]:
        white = whiten(X, weights, self.lam)
        u = np.zeros((len(white.penalty), y.shape[1]))
        for _ in range(3):  # the Hessian is I, so one step of descent arrives. The others mend its rounding
            u -= white.Z.T @ (weights[:, None] * (white.Z @ u - y)) + white.penalty[:, None] * u
        model = Linear(X.shape[1], y.shape[1], rng=0)
        _set(model, *white.weight_and_bias(u))
        self.n_iter_, self.converged_ = 1, True
        errors = weights @ (white.Z @ u - y) ** 2
        return model, np.sum(errors + white.penalty @ u**2) / (2 * weights.sum())

    @property
    def coef_(self) -> Array:
        """The weights in the units of X. For several targets, a row for each."""
        return super().coef_.reshape(*self._target_shape, -1)


class LogisticClassifier(ProbabilisticClassifier, _Polynomial):
    """Logistic regression, with a softmax for three classes or more, solved by Newton's method.

    The cost is the mean cross-entropy plus lam / (2m) |w|². `degree` is as in LinearRegressor.
    If the optimum is not reached, `converged_` is False and a ConvergenceWarning says why.
    """

    def __init__(
        self,
        lam: float = 1.0,
        degree: int = 1,
        *,
        standardize: bool = True,
        class_weight: Any = None,
        max_iter: int = 200,
    ) -> None:
        self.lam, self.degree, self.max_iter = lam, degree, max_iter
        self.standardize, self.class_weight = standardize, class_weight

    def _fit(self, X: Array, y: Array, weights: Array) -> tuple[LogisticRegression, float]:
        white = whiten(X, weights, self.lam)
        u, self.n_iter_, outcome = LogisticProblem(white.Z, white.penalty, y, weights).solve(self.max_iter)
        self.converged_ = outcome == "converged"
        if not self.converged_:
            warnings.warn(ADVICE[outcome].format(self.n_iter_), ConvergenceWarning, stacklevel=3)
        model = LogisticRegression(X.shape[1], len(self.classes_))
        _set(model, *white.weight_and_bias(u))
        with no_grad():
            return model, model.cost(X, y, self.lam, sample_weight=weights).item()
