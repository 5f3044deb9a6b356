"""The SVM's dual by steps on pairs of rows, which suits a kernel that puts many rows on the margin."""

import numpy as np

from autograd_lite import Tensor, jit
from autograd_lite.extend import Array

from .duals import ROUNDING, Solution, bounds, evaluate


def by_pairs(
    K: Array, signs: Array, prices: Array, tol: float, most_steps: int, problems: int = 1
) -> Solution | None:
    """Sequential minimal optimisation: again and again, move weight between the two rows that gain most.

    A step is cheap, and few are needed unless C is large or K is far from full rank. It gives None if
    `most_steps` do not reach `tol`. `problems` says how many like this one there are to solve.
    """
    low, high = bounds(signs, prices)
    a, slopes, halves = Tensor(np.zeros(len(K))), Tensor(signs), K.diagonal().astype(float) / 2 + 1e-12
    enough = 1e-2
    eager_steps = 1000 if problems * len(K) <= 2000 else 0  # compiling takes as long as 1,000 steps
    for count in range(most_steps):
        step = _step if count < eager_steps else _compiled_step
        if (gain := step(a, slopes, K, halves, low, high)) < enough:
            solution = evaluate(a.numpy(), signs - slopes.numpy(), signs, prices)
            if solution.is_within(tol):
                return solution
            if gain < ROUNDING:
                break
            enough = min(enough, gain) / 2
    return None


def _step(weights: Tensor, slopes: Tensor, K: Array, halves: Array, low: Array, high: Array) -> Array:
    """Move weight from row j to row i. Returns the steepest way up that there was, which ends at 0."""
    a, slope = weights.data, slopes.data
    i = np.where(a < high, slope, -np.inf).argmax()
    gains = np.where(a > low, np.maximum(slope[i] - slope, 0), 0)
    curvatures = 2 * abs(halves + halves[i] - K[i])
    j = (gains * gains / curvatures).argmax()
    room_i, room_j = high[i] - a[i], a[j] - low[j]
    move = np.minimum(gains[j] / curvatures[j], np.minimum(room_i, room_j))
    a[i] = np.where(move == room_i, high[i], a[i] + move)  # exactly at the bound, whatever the rounding
    a[j] = np.where(move == room_j, low[j], a[j] - move)
    slope -= move * (K[i].astype(float) - K[j])
    return gains.max()


_compiled_step = jit(_step)
