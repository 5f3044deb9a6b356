"""Operations that users add, and parameters as one vector."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

import autograd_lite as al

X = np.array([0.5, 1.0, 2.0])
dawson = al.primitive(special.dawsn, lambda g, out, x: g * (1 - 2 * x * out), elementwise=True)
scaled = al.primitive(lambda x, by=1: np.asarray(x) * by, lambda g, out, x, by=1: g * by, name="scaled")


def test_every_order():
    assert al.gradcheck(dawson, X)
    assert al.gradcheck(al.grad(al.grad(dawson)), 0.7)


def test_lists_numbers_and_settings():
    assert_allclose(scaled([1, 2], by=3), [3, 6])
    assert al.grad(lambda x: scaled([x, x * x], by=3).sum())(2) == 15
    value = al.Value(2)
    scaled(value, 4).backward()
    assert value.grad == 4


def test_under_jit_nothing_goes_stale():
    config = {"k": 2.0}
    times = al.primitive(lambda x: np.asarray(x) * config["k"], lambda g, out, x: g * config["k"])
    slope = al.grad(lambda x, by: times(dawson(scaled(x, by=by))).sum())
    compiled = al.jit(slope)
    for step in range(8):
        config["k"] = 2.0 + step // 5
        assert_allclose(compiled(X + step, 1.0 + step), slope(X + step, 1.0 + step))


def test_in_pictures():
    text = al.viz.explain(scaled(dawson(al.Value(0.5, name="x")), by=3))
    assert "dawsn(x)" in text and "scaled(" in text


@pytest.mark.parametrize("forward", [math.sin, lambda x: x, lambda x: 0])
def test_any_kind_of_result_stays_in_the_graph(forward):
    x = al.Tensor(np.float32(1), requires_grad=True)
    y = al.primitive(forward, lambda g, out, x: 7 * g)(x)
    y.backward()
    assert x.grad == 7 and y.dtype == np.float32


@pytest.mark.parametrize("wrap", [lambda f: f, al.jit])
def test_writes_cannot_reach_the_graph(wrap):
    buffer = np.zeros(3)

    def forward(x):
        np.exp(x, out=buffer)
        x[:] = 0
        return buffer

    def rule(g, out, x):
        out *= g
        x *= 0
        return out

    exp = al.primitive(forward if wrap is not al.jit else lambda x: np.exp(x, out=x), rule)
    slope = wrap(al.grad(lambda x: (x * x + exp(x) + exp(2 * x)).sum()))
    for _ in range(3):
        assert_allclose(slope(X), 2 * X + np.exp(X) + 2 * np.exp(2 * X))


def test_no_gradient_is_dropped():
    w = al.Tensor(2.0, requires_grad=True)
    for call in (lambda: scaled(X, w), lambda: scaled(X, by=w), lambda: scaled(X, by={"w": [w]})):
        with pytest.raises(TypeError, match="has no rule"):
            call()
    with pytest.raises(TypeError, match="not among its arguments"):
        al.primitive(lambda x: x * w, lambda g, out, x: g * w)(X)
    assert_allclose(scaled(X, by=w.detach()).numpy(), 2 * X)


def test_elementwise_respects_a_branch_not_taken():
    slope = al.grad(lambda x: dawson(x)[:1].sum())(np.array([0, np.nan]))
    assert_array_equal(slope, [1, 0])


def test_flatten_round_trip():
    vector, unflatten = al.flatten({"W": np.ones((2, 2), np.float32), "rest": (3, None, [np.zeros(0), 0.5])})
    assert_array_equal(vector, [1, 1, 1, 1, 3, 0.5])
    back = unflatten(vector + 0.25)
    assert back["W"].dtype == np.float32 and back["W"].shape == (2, 2)
    assert back["rest"][:2] == (3.25, None)
    assert not np.shares_memory(unflatten(vector)["W"], vector)
    assert al.flatten({})[0].shape == (0,)
    with pytest.raises(ValueError, match=r"shape \(6,\)"):
        unflatten(vector[1:])


def test_flatten_is_differentiable_both_ways():
    params = {"W": np.arange(6.0).reshape(2, 3), "b": 2.0}
    vector, unflatten = al.flatten(params)
    slope = al.jit(al.grad(lambda v: np.sum(al.flatten(unflatten(v))[0] ** 2)))
    for step in range(3):
        assert_allclose(slope(vector + step), 2 * (vector + step))
