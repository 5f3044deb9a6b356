"""Which method solves an SVM's dual. Each row of `problems` holds the signs of one class against the rest."""

import numpy as np

from autograd_lite.extend import Array

from .active_sets import by_active_sets
from .duals import Solution, evaluate
from .interior import by_interior_points
from .pairs import by_pairs
from .similarities import Features, Gram, Similarities
from .sparse_similarities import SparseFeatures

_FEW_ROWS = 200  # up to which an answer that is exact to rounding takes no time
_EXACT = 1e-10
_MOST_ON_MARGIN = 350  # beyond this many rows, a linear system costs more than the steps on pairs it saves


def solve_kernel(K: Array, problems: Array, prices: Array, tol: float) -> list[Solution]:
    """From the kernel matrix. Steps on pairs take over where many rows are on the margin."""
    found = by_active_sets(Gram(K), problems, prices, _aim(prices, tol), _MOST_ON_MARGIN)
    if len(K) > _MOST_ON_MARGIN:
        steps = max(20 * len(K), len(K) ** 2 // 200)  # about as long as the large systems would take
        unsolved = [i for i, each in enumerate(found) if each is None]
        for i in unsolved:
            found[i] = by_pairs(K, problems[i], prices, tol, steps, len(unsolved))
            if found[i] is None:
                [found[i]] = by_active_sets(Gram(K), problems[i, None], prices, tol)
    return _completed(found, Gram(K), problems, prices, tol)


def solve_linear(X: Array, problems: Array, prices: Array, tol: float) -> list[Solution]:
    """From the features, whose products are the kernel."""
    if X.shape[1] >= len(X):
        return solve_kernel(X @ X.T, problems, prices, tol)
    if len(X) > max(20_000, 40 * X.shape[1]):
        return [_by_bundles(X, signs, prices, tol) for signs in problems]
    return _on_all_rows(X, problems, prices, tol)


def solve_sparse(X: Array, problems: Array, prices: Array, tol: float) -> list[Solution]:
    """From a CSR matrix. Thousands of its rows may be on the margin, which suits interior points best."""
    K = SparseFeatures(X[:, np.flatnonzero(np.bincount(X.indices, minlength=1))])  # without empty columns
    return [by_interior_points(K, signs, prices, tol) for signs in problems]


def _on_all_rows(X: Array, problems: Array, prices: Array, tol: float) -> list[Solution]:
    found = by_active_sets(Features(X), problems, prices, _aim(prices, tol))
    return _completed(found, Features(X), problems, prices, tol)


def _aim(prices: Array, tol: float) -> float:
    return min(tol, _EXACT) if len(prices) <= _FEW_ROWS else tol


def _completed(
    found: list[Solution | None], K: Similarities, problems: Array, prices: Array, tol: float
) -> list[Solution]:
    return [each or by_interior_points(K, signs, prices, tol) for each, signs in zip(found, problems)]


def _by_bundles(X: Array, signs: Array, prices: Array, tol: float) -> Solution:
    """For very many rows. Only those near the margin decide the solution, and a sample tells which they are.

    The rows far outside it are left out, and each class's rows far inside it act as one, at their mean.
    """
    rng = np.random.default_rng(0)
    classes = [np.flatnonzero(signs == sign) for sign in (-1, 1)]
    samples = [rng.choice(rows, min(len(rows), len(X) // 16), replace=False) for rows in classes]
    sample = np.concatenate(samples)
    shares = np.concatenate(
        [np.full(len(some), len(rows) / len(some)) for rows, some in zip(classes, samples)]
    )
    [rough] = solve_linear(X[sample], signs[None, sample], prices[sample] * shares, 100 * tol)
    margins = signs * (X @ (rough.weights @ X[sample]) + rough.bias) - 1
    near = np.zeros(len(X), bool)
    near[sample[::4]] = True  # these keep the smaller problem from straying
    near[np.argsort(abs(margins))[: len(X) // 16]] = True
    while near.mean() < 0.5:
        bundles = [prices * (~near & (margins < 0) & (signs == sign)) for sign in (-1, 1)]
        bundles = [bundle for bundle in bundles if bundle.any()]
        means = [bundle @ X / bundle.sum() for bundle in bundles]
        rows = np.vstack([*means, X[near]])
        [smaller] = _on_all_rows(
            rows,
            np.append([np.sign(bundle @ signs) for bundle in bundles], signs[near])[None],
            np.append([bundle.sum() for bundle in bundles], prices[near]),
            tol / 2,
        )
        a = np.zeros(len(X))
        a[near] = smaller.weights[len(bundles) :]
        for weight, bundle in zip(smaller.weights, bundles):
            a += weight / bundle.sum() * bundle
        scores = X @ (a @ X)
        solution = evaluate(a, scores, signs, prices)
        crossed = ~near & ((signs * (scores + smaller.bias) < 1) != (margins < 0))
        if solution.is_within(tol) or not crossed.any():
            return solution
        near |= crossed
    return _on_all_rows(X, signs[None], prices, tol)[0]
