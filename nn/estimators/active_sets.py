"""The SVM by Newton's method on the few rows that lie on its margin, for all classes at once.

Round off the corner of the hinge over a band of some `width`, and the cost becomes smooth. A row's weight
is then `clip(anchor + (s - f(x)) C / width)`, so only the rows inside the band enter Newton's system. Each
time that the smooth cost is nearly minimised, the anchor moves to those weights and the band narrows.
This, the augmented Lagrangian method, ends at the solution of the unrounded problem.

Every array has a row for each problem, so that one call of NumPy serves all of them.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from autograd_lite.extend import Array

from .duals import Solution, bounds, evaluate
from .similarities import Similarities

_MOST_STEPS = 70  # few problems need half as many, and those that need more are left to another method
_FIRST_ROWS, _GROWTH = 96, 0.5  # how many rows are admitted at first, and what share more at each step
_FIRST_WIDTH, _LEAST_WIDTH = 0.3, 1e-7
_NARROWING, _LAST_NARROWING = 0.5, 0.1  # while rows still enter or leave the band, and when none does
_LENGTHS = np.append(0, np.geomspace(1e-5, 1, 24))


@np.errstate(all="ignore")
def by_active_sets(
    K: Similarities, problems: Array, prices: Array, tol: float, most_on_margin: float = math.inf
) -> list[Solution | None]:
    """A solution within `tol` for each row of signs, or None where this method does not suit the problem."""
    solutions: dict[int, Solution] = {}
    with suppress(np.linalg.LinAlgError):
        solutions.update(_solved(K, problems, prices, tol, most_on_margin))
    return [solutions.get(number) for number in range(len(problems))]


def _solved(
    K: Similarities, problems: Array, prices: Array, tol: float, most_on_margin: float
) -> Iterator[tuple[int, Solution]]:
    """Each problem's number and solution, as they are found."""
    search = _Search.start(K, problems, prices)
    for _ in range(_MOST_STEPS):
        weights = search.step(K, prices)
        going = (search.margin_size <= most_on_margin) & (search.width[:, 0] > _LEAST_WIDTH)
        for i in search.promising(prices, tol):
            a = np.clip(weights[i], search.low[i], search.high[i])
            solution = evaluate(a, K.times(a), search.signs[i], prices)  # afresh, free of piled-up rounding
            if solution.is_within(tol) and abs(a.sum()) <= 1e-10 * abs(a).sum():
                going[i] = False
                yield int(search.numbers[i]), solution
        if not going.any():
            break
        if not going.all():
            search = _Search(**{name: array[going] for name, array in vars(search).items()})
        search.admit_worst(prices)


