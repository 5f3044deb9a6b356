"""Real signals: Ctrl-C loses nothing, and a killed `save` leaves a whole file."""

import subprocess

import numpy as np
import pytest

from autograd_lite import nn
from tests.stress.running import command, posix, run

pytestmark = posix
CTRL_C = """
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits "ignore"

        def interrupted(job, delay):
            try:
                threading.Timer(delay, os.kill, [os.getpid(), signal.SIGINT]).start()
                while True:
                    job()
            except KeyboardInterrupt:
                pass
"""


def test_backward_writes_every_gradient_or_none():
    run(f"""{CTRL_C}
        leaves = [al.Value(1.0) for _ in range(3000)]
        total = sum(leaves)
        for i in range(20):
            interrupted(total.backward, 0.001 * i)
            assert len(set(leaf.grad for leaf in leaves)) == 1
        before = leaves[0].grad
        total.backward()
        assert all(leaf.grad == before + 1 for leaf in leaves)
    """)


@pytest.mark.parametrize("compile", [False, True])
def test_fit_keeps_what_it_has_learnt(compile):
    run(f"""{CTRL_C}
        def schedule(epoch, epochs):
            if epoch == 20:
                threading.Timer(0.01, os.kill, [os.getpid(), signal.SIGINT]).start()
            return 1.0

        X = np.random.default_rng(0).normal(size=(64, 3))
        y = (X[:, 0] > 0).astype(int)
        for seed in range(3):
            model = nn.MLP([3, 8, 2], rng=seed)
            with warnings.catch_warnings(record=True):
                history = nn.fit(
                    model, X, y, nn.cross_entropy, epochs=10**7, schedule=schedule, compile={compile}
                )
            assert history.stopped == "interrupted" and len(history) >= 20 and not model.training
            assert nn.cross_entropy(model(X), y).item() < history.loss[10]
    """)


def test_draw_leaves_the_gradients_and_the_old_file(tmp_path):
    pytest.importorskip("pygraphviz")
    path = tmp_path / "graph.svg"
    run(
        f"""{CTRL_C}
        y = x = al.Value(1.0)
        for _ in range(2000):
            y = y + x
        viz.draw(y).save(sys.argv[1])
        for delay in 0.002, 0.01, 0.03, 0.1:
            interrupted(lambda: viz.draw(y).save(sys.argv[1]), delay)
            assert x.grad == 0
        y.backward()
        assert x.grad == 2001
    """,
        path,
    )
    assert path.read_bytes().rstrip().endswith(b"</svg>")


def test_a_kill_during_save(tmp_path):
    path, model = tmp_path / "model.safetensors", nn.Linear(1000, 1000, rng=0)
    code = """
        model = nn.Linear(1000, 1000)
        for step in range(1, 10_000):
            for p in model.parameters():
                p.data[...] = step
            nn.save(model, sys.argv[1])
            print(flush=True)
    """
    for _ in range(3):
        before = {*tmp_path.iterdir(), path}
        with subprocess.Popen(command(code, path), stdout=subprocess.PIPE) as child:
            child.stdout.readline()
            while child.poll() is None and not set(tmp_path.iterdir()) - before:  # until it is writing
                pass
            child.kill()
        nn.load(model, path)
        (step,) = np.unique(np.concatenate([p.numpy().ravel() for p in model.parameters()]))
        assert step >= 1 and child.returncode < 0
