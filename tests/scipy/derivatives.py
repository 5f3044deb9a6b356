"""Check a function against SciPy's: values, two orders of derivatives, forward mode, `vmap` and `jit`."""

import numpy as np
from numpy.testing import assert_allclose

import autograd_lite as al
from tests.ops.op_cases import central_differences


def check_against(ours, theirs, *arrays, compiled=False):
    arrays, rng = [np.array(x, float) for x in arrays], np.random.default_rng(0)
    expected = theirs(*arrays)
    assert_allclose(ours(*arrays), expected, 1e-11, 1e-14, strict=True)
    tensors = [al.Tensor(x, requires_grad=True) for x in arrays]
    assert_allclose(ours(*tensors).numpy(), np.asarray(expected), 1e-11, 1e-14, strict=True)

    weights, everything = rng.normal(size=np.shape(expected)), tuple(range(len(arrays)))
    gradient = al.grad(lambda *xs: np.sum(ours(*xs) * weights), everything)
    slopes = central_differences(lambda *xs: np.sum(theirs(*xs) * weights), arrays)
    fast = al.jit(gradient)
    for run in [gradient, *[fast] * 3 * compiled]:  # the third call runs compiled code
        for found, slope in zip(run(*arrays), slopes, strict=True):
            assert_allclose(found, slope, 1e-6, 1e-6, equal_nan=False)
    assert not compiled or "eager" not in str(fast.kernels())

    directions = [rng.normal(size=x.shape) for x in arrays]
    change = sum(np.sum(g * d) for g, d in zip(gradient(*arrays), directions))
    assert_allclose(np.sum(al.jvp(ours, arrays, directions)[1] * weights), change, 1e-9, 1e-11)

    curvature = al.grad(lambda *xs: sum(np.sum(g * d) for g, d in zip(gradient(*xs), directions)), everything)
    above, below = (gradient(*(x + h * d for x, d in zip(arrays, directions))) for h in (1e-6, -1e-6))
    for found, a, b in zip(curvature(*arrays), above, below, strict=True):
        assert_allclose(found, (a - b) / 2e-6, 1e-6, 1e-6, equal_nan=False)
    check_vmap(gradient, arrays, [x + 1e-6 * d for x, d in zip(arrays, directions)], 1e-9)


def check_vmap(gradient, first, second, tolerance):
    """Two examples that differ in all arguments, and two that differ only in the last."""
    for shared in {0, len(first) - 1}:
        other = [*first[:shared], *second[shared:]]
        axes = (None,) * shared + (0,) * (len(first) - shared)
        stacks = [a if axis is None else np.stack([a, b]) for a, b, axis in zip(first, other, axes)]
        for found, *rows in zip(al.vmap(gradient, axes)(*stacks), gradient(*first), gradient(*other)):
            assert_allclose(found, np.stack(rows), tolerance, tolerance, equal_nan=False, strict=True)
