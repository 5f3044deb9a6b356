"""`autograd_lite.numpy`: NumPy's results, with gradients where NumPy would not have handed the call over."""

import autograd_lite.numpy.random as npr
import numpy
import pytest
from autograd_lite.numpy.linalg import det
from numpy.testing import assert_allclose

import autograd_lite as al
import autograd_lite.numpy as np
from tests.arrays.three_ways import compiled
from tests.ops.comparing import check, normal

CALLS = {
    "array": lambda np, x: np.array([x, 2 * x, [1, x[0], 3]]),
    "array options": lambda np, x: np.array([x[0], 1], dtype=float, ndmin=2),
    "array of one": lambda np, x: np.array(x[0]),
    "asarray": lambda np, x: np.asarray(x),
    "contiguous": lambda np, x: np.ascontiguousarray(x[::-1]),
    "full": lambda np, x: np.full((2, 3), x[0]) + np.full_like(np.ones((2, 3)), x),
    "r_": lambda np, x: np.r_[0, x, x[0], 1:3, [x[1], 2.0]],
    "r_ with a directive": lambda np, x: np.r_["0,2", x, x**2],
    "c_": lambda np, x: np.c_[x, np.ones(3), np.outer(x, x)],
    "reductions": lambda np, x: np.mean([x[0], x[1]]) + np.std([x, x**2], axis=0) + np.add.reduce([x, x]),
    "ufuncs": lambda np, x: np.exp([x[0], 1.0]) * np.maximum([x[1], x[2]], 0),
    "linalg": lambda np, x: np.linalg.inv([[x[0], 1], [x[1], x[2] + 4]]),
    "lists of arrays": lambda np, x: np.concatenate([[x[0], 1], x, np.vstack([[x[0], x[1]], [1, 2]])[0]]),
    "block": lambda np, x: np.block([[x[0], 1], [2, x[1]]]),
    "pad": lambda np, x: np.pad(np.ones(2), 1, constant_values=x[0]),
    "flat": lambda np, x: np.sum(x.flat),
}


@pytest.mark.parametrize("name", CALLS)
def test_against_numpy(name):
    def function(x):
        return CALLS[name](np, x)

    check(function, (3,))
    for run in (function, compiled(function)):
        assert_allclose(run(normal(3)), CALLS[name](numpy, normal(3)), strict=True)


def test_the_rest_is_numpys_own():
    assert np.zeros is numpy.zeros and np.float32 is numpy.float32 and npr is np.random is numpy.random
    assert np.fft.fftfreq is numpy.fft.fftfreq and det is np.linalg.det and np.add.nin == 2
    assert set(numpy.__all__) <= set(dir(np)) and np.__version__ == numpy.__version__
    assert np.array(["a", None]).dtype == object
    with pytest.raises(AttributeError, match="nothing"):
        _ = np.nothing


def test_jit_takes_a_captured_table_and_refuses_numpys_generator():
    table = numpy.arange(3.0)
    assert_allclose(al.jit(lambda i: np.take(table, i))(numpy.array([2, 0])), [2, 0])
    with pytest.raises(al.JitError, match="al.default_rng"):
        al.jit(lambda x: x + np.random.rand())(table)


def test_a_network_as_hips_autograd_writes_it():
    rs = npr.RandomState(0)
    params = [(0.5 * rs.randn(m, n), 0.5 * rs.randn(n)) for m, n in [(2, 3), (3, 2)]]
    inputs, targets = rs.randn(5, 2), np.array(np.arange(5)[:, None] % 2 == np.arange(2), dtype=int)

    def objective(params):
        hidden = inputs
        for W, b in params:
            outputs = np.dot(hidden, W) + b
            hidden = np.tanh(outputs)
        flat, _ = al.flatten(params)
        return np.dot(flat, flat) - np.sum((outputs - al.logsumexp(outputs, axis=1, keepdims=True)) * targets)

    assert al.gradcheck(objective, params)
    assert_allclose(*(al.flatten(run(params))[0] for run in (al.grad(objective), al.jit(al.grad(objective)))))


def test_a_jacobian_as_jax_writes_it():
    def f(x):
        return np.asarray([x[0], 5 * x[2], 4 * x[1] ** 2 - 2 * x[2], x[2] * np.sin(x[0])])

    expected = [[1, 0, 0], [0, 0, 5], [0, 16, -2], [3 * np.cos(1), 0, np.sin(1)]]
    assert_allclose(compiled(al.jacobian(f))(np.array([1.0, 2.0, 3.0])), expected)
