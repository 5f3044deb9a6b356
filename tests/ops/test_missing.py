"""An entry that is left out spreads no NaN through products, or anything else that mixes entries."""

import numpy as np
import pytest
from autograd_lite.nn.layers.basic import linear
from numpy.testing import assert_allclose

import autograd_lite as al
from autograd_lite import nn
from tests.ops.comparing import check_gradient, normal

both_ways = pytest.mark.parametrize("wrap", [lambda f: f, al.jit], ids=["eager", "compiled"])
ROWS, W, KNOWN = normal(4, 3), normal(3, 3) + 3 * np.eye(3), np.array([True, True, False, True])
GAPPY = np.where(KNOWN[:, None] | [False, True, True], ROWS, np.nan)

# Each gives one result, or one row of them, for each row of X.
MODELS = {
    "vector": lambda X, w: X @ w[0],
    "matrix": lambda X, w: X @ w,
    "columns": lambda X, w: (w @ X.T).T,
    "vector first": lambda X, w: w[0] @ X.T,
    "stack": lambda X, w: X[:, None] @ w,
    "stack second": lambda X, w: w @ X[..., None],
    "dot": np.dot,
    "inner": np.inner,
    "vecdot": lambda X, w: np.vecdot(X, w[0]),
    "tensordot": lambda X, w: np.tensordot(X, w, 1),
    "einsum": lambda X, w: np.einsum("ij,jk,ik->i", X, w, X),
    "two layers": lambda X, w: np.tanh(X @ w + w[0]) @ w,
    "softmax": lambda X, w: al.softmax(X @ w),
    "log_softmax": lambda X, w: al.log_softmax(X * w[0]),
    "cross_entropy": lambda X, w: nn.cross_entropy(X @ w, np.ones(len(X), int), "none"),
    "linear": lambda X, w: linear(np.tanh(linear(X, w, w[0])), w, None),
    "solve": lambda X, w: np.linalg.solve(w, X.T).T,
    "solve a stack": lambda X, w: np.linalg.solve(w + X[:, None] / 9, w[0]),
    "inv": lambda X, w: np.linalg.inv(w + X[:, None] / 9),
    "det": lambda X, w: np.linalg.det(w / 3 + X[:, None] / 9),
    "cumprod": lambda X, w: np.cumprod(X * w[0], 1),
}
LEAVING_OUT = {
    "nansum": lambda y: np.nansum(np.sin(y)),
    "index": lambda y: np.sin(y)[KNOWN].sum(),
    "where": lambda y: np.where(KNOWN, np.sin(y).T, 0).sum(),
}


def curvature(loss):
    return al.grad(lambda w, X: np.sum(al.grad(loss)(w, X) * normal(3, 3, seed=1)))


@both_ways
@pytest.mark.parametrize("derivative", [al.grad, curvature])
@pytest.mark.parametrize("leave_out", LEAVING_OUT)
@pytest.mark.parametrize("name", MODELS)
@np.errstate(invalid="ignore")  # LAPACK flags the NaN that it is given
def test_a_missing_row_is_as_good_as_absent(wrap, derivative, leave_out, name):
    model = MODELS[name]
    found = wrap(derivative(lambda w, X: LEAVING_OUT[leave_out](model(X, w))))(W, GAPPY)
    expected = derivative(lambda w, X: np.sin(model(X, w)).sum())(W, ROWS[KNOWN])
    assert_allclose(found, expected, 1e-10, 1e-12, equal_nan=False)


@pytest.mark.parametrize(
    "function, x, expected",
    [
        (lambda w: np.nansum(np.array([[1, 2], [np.nan, 3]]) @ w), [1, 1], [1, 2]),
        (lambda w: (np.array([[1, 2], [np.inf, 3]]) @ w)[0], [1, 1], [1, 2]),
        (lambda w: np.nansum(np.convolve([1, 2, np.nan, 4, 8], w, "valid")), [1, 1], [10, 5]),
        (lambda w: np.nansum(np.cumprod(w * [1, 2, np.nan])), [1, 1, 1], [3, 2, 0]),
        (lambda w: np.sum(np.array([[1, 2], [np.nan, 3]]) @ w), [1, 1], [np.nan, 5]),
        (lambda w: (np.array([[1, 2], [np.nan, 3]]) @ w)[1], [1, 1], [np.nan, 3]),
    ],
)
def test_only_what_is_left_out_is_dropped(function, x, expected):
    check_gradient(function, x, expected)


@both_ways
def test_a_network_trains_past_a_missing_row(wrap):
    def gradients(X):
        model.zero_grad()
        np.nansum(model(X) ** 2).backward()
        return [p.grad for p in model.parameters()]

    model = nn.MLP([3, 5, 2], "tanh", rng=0)
    expected, run = gradients(ROWS[KNOWN]), wrap(gradients)
    run(ROWS)  # which rows are missing may change after compiling
    for found, wanted in zip(run(GAPPY), expected, strict=True):
        assert_allclose(found, wanted, equal_nan=False)


def test_a_composite_keeps_its_own_rule_for_a_branch_that_it_does_not_take():
    leaky = al.Op("leaky", lambda x: np.where(x > 0, x, 0), (lambda g, out, x: g,), composite=True)
    check_gradient(lambda x: leaky(2 * x)[0], [-1, 1], [2, 0])
