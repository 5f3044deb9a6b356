"""Each metric as a function of two arrays of points. They broadcast, with coordinates on the last axis."""

from collections.abc import Callable

import numpy as np

from ...core.op import Array
from ...ops.matrices import over
from ...ops.norms import tip

type Metric = Callable[..., Array]


def _total(x: Array, w: Array) -> Array:
    return np.sum(x if w is None else x * w, -1)


def _root(x: Array, p: float = 2) -> Array:
    """The p-th root, with the derivatives that a norm has at zero."""
    return tip(np.where(x <= 0, 0, np.where(x <= 0, 1, x) ** (1 / p)))


def minkowski(u: Array, v: Array, p: float = 2, w: Array = None) -> Array:
    if p <= 0:
        raise ValueError(f"The Minkowski distance needs p > 0, but p={p}.")
    if w is None:
        return np.linalg.norm(u - v, p, -1)
    if p == np.inf:
        return np.linalg.norm(np.where(w > 0, u - v, 0), p, -1)
    return _root(_total(abs(u - v) ** p, w), p)


def euclidean(u: Array, v: Array, w: Array = None) -> Array:
    return minkowski(u, v) if w is None else _root(sqeuclidean(u, v, w))


def sqeuclidean(u: Array, v: Array, w: Array = None) -> Array:
    return _total((u - v) ** 2, w)


def cityblock(u: Array, v: Array, w: Array = None) -> Array:
    return _total(abs(u - v), w)


def chebyshev(u: Array, v: Array, w: Array = None) -> Array:
    return minkowski(u, v, np.inf, w)


def seuclidean(u: Array, v: Array, V: Array) -> Array:
    return euclidean(u, v, 1 / V)


def mahalanobis(u: Array, v: Array, VI: Array) -> Array:
    gap = u - v
    return _root(np.sum(gap @ VI * gap, -1))


def cosine(u: Array, v: Array, w: Array = None) -> Array:
    u, v = (x / np.sqrt(_total(x * x, w))[..., None] for x in (u, v))
    # This is 1 - u . v, but rounding cannot make it negative.
    return sqeuclidean(u, v, w) / 2


def correlation(u: Array, v: Array, w: Array = None) -> Array:
    weight = u.shape[-1] if w is None else np.sum(w)
    u, v = (x - _total(x, w)[..., None] / weight for x in (u, v))
    return cosine(u, v, w)


def canberra(u: Array, v: Array, w: Array = None) -> Array:
    size = abs(u) + abs(v)
    return _total(over(abs(u - v), size, size != 0), w)


def braycurtis(u: Array, v: Array, w: Array = None) -> Array:
    return _total(abs(u - v), w) / _total(abs(u + v), w)


METRICS: frozendict[str, Metric] = frozendict(
    minkowski=minkowski,
    euclidean=euclidean,
    sqeuclidean=sqeuclidean,
    cityblock=cityblock,
    chebyshev=chebyshev,
    seuclidean=seuclidean,
    mahalanobis=mahalanobis,
    cosine=cosine,
    correlation=correlation,
    canberra=canberra,
    braycurtis=braycurtis,
)
