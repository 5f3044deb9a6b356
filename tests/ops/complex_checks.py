"""Check a call on complex numbers: its value, two orders of derivatives, forward mode, vmap and jit."""

import numpy as np
from numpy.testing import assert_allclose

import autograd_lite as al
from tests.ops.comparing import normal, parts

STEP = 1e-6


def complex_normal(*shape, seed=0):
    return normal(*shape, seed=seed) + 1j * normal(*shape, seed=seed + 100)


def direction(x, seed):
    return (complex_normal if np.iscomplexobj(x) else normal)(*np.shape(x), seed=seed)


def inner(xs, ys):
    return sum(np.sum(x.conj() * y).real for x, y in zip(xs, ys, strict=True))


def along(function, arrays, directions):
    """How each of a function's results changes along the directions, by central differences."""
    above, below = (function(*[x + h * d for x, d in zip(arrays, directions)]) for h in (STEP, -STEP))
    return [(np.asarray(a) * 1.0 - b) / (2 * STEP) for a, b in zip(parts(above), parts(below), strict=True)]


def assert_all_close(found, expected, tolerance):
    for ours, theirs in zip(found, expected, strict=True):
        assert_allclose(ours, theirs, tolerance, tolerance, equal_nan=False)


def check_complex(function, *arrays, reference=None):
    arrays = [complex_normal(*x, seed=i) if type(x) is tuple else np.asarray(x) for i, x in enumerate(arrays)]
    reference, everything = reference or function, tuple(range(len(arrays)))
    tensors = [al.Tensor(x, requires_grad=True) for x in arrays]
    for ours, theirs in zip(parts(function(*tensors)), parts(reference(*arrays)), strict=True):
        assert_allclose(al.Tensor(ours).numpy(), np.asarray(theirs), 1e-10, 1e-10, strict=True)

    def loss(
        *xs, function=function
    ):  # through sin, the gradient that reaches each rule depends on the inputs
        return sum(
            np.sum(np.sin((y * complex_normal(*np.shape(y), seed=9)).real / 4)) for y in parts(function(*xs))
        )

    slopes = al.grad(loss, everything)
    gradients = slopes(*arrays)
    assert [g.dtype for g in gradients] == [x.dtype for x in arrays]
    for seed in (1, 2):
        directions = [direction(x, 10 * seed + i) for i, x in enumerate(arrays)]
        expected = along(lambda *xs: loss(*xs, function=reference), arrays, directions)
        assert_all_close([inner(gradients, directions)], expected, 1e-6)
    assert_all_close([al.jvp(loss, arrays, directions)[1]], expected, 1e-6)
    curvature = al.grad(lambda *xs: inner(slopes(*xs), directions), everything)(*arrays)
    assert_all_close(curvature, along(slopes, arrays, directions), 1e-6)

    nearby = [np.asarray(x * 0.999) for x in arrays]
    compiled, both = al.jit(slopes), [gradients, slopes(*nearby)]
    assert_all_close([*compiled(*arrays), *compiled(*nearby)], [*both[0], *both[1]], 1e-10)
    mapped = al.vmap(slopes)(*map(np.stack, zip(arrays, nearby)))
    assert_all_close(mapped, map(np.stack, zip(*both)), 1e-10)
