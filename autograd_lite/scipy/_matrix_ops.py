"""The operations behind `linalg`. Every array is a stack of matrices, and the stacks broadcast.

A rule never checks for NaN: one in a gradient must travel on, as it does through any other operation.
"""

import numpy as np
from scipy import linalg

from ..core.op import Array, Op
from ..ops.decompositions import cholesky_rule
from ..ops.matrices import lower
from ..transforms.batching import batches, broadcasting


def _like(result: Array, *inputs: Array) -> Array:
    """SciPy's result in the inputs' precision, which it does not keep for every size."""
    return result.astype(np.result_type(*inputs), copy=False)


# Linear systems. If A X = B, the gradient of B solves the transposed system, and that of A follows from it.


def _solve(a: Array, b: Array, structure: str | None, checks: bool) -> Array:
    if a.size == 1:  # SciPy fails on a single number with a stack of right-hand sides
        a = np.broadcast_to(a, (*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), 1, 1))
    return _like(linalg.solve(a, b, assume_a=structure, check_finite=checks), a, b)


def _solve_rule(g: Array, out: Array, a: Array, b: Array, structure: str | None, checks: bool) -> list[Array]:
    gb = structured_solve(a.mT, g, structure, False)
    return [-gb @ out.mT, gb, None, None]


# `a` must really have the structure: the rule gives every entry a gradient.
structured_solve: Op = Op("structured_solve", _solve, joint_rule=_solve_rule, is_built_in=True)


def _triangular(a: Array, b: Array, is_lower: bool, unit: bool, checks: bool) -> Array:
    return _like(linalg.solve_triangular(a, b, lower=is_lower, unit_diagonal=unit, check_finite=checks), a, b)


def _triangular_rule(
    g: Array, out: Array, a: Array, b: Array, is_lower: bool, unit: bool, checks: bool
) -> list[Array]:
    gb = triangular_solve(a.mT, g, not is_lower, unit, False)
    ga = lower(-gb @ out.mT, -unit) if is_lower else lower(-out @ gb.mT, -unit).mT
    return [ga, gb, None, None, None]


triangular_solve: Op = Op("solve_triangular", _triangular, joint_rule=_triangular_rule, is_built_in=True)


def _shifted(x: Array, by: int) -> Array:
    """`x[..., j + by]` at each j, and zero where there is none."""
    zeros = np.zeros((*x.shape[:-1], min(abs(by), x.shape[-1])), x.dtype)
    return np.concatenate([x[..., by:], zeros] if by >= 0 else [zeros, x[..., :by]], -1)


def _banded(ab: Array, b: Array, below: int, above: int, checks: bool) -> Array:
    return _like(linalg.solve_banded((below, above), ab, b, check_finite=checks), ab, b)


def _banded_rule(
    g: Array, out: Array, ab: Array, b: Array, below: int, above: int, checks: bool
) -> list[Array]:
    offsets = range(-above, below + 1)  # `ab[above + k, j]` is the matrix's entry [j + k, j]
    transposed = np.stack([_shifted(ab[..., above + k, :], -k) for k in reversed(offsets)], -2)
    gb = banded_solve(transposed, g, above, below, False)
    return [np.stack([-np.sum(_shifted(gb.mT, k) * out.mT, -2) for k in offsets], -2), gb, None, None, None]


banded_solve: Op = Op("solve_banded", _banded, joint_rule=_banded_rule, is_built_in=True)


def _sylvester(a: Array, b: Array, q: Array) -> Array:
    dtype = np.result_type(
        a, b, q
    )  # SciPy would give a real matrix a real Schur form, even beside a complex one
    return _like(linalg.solve_sylvester(*[x.astype(dtype, copy=False) for x in (a, b, q)]), a, b, q)


def _sylvester_rule(g: Array, out: Array, a: Array, b: Array, q: Array) -> list[Array]:
    gq = sylvester(a.mT, b.mT, g)
    return [-gq @ out.mT, -out.mT @ gq, gq]


sylvester: Op = Op("solve_sylvester", _sylvester, joint_rule=_sylvester_rule, is_built_in=True)


def _solve_upper(a: Array, b: Array) -> Array:
    return triangular_solve(a, b, False, False, False)


lower_cholesky = Op(
    "cholesky",
    lambda a, checks: linalg.cholesky(a, lower=True, check_finite=checks),
    (lambda g, out, a, checks: cholesky_rule(g, out, a, _solve_upper),),
    is_built_in=True,
)


# Functions of a matrix


def _doubled(a: Array, e: Array) -> Array:
    """[[A, E], [0, A]]. The top right corner of its exponential is the change of exp(A) along E."""
    a, e = np.broadcast_arrays(a, e)
    return np.block([[a, e], [np.zeros(a.shape, a.dtype), a]])


def _expm_change(a: Array, e: Array) -> Array:
    # The result is linear in E, and a large E would cost digits by needless squarings.
    size = np.max(abs(e), (-2, -1), keepdims=True, initial=np.finfo(e.dtype).tiny)
    return linalg.expm(_doubled(a, e / size))[..., : a.shape[-1], a.shape[-1] :] * size


def _expm_change_in_a(g: Array, out: Array, a: Array, e: Array) -> Array:
    n = a.shape[-1]
    whole = expm_change(_doubled(a, e).mT, _doubled(np.zeros((n, n), g.dtype), g))
    return whole[..., :n, :n] + whole[..., n:, n:]


expm_change: Op = Op(
    "expm_frechet",
    _expm_change,
    (_expm_change_in_a, lambda g, out, a, e: expm_change(a.mT, g)),
    is_built_in=True,
)
exponential = Op("expm", linalg.expm, (lambda g, out, a: expm_change(a.mT, g),), is_built_in=True)


def _square_root(a: Array) -> Array:
    if np.iscomplexobj(root := linalg.sqrtm(a)) and not np.iscomplexobj(a):
        raise ValueError(
            "This real matrix has a negative eigenvalue, so its square root is complex. For that root, pass "
            "A.astype(complex). If rounding is the cause, add a little of the identity."
        )
    return _like(root, a)


# From X X = A it follows that X dX + dX X = dA.
square_root = Op("sqrtm", _square_root, (lambda g, out, a: sylvester(out.mT, out.mT, g),), is_built_in=True)

batches(structured_solve, triangular_solve, banded_solve, sylvester, lower_cholesky)(broadcasting)
batches(exponential, expm_change, square_root)(broadcasting)
