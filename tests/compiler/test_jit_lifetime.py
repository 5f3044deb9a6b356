"""Threads, interruptions, other processes, and what a compiled function keeps alive."""

import copy
import gc
import os
import pickle
import signal
import tracemalloc
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import autograd_lite as al
from autograd_lite.compiler.function import MOST_VARIANTS
from tests.compiler.test_jit_state import DATA, LABELS, trainer
from tests.compiler.twins import X, variants, warm


@al.jit
def double(x):
    return x * 2


class Scaler:
    def __init__(self, rate):
        self.rate = al.Tensor(rate)

    @al.jit
    def apply(self, x):
        return x * self.rate.data


@pytest.fixture
def no_collector():
    gc.collect()
    gc.disable()
    yield
    gc.enable()


def test_threads():
    count = al.Tensor(0.0)

    @al.jit
    def f(x):
        count.data += 1
        return (x @ x).sum()

    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda i: f(np.full((100 + i % 2,) * 2, float(i))), range(100)))
    assert found == [i * i * (100 + i % 2) ** 3 for i in range(100)] and count.item() == 100


def test_the_cache_is_bounded_and_frees_its_programs(no_collector):
    f = al.jit(lambda x: x + 1)
    f(X[:0])
    first = weakref.ref(f._last.program)
    with pytest.warns(UserWarning, match="shape or dtype of argument 0"):
        for size in range(1, MOST_VARIANTS + 3):
            list(warm(f, np.ones(size)))
    assert variants(f) == MOST_VARIANTS and first() is None


def test_nothing_is_kept_alive(no_collector):
    model, optimizer, step = trainer(al.jit)
    scaler, forward = Scaler(2.0), al.jit(model)
    list(warm(step, DATA, LABELS)), list(warm(optimizer.step)), list(warm(scaler.apply, X))
    list(warm(forward, DATA))[-1].sum().backward()
    things = [model, model[0].weight, optimizer, step, step._last.program, scaler, scaler.rate]
    references = list(map(weakref.ref, things))
    del model, optimizer, step, scaler, forward, things
    assert [reference() for reference in references] == [None] * 7


def test_memory_is_flat(no_collector):
    model, _, step = trainer(al.jit)
    forward, sizes, garbage = al.jit(model), [], []
    tracemalloc.start()
    for _ in range(3):
        for _ in range(100):
            step(DATA, LABELS), forward(DATA), forward(DATA).sum().backward()
        garbage.append(gc.collect())  # which also empties the free lists of the interpreter
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[2] - sizes[1] < 2_000 and garbage[1:] == [0, 0]


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs timers")
def test_an_interruption_leaves_all_of_a_step_or_none():
    a, b = al.Tensor(np.zeros(2000)), al.Tensor(np.zeros(2000))

    @al.jit
    def step():
        a.data += 1
        b.data = b.data + 1

    list(warm(step))
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    for i in range(200):
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 1e-4 + i * 1e-6)
            while True:
                shared = b.detach()
                step()
        assert a.numpy()[0] == b.numpy()[0] >= shared.numpy()[0]
    signal.signal(signal.SIGALRM, before)


def test_pickles_and_copies():
    assert pickle.loads(pickle.dumps(double)) is double
    assert pickle.loads(pickle.dumps(Scaler.apply)) is Scaler.apply
    assert pickle.loads(pickle.dumps(Scaler(3.0).apply))(X)[0] == 3
    assert copy.deepcopy(al.jit(np.negative))(X)[0] == -1


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_fork():
    list(warm(double, X))
    with warnings.catch_warnings(action="ignore"):
        child = os.fork()
    if not child:
        os._exit(int(double(X)[0] + double(X[1:])[1]))
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 8


def test_kernels_describes_the_latest_call():
    f = al.jit(lambda x: np.exp(x))
    assert "Nothing" in f.kernels()
    f(X)
    assert "exp" in f.kernels()
    f(np.ma.array(X))
    assert "eagerly, because an argument is a MaskedArray" in f.kernels()
