"""jacobian, hessian, hvp, jvp and vjp."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import rosen_hess

import autograd_lite as al
from tests.ops.op_cases import CASES


def rosenbrock(x):
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


@pytest.mark.parametrize("name", CASES)
@settings(max_examples=4)
@given(data=st.data())
def test_forward_mode_agrees_with_reverse_mode(name, data):
    function, arrays, _ = data.draw(CASES[name])
    rng = np.random.default_rng(0)
    tangents = [rng.normal(size=array.shape) for array in arrays]
    value, change = al.jvp(function, arrays, tangents)
    cotangent = rng.normal(size=np.shape(value))
    pulled = al.vjp(function, *arrays)[1](cotangent)
    expected = sum(np.sum(gradient * tangent) for gradient, tangent in zip(pulled, tangents))
    assert_allclose(np.sum(change * cotangent), expected, rtol=1e-9, atol=1e-11)


@pytest.mark.parametrize("wrap", [lambda f: f, al.jit])
@pytest.mark.parametrize("rows", [0, 2, 50])
def test_jacobian_in_either_mode(rows, wrap):
    A, x = np.random.default_rng(0).normal(size=(rows, 3)), np.array([0.1, -0.2, 0.3])
    found = wrap(al.jacobian(lambda x: np.exp(A @ x)))(x)
    assert type(found) is np.ndarray
    assert_allclose(found, np.exp(A @ x)[:, None] * A, strict=True)


@pytest.mark.parametrize(("inputs", "outputs"), [(3, 1000), (1000, 3)])
def test_jacobian_takes_passes_for_the_smaller_side(inputs, outputs):
    calls = []
    counted = al.Op("counted", lambda x: x * 1, (lambda g, out, x: calls.append(1) or g * 1,))
    al.jacobian(lambda x: counted(np.ones((outputs, inputs)) @ x))(np.ones(inputs))
    assert len(calls) <= 3


@pytest.mark.parametrize("copies", [1, 9])
def test_an_infinite_slope_stays_in_its_own_entry(copies):
    found = al.jacobian(lambda x: np.stack([np.sqrt(x)] * copies))(np.array([0.0, 4.0]))
    assert_array_equal(found, [[[np.inf, 0], [0, 0.25]]] * copies)


@pytest.mark.parametrize("length", [2, 20])
def test_nested_arguments_and_results(length):
    t = np.arange(length, dtype=np.float32)
    jacobian = al.jacobian(lambda p: ({"line": p["a"] * t + p["b"], "fixed": t > 0}, "aux"), has_aux=True)
    found, aux = jacobian({"a": np.float32(2), "b": 1})
    assert aux == "aux"
    assert_array_equal(found["line"]["a"], t, strict=True)
    assert_array_equal(found["line"]["b"], np.ones(length), strict=True)
    assert_array_equal(found["fixed"]["a"], np.zeros(length))


def test_second_derivatives():
    x, v = np.random.default_rng(0).normal(size=(2, 6))
    for hessian in (al.hessian(rosenbrock), al.jit(al.hessian(rosenbrock)), al.hessian(al.jit(rosenbrock))):
        assert_allclose(hessian(x), rosen_hess(x))
    for product in (al.hvp(rosenbrock)(x, v), al.hvp(rosenbrock, x, list(v)), al.hvp(rosenbrock, (x,), (v,))):
        assert_allclose(product, rosen_hess(x) @ v)
    assert al.hessian(lambda x, y: x**2 * y, (0, 1))(3.0, 2.0) == ((4, 6), (6, 0))
    assert al.hessian(lambda x: 3 * x)(1.0) == 0


def test_modes_nest_to_any_depth():
    def forward(f):
        return lambda x: al.jvp(f, (x,), (1.0,))[1]

    def reverse(f):
        return lambda x: al.vjp(f, x)[1](1.0)[0]

    for first, second, third in [(forward, reverse, forward), (al.grad, forward, forward), (reverse,) * 3]:
        assert first(second(third(lambda x: x**5)))(2.0) == pytest.approx(240)
    assert al.grad(lambda v: al.jvp(np.exp, (1.0,), (v,))[1])(5.0) == pytest.approx(np.e)
    _, pull = al.vjp(np.exp, 1.0)
    assert al.grad(lambda v: pull(v)[0])(5.0) == pytest.approx(np.e)


def test_a_pull_uses_the_forward_pass_as_it_ran():
    x = np.array([1.0, 2.0])
    _, pull = al.vjp(lambda x: x * x, x)
    x[:] = 0
    assert_array_equal(pull(np.ones(2))[0], [2, 4])


def test_vectors_of_the_wrong_form_are_refused():
    with pytest.raises(ValueError, match="shape"):
        al.jvp(np.exp, (np.ones(3),), (np.ones(1),))
    with pytest.raises(ValueError, match="nested"):
        al.vjp(lambda x: {"y": x}, 1.0)[1]({"z": 1.0})
    with pytest.raises(TypeError, match="tuple"):
        al.jvp(np.exp, 1.0, 1.0)


def test_an_object_array_of_tensors_keeps_its_gradient():
    def function(p):
        out = np.empty(2, object)
        out[0], out[1] = p[0] * 2, p[1] * 3
        return out

    assert_array_equal(al.jacobian(function)(np.ones(2)), np.diag([2, 3]))


def test_filling_a_plain_array_says_what_to_write():
    def function(p):
        out = np.zeros((2, 2))
        out[0, 0] = p[0]
        return out

    with pytest.raises(TypeError, match="zeros_like"):
        al.jacobian(function)(np.ones(2))
