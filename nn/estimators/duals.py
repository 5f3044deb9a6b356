"""The SVM's exact solution, from its dual.

With signs s and a price C for each row, the SVM minimises |w|² / 2 + sum(C max(0, 1 - s f(x))). Its dual
maximises s·a - aᵀKa / 2 over weights `a` that sum to 0, each between 0 and C s. Then f(x) = Σ a k(x, xᵢ) + b.
No dual value is above any cost, so the gap between the two proves how close a solution is to the best.
"""

from typing import NamedTuple

import numpy as np

from autograd_lite.extend import Array

ROUNDING = 1e-11  # a relative gap that float64 cannot reliably improve on


class Solution(NamedTuple):
    weights: Array  # `a`: zero except at the support vectors
    bias: float
    squared_norm: float  # |w|², which is aᵀKa
    cost: float
    gap: float

    def is_within(self, tol: float) -> bool:
        """Whether the gap proves the cost to be within this share of the best."""
        return self.gap <= tol * self.cost


def bounds(signs: Array, prices: Array) -> tuple[Array, Array]:
    """The lowest and the highest weight that each row may have."""
    return np.minimum(0, signs * prices), np.maximum(0, signs * prices)


def evaluate(a: Array, scores: Array, signs: Array, prices: Array) -> Solution:
    """The best bias for these weights, with the cost and the gap. `scores` is K a."""
    # The cost is piecewise linear in the bias, and its slope rises by a row's price at that row's corner.
    corners = signs - scores
    order = np.argsort(corners)
    slopes = np.cumsum(prices[order]) - prices[signs > 0].sum()
    flat = ROUNDING * prices.sum()
    ends = np.minimum(np.searchsorted(slopes, [-flat, flat]), len(a) - 1)
    bias = corners[order[ends]].mean()  # the middle, if there is a flat stretch
    squared_norm = max(0.0, float(a @ scores))
    cost = squared_norm / 2 + float(prices @ np.maximum(0, signs * (corners - bias)))
    return Solution(a, float(bias), squared_norm, cost, max(0.0, cost - float(signs @ a) + squared_norm / 2))
