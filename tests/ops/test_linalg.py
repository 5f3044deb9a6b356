"""`np.linalg` against NumPy and central differences, and at singular and degenerate matrices."""

from itertools import permutations

import numpy as np
import pytest
from numpy import linalg
from numpy.testing import assert_allclose

import autograd_lite as al
from tests.ops.comparing import check, check_gradient, check_values, normal
from tests.ops.op_cases import central_differences

POSITIVE = normal(2, 3, 3) / 4 + 2 * np.eye(3)  # not symmetric, so it matters which triangle is read
TURN = linalg.qr(normal(3, 3)).Q
REPEATED = TURN * [1, 1, 3] @ TURN.T
CALLS = {
    "solve for a vector": (linalg.solve, POSITIVE, (3,)),
    "solve for a stack": (linalg.solve, POSITIVE, (2, 1, 3, 3)),
    "solve for a list": (lambda a: linalg.solve(a, [1, 2, 3]), POSITIVE),
    "inv": (linalg.inv, POSITIVE),
    "pinv": (linalg.pinv, (2, 2, 4)),
    "pinv with a cutoff": (lambda a: linalg.pinv(a, rtol=0.5), TURN * [0.3, 2, 3] @ TURN[::-1]),
    "pinv of one triangle": (lambda a: linalg.pinv(a, hermitian=True), POSITIVE),
    "pinv of rank 1": (lambda a, b: linalg.pinv(a * b * np.float32([[1], [0], [0]])), (3, 1), (2,)),
    "det": (linalg.det, (2, 3, 3)),
    "slogdet": (linalg.slogdet, (2, 3, 3)),
    "cholesky": (linalg.cholesky, POSITIVE),
    "upper cholesky": (lambda a: linalg.cholesky(a, upper=True), POSITIVE),
    "eigh": (linalg.eigh, (2, 3, 3)),
    "eigvalsh": (lambda a: linalg.eigvalsh(a, UPLO="U"), (3, 3)),
    "svd": (linalg.svd, (2, 3, 3)),
    "full svd": (linalg.svd, (3, 4)),
    "tall svd": (lambda a: linalg.svd(a, False), (5, 2)),
    "part of a full svd": (lambda a: linalg.svd(a).U[:, :2], (5, 2)),
    "svd of one triangle": (lambda a: linalg.svd(a, hermitian=True), (3, 3)),
    "svdvals": (linalg.svdvals, (2, 2, 4)),
    "tall qr": (linalg.qr, (2, 4, 2)),
    "wide qr": (linalg.qr, (2, 4)),
    "powers": (lambda a: tuple(linalg.matrix_power(a / 2, n) for n in (-2, 0, 1, 5)), POSITIVE),
    "trace": (lambda a: linalg.trace(a, offset=1), (2, 3, 4)),
    "diagonal": (lambda a: linalg.diagonal(a, offset=-1), (2, 3, 4)),
    "outer": (linalg.outer, (2,), (3,)),
    "matrix_transpose": (linalg.matrix_transpose, (2, 3, 4)),
    "cond of a wide matrix": (linalg.cond, (2, 4)),
    "tensorinv": (linalg.tensorinv, (normal(6, 6) + 4 * np.eye(6)).reshape(2, 3, 6)),
    "tensorinv of one axis": (
        lambda a: linalg.tensorinv(a, 1),
        (normal(6, 6) + 4 * np.eye(6)).reshape(6, 3, 2),
    ),
    "tensorsolve": (linalg.tensorsolve, (normal(6, 6) + 4 * np.eye(6)).reshape(2, 3, 3, 2), (2, 3)),
    "tensorsolve along axes": (lambda a, b: linalg.tensorsolve(a, b, (2, 0)), (2, 4, 2), (4,)),
    "norm of everything": (lambda x: linalg.norm(x, keepdims=True), (2, 3, 2)),
    "norm of nothing": (linalg.norm, (0, 2)),
}
MATRIX_ORDERS = [None, "fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf]


def hessian(function, x, wrap=lambda f: f):
    row = wrap(al.grad(lambda x, direction: np.sum(al.grad(function)(x) * direction)))
    return np.array([row(x, direction.reshape(x.shape)).ravel() for direction in np.eye(x.size)])


@pytest.mark.parametrize("name", CALLS)
def test_calls(name):
    check(*CALLS[name])


@pytest.mark.parametrize("order", MATRIX_ORDERS)
def test_cond(order):
    check(lambda a: linalg.cond(a, order), POSITIVE)
    odd = np.array([[[1, 2], [0, 0]], [[0, 0], [0, 0]], [[1, np.nan], [0, 1]], [[2, 0], [0, 1]]])
    check_values(lambda a: linalg.cond(a, order), [odd], 1e-12)
    assert np.isnan(al.grad(linalg.cond)(odd[1], order)).any()
    assert np.isfinite(al.grad(lambda a: linalg.cond(a, order)[3])(odd)).all()


@pytest.mark.parametrize("shapes", [((5, 2), (5,)), ((2, 4), (2, 3))])
def test_lstsq(shapes):
    check(linalg.lstsq, *shapes)


def test_lstsq_of_deficient_rank():
    check_values(linalg.lstsq, [np.ones((3, 2)), normal(3)], 1e-12)
    with pytest.raises(linalg.LinAlgError, match="pinv"):
        al.jit(lambda a, b: linalg.lstsq(a, b)[0])(np.ones((3, 2)), normal(3))


@pytest.mark.parametrize("name", ["inv", "pinv", "det", "slogdet", "cholesky", "eigh", "svd", "qr"])
@pytest.mark.parametrize("shape", [(0, 0), (0, 2, 2)])
def test_empty_matrices(name, shape):
    check(getattr(linalg, name), shape)


@pytest.mark.parametrize("order", [None, 0, 1, -1, 2, 3, 0.5, np.inf, -np.inf])
def test_vector_norms(order):
    check(lambda x: linalg.norm(x, order, -2), (2, 3, 2))
    check_values(
        lambda x: linalg.vector_norm(x, axis=(0, 2), keepdims=True, ord=order), [normal(2, 3, 2)], 1e-12
    )


@pytest.mark.parametrize("order", MATRIX_ORDERS)
def test_matrix_norms(order):
    check(lambda x: linalg.norm(x, order, (2, 0), True), (2, 2, 3))
    check_values(lambda x: linalg.matrix_norm(x, ord=order), [np.arange(12).reshape(2, 2, 3)], 1e-12)


@pytest.mark.parametrize(
    "shape, order", [((2,), p) for p in (None, 1, 3, np.inf)] + [((2, 2), p) for p in ("fro", "nuc", 2, 1)]
)
def test_norms_at_the_origin(shape, order):
    check_gradient(lambda x: linalg.norm(x, order) + linalg.norm(x, order) ** 2, np.zeros(shape), 0)
    for wrap in (lambda f: f, al.jit):
        assert np.isnan(hessian(lambda x: linalg.norm(x, order) ** 2, np.zeros(shape), wrap).diagonal()).all()


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("scale", [1e-200, 1e-160, 1e200])
def test_the_gradient_of_a_norm_at_any_scale(scale):
    check_gradient(linalg.norm, [3 * scale, 4 * scale], [0.6, 0.8])


def leibniz(a):
    return sum(
        linalg.det(np.eye(3)[[i, j, k]]) * a[0, i] * a[1, j] * a[2, k] for i, j, k in permutations(range(3))
    )


@pytest.mark.parametrize("rank", range(4))
def test_det_at_any_rank_to_third_order(rank):
    a = np.round(3 * normal(3, rank)) @ np.round(3 * normal(rank, 3, seed=1))
    ours, exact = linalg.det, leibniz
    for seed in range(3):
        for wrap in (lambda f: f, al.jit):
            assert_allclose(wrap(al.grad(ours))(a), al.grad(exact)(a), atol=1e-10)
        ours, exact = (
            lambda a, f=f, s=seed: np.sum(al.grad(f)(a) * normal(3, 3, seed=s)) for f in (ours, exact)
        )


def test_one_singular_matrix_in_a_stack():
    stack = [[[1, 3], [2, 6]], [[1, 0], [0, 2]]]
    check_gradient(lambda a: linalg.det(a).sum(), stack, [[[6, -2], [-3, 1]], [[2, 0], [0, 1]]])
    check_gradient(lambda a: linalg.slogdet(a)[1].sum(), stack, [np.full((2, 2), np.nan), [[1, 0], [0, 0.5]]])


@pytest.mark.parametrize(
    "function, a",
    [
        (lambda a: np.sum(np.log(linalg.eigh(a).eigenvalues)), REPEATED),
        (lambda a: linalg.eigvalsh(a)[-1], np.eye(2)),
        (lambda a: linalg.eigh(a).eigenvectors[0, -1] ** 2, REPEATED),
        (lambda a: linalg.svd(a).Vh[0, 1] ** 2, REPEATED),
        (lambda a: linalg.svd(a).Vh[-1, 1] ** 2, normal(4, 2) @ normal(2, 3)),
        (lambda a: linalg.norm(a, "nuc"), np.eye(3, 2)),
        (lambda a: np.sum(linalg.svdvals(a) ** 2), np.ones((3, 4))),
    ],
)
def test_what_is_well_defined_at_repeated_values_is_right(function, a):
    for run in (al.grad(function), al.jit(al.grad(function))):
        assert_allclose(run(a), central_differences(function, [a])[0], atol=1e-7)


def matrix_log(a):
    values, vectors = linalg.eigh(a)
    return (vectors * np.log(values) @ vectors.T)[1, 0]


def rebuilt(a):
    u, s, vh = linalg.svd(a, full_matrices=False)
    return np.sum(u * s @ vh)


@pytest.mark.parametrize(
    "function, a",
    [
        (matrix_log, np.eye(2)),
        (matrix_log, REPEATED),
        (rebuilt, np.eye(2)),
        (rebuilt, np.diag([1.0, 0])),
        (lambda a: linalg.svd(a).U[0, -1], normal(4, 2)),
        (lambda a: linalg.qr(a).Q.sum(), np.ones((3, 2))),
        (lambda a: al.grad(lambda a: np.sum(linalg.eigvalsh(a) ** 2))(a)[1, 0], np.eye(2)),
    ],
)
def test_arbitrary_vectors_give_nan_and_no_wrong_number(function, a):
    for run in (al.grad(function), al.jit(al.grad(function))):
        assert np.isnan(run(a)[1, 0])


@pytest.mark.parametrize("cutoff", [None, 1e-5])
def test_pinv_of_deficient_rank(cutoff):
    def function(a):
        return np.sum(linalg.pinv(a[:, None] * np.array([1.0, 2, 4]), cutoff) * normal(3, 4))

    assert_allclose(al.grad(function)(normal(4)), central_differences(function, [normal(4)])[0], atol=1e-7)


@pytest.mark.parametrize("function", [linalg.inv, linalg.cholesky, lambda a: linalg.solve(a, [1, 2])])
def test_numpys_errors_are_raised_on_any_call(function):
    for run in (lambda a: function(al.Tensor(a)), al.jit(function)):
        for _ in range(3):
            run(np.eye(2))
        with pytest.raises(linalg.LinAlgError):
            run(np.zeros((2, 2)))
