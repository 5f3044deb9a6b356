"""Threads and worker processes give what one thread gives."""

import multiprocessing
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_equal

import autograd_lite as al
from autograd_lite import nn
from tests.stress.running import posix, run


def cost(w, X):
    return np.tanh(np.tanh(X @ w) * 2).sum()


def descend(gradient, seed):
    X, w = np.random.default_rng(seed).normal(size=(20_000, 8)), np.full((8, 4), 0.1)  # enough for workers
    for _ in range(4):
        w = w - 1e-5 * gradient(w, X)
    return w


def fit(seed):
    X = np.random.default_rng(seed).normal(size=(64, 3))
    model = nn.Sequential(nn.Linear(3, 8, rng=seed), nn.Dropout(0.2, rng=seed), nn.Linear(8, 2, rng=seed))
    history = nn.fit(model, X, X[:, 0] > 0, nn.cross_entropy, epochs=40, batch_size=8, seed=seed)
    return history.loss, model.state_dict()


@pytest.mark.parametrize("kind", ["eager", "separate", "shared", "fit"])
def test_eight_threads(kind):
    shared, start = al.jit(al.grad(cost)), threading.Barrier(8)
    job = {
        "eager": lambda seed: descend(al.grad(cost), seed),
        "separate": lambda seed: descend(al.jit(al.grad(cost)), seed),
        "shared": lambda seed: descend(shared, seed),
        "fit": fit,
    }[kind]
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as pool:  # threads first, so that their first calls race
            found = list(pool.map(lambda seed: (start.wait(), job(seed))[1], range(8)))
    finally:
        sys.setswitchinterval(interval)
    assert_equal(found, list(map(job, range(8))))


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("method", sorted({"fork", "spawn"} & {*multiprocessing.get_all_start_methods()}))
def test_worker_processes(method):
    expected = descend(al.jit(al.grad(cost)), 0), fit(0)  # the compiler's own threads are now running
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        assert_equal(pool.submit(both).result(100), expected)


def both():
    return descend(al.jit(al.grad(cost)), 0), fit(0)


@posix
def test_forking_while_other_threads_compile_and_run():
    run("""
        warnings.simplefilter("ignore", DeprecationWarning)
        x, done = np.ones(400_000), threading.Event()
        shared = al.jit(lambda x: np.exp(x - 1).sum())
        shared(x), shared(x)

        def keep_busy(job):
            size = 2
            while not done.is_set():
                job(size := size + 1)

        jobs = lambda size: al.jit(lambda x: np.sort(x).sum())(np.ones(size)), lambda size: shared(x)
        threads = [threading.Thread(target=keep_busy, args=[job]) for job in jobs]
        for thread in threads:
            thread.start()
        try:
            for _ in range(12):
                time.sleep(0.01)
                if not (child := os.fork()):
                    signal.alarm(30)  # a deadlock must not outlive the test
                    os._exit(int(shared(x) + al.jit(lambda x: np.sqrt(x).sum())(x) != 2 * len(x)))
                assert os.waitpid(child, 0)[1] == 0
        finally:
            done.set()
    """)


def test_constant_collections_and_an_exit_with_busy_workers():
    run("""
        gc.set_threshold(1)
        for size in range(2, 12):
            cycle = [al.jit(al.grad(lambda x: (x * x).sum()))]
            cycle.append(cycle)
            assert cycle[0](np.ones(size)).sum() == 2 * size
        busy, x, started = al.jit(lambda x: np.exp(x).sum()), np.ones(2_000_000), threading.Event()

        def forever():
            while True:
                busy(x), busy(x), started.set()

        threading.Thread(target=forever, daemon=True).start()
        started.wait()
    """)
