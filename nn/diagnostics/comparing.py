"""Did the change help? Two models are measured on the same rows, so that the luck of the rows cancels."""

from typing import Any

import numpy as np
from scipy import stats

from autograd_lite.extend import Array

from .intervals import is_right_or_wrong
from .mistakes import fitted, validation_losses
from .results import Result, Table, cell
from .splitting import Split
from .trials import ErrorFunction, classifies, error_name, one_line

_FEWEST_ROWS = 6  # five rows all fall on one side by chance more than 5% of the time
_ENOUGH_ROWS = 30  # for a t-test to be trusted on skewed losses


class Comparison(Result):
    """`.difference` is `.error_b - .error_a`, negative if b is better, with a 95% `.interval` and `.p_value`.

    `.answer` is "b is better", "a is better", "cannot tell" or "no difference".
    """

    title = "Did the change help?"

    def __init__(
        self, a: Array, b: Array, measure: str, names: list[str], classification: bool = True
    ) -> None:
        self.error_a, self.error_b = float(a.mean()), float(b.mean())
        self._measure, self._names, self._rows = measure, names, len(a)
        changes = np.where(np.isclose(a, b, rtol=1e-9, atol=0), 0, b - a)  # rounding is not a change
        self.difference = float(changes.mean())
        self._wins = int(np.sum(changes > 0)), int(np.sum(changes < 0))
        self._is_exact = is_right_or_wrong(np.r_[a, b], classification)
        self.p_value, self.interval = _mcnemar(*self._wins, len(a)) if self._is_exact else _paired_t(changes)
        if self.p_value < 0.05:
            self.answer = "b is better" if self.difference < 0 else "a is better"
        else:
            self.answer = "cannot tell" if changes.any() else "no difference"

    def summary(self) -> list[str]:
        errors = f"The validation error went from {cell(self.error_a)} to {cell(self.error_b)}"
        lines = [
            {
                "b is better": f"Yes, b is better. {errors}, which is more than chance explains.",
                "a is better": f"No, b is worse. {errors}, which is more than chance explains.",
                "cannot tell": f"Cannot tell. {errors}, which could be chance. More rows would say more.",
                "no difference": f"No difference: a and b have the same error on all {self._rows:,} rows.",
            }[self.answer]
        ]
        if np.isfinite(self.interval).all():
            lines.append(
                f"The change in error ({self._measure}) is {self.difference:+.3g}, with a 95% interval from "
                f"{self.interval[0]:+.3g} to {self.interval[1]:+.3g}; p = {self.p_value:.2g} by "
                + ("McNemar's exact test." if self._is_exact else "a paired t-test.")
            )
        if 0 < sum(self._wins) < _FEWEST_ROWS:
            lines.append(
                f"They differ on {sum(self._wins)} of the rows, and it takes {_FEWEST_ROWS} to tell."
            )
        elif not self._is_exact and 0 < sum(self._wins) < _ENOUGH_ROWS:
            lines.append(f"With only {sum(self._wins)} rows to go by, the interval is rough.")
        return lines

    def tables(self) -> list[Table]:
        rows = list(zip("ab", self._names, (self.error_a, self.error_b), self._wins))
        return [Table(["", "model", "validation error", "rows where it is better"], rows)]


def _mcnemar(worse: int, better: int, rows: int) -> tuple[float, tuple[float, float]]:
    """If neither model is better, each row that only one gets right is the toss of a fair coin."""
    p, q = (worse + 1) / (rows + 2), (better + 1) / (rows + 2)  # Bonett and Price's interval
    ends = list(stats.norm.interval(0.95, p - q, np.sqrt((p + q - (p - q) ** 2) / (rows + 2))))
    p_value = 1.0
    if worse + better:
        test = stats.binomtest(worse, worse + better)
        p_value = float(test.pvalue)
        # Widened to the coin's exact interval, it holds 0 whenever the test cannot tell.
        ends += [(2 * share - 1) * (worse + better) / rows for share in test.proportion_ci()]
    return p_value, (max(-1.0, float(min(ends))), min(1.0, float(max(ends))))


def _paired_t(changes: Array) -> tuple[float, tuple[float, float]]:
    if np.count_nonzero(changes) < _FEWEST_ROWS:
        return 1.0, (-np.inf, np.inf)
    mean, spread = float(changes.mean()), changes.std(ddof=1) / np.sqrt(len(changes))
    t = stats.t(len(changes) - 1)
    reach = float(t.ppf(0.975) * spread)
    return float(2 * t.sf(abs(mean) / spread)) if spread else 0.0, (mean - reach, mean + reach)


def compare(a: Any, b: Any, data: Split, *, error: ErrorFunction | None = None) -> Comparison:
    """Test whether `b`, the changed model, has a lower validation error than `a`.

    Each is an estimator, fitted or not, or the result of `select`. The test covers the luck of the validation
    rows, not that of the training rows or of a random start.
    """
    models = [fitted(model, data) for model in (a, b)]
    classification = classifies(models[0], data)
    if classification != classifies(models[1], data) and error is None:
        raise ValueError(
            "A classifier and a regressor have different errors. Give one for both, with error=."
        )
    losses = [validation_losses(model, data, error) for model in models]
    names = [one_line(model) for model in models]
    return Comparison(losses[0], losses[1], error_name(classification, error), names, classification)
