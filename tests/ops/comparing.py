"""Check one call against NumPy: its result, and two orders of derivatives, eager and compiled."""

import operator

import numpy as np
from numpy.testing import assert_allclose

import autograd_lite as al
from tests.ops.op_cases import central_differences


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape)


def parts(result):
    return list(result) if isinstance(result, tuple) else [result]


def check_values(function, arrays, tolerance):
    expected = function(*arrays)
    for position in range(len(arrays)):  # any one argument may be the only Tensor
        found = function(*(al.Tensor(x) if i == position else x for i, x in enumerate(arrays)))
        assert not isinstance(expected, tuple) or type(found) is type(expected)
        for ours, theirs in zip(parts(found), parts(expected), strict=True):
            if isinstance(ours, al.Tensor) and not ours.ndim:  # `+=` replaces a scalar, and changes an array
                assert (operator.imul(ours, 1) is ours) == isinstance(theirs, np.ndarray)
            ours = ours.numpy() if isinstance(ours, al.Tensor) else ours
            assert_allclose(ours, theirs, tolerance, tolerance, strict=True)


def check_sharing(function, arrays):
    """A result is a view where NumPy's is."""
    tensors = list(map(al.Tensor, arrays))
    for ours, theirs in zip(parts(function(*tensors)), parts(function(*arrays)), strict=True):
        if isinstance(ours, al.Tensor) and type(theirs) is np.ndarray and theirs.size:
            assert [np.shares_memory(x.data, ours.data) for x in tensors] == [
                np.shares_memory(x, theirs) for x in arrays
            ]


def check(function, *arrays):
    arrays = [normal(*x, seed=i) if type(x) is tuple else np.array(x, float) for i, x in enumerate(arrays)]
    check_values(function, arrays, 1e-11)
    for order in "CF":
        check_sharing(function, [x.copy(order) for x in arrays])
    check_values(function, [x.astype(np.float32) for x in arrays], 1e-4)

    def loss(*xs):
        return sum(np.sum(np.tanh(y / 4) * normal(*y.shape, seed=9)) for y in parts(function(*xs)))

    everything = tuple(range(len(arrays)))
    gradient, directions = al.grad(loss, everything), [normal(*x.shape, seed=7) for x in arrays]
    curvature = al.grad(lambda *xs: sum(np.sum(g * d) for g, d in zip(gradient(*xs), directions)), everything)
    above, below = (gradient(*(x + h * d for x, d in zip(arrays, directions))) for h in (1e-6, -1e-6))
    expected = [*central_differences(loss, arrays), *((a - b) / 2e-6 for a, b in zip(above, below))]
    for run in (gradient, al.jit(gradient)):
        for ours, theirs in zip([*run(*arrays), *curvature(*arrays)], expected, strict=True):
            assert_allclose(ours, theirs, 1e-6, 1e-6, equal_nan=False)


def check_gradient(function, x, expected):
    for run in (al.grad(function), al.jit(al.grad(function))):
        assert_allclose(run(np.array(x, float)), expected, atol=1e-12)
