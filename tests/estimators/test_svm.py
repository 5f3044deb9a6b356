"""SVMClassifier reaches libsvm's optimum, and KernelSVM is the layer that holds it."""

import numpy as np
import pytest
from autograd_lite.nn.estimators import solvers, svm
from autograd_lite.nn.estimators.svm import SVMClassifier
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_breast_cancer, make_blobs, make_moons
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

import autograd_lite as al
from autograd_lite import nn

LIBSVM = {
    "gaussian": {"kernel": "rbf", "gamma": 1 / (2 * 0.5**2)},
    "polynomial": {"kernel": "poly", "gamma": 1, "coef0": 1},
    "linear": {"kernel": "linear"},
}


@parametrize_with_checks([SVMClassifier(), SVMClassifier(kernel="linear")])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kernel", LIBSVM)
@pytest.mark.parametrize(("rows", "C"), [(12, 1), (150, 30), (700, 0.1), (700, 30)])
def test_it_finds_libsvms_solution_and_the_layer_holds_it(kernel, rows, C):
    X, y = make_moons(rows, noise=0.3, random_state=0)
    ours = SVMClassifier(C, kernel, 0.5, standardize=False, tol=1e-8).fit(X, y)
    theirs = SVC(C=C, tol=1e-7, **LIBSVM[kernel]).fit(X, y)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), rtol=1e-3, atol=5e-3)
    assert set(ours.support_) == set(theirs.support_)
    assert_array_equal(ours.support_vectors_, X[ours.support_])
    assert ours.cost_ == pytest.approx(ours.model_.cost(X, y, C).item())
    assert ours.margin_ == pytest.approx(ours.model_.squared_norm().item() ** -0.5)
    assert 0 <= ours.duality_gap_ <= 1e-8 * ours.cost_


@pytest.mark.parametrize("kernel", LIBSVM)
def test_several_classes(kernel):
    X, y = make_blobs(300, centers=[(0, 0), (0, 8), (8, 0), (8, 8)], random_state=1)
    fitted = SVMClassifier(kernel=kernel).fit(X, np.array(list("abcd"))[y])
    assert hasattr(fitted, "coef_") == (kernel == "linear")
    assert fitted.margin_.shape == (4,) and np.mean(fitted.predict(X) == np.array(list("abcd"))[y]) > 0.95
    assert fitted.cost_ == pytest.approx(fitted.model_.cost(fitted.features(X), y).item())


def forbid(monkeypatch, *methods):
    for name in methods:
        monkeypatch.setattr(solvers, name, lambda *args, name=name: pytest.fail(f"{name} was needed"))


@pytest.mark.parametrize("kernel", LIBSVM)
def test_active_sets_alone_agree_with_interior_points(kernel, monkeypatch):
    X, y = make_blobs(400, 5, centers=4, cluster_std=5, random_state=0)
    weights = 1 + np.arange(400) % 3
    with monkeypatch.context() as patch:
        forbid(patch, "by_pairs", "by_interior_points")
        quick = SVMClassifier(kernel=kernel, tol=1e-7).fit(X, y, weights)
    monkeypatch.setattr(solvers, "by_active_sets", lambda K, problems, *args: [None] * len(problems))
    monkeypatch.setattr(solvers, "by_pairs", lambda *args: None)
    sure = SVMClassifier(kernel=kernel, tol=1e-7).fit(X, y, weights)
    assert quick.cost_ == pytest.approx(sure.cost_, rel=1e-7)
    assert_allclose(quick.dual_coef_.sum(axis=1), 0, atol=1e-7)


def test_pairs_take_over_when_most_rows_are_on_the_margin(monkeypatch):
    X, y = make_blobs(900, 10, centers=2, cluster_std=8, random_state=0)
    pairs, found = solvers.by_pairs, []
    monkeypatch.setattr(solvers, "by_pairs", lambda *args: found.append(pairs(*args)) or found[-1])
    fitted = SVMClassifier(10, sigma=0.7).fit(X, y)
    assert [solution.cost for solution in found] == [fitted.cost_] and fitted.converged_
    assert fitted.cost_ == pytest.approx(fitted.model_.cost(fitted.features(X), y, 10).item(), rel=1e-5)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("offset", [0, 1e6])
