"""Plain `np.array([dx, dy])` keeps its gradient, or raises."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import autograd_lite as al
from tests.arrays.three_ways import check_three_ways, compiled

X = np.array([0.3, 0.7, 0.5])
M = np.array([[1.0, 2.0], [-0.5, 3.0]])


def pair(x):
    return np.array([x[0] * x[1], np.sin(x[2])])


def turn(x):
    return np.array([[np.cos(x[0]), -np.sin(x[0])], [np.sin(x[0]), 1]])


def written(x):
    a, y = pair(x), x * 1
    a[0] += x[2]
    a *= 2
    y[:2] = a
    return y


USES = {
    "arithmetic": lambda x: (2 * pair(x) - 1) ** 2 / (M[0] + pair(x)),
    "with a Tensor": lambda x: x[:2] * pair(x) + pair(x) * x[0],
    "exp": lambda x: np.exp(pair(x)) + np.sqrt(pair(x)) * np.arctan(pair(x)) - np.log1p(pair(x)),
    "products": lambda x: turn(x) @ pair(x) + M @ pair(x) + x[1:] @ turn(x).T + np.dot(turn(x), x[1:]),
    "stacks": lambda x: np.concatenate([np.stack([pair(x), M[0]]).ravel(), np.hstack([pair(x), x])]),
    "nested": lambda x: np.array([pair(x), pair(x * 2)]),
    "lists": lambda x: np.sum([x[0], x[1] ** 2]) * np.prod([x[1], x[2]]) + x[:2] * [x[0], 1.0],
    "solve": lambda x: np.linalg.solve(turn(x), x[:2]),
    "where": lambda x: np.where([True, False], pair(x), x[:2]),
    "others": lambda x: np.cumsum(np.r_[x[0], 1.0, x[1]]) + np.full(3, x[2]) + np.asarray(x[0]),
    "written": written,
}


@pytest.mark.parametrize("name", USES)
def test_uses_of_an_array_of_scalars(name):
    use = USES[name]
    check_three_ways(lambda x: np.sum(use(x) ** 2), X)
    assert_allclose(compiled(use)(X), use(X), strict=True)
    assert_allclose(compiled(al.jacobian(use))(X), al.jacobian(use)(X))
    assert al.gradcheck(al.grad(lambda x: np.sum(use(x) ** 2)), X)


@pytest.mark.parametrize(
    "ufunc", [f for f in vars(np).values() if isinstance(f, np.ufunc) and "O->O" in f.types]
)
def test_each_ufunc_that_takes_objects_keeps_the_gradient_or_raises(ufunc):
    x = X + (ufunc is np.arccosh)
    if ufunc in (np.floor, np.ceil, np.trunc, np.invert, np.bitwise_count):
        with pytest.raises(TypeError):
            al.jacobian(lambda x: ufunc(np.array(list(x))))(x)
    else:
        assert_allclose(
            al.jacobian(lambda x: ufunc(np.array(list(x))) * 1.0)(x), al.jacobian(lambda x: ufunc(x) * 1.0)(x)
        )


def test_as_an_argument_a_carry_and_an_aux():
    def inner(x):
        return np.sum(al.grad(lambda y: np.sum(y**3))(pair(x)))

    def loop(x):
        last, all_ = al.scan(
            lambda c, _: (np.array([c[1], c[0] * x[0]]), np.array([c[0], 1.0])), pair(x), length=4
        )
        return np.sum(last) + np.sum(all_)

    for function in (inner, loop, lambda x: np.sum(al.checkpoint(pair)(x))):
        assert al.gradcheck(function, X)
        assert_allclose(compiled(al.grad(function))(X), al.grad(function)(X))
    assert_allclose(al.grad(lambda x: (x.sum(), pair(x)), has_aux=True)(X)[1], pair(X), strict=True)


@pytest.mark.parametrize(
    "use",
    [
        np.asarray,
        lambda x: np.array(x, object),
        lambda x: np.array([x, x]),
        lambda x: np.array([x[0], x[1]], float),
        lambda x: pair(x).astype(float),
        lambda x: np.mean(pair(x)),
        lambda x: np.linalg.inv(turn(x)),
        lambda x: np.exp(np.array([x[0], 1.0])),
        lambda x: np.interp(0.5, [0, 1], pair(x)),
        lambda x: np.zeros(2).__setitem__(..., pair(x)),
        lambda x: np.zeros(2).__iadd__(pair(x)),
        lambda x: stats.norm.logpdf(x[0]),
    ],
)
def test_what_would_lose_the_gradient_raises(use):
    for run in (lambda x: use(al.Tensor(x, requires_grad=True)), al.jacobian(use), al.jit(al.jacobian(use))):
        with pytest.raises((TypeError, ValueError)):
            run(X)


def test_a_write_cannot_show_in_the_array():
    def function(x):
        total = np.where(x[0] > 0, x[0], x[1])
        before = np.array([total, x[1]])
        total += 1
        return np.sum(before)

    for run in (al.grad(function), al.jit(function)):
        with pytest.raises(TypeError, match="not a copy"):
            run(X)


def test_jit_takes_float_arguments_as_settings_where_numpy_needs_floats():
    function = al.jit(lambda a, b: np.linalg.inv(np.array([[a, 1], [0, b]])))
    for a in (2.0, 4.0):
        assert_allclose(function(a, 1.0), [[1 / a, -1 / a], [0, 1]])


def test_without_a_gradient_the_array_holds_floats():
    with al.no_grad():
        assert pair(al.Tensor(X, requires_grad=True)).dtype == float
    assert_allclose(al.as_array(al.jit(pair)(al.Tensor(X))), pair(X))
