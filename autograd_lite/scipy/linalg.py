"""`scipy.linalg` for Tensors. Other names, and calls on plain arrays, are SciPy's own.

The `overwrite_*` arguments only permit a write, so they are accepted and nothing is written.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import linalg as _scipy

from ..core.op import Array
from ..core.rules import conj
from ..ops import matrices
from ..ops.activations import as_inexact
from ..ops.elementwise import keep
from ..ops.matrices import adjoint
from . import _matrix_ops as ops
from ._routing import or_scipys, passing_on

__getattr__ = passing_on(_scipy)

_HERMITIAN = ("her", "hermitian", "pos", "positive definite")
_HALF_WIDTHS = frozendict(diagonal=0, tridiagonal=1)


def _square(a: Any, function: str) -> Array:
    a = np.atleast_2d(as_inexact(a))
    if a.shape[-2] != a.shape[-1]:
        raise ValueError(f"{function} needs a square matrix or a stack of them, but got shape {a.shape}.")
    return a


def _hermitian(a: Array, lower: bool) -> Array:
    return matrices.mirror(a if lower else adjoint(a))


def _for_columns(solver: Callable[[Array], Array], b: Any) -> Array:
    """The operations take matrices, so a vector goes in as one column."""
    b = np.atleast_1d(as_inexact(b))
    return solver(b[:, None])[..., 0] if b.ndim == 1 else solver(b)


# Linear systems


@or_scipys(_scipy)
def solve(
    a: Any,
    b: Any,
    lower: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    assume_a: str | None = None,
    transposed: bool = False,
) -> Array:
    """The x with `a @ x == b`. Entries that `assume_a` leaves unread have a gradient of zero."""
    a = _square(a, "solve")
    if assume_a in ("lower triangular", "upper triangular"):
        return solve_triangular(a, b, int(transposed), assume_a[0] == "l", check_finite=check_finite)
    if assume_a in _HERMITIAN:
        a = _hermitian(a, lower)
    elif assume_a in ("sym", "symmetric"):
        a = np.where(np.tri(a.shape[-1], dtype=bool) == bool(lower), a, a.mT)
    elif assume_a in _HALF_WIDTHS:
        places = np.arange(a.shape[-1])
        a = keep(a, abs(places - places[:, None]) <= _HALF_WIDTHS[assume_a])
    a = a.mT if transposed else a
    return _for_columns(lambda b: ops.structured_solve(a, b, assume_a, check_finite), b)


@or_scipys(_scipy)
def solve_triangular(
    a: Any,
    b: Any,
    trans: int | str = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Array:
    """The x with `a @ x == b`, from one triangle of `a`."""
    if trans not in (0, 1, 2, "N", "T", "C"):
        raise ValueError(f"trans={trans!r} is not known. Pass 0 or 'N' for a, and 1 or 'T' for a.T.")
    a, flips = _square(a, "solve_triangular"), trans not in (0, "N")
    settings = bool(lower) != flips, bool(unit_diagonal), check_finite
    a = adjoint(a) if trans in (2, "C") else a.mT if flips else a
    return _for_columns(lambda b: ops.triangular_solve(a, b, *settings), b)


@or_scipys(_scipy)
def solve_banded(
    l_and_u: tuple[int, int],
    ab: Any,
    b: Any,
    overwrite_ab: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Array:
    """The x with `a @ x == b`, where `ab[u + i - j, j] == a[i, j]`. The full matrix is never formed."""
    ab, (below, above) = as_inexact(ab), map(int, l_and_u)
    return _for_columns(lambda b: ops.banded_solve(ab, b, below, above, check_finite), b)


@or_scipys(_scipy)
def solve_sylvester(a: Any, b: Any, q: Any) -> Array:
    """The x with `a @ x + x @ b == q`."""
    name = "solve_sylvester"
    return ops.sylvester(_square(a, name), _square(b, name), as_inexact(q))


@or_scipys(_scipy)
def solve_continuous_lyapunov(a: Any, q: Any) -> Array:
    """The x with `a @ x + x @ a.conj().T == q`."""
    a = _square(a, "solve_continuous_lyapunov")
    return solve_sylvester(a, adjoint(a), q)


@or_scipys(_scipy)
def cholesky(a: Any, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True) -> Array:
    """The upper factor U with `U.conj().T @ U == a`, or the lower one. It reads the same triangle of `a`."""
    a = _square(a, "cholesky")
    return ops.lower_cholesky(a, check_finite) if lower else ops.lower_cholesky(a.mT, check_finite).mT


@or_scipys(_scipy)
def cho_factor(
    a: Any, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> tuple[Array, bool]:
    """What `cho_solve` takes. The other triangle, which SciPy leaves unspecified, is zero."""
    return cholesky(a, lower, check_finite=check_finite), lower


@or_scipys(_scipy)
def cho_solve(
    c_and_lower: tuple[Any, Any], b: Any, overwrite_b: bool = False, check_finite: bool = True
) -> Array:
    """The x with `a @ x == b`, given `cho_factor(a)`."""
    c, lower = c_and_lower
    if np.any(lower) != np.all(lower):  # SciPy's cho_factor gives a flag for each matrix of a stack
        raise ValueError("This stack has both lower and upper factors. Transpose those of one kind.")
    c = _square(c, "cho_solve") if np.all(lower) else adjoint(_square(c, "cho_solve"))

    def both_triangles(b: Array) -> Array:
        half = ops.triangular_solve(c, b, True, False, check_finite)
        return ops.triangular_solve(adjoint(c), half, False, False, False)

    return _for_columns(both_triangles, b)


# Functions of a matrix


@or_scipys(_scipy)
def expm(A: Any) -> Array:
    """The matrix exponential."""
    return ops.exponential(_square(A, "expm"))


@or_scipys(_scipy)
def sqrtm(A: Any) -> Array:
    """The principal square root, which must be real if `A` is. It has no derivative at a singular matrix."""
    return ops.square_root(_square(A, "sqrtm"))


# Special matrices


@or_scipys(_scipy)
def block_diag(*arrs: Any) -> Array:
    """A matrix with these blocks along its diagonal."""
    blocks = [np.atleast_2d(as_inexact(x)) for x in arrs]
    stack = np.broadcast_shapes(*(x.shape[:-2] for x in blocks))
    rows, before, width = [], 0, sum(x.shape[-1] for x in blocks)
    for x in blocks:
        shape, after = (*stack, x.shape[-2]), width - before - x.shape[-1]
        left, right = (np.zeros((*shape, n), x.dtype) for n in (before, after))
        rows.append(np.concatenate([left, np.broadcast_to(x, (*shape, x.shape[-1])), right], -1))
        before += x.shape[-1]
    return np.concatenate(rows, -2)


def _laid_out(pattern: Callable[..., Array], c: Array, r: Array) -> Array:
    """SciPy arranges the entries' positions, and we look them up."""
    stack, m, n = np.broadcast_shapes(c.shape[:-1], r.shape[:-1]), c.shape[-1], r.shape[-1]
    entries = np.concatenate([np.broadcast_to(c, (*stack, m)), np.broadcast_to(r, (*stack, n))], -1)
    return entries[..., pattern(np.arange(m), m + np.arange(n))]


