"""Why a model is bad: the rule that turns its errors into a verdict, and how sure that verdict is."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from sklearn.dummy import DummyClassifier, DummyRegressor

from autograd_lite.extend import Array

from .advising import Experiments, advice_on_data, advice_on_threshold, advice_when_fine
from .curves import LearningCurve, learning_curve
from .intervals import error_interval, is_right_or_wrong, standard_error
from .references import reachable_losses
from .remedies import Remedy, changes_of_training
from .results import GREY, Result, Table, cell
from .splitting import Split
from .trials import (
    ErrorFunction,
    Job,
    check_inputs,
    classifies,
    error_on_test_part,
    require_success,
    run_trials,
)

SLACK = 0.25  # an error within this share above the target meets it
MATTERS = 0.2  # a cause counts if it explains this share of the distance to the target
AS_GUESSING = 0.9  # an error above this share of a constant guess's is no better than that guess
FEWEST_ROWS, FEWEST_RARE = 10, 5  # in each part: rows, and rows outside the commonest class
SKEWED = 0.2  # classes are skewed if under this share of the rows are outside the commonest
RESAMPLES, FAIRLY_SURE = 500, 0.9  # and the share of them that must agree
MEANINGS = frozendict(
    {
        "high bias": "the model misses the target even on the rows it trained on",
        "high variance": "the model fits its training rows, but does worse on new ones",
        "both": "the model misses the target on its training rows, and does clearly worse again on new ones",
        "fine": "the validation error meets the target, or is too near it to tell them apart",
        "not converged": "training stopped short of what this model can do",
        "too little data": f"each part needs {FEWEST_ROWS} rows, {FEWEST_RARE} of them not of the main class",
    }
)


class Errors(NamedTuple):
    """What the rule reads. All but the first are measured on the validation part."""

    train: float
    validation: float
    target: float
    baseline: float  # of always guessing the commonest class, or the mean
    trained_on: float  # after more training, where that was tried

    @property
    def is_guessing(self) -> bool:
        return self.baseline > 0 and self.validation > AS_GUESSING * self.baseline

    @property
    def aim(self) -> float:
        """The target, unless meeting it would be no better than guessing."""
        return min(self.target, self.baseline / 2) if self.is_guessing else self.target


def rule(errors: Errors, train_noise: float, validation_noise: float) -> str:
    """The verdict. The noises are the standard errors of the training and validation errors."""
    excess = errors.validation - errors.aim
    chance = min(1.5 * validation_noise, errors.aim / 2)  # capped, or on few rows anything would be fine
    if excess <= (SLACK * errors.aim + chance or 0.01 * errors.baseline) and not errors.is_guessing:
        return "fine"
    bias = max(errors.train - errors.aim, 0)
    variance, gap_noise = excess - bias, np.hypot(train_noise, validation_noise)
    if bias > MATTERS * excess and errors.validation - errors.trained_on > MATTERS * excess:
        return "not converged"
    if min(bias, variance) > MATTERS * excess and bias > 2 * train_noise and variance > 2.5 * gap_noise:
        return "both"
    return "high bias" if bias > variance else "high variance"


@dataclass(repr=False, eq=False)
class Diagnosis(Result):
    """A `.verdict`, the errors behind it with 95% intervals, and `.remedies`, the most promising first.

    `.confidence` is the share of resamplings of the rows that give this verdict, and `.runner_up` is the
    next commonest, or None. `.assumption` says where `.target_error` came from, if it is not the user's.
    `.rejected` holds the changes that were tried and gained nothing clear.
    """

    title = "Diagnosis"

    verdict: str
    confidence: float
    runner_up: str | None
    train_error: float
    train_interval: tuple[float, float]
    validation_error: float
    validation_interval: tuple[float, float]
    target_error: float
    baseline_error: float
    assumption: str | None
    more_data_helps: bool
    remedies: list[Remedy]
    rejected: list[Remedy]
    curve: LearningCurve
    notes: list[str]
    _is_unproven: bool
    _test_error: Callable[[], float]

    def test_error(self) -> float:
        """The model's error on the test part. Changes made after seeing it make it too low."""
        return self._test_error()

    def summary(self) -> list[str]:
        lines = [f"Verdict: {self.verdict}. That is, {MEANINGS[self.verdict]}."]
        lines += [f"Next step: {self.remedies[0]}"]
        rows = len(self.curve.trials[-1].validation_losses)
        if self._is_unproven:
            highest = cell(self.validation_interval[1])
            lines += [f"Unsure: with {rows:,} validation rows, the error could be as high as {highest}."]
        elif self.verdict != "too little data":
            sure = (
                "Unsure"
                if self.confidence < FAIRLY_SURE
                else "Fairly sure"
                if self.confidence < 0.99
                else "Sure"
            )
            other = f' The runner-up is "{self.runner_up}".' if self.runner_up else ""
            share = f"{int(100 * self.confidence)}% of resamplings give this verdict"
            lines += [f"{sure}: with {rows:,} validation rows, {share}.{other}"]
        lines += [*filter(None, [self.assumption]), *self.notes]
        if names := [name for remedy in self.rejected for name in list(remedy.settings)[:1]]:
            lines += [f"Changing {' or '.join(names)} was tried, and gained nothing clear."]
        if self.verdict != "fine":
            helps = "is likely to help" if self.more_data_helps else "alone is unlikely to reach the target"
            lines += [f"More data {helps}."]
        return lines

    def tables(self) -> list[Table]:
        errors: list[list[Any]] = [
            ["training", self.train_error, *self.train_interval],
            ["validation", self.validation_error, *self.validation_interval],
            ["assumed target" if self.assumption else "target", self.target_error, None, None],
            ["constant guess", self.baseline_error, None, None],
        ]
        remedies = [[i, r.advice, r.validation_error] for i, r in enumerate(self.remedies, 1)]
        columns = ["", "what to try", "validation error then"]
        if all(remedy.validation_error is None for remedy in self.remedies):
            columns, remedies = columns[:2], [row[:2] for row in remedies]
        return [Table(["", self.curve.measure, "95% from", "to"], errors), Table(columns, remedies)]

    def _draw(self, ax: Axes) -> None:
        self.curve._draw(ax)
        label = "assumed target" if self.assumption else "target"
        ax.axhline(self.target_error, color=GREY, linestyle="--", linewidth=1, label=label)
        ax.set_ylim(top=max(ax.get_ylim()[1], 1.1 * self.target_error))
        ax.set_title(self.verdict)
        ax.legend(frameon=False)


