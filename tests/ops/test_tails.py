"""Far from the origin, where the textbook form of a derivative cancels or overflows."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

import autograd_lite as al

both_ways = pytest.mark.parametrize("wrap", [lambda f: f, al.jit], ids=["eager", "compiled"])
TINY = math.exp(-45)


def against_zero(function):
    return lambda x: function(x * np.array([1, 0], x.dtype))


@both_ways
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    "function, x, slope, curvature",
    [
        (al.sigmoid, 45, TINY, -TINY),
        (al.sigmoid, -45, TINY, TINY),
        (al.sigmoid, np.inf, 0, 0),
        (special.expit, 45, TINY, -TINY),
        (np.tanh, 22.5, 4 * TINY, -8 * TINY),
        (np.tanh, -1000, 0, 0),
        (al.softplus, 45, 1, TINY),
        (lambda x: np.logaddexp(x, 0), 45, 1, TINY),
        (special.log_expit, -45, 1, -TINY),
        (np.expm1, -45, TINY, TINY),
        (np.arctan, 1e10, 1e-20, -2e-30),
        (np.arctan, np.inf, 0, 0),
        (special.log_ndtr, -1e9, 1e9, -1),
        (special.log_ndtr, -np.inf, np.inf, -1),
        (against_zero(lambda z: al.softmax(z)[0]), 45, TINY, -TINY),
        (against_zero(lambda z: al.log_softmax(z)[0]), 45, TINY, -TINY),
        (against_zero(al.logsumexp), 45, 1, TINY),
    ],
)
def test_two_derivatives(wrap, dtype, function, x, slope, curvature):
    tolerance = 16 * np.finfo(dtype).eps
    assert_allclose(wrap(al.grad(function))(np.array(x, dtype)), slope, tolerance)
    assert_allclose(wrap(al.grad(al.grad(function)))(np.array(x, dtype)), curvature, tolerance)


@both_ways
@pytest.mark.parametrize(
    "function, x, expected",
    [
        (np.arctan, 2.0**520, 2.0**-1040),
        (al.grad(np.arctan), 1e100, -2e-300),
        (np.log10, 1e308, 1e-308 / math.log(10)),
        (al.grad(al.grad(al.sigmoid)), 0.0, -1 / 8),
        (al.grad(al.grad(np.tanh)), 0.0, -2),
        (lambda x: special.rel_entr(x, 1e200), 1e-200, 1 - 400 * math.log(10)),
        (lambda a: special.betaln(a, 1), 1e17, -1e-17),
        (lambda b: special.betaln(2, b), 101.0, -1 / 101 - 1 / 102),
        (lambda a: special.beta(a, 1), 1e17, -1e-34),
    ],
)
def test_slopes(wrap, function, x, expected):
    assert_allclose(wrap(al.grad(function))(x), expected, 1e-13)


@both_ways
def test_log_ndtr_on_both_sides_of_its_switch(wrap):
    x = np.concatenate([-np.geomspace(1e100, 20), np.linspace(-20, 5, 101)])
    expected = math.sqrt(2 / math.pi) / special.erfcx(-x / math.sqrt(2))
    assert_allclose(wrap(al.grad(lambda x: special.log_ndtr(x).sum()))(x), expected, 1e-13)
