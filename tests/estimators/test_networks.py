"""Networks, and the user's own modules."""

import numpy as np
import pytest
from autograd_lite.nn.estimators import MLPClassifier, MLPRegressor, ModuleClassifier, ModuleRegressor

from autograd_lite import nn

X = np.random.default_rng(0).normal(size=(200, 2))
XOR = X[:, 0] * X[:, 1] > 0


def test_defaults_learn_a_curved_boundary():
    fitted = MLPClassifier(random_state=0).fit(X, XOR)
    assert fitted.score(X, XOR) > 0.97 and fitted.n_iter_ == 200
    assert fitted.cost_ == pytest.approx(fitted.model_.cost(fitted.features(X), XOR, fitted.lam).item())


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_targets_of_any_scale(scale):
    y = scale * (1000 + X[:, 0] ** 2)
    assert MLPRegressor(random_state=0).fit(X, y).score(X, y) > 0.95


@pytest.mark.parametrize("through_factory", [False, True])
def test_the_users_instance_is_never_trained(through_factory):
    module = nn.MLP([2, 8, 1], rng=0)
    before = [p.numpy() for p in module.parameters()]
    estimator = ModuleClassifier((lambda *_: module) if through_factory else module, epochs=5, random_state=0)
    assert estimator.fit(X, XOR).cost_ == estimator.fit(X, XOR).cost_
    assert all(np.array_equal(p.data, old) and p.grad is None for p, old in zip(module.parameters(), before))


def test_a_module_that_cannot_be_copied_is_refused():
    module = nn.Sequential(lambda x: module.inner(x))
    module.inner = nn.Linear(2, 1, rng=0)
    with pytest.raises(ValueError, match="factory"):
        ModuleRegressor(module).fit(X, X[:, 0])


def test_an_own_loss_gets_targets_shaped_like_the_scores():
    y = 2 * X[:, 0] + 100 * (np.arange(200) < 10)
    fitted = ModuleRegressor(nn.Linear, lambda scores, y: abs(scores - y).mean(), random_state=0).fit(X, y)
    np.testing.assert_allclose(fitted.predict(X), 2 * X[:, 0], atol=0.1)
    assert fitted.cost_ == pytest.approx(abs(fitted.predict(X) - y).mean())


def test_scores_must_match_the_classes():
    with pytest.raises(ValueError, match="2 classes"):
        ModuleClassifier(nn.Linear(2, 5)).fit(X, XOR)


@pytest.mark.parametrize("scale, shift", [(1e-9, 0), (1, 500), (1e6, 0)])
def test_a_module_fits_targets_of_any_scale(scale, shift):
    y = scale * (X @ [2.0, -1.0]) + shift
    fitted = ModuleRegressor(nn.Linear(2, 1, rng=0), random_state=0).fit(X, y)
    assert fitted.score(X, y) > 0.99
    assert fitted.cost_ == pytest.approx(np.mean((fitted.predict(X) - y) ** 2) / 2, abs=1e-12 * scale**2)


def test_a_module_trained_in_the_targets_units_keeps_them():
    y, line = X @ [200.0, -100.0], nn.Linear(2, 1, rng=0)
    line.weight.data[:] = [200.0, -100.0]
    fitted = ModuleRegressor(line, epochs=2, standardize=False, random_state=0).fit(X, y)
    assert fitted.score(X, y) > 0.99 and fitted.target_scale_ == 1
