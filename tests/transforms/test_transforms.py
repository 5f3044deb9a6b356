"""grad and value_and_grad."""

import numpy as np
import pytest

import autograd_lite as al


def test_numbers_and_arrays_in_give_the_same_out():
    assert al.value_and_grad(lambda x: x * x / 4)(3) == (2.25, 1.5)
    gradient = al.grad(lambda x: np.sum(x * np.array([1.0, 2.0])))(np.ones(2, "f4"))
    assert type(gradient) is np.ndarray and gradient.dtype == "f4" and gradient.flags.writeable


def test_structures_argnums_and_aux():
    def f(p, k, scale):
        return p["w"] * p["b"][0] * k * scale, {"w": p["w"]}

    found = al.value_and_grad(f, (0, 1), has_aux=True)({"w": 2.0, "b": [3.0, 9.0]}, 4.0, scale=1)
    assert found == ((24, {"w": 2}), ({"w": 12, "b": [8, 0]}, 6))


def test_nesting():
    assert al.grad(lambda x: x * al.grad(lambda y: x + y)(x))(2.0) == 1
    assert al.grad(al.grad(al.grad(lambda x: x**4)))(2.0) == 48
    assert al.grad(al.grad(lambda x: 3 * x))(2.0) == 0


@pytest.mark.parametrize("x", [3.0, np.array([3.0]), al.Tensor(3.0)])
def test_the_function_may_change_its_argument(x):
    def f(x):
        x += 1
        return x * x

    assert al.grad(f)(x) == 8 and x == 3


@pytest.mark.parametrize("x", [3.0, al.Tensor(3.0)])
def test_a_gradient_can_be_part_of_a_loss(x):
    w = al.Tensor(2.0, requires_grad=True)
    slope = al.grad(lambda x, w: w * x * x)(x, w)
    assert w.grad is None
    (slope + w).backward()
    assert w.grad == 7


def test_grad_works_under_no_grad():
    with al.no_grad():
        assert al.grad(lambda x: x * x)(3.0) == 6


@pytest.mark.parametrize(
    "function, advice", [(lambda x: x, "Sum"), (lambda x: None, "return"), (lambda x: (x, x), "has_aux")]
)
def test_the_result_must_be_one_number(function, advice):
    with pytest.raises(TypeError, match=advice):
        al.grad(function)(np.ones(2))
