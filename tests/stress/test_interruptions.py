"""Ctrl-C leaves no mode switched on and no model half loaded, and threads keep to themselves."""

import contextlib
import contextvars
import itertools
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import autograd_lite as al
from autograd_lite import nn


def interrupted(action, check, times=1500):
    if not hasattr(signal, "setitimer"):
        pytest.skip("needs timers")
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for i in range(times):
            try:
                signal.setitimer(signal.ITIMER_REAL, 1e-5 + i % 97 * 3e-6)
                for _ in range(2000):  # a finaliser may swallow the interruption
                    action()
            except KeyboardInterrupt:
                check()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_nothing_stays_switched_on():
    w, compiled = al.Value(1.0), al.jit(lambda x: x * 2)

    def blocks():
        with al.no_grad(), al.no_grad():
            pass

    def check():
        assert (w * 2).requires_grad and type(al.grad(np.sin)(1.0)) is np.float64
        w.data = w * 1  # which a transform would refuse

    for action in (blocks, al.no_grad()(lambda: None), lambda: al.grad(al.grad(np.sin))(1.0)):
        interrupted(action, check)
    assert compiled(1.0) == 2 and "Nothing has" not in compiled.kernels()


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning", "ignore::ResourceWarning")
def test_a_model_is_loaded_whole_or_not_at_all(tmp_path):
    model = nn.MLP([2, 2, 2, 2, 2])
    for number in (0, 1):
        model.load_state_dict({name: x * 0 + number for name, x in model.state_dict().items()})
        nn.save(model, tmp_path / str(number))
    paths = itertools.cycle(list(tmp_path.iterdir()))

    def check():
        assert len({x for p in model.parameters() for x in p.numpy().flat}) == 1

    interrupted(lambda: nn.load(model, next(paths)), check, times=600)


def test_no_grad_as_other_code_may_use_it():
    w, block = al.Value(1.0), al.no_grad()
    with block:
        with block:
            pass
        assert not (w * 2).requires_grad
    with contextlib.ExitStack() as stack:
        stack.enter_context(block)
        assert not (w * 2).requires_grad
    block.__enter__()
    assert not (w * 2).requires_grad
    block.__exit__(None, None, None)
    assert (w * 2).requires_grad


def test_a_thread_that_inherits_a_block_still_records():
    w = al.Value(1.0)
    with al.no_grad(), ThreadPoolExecutor(1) as pool:
        assert pool.submit(contextvars.copy_context().run, lambda: w * 2).result().requires_grad


def test_a_detached_tensor_stays_while_another_thread_trains():
    w, done = al.Tensor(np.zeros(300_000)), threading.Event()

    @al.jit
    def step():
        w.data += np.cos(w.data) + 2

    def train():
        while not done.is_set():
            step()

    step(), step()
    with ThreadPoolExecutor(1) as pool:
        training = pool.submit(train)
        try:
            taken = [(x := w.detach(), x.numpy()[::10_000]) for _ in range(40)]
        finally:
            done.set()
        training.result()
    assert all((x.numpy()[::10_000] == numbers).all() for x, numbers in taken)


def test_a_returned_gradient_is_the_parameters_own():
    w = al.Tensor([1.0, 2.0], requires_grad=True)

    @al.jit
    def gradient():
        w.grad = None
        (w * w).sum().backward()
        return w.grad

    earlier = []
    for _ in range(4):
        earlier.append(gradient())
        earlier[-1] *= 0.5
        assert w.grad.tolist() == [1, 2]
    assert all(x.tolist() == [1, 2] for x in earlier) and "eagerly" not in gradient.kernels()
