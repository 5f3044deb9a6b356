"""The backward walk, what it leaves behind, and the scope of no_grad."""

import asyncio
import copy
import gc
import math
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import autograd_lite as al
from autograd_lite import Tensor, Value


def leaf(data):
    return Tensor(data, requires_grad=True)


both = pytest.mark.parametrize("make", [Value, leaf])


@both
def test_the_chain_rule(make):
    a, b, c = make(5), make(3), make(2)
    u = b * c
    v = a + u
    J = 3 * v
    J.backward()
    assert [J.item(), a.grad, b.grad, c.grad, u.grad, v.grad] == [33, 3, 6, 9, 3, 3]


@pytest.mark.parametrize("make, depth", [(Value, 1_000_000), (leaf, 20_000)])
def test_a_deep_chain_is_walked_and_dropped(make, depth):
    x = y = make(0)
    for _ in range(depth):
        y = y + 1
    y.backward()
    del y
    assert x.grad == 1


@both
def test_leaves_add_up_passes_and_intermediates_show_the_last(make):
    x = make(2)
    h = x * x
    (h * 2).backward()
    y = h * 5
    y.backward()
    assert (x.grad, h.grad) == (28, 5)
    y.backward()
    assert (x.grad, h.grad) == (48, 5)


@pytest.mark.parametrize("duplicate", [Tensor, np.copy, lambda t: t.astype("f4"), lambda t: Tensor(list(t))])
def test_a_held_copy_shows_its_gradient(duplicate):
    x = leaf([1, 2])
    h = duplicate(x)
    (h * h).sum().backward()
    assert h.grad.tolist() == x.grad.tolist() == [2, 4]


def test_the_graph_is_freed_without_the_collector():
    gc.disable()
    try:
        x = leaf([1, 2])
        h = np.exp(x)
        h[0] = 1
        h += x
        array, loss = weakref.ref(h.node.out), h.sum()
        loss.backward()
        del h, loss
        assert array() is None
    finally:
        gc.enable()


@pytest.mark.parametrize("join", [np.add, lambda a, b: a.T + b.reshape(2), lambda a, b: np.stack([a, b])])
def test_gradients_share_no_memory(join):
    a, b = leaf([1, 2]), leaf([3, 4])
    y = join(a, b)
    seed = np.ones(y.shape)
    y.backward(seed)
    a.grad *= 0.5
    assert (b.grad == 1).all() and (y.grad == 1).all() and (seed == 1).all()


@both
@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies_are_independent_or_refused(make, clone):
    x = make(2)
    (x * x).backward()
    twin = clone(x)
    twin.data += 1
    (twin * twin).backward()
    assert (type(twin), x.item(), x.grad, twin.grad) == (type(x), 2, 4, 10)
    with pytest.raises(TypeError, match="detach"):
        clone(x * x)


@pytest.mark.parametrize("error", [KeyboardInterrupt, ValueError])
def test_an_interrupted_pass_changes_nothing(error):
    errors = [error]

    def rule(g, out, x):
        if errors:
            raise errors.pop()
        return 2 * g

    x = leaf(1)
    h = al.Op("double", lambda x: 2 * x, (rule,))(x)
    w = leaf(3)
    y = h * w
    with pytest.raises(error):
        y.backward()
    assert x.grad is w.grad is h.grad is None
    y.backward()
    assert (x.grad, w.grad, h.grad) == (6, 2, 3)


@pytest.mark.parametrize(
    "leave",
    [
        float,
        math.exp,
        lambda x: np.asarray(x[None]),
        lambda x: np.array([x, x], float),
        lambda x: np.mean([x, x]),
        np.roots,
    ],
)
def test_a_gradient_is_never_dropped_silently(leave):
    with pytest.raises(TypeError, match="gradient|not supported"):
        leave(leaf(1) * 2)


def test_backward_explains_what_it_needs():
    with pytest.raises(ValueError, match="single number"):
        leaf([1, 2]).backward()
    with pytest.raises(ValueError, match="seed"):
        leaf([1, 2]).backward([1, 2, 3])
    with pytest.raises(RuntimeError, match="requires_grad"):
        (leaf(1).detach() * 2).backward()


def tracking():
    return (Value(1) * 2).requires_grad


def test_no_grad_nests_decorates_and_survives_errors():
    with pytest.raises(KeyError), al.no_grad():
        with al.no_grad():
            assert float(leaf(2)) == 2
        assert not tracking()
        raise KeyError
    assert not al.no_grad()(tracking)() and tracking()


def test_no_grad_stays_in_its_thread():
    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()
        with al.no_grad():
            assert pool.submit(tracking).result()


def test_no_grad_stays_in_its_generator():
    def scores():
        with al.no_grad():
            yield tracking()
            yield tracking()

    assert [(inside, tracking()) for inside in scores()] == [(False, True)] * 2


def test_no_grad_stays_in_its_task():
    async def look():
        await asyncio.sleep(0)
        return tracking()

    async def main():
        return await asyncio.gather(al.no_grad()(look)(), look())

    assert asyncio.run(main()) == [False, True]
