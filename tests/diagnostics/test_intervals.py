import numpy as np
import pytest
from autograd_lite.nn.diagnostics import compare, diagnose, split
from autograd_lite.nn.diagnostics.comparing import Comparison
from autograd_lite.nn.diagnostics.intervals import error_interval
from sklearn.tree import DecisionTreeRegressor

# How to draw losses, and their true mean.
LOSSES = {
    "squared": (lambda rng, shape: rng.normal(size=shape) ** 2, 1),
    "squared with heavy tails": (lambda rng, shape: rng.standard_t(5, shape) ** 2, 5 / 3),
    "absolute": (lambda rng, shape: abs(rng.laplace(size=shape)), 1),
    "costs of mistakes": (lambda rng, shape: rng.choice([0, 1, 5.0], shape, p=[0.85, 0.1, 0.05]), 0.35),
    "wrong often": (lambda rng, shape: rng.random(shape) < 0.3, 0.3),
    "wrong rarely": (lambda rng, shape: rng.random(shape) < 0.005, 0.005),
}


def coverage(intervals, truth):
    return np.mean([low <= truth <= high for low, high in intervals])


@pytest.mark.parametrize("name", LOSSES)
def test_an_interval_holds_the_true_error(name):
    draw, truth = LOSSES[name]
    samples = draw(np.random.default_rng(0), (600, 100))
    assert 0.93 < coverage([error_interval(x, name.startswith("wrong")) for x in samples], truth) < 0.995


def test_an_interval_holds_the_true_change():
    first, extra = np.random.default_rng(0).normal(size=(2, 400, 100))
    pairs = {1: (first**2, (first + extra) ** 2), 0.1: (extra > 9, abs(extra) > 1.645)}
    for truth, (a, b) in pairs.items():
        changes = [Comparison(1.0 * x, 1.0 * y, "error", ["a", "b"]) for x, y in zip(a, b)]
        assert coverage([change.interval for change in changes], truth) > 0.93


def test_a_regression_with_no_error_is_not_a_proportion():
    X = np.random.default_rng(0).normal(size=(100, 1))
    tree = DecisionTreeRegressor()
    assert diagnose(tree, split(X, 1e-3 * X[:, 0]), 1e-9).train_interval == (0, 0)
    steps = split(np.sign(X), np.sign(X[:, 0]) / 2)
    assert "McNemar" not in repr(compare(tree, tree, steps))


def test_a_regression_scored_right_or_wrong_is_a_proportion():
    X = np.random.default_rng(0).normal(size=(100, 1))
    found = diagnose(DecisionTreeRegressor(), split(X, X[:, 0]), 0.1, error=lambda y, p: abs(y - p) > 0.5)
    assert found.train_interval == pytest.approx((0, 1 - 0.025 ** (1 / 60)))
