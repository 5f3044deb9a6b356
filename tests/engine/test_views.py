"""A transform differentiates the function that NumPy computes, or raises, however views are written to."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd_lite as al

X = np.arange(1.0, 10.0).reshape(3, 3)


def function(code):
    names = {"np": np}
    exec(f"def f(x):\n A = x * x\n r = 0\n {code}\n return (A * x).sum() + np.sum(r)", names)
    return names["f"]


@pytest.mark.parametrize("wrap", [lambda f: f, al.jit])
@pytest.mark.parametrize(
    "code",
    [
        "row = A[0]; row += 1",
        "for row in A: row *= 2",
        "r = A[1:]; A[1:] = A[:-1]",
        "r = A.T; A *= 2",
        "r = A.ravel()[2:]; A[0, 2] = 0",
        "r = A[:, 0]; A[1] += 1",
        "A[0], A[1] = A[1], A[0]",
        "row = A[0]; row += 1; A[1] = row",
        "row = x[0]; row *= 2",
        "B = np.zeros_like(x); row = B[0]; row += x[0]; r = B",
        "r = A[0]; A[A > 2] = 0",
        "r = A[0, 0, ...]; r += 1",
    ],
)
def test_what_would_differ_raises(code, wrap):
    with pytest.raises(RuntimeError, match="through a view"):
        wrap(al.grad(function(code)))(X)


@pytest.mark.parametrize("wrap", [lambda f: f, al.jit])
@pytest.mark.parametrize(
    "code",
    [
        "A[0] += x[1]; A[:, 1] *= A[:, 2]; A[1, 1] -= 1",
        "A[1:] += A[:-1]",
        "r = A[0]; A[1] = r * 2; A[2] += r",
        "old = A[1:]; A[1:] = old * old",
        "r = A[1:].copy(); A[1:] = 0",
        "r = A[[0, 1]]; r += 1; A[0] = 0",
        "r = A[0, 0]; r += 1; A[0] = 0",
        "A[[0, 1]] = A[[1, 0]]; A[[0, 2]] += 1",
        "r = (x * 2).reshape(9); r[1:] *= 2; r += 1",
        "row = A[0]; row *= x[1]; A[0] = row",
        "for i, row in enumerate(A): A[i] = row * row",
    ],
)
def test_the_rest_is_as_in_numpy(code, wrap):
    f = function(code)
    value, gradient = wrap(al.value_and_grad(f))(X)
    steps = np.eye(9).reshape(9, 3, 3) * 1e-20j
    assert_allclose(value, f(X))
    assert_allclose(gradient.ravel(), [f(X + step).imag * 1e20 for step in steps])


def test_an_outdated_result_raises():
    def f(x):
        row = x[0]
        row *= 2
        return x

    with pytest.raises(RuntimeError, match="through a view"):
        al.jacobian(f)(X)
