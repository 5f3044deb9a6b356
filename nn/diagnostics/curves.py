"""The learning curve: training and validation error as the training part grows."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from autograd_lite.extend import Array

from .intervals import standard_error
from .results import BLUE, ORANGE, Result, Table, shortened
from .splitting import Split, shuffled
from .trials import (
    ErrorFunction,
    Job,
    Trial,
    check_inputs,
    classifies,
    error_name,
    require_success,
    run_trials,
)


class LearningCurve(Result):
    """`.sizes`, `.train_error` and `.validation_error` are arrays. A fit that failed has NaN errors."""

    title = "Learning curve"

    def __init__(self, sizes: Array, trials: list[Trial], measure: str) -> None:
        self.sizes, self.trials, self.measure = sizes, trials, measure
        self.train_error = np.array([trial.train_error for trial in trials])
        self.validation_error = np.array([trial.validation_error for trial in trials])

    @property
    def is_flat(self) -> bool:
        """Whether the validation error is within a twentieth of where it was with far fewer rows."""
        errors = self.validation_error[np.isfinite(self.validation_error)]
        half = len(errors) // 2
        return bool(
            half and np.isclose(np.median(errors[half:]), np.median(errors[:half]), rtol=0.05, atol=0)
        )

    def summary(self) -> list[str]:
        failed = [
            f"With {size} rows the fit failed: {t.failure}"
            for size, t in zip(self.sizes, self.trials)
            if t.failure
        ]
        return [f"The error is {'the ' * self.measure.startswith('share')}{self.measure}.", *failed[-1:]]

    def tables(self) -> list[Table]:
        rows = list(zip(self.sizes, self.train_error, self.validation_error))
        return [Table(["training rows", "training error", "validation error"], rows)]

    def _draw(self, ax: Axes) -> None:
        draw_errors(ax, self.sizes, self.trials, self.measure)
        ax.set_xlabel("training rows")


def draw_errors(ax: Axes, places: Any, trials: Sequence[Trial], measure: str) -> None:
    """Both errors, with a band of one standard error about the validation error."""
    train, validation = np.array([(trial.train_error, trial.validation_error) for trial in trials]).T
    spread = np.array([standard_error(trial.validation_losses) for trial in trials])
    ax.plot(places, train, "o-", color=BLUE, markersize=4, label="training")
    ax.plot(places, validation, "o-", color=ORANGE, markersize=4, label="validation")
    ax.fill_between(places, validation - spread, validation + spread, color=ORANGE, alpha=0.12, linewidth=0)
    # One wild fit must not flatten the rest.
    highest = np.nanmax([train, validation + spread])
    top = min(highest, 20 * np.nanmedian(np.maximum(train, validation))) or highest or 1
    ax.set_ylim(min(0.0, float(np.nanmin([train, validation]))), 1.08 * top)
    ax.set_ylabel(shortened(measure))
    ax.legend(frameon=False)


def learning_curve(
    estimator: Any,
    data: Split,
    sizes: Sequence[float] | None = None,
    shuffle: bool = True,
    *,
    seed: Any = 0,
    error: ErrorFunction | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> LearningCurve:
    """Fit on more and more of the training part, and measure on those rows and on all of the validation part.

    `sizes` are numbers of rows, or shares as floats; by default eight from a tenth to all. Rows are drawn at
    random, with the classes in proportion. With `shuffle=False` they are the first ones, as they stand.
    """
    check_inputs(estimator, data)
    total, classification = len(data.train), classifies(estimator, data)
    order = (
        shuffled(data.train, classification and data.train.y.ndim == 1, seed) if shuffle else np.arange(total)
    )
    if sizes is None:
        fewest = min(total, len(np.unique(data.train.y)) if classification else 2)
        counts = np.unique(np.maximum(fewest, np.linspace(0.1, 1, 8) * total).round().astype(int))
    else:
        are_shares = not all(isinstance(size, Integral) for size in sizes) and max(sizes) <= 1
        counts = np.round(np.multiply(list(sizes), total if are_shares else 1)).astype(int)
    if not len(counts) or counts.min() < 1 or counts.max() > total:
        raise ValueError(f"Each size must be from 1 to the {total} training rows, but got {counts.tolist()}.")
    jobs = [Job(estimator, np.sort(order[:count])) for count in counts]
    trials = run_trials(jobs, data, error=error, n_jobs=n_jobs, progress=progress, keep_models=False)
    require_success(trials)
    return LearningCurve(counts, trials, error_name(classification, error))
