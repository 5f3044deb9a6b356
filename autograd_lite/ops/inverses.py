"""Solving linear systems, exactly or by least squares."""

import math
import operator
from typing import Any

import numpy as np

from ..core.op import Array, Op, Operand, as_array, define
from ..core.rules import conj
from .activations import as_inexact
from .complexes import squared_size
from .constants import require
from .elementwise import astype
from .matrices import adjoint, as_matrices, mirror, over
from .operands import implements

_UNSET = sentinel("_UNSET")  # `rtol=None` has a meaning of its own

inv = define("inv", np.linalg.inv, lambda g, out, a: -(out.mT @ g @ out.mT))
solve: Op = define(
    "solve",
    np.linalg.solve,
    lambda g, out, a, b: -solve(a.mT, g) @ out.mT,
    lambda g, out, a, b: solve(a.mT, g),
)
implements(np.linalg.inv)(lambda a: inv(as_matrices(a)))


@implements(np.linalg.solve)
def _solve(a: Any, b: Any) -> Array:
    a, b = as_matrices(a), as_array(b)
    return solve(a, b[:, None])[..., 0] if b.ndim == 1 else solve(a, b)


@implements(np.linalg.tensorinv)
def _tensorinv(a: Array, ind: int = 2) -> Array:
    if ind <= 0:
        raise ValueError(f"tensorinv needs a positive number of leading axes, but ind={ind}.")
    return inv(a.reshape(math.prod(a.shape[ind:]), -1)).reshape(a.shape[ind:] + a.shape[:ind])


@implements(np.linalg.tensorsolve)
def _tensorsolve(a: Any, b: Any, axes: Any = None) -> Array:
    a, b = as_array(a), as_array(b)
    if axes is not None:
        a = np.moveaxis(a, axes, range(-len(axes), 0))
    shape = a.shape[b.ndim - a.ndim :]
    if a.size != (size := math.prod(shape)) ** 2:
        raise np.linalg.LinAlgError(
            f"tensorsolve needs as many equations as unknowns, but got shapes {a.shape} and {b.shape}."
        )
    return _solve(a.reshape(size, size), b.ravel()).reshape(shape)


@implements(np.linalg.matrix_power)
def _matrix_power(a: Any, n: int) -> Array:
    a, n = as_matrices(a), operator.index(n)
    if a.shape[-2] != a.shape[-1]:
        raise np.linalg.LinAlgError(f"Only a square matrix has powers, but this has shape {a.shape}.")
    if n <= 0:
        return _matrix_power(inv(a), -n) if n else np.where(False, a, np.eye(a.shape[-1], dtype=a.dtype))
    if n == 1:
        return a
    half = _matrix_power(a, n // 2)
    return half @ half @ a if n % 2 else half @ half


def _pinv_rule(g: Array, out: Array, a: Array, cutoff: Array, truncates: bool) -> Array:
    """The derivative among matrices of the same rank. `a` is square or tall, so no product outgrows it."""
    a, out, out_h, g_h = conj(a), conj(out), out.mT, adjoint(g)
    left, right = g_h @ (out @ out_h), out_h @ (out @ g_h)
    gradient = (left - a @ (out @ left)) + (right - right @ (out @ a)) - out_h @ (g @ out_h)
    if not truncates:
        return gradient
    # The singular values that were cut off need not be zero, and then they pull on the vectors that stay.
    u, s, vh = np.linalg.svd(a, full_matrices=False)
    stays = s > cutoff[..., None] * s[..., :1]
    kept, cut, pairs = s[..., None], s[..., None, :], stays[..., None] & ~stays[..., None, :]
    ratio = over(cut, kept, pairs)
    pull, inner = over(ratio, kept**2 - cut**2, pairs), vh @ g @ u
    return gradient + u @ ((pull + pull.mT) * (inner + (ratio + ratio.mT) * adjoint(inner))) @ vh


pinv = define("pinv", lambda a, cutoff, truncates: np.linalg.pinv(a, cutoff), _pinv_rule)


def _pseudoinverse(a: Array, cutoff: Any, default: float) -> Array:
    settings = as_array(default if cutoff is None else cutoff), cutoff is not None
    return pinv(a, *settings) if a.shape[-2] >= a.shape[-1] else pinv(a.mT, *settings).mT.copy()


@implements(np.linalg.pinv)
def _pinv(a: Any, rcond: Any = None, hermitian: bool = False, *, rtol: Any = _UNSET) -> Array:
    a = as_inexact(as_matrices(a))
    if rcond is not None and rtol is not _UNSET:
        raise ValueError("pinv takes `rcond` or `rtol`, not both.")
    default = max(a.shape[-2:]) * float(np.finfo(a.dtype).eps) if rtol is None else 1e-15
    return _pseudoinverse(mirror(a) if hermitian else a, rcond if rtol is _UNSET else rtol, default)


def _deficient() -> Exception:
    return np.linalg.LinAlgError(
        "Under jit, lstsq needs independent columns, or its residuals would change shape. Use pinv(a) @ b."
    )


@implements(np.linalg.lstsq)
def _lstsq(a: Any, b: Any, rcond: float | None = None) -> tuple[Array, Array, Array, Array]:
    """For a tall matrix the shape of the residuals depends on the rank, so `jit` needs full rank."""
    a, b = as_inexact(a), as_inexact(b)
    if a.ndim != 2 or b.ndim not in (1, 2) or len(a) != len(b):
        raise np.linalg.LinAlgError(
            f"lstsq needs shapes (m, n) and (m,) or (m, k), not {a.shape}, {b.shape}."
        )
    dtype, eps = np.result_type(a.dtype, b.dtype), float(np.finfo(float).eps)
    a, b = (astype(x, complex if dtype.kind == "c" else float) for x in (a, b))  # as NumPy does
    cutoff = eps * max(a.shape) if rcond is None else rcond if 0 < rcond < 1 else eps / 2
    x, s = (
        _pseudoinverse(a, cutoff if cutoff > eps * max(a.shape) else None, cutoff) @ b,
        np.linalg.svdvals(a),
    )
    rank = np.sum(s > cutoff * s[:1], dtype=np.int32)
    residuals: Array = np.zeros(0)
    full = rank == a.shape[1]
    if len(a) > a.shape[1] and (isinstance(full, Operand) or full):  # under `jit`, shapes are fixed
        require(full, _deficient)
        residuals = np.sum(squared_size(b - a @ x), 0).reshape(-1)
    real_dtype = np.finfo(dtype).dtype
    return astype(x, dtype), astype(residuals, real_dtype), rank, astype(s, real_dtype)
