"""A gradient is that of the forward pass as it ran, and no write is lost."""

import operator

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import autograd_lite as al
from autograd_lite import Tensor


def leaf(data):
    return Tensor(data, requires_grad=True)


times = al.Op("times", lambda w, b: w * np.ravel(b), (lambda g, out, w, b: g * np.ravel(b),))


@pytest.mark.parametrize("kind", ["list", "ndarray", "memmap", "Series", "Tensor"])
@pytest.mark.parametrize("use", [operator.mul, lambda w, b: b * w, lambda w, b: np.multiply(b, w), times])
def test_a_reused_buffer(kind, use, tmp_path):
    makers = {"list": list, "ndarray": np.array, "Series": pd.Series, "Tensor": Tensor}
    buffer = makers[kind]([0.0, 0.0]) if kind in makers else np.memmap(tmp_path / "b", float, "w+", shape=2)
    buffer[:] = [1.0, 2.0]
    w = leaf([1, 1])
    y = use(w, buffer).sum()
    buffer[:] = [9.0, 9.0]
    y.backward()
    assert w.grad.tolist() == [1, 2]


@pytest.mark.parametrize(
    "buffer, use, expected",
    [
        ([1, 1], lambda w, b: w[b], [0, 2]),
        ([1, 1], lambda w, b: w[None][0, b], [0, 2]),
        ([True, False], lambda w, b: w[b], [1, 0]),
        ([True, False], lambda w, b: np.where(b, w, 0), [1, 0]),
        (3.0, operator.mul, [3, 3]),
        ([1.0, 2.0], lambda w, b: times(w, (b,)), [1, 2]),
        ([1.0, 2.0], lambda w, b: w * Tensor(b), [1, 2]),
    ],
)
def test_anything_else_that_a_rule_reads(buffer, use, expected):
    w, buffer = leaf([1, 1]), np.array(buffer)
    y = use(w, buffer).sum()
    buffer[...] = 0
    y.backward()
    assert w.grad.tolist() == expected


@pytest.mark.parametrize("shape", [(), (2,)])
@pytest.mark.parametrize("through", [lambda w: w, lambda w: w.T, np.copy])
@pytest.mark.parametrize(
    "write", ["w.data -= 1", "w.data[...] = 2", "w.data = w.data - 1", "w -= 1", "w[...] = 2", "view -= 1"]
)
def test_an_early_update(shape, through, write):
    w = leaf(np.full(shape, 3))
    names = {"w": w, "view": w.data[...] if "view" in write else None}
    y = (through(w) * through(w)).sum()
    with al.no_grad():
        exec(write, names)
    y.backward()
    assert (w.grad == 6).all() and (w.numpy() == 2).all() and w.is_leaf


def test_writing_to_a_result_leaves_its_rule_alone():
    x = leaf([0, 1])
    y = np.exp(x)
    loss = y.sum()
    y.data[:] = 0
    loss.backward()
    assert_allclose(x.grad, [1, np.e])


def test_assignment_makes_a_new_node_and_leaves_older_graphs_alone():
    x = leaf([0, 1])
    y = np.exp(x)
    before = y.sum()
    y[0] = 5
    y.sum().backward()
    assert_allclose([x.grad, y.grad], [[0, np.e], [1, 1]])
    x.grad = None
    before.backward()
    assert_allclose(x.grad, [1, np.e])


def test_a_write_under_no_grad_does_not_cut_the_graph():
    x = leaf([1, 2])
    y = x * 2
    with al.no_grad():
        y[0] = 5
    (y + x).sum().backward()
    assert y.numpy().tolist() == [5, 4] and x.grad.tolist() == [3, 3]


def test_filling():
    x = leaf([3, 4])
    with pytest.raises((TypeError, ValueError)):
        np.zeros(2)[0] = x[0] ** 2
    with pytest.raises(TypeError, match="zeros_like"):
        operator.iadd(np.zeros(2), x)
    with pytest.raises(TypeError, match="dtype=float"):
        Tensor([0, 0])[0] = x[0]
    out = np.zeros_like(x)
    out[0] = x[0] ** 2
    out[1] += x[1]
    out.sum().backward()
    assert x.grad.tolist() == [6, 1]


@pytest.mark.parametrize(
    "make", [lambda: Tensor(np.zeros((2, 2))), lambda: Tensor(np.zeros(4)).reshape(2, 2)]
)
@pytest.mark.parametrize(
    "write",
    [
        "np.broadcast_to(t, (2, 2))[0] = 1",
        "np.maximum.at(t, 0, 1)",
        "np.add.at(np.broadcast_to(t, (2, 2)), [0], 1)",
        "np.copyto(np.broadcast_to(t, (2, 2)), 1)",
    ],
)
def test_a_write_that_would_be_lost_raises(make, write):
    t = make()
    with pytest.raises((RuntimeError, TypeError, ValueError), match="not supported|read-only"):
        exec(write, {"t": t, "np": np})
    assert not t.numpy().any()


def test_a_leaf_is_not_changed_while_it_is_tracked():
    w = leaf([1, 2])
    with pytest.raises(RuntimeError, match="no_grad"):
        w += 1
    assert w.numpy().tolist() == [1, 2]


@pytest.mark.parametrize("shape", [(), (2,)])
def test_a_gradient_can_be_cleared_in_place(shape):
    w = leaf(np.ones(shape))
    for _ in range(2):
        (w * w).sum().backward()
        assert (w.grad == 2).all()
        w.grad.fill(0)


def test_new_data_is_not_rounded():
    t = Tensor(1)
    t.data = 2.5
    assert t.item() == 2.5


@pytest.mark.parametrize("combine", [operator.mul, lambda a, b: b * a])
def test_a_frame_of_mixed_columns(combine):
    w = leaf([1, 1])
    combine(w, pd.DataFrame({"filled": [True, True], "size": [1.5, 2.0]})).sum(axis=None).backward()
    assert w.grad.tolist() == [2, 3.5]


@pytest.mark.parametrize("other", [np.ma.array([1.0, 2.0], mask=[0, 1]), ["a", "b"], [None, 1]])
def test_what_is_not_plain_numbers_is_refused(other):
    with pytest.raises(TypeError, match="Convert"):
        leaf([1, 1]) * other


def test_a_masked_array_cannot_read_past_the_gradient():
    masked = np.ma.array([1.0, 1.0], mask=[False, True])
    with pytest.raises(TypeError):
        al.grad(lambda x: (masked * x).sum() + x.sum())(np.ones(2))


def test_a_complex_result_keeps_its_gradient():
    turn = al.Op("turn", lambda x: x * 1j, (lambda g, out, x: g * 1j,))
    assert al.grad(lambda x: abs(turn(x)).sum())(np.ones(2)).tolist() == [1, 1]
