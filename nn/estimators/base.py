"""What the estimators share: checking input, weighing rows, standardising, and reading `model_`'s scores."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.validation import check_is_fitted

from autograd_lite import no_grad, sigmoid, softmax
from autograd_lite.extend import Array

from ..layers.basic import Linear
from ..models.kernels import KernelSVM
from .inputs import check_labels, row_weights, rows_to_fit, rows_to_predict
from .settings import check_settings

ROWS_AT_ONCE = 4096  # when predicting, so that memory does not grow with rows times a layer's width


def mean_and_scale(X: Array, weights: Array) -> tuple[Array, Array]:
    """Each column's mean and standard deviation (ddof=1), with a row counted `weight` times.

    A column that is constant, or differs only by rounding, has scale 1.
    """
    low, high, total = X.min(axis=0), X.max(axis=0), weights.sum()
    span = high - low
    constant = span <= 4 * np.spacing(np.maximum(abs(low), abs(high)))
    span = np.where(constant, 1.0, span)
    unit = X - low
    unit /= span  # within 0 and 1, no square overflows or vanishes
    centre = weights @ unit / total
    unit -= centre
    freedom = max(total - 1, total / 2)  # weights that sum to 1 are shares, and have no row to spare
    deviation = np.sqrt(weights @ np.square(unit, out=unit) / freedom)
    return low + span * centre, np.where(constant, 1.0, span * deviation)


class Estimator(BaseEstimator):  # type: ignore[misc]
    """The base of the estimators. A subclass takes `standardize` and writes `_fit`."""

    standardize: bool

    def _fit(self, X: Array, y: Array, weights: Array) -> tuple[Any, float]:
        """A trained model and its cost, from float64 `features`, targets and positive weights.

        A classifier's targets index `classes_`. X may be the user's own array, so it is only read.
        """
        raise NotImplementedError

    def _rows(self, X: Any, y: Any, sample_weight: Any) -> tuple[Array, Array, Array]:
        """The checked rows that count, their targets and their weights."""
        raise NotImplementedError

    def _check_size(self, rows: int, columns: int) -> None:
        """Raise if the solver cannot take this much, before any of it is copied."""

    def _expand(self, X: Array) -> Array:
        """The columns that the model is to see, before standardising."""
        return X

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train a new `model_`. A row of weight k counts as k rows. A fit that fails changes nothing."""
        with self._all_or_nothing():
            check_settings(self)
            X, y, weights = self._rows(X, y, sample_weight)
            X = self._expand(X)
            self._check_size(*X.shape)
            self.mean_, self.scale_ = np.zeros(X.shape[1]), np.ones(X.shape[1])
            if self.standardize:
                self.mean_, self.scale_ = mean_and_scale(X, weights)
                X = self._standardised(X)
            self.model_, cost = self._fit(X, y, weights)
            self.cost_ = float(cost)
        return self

    def features(self, X: Any) -> Array:
        """X as `model_` takes it: expanded and standardised as the training rows were."""
        return self._standardised(self._expand(rows_to_predict(self, X)))

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        before = dict(vars(self))
        for name in before:
            if name.endswith("_") and not name.startswith("_"):
                delattr(self, name)
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def _standardised(self, X: Array) -> Array:
        if not (np.count_nonzero(self.mean_) or np.count_nonzero(self.scale_ != 1)):
            return X
        X = X - self.mean_
        X /= self.scale_
        return X

    def _scores(self, X: Any) -> Array:
        X = rows_to_predict(self, X)
        with no_grad():
            pieces = (X[start : start + ROWS_AT_ONCE] for start in range(0, len(X), ROWS_AT_ONCE))
            batches = (self._standardised(self._expand(piece)) for piece in pieces)
            return np.concatenate([np.asarray(self.model_(batch), float) for batch in batches])


def _without_weightless(X: Array, y: Array, weights: Array) -> tuple[Array, Array, Array]:
    counts = weights > 0
    if not counts.any():
        raise ValueError("Every row's weight is zero, so there is nothing to learn from.")
    return (X, y, weights) if counts.all() else (X[counts], y[counts], weights[counts])


class Classifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    """Takes `class_weight` too. `model_` gives a score for each class, or for two classes just one."""

    class_weight: Any

    def _rows(self, X: Any, y: Any, sample_weight: Any) -> tuple[Array, Array, Array]:
        X, y = rows_to_fit(self, X, y)
        check_labels(y)
        weights = row_weights(sample_weight, len(X))
        if isinstance(self.class_weight, Mapping):
            classes, labels = np.unique(y, return_inverse=True)
            factors = compute_class_weight(dict(self.class_weight), classes=classes, y=y)
            if not np.all((factors >= 0) & (factors < np.inf)):
                raise ValueError(f"class_weight must be finite and 0 or more, but got {self.class_weight}.")
            weights = weights * factors[labels]
        X, y, weights = _without_weightless(X, y, weights)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError(
                f"The rows that count hold only one class, {y[0]}. Give examples of two or more."
            )
        if self.class_weight == "balanced":
            totals = np.bincount(labels, weights)
            weights = weights * (totals.mean() / totals)[labels]
        return X, labels, weights

    def decision_function(self, X: Any) -> Array:
        """A score for each row and class. For two classes, one a row, positive for `classes_[1]`."""
        scores = self._scores(X)
        if scores.ndim == 1 or scores.shape[1] > 2:
            return scores
        return scores[:, 0] if scores.shape[1] == 1 else scores[:, 1] - scores[:, 0]

    def predict(self, X: Any) -> Array:
        """The class with the highest score, for each row."""
        scores = self.decision_function(X)
        return self.classes_[scores.argmax(axis=1) if scores.ndim == 2 else (scores > 0).astype(int)]


class ProbabilisticClassifier(Classifier):
    """A classifier whose scores are log-odds."""

    def predict_proba(self, X: Any) -> Array:
        """The probability of each of `classes_`, for each row."""
        scores = self.decision_function(X)
        return softmax(scores, axis=1) if scores.ndim == 2 else sigmoid(np.column_stack([-scores, scores]))


class Regressor(RegressorMixin, Estimator):  # type: ignore[misc]
    """Takes one target a row or several. `model_` gives a column for each."""

    def _rows(self, X: Any, y: Any, sample_weight: Any) -> tuple[Array, Array, Array]:
        X, y = rows_to_fit(self, X, y, multi_output=True, y_numeric=True)
        self._target_shape = y.shape[1:]
        return _without_weightless(
            X, np.asarray(y, float).reshape(len(y), -1), row_weights(sample_weight, len(X))
        )

    def predict(self, X: Any) -> Array:
        """The predicted targets, with rows shaped as those of y were."""
        return self._scores(X).reshape(-1, *self._target_shape)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class LinearCoefficients(Estimator):
    """`coef_` and `intercept_`, for a `model_` that is a Linear layer. Any other has no such attributes."""

    @property
    def coef_(self) -> Array:
        """The weights in the units of X, with a row for each score."""
        check_is_fitted(self)
        if not isinstance(self.model_, Linear) or isinstance(self.model_, KernelSVM):
            raise AttributeError("Only a linear model has coef_ and intercept_.")
        return self.model_.weight.numpy() / self.scale_

    @property
    def intercept_(self) -> Array:
        """The scores where X is 0."""
        shift = self.coef_ @ self.mean_
        return self.model_.bias.numpy().reshape(np.shape(shift)) - shift
