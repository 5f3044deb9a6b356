"""Sparse rows train the same models as their dense copy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import autograd_lite as al
from autograd_lite import nn

rng = np.random.default_rng(0)
DENSE = rng.poisson(0.2, (61, 12))
X, y, WEIGHTS = sparse.csr_array(DENSE), rng.integers(0, 3, 61), rng.integers(0, 3, 61)
MODELS = [lambda: nn.LogisticRegression(12, 3), lambda: nn.MLP([12, 5, 3], rng=0), lambda: nn.SVM(12, 3)]


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array, sparse.dok_array])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_linear_layer_keeps_its_dtype(form, dtype):
    layer = nn.Linear(12, 3, dtype=dtype, rng=0)
    assert layer(form(DENSE)).dtype == dtype
    assert_allclose(layer(form(DENSE)).numpy(), layer(DENSE).numpy(), atol=10 * np.finfo(dtype).eps)


@pytest.mark.parametrize("make", MODELS)
@pytest.mark.parametrize(
    "options", [{}, {"batch_size": 10}, {"batch_size": 16, "validation": 0.2, "sample_weight": WEIGHTS}]
)
def test_fit(make, options):
    ours, dense = make(), make()
    settings = {"epochs": 4, "seed": 0, "optimizer": nn.SGD, "lr": 0.0137, **options}
    history, expected = nn.fit(ours, X.tocoo(), y, **settings), nn.fit(dense, DENSE, y, **settings)
    assert_allclose(history.loss + history.validation_loss, expected.loss + expected.validation_loss)
    assert_allclose(ours(X).numpy(), dense(DENSE).numpy(), atol=1e-12)


def test_only_a_full_batch_is_compiled():
    history = nn.fit(MODELS[1](), X, y, epochs=400)
    assert history.compiled, history.why_eager
    assert not nn.fit(MODELS[1](), X, y, epochs=30, batch_size=4).compiled


def test_text_labels_and_ready_made_batches():
    model, names = MODELS[0](), np.array(["a", "b", "c"])[y]
    nn.fit(model, X, names, epochs=2)
    assert np.array_equal(model.predict(X), model.predict(DENSE))
    ours, dense = (nn.fit(MODELS[1](), [(A[:30], y[:30]), (A[30:], y[30:])], epochs=2) for A in (X, DENSE))
    assert_allclose(ours.loss, dense.loss)


def test_objective():
    ours, dense = (nn.objective(MODELS[1](), A, y, lam=0.5, sample_weight=WEIGHTS) for A in (X, DENSE))
    assert_allclose(np.hstack(ours(ours.x0)), np.hstack(dense(ours.x0)), atol=1e-14)


def test_a_centred_matrix_in_products():
    centre = DENSE.mean(axis=0)
    ours, dense = al.extend.Sparse.of_rows(X, centre), DENSE - centre
    for product in lambda A, w: A @ w.T, lambda A, w: w @ A.T, lambda A, w: A.T @ (A @ w[0]):
        slope = al.grad(lambda w, A, product=product: (product(A, w) ** 2).sum())
        assert_allclose(al.jit(slope)(dense[:2], ours), slope(dense[:2], dense))


def test_what_cannot_take_sparse_rows_says_so():
    with pytest.raises(TypeError, match="first layer must be nn.Linear"):
        nn.fit(nn.Sequential(nn.Dropout(0.5), nn.Linear(12, 3)), X, y, nn.cross_entropy)
    with pytest.raises(TypeError, match="no sparse rows"):
        nn.KernelSVM(DENSE)(X)
    with pytest.raises(TypeError, match="Only X may be sparse"):
        nn.objective(MODELS[0](), X, X)
    with pytest.raises(ValueError, match="X holds NaN"):
        nn.fit(MODELS[0](), X * np.nan, y)
