"""Sparse matrices in products, against their dense forms."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

import autograd_lite as al
from tests.ops.comparing import check, normal

FORMATS = [
    getattr(sparse, f"{name}_{kind}")
    for name in ("csr", "csc", "coo", "dia", "bsr", "lil", "dok")
    for kind in ("array", "matrix")
]


def dense(m=4, n=3, seed=0):
    return np.where(normal(m, n, seed=seed) > 0, normal(m, n, seed=seed + 1), 0)


def is_native(function):
    return "eagerly" not in function.kernels() and "sparse_matvec" not in function.kernels()


@given(
    st.integers(1, 4),
    st.integers(1, 4),
    st.sampled_from([(), (1,), (3,), (2, 3)]),
    st.booleans(),
    st.integers(0, 99),
)
def test_products_on_either_side(m, n, stack, on_left, seed):
    D = dense(m, n, seed)
    A = al.as_array(sparse.csr_array(D))
    x = normal(*stack[:-1], n, *stack[-1:]) if on_left else normal(*stack, m)
    ours, theirs = ((lambda x, A=A: A @ x if on_left else x @ A) for A in (A, D))
    check(ours, x)
    compiled = al.jit(ours)
    for found in (ours(x), compiled(x), al.jvp(ours, (x,), (x,))[1]):
        assert_allclose(found, theirs(x), atol=1e-12, strict=True)
    assert is_native(compiled)


@pytest.mark.parametrize("kind", FORMATS)
def test_plain_scipy_objects_captured_or_passed(kind):
    def loss(x, A):
        return np.sum(np.tanh(A.T @ np.sin(A @ x)) ** 2) + np.sum(x @ A.T) + np.sum(al.as_array(A) @ x)

    A, x = kind(dense()), normal(3)
    expected = al.grad(loss)(x, dense())
    captured, passed = al.jit(lambda x: al.grad(loss)(x, A)), al.jit(al.grad(loss))
    for found in (al.grad(loss)(x, A), captured(x), passed(x, A), passed(x, al.as_array(A))):
        assert_allclose(found, expected)
    assert is_native(captured) == (A.format not in ("lil", "dok")) and is_native(passed)
    assert_allclose(al.hessian(loss)(x, A), al.hessian(loss)(x, dense()))
    assert_allclose(al.jit(loss)(x, A), loss(x, dense()))


@pytest.mark.parametrize("stored", [bool, np.int8, np.float32, np.float64])
@pytest.mark.parametrize("given", [np.int64, np.float32, np.float64])
def test_dtypes_are_numpys(stored, given):
    D, x = (3 * dense()).astype(stored), np.array([1, 2, 3], given)
    A = sparse.csr_array(D)
    for found in (A.dot(al.Tensor(x)).numpy(), al.jit(lambda x: A @ x)(x), al.jit(al.as_array(A).dot)(x)):
        assert_allclose(found, D @ x, 1e-6, strict=True)


def test_a_later_write_reaches_later_calls_only():
    A, x = sparse.csr_array(dense()), al.Tensor(normal(3), requires_grad=True)
    copy, earlier = al.as_array(A), (A @ x).sum()
    captured, passed = al.jit(lambda x: A @ x), al.jit(lambda A, x: A @ x)
    for change in (lambda: None, lambda: A.data.__imul__(2), lambda: A.indices.fill(0)):
        change()
        for found in (captured(x.numpy()), passed(A, x.numpy()), (A @ x).numpy()):
            assert_allclose(found, A.toarray() @ x.numpy())
    earlier.backward()
    assert_allclose(x.grad, dense().sum(0))
    assert_allclose(copy @ x.numpy(), dense() @ x.numpy())


def test_a_matrix_too_large_to_be_dense():
    rng = np.random.default_rng(0)
    places = rng.integers(200_000, size=500_000), rng.integers(100_000, size=500_000)
    A, x = sparse.coo_array((rng.normal(size=500_000), places), (200_000, 100_000)), normal(100_000)
    gradient = al.grad(lambda x: np.sum((A @ x) ** 2) / 2)
    compiled = al.jit(gradient)
    for run in (gradient, compiled):
        assert_allclose(run(x), A.T @ (A @ x), atol=1e-10)
    assert is_native(compiled)


def test_in_loops():
    A = sparse.csr_array(dense(4, 4))

    def unrolled(x, A):
        for _ in range(30):
            x = np.tanh(A @ x) + 0.5 * x
        return x.sum()

    def scanned(x, A):
        return al.scan(lambda x, _: (np.tanh(A @ x) + 0.5 * x, None), x, length=30)[0].sum()

    for function in (unrolled, scanned):
        compiled = al.jit(al.grad(function))
        assert_allclose(compiled(normal(4), A), al.grad(unrolled)(normal(4), A.toarray()))
        assert is_native(compiled)


def test_a_row_that_is_left_out_adds_nothing():
    X, A = np.array([[1, 2, 3], [np.nan, 1, 1]]), sparse.csr_array(np.ones((3, 2)))
    assert_allclose(al.grad(lambda w: np.nansum((X * w) @ A))(np.ones(3)), [2, 4, 6])


@pytest.mark.parametrize(
    "use",
    [
        lambda A, t: t * A,
        lambda A, t: A * t,
        lambda A, t: t + A,
        lambda A, t: sparse.csr_matrix(A) * t,
        lambda A, t: np.concatenate([t, A]),
        lambda A, t: al.Tensor(A),
        lambda A, t: al.as_array(A)[0],
        lambda A, t: al.as_array(A).ravel(),
        lambda A, t: np.exp(al.as_array(A)),
        lambda A, t: np.asarray(al.as_array(A)),
        lambda A, t: al.as_array(A) @ A,
    ],
)
def test_other_arithmetic_is_refused(use):
    with pytest.raises(TypeError, match="sparse"):
        use(sparse.csr_array(dense(3, 3)), al.Tensor(np.eye(3), requires_grad=True))


def test_shapes_that_do_not_fit_are_named():
    with pytest.raises(ValueError, match=r"\(4, 3\) and \(4,\)"):
        sparse.csr_array(dense()) @ al.Tensor(np.ones(4))
