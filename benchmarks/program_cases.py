"""Whole programs, each written once. `xp` holds an engine's functions, and the first argument is learnt."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

Array = Any


def kalman(xp: Any, p: Any, ys: Array, eye: Array) -> Array:
    A, H, q, r = p

    def step(state: Any, y: Array) -> Any:
        mean, P = A @ state[0], A @ state[1] @ A.T + xp.diag(xp.exp(q))
        S, miss = H @ P @ H.T + xp.diag(xp.exp(r)), y - H @ mean
        gain = xp.linalg.solve(S, H @ P).T
        cost = miss @ xp.linalg.solve(S, miss) + xp.linalg.slogdet(S)[1]
        return (mean + gain @ miss, P - gain @ H @ P), cost

    return xp.sum(xp.scan(step, (0 * eye[0], eye), ys)[1])


def polynomial(xp: Any, c: Array, t: Array, y: Array) -> Array:
    u = t * c[8]
    return xp.mean((sum(c[k] * u**k for k in range(1, 8)) + c[0] - y) ** 2)


def runge_kutta(xp: Any, p: Array, start: Array, seen: Array) -> Array:
    def slope(s: Array) -> Array:
        x, y, z = s[0], s[1], s[2]
        return xp.stack([10 * p[0] * (y - x), x * (10 * p[1] - z) - y, x * y - 3 * p[2] * z])

    def step(s: Array, _: Array) -> Any:
        a = slope(s)
        b = slope(s + 0.001 * a)
        c = slope(s + 0.001 * b)
        s = s + 0.002 / 6 * (a + 2 * b + 2 * c + slope(s + 0.002 * c))
        return s, s

    return xp.mean((xp.scan(step, start, seen)[1] - seen) ** 2)


def gaussian_process(xp: Any, p: Array, X: Array, y: Array, eye: Array) -> Array:
    Z = X * xp.exp(p[2:])
    squares = xp.sum((Z[:, None] - Z) ** 2, axis=-1)
    K = xp.exp(p[0] - squares / 2) + xp.exp(p[1]) * eye
    return y @ xp.linalg.solve(K, y) / 2 + xp.sum(xp.log(xp.diag(xp.linalg.cholesky(K))))


def transformer(xp: Any, layers: Any, x: Array) -> Array:
    batch, length, width = x.shape
    for qkv, mix, up, down in layers:
        heads = (xp.layer_norm(x) @ qkv).reshape(batch, length, 12, width // 4).swapaxes(1, 2)
        seen = xp.attention(heads[:, :4], heads[:, 4:8], heads[:, 8:])
        x = x + seen.swapaxes(1, 2).reshape(x.shape) @ mix
        x = x + xp.relu(xp.layer_norm(x) @ up) @ down
    return xp.mean(x**2)


def sinkhorn(xp: Any, x: Array, y: Array, turns: Array) -> Array:
    cost = xp.sum((x[:, None] - y) ** 2, axis=-1)

    def step(potentials: Any, _: Array) -> Any:
        f = -xp.logsumexp(potentials[1] - cost, 1)
        return (f, -xp.logsumexp(f[:, None] - cost, 0)), f[0]

    f, g = xp.scan(step, (0 * x[:, 0], 0 * x[:, 0]), turns)[0]
    return xp.sum(xp.exp(f[:, None] + g - cost) * cost)


def factorisation(xp: Any, p: Any, users: Array, items: Array, ratings: Array) -> Array:
    guesses = xp.sum(p[0][users] * p[1][items], axis=1)
    return xp.mean((guesses - ratings) ** 2) + 0.01 * (xp.sum(p[0] ** 2) + xp.sum(p[1] ** 2))


def gru(xp: Any, p: Any, xs: Array, h: Array) -> Array:
    if hasattr(xp, "fused_gru"):
        return xp.mean(xp.fused_gru(xs, h, *p) ** 2)
    n = h.shape[1]

    def step(h: Array, x: Array) -> Any:
        own = h @ p[1].T
        gates = xp.sigmoid(x[:, : 2 * n] + own[:, : 2 * n])
        new = xp.tanh(x[:, 2 * n :] + gates[:, :n] * own[:, 2 * n :])
        h = new + gates[:, n:] * (h - new)
        return h, h

    return xp.mean(xp.scan(step, h, xs @ p[0].T)[1] ** 2)


def network(xp: Any, weights: Any, x: Array) -> Array:
    for w in weights[:-1]:
        x = xp.tanh(x @ w)
    return x @ weights[-1]


def physics_informed(xp: Any, weights: Any, points: Array) -> Array:
    """Burgers' equation."""
    slopes = xp.inner_grad(lambda points: xp.sum(network(xp, weights, points)))
    first, second = slopes(points), xp.inner_grad(lambda points: xp.sum(slopes(points)[:, 1]))(points)
    return xp.mean((first[:, 0] + network(xp, weights, points)[:, 0] * first[:, 1] - second[:, 1] / 10) ** 2)


