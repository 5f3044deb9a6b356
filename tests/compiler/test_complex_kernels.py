"""Complex arithmetic is compiled as arithmetic on its real and imaginary parts."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd_lite as al
from tests.ops.complex_checks import complex_normal

EDGES = [0.0, -0.0, 1.5, -2.0, 1e-30, 1e30, np.inf, -np.inf, np.nan]
FUNCTIONS = {
    "multiply": lambda z, w: z * w,
    "divide": lambda z, w: z / w,
    "mixed": lambda z, w: (z.real * w - 2j, z / w.imag, z**2),
    "absolute": lambda z, w: (abs(z), np.angle(w.conj())),
    "tests": lambda z, w: (z == w, z != 0, np.isnan(z), np.isfinite(w)),
    "left to numpy": lambda z, w: (np.sqrt(-z), np.log(w), z < w, z.astype(bool)),
}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", FUNCTIONS)
def test_zeros_infinities_and_nans_are_numpys(name):
    z, w = np.array(list(itertools.product(EDGES, repeat=4))).view(complex).T.copy()
    function = FUNCTIONS[name]
    compiled = al.jit(function)
    compiled(w, z)
    for ours, theirs in zip(compiled(z, w), function(z, w), strict=True):
        assert_allclose(ours, theirs, 1e-15, strict=True)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128, np.clongdouble])
@pytest.mark.parametrize("shape", [(), (0,), (5,), (300, 400)])
def test_dtypes_sizes_and_layouts(dtype, shape):
    def function(z, scale):
        y = np.exp(z * scale) / (2 + abs(z)) + 1j
        return y, np.where(y.real > 0, y, 0).T, np.sum(y * 1j), z.real, np.zeros_like(z)

    compiled, tolerance = al.jit(function), 50 * np.finfo(dtype).eps
    for seed, order in enumerate("CCFF"):
        z, scale = np.array(complex_normal(*shape, seed=seed), dtype, order=order), 0.5 + 0.1j * seed
        for ours, theirs in zip(compiled(z, scale), function(z, scale), strict=True):
            assert_allclose(ours, theirs, tolerance, tolerance, strict=True)


def test_a_long_python_loop():
    def function(z, table):
        for i in range(60):
            z = z * (0.5 + 0.01j * i) + table[i] * np.complex128(1j * i)
        return z

    compiled = al.jit(function)
    for seed in range(3):
        arguments = complex_normal(4, seed=seed), complex_normal(60, 4, seed=seed)
        assert_allclose(compiled(*arguments), function(*arguments), 1e-12)


def test_a_training_step_updates_complex_state():
    def step(z):
        z.grad = None
        np.sum(abs(z * z - 1j) ** 2).backward()
        z.data -= 0.01 * z.grad

    ours, theirs = (al.Tensor(complex_normal(5), requires_grad=True) for _ in range(2))
    compiled = al.jit(step)
    for _ in range(4):
        compiled(ours)
        step(theirs)
    assert_allclose([ours.data, ours.grad], [theirs.data, theirs.grad], 1e-12)


def test_only_the_transforms_are_left_to_python():
    compiled = al.jit(al.grad(lambda z: np.sum(abs(np.fft.fft(np.exp(z) / z) * z.conj()) ** 2)))
    compiled(complex_normal(64))
    assert ["fft(" in line for line in compiled.kernels().splitlines() if "python" in line] == [True, True]
