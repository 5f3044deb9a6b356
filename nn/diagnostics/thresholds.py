"""Where to cut a score, when one class is so rare that accuracy says little."""

from decimal import ROUND_FLOOR, Context
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy.stats import mannwhitneyu
from sklearn.metrics import confusion_matrix, f1_score, precision_recall_curve, roc_auc_score

from autograd_lite.extend import Array

from .results import BLUE, GREY, ORANGE, Result, Table, cell
from .splitting import Split

_LEAST_GAIN = 0.02  # in F1, for a threshold to be worth using


class Threshold(Result):
    """Flagging the rows with `score >= .threshold` gives `.precision`, `.recall`, `.f1` and `.accuracy`.

    `.confusion` is [[true negatives, false positives], [false negatives, true positives]].
    `.baseline_accuracy` is that of always answering with the majority.
    """

    title = "Threshold"

    def __init__(self, is_positive: Array, scores: Array, positive: str, negative: str) -> None:
        self._names = negative, positive
        distinct, ranks = np.unique(scores, return_inverse=True)  # ranks are finite even if scores are not
        precisions, recalls, cuts = precision_recall_curve(is_positive, ranks)
        self._curve = recalls[:-1], precisions[:-1]
        f1 = _f1(*self._curve)
        best = np.flatnonzero(np.isclose(f1, f1.max(), rtol=1e-12, atol=0))[-1]
        self.threshold = distinct[cuts[best]].item()
        self._printed = _short_threshold(
            self.threshold, float(distinct[cuts[best] - 1]) if cuts[best] else -np.inf
        )
        self.precision, self.recall = float(precisions[best]), float(recalls[best])
        self.confusion = confusion_matrix(is_positive, ranks >= cuts[best])
        found, wrong = self.confusion[1, 1], len(scores) - self.confusion.trace()
        self.f1 = float(2 * found / (2 * found + wrong))  # from the counts, with one rounding
        self.accuracy = float(self.confusion.trace() / len(scores))
        self._share = float(is_positive.mean())
        self.baseline_accuracy = max(self._share, 1 - self._share)
        self._runs_backwards = roc_auc_score(is_positive, ranks) < 0.5

    def summary(self) -> list[str]:
        (_, false_alarms), (missed, found) = self.confusion
        lines = [
            f"F1 is highest, {cell(self.f1)}, when a score of {self._printed} or more means "
            f"class {self._names[1]}.",
            f"That finds {found:,} of its {found + missed:,} rows, and flags {false_alarms:,} of the others.",
            "The threshold was chosen on these rows, so expect a lower F1 on new ones.",
        ]
        if self._runs_backwards:
            lines.append(
                f"Rows of {self._names[1]} tend to score lower than the rest. Try negating the scores."
            )
        return lines

    def tables(self) -> list[Table]:
        majority = self._share > 0.5
        baseline = [self._share, 1.0, float(_f1(self._share, 1))] if majority else [None, 0.0, 0.0]
        measures = [
            ["this threshold", self.precision, self.recall, self.f1, self.accuracy],
            [f"always {self._names[majority]}", *baseline, self.baseline_accuracy],
        ]
        counts = [[f"truly {name}", *row] for name, row in zip(self._names, self.confusion)]
        return [
            Table(["", "precision", "recall", "F1", "accuracy"], measures, "Against the majority"),
            Table(["", *(f"predicted {name}" for name in self._names)], counts, "Confusion matrix"),
        ]

    def _draw(self, ax: Axes) -> None:
        ax.plot(*self._curve, color=BLUE, drawstyle="steps-post", label="every threshold")
        ax.plot(self.recall, self.precision, "o", color=ORANGE, label=f"best F1, {self.f1:.3g}")
        ax.axhline(self._share, color=GREY, linestyle=":", label="guessing")
        ax.set(xlabel="recall", ylabel="precision", xlim=(0, 1.03), ylim=(0, 1.03))
        ax.legend(frameon=False, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1))


