"""Routes that only long loops and large arrays take give the same gradients, in memory that stays linear."""

import tracemalloc

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import autograd_lite as al


def uniform(*shape):
    return np.random.default_rng(0).uniform(0.5, 1.5, shape)


def cubes(x):
    return sum(np.sum(x[i] ** 3) for i in range(len(x)))


@pytest.mark.parametrize("reads", [1, 3, 40])
def test_higher_derivatives_of_reads_in_a_loop(reads):
    def f(x):
        return sum(x[i, 0] ** 2 * x[[i - 1, i - 1], 1:].sum() for i in range(reads)) + np.sum(x**2)

    def whole(x):
        return np.sum(x[:reads, 0] ** 2 * 2 * np.roll(x, 1, 0)[:reads, 1:].sum(1)) + np.sum(x**2)

    x = uniform(50, 3)
    for _ in range(3):
        np.testing.assert_allclose(al.grad(f)(x), al.grad(whole)(x))
        f, whole = (lambda x, g=g: np.sum(al.grad(g)(x) ** 2) for g in (f, whole))


def test_entries_that_a_loop_never_reads_may_be_nan():
    def f(x):
        roots = np.sqrt(x)
        return sum(np.where([True, False], roots[i : i + 2], 0).sum() for i in range(0, 80, 2))

    x = np.resize([4.0, -1.0], 100)
    read = (x > 0) & (np.arange(100) < 80)
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(al.grad(f)(x), read / 4)
        np.testing.assert_array_equal(al.hvp(f)(x, np.ones(100)), read / -32)


def test_second_derivatives_of_reads_in_a_loop_take_linear_memory():
    def peak(x):
        tracemalloc.start()
        try:
            np.testing.assert_allclose(al.hvp(cubes)(x, x), 6 * x * x)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(uniform(400, 32)) < 6 * peak(uniform(100, 32))


@pytest.mark.parametrize("key", [[0, -1, 0], (slice(None), [[1, 1], [2, -2]]), ([1, 1], ..., [0, 0])])
def test_repeated_indices_add_up(key):
    x, expected = uniform(3, 4, 2), np.zeros((3, 4, 2))
    np.add.at(expected, key, 2 * x[key])
    np.testing.assert_allclose(al.grad(lambda x: np.sum(x[key] ** 2))(x), expected)


@pytest.mark.parametrize(("width", "axis"), [(5, 0), (2, 1), ((4, 2), (0, 1)), (40, 0)])
def test_windows_of_a_long_array(width, axis):
    x = uniform(700, 3)
    windows, pull = al.vjp(lambda x: sliding_window_view(x, width, axis), x)
    np.testing.assert_array_equal(windows, sliding_window_view(x, width, axis), strict=True)
    places = sliding_window_view(np.arange(x.size).reshape(x.shape), width, axis)
    np.testing.assert_allclose(pull(windows)[0].ravel(), np.bincount(places.ravel(), windows.ravel()))


@pytest.mark.parametrize("function", [np.prod, lambda x: np.cumprod(x)[-1]])
@pytest.mark.parametrize("first", [2.0, 0.0, 1e-320])
def test_a_factor_is_divided_out_only_where_that_is_safe(function, first):
    np.testing.assert_allclose(al.grad(function)(np.array([first, 0.3, 0.7]))[0], 0.21, rtol=1e-14)


def recurrence(x):
    y = np.zeros_like(x)
    for i in range(1, len(x)):
        y[i] = 0.5 * y[i - 1] + x[i]
    return np.sum(y * y)


def through_views(x):
    y = np.zeros_like(x, shape=(4, len(x)))
    columns = y.T[1:]
    for i in range(1, len(columns)):
        columns[i] += np.tanh(y.T[i]) * x[i]
        y[0][i] += x[i] * columns[i - 1, 0]
        y[[1, 2], i] = x[i]
    return np.sum(y * y)


@pytest.mark.parametrize("derivative", [al.grad, lambda f: lambda x: al.hvp(f)(x, x)])
@pytest.mark.parametrize("fill", [recurrence, through_views])
def test_filling_in_a_loop_takes_linear_memory(fill, derivative):
    def peak(x):
        tracemalloc.start()
        try:
            derivative(fill)(x)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    x = uniform(300)
    assert peak(uniform(1200)) < 8 * peak(x)  # four times as long: 16 if it were quadratic
    assert al.grad(fill)(x) @ x == pytest.approx(fill(x * (1 + 1e-30j)).imag * 1e30)
    above, below = (al.grad(fill)(x * (1 + step)) for step in (1e-6, -1e-6))
    np.testing.assert_allclose(al.hvp(fill)(x, x), (above - below) / 2e-6, 1e-5, 1e-6)


def test_every_version_of_a_filled_array_stays_as_it_was():
    x = al.Tensor(uniform(400), requires_grad=True)
    y, losses, kept = x * 1, [], []
    for i in range(3):
        y[i] = 0
        losses.append(y[i + 1] * (y * y).sum() if i == 1 else y[i + 1] ** 2)
        kept.append(y.detach())
    with pytest.raises(ValueError):
        y[5:7] = np.ones(3)
    sum(losses[::2]).backward()
    assert [int((each == 0).sum()) for each in (*kept, y)] == [1, 2, 3, 3]
    np.testing.assert_array_equal(x.grad[:5], 2 * x.numpy()[:5] * [0, 1, 0, 1, 0])
