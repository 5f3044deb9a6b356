"""The SVM's dual by an interior-point method: the last resort, since no scale of C or X slows it down."""

import numpy as np

from autograd_lite.extend import Array

from .duals import ROUNDING, Solution, bounds, evaluate
from .similarities import Similarities
from .sparse_similarities import LARGEST_BLOCK, SparseFeatures


@np.errstate(all="ignore")
def by_interior_points(
    K: Similarities, signs: Array, prices: Array, tol: float, most_steps: int = 200
) -> Solution:
    """An interior-point method (Mehrotra's): a step is costly, but a few dozen solve any problem."""
    low, high = bounds(signs, prices)
    sides = np.array([[1.0], [-1.0]])  # row 0 of `room` and `push` is the lower bound, and row 1 the upper
    positive, negative = high.sum(), -low.sum()
    a = (high / positive + low / negative) * min(positive, negative) / 2
    room, bias = np.array([a - low, high - a]), 0.0
    push = (1 + abs(signs - K.times(a)).mean()) * room.mean(axis=0) / room  # each bound's multiplier
    best, best_bounds, stalled = None, room < 0, 0
    for _ in range(most_steps):
        scores = K.times(a)
        solution = evaluate(a, scores, signs, prices)
        stalled += 1
        if best is None or solution.gap < best.gap:
            best, best_bounds, stalled = solution, room / room.max(axis=0) < push * abs(a).max() / prices, 0
        if best.gap <= ROUNDING * best.cost or (stalled > 2 and best.gap <= tol * best.cost):
            break
        try:
            solve = K.newton((push / room).sum(axis=0))
        except np.linalg.LinAlgError:
            break
        target = np.zeros_like(room)  # for room * push, which is 0 at the optimum
        for predicting in (True, False):
            pull = target / room
            change, shift = solve(signs - scores - bias + pull[0] - pull[1], -a.sum())
            moves = sides * change
            pushes = pull - push - push / room * moves
            length = 1 / max(1, -(moves / room).min() / 0.99, -(pushes / push).min() / 0.99)
            if predicting:
                now, then = (room * push).mean(), ((room + length * moves) * (push + length * pushes)).mean()
                target = now * (then / now) ** 3 - moves * pushes
        if not np.isfinite(change).all():
            break
        a, bias = a + length * change, bias + length * shift
        room, push = room + length * moves, push + length * pushes
    assert best is not None
    return _snapped(K, best, best_bounds, signs, prices, tol)


def _snapped(
    K: Similarities, near: Solution, at_bound: Array, signs: Array, prices: Array, tol: float, tries: int = 4
) -> Solution:
    """Interior weights only approach their bounds. Put them there, and the others' rows on the margin."""
    low, high = bounds(signs, prices)
    a = np.where(at_bound[0], low, np.where(at_bound[1], high, near.weights))
    free = np.flatnonzero(~at_bound.any(axis=0))
    if isinstance(K, SparseFeatures) and len(free) > LARGEST_BLOCK:  # too many to form their block of K
        solve = K.among(free).newton(1e-6 / prices[free])
        a[free] += solve((signs - K.times(a) - near.bias)[free], -a.sum())[0]
    elif 0 < len(free) <= 2000:
        block = K.among(free).matrix()
        size = block.diagonal().mean() or 1.0
        matrix = np.pad(block, (0, 1), constant_values=size)
        matrix[-1, -1] = 0
        errors = np.append((signs - K.times(a) - near.bias)[free], -a.sum() * size)
        a[free] += np.linalg.lstsq(matrix, errors, rcond=1e-12)[0][:-1]
    crossed, a = np.array([a < low, a > high]), np.clip(a, low, high)
    snapped = evaluate(a, K.times(a), signs, prices)
    is_feasible = abs(a.sum()) <= 1e-8 * abs(a).sum()
    allowed = tol if isinstance(K, SparseFeatures) else tol / 10  # iterative steps end less near the optimum
    if is_feasible and snapped.gap <= max(near.gap, allowed * near.cost):
        return snapped
    if tries > 1 and crossed.any():  # those weights belong at a bound too
        return _snapped(K, near, at_bound | crossed, signs, prices, tol, tries - 1)
    return near
