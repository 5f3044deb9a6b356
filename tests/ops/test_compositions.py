"""Random programs against central differences, and proof that this check notices a broken rule."""

from contextlib import contextmanager

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import autograd_lite as al
from autograd_lite.extend import OPS

# Each step maps two 3 by 3 arrays to a third, smoothly and without growing much.
STEPS = {
    "add": lambda a, b: a + b[0],
    "subtract": lambda a, b: a[:, :1] - b,
    "multiply": lambda a, b: a * np.tanh(b),
    "divide": lambda a, b: a / (1 + b**2),
    "power": lambda a, b: (1.5 + np.tanh(a)) ** np.tanh(b),
    "exp": lambda a, b: np.exp(-a * a) + np.log(1 + b * b),
    "sqrt": lambda a, b: np.sqrt(1 + a * a) * np.sin(b),
    "matmul": lambda a, b: np.tanh(a) @ b.T / 2,
    "einsum": lambda a, b: np.einsum("ij,jj->ji", a, np.cos(b)),
    "solve": lambda a, b: np.linalg.solve(np.tanh(a) + 4 * np.eye(3), b),
    "reduce": lambda a, b: a.mean(0) * np.tanh(b.sum(-1, keepdims=True)),
    "scan": lambda a, b: np.cumsum(a, 1) / 2 + np.var(np.tanh(b), axis=0),
    "softmax": lambda a, b: al.softmax(a, axis=0) + al.logsumexp(b, axis=1),
    "sigmoid": lambda a, b: al.sigmoid(a) * al.softplus(b),
    "index": lambda a, b: a[[2, 0, 2]] + b[::-1, [1, 1, 0]],
    "join": lambda a, b: np.concatenate([a, b]).reshape(3, 6)[:, ::2],
    "where": lambda a, b: np.where(np.tri(3, dtype=bool), a, b),
}
programs = st.lists(st.tuples(st.sampled_from(list(STEPS)), *[st.integers(0, 9)] * 2), min_size=1, max_size=6)


def check(order, program, seed):
    x, direction, upstream = np.random.default_rng(seed).normal(size=(3, 2, 3, 3))

    def function(x):
        values = [x[0], x[1]]
        for name, i, j in program:  # earlier values are used again, so gradients must add up
            values.append(STEPS[name](values[-1 - i % 2], values[j % len(values)]))
        return np.sum(np.tanh(np.stack(values[-2:]) / 2) * upstream)

    def along(f):
        return lambda x: np.sum(al.grad(f)(x) * direction)

    lower = function if order == 1 else along(function)
    expected = (lower(x + 1e-6 * direction) - lower(x - 1e-6 * direction)) / 2e-6
    assert_allclose(along(lower)(x), expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("order", [1, 2])
@settings(max_examples=150)
@given(program=programs, seed=st.integers(0, 999))
def test_random_compositions(order, program, seed):
    check(order, program, seed)


@contextmanager
def broken(name, rule):
    op = OPS[name]
    rules = op.rules
    object.__setattr__(op, "rules", (rule, *rules[1:]))
    try:
        yield
    finally:
        object.__setattr__(op, "rules", rules)


def search(order):
    @settings(max_examples=150, phases=[Phase.generate], database=None, report_multiple_bugs=False)
    @given(programs, st.integers(0, 999))
    def run(program, seed):
        check(order, program, seed)

    run()


@pytest.mark.parametrize(
    "name, rule",
    [
        ("exp", lambda g, out, x: g * out * 1.001),
        ("log", lambda g, out, x: 1 / x),  # forgets the upstream gradient
        ("sqrt", lambda g, out, x: g.mean() / (2 * out)),  # right only if that gradient is uniform
        ("subtract", lambda g, out, a, b: -g),
        ("matmul", lambda g, out, a, b: g @ b),  # a missing transpose
    ],
)
def test_a_broken_rule_is_caught(name, rule):
    with broken(name, rule), pytest.raises(AssertionError, match="Not equal to tolerance"):
        search(1)


def test_a_rule_that_is_right_only_at_first_order_is_caught():
    with broken("exp", lambda g, out, x: g * al.Tensor(out).numpy()):
        check(1, [("exp", 0, 0)], 0)
        with pytest.raises(AssertionError, match="Not equal to tolerance"):
            search(2)
