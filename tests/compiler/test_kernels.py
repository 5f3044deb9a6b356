"""What random programs of whole numbers cannot show: accuracy, blocks, threads and memory."""

import gc
import math
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import autograd_lite as al


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("shape", "axis"), [((3_000_001,), None), ((2, 1_000_003), 1), ((500_001, 3), 0)])
def test_long_sums_are_as_accurate_as_pairwise_ones(shape, axis, dtype):
    x = np.full(shape, 0.1, dtype)  # adding these one at a time loses several digits
    exact = math.fsum([float(dtype(0.1))] * (x.size if axis is None else shape[axis]))
    np.testing.assert_allclose(al.jit(lambda x: x.sum(axis))(x), exact, rtol=16 * np.finfo(dtype).eps)


def test_other_functions_and_single_logs_are_numpys_to_the_last_bit():
    def function(x):
        return np.expm1(x), np.arctan(x), x**1.7, np.stack([np.log(v) for v in x[:77]] * 13)

    for dtype in (np.float32, np.float64):
        x = np.random.default_rng(0).uniform(0, 9, 1001).astype(dtype)
        np.testing.assert_array_equal(al.jit(function)(x), function(x), strict=True)


def test_a_large_product_goes_to_blas_in_any_layout():
    a, b = np.random.default_rng(0).integers(-3, 4, (2, 700, 700)).astype(np.float32)
    for function in (np.matmul, lambda a, b: (a.T @ b[::-1]).T):
        np.testing.assert_array_equal(al.jit(function)(a, b), function(a, b))


def test_a_broadcast_temporary_never_exists():
    energy = al.jit(al.grad(lambda x: np.sum(np.exp(-np.sum((x[:, None] - x) ** 2, axis=-1)))))
    energy(np.random.default_rng(0).normal(size=(1000, 3)))
    used = int(energy.kernels().split()[4].replace(",", ""))
    assert "blocks" in energy.kernels() and used < 1000 * 1000 * 8 / 2  # not even the table of distances


def test_blocks_give_the_same_bits_whoever_runs_them():
    def cost(w, X):
        return np.sum(np.tanh(X @ w) ** 2)

    rng = np.random.default_rng(0)
    w, X = rng.normal(size=(20, 3)), rng.normal(size=(20_011, 20))
    slopes = [al.jit(al.grad(cost)) for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:  # they compete for the workers, so some run alone
        results = list(pool.map(lambda slope: [slope(w, X) for _ in range(20)], slopes))
    np.testing.assert_allclose(results[0][0], al.grad(cost)(w, X), rtol=1e-10)
    assert (np.array(results) == results[0][0]).all()


def test_one_thread_is_enough():
    code = "import autograd_lite as al, numpy as np; print(al.jit(lambda x: (x * x).sum())(np.ones(10**6)))"
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment).strip() == b"1000000.0"


@pytest.mark.parametrize("dtype", [float, np.float32, np.uint8, bool])
def test_positions_and_products_are_native(dtype):
    def function(x):
        return x.argmax(), x.argmin(1), np.argmax(x, axis=-3, keepdims=True), x[0, 0, 0].argmax(), x.prod(-1)

    compiled = al.jit(function)
    x = np.random.default_rng(0).integers(0, 3, (4, 37, 5)).astype(dtype)  # many ties
    for hole in (1, np.nan if x.dtype.kind == "f" else 0):
        x[2, 5:7] = hole
        for found, expected in zip(compiled(x), function(x)):
            np.testing.assert_array_equal(found, expected, strict=True)
    assert "python" not in compiled.kernels()


def test_python_floats_raise_as_they_do_eagerly():
    ratio = al.jit(lambda a, b: a / b)
    assert [ratio(1.0, b) for b in (1.0, 2.0, 4.0)] == [1, 0.5, 0.25]
    with pytest.raises(ZeroDivisionError):
        ratio(1.0, 0.0)
    assert ratio(math.inf, 2.0) == math.inf


def test_code_can_be_freed_by_the_cycle_collector():
    for length in range(1000, 1020):
        cycle = [al.jit(lambda x: x * 3 - 2)]
        assert cycle[0](np.ones(length)).sum() == length
        cycle.append(cycle)
        gc.collect(length % 2)


def test_an_array_filled_in_a_loop_is_not_copied_at_each_step():
    def fill(x):
        y = np.zeros_like(x)
        for i in range(1, len(x)):
            y[i] = np.sin(y[i - 1]) * x[i] + x[i]
        return np.sum(y**2)

    x = np.random.default_rng(0).normal(size=(40, 16))
    compiled = al.jit(al.grad(fill))
    for _ in range(3):
        np.testing.assert_allclose(compiled(x), al.grad(fill)(x))
    assert str(compiled.kernels()).count("40x16") < 10


@pytest.mark.parametrize("mode", ["full", "same", "valid"])
@pytest.mark.parametrize("lengths", [(1, 1), (100, 5), (3, 100), (50, 47), (60, 30)])
def test_convolutions_with_short_and_long_filters(lengths, mode):
    a, v = (np.random.default_rng(n).normal(size=n) for n in lengths)
    function = al.value_and_grad(lambda a, v: np.sum(np.sin(np.convolve(a, v, mode))), (0, 1))
    compiled, (value, gradients) = al.jit(function), function(a, v)
    for _ in range(3):
        found, slopes = compiled(a, v)
        np.testing.assert_allclose(np.hstack([found, *slopes]), np.hstack([value, *gradients]), atol=1e-12)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("shape", [(301, 700, 131), (75, 1100, 260), (517, 530, 37)], ids=str)
def test_products_whose_parts_are_copied_side_by_side(shape, dtype):
    (m, k, n), rng = shape, np.random.default_rng(0)
    a, b = rng.integers(-3, 4, (m, k)).astype(dtype), rng.integers(-3, 4, (k, n)).astype(dtype)
    for left, right in ("CC", "CF", "FC", "FF"):
        np.testing.assert_array_equal(al.jit(np.matmul)(a.copy(left), b.copy(right)), a @ b, strict=True)
