"""Parameters, gradients and graphs are left as eager code leaves them."""

import pickle

import numpy as np
import pytest

import autograd_lite as al
from autograd_lite import nn
from tests.compiler.twins import X, as_eager, warm

DATA, LABELS = np.random.default_rng(0).normal(size=(6, 3)), np.arange(6) % 2


def trainer(jit):
    model = nn.Sequential(nn.Linear(3, 4, dtype=float, rng=0), nn.Tanh(), nn.Linear(4, 2, dtype=float, rng=1))
    optimizer = nn.Adam(model.parameters(), lr=0.1)

    @jit
    def step(x, y):
        optimizer.zero_grad()
        loss = nn.cross_entropy(model(x), y)
        loss.backward()
        optimizer.step()
        return loss

    return model, optimizer, step


def state(model):
    return [(p.numpy(), p.grad is None or p.grad.copy()) for p in model.parameters()]


@as_eager
def test_a_model_changes(jit):
    model, optimizer, step = trainer(jit)
    changes = [
        (optimizer, "lr", 0.01),
        (model[0].weight, "data", np.ones((4, 3))),
        (model[0].bias, "requires_grad", False),
        (model[0].bias, "requires_grad", True),
        (model[2], "bias", nn.Parameter([1.0, 2.0])),
        (optimizer, "eps", 0.1),
    ]
    for change in changes:
        setattr(*change)
        yield from warm(step, DATA, LABELS)
        yield step(DATA[:4], LABELS[:4]), state(model)
        assert jit is not al.jit or "eagerly" not in step.kernels()


@pytest.mark.parametrize("in_place", [True, False])
def test_held_arrays(in_place):
    @as_eager
    def check(jit):
        w = al.Tensor(X, requires_grad=True)

        @jit
        def step(x):
            w.grad *= 0.5
            if in_place:
                w.data -= 0.1 * w.grad
            else:
                w.data = w.data - 0.1 * w.grad
            return x * 1

        w.grad = X
        for _ in range(4):
            old, gradient = w.data, w.grad
            yield step(X), old, gradient, w.data
            old[0] = 5
            yield w.data, step(w.data), step(w.grad[::-1])
            del old, gradient
            detached, square = w.detach(), (w * w).sum()
            step(X)
            square.backward()
            yield detached, w.grad

    check()


@as_eager
def test_gradients_accumulate_clear_and_show_on_results(jit):
    w = al.Tensor(X, requires_grad=True)

    @jit
    def accumulate(x):
        h = w * x
        loss = (h * h).sum()
        loss.backward()
        return loss, h

    @jit
    def clear():
        w.data -= 0.01 * w.grad
        w.grad = None

    for i in range(12):
        loss, h = accumulate(X + i)
        yield loss, loss.grad, h.grad, w.grad
        if i % 3 == 2:
            yield clear(), w.grad, w.data


@as_eager
def test_a_forward_pass_can_be_differentiated_later(jit):
    model, _, step = trainer(jit)
    forward = jit(model)
    for k in range(4):
        x = DATA * k
        first, second = forward(x), forward(x + 1)
        x[:] = 9
        step(DATA, LABELS)
        model[0].weight.data *= 1.1
        (first * second).sum().backward()
        yield first, first.grad, state(model)


@as_eager
def test_a_later_graph_is_the_eager_one(jit):
    @jit
    def f(w, rate):
        root = np.sqrt(w) * rate
        return root, root * root * w.detach()

    for k in range(1, 5):
        w = al.Tensor(X * k, requires_grad=True)
        with np.errstate(all="ignore"):
            root, square = f(w, 2.0)
        np.where(X > 0, root + square if k % 2 else square, 0).sum().backward()
        yield w.grad, root.grad


def test_inference_is_compiled_and_builds_no_graph():
    forward = al.jit(trainer(al.jit)[0])
    *_, scores = warm(forward, DATA)
    assert "eagerly" not in forward.kernels() and scores.requires_grad and scores.node.replay is not None


def test_a_failed_call_changes_nothing():
    model, optimizer, step = trainer(al.jit)
    *_, loss = warm(step, DATA, LABELS)
    before = state(model)
    with pytest.raises((IndexError, ValueError)) as expected:
        nn.cross_entropy(model(DATA), LABELS + 1)
    with pytest.raises(expected.type) as found:
        step(DATA, LABELS + 1)
    assert str(found.value) == str(expected.value)
    np.testing.assert_equal(state(model), before)
    with pytest.raises(RuntimeError, match="keeps no graph"):
        loss.backward()


@as_eager
def test_inside_grad_and_jit(jit):
    inner = jit(lambda x: np.tanh(x) * x)
    yield from warm(inner, X)
    yield from warm(al.grad(lambda x: inner(x).sum()), X)
    yield from warm(jit(al.hessian(lambda x: inner(x).sum())), X)


@as_eager
def test_shared_strided_and_unpickled_state_at_once(jit):
    a, b = nn.Parameter(X), nn.Parameter(X)

    @jit
    def step(x):
        a.data -= a.decay * b.grad * x
        b.data = b.data + a.data

    for a.decay in (0.1, 0.1, 0.1, 0.2, 0.2, 0.2):
        b.grad = X
        b.node.grad = np.repeat(X, 2)[::2]
        b.data = pickle.loads(pickle.dumps(b.numpy()))
        kept = a.detach(), b.detach()
        yield step(X[::-1]), a.numpy(), b.numpy(), kept
        old = a.data
        yield step(X), old
        del old


@as_eager
def test_a_captured_array_that_a_tensor_owns(jit):
    w = al.Tensor(X)
    numbers = w.data

    @jit
    def step():
        w.data += 1
        return numbers * 2

    yield from warm(step)


@as_eager
def test_a_forward_pass_of_values(jit):
    a, b = al.Value(2.0), al.Value(-3.0)
    f = jit(lambda x: (a * x + b).tanh() * a)
    for k in range(4):
        y = f(float(k))
        a.data += 0.5
        (y * b).backward()
        yield y, y.grad, a.grad, b.grad
