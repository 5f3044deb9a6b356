"""`autograd_lite.scipy.linalg`."""

import numpy as np
import pytest
import scipy.linalg
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import autograd_lite as al
from autograd_lite.scipy import linalg
from tests.ops.comparing import normal
from tests.scipy.solver_checks import check

few = settings(max_examples=6)
sizes, flags = st.integers(1, 4), st.booleans()
stacks = st.sampled_from([((), ()), ((2,), ()), ((), (2,)), ((2, 1), (3,))])
STRUCTURES = [None, "gen", "sym", "her", "pos", "diagonal", "tridiagonal", "banded"]


def dominant(*shape):
    """Not symmetric, though either triangle stands for a positive definite matrix."""
    return normal(*shape, shape[-1]) / 3 + 3 * np.eye(shape[-1])


def right_side(stack, n, is_vector):
    return normal(n) if is_vector else normal(*stack, n, 2)


@pytest.mark.parametrize("structure", [*STRUCTURES, "lower triangular", "upper triangular"])
@few
@given(sizes, stacks, flags, flags, flags)
def test_solve(structure, n, stack, is_vector, lower, transposed):
    options = {"assume_a": structure, "lower": lower, "transposed": transposed}
    a, b = dominant(*stack[0], n + 1), right_side(stack[1], n + 1, is_vector)
    check(lambda a, b: linalg.solve(a, b, **options), a, b)


def test_one_equation_with_a_stack_of_right_hand_sides():
    assert_allclose(al.grad(lambda a: linalg.solve(a, np.ones((3, 1, 2))).sum())(2.0), -6 / 4)


@given(sizes, stacks, flags, st.sampled_from([0, 1, "N", "T", "C"]), flags, flags)
def test_solve_triangular(n, stack, is_vector, trans, lower, unit):
    a, b = dominant(*stack[0], n), right_side(stack[1], n, is_vector)
    check(lambda a, b: linalg.solve_triangular(a, b, trans, lower, unit), a, b)


@given(sizes, stacks, flags, st.integers(0, 3), st.integers(0, 3))
def test_solve_banded(n, stack, is_vector, below, above):
    ab = normal(*stack[0], below + above + 1, n) / 3
    ab[..., above, :] += 3
    check(lambda ab, b: linalg.solve_banded((below, above), ab, b), ab, right_side(stack[1], n, is_vector))


@few
@given(sizes, sizes, stacks)
def test_sylvester_and_lyapunov(m, n, stack):
    check(linalg.solve_sylvester, dominant(*stack[0], m), dominant(n), normal(*stack[1], m, n))
    check(linalg.solve_continuous_lyapunov, dominant(m), normal(m, m))


@few
@given(sizes, stacks, flags, flags)
def test_cholesky(n, stack, is_vector, lower):
    a, b = dominant(*stack[0], n), right_side(stack[1], n, is_vector)
    check(lambda a: linalg.cholesky(a, lower), a)
    check(lambda a, b: linalg.cho_solve(linalg.cho_factor(a, lower), b), a, b)


@pytest.mark.parametrize("name", ["expm", "sqrtm", "inv", "det", "svdvals", "eigvalsh", "norm"])
@few
@given(sizes, st.sampled_from([(), (2,)]))
def test_functions_of_one_matrix(name, n, stack):
    check(getattr(linalg, name), dominant(*stack, n) / 3)


@pytest.mark.parametrize(
    "function, shapes",
    [
        (linalg.block_diag, [(2, 3), (2,), (), (2, 1, 2)]),
        (linalg.toeplitz, [(3,)]),
        (linalg.toeplitz, [(2, 3), (4,)]),
        (linalg.hankel, [(3,)]),
        (linalg.hankel, [(3,), (2,)]),
        (linalg.circulant, [(2, 3)]),
        (lambda a: linalg.svd(a, full_matrices=False)[0] ** 2, [(3, 2)]),
        (lambda a: linalg.inv(a + 4 * np.eye(3), assume_a="pos", lower=True), [(3, 3)]),
        (lambda a: linalg.eigh(a, lower=False, subset_by_index=[1, 2])[1] ** 2, [(3, 3)]),
        (lambda a, b: linalg.eigh(a, b + 5 * np.eye(3))[1] ** 2, [(3, 3), (3, 3)]),
    ],
)
def test_compositions(function, shapes):
    check(function, *(normal(*shape, seed=i) for i, shape in enumerate(shapes)))


@pytest.mark.parametrize("name", ["expm", "sqrtm", "cholesky"])
def test_single_precision_stays(name):
    a = al.Tensor(dominant(3).astype("f4"), requires_grad=True)
    (result := getattr(linalg, name)(a)).sum().backward()
    assert result.dtype == a.grad.dtype == np.float32


@pytest.mark.parametrize("size", [1e-200, 1, 1e200])
def test_the_gradient_of_expm_is_accurate_at_any_scale(size):
    a, g = normal(3, 3), normal(3, 3, seed=1)
    expected = scipy.linalg.expm(a.T + 1e-30j * g).imag / 1e-30  # a difference that cancels nothing
    assert_allclose(al.vjp(linalg.expm, a)[1](size * g)[0], size * expected, 1e-12)


def test_repeated_eigenvalues_are_no_trouble():
    assert_allclose(al.grad(lambda a: linalg.sqrtm(a).sum())(np.eye(2)), np.full((2, 2), 0.5))
    assert_allclose(al.grad(lambda a: linalg.expm(a).sum())(np.zeros((2, 2))), np.ones((2, 2)))


def test_other_names_are_scipys():
    assert linalg.lu is scipy.linalg.lu and linalg.LinAlgError is np.linalg.LinAlgError


@pytest.mark.parametrize(
    "function, error, message",
    [
        (lambda a: linalg.sqrtm(-a), ValueError, "negative eigenvalue"),
        (lambda a: linalg.cholesky(-a), np.linalg.LinAlgError, None),
        (lambda a: linalg.expm(a[:1]), ValueError, "square"),
        (lambda a: linalg.solve(a, np.full(2, np.nan)), ValueError, "NaN"),
        (lambda a: linalg.eigh(a, subset_by_value=(0, 1)), NotImplementedError, "subset_by_index"),
    ],
)
def test_refusals(function, error, message):
    with pytest.raises(error, match=message):
        function(al.Tensor(np.eye(2), requires_grad=True))
