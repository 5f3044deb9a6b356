"""Check one function against SciPy's values, and its derivatives against central differences."""

import numpy as np
from numpy.testing import assert_allclose

import autograd_lite as al
from tests.scipy.derivatives import check_vmap


def check(function, *arrays, tolerance=1e-6, step=1e-6, values=1e-10):
    """On plain arrays `function` is SciPy's own, so that is the reference for values and slopes."""
    rng, everything = np.random.default_rng(0), tuple(range(len(arrays)))
    expected = function(*arrays)
    assert not isinstance(expected, al.Tensor)
    for position in everything:  # any one argument may be the only Tensor
        found = function(*(al.Tensor(x) if i == position else x for i, x in enumerate(arrays)))
        assert_allclose(found.numpy(), expected, values, values, strict=True)
    weights, directions = rng.normal(size=expected.shape), [rng.normal(size=x.shape) for x in arrays]

    def loss(*xs):
        return np.sum(np.tanh(function(*xs) / 4) * weights)

    def moved(by):
        return [x + by * d for x, d in zip(arrays, directions)]

    def along(gradients):
        return sum(np.sum(g * d) for g, d in zip(gradients, directions))

    def close(found, above, below):
        assert_allclose(found, (above - below) / (2 * step), tolerance, tolerance, equal_nan=False)

    gradient = al.grad(loss, everything)
    close(along(gradient(*arrays)), loss(*moved(step)), loss(*moved(-step)))
    close(al.jvp(function, arrays, directions)[1], function(*moved(step)), function(*moved(-step)))
    above, below = gradient(*moved(step)), gradient(*moved(-step))
    for each in zip(al.grad(lambda *xs: along(gradient(*xs)), everything)(*arrays), above, below):
        close(*each)
    compiled = al.jit(gradient)
    compiled(*arrays)
    for ours, eager in zip(compiled(*moved(step)), above):
        assert_allclose(ours, eager, tolerance / 100, tolerance / 100, equal_nan=False)
    assert "eager" not in str(compiled.kernels())
    check_vmap(gradient, arrays, moved(step), tolerance / 100)
