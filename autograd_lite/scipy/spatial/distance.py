"""`scipy.spatial.distance` for Tensors. Other names, and calls on plain arrays, are SciPy's own."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.spatial import distance as _scipy

from ...core.op import Array, as_array
from ...ops.constants import require
from ...ops.elementwise import astype
from ...transforms.checkpoint import checkpoint
from .._routing import or_scipys, passing_on, real
from ._metrics import METRICS, Metric

__getattr__ = passing_on(_scipy)

_MOST_DIFFERENCES = 2**22  # that are held at once


def _points(x: Any, function: str) -> Array:
    if (x := real(x, function)).ndim != 2:
        raise ValueError(f"{function} needs a matrix with a point in each row, but got shape {x.shape}.")
    return astype(x, float)  # as SciPy does


def _metric(metric: Any, out: Any, options: dict[str, Any], *points: Array) -> Metric:
    if out is not None:
        raise TypeError("Distances written to `out` would lose their gradient. Use the returned array.")
    name = getattr(metric, "__name__", "") if callable(metric) else str(metric).lower()
    if name not in METRICS or (callable(metric) and metric is not getattr(_scipy, name)):
        raise ValueError(
            f"The metric {metric!r} has no derivative here. Use one of {', '.join(METRICS)}, or write "
            "yours with NumPy, on XA[:, None] and XB[None]."
        )
    options = {key: x if key == "p" else real(x, name) for key, x in options.items() if x is not None}
    if "w" in options:
        require(options["w"] >= 0, lambda: ValueError("The weights `w` must not be negative."))
    if name == "seuclidean" and "V" not in options:
        options["V"] = np.var(np.concatenate(points), 0, ddof=1)
    if name == "mahalanobis" and "VI" not in options:
        if len(rows := np.concatenate(points)) <= rows.shape[1]:
            raise ValueError(f"{len(rows)} points are too few to estimate their covariance. Pass `VI`.")
        options["VI"] = np.linalg.inv(np.atleast_2d(np.cov(rows.T)))
    return partial(METRICS[name], **options)


def _in_blocks(distances: Callable[[slice], Array], count: int, cost: int) -> Array:
    """Differences take far more memory than distances, so of many, only one block is held at a time."""
    if count <= (step := max(1, _MOST_DIFFERENCES // max(1, cost))):
        return distances(slice(None))
    return np.concatenate([checkpoint(distances)(slice(i, i + step)) for i in range(0, count, step)])


@or_scipys(_scipy)
def cdist(XA: Any, XB: Any, metric: Any = "euclidean", *, out: Any = None, **kwargs: Any) -> Array:
    """The distance from each row of `XA` to each row of `XB`. At distance 0 the gradient is 0."""
    a, b = _points(XA, "cdist"), _points(XB, "cdist")
    if a.shape[1] != b.shape[1]:
        raise ValueError(f"cdist needs points with equally many coordinates, not {a.shape} and {b.shape}.")
    between = _metric(metric, out, kwargs, a, b)
    return _in_blocks(lambda rows: between(a[rows, None], b), len(a), b.size)


@or_scipys(_scipy)
def pdist(X: Any, metric: Any = "euclidean", *, out: Any = None, **kwargs: Any) -> Array:
    """The distance between rows i and j, for each i < j."""
    x = _points(X, "pdist")
    between, (i, j) = _metric(metric, out, kwargs, x), np.triu_indices(len(x), 1)
    return _in_blocks(lambda pairs: between(x[i[pairs]], x[j[pairs]]), len(i), x.shape[1])


@or_scipys(_scipy)
def squareform(X: Any, force: str = "no", checks: bool = True) -> Array:
    """The result of `pdist` as a symmetric matrix, or the other way round."""
    x = as_array(X)
    if x.ndim == 1 and force.lower() != "tovector":
        if math.comb(math.isqrt(2 * len(x)) + 1, 2) != len(x):
            raise ValueError(f"squareform needs n * (n - 1) / 2 distances for n points, but got {len(x)}.")
        return np.concatenate([np.zeros(1, x.dtype), x])[_scipy.squareform(np.arange(1, len(x) + 1))]
    if x.ndim != 2 or x.shape[0] != x.shape[1] or force.lower() == "tomatrix":
        raise ValueError(
            f"squareform(force={force!r}) cannot convert shape {x.shape}. It turns a vector into a square "
            "matrix, or a square matrix into a vector."
        )
    if checks:
        complaint = "A matrix of distances is symmetric, with a diagonal of zeros. Or pass checks=False."
        require((x == x.T) & (np.diagonal(x) == 0), lambda: ValueError(complaint))
    return x[np.triu_indices(len(x), 1)]
