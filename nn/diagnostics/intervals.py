"""How far an error measured on some rows may be from the error on all such rows."""

import numpy as np
from scipy import stats

from autograd_lite.extend import Array


def is_right_or_wrong(losses: Array, classification: bool) -> bool:
    """Whether their mean is a proportion. A regression that fits every row has only zeros, but is not one."""
    return bool(np.isin(losses, (0, 1)).all() and (classification or np.any(losses)))


def standard_error(losses: Array) -> float:
    return float(losses.std() / np.sqrt(len(losses)))


def error_interval(losses: Array, is_proportion: bool) -> tuple[float, float]:
    """A 95% interval for the mean of losses that are 0 or more."""
    rows = len(losses)
    if is_proportion:
        low, high = stats.binomtest(int(losses.sum()), rows).proportion_ci(method="exact")
        return float(low), float(high)
    if rows < 2:
        return 0.0, np.inf
    if not losses.any():
        return 0.0, 0.0

    def end(sample: Array, share: float) -> float:
        """Student's interval for the mean's logarithm, which reaches further up than down, as losses do."""
        relative_error = (sample / sample.mean()).std(ddof=1) / np.sqrt(rows)
        return float(sample.mean() * np.exp(stats.t.ppf(share, rows - 1) * relative_error))

    # A sample tends to miss the rare large losses, so the upper end allows for one more like its worst.
    return end(losses, 0.025), end(np.append(losses, losses.max()), 0.975)