def test_many_features_that_are_mostly_zero(classes, offset, monkeypatch):
    forbid(monkeypatch, "by_interior_points")
    rng = np.random.default_rng(0)
    X = (rng.random((700, 300)) < 0.05).astype(float)
    y = (X @ rng.normal(size=(300, classes))).argmax(axis=1)
    ours = SVMClassifier(kernel="linear", standardize=False, tol=1e-8).fit(X + offset, y)
    theirs = SVC(kernel="linear", tol=1e-7).fit(X, y == classes - 1)
    assert_allclose(ours.coef_[-1], theirs.coef_[0], atol=1e-3)


def test_support_numbers_the_users_rows_when_some_weigh_nothing():
    X, y = make_moons(100, noise=0.3, random_state=0)
    fitted = SVMClassifier().fit(X, y, sample_weight=np.arange(100) % 3)
    assert (fitted.support_ % 3).all()
    assert_allclose(fitted.support_vectors_, X[fitted.support_])


def test_raw_features_converge_and_hopeless_ones_say_so():
    X, y = load_breast_cancer(return_X_y=True)
    fitted = SVMClassifier(kernel="linear", standardize=False).fit(X, y)
    assert fitted.converged_
    assert_allclose(X @ fitted.coef_[0] + fitted.intercept_, fitted.decision_function(X))
    with pytest.warns(ConvergenceWarning, match="above the best"):
        assert not SVMClassifier(1e12, "linear", standardize=False).fit(X * 1e4, y).converged_


@pytest.mark.parametrize("noise", [0, 1])
def test_many_rows_are_solved_exactly_through_bundles(noise):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60_000, 5))
    y = X[:, 0] + noise * rng.normal(size=len(X)) > 0.5
    fitted = SVMClassifier(kernel="linear").fit(X, y)
    assert fitted.converged_
    assert fitted.cost_ == pytest.approx(fitted.model_.cost(fitted.features(X), y).item())


def test_past_the_limit_a_kernel_uses_landmarks(monkeypatch):
    X, y = make_moons(600, noise=0.2, random_state=0)
    exact = SVMClassifier().fit(X, y)
    monkeypatch.setattr(svm, "LARGEST_MATRIX", 300)
    fitted = SVMClassifier(landmarks=80).fit(X, y)
    assert len(fitted.model_.landmarks) == 80
    assert fitted.cost_ == pytest.approx(exact.cost_, rel=1e-3)
    assert fitted.cost_ == pytest.approx(fitted.model_.cost(fitted.features(X), y).item())
    with pytest.raises(ValueError, match="nn.fit"):
        SVMClassifier(kernel="linear").fit(np.eye(600), y)


def test_the_gaussian_kernel_is_right_far_from_zero():
    for offset in (0, 1e9):
        layer = nn.KernelSVM(np.array([[0, 4, -1]]) + offset, sigma=2)
        assert layer.similarities(np.array([[1, 2, 1]]) + offset).item() == pytest.approx(np.exp(-9 / 8))


@pytest.mark.parametrize("kernel", LIBSVM)
def test_the_layer_trains_by_backward_eager_or_compiled(kernel):
    X, y = make_moons(40, noise=0.1, random_state=0)

    def train(wrap):
        model = nn.KernelSVM(X, kernel, 0.5)
        optimizer = nn.Adam(model.parameters(), lr=0.003)

        @wrap
        def step(X, y):
            optimizer.zero_grad()
            cost = model.cost(X, y)
            cost.backward()
            optimizer.step()
            return cost

        return [step(X, y).item() for _ in range(100)]

    costs = train(al.jit)
    assert_allclose(costs[:5], train(lambda step: step)[:5], rtol=1e-6)
    assert SVMClassifier(1, kernel, 0.5, standardize=False).fit(X, y).cost_ <= costs[-1] < 0.7 * costs[0]
