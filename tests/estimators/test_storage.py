"""Sparse rows and Dask's chunks give the models that a dense array gives."""

import tracemalloc

import dask.array as da
import numpy as np
import pytest
from autograd_lite.nn import estimators as est
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import get_tags

from autograd_lite import nn

rng = np.random.default_rng(0)
X = rng.poisson(0.3, (120, 10)) * np.geomspace(0.1, 10, 10)
X[:, 0], X[:, 1], X[:, 2] = 0, 0.1, 5 + rng.normal(size=120)  # empty, constant and full columns
y = np.digitize(X[:, 7] / 2 + X[:, 2] + rng.normal(size=120), [4.5, 6])
WEIGHTS = rng.integers(0, 3, 120) * (np.arange(120) >= 40)
QUICK = {"epochs": 3, "batch_size": None, "random_state": 0}
LINEAR = [
    est.LinearRegressor(),
    est.LinearRegressor(3.0, 2),
    est.LinearRegressor(1.0, standardize=False),
    est.LogisticClassifier(class_weight="balanced"),
    est.LogisticClassifier(standardize=False, class_weight={0: 0, 1: 2, 2: 1}),
]
NETWORKS = [
    est.MLPClassifier(4, **QUICK),
    est.MLPRegressor(4, **QUICK),
    est.ModuleClassifier(nn.Linear, **QUICK),
]


def scores(estimator, rows):
    return getattr(estimator, "decision_function", estimator.predict)(rows)


def assert_same_model(estimator, rows, labels, weights):
    ours, dense = clone(estimator).fit(rows, labels, weights), clone(estimator).fit(X, y, weights)
    assert ours.cost_ == pytest.approx(dense.cost_, rel=1e-6 if estimator in NETWORKS else 1e-9)
    assert_allclose([ours.mean_, ours.scale_], [dense.mean_, dense.scale_], atol=1e-14)
    assert_allclose(scores(ours, rows), scores(dense, X), atol=1e-5)
    assert_allclose(scores(ours, X), scores(dense, rows), atol=1e-5)


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize("estimator", [*LINEAR, *NETWORKS, est.SVMClassifier(kernel="linear")], ids=repr)
def test_sparse_rows(estimator, weights):
    assert get_tags(estimator).input_tags.sparse
    assert_same_model(estimator, sparse.coo_matrix(X), y, weights)


@pytest.mark.parametrize("estimator", LINEAR + NETWORKS, ids=repr)
def test_dask_arrays(estimator):
    assert_same_model(estimator, da.from_array(X, (40, 6)), da.from_array(y, 70), WEIGHTS)


def test_a_linear_svm_on_dask_arrays():
    rows = da.from_array(X, 60)
    assert_same_model(est.SVMClassifier(kernel="linear", class_weight={0: 0, 1: 1, 2: 2}), rows, y, WEIGHTS)


def test_support_vectors_are_the_sparse_rows():
    svm = est.SVMClassifier(kernel="linear").fit(sparse.csr_array(X), y)
    assert_allclose(svm.support_vectors_.toarray(), X[svm.support_], atol=1e-14)


def test_repeated_entries_are_added_and_left_alone():
    once = sparse.csr_array(X)
    twice = sparse.csr_array((once.data.repeat(2) / 2, once.indices.repeat(2), 2 * once.indptr), X.shape)
    assert_same_model(est.LogisticClassifier(), twice, y, None)
    assert twice.nnz == 2 * once.nnz


@pytest.mark.parametrize(
    "estimator",
    [est.LogisticClassifier(), est.SVMClassifier(kernel="linear"), est.LinearRegressor(1.0)],
    ids=repr,
)
def test_wide_rows_are_never_dense(estimator):
    words = sparse.random_array((2000, 100_000), density=2e-4, format="csr", rng=0)
    labels = np.arange(2000) % 2
    tracemalloc.start()
    try:
        assert estimator.fit(words, labels).score(words, labels) > 0.99
        assert tracemalloc.get_traced_memory()[1] < 100e6  # dense, X alone takes 1,600 MB
    finally:
        tracemalloc.stop()
    assert estimator.converged_


def test_a_kernel_refuses_sparse_rows_and_warns_of_gathering():
    assert not get_tags(est.SVMClassifier()).input_tags.sparse
    with pytest.raises(TypeError, match='kernel="linear"'):
        est.SVMClassifier().fit(sparse.csr_array(X), y)
    with pytest.warns(UserWarning, match="gathered"):
        assert_same_model(est.SVMClassifier(), da.from_array(X, 40), y, None)


def test_bad_chunks_and_separable_ones():
    with pytest.raises(ValueError, match="NaN"):
        est.LinearRegressor().fit(da.from_array(np.vstack([X[1:], X[:1] * np.nan]), 40), y)
    with pytest.warns(ConvergenceWarning, match="separated"):
        est.LogisticClassifier(0).fit(da.from_array(X, 60), np.where(X[:, 7] > 0, "yes", "no"))
