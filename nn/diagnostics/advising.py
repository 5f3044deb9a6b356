"""From a verdict to advice: changes are fitted, and only those that lower the error are passed on."""

from typing import Any

import numpy as np

from autograd_lite.extend import Array

from .intervals import standard_error
from .remedies import Remedy, changes_of_features, changes_of_flexibility, changes_of_kind
from .results import cell
from .splitting import Split
from .thresholds import threshold_of
from .trials import Job, Trial, run_trials

_LEAST_GAIN = 0.02  # as a share of the error
_MANY_FEATURES = 5  # with fewer, there are none to spare
_DIRECTIONS = frozendict({"high bias": [True], "high variance": [False], "both": [True, False]})


class Experiments:
    """The changes that were tried on one fitted model, each with its loss on every validation row."""

    def __init__(self, fit: Trial, data: Split, options: dict[str, Any]) -> None:
        self._fit, self._data, self._options = fit, data, options
        self.tried: list[tuple[Remedy, Array]] = []

    def run(self, changes: list[Remedy]) -> None:
        jobs = [Job(change.applied_to(self._fit.model)) for change in changes]
        for change, trial in zip(changes, run_trials(jobs, self._data, keep_models=False, **self._options)):
            if not trial.failure:
                self.tried.append(
                    (change._replace(validation_error=trial.validation_error), trial.validation_losses)
                )

    @property
    def best_losses(self) -> Array:
        return min([self._fit.validation_losses, *(losses for _, losses in self.tried)], key=np.mean)

    def run_for(self, verdict: str, good_enough: float, reference: Remedy | None) -> None:
        """The model's own settings first, and other models only if those fall short."""
        if verdict in ("fine", "too little data"):
            return
        model = self._fit.model
        self.run([x for more in _DIRECTIONS.get(verdict, []) for x in changes_of_flexibility(model, more)])
        if self.best_losses.mean() > good_enough:
            self.run(changes_of_features(model, self._data, more=verdict in ("high bias", "both")))
            if verdict != "not converged":  # a model that is half trained has not yet shown what it can do
                self.run(changes_of_kind(model, self._data) + ([reference] if reference else []))

    def outcome(self, decisive_gain: float) -> tuple[list[Remedy], list[Remedy]]:
        """The changes that helped, and those that did not, the best first. Each setting is there once."""
        helped: dict[Any, Remedy] = {}
        rejected: dict[Any, Remedy] = {}
        before = self._fit.validation_losses
        tuned = min([before, *(losses for remedy, losses in self.tried if remedy.settings)], key=np.mean)
        for remedy, after in sorted(self.tried, key=lambda pair: pair[1].mean()):
            if remedy.settings:
                helps = _is_clear_gain(before, after) or np.mean(before - after) > decisive_gain
            else:  # another model is more trouble than a setting, so it must beat the best of those
                helps = _is_clear_gain(tuned, after)
            (helped if helps else rejected).setdefault(tuple(remedy.settings), remedy)
        return list(helped.values()), [remedy for key, remedy in rejected.items() if key not in helped]


def _is_clear_gain(before: Array, after: Array) -> bool:
    # A gain on a single row comes to one standard error, so it takes a little more.
    chance = 1.1 * standard_error(before - after)
    return bool(np.mean(before - after) > max(chance, _LEAST_GAIN * before.mean()))


def advice_on_data(verdict: str, data: Split, more_data_helps: bool, is_cured: bool) -> list[Remedy]:
    """What cannot be tried here. `is_cured` says that a change which was tried has met the target."""
    if verdict == "too little data":
        return [
            Remedy("Get more rows, above all of any rare class, and give the validation part enough of them.")
        ]
    advice = ["Get more training rows."] * more_data_helps
    if verdict == "not converged":
        advice += ["Then diagnose again: another fault may show once training is complete."]
    elif not is_cured:
        if verdict in ("high bias", "both"):
            advice += ["Add features that say more about the target."]
        if verdict in ("high variance", "both") and np.prod(data.train.X.shape[1:]) > _MANY_FEATURES:
            advice += ["Use fewer features: drop those that say little about the target."]
        advice += ["Read the worst rows with error_analysis. If they are noise, the target is out of reach."]
    return [Remedy(line) for line in advice]


def advice_on_threshold(model: Any, data: Split) -> list[Remedy]:
    """For skewed classes, where the share misclassified hides how many of the rare class are missed."""
    tuned = threshold_of(model, data)
    if tuned is None or not tuned.helps:
        return []
    gain = f"F1 rises from {cell(tuned.untuned_f1)} to {cell(tuned.f1)}"
    return [
        Remedy(f"To find more of the rare class, use the cut-off from tune_threshold, {tuned.rule}: {gain}.")
    ]


def advice_when_fine(data: Split, is_unsure: bool) -> list[Remedy]:
    advice = ["Get more validation rows: these are too few to be sure of this verdict."] * is_unsure
    if data.test is None:
        advice += ["Keep this model, and measure it once on new rows that took no part in choosing it."]
    else:
        advice += [
            "Keep this model, and measure it once on the test part: diagnose(model, data).test_error()."
        ]
    advice += ["If you need a lower error, give it as target_error, to see what stands in the way."]
    return [Remedy(line) for line in advice]
