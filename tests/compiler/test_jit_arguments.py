"""Arguments and results of every kind, layout and nesting."""

import math
from collections import namedtuple

import numpy as np
import pytest

import autograd_lite as al
from tests.compiler.twins import X, as_eager, variants, warm

Pair = namedtuple("Pair", "a b")


@pytest.mark.filterwarnings("ignore:jit has compiled")
@as_eager
def test_layouts_and_dtypes(jit):
    f, m = jit(lambda a, b: (a * 2 + b).sum(0)), np.arange(16.0).reshape(4, 4)
    locked = m.copy()
    locked.flags.writeable = False
    unaligned = np.frombuffer(b"." + m.tobytes(), offset=1).reshape(4, 4)
    layouts = [
        m,
        m.T,
        m[::-1],
        m[:, ::2],
        m[:0],
        m[:3],
        m[:3].T,
        locked,
        unaligned,
        np.broadcast_to(m[0], m.shape),
    ]
    for a in layouts:
        yield from warm(f, a, a)
        yield f(a, np.array(a, order="C"))
    for dtype in (">f8", "f4", "l", "q", "u1", "?"):
        yield from warm(f, m.astype(dtype), m)


@as_eager
def test_nesting_and_keywords(jit):
    f = jit(lambda batch, scale=1.0, shift=0: {"y": [batch["x"] * scale + shift], "p": Pair(*batch["w"])})
    for _ in range(3):
        yield f({"x": X, "w": [X * 2, 3.0]})
        yield f({"w": (X, np.float32(3)), "x": X * 3}, 2.0)
        yield f({"x": X, "w": Pair(1, True)}, shift=2.0)
        yield f({"x": X, "w": Pair(True, 1)}, scale=2.0)


@as_eager
def test_floats_that_python_needs(jit):
    f = jit(lambda x, rate, k: x * k * math.log(rate + 1) if rate > 0 else x * math.copysign(k, rate))
    for rate in (2.0, 0.0, -0.0, 3.0, float("nan")):
        yield from warm(f, X, rate, 2.0)


def test_other_floats_stay_inputs():
    f = al.jit(lambda x, decay, rate: x * rate if decay else x)
    for i in range(20):
        assert f(X, 0.5, float(i))[0] == i
    assert variants(f) == 1


@as_eager
def test_results_are_kept_and_keep_their_identity(jit):
    w = al.Tensor(X)

    @jit
    def f(x):
        y, t = x * 2, w * x
        return x, y, y, t, t, w, X, x.sum(), x[0].item(), None, "text"

    kept = [(x, f(x)) for x in (X * 1, X * 2, X * 3, X * 4)]
    for x, r in kept:
        yield r, r[0] is x, r[1] is r[2], r[3] is r[4], r[5] is w, r[6] is X


@as_eager
def test_views_written_in_place(jit):
    @jit
    def f(x):
        y = np.stack([x, x])
        row = y.T[1]
        row *= 3
        y[0] += 1
        return y, row

    for k in range(4):
        yield f(X * k)


@as_eager
def test_tensor_and_value_arguments(jit):
    @jit
    def step(a, b):
        (a * b * a).sum().backward()
        a.data -= 0.01 * a.grad

    for make in (lambda k: al.Tensor(X * k, requires_grad=True), al.Value):
        a, b = make(1), make(2)
        for pair in [(a, b)] * 4 + [(a, a)] * 3 + [(b, a)] * 2:
            step(*pair)
            yield a.data, b.data, a.grad, b.grad


@as_eager
def test_an_error_that_the_function_catches(jit):
    @jit
    def pick(x, i):
        try:
            return x[i]
        except IndexError:
            return x[:1] * 0

    @jit
    def convert(x):
        try:
            return x * float(x[0])
        except TypeError:
            return x

    for i in (1, 1, 1, 7, 2):
        yield pick(X, np.array([i])), pick(X, np.array([8 - i, 0])), convert(X * i)
