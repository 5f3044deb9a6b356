"""Dask arrays train the same models as arrays in memory, and are never gathered."""

import os
import subprocess
import sys
import threading
from unittest import mock

import dask.array as da
import distributed
import numpy as np
import psutil
import pytest
from autograd_lite.nn.training.batches import Rows
from numpy.testing import assert_allclose
from scipy import sparse

import autograd_lite as al
from autograd_lite import nn

rng = np.random.default_rng(0)
X, y, WEIGHTS = rng.normal(size=(101, 4)), rng.integers(0, 3, 101), rng.integers(0, 3, 101)
WEIGHTS[:10] = 0  # a whole chunk
CHUNKED = da.from_array(X, chunks=(10, 3))


def network():
    return nn.MLP([4, 5, 3], "tanh", rng=0)


@pytest.mark.parametrize("weights", [None, WEIGHTS])
@pytest.mark.parametrize(("make", "options"), [(network, {"lam": 2}), (lambda: nn.SVM(4, 3), {"C": 2})])
def test_objective(make, options, weights):
    ours = nn.objective(make(), CHUNKED, da.from_array(y, 33), sample_weight=weights, **options)
    expected = nn.objective(make(), X, y, sample_weight=weights, **options)
    assert_allclose(np.hstack(ours(ours.x0 + 0.1)), np.hstack(expected(ours.x0 + 0.1)), atol=1e-13)


@pytest.mark.parametrize(
    "rows", [CHUNKED, CHUNKED[CHUNKED[:, 0] < 99], CHUNKED.rechunk((30, 4)).map_blocks(sparse.csr_array)]
)
def test_full_batches_with_text_labels_and_validation(rows):
    ours, expected, names = network(), network(), np.array(["a", "b", "c"])[y]
    history = nn.fit(ours, rows, da.from_array(names, 40), epochs=3, validation=(rows, names), clip=0.1)
    wanted = nn.fit(expected, X, names, epochs=3, validation=(X, names), clip=0.1)
    assert_allclose(history.loss + history.validation_loss, wanted.loss + wanted.validation_loss)
    assert np.array_equal(ours.predict(X), expected.predict(X))


def test_steps_still_compile_once_dask_is_in_use():
    names = np.array(["a", "b", "c"])[y]
    nn.fit(network(), CHUNKED, da.from_array(names, 40), epochs=1)
    assert nn.fit(network(), X, names, epochs=400).compiled


def test_a_parameter_of_the_loss_is_trained_too():
    def trained(rows):
        model, heat = network(), nn.Parameter(1.0)
        optimizer = nn.SGD([*model.parameters(), heat], lr=0.1)
        nn.fit(model, rows, y, lambda s, y: nn.cross_entropy(s * heat, y), optimizer=optimizer, epochs=3)
        return heat.item()

    assert trained(CHUNKED) == pytest.approx(trained(X), rel=1e-12)


@pytest.mark.parametrize("size", [7, 50, 500])
def test_minibatches_serve_each_row_once(size):
    rng = np.random.default_rng(0)
    train, held = Rows.of(CHUNKED, np.arange(101), WEIGHTS).split(0.25, rng)
    batches = list(train.in_batches(size, rng))
    assert {len(ids) for _, ids, _ in batches} == set(train.in_batches(size, rng).sizes())
    assert all(np.array_equal(rows, X[ids]) for rows, ids, _ in batches)
    served = np.concatenate([ids for _, ids, _ in [*batches, *held]])
    assert np.array_equal(np.sort(served), np.flatnonzero(WEIGHTS))
    assert train.totals()[1] + held.totals()[1] == WEIGHTS.sum()


def test_dropout_needs_minibatches():
    model = nn.Sequential(nn.Linear(4, 3, rng=0), nn.Dropout(0.1, rng=0))
    with pytest.raises(ValueError, match="Pass batch_size"):
        nn.fit(model, CHUNKED, y, nn.cross_entropy)
    history = nn.fit(model, CHUNKED, y, nn.cross_entropy, batch_size=8, epochs=3, lr=0.03, seed=0)
    assert history.loss[-1] < history.loss[0]


