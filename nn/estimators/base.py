"""What the estimators share: checking input, weighing rows, standardising, and reading `model_`'s scores."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.validation import check_is_fitted

from autograd_lite import no_grad, sigmoid, softmax
from autograd_lite.extend import Array

from ..layers.basic import Linear
from ..losses import mse_loss
from ..models.kernels import KernelSVM
from ..training.storage import in_memory, is_dask
from .inputs import check_labels, row_weights, rows_to_fit, rows_to_predict
from .scaling import mean_and_scale, standardised
from .settings import check_settings
lazy from . import chunked

ROWS_AT_ONCE = 4096  # when predicting, so that memory does not grow with rows times a layer's width


class Estimator(BaseEstimator):  # type: ignore[misc]
    """The base of the estimators. A subclass takes `standardize` and writes `_fit`."""

    standardize: bool

    def _fit(self, X: Array, y: Array, weights: Array) -> tuple[Any, float]:
        """A trained model and its cost, from float64 `features`, targets and positive weights.

        A classifier's targets index `classes_`. X may be the user's own array, so it is only read.
        It may also be `Sparse`, or all three may be Dask arrays.
        """
        raise NotImplementedError

    def _rows(self, X: Any, y: Any, sample_weight: Any) -> tuple[Array, Array, Array]:
        """The checked rows that count, their targets and their weights."""
        raise NotImplementedError

    def _check_rows(self, X: Array) -> None:
        """Raise if the solver cannot take this X, before any of it is copied."""

    def _expand(self, X: Array) -> Array:
        """The columns that the model is to see, before standardising."""
        return X

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train a new `model_`. A row of weight k counts as k rows. A fit that fails changes nothing."""
        with self._all_or_nothing():
            check_settings(self)
            X, y, weights = self._rows(X, y, sample_weight)
            X = self._expand(X)
            self._check_rows(X)
            self.mean_, self.scale_ = np.zeros(X.shape[1]), np.ones(X.shape[1])
            if self.standardize:
                self.mean_, self.scale_ = mean_and_scale(X, weights)
            self.model_, cost = self._fit(self._standardised(X), y, weights)
            self.cost_ = float(cost)
        return self

    def features(self, X: Any) -> Array:
        """X as `model_` takes it: expanded and standardised as the training rows were."""
        return self._standardised(self._expand(rows_to_predict(self, X)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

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
        return standardised(X, self.mean_, self.scale_)

    def _scores(self, X: Any) -> Array:
        if is_dask(X):
            check_is_fitted(self)
            return chunked.by_chunks(partial(Estimator._scores, self), X)
        X = rows_to_predict(self, X)
        with no_grad():
            pieces = (X[start : start + ROWS_AT_ONCE] for start in range(0, X.shape[0], ROWS_AT_ONCE))
            batches = (self._standardised(self._expand(piece)) for piece in pieces)
            return np.concatenate([np.asarray(self.model_(batch), float) for batch in batches])


def _without_weightless(X: Array, y: Array, weights: Array) -> tuple[Array, Array, Array]:
    counts = weights > 0
    if not in_memory(counts.any()):
        raise ValueError("Every row's weight is zero, so there is nothing to learn from.")
    if in_memory(counts.all()):
        return X, y, weights
    return (
        chunked.rows_where(counts, X, y, weights) if is_dask(X) else (X[counts], y[counts], weights[counts])
    )


class Classifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    """Takes `class_weight` too. `model_` gives a score for each class, or for two classes just one."""

    class_weight: Any

    def _rows(self, X: Any, y: Any, sample_weight: Any) -> tuple[Array, Array, Array]:
        if is_dask(X):
            return self._chunked_rows(X, y, sample_weight)
        X, y = rows_to_fit(self, X, y)
        check_labels(y)
        return self._weighed_by_class(X, y, row_weights(sample_weight, len(y)))

    def _chunked_rows(self, X: Any, y: Any, sample_weight: Any) -> tuple[Array, Array, Array]:
        """One row for each class, with that class's whole weight, stands in for all of its rows."""
        X, y, weights = chunked.chunked_rows(self, X, y, sample_weight)
        found, totals = chunked.class_totals(y, weights)
        kept, labels, new_totals = self._weighed_by_class(np.arange(len(found)), found, totals)
        factors, numbers = np.zeros(len(found)), np.zeros(len(found), int)
        factors[kept], numbers[kept] = new_totals / totals[kept], labels
        weights = weights * chunked.looked_up(y, found, factors)
        return _without_weightless(X, chunked.looked_up(y, found, numbers), weights)

    def _weighed_by_class(self, X: Array, y: Array, weights: Array) -> tuple[Array, Array, Array]:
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


def half_squared_error(scores: Array, targets: Array) -> Array:
    """The regressors' loss of each row."""
    return mse_loss(scores, targets, "none").reshape(scores.shape[0], -1).sum(axis=1) / 2


class Regressor(RegressorMixin, Estimator):  # type: ignore[misc]
    """Takes one target a row or several. `model_` gives a column for each."""

    def _rows(self, X: Any, y: Any, sample_weight: Any) -> tuple[Array, Array, Array]:
        if is_dask(X):
            X, y, weights = chunked.chunked_rows(self, X, y, sample_weight, multi_output=True, y_numeric=True)
        else:
            X, y = rows_to_fit(self, X, y, multi_output=True, y_numeric=True)
            weights = row_weights(sample_weight, len(y))
        self._target_shape = y.shape[1:]
        return _without_weightless(X, y.astype(float, copy=False).reshape(len(y), -1), weights)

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
