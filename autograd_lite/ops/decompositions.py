"""Cholesky, eigh, eig, SVD and QR.

Values that tie exactly share their gradient evenly, and a singular value has slope 0 at 0. A vector that
the matrix does not determine, such as one of a repeated value, has the derivative NaN.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..core.op import Array, define
from ..core.rules import conj
from .constants import require
from .elementwise import keep
from .matrices import (
    adjoint,
    as_matrices,
    eye,
    fold,
    lower,
    mirror,
    negligible,
    over,
    result_class,
    undefined,
)
from .operands import implements

EigResult, EighResult = map(result_class, (np.linalg.eig, np.linalg.eigh))
QRResult, SVDResult = map(result_class, (np.linalg.qr, np.linalg.svd))


def cholesky_rule(g: Array, out: Array, a: Array, solve: Callable[..., Array] = np.linalg.solve) -> Array:
    """`solve` is given only upper triangles, which SciPy's version can make use of."""
    inner = mirror(out.mT @ lower(g)) / 2
    return fold(solve(out.mT, adjoint(solve(out.mT, inner))))


cholesky = define("cholesky", np.linalg.cholesky, cholesky_rule)


@implements(np.linalg.cholesky)
def _cholesky(a: Any, *, upper: bool = False) -> Array:
    return cholesky(as_matrices(a).mT).mT.copy() if upper else cholesky(as_matrices(a))


def _gaps(values: Array) -> tuple[Array, Array]:
    """The table of values[j] - values[i], and where that is more than rounding error."""
    gaps = values[..., None, :] - values[..., None]
    return gaps, ~negligible(gaps, values[..., None, :])


def _repeats(values: Array) -> Array:
    """Which values repeat, as a mask for the columns that belong to them."""
    return np.any(~(_gaps(values)[1] | eye(values.shape[-1])), -2, keepdims=True)


def _shared_diagonal(g: Array, values: Array) -> Array:
    """`g` as a diagonal matrix, with equal values sharing evenly."""
    same = (values[..., None, :] == values[..., None]).astype(g.dtype)
    return keep((same @ g[..., None]) / np.sum(same, -1, keepdims=True), eye(g.shape[-1]))


def _depends_on_phase() -> Exception:
    return ValueError(
        "The result depends on the phase of a complex eigenvector or singular vector. That phase is "
        "arbitrary, so there is no gradient. Use what it cancels from, such as abs(v) or v @ v.conj().T."
    )


def _require_any_phase(*pairs: tuple[Array, Array]) -> None:
    """Each pair is complex vectors and their `g`. Turning all their i-th columns must change nothing."""
    twist = sum(np.sum(vectors * g, -2).imag for vectors, g in pairs)
    size = sum(np.sum(abs(g), (-2, -1))[..., None] for _, g in pairs)
    require(~(abs(twist) > (1 + size) * float(np.finfo(pairs[0][0].dtype).eps) ** (1 / 3)), _depends_on_phase)


# Symmetric and Hermitian matrices


def _eigh_factors(values: Array, vectors: Array) -> Any:
    return EighResult(values, undefined(vectors, _repeats(values)))


def _eigh_rule(g: Array, out: Array, a: Array, triangle: str) -> Array:
    (values, vectors), (g_values, g_vectors) = _eigh_factors(*out), g
    if a.dtype.kind == "c":
        _require_any_phase((vectors, g_vectors))
    turn = over(vectors.mT @ g_vectors, *_gaps(values))
    gradient = fold(conj(vectors) @ (turn + _shared_diagonal(g_values, values)) @ vectors.mT)
    return gradient if triangle.upper() == "L" else adjoint(gradient)


eigh = define("eigh", lambda a, triangle: tuple(np.linalg.eigh(a, triangle)), _eigh_rule)
implements(np.linalg.eigh)(lambda a, UPLO="L": _eigh_factors(*eigh(as_matrices(a), UPLO)))
implements(np.linalg.eigvalsh)(lambda a, UPLO="L": eigh(as_matrices(a), UPLO)[0])


# Any square matrix


def _unscaled(g: Array, vectors: Array) -> Array:
    """`g` from before LAPACK scaled each vector to length 1, and made its largest entry real."""
    along = np.sum(g * vectors, -2, keepdims=True)
    is_largest = np.arange(g.shape[-1])[:, None] == np.argmax(abs(vectors.real), -2, keepdims=True)
    return g - along.real * conj(vectors) - 1j * over(along.imag, vectors.real, is_largest)


def _eig_rule(g: Array, out: Array, a: Array) -> Array:
    if not a.size:
        return g[1]
    values, vectors = out[0], undefined(out[1], _repeats(out[0]))
    turn = over(vectors.mT @ _unscaled(g[1], vectors), *_gaps(values))
    # A matrix with too few independent eigenvectors is a branch point of its eigenvalues.
    singular = (np.linalg.slogdet(vectors).sign == 0)[..., None, None]
    inverse = np.linalg.inv(np.where(singular, eye(a.shape[-1]), vectors))
    defective = singular | np.any(abs(inverse) > 0.01 / np.finfo(values.dtype).eps, (-2, -1), keepdims=True)
    gradient = inverse.mT @ (turn + _shared_diagonal(g[0], values)) @ vectors.mT
    return gradient * np.where(defective, np.nan, gradient.dtype.type(1))


