"""Choosing settings by the validation part."""

import math
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid

from .curves import draw_errors
from .results import GREY, Result, Table, cell, shortened
from .splitting import Split
from .trials import (
    ErrorFunction,
    Job,
    Trial,
    check_inputs,
    classifies,
    error_name,
    error_on_test_part,
    require_success,
    run_trials,
)

MOST_CANDIDATES = 10_000


class Selection(Result):
    """`.best_params`, and `.model` fitted with them on the training part alone.

    `.ties` lists every candidate with the best validation error, of which the first in the grid was chosen.
    `.table` has a row for each candidate, the best first.
    """

    title = "Choice of settings"

    def __init__(
        self, candidates: list[dict[str, Any]], trials: list[Trial], data: Split, error: ErrorFunction | None
    ):
        self.candidates, self.trials, self._data, self._error = candidates, trials, data, error
        errors = np.array([trial.validation_error for trial in trials])
        tied = np.flatnonzero(np.isclose(errors, np.nanmin(errors), rtol=1e-9, atol=0))
        self.ties = [candidates[i] for i in tied]
        self.best_params, self._best = candidates[tied[0]], trials[tied[0]]
        self.train_error, self.validation_error = self._best.train_error, self._best.validation_error
        self.model: Any = None
        self._names = list(dict.fromkeys(name for candidate in candidates for name in candidate))
        notes = [trial.failure or ("" if trial.converged else "not converged") for trial in trials]
        for i in tied:
            notes[i] = ", ".join(filter(None, ["chosen" if i == tied[0] else "tied", notes[i]]))
        rows = [
            [
                *map(candidates[i].get, self._names),
                trials[i].train_error,
                errors[i],
                notes[i].split("\n")[0][:80],
            ]
            for i in dict.fromkeys([*tied, *np.argsort(errors, kind="stable")])
        ]
        self.table = Table([*self._names, "training error", "validation error", ""], rows)

    def test_error(self) -> float:
        """The chosen model's error on the test part. Settings changed after seeing it make it too low."""
        return error_on_test_part(self.model, self._data, self._error)

    def summary(self) -> list[str]:
        lines = [
            f"Best: {_spelled(self.best_params)}, with a validation error of {cell(self.validation_error)}."
        ]
        if len(self.ties) > 1:
            others = "; ".join(map(_spelled, self.ties[1:6])) + "; …" * (len(self.ties) > 6)
            lines.append(f"{len(self.ties)} candidates tie, and the first was chosen. The others: {others}.")
        for name, value in self.best_params.items():
            values = {candidate[name] for candidate in self._along(name)[0] if _is_number(candidate[name])}
            if (
                len(self.ties) == 1
                and len(values) > 2
                and _is_number(value)
                and value
                and value in (min(values), max(values))
            ):
                lines.append(
                    f"The best {name} is at the edge of the grid, so a value beyond it may be better."
                )
        if failures := sum(trial.failure is not None for trial in self.trials):
            lines.append(f"{failures} of {len(self.trials)} candidates failed, and are listed last.")
        return lines

    def tables(self) -> list[Table]:
        return [self.table]

    def _along(self, name: str) -> tuple[list[dict[str, Any]], list[Trial]]:
        """The candidates that differ from the best in this setting only."""
        rest = _spelled({key: x for key, x in self.best_params.items() if key != name})
        chosen = [
            i
            for i, candidate in enumerate(self.candidates)
            if name in candidate and _spelled({key: x for key, x in candidate.items() if key != name}) == rest
        ]
        return [self.candidates[i] for i in chosen], [self.trials[i] for i in chosen]

    def validation_curve(self, name: str | None = None) -> Table:
        """Both errors along one setting, with the others at their best. By default, the longest."""
        name, values, trials = self._curve(name)
        rows = [[value, trial.train_error, trial.validation_error] for value, trial in zip(values, trials)]
        return Table([name, "training error", "validation error"], rows)

    def _curve(self, name: str | None) -> tuple[str, list[Any], list[Trial]]:
        name = name or max(self.best_params, key=lambda name: len(self._along(name)[0]))
        if name not in self.best_params:
            raise ValueError(f"The grid has no setting called {name!r}. Use one of {list(self.best_params)}.")
        candidates, trials = self._along(name)
        pairs = [(candidate[name], trial) for candidate, trial in zip(candidates, trials)]
        if all(_is_number(value) for value, _ in pairs):
            pairs.sort(key=lambda pair: pair[0])
        return name, [value for value, _ in pairs], [trial for _, trial in pairs]

    def _draw(self, ax: Axes) -> None:
        name, values, trials = self._curve(None)
        places = range(len(values))  # evenly spaced, as a grid often runs 0, 0.01, 0.1, 1
        draw_errors(ax, places, trials, error_name(classifies(self.model, self._data), self._error))
        ax.axvline(trials.index(self._best), color=GREY, linestyle=":")
        labels = [shortened(cell(value), 13) for value in values]
        room = int(8 * ax.figure.bbox.width / ax.figure.dpi)  # characters along the axis
        every = math.ceil(sum(len(label) + 2 for label in labels) / room)
        ax.set_xticks(places[::every], labels[::every])
        rest = [f"at {key}={x}" for key, x in self.best_params.items() if key != name]
        ax.set_xlabel("\n".join(shortened(line, room + 4) for line in [name, *rest[:3]]))


def _is_number(x: Any) -> bool:
    return isinstance(x, Real) and not isinstance(x, bool)


def _spelled(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={x}" for name, x in settings.items())


def select(
    estimator: Any,
    grid: Mapping[str, Iterable[Any]] | list[Mapping[str, Iterable[Any]]],
    data: Split,
    *,
    error: ErrorFunction | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Selection:
    """Try each combination in `grid`, such as {"lam": [0, 0.1, 1]}, and keep the lowest validation error.

    Errors leave the penalty out: they are the share misclassified, half the mean squared error, or
    `error(targets, predictions)`. A candidate that fails is noted, and the others go on.
    """
    check_inputs(estimator, data)
    grids = [grid] if isinstance(grid, Mapping) else grid
    combinations = ParameterGrid([dict(each) if isinstance(each, Mapping) else each for each in grids])
    if not 0 < len(combinations) <= MOST_CANDIDATES or not all(combinations.param_grid):
        raise ValueError(
            f'The grid must give from 1 to {MOST_CANDIDATES:,} candidates, as {{"lam": [0, 1]}} does.'
        )
    candidates = list(combinations)
    jobs = [Job(clone(estimator).set_params(**candidate)) for candidate in candidates]
    trials = run_trials(jobs, data, error=error, n_jobs=n_jobs, progress=progress, keep_models=False)
    require_success(trials)
    selection = Selection(candidates, trials, data, error)
    # Fitting the winner again, with the same seed, is cheaper than keeping every candidate's model.
    winner = run_trials([jobs[trials.index(selection._best)]], data, error=error, progress=False)
    require_success(winner)
    selection.model = winner[0].model
    return selection
