"""Products of arrays. All but convolution are `matmul` or `*` between rearranged inputs."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ..core.op import Array, Op, as_array, define
from ..core.rules import conj
from .constants import deprecated
from .linalg import matmul
from .operands import implements


@implements(np.tensordot, np.linalg.tensordot)
def tensordot(a: Any, b: Any, axes: Any = 2) -> Array:
    a, b = as_array(a), as_array(b)
    left, right = axes if np.iterable(axes) else (range(-axes, 0), range(axes))
    left, right = normalize_axis_tuple(left, a.ndim), normalize_axis_tuple(right, b.ndim)
    if [a.shape[i] for i in left] != [b.shape[i] for i in right]:
        raise ValueError(f"Axes {left} of shape {a.shape} and {right} of shape {b.shape} differ in length.")
    a = a.transpose([*(i for i in range(a.ndim) if i not in left), *left])
    b = b.transpose([*right, *(i for i in range(b.ndim) if i not in right)])
    rows, shared, columns = a.shape[: a.ndim - len(left)], b.shape[: len(left)], b.shape[len(left) :]
    m, k, n = map(math.prod, (rows, shared, columns))
    return matmul(a.reshape(m, k), b.reshape(k, n)).reshape(rows + columns)


@implements(np.dot)
def _dot(a: Any, b: Any) -> Array:
    a, b = as_array(a), as_array(b)
    if not (a.ndim and b.ndim):
        return (a * b).copy()
    if a.ndim >= 2 and b.ndim > 2:
        deprecated(
            "numpy.dot with a.ndim >= 2 and b.ndim > 2 is deprecated. Use np.tensordot(a, b, (-1, -2))."
        )
    return matmul(a, b) if b.ndim <= 2 else tensordot(a, b, (-1, -2))


@implements(np.inner)
def _inner(a: Any, b: Any) -> Array:
    a, b = as_array(a), as_array(b)
    return tensordot(a, b, (-1, -1))[()] if a.ndim and b.ndim else a * b


@implements(np.vecdot, (np.vecdot, "__call__"), np.linalg.vecdot)
def _vecdot(a: Any, b: Any, axis: int = -1, keepdims: bool = False) -> Array:
    a, b = np.moveaxis(as_array(a), axis, -1), np.moveaxis(as_array(b), axis, -1)
    result = matmul(conj(a)[..., None, :], b[..., None])[..., 0, 0][()]
    return np.expand_dims(result, axis) if keepdims else result


implements(np.matvec)(lambda a, b: matmul(as_array(a), as_array(b)[..., None])[..., 0])
implements(np.vecmat)(lambda a, b: matmul(np.conj(as_array(a))[..., None, :], as_array(b))[..., 0, :])
implements(np.vdot)(lambda a, b: matmul(conj(as_array(a)).ravel(), as_array(b).ravel()))
implements(np.outer)(lambda a, b: as_array(a).reshape(-1, 1) * as_array(b).ravel())
implements(np.linalg.matmul)(lambda a, b: matmul(as_array(a), as_array(b)))


@implements(np.linalg.outer)
def _outer(x1: Any, x2: Any, /) -> Array:
    x1, x2 = as_array(x1), as_array(x2)
    if x1.ndim != 1 or x2.ndim != 1:
        raise ValueError(f"linalg.outer takes two vectors, not shapes {x1.shape} and {x2.shape}.")
    return x1[:, None] * x2


@implements(np.kron)
def _kron(a: Any, b: Any) -> Array:
    a, b = as_array(a), as_array(b)
    left, right = (1,) * (b.ndim - a.ndim) + a.shape, (1,) * (a.ndim - b.ndim) + b.shape
    axes = [axis for i in range(len(left)) for axis in (i, len(left) + i)]
    if a.size > b.size:  # NumPy is fastest with the longer factor innermost
        pairs = np.outer(b, a).reshape(right + left)
        blocks = pairs.transpose([(axis + len(left)) % len(axes) for axis in axes])
    else:
        blocks = np.outer(a, b).reshape(left + right).transpose(axes)
    return blocks.reshape([m * n for m, n in zip(left, right)])


@implements(np.cross, np.linalg.cross)
def _cross(a: Any, b: Any, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: Any = None) -> Array:
    if axis is not None:
        axisa = axisb = axisc = axis
    u, v = list(np.moveaxis(as_array(a), axisa, 0)), list(np.moveaxis(as_array(b), axisb, 0))
    if len(u) != 3 or len(v) != 3:
        raise ValueError(f"A cross product needs vectors of length 3, not {len(u)} and {len(v)}.")
    product = np.stack([u[i] * v[j] - u[j] * v[i] for i, j in ((1, 2), (2, 0), (0, 1))], -1)
    return np.moveaxis(product, -1, axisc)


@implements(np.linalg.multi_dot)
def _multi_dot(arrays: Any) -> Array:
    chain = [as_array(a) for a in arrays]
    if len(chain) == 2:
        return _dot(*chain)
    if (
        len(chain) < 2
        or any(a.ndim != 2 for a in chain[1:-1])
        or not {chain[0].ndim, chain[-1].ndim} <= {1, 2}
    ):
        raise np.linalg.LinAlgError("multi_dot needs two or more matrices. Only the ends may be vectors.")
    while len(chain) > 1:  # the pair that shrinks most goes first
        growth = [math.prod(a.shape[:-1] + b.shape[1:]) - a.size - b.size for a, b in zip(chain, chain[1:])]
        i = growth.index(min(growth))
        chain[i : i + 2] = [matmul(chain[i], chain[i + 1])]
    return chain[0]


def _convolve_rule(g: Array, out: Array, a: Array, v: Array, mode: str) -> Array:
    return convolve(g, v[::-1], "full" if mode == "valid" and len(a) > len(v) else "valid")


convolve: Op = define(
    "convolve", np.convolve, _convolve_rule, lambda g, out, a, v, mode: _convolve_rule(g, out, v, a, mode)
)


def _slide(a: Array, v: Array, mode: str, leans_right: bool = False) -> Array:
    if mode != "same":
        return convolve(a, v, mode)
    start = (min(a.size, v.size) - (not leans_right)) // 2
    return convolve(a, v, "full")[start : start + max(a.size, v.size)]


@implements(np.convolve)
def _convolve(a: Any, v: Any, mode: str = "full") -> Array:
    a, v = as_array(a), as_array(v)
    return _slide(a if a.ndim else a[None], v if v.ndim else v[None], mode)


@implements(np.correlate)
def _correlate(a: Any, v: Any, mode: str = "valid") -> Array:
    a, v = as_array(a), as_array(v)
    return _slide(a, conj(v)[::-1], mode, leans_right=v.size > a.size)