def convolutional(xp: Any, p: Any, x: Array) -> Array:
    for filters in p[:2]:
        x = xp.max_pool(xp.relu(xp.conv(x, filters)))
    scores = x.reshape(len(x), -1) @ p[2]
    return xp.mean(xp.logsumexp(scores, 1) - scores[:, 0])


def autoencoder(xp: Any, p: Any, x: Array, noise: Array) -> Array:
    hidden = xp.relu(x @ p[0])
    mean, log_variance = hidden @ p[1], hidden @ p[2]
    scores = xp.relu((mean + xp.exp(log_variance / 2) * noise) @ p[3]) @ p[4]
    divergence = xp.sum(mean**2 + xp.exp(log_variance) - log_variance) / 2
    return (xp.sum(xp.softplus(scores) - x * scores) + divergence) / len(x)


def hidden_markov(xp: Any, p: Any, seen: Array) -> Array:
    moves = p[0] - xp.logsumexp(p[0], 1)[:, None]

    def step(belief: Array, fits: Array) -> Any:
        return xp.logsumexp(belief[:, None] + moves, 0) + fits, fits[0]

    return -xp.logsumexp(xp.scan(step, 0 * p[1], -((seen[:, None] - p[1]) ** 2) / 2)[0], 0)


def hamiltonian(xp: Any, w: Array, push: Array, X: Array, turns: Array) -> Array:
    """One proposal of Hamiltonian Monte Carlo for logistic regression. Its gradients are all inside it."""
    force = xp.plain_grad(lambda w: -xp.sum(xp.softplus(X @ w)) - xp.sum(w * w) / 2)

    def leap(state: Any, _: Array) -> Any:
        w = state[0] + 0.005 * state[1]
        push = state[1] + 0.01 * force(w)
        return (w + 0.005 * push, push), w[0]

    return xp.scan(leap, (w, push), turns)[0][0]


def bodies(xp: Any, speeds: Array, places: Array, turns: Array) -> Array:
    def step(state: Any, _: Array) -> Any:
        gaps = state[0] - state[0][:, None]
        pull = xp.sum(gaps * (xp.sum(gaps**2, axis=-1) + 0.1)[..., None] ** -1.5, axis=1)
        speeds = state[1] + 0.001 * pull
        return (state[0] + 0.001 * speeds, speeds), speeds[0, 0]

    return xp.sum(xp.scan(step, (places, speeds), turns)[0][0] ** 2)


def fluid(xp: Any, flow: Any, turns: Array) -> Array:
    """Burgers' flow on a periodic grid."""

    def moved(f: Array, u: Array, v: Array) -> Array:
        north, south, east, west = (xp.roll(f, by, axis) for axis in (0, 1) for by in (-1, 1))
        return f + 0.1 * (north + south + east + west - 4 * f - u * (east - west) - v * (north - south))

    def step(flow: Any, _: Array) -> Any:
        return (moved(flow[0], *flow), moved(flow[1], *flow)), flow[0][0, 0]

    u, v = xp.scan(step, tuple(flow), turns)[0]
    return xp.sum(u**2 + xp.sin(v))


def graph_network(xp: Any, layers: Any, x: Array, senders: Array, receivers: Array) -> Array:
    for own, others in layers:
        x = xp.relu(x @ own + xp.segment_sum(xp.tanh((x @ others)[senders] - x[receivers]), receivers, x))
    return xp.mean(x**2)


