"""split, select and learning_curve."""

import os
from unittest import mock

import joblib
import numpy as np
import pandas as pd
import pytest
from autograd_lite.nn.diagnostics import Split, learning_curve, select, split
from autograd_lite.nn.estimators import LinearRegressor, LogisticClassifier, MLPClassifier, SVMClassifier
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import make_blobs, make_moons
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from autograd_lite import nn


@pytest.fixture
def cubic():
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (200, 1))
    return split(X, X[:, 0] ** 3 + rng.normal(size=200))


@pytest.fixture
def moons():
    return split(*make_moons(300, noise=0.25, random_state=0))


def test_split_is_stratified_seeded_and_keeps_ids():
    frame = pd.DataFrame({"x": np.arange(100.0)}, index=[f"row {i}" for i in range(100)])
    y = ["common"] * 90 + ["rare"] * 10
    data = split(frame, y, seed=1)
    assert [(len(part), np.sum(part.y == "rare")) for part in data.parts.values()] == [
        (60, 6),
        (20, 2),
        (20, 2),
    ]
    assert sorted(np.concatenate([part.ids for part in data.parts.values()])) == sorted(frame.index)
    assert_array_equal(frame.loc[data.test.ids], data.test.X)
    assert_array_equal(split(frame, y, seed=1).test.ids, data.test.ids)
    assert set(split(frame, y, seed=2).test.ids) != set(data.test.ids)


def test_a_class_of_one_row_goes_to_training_and_counts_are_not_classes():
    assert 7 in split(np.arange(41)[:, None], [0, 1] * 20 + [7]).train.y
    assert not split(np.arange(200)[:, None], np.arange(200) % 90).is_classification


@pytest.mark.parametrize("form", [np.array, pd.DataFrame, sparse.csr_array])
def test_rows_in_two_parts_are_noted(form):
    data = Split((form([[1, 2], [3, 4]]), [0, 1]), (form([[5.0, 6.0], [3.0, 4.0]]), [0, 1]))
    assert_array_equal(data.overlaps["train", "validation"], [1])
    assert "1 validation rows also occur in train" in repr(data)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: split(np.ones((5, 1)), [1, 2, np.nan, 4, 5]), "missing"),
        (lambda: split(np.ones((2, 1)), [1, 2]), "too few"),
        (lambda: split(np.ones((9, 1)), [1, 2]), "inconsistent"),
        (lambda: Split((np.ones((2, 1)), [0, 1]), (np.ones((2, 3)), [0, 1])), "same columns"),
    ],
)
def test_bad_data_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_select_fits_on_training_alone_and_leaves_the_penalty_out(cubic):
    estimator = LinearRegressor(lam=3)
    chosen = select(estimator, {"degree": [1, 2, 3]}, cubic)
    by_hand = LinearRegressor(3, 3).fit(*cubic.train)
    errors = [np.mean((by_hand.predict(X) - y) ** 2) / 2 for X, y in cubic.parts.values()]
    assert chosen.best_params == {"degree": 3} and not hasattr(estimator, "model_")
    assert_allclose([chosen.train_error, chosen.validation_error, chosen.test_error()], errors)
    assert [row[0] for row in chosen.validation_curve().rows] == [1, 2, 3]


def test_only_test_error_touches_the_test_part(cubic):
    class Untouchable:
        def __getattr__(self, name):
            raise AssertionError("the test part was read")

    cubic.test = Untouchable()
    chosen = select(LinearRegressor(), {"degree": [1, 3]}, cubic)
    assert "<img" in chosen._repr_html_() + learning_curve(LinearRegressor(), cubic)._repr_html_()
    with pytest.raises(AssertionError):
        chosen.test_error()


def test_ties_failures_and_unconverged_fits_show(moons):
    chosen = select(DecisionTreeClassifier(), {"max_depth": [-1, 100, 200]}, moons)
    assert chosen.ties == [{"max_depth": 100}, {"max_depth": 200}]
    assert "2 candidates tie" in repr(chosen) and "1 of 3 candidates failed" in repr(chosen)
    pipeline = make_pipeline(StandardScaler(), LogisticRegression())
    trials = select(pipeline, {"logisticregression__max_iter": [1, 100]}, moons).trials
    assert [trial.converged for trial in trials] == [False, True]


def test_mistakes_in_a_sweep_say_what_to_write(moons):
    with pytest.raises(ValueError, match="Every fit failed"):
        select(SVMClassifier(), {"C": [-1, -2]}, moons)
    with pytest.raises(ValueError, match="Invalid parameter 'lam'"):
        select(SVMClassifier(), {"lam": [1]}, moons)
    with pytest.raises(TypeError, match="ModuleClassifier"):
        learning_curve(nn.MLP([2, 2]), moons)
    with pytest.raises(ValueError, match="180 training rows"):
        learning_curve(SVMClassifier(), moons, [10, 181])


def test_rows_sorted_by_class_give_a_true_curve():
    X, y = make_blobs(400, centers=[(0, 0), (0, 9), (9, 0), (9, 9)], shuffle=False, random_state=0)
    data = Split((X[::2], y[::2]), (X[1::2], y[1::2]))
    assert learning_curve(LogisticClassifier(), data, [8, 100]).validation_error.max() < 0.05
    as_sorted = learning_curve(LogisticClassifier(), data, [8, 100, 200], shuffle=False)
    assert_allclose(as_sorted.validation_error, [np.nan, 0.5, 0])


def test_the_curve_measures_training_error_on_the_rows_used(cubic):
    curve = learning_curve(LinearRegressor(), cubic, [2 / 120, 1.0], shuffle=False)
    assert_array_equal(curve.sizes, [2, 120])
    assert curve.train_error[0] == pytest.approx(0, abs=1e-20) and curve.train_error[1] > 0.5


def sweep(data, n_jobs):
    grid = {"hidden": [(4,), (8, 8)], "lr": [0.01, -1]}
    chosen = select(MLPClassifier(epochs=20), grid, data, n_jobs=n_jobs)
    curve = learning_curve(SVMClassifier(), data, n_jobs=n_jobs)
    return [
        *(trial.validation_error for trial in chosen.trials),
        chosen.test_error(),
        *curve.validation_error,
    ]


def test_processes_give_the_serial_results(moons):
    assert_array_equal(sweep(moons, 2), sweep(moons, None))


@mock.patch.dict(os.environ)  # Dask sets OMP_NUM_THREADS, which later tests' processes would inherit
def test_dask_gives_the_serial_results(moons):
    distributed = pytest.importorskip("distributed")
    settings = {"n_workers": 2, "threads_per_worker": 2, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**settings) as cluster, distributed.Client(cluster) as client:
        with joblib.parallel_config(backend="dask"):
            spread = sweep(moons, -1)
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 0
    assert_array_equal(spread, sweep(moons, None))
