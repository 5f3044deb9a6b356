"""Norms of vectors and matrices. At the origin the gradient is 0, and a second derivative is NaN."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ..core.op import Array, Op, Operand, define
from ..core.rules import conj, total, unsqueeze
from .activations import as_inexact
from .complexes import squared_size
from .elementwise import astype, keep
from .matrices import as_matrices, undefined
from .operands import implements
from .reductions import Axes, as_axes, count, reduction


def _p_norm(x: Array, axes: Axes, keepdims: bool, p: float) -> Array:
    if p == 2:
        return np.sqrt(total(squared_size(x), axes, keepdims))
    return total(abs(x) ** p, axes, keepdims) ** (1 / p)


def _in_range(norm: Array, p: float) -> bool:
    """Whether the powers are known to have neither underflowed nor overflowed."""
    if isinstance(norm, Operand):
        return False
    power, limits = norm**p, np.finfo(norm.dtype)
    return bool(((power > limits.tiny / limits.eps) & (power < limits.max)).all())


def _p_norm_rule(g: Array, out: Array, x: Array, axes: Axes, keepdims: bool, p: float) -> Array:
    if x.size and not _in_range(out, p):  # the gradient does not depend on the scale of x
        scale = _extreme(abs(x), axes, True, p)
        x = x / (scale + (scale == 0))
        out = p_norm(x, axes, True, p)
    unit = x / unsqueeze(out + (out == 0), x, axes)
    return unsqueeze(g, x, axes) * conj(unit if p == 2 else np.sign(x) * abs(unit) ** (p - 1))


p_norm: Op = reduction("norm", _p_norm, _p_norm_rule, composite=True)

# A norm has a sharp tip at the origin. This leaves its value and gradient alone, and says that the gradient
# jumps there. Otherwise the slope of 0 would give `norm(x) ** 2` a curvature of 0.
tip = define(
    "tip",
    lambda x: x,
    lambda g, out, x: g + keep(undefined(x, True), x == 0),
    family="elementwise",
    composite=True,
)


def _extreme(x: Array, axes: Axes, keepdims: Any, order: float) -> Array:
    if order > 0 and not count(x, axes):
        return total(x, axes, keepdims)  # the norm of nothing is 0
    return (np.max if order > 0 else np.min)(x, axes, keepdims=keepdims)


@implements(np.linalg.vector_norm)
def _vector_norm(x: Any, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Array:
    x = as_inexact(x)
    axes, keepdims = as_axes(axis, x.ndim), bool(keepdims)
    if isinstance(ord, str):
        raise ValueError(f"ord={ord!r} is not a norm of vectors. Pass a number.")
    p = 2.0 if ord is None else float(ord)
    if p == 0:  # a count, which is flat
        return total(np.where(False, x.real, astype(x != 0, x.real.dtype)), axes, keepdims)
    if p == 1:
        return tip(total(abs(x), axes, keepdims))
    return tip(_extreme(abs(x), axes, keepdims, p) if np.isinf(p) else p_norm(x, axes, keepdims, p))


def _matrix_norm(x: Array, ord: Any, axes: Axes, keepdims: bool) -> Array:
    if ord in (None, "fro", "f"):
        return _vector_norm(x, axis=axes, keepdims=keepdims)
    x = x.transpose([*(axis for axis in range(x.ndim) if axis not in axes), *axes])
    if ord in ("nuc", 2, -2):
        sizes = np.linalg.svdvals(x)
    elif ord in (1, -1, np.inf, -np.inf):
        sizes = np.sum(abs(x), -2 if abs(ord) == 1 else -1)
    else:
        raise ValueError(f"ord={ord!r} is not a norm of matrices. Use 'fro', 'nuc', or +-1, +-2 or +-inf.")
    result = tip(np.sum(sizes, -1) if ord == "nuc" else _extreme(sizes, (sizes.ndim - 1,), False, ord))
    return np.expand_dims(result, axes) if keepdims else result


@implements(np.linalg.norm)
def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Array:
    x = as_inexact(x)
    axes = tuple(range(x.ndim)) if axis is None else normalize_axis_tuple(axis, x.ndim)
    if len(axes) == 1 or (axis is None and ord is None):
        return _vector_norm(x, axis=axes, keepdims=keepdims, ord=ord)
    if len(axes) != 2:
        raise ValueError(f"A norm is taken over one axis or two, not {len(axes)}. Use np.linalg.vector_norm.")
    return _matrix_norm(x, ord, axes, keepdims)


implements(np.linalg.matrix_norm)(lambda x, *, keepdims=False, ord="fro": _norm(x, ord, (-2, -1), keepdims))


@implements(np.linalg.cond)
def _cond(x: Any, p: Any = None) -> Array:
    """Infinite, with a gradient of NaN, where there is no ratio to take. A NaN in `x` gives NaN."""
    x, matrix = as_inexact(as_matrices(x)), (-2, -1)
    if 0 in x.shape[-2:]:
        raise np.linalg.LinAlgError("An empty matrix has no condition number.")
    missing, finite = np.any(np.isnan(x), matrix), np.all(np.isfinite(x), matrix)
    x = keep(x, np.isfinite(x))
    by_svd = p in (None, 2, -2)
    regular = finite & (np.any(x != 0, matrix) if by_svd else np.linalg.slogdet(x).sign != 0)
    # Unlike `where`, a product lets the NaN of the gradient through.
    x = x * regular[..., None, None] + np.eye(*x.shape[-2:], dtype=x.dtype) * ~regular[..., None, None]
    with np.errstate(all="ignore"):
        if by_svd:
            s = np.linalg.svdvals(x)
            ratio = s[..., -1] / s[..., 0] if p == -2 else s[..., 0] / s[..., -1]
        else:
            ratio = _norm(x, p, matrix) * _norm(np.linalg.inv(x), p, matrix)
    return undefined(ratio, ~regular) + astype(
        np.where(regular, 0, np.where(missing, np.nan, np.inf)), ratio.dtype
    )
