"""The figures of docs/data.md: fits of wide sparse rows, and the memory of a Dask client."""

import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from time import perf_counter
from typing import Any

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster
from scipy import sparse

from autograd_lite import nn


def documents(rows: int = 20_000, words: int = 500_000, length: int = 100) -> tuple[Any, Any]:
    """Counts of words whose frequencies follow Zipf's law, and noisy linear labels."""
    rng = np.random.default_rng(0)
    places = np.repeat(np.arange(rows), length), (words ** rng.random(rows * length)).astype(int)
    X = sparse.csr_array((np.ones(rows * length), places), (rows, words))
    scores = X @ rng.normal(size=words)
    return X, (scores + 3 * rng.normal(size=rows) > np.median(scores)).astype(int)


def time_sparse_fits() -> None:
    X, y = documents()
    for standardize in True, False:
        for estimator in (
            nn.estimators.LogisticClassifier(standardize=standardize),
            nn.estimators.LinearRegressor(1.0, standardize=standardize),
            nn.estimators.SVMClassifier(kernel="linear", standardize=standardize),
        ):
            start = perf_counter()
            estimator.fit(X, y)
            print(f"{estimator}: {perf_counter() - start:.1f} s", flush=True)
    for model in nn.LogisticRegression(X.shape[1]), nn.SVM(X.shape[1]):
        print(
            f"nn.fit({type(model).__name__}): {nn.fit(model, X, y, progress=False).seconds:.1f} s", flush=True
        )


def measure_client(address: str) -> None:
    with Client(address):
        for batch_size in None, 1000:
            for chunks in 20, 200:
                X = da.random.default_rng(0).normal(size=(chunks * 10_000, 100), chunks=(10_000, 100))
                y, model = (X[:, 0] > 0).astype(int), nn.LogisticRegression(100)
                tracemalloc.start()
                nn.fit(model, X, y, epochs=1, batch_size=batch_size, progress=False)
                peak = tracemalloc.get_traced_memory()[1]
                tracemalloc.stop()
                print(f"{batch_size=}, {X.nbytes / 1e6:.0f} MB of data: {peak / 1e6:.1f} MB", flush=True)


if __name__ == "__main__":
    time_sparse_fits()
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, ProcessPoolExecutor(1) as apart:  # so that the scheduler's memory is not counted
        apart.submit(measure_client, cluster.scheduler_address).result()
