"""Determinants. `det` is a polynomial, so it has derivatives of every order at singular matrices too."""

from typing import Any

import numpy as np

from ..core.op import Array, Op, define
from ..core.rules import conj
from .elementwise import keep
from .inverses import inv
from .matrices import as_matrices, eye, result_class
from .operands import implements

SlogdetResult = result_class(np.linalg.slogdet)


def _product_of_others(x: Array) -> Array:
    """For each entry, the product of the rest of its row, with no division."""
    before, after = np.ones_like(x), np.ones_like(x)
    before[..., 1:], after[..., :-1] = np.cumprod(x[..., :-1], -1), np.cumprod(x[..., :0:-1], -1)[..., ::-1]
    return before * after


def _rotations(a: Array) -> tuple[Array, Array, Array, Array]:
    """The SVD with its rotations conjugated, and their determinant: NaN for a matrix that is not finite."""
    finite = np.isfinite(a).all((-2, -1), keepdims=True)
    u, s, vh = np.linalg.svd(np.where(finite, a, 0))
    return conj(u), s, conj(vh), np.where(finite, np.sign(np.linalg.det(u @ vh))[..., None, None], np.nan)


def _cofactors(a: Array) -> Array:
    with np.errstate(all="ignore"):
        size = np.asarray(np.linalg.det(a))[..., None, None]
        regular = abs(size) >= np.finfo(a.dtype).tiny
        result = size * np.linalg.inv(np.where(regular, a, eye(a.shape[-1]))).mT
    hard = ~(regular & np.isfinite(result)).all((-2, -1))
    if hard.any():
        u, s, vh, sign = _rotations(a[hard])
        result[hard] = sign * (u * _product_of_others(s)[..., None, :]) @ vh
    return result


def _cofactor_slope(a: Array, direction: Array) -> Array:
    """How the cofactors change as `a` moves in a direction."""
    u, s, vh, sign = _rotations(a)
    diagonal, inner = eye(a.shape[-1]), u.mT @ direction @ vh.mT
    rest = keep(_product_of_others(np.where(diagonal, 1, s[..., None, :])), ~diagonal)  # all but s[i], s[j]
    return sign * u @ (keep(rest @ inner.diagonal(0, -2, -1)[..., None], diagonal) - rest * inner.mT) @ vh


def _cofactor_curvature(g: Array, out: Array, a: Array, direction: Array) -> Array:
    """A determinant is linear in each row, so its slope is a sum of determinants with one row replaced."""
    row = eye(a.shape[-1])[..., None]
    replaced = np.where(row, direction[..., None, :, :], a[..., None, :, :])
    return np.sum(keep(cofactor_slope(replaced, keep(g[..., None, :, :], ~row)), ~row), -3)


cofactor_slope: Op = define(
    "cofactor_slope", _cofactor_slope, _cofactor_curvature, lambda g, out, a, direction: cofactor_slope(a, g)
)
cofactors = define("cofactors", _cofactors, lambda g, out, a: cofactor_slope(a, g))
det = define("det", np.linalg.det, lambda g, out, a: g[..., None, None] * cofactors(a))
implements(np.linalg.det)(lambda a: det(as_matrices(a)))


def _slogdet_rule(g: Array, out: Array, a: Array) -> Array:
    singular, g_log = (out[0] == 0)[..., None, None], g[1][..., None, None]
    if a.dtype.kind == "c":  # the sign turns by the imaginary part of the change in log(det(a))
        g_log = g_log + 1j * np.imag(g[0] * out[0])[..., None, None]
    inverse = inv(np.where(singular, eye(a.shape[-1]), a))
    return g_log * np.where(singular, np.nan, g_log.dtype.type(1)) * inverse.mT


slogdet = define("slogdet", lambda a: tuple(np.linalg.slogdet(a)), _slogdet_rule)


@implements(np.linalg.slogdet)
def _slogdet(a: Any) -> Any:
    sign, log = slogdet(as_matrices(a))
    # A real sign is flat, even where the log has no slope.
    return SlogdetResult(sign if sign.dtype.kind == "c" else np.sign(sign), log)
