"""One program under `.backward()`, `grad` and `jit`, against NumPy's value and the complex-step gradient."""

import numpy as np
from numpy.testing import assert_allclose

import autograd_lite as al


def by_backward(function):
    def run(x):
        leaf = al.Tensor(x, requires_grad=True)
        result = function(leaf.copy("K"))
        result.backward()
        return result.item(), leaf.grad

    return run


def compiled(function):
    function = al.jit(function)

    def run(x):
        function(x * 0.5), function(x * 0.25)
        result = function(x)
        assert "eagerly" not in function.kernels()
        return result

    return run


def check_three_ways(function, x):
    value, direction = function(x.copy("K")), np.random.default_rng(0).normal(size=x.shape)
    stepped = x.astype(complex)
    stepped.imag = 1e-30 * direction
    slope = function(stepped).imag * 1e30
    for run in (by_backward(function), al.value_and_grad(function), compiled(al.value_and_grad(function))):
        found, gradient = run(x)
        assert_allclose([found, np.vdot(gradient, direction)], [value, slope], 1e-9, 1e-9)
    assert_allclose(compiled(lambda x: function(x.copy("K")))(x), value, 1e-9, 1e-9)
    assert_allclose(al.jvp(function, (x,), (direction,))[1], slope, 1e-9, 1e-9)
