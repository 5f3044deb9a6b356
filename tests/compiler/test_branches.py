"""Branches on computed values, ints that change, and calls that never repeat."""

import signal

import numpy as np
import pytest

import autograd_lite as al
from tests.compiler.twins import X, as_eager, variants


@as_eager
def test_a_branch_that_fails_changes_no_state(jit):
    w, skipped = al.Tensor(X, requires_grad=True), al.Tensor(0)

    @jit
    def step(x):
        w.grad = None
        w.data *= 0.99
        (loss := ((w - x) ** 2).sum()).backward()
        if loss > 10:
            skipped.data += 1
            return "skipped"
        w.data -= 0.1 * w.grad
        return loss

    for scale in (1, 1, 9, 1, 9, 9, 1.5, 9, 1):
        yield step(X * scale), w, skipped
    assert jit is not al.jit or (variants(step) == 2 and "eagerly" not in step.kernels())


@as_eager
def test_a_loop_that_ends_when_it_is_close(jit):
    def root(a):
        x = a
        while abs(x * x - a) > 1e-12:
            x = (x + a / x) / 2
        return x

    f = jit(al.value_and_grad(root))
    for a in [2.0, 2.1, 50.0, 2.2, 51.0, 1.0] * 2:
        yield f(a)
    assert jit is not al.jit or "eagerly" not in f.kernels()


@as_eager
def test_python_may_choose_by_a_computed_value(jit):
    f = jit(lambda x: ([1.0, 2.0, 3.0][np.argmax(x)] * max(x[0], x[1]), int(x[2]), x[0] and x[1], min(x)))
    for x in (X, X + 0.1, -X, X * [0, 1, 1], X, -X):
        yield f(x)


@pytest.mark.filterwarnings("ignore:jit has compiled")
def test_calls_that_never_repeat_are_mostly_eager():
    def count(x):
        while x[0] < 1000:
            x = x + 1
        return x

    paths, prefixes = al.jit(count), al.jit(lambda x: np.sum(x**2))
    for n in range(150):
        assert paths(X + 999 - n)[0] == 1000 and prefixes(np.ones(n)) == n
    assert variants(paths) <= 6 and variants(prefixes) <= 6


@as_eager
def test_an_int_that_changes_is_an_input(jit):
    table = al.Tensor(np.arange(60.0).reshape(20, 3))
    f = jit(lambda x, i, step: (table[i] * x / (step + 1) + x[i % 3] * 0.9**step, 2 * step - i))
    for i in range(-5, 20):
        yield f(np.float32(X), i, 100 + i)
    assert jit is not al.jit or (variants(f) == 2 and "python" not in f.kernels())
    with pytest.raises(IndexError):
        f(np.float32(X), 20, 0)
    yield f(np.float32(X), 1, 2**61 + 2**60)[1]


@pytest.mark.parametrize(
    "use",
    [
        lambda x, n: x[:n],
        lambda x, n: np.stack([x] * n),
        lambda x, n: np.stack(n * [x]),
        lambda x, n: sum(x for _ in range(n)),
        lambda x, n: np.ones((2, 2, 2, 2)).sum(n) * x[0] + np.zeros(n).size,
        lambda x, n: x * {1: 5, 2: 6, 3: 7}[n] * len(f"{n:>{n}}"),
        lambda x, n: x * n.bit_length(),
        lambda x, n: x * (type(n) is int),
        lambda x, n: x if n == 2 else -x,
    ],
)
def test_an_int_that_python_needs(use):
    @as_eager
    def check(jit):
        f = jit(use)
        for n in (1, 2, 3, 1, 2, 3):
            yield f(X, n)

    check()


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs timers")
def test_ctrl_c_ends_a_long_call_and_changes_nothing():
    calls = al.Tensor(0)

    @al.jit
    def endless(turns):
        calls.data += 1

        def inner(x, _):
            return al.scan(lambda y, _: (np.sin(y) + 1, None), x, length=20_000)[0], None

        return al.scan(inner, turns, length=300)[0]

    endless(1.0)
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.002)
            endless(1.0)
    finally:
        signal.signal(signal.SIGALRM, before)
    assert calls.item() == 1
