"""The SVM's exact solution, from its dual.

With signs s and a price C for each row, the SVM minimises |w|² / 2 + sum(C max(0, 1 - s f(x))). Its dual
maximises s·a - aᵀKa / 2 over weights `a` that sum to 0, each between 0 and C s. Then f(x) = Σ a k(x, xᵢ) + b.
No dual value is above any cost, so the gap between the two proves how close a solution is to the best.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from scipy import linalg

from autograd_lite import Tensor, jit
from autograd_lite.extend import Array

type Solve = Callable[[Array, float], tuple[Array, float]]
_ROUNDING = 1e-11  # a relative gap that float64 cannot reliably improve on


class Solution(NamedTuple):
    weights: Array  # `a`: zero except at the support vectors
    bias: float
    squared_norm: float  # |w|², which is aᵀKa
    cost: float
    gap: float


class Similarities(Protocol):
    """The kernel matrix K, in whichever form is smaller."""

    def times(self, a: Array) -> Array: ...

    def among(self, rows: Array) -> Array: ...

    def newton(self, diagonal: Array) -> Solve:
        """A solver of (K + diagonal) a + b = r with sum(a) = total, for any r and total."""


class Gram(NamedTuple):
    K: Array

    def times(self, a: Array) -> Array:
        return self.K @ a

    def among(self, rows: Array) -> Array:
        return self.K[np.ix_(rows, rows)]

    def newton(self, diagonal: Array) -> Solve:
        matrix = self.K.astype(float)
        matrix.flat[:: len(matrix) + 1] += diagonal
        inverse = _factorised(matrix)
        ones = inverse(np.ones(len(diagonal)))

        def solve(r: Array, total: float) -> tuple[Array, float]:
            a = inverse(r)
            b = (a.sum() - total) / ones.sum()
            return a - b * ones, b

        return solve


class Features(NamedTuple):
    """K = X Xᵀ, which is never formed: each system is solved for the weights of the features instead."""

    X: Array

    def times(self, a: Array) -> Array:
        return self.X @ (a @ self.X)

    def among(self, rows: Array) -> Array:
        return self.X[rows] @ self.X[rows].T

    def newton(self, diagonal: Array) -> Solve:
        X, scale = self.X, 1 / diagonal
        centre = scale @ X / scale.sum()  # about which the bias drops out
        matrix = np.eye(X.shape[1])
        for start in range(0, len(X), 4096):
            rows = (X[start : start + 4096] - centre) * np.sqrt(scale[start : start + 4096, None])
            matrix += rows.T @ rows
        inverse = _factorised(matrix)

        def solve(r: Array, total: float) -> tuple[Array, float]:
            level = (scale @ r - total) / scale.sum()
            w = inverse((scale * (r - level)) @ X)
            b = level - centre @ w
            return scale * (r - X @ w - b), b

        return solve


def _factorised(matrix: Array) -> Callable[[Array], Array]:
    matrix.flat[:: len(matrix) + 1] *= 1 + 1e-14  # so that rounding cannot make it indefinite
    lower = np.linalg.cholesky(matrix)  # NumPy's: SciPy has a BLAS of its own, whose threads would compete
    return lambda r: linalg.cho_solve((lower.T, False), r, check_finite=False)


def _evaluate(a: Array, scores: Array, signs: Array, prices: Array) -> Solution:
    """The best bias for these weights, with the cost and the gap. `scores` is K a."""
    # The cost is piecewise linear in the bias, and its slope rises by a row's price at that row's corner.
    corners = signs - scores
    order = np.argsort(corners)
    slopes = np.cumsum(prices[order]) - prices[signs > 0].sum()
    flat = _ROUNDING * prices.sum()
    ends = np.minimum(np.searchsorted(slopes, [-flat, flat]), len(a) - 1)
    bias = corners[order[ends]].mean()  # the middle, if there is a flat stretch
    squared_norm = max(0.0, float(a @ scores))
    cost = squared_norm / 2 + float(prices @ np.maximum(0, signs * (corners - bias)))
    return Solution(a, float(bias), squared_norm, cost, max(0.0, cost - float(signs @ a) + squared_norm / 2))


def by_pairs(K: Array, signs: Array, prices: Array, tol: float, most_steps: int) -> Solution:
    """Sequential minimal optimisation: again and again, move weight between the two rows that gain most.

    A step is cheap, and few are needed unless C is large or K is far from full rank.
    """
    low, high = np.minimum(0, signs * prices), np.maximum(0, signs * prices)
    a, slopes, halves = Tensor(np.zeros(len(K))), Tensor(signs), K.diagonal().astype(float) / 2 + 1e-12
    enough = 1e-2
    for count in range(most_steps):
        step = _compiled_step if count > 1000 or len(K) > 2000 else _step  # compiling takes 1,000 steps' time
        if (gain := step(a, slopes, K, halves, low, high)) < enough:
            solution = _evaluate(a.numpy(), signs - slopes.numpy(), signs, prices)
            if solution.gap <= tol * solution.cost or gain < _ROUNDING:
                return solution
            enough = min(enough, gain) / 2
    return _evaluate(a.numpy(), signs - slopes.numpy(), signs, prices)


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


@np.errstate(all="ignore")
def by_newton(K: Similarities, signs: Array, prices: Array, tol: float, most_steps: int = 200) -> Solution:
    """An interior-point method (Mehrotra's): a step is costly, but a few dozen solve any problem."""
    low, high = np.minimum(0, signs * prices), np.maximum(0, signs * prices)
    sides = np.array([[1.0], [-1.0]])  # row 0 of `room` and `push` is the lower bound, and row 1 the upper
    positive, negative = high.sum(), -low.sum()
    a = (high / positive + low / negative) * min(positive, negative) / 2
    room, bias = np.array([a - low, high - a]), 0.0
    push = (1 + abs(signs - K.times(a)).mean()) * room.mean(axis=0) / room  # each bound's multiplier
    best, best_bounds, stalled = None, room < 0, 0
    for _ in range(most_steps):
        scores = K.times(a)
        solution = _evaluate(a, scores, signs, prices)
        stalled += 1
        if best is None or solution.gap < best.gap:
            best, best_bounds, stalled = solution, room / room.max(axis=0) < push * abs(a).max() / prices, 0
        if best.gap <= _ROUNDING * best.cost or (stalled > 2 and best.gap <= tol * best.cost):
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
    K: Similarities, near: Solution, at_bound: Array, signs: Array, prices: Array, tol: float
) -> Solution:
    """Interior weights only approach their bounds. Put them there, and the others' rows on the margin."""
    low, high = np.minimum(0, signs * prices), np.maximum(0, signs * prices)
    a = np.where(at_bound[0], low, np.where(at_bound[1], high, near.weights))
    free = np.flatnonzero(~at_bound.any(axis=0))
    if 0 < len(free) <= 2000:
        block = K.among(free)
        size = block.diagonal().mean() or 1.0
        matrix = np.pad(block, (0, 1), constant_values=size)
        matrix[-1, -1] = 0
        errors = np.append((signs - K.times(a) - near.bias)[free], -a.sum() * size)
        a[free] += np.linalg.lstsq(matrix, errors, rcond=1e-12)[0][:-1]
    a = np.clip(a, low, high)
    snapped = _evaluate(a, K.times(a), signs, prices)
    is_feasible = abs(a.sum()) <= 1e-8 * abs(a).sum()
    return snapped if is_feasible and snapped.gap <= max(near.gap, tol * near.cost / 10) else near