@dataclass
class _Search:
    """The problems that are still unsolved. The current function is f = K `mix` + `bias`."""

    numbers: Array  # of the problems
    signs: Array
    low: Array  # both bounds are 0 until a row is admitted, which keeps the first systems small
    high: Array
    mix: Array
    scores: Array  # K mix
    bias: Array
    held: Array  # the weights of the rows outside the band, each at a bound, and 0 for the others
    held_scores: Array  # K held
    anchor: Array
    width: Array
    margin_size: Array  # the number of rows inside the band
    is_settled: Array  # whether the last step came near the smooth optimum
    is_exact: Array  # whether it arrived there, with every weight within its bounds

    @classmethod
    def start(cls, K: Similarities, signs: Array, prices: Array) -> _Search:
        """With the rows of each class that are most like the other class."""
        low, high = bounds(signs, prices)
        between_means = high / high.sum(axis=1, keepdims=True) - low / low.sum(axis=1, keepdims=True)
        ease = signs * K.roughly_times(between_means)
        admitted = _least(ease, signs > 0, _FIRST_ROWS // 2) | _least(ease, signs < 0, _FIRST_ROWS // 2)
        count = len(signs)
        mix, scores, held, held_scores, anchor = np.zeros((5, *signs.shape))
        search = cls(
            np.arange(count), signs, low * admitted, high * admitted, mix, scores, np.zeros((count, 1)),
            held, held_scores, anchor, np.full((count, 1), _FIRST_WIDTH), np.zeros(count, int),
            np.zeros(count, bool), np.zeros(count, bool),
        )  # fmt: skip
        # A least-squares fit of those rows is a far better start than f = 0.
        search.mix, search.bias = search._on_the_margin(K, admitted, prices)
        search.scores = K.roughly_times(search.mix).astype(float)
        search.admit_worst(prices)
        return search

    def step(self, K: Similarities, prices: Array) -> Array:
        """Go towards the smooth optimum. Returns the weights there, had no row entered or left the band."""
        errors = self.signs - self.scores - self.bias
        wanted = self.anchor + prices / self.width * errors
        weights = _clipped(wanted, self.low, self.high)
        # These rows are kept even if the band narrows: they are a better guess than those in the new one.
        on_margin = (self.low < wanted) & (wanted < self.high)
        if self.is_settled.any():
            np.copyto(self.anchor, weights, where=self.is_settled[:, None])
            factors = np.where(self.is_exact, _LAST_NARROWING, np.where(self.is_settled, _NARROWING, 1))
            self.width = self.width * factors[:, None]
            wanted = self.anchor + prices / self.width * errors
        self.margin_size = np.count_nonzero(on_margin, axis=1)
        for i in np.flatnonzero(self.margin_size == 0):  # the nearest row stands in, to hold the bias
            distances = np.where(self.low[i] < self.high[i], abs(wanted[i] - weights[i]), np.inf)
            on_margin[i, distances.argmin()] = True

        np.copyto(weights, 0, where=on_margin)
        self.held_scores += K.roughly_times(weights - self.held)
        self.held = weights
        free, bias = self._on_the_margin(K, on_margin, prices)
        target = self.held + free
        change, shift = target - self.mix, bias - self.bias
        scores_change = self.held_scores + K.roughly_times(free) - self.scores

        length = self._best_length(wanted, prices, change, scores_change, shift)
        self.mix += length * change
        self.scores += length * scores_change
        self.bias += length * shift
        self.is_settled = length[:, 0] == 1
        slack = 1e-12 * prices
        is_inside = (self.low <= target + slack) & (target - slack <= self.high)
        self.is_exact = self.is_settled & is_inside.all(axis=1)
        return target

    def _on_the_margin(self, K: Similarities, on_margin: Array, prices: Array) -> tuple[Array, Array]:
        """Newton's system: the weights of the rows in the band, and the bias, while the others are held."""
        free, bias, totals = np.zeros(self.held.shape), np.zeros(self.bias.shape), -self.held.sum(axis=1)
        for i, mask in enumerate(on_margin):
            rows = mask.nonzero()[0]
            softness = self.width[i] / prices[rows]
            aims = self.signs[i][rows] - self.held_scores[i][rows] + softness * self.anchor[i][rows]
            free[i][rows], bias[i] = K.among(rows, self.numbers[i]).newton(softness)(aims, totals[i])
        return free, bias

    def _best_length(
        self, wanted: Array, prices: Array, change: Array, scores_change: Array, shift: Array
    ) -> Array:
        """How much of the step to take: where the smooth cost's slope, which only rises, crosses 0."""
        moves = scores_change + shift
        pull = prices / self.width * moves
        weights = _clipped(wanted, self.low, self.high)
        start = np.vecdot(self.mix, scores_change) - np.vecdot(weights, moves)
        slopes = start + _LENGTHS[:, None] * np.vecdot(change, scores_change)

        # Few weights vary along the step, so theirs can be found at every length at once.
        varies = weights != _clipped(wanted - pull, self.low, self.high)
        varies[:, 0] = True  # reduceat needs an entry from each problem
        places = np.flatnonzero(varies)
        wanted, pull, low, high, weights, moves = (
            each.take(places) for each in (wanted, pull, self.low, self.high, weights, moves)
        )
        rises = (weights - _clipped(wanted - _LENGTHS[:, None] * pull, low, high)) * moves
        slopes += np.add.reduceat(rises, places.searchsorted(np.arange(0, varies.size, len(prices))), axis=1)
        is_near = (slopes[-1] <= -start / 5) | (start >= 0)
        return np.array(
            [[1.0 if near else np.interp(0, each, _LENGTHS)] for near, each in zip(is_near, slopes.T)]
        )

    def promising(self, prices: Array, tol: float) -> list[int]:
        """The problems whose weights are within their bounds, and whose gap seems small enough."""
        return [
            int(i)
            for i in np.flatnonzero(self.is_exact)
            if evaluate(self.mix[i], self.scores[i], self.signs[i], prices).is_within(tol)
        ]

    def admit_worst(self, prices: Array) -> None:
        """Let more of the rows that are inside the margin take weight."""
        margins, is_out = self.signs * (self.scores + self.bias), self.low == self.high
        waiting = is_out & (margins < 1)
        for i in np.flatnonzero(waiting.any(axis=1)):
            rows = waiting[i].nonzero()[0]
            room = max(_FIRST_ROWS, int(_GROWTH * (len(prices) - np.count_nonzero(is_out[i]))))
            if len(rows) > room:
                rows = rows[margins[i, rows].argpartition(room)[:room]]
            self.low[i, rows], self.high[i, rows] = bounds(self.signs[i, rows], prices[rows])


def _clipped(values: Array, low: Array, high: Array) -> Array:
    """`np.clip`, which is slower with bounds that are arrays."""
    values = np.maximum(values, low)
    return np.minimum(values, high, out=values)


def _least(values: Array, among: Array, count: int) -> Array:
    """In each row, a mask of the `count` least values `among` some."""
    mask = np.zeros(values.shape, bool)
    places = np.where(among, values, np.inf).argpartition(min(count, values.shape[1] - 1))[:, :count]
    np.put_along_axis(mask, places, True, axis=1)
    return mask & among
