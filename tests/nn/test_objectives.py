import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import approx_fprime, minimize
from sklearn.linear_model import LogisticRegression

from autograd_lite import nn

rng = np.random.default_rng(0)
X = rng.normal(size=(60, 3))
y = (X[:, 0] + rng.normal(size=60) > 0).astype(int)


@pytest.mark.parametrize("loss", [None, nn.logistic_loss])
def test_scipy_finds_the_optimum_of_scikit_learn(loss):
    model, weights = nn.LogisticRegression(3), np.arange(60) % 3
    problem = nn.objective(model, X, y, loss, lam=2.0, sample_weight=weights)
    result = minimize(**problem, tol=1e-9)
    assert not model.weight.data.any()
    problem.load(result)
    expected = LogisticRegression(alpha=2, tol=1e-10).fit(X, y, weights)
    np.testing.assert_allclose(model.weight.data, expected.coef_, atol=1e-5)


@settings(max_examples=5, deadline=None, derandomize=True)
@given(st.integers(0, 1000))
def test_the_gradient_is_the_numerical_one(seed):
    problem = nn.objective(nn.MLP([3, 4, 2], "tanh", rng=seed), X, y, lam=1.0)
    numerical = approx_fprime(problem.x0, lambda x: problem.fun(x)[0])
    np.testing.assert_allclose(problem.fun(problem.x0)[1], numerical, atol=1e-6)


def test_many_calls_give_the_same_float64_answer():
    model = nn.MLP([3, 4, 2], dtype=np.float32, rng=0)
    model[0].bias.requires_grad = False
    problem, before = nn.objective(model, X, y), model.state_dict()
    answers = [problem.fun(problem.x0 + 1) for _ in range(400)]  # it is compiled on the way
    assert problem.x0.shape == (22,) and problem.x0.dtype == answers[-1][1].dtype == np.float64
    np.testing.assert_allclose(answers[-1][1], answers[0][1], atol=1e-5)
    np.testing.assert_equal(model.state_dict(), before)
    assert model.training


def test_options_reach_the_cost_and_nan_is_not_loaded():
    problem = nn.objective(nn.SVM(3), X, y, C=2.0)
    assert problem.fun(problem.x0)[0] == 120
    with pytest.raises(ValueError, match="NaN"):
        problem.load(problem.x0 * np.nan)
