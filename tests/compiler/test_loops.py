"""A long Python loop is compiled once, and gives what it gives eagerly."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd_lite as al

RNG = np.random.default_rng(0)
W, XS = RNG.normal(size=(4, 4)) / 2, RNG.normal(size=(300, 4))


def runge_kutta(w, xs):
    def slope(state, t):
        x, y, z, _ = state
        return np.stack([w[0, 0] * (y - x), x * (w[0, 1] - z) - y, x * y - w[0, 2] * z, np.cos(t * w[1, 1])])

    state, path = xs[0], []
    for i in range(60):
        a = slope(state, i * 0.01)
        b = slope(state + 0.005 * a, i * 0.01 + 0.005)
        state = state + 0.01 * (a + 2 * b) / 3
        path.append(state)
    return np.mean((np.stack(path) - xs[:60]) ** 2)


def gated(w, xs):
    h = c = np.zeros((2, 4))
    outputs = []
    for t in range(0, 100, 2):
        z = h @ w.T + xs[t : t + 2]
        c = al.sigmoid(z[:, ::-1]) * c + np.tanh(z)
        h = np.tanh(c)
        outputs.append(h)
    return np.sum(np.stack(outputs, 1) ** 2) + np.concatenate(outputs, 1)[0, 70]


def filling(w, xs):
    y = np.zeros_like(w, shape=300)
    for i in range(2, 300):
        y[i] = w[0, 0] * y[i - 1] + w[0, 1] * y[i - 2] + xs[i, i % 4]
    return np.sum(y**2)


def two_back(w, xs):
    values = [w[0], w[1], w[2]]
    for x in XS[:250]:
        values.append(np.sin(values[-1] * x + values[-3]) / 2)
    return np.sum(values[-1] * values[-2] + values[100] + xs[0])


def nested(w, xs):
    total = 0.0
    for x in xs[:20]:
        for k in range(25):
            x = np.tanh(w @ x + k / 10)
        total = total + x @ x
    return total


def with_a_change_half_way(w, xs):
    h = xs[0]
    for t in range(300):
        h = np.where(xs[t] > 0, np.sqrt(xs[t]), w @ h) if t < 140 else np.cos(h * w[t % 2]) ** (2 + t % 3)
    return h.sum()


def until_it_settles(w, xs):
    x, count = xs[0], 0
    while np.max(abs((new := 0.95 * x + 0.05 * np.tanh(w @ x / 9 + 1)) - x)) > 1e-5:
        x, count = new, count + 1
    return x.sum() * count


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("transform", [al.value_and_grad, lambda f: lambda w, xs: [al.hvp(f)(w, W, xs)]])
@pytest.mark.parametrize(
    "program", [runge_kutta, gated, filling, two_back, nested, with_a_change_half_way, until_it_settles]
)
def test_a_loop_is_rolled_up(program, transform):
    compiled = al.jit(eager := transform(program))
    for w in (W, W * (1 + 1e-7)):
        for found, expected in zip(compiled(w, XS), eager(w, XS), strict=True):
            assert_allclose(found, expected, 1e-8, 1e-12, equal_nan=False)
    assert "turns" in compiled.kernels() and len(compiled.kernels().splitlines()) < 2500