def _resampled_means(losses: Array, rng: np.random.Generator) -> Array:
    """Means of each line of `losses` over the same resampled rows, so that comparisons stay paired."""
    rows = losses.shape[-1]
    counts = (np.bincount(rng.integers(rows, size=rows), minlength=rows) for _ in range(RESAMPLES))
    return np.array([losses @ count / rows for count in counts])


def _is_too_little(y: Array, classification: bool) -> bool:
    if len(y) < FEWEST_ROWS or not classification or y.ndim > 1:
        return len(y) < FEWEST_ROWS
    return bool(len(y) - np.unique(y, return_counts=True)[1].max() < FEWEST_RARE)


def _notes(verdict: str, errors: Errors, classification: bool, converged: bool) -> list[str]:
    notes = []
    if errors.is_guessing:
        constant = "commonest class" if classification else "mean"
        notes += [f"The model does little or no better than always guessing the {constant}."]
        if errors.aim < errors.target:
            notes += [f"So the target of {cell(errors.target)} was lowered to half of that guess's error."]
    if verdict == "fine" and errors.validation > (1 + SLACK) * errors.aim > 0:
        notes += ["The validation error is above the target, but by no more than chance explains."]
    if not converged:
        notes += ["The solver reported that it had not converged."]
    return notes


def diagnose(
    estimator: Any,
    data: Split,
    target_error: float | None = None,
    *,
    error: ErrorFunction | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Diagnosis:
    """Say why `estimator` is bad, if it is, and what to try. It fits copies and never reads the test part.

    `target_error` is the error that you believe can be reached, as a share misclassified or half a mean
    squared error. Without it, a few standard models are fitted to see what can. `error(y, predicted)` is
    another measure, with a loss of 0 or more for each row.
    """
    check_inputs(estimator, data)
    classification = classifies(estimator, data)
    if target_error is not None:
        most = 1 if classification and error is None else np.inf
        if not isinstance(target_error, Real) or not 0 <= float(target_error) < most:
            raise ValueError(
                f"target_error must be at least 0 and below {most}, but got {target_error!r}. "
                "It is half a mean squared error, or a share misclassified: write 5% as 0.05."
            )
    options: dict[str, Any] = {"error": error, "n_jobs": n_jobs, "progress": progress}
    guesser = DummyClassifier() if classification else DummyRegressor()
    fit, guess = run_trials([Job(estimator), Job(guesser)], data, **options)
    require_success([fit])
    require_success([guess])
    train, validation = fit.train_losses, fit.validation_losses
    if len(validation) != len(data.validation) or min(train.min(), validation.min()) < 0:
        raise ValueError("error must give a loss of 0 or more for each row, such as abs(y - predicted).")
    curve = learning_curve(estimator, data, **options)

    assumption, reference = None, None
    if target_error is None:
        target, assumption, reference = reachable_losses(fit, data, classification, options)
    else:
        target = np.full(len(validation), float(target_error))

    noises = [standard_error(each) for each in (train, validation)]
    losses = np.array([validation, target, guess.validation_losses, validation])
    errors = Errors(fit.train_error, *losses.mean(axis=1).tolist())
    experiments = Experiments(fit, data, options)
    if rule(errors, *noises) in ("high bias", "both"):  # only more training tells these from stopping early
        experiments.run(changes_of_training(fit.model))
        losses[-1] = experiments.best_losses
        errors = errors._replace(trained_on=losses[-1].mean())
    verdict = rule(errors, *noises)

    rng = np.random.default_rng(0)
    means = np.column_stack([_resampled_means(train, rng), _resampled_means(losses, rng)])
    votes = Counter(rule(Errors(*row), *noises) for row in means.tolist())
    confidence = votes.pop(verdict, 0) / RESAMPLES
    runner_up = max(votes, key=votes.__getitem__, default=None)
    if any(_is_too_little(part.y, classification) for part in (data.train, data.validation)):
        verdict, confidence, runner_up = "too little data", 1.0, verdict  # a count, which no resampling moves

    is_proportion = is_right_or_wrong(np.r_[train, validation, guess.validation_losses], classification)
    interval = error_interval(validation, is_proportion)
    is_unproven = verdict == "fine" and interval[1] > 2 * errors.aim + 0.1 * errors.baseline
    more_data_helps = verdict == "too little data" or (
        verdict in ("high variance", "both") and not curve.is_flat
    )

    good_enough = (1 + SLACK) * errors.aim
    experiments.run_for(verdict, good_enough, reference)
    remedies, rejected = experiments.outcome(decisive_gain=MATTERS * (errors.validation - errors.aim))
    is_cured = bool(remedies) and experiments.best_losses.mean() <= good_enough
    if classification and verdict != "too little data" and 0 < errors.baseline < SKEWED:
        remedies += advice_on_threshold(fit.model, data)
    if verdict == "fine":
        remedies += advice_when_fine(data, is_unsure=is_unproven or confidence < FAIRLY_SURE)
    else:
        remedies += advice_on_data(verdict, data, more_data_helps, is_cured)
    return Diagnosis(
        verdict=verdict,
        confidence=confidence,
        runner_up=runner_up,
        train_error=errors.train,
        train_interval=error_interval(train, is_proportion),
        validation_error=errors.validation,
        validation_interval=interval,
        target_error=errors.aim,
        baseline_error=errors.baseline,
        assumption=assumption,
        more_data_helps=more_data_helps,
        remedies=remedies,
        rejected=rejected,
        curve=curve,
        notes=_notes(verdict, errors, classification, fit.converged),
        _is_unproven=is_unproven,
        _test_error=partial(error_on_test_part, fit.model, data, error),
    )