@or_scipys(_scipy)
def toeplitz(c: Any, r: Any = None) -> Array:
    """The matrix with constant diagonals whose first column is `c` and whose first row is `r`."""
    c = np.atleast_1d(as_inexact(c))
    r = conj(c) if r is None else np.atleast_1d(as_inexact(r))
    return _laid_out(_scipy.toeplitz, c, r)


@or_scipys(_scipy)
def hankel(c: Any, r: Any = None) -> Array:
    """The matrix with constant antidiagonals whose first column is `c` and whose last row is `r`."""
    c = np.atleast_1d(as_inexact(c))
    r = np.zeros(c.shape, c.dtype) if r is None else np.atleast_1d(as_inexact(r))
    return _laid_out(_scipy.hankel, c, r)


@or_scipys(_scipy)
def circulant(c: Any) -> Array:
    """The matrix whose columns are the rotations of `c`."""
    c = np.atleast_1d(as_inexact(c))
    return c[..., _scipy.circulant(np.arange(c.shape[-1]))]


# What np.linalg has already. As there, a NaN is passed on whatever `check_finite` says.


@or_scipys(_scipy)
def inv(
    a: Any,
    overwrite_a: bool = False,
    check_finite: bool = True,
    *,
    assume_a: str | None = None,
    lower: bool = False,
) -> Array:
    """The inverse."""
    if assume_a is None:
        return np.linalg.inv(a)
    a = _square(a, "inv")
    return solve(a, np.eye(a.shape[-1], dtype=a.dtype), lower, check_finite=check_finite, assume_a=assume_a)