eig = define("eig", lambda a: tuple(np.linalg.eig(a)), _eig_rule)
implements(np.linalg.eigvals)(lambda a: eig(as_matrices(a))[0])


@implements(np.linalg.eig)
def _eig(a: Any) -> Any:
    values, vectors = eig(as_matrices(a))
    return EigResult(values, undefined(vectors, _repeats(values)))


# Singular values


def _svd_factors(u: Array, s: Array, vh: Array) -> tuple[Array, Array, Array]:
    """U, s and V, with no derivative for the vectors that the matrix does not determine."""
    repeats, vanishes = _repeats(s), negligible(s, s)[..., None, :]

    def longer(vectors: Array) -> Array:
        mask, extra = repeats | vanishes, vectors.shape[-1] - s.shape[-1]
        if extra:  # the columns that fill out the basis are arbitrary, unless there is room for only one
            arbitrary = np.any(vanishes, -1, keepdims=True) | np.full(extra, extra > 1)
            mask = np.concatenate([mask, arbitrary], -1)
        return undefined(vectors, mask)

    if u.shape[-2] >= vh.shape[-1]:
        return longer(u), s, undefined(vh.mT, repeats)
    return undefined(u, repeats), s, longer(vh.mT)


def _svd_rule(g: Array, out: Array, a: Array, full: bool) -> Array:
    (u, s, v), (gu, gs, gvh) = _svd_factors(*out), g
    k, row, gv = s.shape[-1], s[..., None, :], adjoint(gvh)
    if a.dtype.kind == "c":
        _require_any_phase((u[..., :k], gu[..., :k]), (conj(v[..., :k]), gv[..., :k]))
        _require_any_phase((u[..., k:], gu[..., k:]))
        _require_any_phase((conj(v[..., k:]), gv[..., k:]))

    def side(q: Array, gq: Array) -> tuple[Array, Array, Array]:
        """The first k vectors, how they turn among themselves, and how they tilt out of their span."""
        basis, g_basis = q[..., :k], gq[..., :k]
        within = adjoint(basis) @ g_basis
        tilt = g_basis - basis @ within
        if q.shape[-1] == k + 1:
            tilt = tilt - q[..., k:] @ (adjoint(gq[..., k:]) @ basis)
        elif q.shape[-1] > k:
            tilt = tilt + 0 * np.sum(
                gq[..., k:], (-2, -1), keepdims=True
            )  # carries their NaN, if they were used
        return basis, within - adjoint(within), over(tilt, row, ~negligible(row, row) & (q.shape[-2] > k))

    (u, turn_u, tilt_u), (v, turn_v, tilt_v) = side(conj(u), gu), side(v, gv)
    gaps, distinct = _gaps(s)
    # On the diagonal, a complex pair of vectors can turn against each other in phase.
    opposed = distinct | (eye(k) & ~negligible(row, row)) if a.dtype.kind == "c" else distinct
    turn = over(turn_u + turn_v, gaps, distinct) + over(turn_u - turn_v, row + row.mT, opposed)
    return (u @ (turn / 2 + _shared_diagonal(gs * (s != 0), s)) + tilt_u) @ adjoint(v) + u @ adjoint(tilt_v)


svd = define("svd", lambda a, full: tuple(np.linalg.svd(a, full)), _svd_rule)


@implements(np.linalg.svd)
def _svd(a: Any, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False) -> Any:
    a = as_matrices(a)
    if hermitian:
        values, vectors = _eigh_factors(*eigh(a, "L"))
        if not compute_uv:
            return np.sort(abs(values))[..., ::-1]
        order = np.argsort(abs(values))[..., ::-1]
        values, u = (
            np.take_along_axis(values, order, -1),
            np.take_along_axis(vectors, order[..., None, :], -1),
        )
        negative = np.signbit(values)
        vh = adjoint(np.where(negative[..., None, :], -u, u))
        return SVDResult(u, np.where(negative, -values, values), vh)
    if not compute_uv:
        return svd(a, False)[1]
    u, s, v = _svd_factors(*svd(a, bool(full_matrices)))
    return SVDResult(u, s, v.mT)


implements(np.linalg.svdvals)(lambda x: _svd(x, compute_uv=False))


# QR of a square or tall matrix


def _qr_rule(g: Array, out: Array, a: Array) -> Array:
    (q, r), gq, gr, n = map(conj, out), g[0], lower(g[1].mT).mT, a.shape[-1]
    pivots = np.sum(keep(r, eye(n)), -1)
    deficient = np.any(negligible(pivots, pivots), -1)[..., None, None]
    inner = gq + q @ mirror(r @ adjoint(gr) - adjoint(gq) @ q)
    gradient = adjoint(np.linalg.solve(np.where(deficient, eye(n), r), adjoint(inner)))
    return gradient * np.where(deficient, np.nan, gq.dtype.type(1))


qr = define("qr", lambda a: tuple(np.linalg.qr(a)), _qr_rule)


@implements(np.linalg.qr)
def _qr(a: Any, mode: str = "reduced") -> Any:
    a = as_matrices(a)
    m, n = a.shape[-2:]
    if mode not in ("reduced", "r") and (mode != "complete" or m > n):
        raise ValueError(f"qr(mode={mode!r}) has no gradient for shape {a.shape}. Use 'reduced' or 'r'.")
    q, r = qr(a[..., :m])
    if n > m:
        r = np.concatenate([r, adjoint(q) @ a[..., m:]], -1)
    return r if mode == "r" else QRResult(q, r)