@pytest.mark.parametrize("batch_size", [None, 16])
@pytest.mark.parametrize("rows", [CHUNKED, sparse.csr_array(X), al.as_array(sparse.csr_array(X))])
def test_an_interrupted_fit_resumes(rows, batch_size, tmp_path):
    def train(path, stop=None):
        def schedule(epoch, epochs):
            if epoch == stop:
                raise KeyboardInterrupt
            return 1.0

        model, settings = network(), {"batch_size": batch_size, "validation": 0.2, "schedule": schedule}
        history = nn.fit(model, rows, y, epochs=4, seed=0, checkpoint=tmp_path / path, **settings)
        return np.hstack([history.loss, history.validation_loss, model(X).numpy().ravel()])

    with pytest.warns(UserWarning, match="interrupted after 2"):
        train("broken", stop=2)
    assert np.array_equal(train("broken", stop=0), train("whole"))  # epoch 0 is not run again


def test_bad_input():
    with pytest.raises(ValueError, match="101 rows, but y has 100"):
        nn.fit(network(), CHUNKED, y[1:])
    with pytest.raises(ValueError, match="Sample weights"):
        nn.fit(network(), CHUNKED, y, sample_weight=-WEIGHTS)
    with pytest.raises(ValueError, match="X holds NaN"):
        nn.fit(network(), CHUNKED * np.nan, y)
    model = network()
    model.lock = threading.Lock()
    with pytest.raises(TypeError, match="cannot be pickled"):
        nn.objective(model, CHUNKED, y)


def test_dask_is_loaded_only_for_its_arrays():
    code = (
        "import sys; from autograd_lite import nn; X, y = [[0.0], [1.0]], ['a', 'b'];"
        "nn.fit(nn.MLP([1, 2]), X, y, epochs=2); nn.estimators.LogisticClassifier().fit(X, y).predict(X);"
        "assert not {'dask', 'distributed'} & sys.modules.keys()"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.fixture(scope="module")
def cluster():
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    # Even with no dashboard the scheduler serves HTTP, by default on a port that another test may hold.
    settings["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    # Dask sets OMP_NUM_THREADS, which later tests' processes would inherit.
    with mock.patch.dict(os.environ), distributed.LocalCluster(**settings) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with distributed.Client(cluster) as client:
        yield client


CLIENT = """
import sys, tracemalloc, dask.array as da, distributed
from autograd_lite import nn

with distributed.Client(sys.argv[1]):
    for batch_size in None, 2500:
        for chunks in 8, 80:
            X = da.random.default_rng(0).random((chunks * 2500, 100), chunks=(2500, 100))
            y, model = (X[:, 0] > 0.5).astype(int), nn.LogisticRegression(100)
            tracemalloc.start()
            nn.fit(model, X, y, epochs=1, batch_size=batch_size, compile=False, progress=False)
            print(tracemalloc.get_traced_memory()[1] / 2e6)
            tracemalloc.stop()
"""


def test_the_clients_memory_is_flat(cluster):
    # In a process of its own, since this one holds the scheduler.
    output = subprocess.check_output([sys.executable, "-c", CLIENT, cluster.scheduler_address], text=True)
    full, full_tenfold, minibatches, minibatches_tenfold = map(float, output.split())  # in chunks of 2 MB
    assert full_tenfold < full + 1
    assert minibatches_tenfold < minibatches + 5  # Dask may still hold the four that it fetched last


def test_a_worker_is_killed_part_way(client):
    def kill_one(epoch, epochs):
        if epoch == 2:
            holder = next(address for address, keys in client.has_what().items() if keys)
            psutil.Process(client.run(os.getpid)[holder]).kill()
        return 1.0

    before = set(client.run(os.getpid).values())
    rows = da.random.default_rng(0).normal(size=(10_000, 100), chunks=(2500, 100)).persist()
    labels = (rows[:, 0] > 0).astype(int)
    ours, expected = nn.LogisticRegression(100), nn.LogisticRegression(100)
    history = nn.fit(ours, rows, labels, epochs=20, schedule=kill_one)
    assert before - set(client.run(os.getpid).values())
    assert history.compiled
    assert_allclose(history.loss, nn.fit(expected, rows.compute(), labels.compute(), epochs=20).loss)
    assert_allclose(ours.weight.numpy(), expected.weight.numpy())