class ModelThreshold(Threshold):
    """The best threshold for a model's own scores. `.helps` is whether it beats the model's `predict`."""

    def __init__(self, model: Any, data: Split) -> None:
        X, y = data.validation
        column = int(np.mean(data.train.y == model.classes_[1]) <= 0.5)  # of the rarer class
        positive, negative = model.classes_[column], model.classes_[1 - column]
        if hasattr(model, "predict_proba"):
            scores, code = model.predict_proba(X)[:, column], f"model.predict_proba(X)[:, {column}]"
        else:
            scores = model.decision_function(X) * (1 if column else -1)
            code = f"{'' if column else '-'}model.decision_function(X)"
        super().__init__(y == positive, np.asarray(scores, float), str(positive), str(negative))
        self.rule = f"{code} >= {self._printed}"
        self.untuned_f1 = float(f1_score(y == positive, model.predict(X) == positive))
        # The best of many thresholds raises F1 even on scores that are noise.
        ranking = mannwhitneyu(scores[y == positive], scores[y != positive], alternative="greater")
        self._beats_chance = bool(ranking.pvalue < 0.05)
        self.helps = self._beats_chance and self.f1 > self.untuned_f1 + _LEAST_GAIN
        self._runs_backwards = False  # negating a model's own scores is no remedy

    def summary(self) -> list[str]:
        if not self._beats_chance:
            lead = "No threshold helps: on these rows, the scores rank the classes no better than chance."
        elif self.helps:
            lead = f"If F1 is your aim, a threshold raises it from the {cell(self.untuned_f1)} of predict."
        else:
            lead = f"A threshold gains little or nothing over predict, whose F1 is {cell(self.untuned_f1)}."
        best, *rest = super().summary()
        return [lead, f"{best.removesuffix('.')}: {self.rule}", *rest]


def threshold_of(model: Any, data: Split) -> ModelThreshold | None:
    """For a fitted model that scores two classes, if both are in the validation part."""
    classes = getattr(model, "classes_", ()) if data.train.y.ndim == 1 else ()
    is_binary = len(classes) == 2 and np.array_equal(np.unique(data.validation.y), classes)
    has_scores = hasattr(model, "predict_proba") or hasattr(model, "decision_function")
    return ModelThreshold(model, data) if is_binary and has_scores else None


def _short_threshold(threshold: float, next_lower: float) -> str:
    """As few digits as flag the same rows. Rounding up would lose the row that scores `threshold`."""
    for digits in range(4, 17):
        short = float(Context(digits, ROUND_FLOOR).create_decimal(repr(threshold)))
        if short > threshold / 2 + next_lower / 2:  # past halfway, or float32 could round it onto the lower
            return repr(short)
    return repr(threshold)


def _f1(a: Array, b: Array) -> Array:
    return 2 * a * b / np.maximum(a + b, np.finfo(float).tiny)


def tune_threshold(y: Any, scores: Any, positive: Any = None) -> Threshold:
    """Try every distinct score as the threshold, and keep the highest of those with the best F1.

    `scores` are higher for the class `positive`, or have a column for each class as `predict_proba` gives.
    Of two numbers or booleans the larger is positive by default. Use validation rows, not test rows.
    """
    y, scores = np.asarray(y), np.asarray(scores, float)
    y, scores = (x[:, 0] if x.shape[1:] == (1,) else x for x in (y, scores))
    if y.ndim != 1 or scores.ndim not in (1, 2) or len(y) != len(scores):
        raise ValueError(f"Give a label and a score for each row, not shapes {y.shape} and {scores.shape}.")
    if np.isnan(scores).any() or np.any(y != y):
        raise ValueError("Some labels or scores are NaN, and cannot be ranked. Drop those rows first.")
    classes = np.unique(y).tolist()
    if len(classes) < 2:
        raise ValueError(f"A threshold separates two classes, but y has only {classes}. Use more rows.")
    if positive is None and len(classes) == 2 and y.dtype.kind in "biuf":
        positive = classes[1]
    if positive not in classes:
        raise ValueError(f"Say which class to look for, with positive= one of {classes[:20]}.")
    if scores.ndim == 2:
        if scores.shape[1] != len(classes):
            raise ValueError(
                f"The scores have {scores.shape[1]} columns, but y has {len(classes)} classes. "
                "Pass the positive class's column alone."
            )
        scores = scores[:, classes.index(positive)]
    negative = classes[1 - classes.index(positive)] if len(classes) == 2 else "other"
    return Threshold(y == positive, scores, str(positive), str(negative))