def by_bundles(X: Array, signs: Array, prices: Array, tol: float) -> Solution:
    """For very many rows. Only those near the margin decide the solution, and a sample tells which they are.

    The rows far outside it are left out, and each class's rows far inside it act as one, at their mean.
    """
    if len(X) <= max(20_000, 40 * X.shape[1]):
        return by_newton(Features(X), signs, prices, tol)
    rng = np.random.default_rng(0)
    classes = [np.flatnonzero(signs == sign) for sign in (-1, 1)]
    samples = [rng.choice(rows, min(len(rows), len(X) // 16), replace=False) for rows in classes]
    sample = np.concatenate(samples)
    shares = np.concatenate(
        [np.full(len(some), len(rows) / len(some)) for rows, some in zip(classes, samples)]
    )
    rough = by_bundles(X[sample], signs[sample], prices[sample] * shares, 100 * tol)
    margins = signs * (X @ (rough.weights @ X[sample]) + rough.bias) - 1
    near = np.zeros(len(X), bool)
    near[sample[::4]] = True  # these keep the smaller problem from straying
    near[np.argsort(abs(margins))[: len(X) // 16]] = True
    while near.mean() < 0.5:
        bundles = [prices * (~near & (margins < 0) & (signs == sign)) for sign in (-1, 1)]
        bundles = [bundle for bundle in bundles if bundle.any()]
        means = [bundle @ X / bundle.sum() for bundle in bundles]
        rows = np.vstack([*means, X[near]])
        smaller = by_newton(
            Features(rows),
            np.append([np.sign(bundle @ signs) for bundle in bundles], signs[near]),
            np.append([bundle.sum() for bundle in bundles], prices[near]),
            tol / 2,
        )
        a = np.zeros(len(X))
        a[near] = smaller.weights[len(bundles) :]
        for weight, bundle in zip(smaller.weights, bundles):
            a += weight / bundle.sum() * bundle
        scores = X @ (a @ X)
        solution = _evaluate(a, scores, signs, prices)
        crossed = ~near & ((signs * (scores + smaller.bias) < 1) != (margins < 0))
        if solution.gap <= tol * solution.cost or not crossed.any():
            return solution
        near |= crossed
    return by_newton(Features(X), signs, prices, tol)
