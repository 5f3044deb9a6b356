"""Linear and logistic regression, on the features or on all their products up to a degree."""

import math
import warnings
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import PolynomialFeatures

from autograd_lite import no_grad
from autograd_lite.extend import Array, Sparse

from ..layers.basic import Linear
from ..models.classic import LogisticRegression
from ..training.storage import is_dask
from .base import LinearCoefficients, ProbabilisticClassifier, Regressor, half_squared_error
from .newton import LogisticProblem, Outcome
from .sparse_linear import Centred, SparseLogisticProblem, least_squares
from .whitening import whiten
lazy from . import chunked

MAX_DEGREE, MAX_MONOMIALS, MAX_ENTRIES = 100, 10_000, 100_000_000
_MOST_PASSES = 1000  # of a linear regression over Dask's chunks

ADVICE = frozendict(
    {
        "separable": "The classes can be separated, wholly or in part, so at lam=0 the weights would grow "
        "without end. Training stopped after {} steps. Set lam above 0.",
        "unfinished": "The optimum was not reached in {} steps. Raise {}.",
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
        rows = max(X.chunks[0]) if is_dask(X) else X.shape[0]
        if columns > MAX_MONOMIALS or columns * rows > MAX_ENTRIES:
            raise ValueError(
                f"degree={self.degree} turns {X.shape[1]} features into {columns:,} columns. "
                f"The limits are {MAX_MONOMIALS:,} columns and {MAX_ENTRIES:,} entries in all rows. "
                "Lower the degree, or use a network or a kernel."
            )
        if is_dask(X):
            return X.map_blocks(_monomials, self.degree, chunks=(X.chunks[0], columns), meta=np.zeros((0, 0)))
        return _monomials(X, self.degree)

    def _note(self, steps: int, outcome: Outcome, advice: str) -> None:
        self.n_iter_, self.converged_ = steps, outcome == "converged"
        if not self.converged_:
            warnings.warn(ADVICE[outcome].format(steps, advice), ConvergenceWarning, stacklevel=4)


def _monomials(X: Array, degree: int) -> Array:
    with np.errstate(over="ignore", invalid="ignore"):
        X = PolynomialFeatures(degree, include_bias=False).set_output(transform="default").fit_transform(X)
    if not np.isfinite(X.data if sparse.issparse(X) else X).all():
        raise ValueError(f"X to the power {degree} overflows. Lower the degree, or rescale X.")
    return sparse.csr_array(X) if sparse.issparse(X) else X


def _set(layer: Any, weight: Array, bias: Array) -> None:
    layer.weight.data, layer.bias.data = np.ascontiguousarray(weight), bias


class LinearRegressor(Regressor, _Polynomial):
    """Least squares, solved exactly. The cost is sum((h - y)²) / (2m) + lam / (2m) |w|².

    With `degree` above 1, the features are all monomials up to that degree, in PolynomialFeatures' order.
    """

    def __init__(self, lam: float = 0.0, degree: int = 1, *, standardize: bool = True) -> None:
        self.lam, self.degree, self.standardize = lam, degree, standardize

    def _fit(self, X: Array, y: Array, weights: Array) -> tuple[Linear, float]:
        model = Linear(X.shape[1], y.shape[1], rng=0)
        if is_dask(X):
            cost, steps, outcome = chunked.minimised(
                model, X, y, weights, half_squared_error, self.lam, _MOST_PASSES
            )
            self._note(steps, outcome, "lam")
            return model, cost
        white = Centred(X, weights, self.lam) if type(X) is Sparse else whiten(X, weights, self.lam)
        if isinstance(white, Centred):
            u, steps, outcome = least_squares(white, y, weights)
        else:
            u, steps, outcome = np.zeros((len(white.penalty), y.shape[1])), 1, "converged"
            for _ in range(3):  # the Hessian is I, so one step of descent arrives. The others mend rounding
                u -= white.Z.T @ (weights[:, None] * (white.Z @ u - y)) + white.penalty[:, None] * u
        _set(model, *white.weight_and_bias(u))
        self._note(steps, outcome, "lam")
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
        model = LogisticRegression(X.shape[1], len(self.classes_))
        if is_dask(X):
            cost, steps, outcome = chunked.minimised(model, X, y, weights, None, self.lam, self.max_iter)
            self._note(steps, outcome, "max_iter or lam")
            return model, cost
        white = Centred(X, weights, self.lam) if type(X) is Sparse else whiten(X, weights, self.lam)
        problem = SparseLogisticProblem if type(X) is Sparse else LogisticProblem
        u, steps, outcome = problem(white.Z, white.penalty, y, weights).solve(self.max_iter)
        self._note(steps, outcome, "max_iter or lam")
        _set(model, *white.weight_and_bias(u))
        with no_grad():
            return model, model.cost(X, y, self.lam, sample_weight=weights).item()
