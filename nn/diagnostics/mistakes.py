"""Where a model goes wrong on the validation part: which rows, which classes, which slices."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from autograd_lite.extend import Array

from .results import GREY, ORANGE, Result, Table, cell, shortened
from .selecting import Selection
from .splitting import Split
from .trials import ErrorFunction, Job, check_inputs, classifies, error_name, row_losses, run_trials

_MOST_VALUES = 12  # of a numeric column that get a slice each; more are cut into quarters
_MOST_BARS = 8


def fitted(model: Any, data: Split) -> Any:
    """A selection's model, a fitted model as it is, or else a copy fitted on the training part."""
    model = model.model if isinstance(model, Selection) else model
    check_inputs(model, data)
    try:
        check_is_fitted(model)
    except NotFittedError:
        (trial,) = run_trials([Job(model)], data, progress=False)
        if trial.failure:
            raise ValueError(f"{type(model).__name__} could not be fitted. {trial.failure}") from None
        return trial.model
    return model


def validation_losses(model: Any, data: Split, error: ErrorFunction | None) -> Array:
    """A finite loss for each validation row."""
    losses = row_losses(model, data.validation, classifies(model, data), error)
    if len(losses) != len(data.validation):
        raise ValueError("This needs the error of each row. Let `error` return them all, not their mean.")
    if not np.isfinite(losses).all():
        raise ValueError(
            "The error is NaN or infinite on some validation rows. Check the model's predictions."
        )
    return losses.reshape(len(losses), -1).mean(axis=1)


class ErrorAnalysis(Result):
    """Three tables, each with its largest first: `.worst` rows, `.confused` classes, and `.slices`.

    `.worst_ids` holds the original id of every row with any error. A slice's gain is how far the validation
    `.error` would fall if the slice had none.
    """

    title = "Error analysis"

    def __init__(
        self, model: Any, data: Split, masks: list[tuple[str, Array]], error: ErrorFunction | None
    ) -> None:
        part, classification = data.validation, classifies(model, data)
        losses = validation_losses(model, data, error)
        self.error, self._measure = float(losses.mean()), error_name(classification, error)
        self._truth, self._predicted = part.y, np.asarray(model.predict(part.X)).reshape(part.y.shape)
        self._has_labels = classification and part.y.ndim == 1

        sureness = _sureness(model, part.X) if self._has_labels else None
        order = np.lexsort([-losses] if sureness is None else [-sureness, -losses])
        order = order[losses[order] > 0]
        self.worst_ids = part.ids[order]
        last, values = ("error", losses) if sureness is None or error else ("confidence", sureness)
        rows = [
            [part.ids[i], self._shown(part.y[i]), self._shown(self._predicted[i]), values[i]] for i in order
        ]
        self.worst = Table(["id", "truth", "predicted", last], rows, "The worst rows")

        pairs = zip(part.y.tolist(), self._predicted.tolist()) if self._has_labels else zip((), ())
        counts = Counter(pair for pair in pairs if pair[0] != pair[1])
        sizes = Counter(part.y.tolist() if self._has_labels else ())
        rows = [[str(a), str(b), count, count / sizes[a]] for (a, b), count in counts.most_common()]
        self.confused = Table(["truth", "predicted", "rows", "share of the class"], rows, "Confused classes")

        rows = [
            [name, mask.sum(), losses[mask].mean() if mask.any() else None, losses[mask].sum() / len(part)]
            for name, mask in masks
        ]
        rows.sort(key=lambda row: -row[-1])
        self.slices = Table(["slice", "rows", "error", "gain if fixed"], rows, "Slices")

    def _shown(self, target: Array) -> Any:
        return (
            ", ".join(map(cell, target)) if np.ndim(target) else str(target) if self._has_labels else target
        )

    def summary(self) -> list[str]:
        total = len(self._truth)
        if not len(self.worst_ids):
            return [f"The model makes no error on the {total:,} validation rows."]
        lines = [f"On {total:,} validation rows, the error ({self._measure}) is {cell(self.error)}."]
        if self.confused.rows:
            truth, predicted, count, _ = self.confused.rows[0]
            mistakes = sum(row[2] for row in self.confused.rows)
            lines.append(
                f"The commonest mistake, {count:,} of {mistakes:,}, is to take class {truth} for {predicted}."
            )
        if self.slices.rows and self.slices.rows[0][-1] > 0:
            name, size, _, gain = self.slices.rows[0]
            lines.append(
                f"The slice with most to gain is “{name}”: {size / total:.0%} of the rows, and "
                f"{gain / self.error:.0%} of the error. Fixing it would gain {cell(gain)}."
            )
        return lines

    def tables(self) -> list[Table]:
        worst = self.worst._replace(rows=self.worst.rows[:10])
        return [table for table in (self.slices, self.confused, worst) if table.rows]

    def _draw(self, ax: Axes) -> None:
        if self.slices.rows:
            bars = [(shortened(name), gain) for name, *_, gain in self.slices.rows]
            _draw_bars(ax, bars, "fall in validation error if fixed")
        elif self._has_labels:
            bars = [(f"{shortened(a, 17)} → {shortened(b, 17)}", n) for a, b, n, _ in self.confused.rows]
            _draw_bars(ax, bars, "rows (truth → predicted)")
            ax.locator_params(axis="x", integer=True)
        else:
            ax.plot(self._truth.ravel(), self._predicted.ravel(), ".", color=ORANGE, rasterized=True)
            ax.axline((float(self._truth.mean()),) * 2, slope=1, color=GREY, linestyle=":")
            ax.set(xlabel="truth", ylabel="predicted")
            ax.locator_params(axis="x", nbins=4)

    def plot_html(self) -> str:
        return super().plot_html() if len(self.worst_ids) else ""


