"""The convex estimators reach their optimum, or say why not."""

import numpy as np
import pytest
from autograd_lite.nn.estimators import LinearRegressor, LogisticClassifier
from sklearn.datasets import load_breast_cancer, load_digits, load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("load", [load_breast_cancer, load_iris, load_digits])
def test_logistic_optimum(load, standardize):
    X, y = (each[:600] for each in load(return_X_y=True))
    ours = LogisticClassifier(2.0, standardize=standardize).fit(X, y)
    theirs = LogisticRegression(solver="newton-cholesky", tol=1e-12)
    theirs.fit(ours.features(X), y, sample_weight=np.full(len(y), 0.5))  # halving every loss doubles lam
    assert ours.converged_
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(ours.features(X)), atol=1e-6)
    np.testing.assert_allclose(
        (X @ ours.coef_.T + ours.intercept_).squeeze(), ours.decision_function(X), atol=1e-9
    )


@pytest.mark.parametrize("shape", [(40, 5), (10, 300)])
def test_ridge_with_a_free_bias(shape):
    rng = np.random.default_rng(0)
    X, y = rng.normal(5, 2, shape), rng.normal(1000, 1, shape[0])
    ours, theirs = LinearRegressor(3.0, standardize=False).fit(X, y), Ridge(3.0).fit(X, y)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-10)
    assert ours.intercept_ == pytest.approx(theirs.intercept_)
    assert ours.cost_ == pytest.approx(
        (np.sum((ours.predict(X) - y) ** 2) + 3 * ours.coef_ @ ours.coef_) / (2 * len(y))
    )


@pytest.mark.parametrize("standardize", [True, False])
def test_ill_conditioned_polynomials(standardize):
    rng = np.random.default_rng(0)
    x = rng.uniform(20, 100, 300)
    y, basis = np.sin(x / 8) + rng.normal(size=300), np.polynomial.legendre.legvander((x - 60) / 40, 8)
    line = LinearRegressor(0, 8, standardize=standardize).fit(x[:, None], y)
    np.testing.assert_allclose(line.predict(x[:, None]), basis @ np.linalg.lstsq(basis, y)[0], atol=1e-6)
    curve = LogisticClassifier(0, 8, standardize=standardize).fit(x[:, None], y > 0)
    assert curve.cost_ == pytest.approx(LogisticClassifier(0).fit(basis, y > 0).cost_, rel=1e-8)


@pytest.mark.parametrize("unit", [1e-200, 1, 1e200])
def test_any_units_with_constant_and_repeated_columns(unit):
    x = np.arange(20.0)
    X = np.column_stack([x * unit, x * unit, np.full(20, 0.1)])
    fitted = LinearRegressor().fit(X, 2 * x + 7)
    np.testing.assert_allclose(fitted.coef_ * unit, [1, 1, 0])
    assert fitted.intercept_ == pytest.approx(7)
    assert fitted.features(X)[:, 0].std(ddof=1) == pytest.approx(1)


@pytest.mark.parametrize("rows", [100, 150], ids=["wholly", "in part"])
def test_separable_classes_stop_and_say_so(rows):
    X, y = (each[:rows] for each in load_iris(return_X_y=True))
    with pytest.warns(ConvergenceWarning, match="separated"):
        fitted = LogisticClassifier(0).fit(X, y)
    assert not fitted.converged_ and fitted.score(X, y) > 0.98


def test_running_out_of_steps_says_so():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert not LogisticClassifier(max_iter=2).fit(*load_iris(return_X_y=True)).converged_


@pytest.mark.parametrize("degree", [8, 10**9])
def test_a_huge_expansion_is_refused(degree):
    with pytest.raises(ValueError, match="degree"):
        LinearRegressor(degree=degree).fit(np.eye(100), np.arange(100))
