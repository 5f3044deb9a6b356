"""Fitting a copy of an estimator and measuring it, many times over, on as many workers as joblib has."""

import threading
import warnings
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import Pipeline
from tqdm import tqdm

from autograd_lite.extend import Array

from ..modules.module import Module
from .splitting import Part, Split

# (targets, predictions) -> a loss for each row, or just their mean. Lower is better.
type ErrorFunction = Callable[[Array, Array], Any]


def check_inputs(estimator: Any, data: Split) -> None:
    if isinstance(estimator, Module):
        raise TypeError(
            "Diagnostics train copies of an estimator. Wrap a model of your own, with its loss, as "
            "nn.estimators.ModuleClassifier(model, loss) or ModuleRegressor(model, loss)."
        )
    if isinstance(estimator, type) or not hasattr(estimator, "fit") or not hasattr(estimator, "predict"):
        raise TypeError(f"{estimator!r} is not an estimator. Pass one that is made, such as SVMClassifier().")
    if not isinstance(data, Split):
        raise TypeError("The data must be in parts. Pass split(X, y), or Split(train=..., validation=...).")


def classifies(estimator: Any, data: Split) -> bool:
    """The estimator knows best; only if it does not say do the targets decide."""
    return is_classifier(estimator) or (not is_regressor(estimator) and data.is_classification)


def error_name(classification: bool, error: ErrorFunction | None = None) -> str:
    default = "share misclassified" if classification else "half the mean squared error"
    return default if error is None else getattr(error, "__name__", "error").replace("<lambda>", "error")


def one_line(estimator: Any) -> str:
    return " ".join(repr(estimator).split())


def row_losses(model: Any, part: Part, classification: bool, error: ErrorFunction | None = None) -> Array:
    """Each row's loss, with no penalty: 1 if it is misclassified, or half its squared error."""
    predicted = np.asarray(model.predict(part.X)).reshape(part.y.shape)
    if error is not None:
        return np.atleast_1d(np.asarray(error(part.y, predicted), float))
    losses = predicted != part.y if classification else (predicted.astype(float) - part.y) ** 2 / 2
    return losses.reshape(len(part), -1).mean(axis=1)


def error_on_test_part(model: Any, data: Split, error: ErrorFunction | None) -> float:
    if data.test is None:
        raise ValueError("The data has no test part. Give one: Split(train, validation, test=(X, y)).")
    return float(row_losses(model, data.test, classifies(model, data), error).mean())


class Job(NamedTuple):
    """An estimator to copy and fit, on these positions of the training part or on all of it."""

    estimator: Any
    rows: Array = None


@dataclass(frozen=True, eq=False)
class Trial:
    """One fit. If it raised, `failure` says what, and its errors are NaN."""

    model: Any
    train_losses: Array
    validation_losses: Array
    converged: bool = True
    failure: str | None = None

    @property
    def train_error(self) -> float:
        return float(self.train_losses.mean())

    @property
    def validation_error(self) -> float:
        return float(self.validation_losses.mean())


def run_trials(
    jobs: Sequence[Job],
    data: Split,
    *,
    error: ErrorFunction | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    keep_models: bool = True,
) -> list[Trial]:
    """A Trial for each job, in order. A bar appears after two seconds. The test part is never sent."""
    for job in jobs:
        check_inputs(job.estimator, data)
    arrays = *data.train, *data.validation  # as arguments of their own, joblib sends them to a worker once
    calls = (
        delayed(_trial)(
            seeded(job.estimator), job.rows, classifies(job.estimator, data), error, keep_models, *arrays
        )
        for job in jobs
    )
    trials = Parallel(n_jobs, return_as="generator")(calls)
    bar = tqdm(
        trials, "fitting", len(jobs), leave=False, delay=0 if progress else 2, disable=progress is False
    )
    return list(bar)


def seeded(estimator: Any) -> Any:
    """An unfitted copy whose random choices are fixed, so that results differ only where settings do."""
    copy = clone(estimator)
    settings = copy.get_params().items()
    return copy.set_params(**{name: 0 for name, x in settings if name.endswith("random_state") and x is None})


def _trial(model: Any, rows: Array, classification: bool, error: Any, keep: bool, *arrays: Any) -> Trial:
    train, validation = (Part(X, y, np.arange(len(y))) for X, y in (arrays[:2], arrays[2:]))
    train = train if rows is None else train.take(rows)
    # Changing the warning filters is not safe among threads, such as those of a Dask worker.
    is_alone = threading.current_thread() is threading.main_thread()
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning) if is_alone else nullcontext():
        try:
            model.fit(train.X, train.y)
            losses = [row_losses(model, part, classification, error) for part in (train, validation)]
            if not all(np.isfinite(each).all() for each in losses):
                raise FloatingPointError("its error is NaN or infinite")
        except Exception as failure:
            nothing = np.array([np.nan])
            return Trial(None, nothing, nothing, False, f"{type(failure).__name__}: {failure}")
    return Trial(model if keep else None, losses[0], losses[1], _has_converged(model))


def _has_converged(model: Any) -> bool:
    """By its own word, or else by having stopped before its limit of steps."""
    while isinstance(model, Pipeline):
        model = model[-1]
    if hasattr(model, "converged_"):
        return bool(model.converged_)
    steps, limit = getattr(model, "n_iter_", None), getattr(model, "max_iter", None)
    is_a_size = type(model).__name__.startswith("HistGradientBoosting")  # its `max_iter` counts trees
    return bool(is_a_size or steps is None or limit is None or not 0 < limit <= np.max(steps))


def require_success(trials: Sequence[Trial]) -> None:
    if all(trial.failure for trial in trials):
        raise ValueError(f"Every fit failed, so there is nothing to measure. The last: {trials[-1].failure}")