def _draw_bars(ax: Axes, bars: list[tuple[str, Any]], measure: str) -> None:
    bars = bars[:_MOST_BARS]
    lengths = [length for _, length in bars]
    ax.bar_label(ax.barh(range(len(bars)), lengths, 0.3, color=ORANGE), list(map(cell, lengths)), padding=4)
    for place, (name, _) in enumerate(bars):  # above its bar, where it takes none of the plot's width
        ax.annotate(name, (0, place - 0.15), (3, 3), textcoords="offset points", parse_math=False)
    ax.locator_params(axis="x", nbins=4)
    spare = max(0, 4 - len(bars)) / 2  # so that a few bars are not drawn fat
    ax.set(xlabel=measure, yticks=[], xlim=(0, 1.3 * max(lengths, default=0) or 1))
    ax.set_ylim(len(bars) - 0.5 + spare, -0.8 - spare)


def _sureness(model: Any, X: Any) -> Array | None:
    """How strongly a classifier backs its answer for each row, if it says."""
    if hasattr(model, "predict_proba"):
        return np.max(model.predict_proba(X), axis=1)
    if hasattr(model, "decision_function"):
        scores = model.decision_function(X)
        return abs(scores) if scores.ndim == 1 else scores.max(axis=1)
    return None


def _column_slices(name: Any, X: Any) -> Iterator[tuple[str, Array]]:
    if name not in getattr(X, "columns", ()):
        raise ValueError(f"X has no column {name!r}. Name one of a DataFrame, or give slices={{name: mask}}.")
    column = X[name]
    if column.dtype.kind in "iuf" and column.nunique() > _MOST_VALUES:
        quarters = np.searchsorted(column.quantile([0.25, 0.5, 0.75]), column.astype(float))
        for _, group in column.groupby(quarters):
            if group.notna().any():
                mask = column.between(group.min(), group.max()).fillna(False)
                yield f"{name} from {cell(group.min())} to {cell(group.max())}", mask.to_numpy(bool)
    else:
        codes, values = column.factorize()
        yield from ((f"{name} = {cell(value)}", codes == code) for code, value in enumerate(values))
    if column.isna().any():
        yield f"{name} is missing", column.isna().to_numpy()


def _mask(name: Any, rule: Any, data: Split) -> Array:
    """A boolean for each validation row."""
    part = data.validation
    given = rule(part.X) if callable(rule) else rule
    mask = np.asarray(given)
    if hasattr(part.X, "iloc"):  # ids are index labels, which say nothing of a row's position
        if hasattr(given, "iloc") and not given.index.equals(part.X.index):
            mask = np.asarray(given.reindex(part.ids))
    elif mask.shape == (sum(map(len, data.parts.values())),):
        ids = np.concatenate([each.ids for each in data.parts.values()])
        mask = mask[part.ids] if np.array_equal(np.sort(ids), np.arange(len(mask))) else mask
    if mask.shape != (len(part),) or mask.dtype != bool:
        raise ValueError(
            f"The slice {name!r} must give True or False for all {len(part)} validation rows, but has "
            f"shape {mask.shape} and type {mask.dtype}. Give a function of X, or a mask of the data that was "
            "split: for a DataFrame, a Series with its index."
        )
    return mask


def error_analysis(
    model: Any, data: Split, slices: Any = None, *, error: ErrorFunction | None = None
) -> ErrorAnalysis:
    """The worst validation rows, the most confused classes, and slices by how much fixing each could gain.

    `model` is an estimator, fitted or not, or the result of `select`. `slices` maps names to masks or to
    functions of X, as in {"short": lambda X: X[:, 0] < 5}, or names one or more columns of a DataFrame.
    """
    model = fitted(model, data)
    if isinstance(slices, Mapping):
        masks = [(str(name), _mask(name, rule, data)) for name, rule in slices.items()]
    elif slices is None or isinstance(slices, (str, int, list, tuple)):
        names = [slices] if isinstance(slices, (str, int)) else slices or []
        masks = [pair for name in names for pair in _column_slices(name, data.validation.X)]
    else:
        raise TypeError('Each slice needs a name. Write slices={"name": mask_or_function}.')
    return ErrorAnalysis(model, data, masks, error)
