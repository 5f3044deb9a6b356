"""The estimators on Dask arrays. Only sums over the rows come to this process."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from sklearn.utils import check_X_y

from autograd_lite.extend import Array

from ..modules.module import Module
from ..training.batches import Batch, check_lengths
from ..training.chunks import as_dask, combined, compute, da, delayed, each_chunk
from ..training.costs import Loss
from ..training.objectives import objective
from ..training.storage import first_rows, in_memory
from .inputs import check_labels, row_weights, rows_to_fit
from .newton import Outcome
from .whitening import whitening_directions

_MOST_WHITENED = 1000  # columns. More are only scaled, since whitening takes a matrix of their square
_AIM, _ENOUGH = 1e-9, 1e-6  # the gradient's size as a share of the first. Rounding may stop short of the aim


def chunked_rows(estimator: Any, X: Any, y: Any, sample_weight: Any, **options: bool) -> Batch:
    """X in float64, y and the weights, checked and cut into the same chunks."""
    names, X = getattr(X, "columns", None), as_dask(X)
    if y is None:
        raise ValueError("y is missing. Pass the targets.")
    if hasattr(X._meta, "tocsr"):
        raise TypeError("An estimator takes only dense chunks. Use nn.fit or nn.objective for sparse ones.")
    if sample_weight is None or np.isscalar(sample_weight):
        weight = row_weights(sample_weight, 1)[0]
        sample_weight = da.full(len(X), weight, chunks=X.chunks[:1])
    y, weights = as_dask(y, X), as_dask(sample_weight, X).astype(float)
    check_lengths(X, y, weights)
    if weights.ndim != 1:
        raise ValueError(f"sample_weight needs one number a row, shape {(len(X),)}, not {weights.shape}.")
    rows_to_fit(estimator, first_rows(X), first_rows(y), **options)  # notes the number of columns
    if names is not None and all(isinstance(name, str) for name in names):
        estimator.feature_names_in_ = np.asarray(names, object)
    combined(lambda _: None, each_chunk(partial(_check_chunk, **options), X, y, weights))
    return X.astype(float), y if options else y.reshape(len(y)), weights


def _check_chunk(X: Array, y: Array, weights: Array, **options: bool) -> None:
    check_X_y(X, y, **options)
    row_weights(weights, len(X))


def class_totals(y: Array, weights: Array) -> tuple[Array, Array]:
    """The distinct labels in sorted order, and the weight of each one's rows."""
    totals = combined(_merged, each_chunk(_totals, y, weights))
    classes = sorted(totals)
    return np.array(classes, y.dtype), np.array([totals[label] for label in classes])


def _totals(y: Array, weights: Array) -> dict[Any, float]:
    if y.dtype.kind == "f":
        check_labels(y)
    classes, labels = np.unique(y, return_inverse=True)
    return dict(zip(classes.tolist(), np.bincount(labels, weights)))


def _merged(totals: Sequence[dict[Any, float]]) -> dict[Any, float]:
    merged: Counter[Any] = Counter()
    for each in totals:
        merged.update(each)
    return dict(merged)


def looked_up(y: Array, keys: Array, values: Array) -> Array:
    """Each label's value, from sorted keys that hold them all."""
    return y.map_blocks(lambda labels: values[keys.searchsorted(labels)], meta=values[:0])


def rows_where(mask: Array, X: Array, y: Array, weights: Array) -> Batch:
    """These rows of each array, in chunks of known size."""
    sizes = compute(*map(delayed(np.count_nonzero), mask.to_delayed(optimize_graph=False)))
    kept = (
        column.map_blocks(
            lambda part, mask: part[mask.ravel()],
            mask.reshape(-1, *[1] * (column.ndim - 1)),
            chunks=(sizes, *column.chunks[1:]),
            meta=column._meta,
        )
        for column in (X, y, weights)
    )
    X, y, weights = (column.rechunk({0: tuple(filter(None, sizes))}) for column in kept)
    return X, y, weights


def by_chunks(function: Callable[[Array], Array], X: Any) -> Array:
    """The function's results for each chunk of rows, as one NumPy array."""
    if hasattr(X, "columns"):  # a DataFrame's parts keep their names, which the estimator checks
        unless_empty = delayed(lambda part: function(part) if len(part) else None)
        return np.concatenate(
            [each for each in compute(*map(unless_empty, X.to_delayed())) if each is not None]
        )
    return np.concatenate(compute(*each_chunk(function, as_dask(X))))


def cost_of(model: Module, X: Array, y: Array, weights: Array, loss: Loss | None, lam: float) -> float:
    """The cost of all rows."""
    problem = objective(model, X, y, loss, lam=lam, sample_weight=weights)
    return problem.fun(problem.x0)[0]


def minimised(
    model: Any, X: Array, y: Array, weights: Array, loss: Loss | None, lam: float, max_iter: int
) -> tuple[float, int, Outcome]:
    """Put the optimum into a linear model by L-BFGS. Gives the cost, the steps, and why they ended.

    Each step is a pass over the cluster, so it moves in whitened coordinates, where few are needed.
    """
    total, least, centre = map(in_memory, (weights.sum(), weights.min(), weights @ X / weights.sum()))
    basis = _basis(X, weights, centre, lam) * total**0.5  # the cost is a mean, not a sum
    problem = objective(model, X - centre, y, loss, lam=lam, sample_weight=weights)
    outputs = len(model.bias)

    def parameters(u: Array) -> Array:
        return np.append((basis @ u[outputs:].reshape(-1, outputs)).T, u[:outputs])

    def fun(u: Array) -> tuple[float, Array]:
        cost, slope = problem.fun(parameters(u))
        return cost, np.append(slope[-outputs:], basis.T @ slope[:-outputs].reshape(outputs, -1).T)

    start = np.zeros((basis.shape[1] + 1) * outputs)
    size = abs(fun(start)[1]).max() or 1.0
    unit = 1.0 if loss is None else size  # L-BFGS-B's first step has length 1, and targets may have any units

    def scaled(u: Array) -> tuple[float, Array]:
        cost, slope = fun(u * unit)
        return cost / unit**2, slope / unit

    options = {"maxiter": max_iter, "gtol": _AIM * size / unit, "ftol": 1e-15, "maxcor": 30}
    result = minimize(scaled, start, jac=True, method="L-BFGS-B", options=options)
    problem.load(parameters(result.x * unit))
    model.bias.data -= model.weight.numpy() @ centre
    cost, steps = result.fun * unit**2, max(1, result.nit)
    if loss is None and not lam and cost * total < 1e-3 * least:  # every row is on its own side
        return cost, steps, "separable"
    return cost, steps, "converged" if abs(result.jac).max() * unit <= _ENOUGH * size else "unfinished"


def _basis(X: Array, weights: Array, centre: Array, lam: float) -> Array:
    """Directions for the weights, as columns, in which the cost curves about equally."""
    varies = in_memory(X.min(axis=0) != X.max(axis=0))
    rows = (X - centre) * varies * np.sqrt(weights)[:, None]
    if X.shape[1] > _MOST_WHITENED:
        return sparse.diags_array(varies / np.sqrt(in_memory((rows**2).sum(axis=0)) + lam + ~varies))
    # A QR factor has the same products of columns as its rows, and so has that of several stacked.
    triangle = partial(np.linalg.qr, mode="r")
    factor = combined(lambda factors: triangle(np.vstack(factors)), each_chunk(triangle, rows))
    directions = whitening_directions(factor[:, varies], lam, len(X))[0]
    basis = np.zeros((X.shape[1], directions.shape[1]))
    basis[varies] = directions
    return basis