@or_scipys(_scipy)
def det(a: Any, overwrite_a: bool = False, check_finite: bool = True) -> Array:
    """The determinant."""
    return np.linalg.det(a)


@or_scipys(_scipy)
def norm(a: Any, ord: Any = None, axis: Any = None, keepdims: bool = False, check_finite: bool = True) -> Any:
    """A norm of a vector or a matrix."""
    return np.linalg.norm(a, ord, axis, keepdims)


@or_scipys(_scipy)
def svd(
    a: Any,
    full_matrices: bool = True,
    compute_uv: bool = True,
    overwrite_a: bool = False,
    check_finite: bool = True,
    lapack_driver: str = "gesdd",
) -> Any:
    """`(U, s, Vh)`, or only the singular values."""
    return tuple(np.linalg.svd(a, full_matrices)) if compute_uv else np.linalg.svdvals(a)


@or_scipys(_scipy)
def svdvals(a: Any, overwrite_a: bool = False, check_finite: bool = True) -> Array:
    """The singular values."""
    return np.linalg.svdvals(a)


@or_scipys(_scipy)
def eigh(
    a: Any,
    b: Any = None,
    *,
    lower: bool = True,
    eigvals_only: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    type: int = 1,
    check_finite: bool = True,
    subset_by_index: Any = None,
    subset_by_value: Any = None,
    driver: str | None = None,
) -> Any:
    """The w and v with `a @ v == b @ v * w`, for Hermitian matrices. Signs of vectors are NumPy's."""
    if type != 1 or subset_by_value is not None:
        raise NotImplementedError(
            "eigh is differentiated only with type=1, and without subset_by_value, for which the shape "
            "would depend on the numbers. Use subset_by_index, or mask the values with np.where."
        )
    a = _hermitian(_square(a, "eigh"), lower)
    first, last = (0, a.shape[-1] - 1) if subset_by_index is None else subset_by_index
    if not 0 <= first <= last < a.shape[-1]:
        raise ValueError(f"subset_by_index={subset_by_index} must ascend, from 0 to {a.shape[-1] - 1}.")
    if b is not None:  # with b = L L.T, the values are those of inv(L) a inv(L).T
        factor = cholesky(_hermitian(_square(b, "eigh"), lower), lower=True)
        a = solve_triangular(factor, adjoint(solve_triangular(factor, a, lower=True)), lower=True)
    if eigvals_only:
        return np.linalg.eigvalsh(a)[..., first : last + 1]
    values, vectors = (x[..., first : last + 1] for x in np.linalg.eigh(a))
    return values, vectors if b is None else solve_triangular(factor, vectors, "C", lower=True)


@or_scipys(_scipy)
def eigvalsh(a: Any, b: Any = None, **options: Any) -> Array:
    """The values of `eigh`, which has the same options."""
    return eigh(a, b, eigvals_only=True, **options)