class Program(NamedTuple):
    function: Callable[..., Array]
    arguments: Callable[..., list[Any]]  # of a Maker and a size
    sizes: list[tuple[int, ...]]
    dtype: str = "f8"
    is_differentiated: bool = True


class Maker:
    def __init__(self, dtype: str) -> None:
        self.rng, self.dtype = np.random.default_rng(0), dtype

    def __call__(self, *shape: int, scale: float = 1.0) -> Array:
        return (scale * self.rng.normal(size=shape)).astype(self.dtype)

    def weights(self, *shapes: tuple[int, ...]) -> list[Array]:
        return [self(*shape, scale=0.5 / max(shape) ** 0.5) for shape in shapes]

    def ids(self, count: int, limit: int) -> Array:
        return self.rng.integers(limit, size=count)


# fmt: off
PROGRAMS = {
    "Kalman filter": Program(
        kalman, lambda m, n, t: [m.weights((n, n), (n, n), (n,), (n,)), m(t, n), np.eye(n)],
        [(4, 200), (20, 500)]),
    "polynomial": Program(polynomial, lambda m, n: [m(9), m(n), m(n)], [(1000,), (500_000,)]),
    "Runge-Kutta fit": Program(runge_kutta, lambda m, t: [np.ones(3), m(3), m(t, 3)], [(200,), (5000,)]),
    "Gaussian process": Program(
        gaussian_process, lambda m, n: [m(5, scale=0.1), m(n, 3), m(n), np.eye(n)], [(50,), (600,)]),
    "transformer": Program(
        transformer,
        lambda m, b, t, d: [
            [m.weights((d, 3 * d), (d, d), (d, 4 * d), (4 * d, d)) for _ in range(2)], m(b, t, d)],
        [(8, 32, 64), (16, 128, 128)], "f4"),
    "Sinkhorn": Program(sinkhorn, lambda m, n: [m(n, 2), m(n, 2), m(30)], [(40,), (400,)]),
    "matrix factorisation": Program(
        factorisation, lambda m, n, k, r: [[m(n, k), m(n, k)], m.ids(r, n), m.ids(r, n), m(r)],
        [(200, 8, 2000), (5000, 32, 200_000)], "f4"),
    "GRU": Program(
        gru, lambda m, t, b, n: [m.weights((3 * n, 16), (3 * n, n)), m(t, b, 16), m(b, n)],
        [(50, 8, 32), (100, 64, 128)], "f4"),
    "physics-informed network": Program(
        physics_informed, lambda m, r, n: [m.weights((2, n), (n, n), (n, n), (n, 1)), m(r, 2)],
        [(128, 20), (4000, 64)], "f4"),
    "convolutional network": Program(
        convolutional,
        lambda m, b, c: [m.weights((c, 1, 3, 3), (2 * c, c, 4, 4), (50 * c, 10)), m(b, 1, 28, 28)],
        [(8, 4), (64, 16)], "f4"),
    "variational autoencoder": Program(
        autoencoder,
        lambda m, b, d, h: [m.weights((d, h), (h, 16), (h, 16), (16, h), (h, d)), m(b, d), m(b, 16)],
        [(32, 64, 48), (128, 784, 400)], "f4"),
    "hidden Markov model": Program(
        hidden_markov, lambda m, k, t: [[m(k, k), m(k)], m(t)], [(3, 300), (32, 2000)]),
    "Hamiltonian Monte Carlo": Program(
        hamiltonian, lambda m, n, d: [m(d), m(d), m(n, d), m(30)], [(100, 5), (5000, 50)], "f8", False),
    "N bodies": Program(bodies, lambda m, n, t: [m(n, 3), m(n, 3), m(t)], [(5, 300), (200, 20)]),
    "fluid": Program(
        fluid, lambda m, n: [[m(n, n, scale=0.3), m(n, n, scale=0.3)], m(30)], [(24,), (256,)]),
    "graph network": Program(
        graph_network,
        lambda m, n, e, d: [[m.weights((d, d), (d, d)) for _ in range(3)], m(n, d), m.ids(e, n), m.ids(e, n)],
        [(100, 400, 16), (5000, 40_000, 64)], "f4"),
}
# fmt: on
