import os
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("sklearn")
pytest.importorskip("matplotlib")

from autograd_lite.nn.diagnostics import Split, diagnose, select, split, suggest_model
from autograd_lite.nn.diagnostics.references import _references
from autograd_lite.nn.diagnostics.remedies import changes_of_flexibility
from autograd_lite.nn.diagnostics.trials import Job, run_trials
from autograd_lite.nn.estimators import LinearRegressor, LogisticClassifier, MLPRegressor, SVMClassifier
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.svm import SVC

NOISE = 0.3**2 / 2


def bowl(rows=300, features=2, unit=1.0):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows + 400, features))
    y = unit * (X[:, 0] ** 2 + X[:, 1] ** 2 + 0.3 * rng.normal(size=len(X)))
    return Split((X[:rows], y[:rows]), (X[rows:], y[rows:]))


@pytest.mark.parametrize("target", [NOISE, None])
@pytest.mark.parametrize(
    "verdict, estimator, data",
    [
        ("high bias", LinearRegressor(), bowl()),
        ("high variance", LinearRegressor(degree=7), bowl(45)),
        ("both", LinearRegressor(), bowl(120, 40)),
        ("fine", LinearRegressor(degree=2), bowl()),
        ("not converged", MLPRegressor(hidden=20, epochs=2), bowl()),
        ("too little data", LinearRegressor(), bowl(6)),
    ],
)
def test_each_verdict(verdict, estimator, data, target):
    found = diagnose(estimator, data, target)
    assert found.verdict == verdict
    assert found.validation_interval[0] < found.validation_error < found.validation_interval[1]
    assert ("is assumed" in repr(found)) == (target is None)
    assert found.more_data_helps == (verdict in ("high variance", "both", "too little data"))
    assert f"Next step: {found.remedies[0]}" in repr(found)
    assert all((remedy.validation_error or 0) < found.validation_error for remedy in found.remedies)
    assert not hasattr(estimator, "model_")


@pytest.mark.parametrize("unit", [1e-8, 1e8])
def test_units_do_not_matter(unit):
    assert diagnose(LinearRegressor(), bowl(unit=unit)).verdict == "high bias"
    assert diagnose(LinearRegressor(degree=2), bowl(unit=unit)).verdict == "fine"


def test_the_first_remedy_cures_a_pipeline():
    estimator = make_pipeline(PolynomialFeatures(1), Ridge())
    remedy = diagnose(estimator, bowl(), NOISE).remedies[0]
    assert list(remedy.settings) == ["polynomialfeatures__degree"]
    cured = diagnose(remedy.applied_to(estimator), bowl(), NOISE)
    assert cured.verdict == "fine"
    assert cured.validation_error == pytest.approx(remedy.validation_error)


@pytest.mark.parametrize(
    "model, names",
    [(SVC(), {"C", "gamma"}), (SVC(kernel="linear"), {"C", "kernel"}), (SVMClassifier(), {"C", "sigma"})],
)
def test_only_settings_in_use_are_named(model, names):
    X, y = bowl().train
    assert {name for r in changes_of_flexibility(model.fit(X, y > 1), True) for name in r.settings} == names


@pytest.mark.parametrize("target", [0.1, None])
def test_guessing_the_majority_is_not_fine(target):
    rng = np.random.default_rng(0)
    found = diagnose(LogisticClassifier(), split(rng.normal(size=(2000, 2)), rng.random(2000) < 0.03), target)
    assert found.validation_error < 0.05
    assert found.verdict == "high bias"
    assert "tune_threshold" not in repr(found)  # no cut-off finds anything in noise


def test_the_test_part_is_not_read():
    data = bowl()
    data.test = object()
    assert "data:image/svg" in diagnose(LinearRegressor(), data)._repr_html_()


def test_text_reaches_the_standard_models_through_the_pipeline():
    texts = [f"{word} film number{i}" for i in range(60) for word in ("good", "bad")]
    found = diagnose(
        make_pipeline(CountVectorizer(), LogisticRegression()), split(texts, ["up", "down"] * 60)
    )
    assert found.verdict == "fine"
    assert "models tried" in found.assumption


def test_another_measure_needs_a_loss_for_each_row():
    assert diagnose(LinearRegressor(degree=2), bowl(), 0.24, error=lambda y, p: abs(y - p)).verdict == "fine"
    with pytest.raises(ValueError, match="for each row"):
        diagnose(LinearRegressor(), bowl(), error=lambda y, p: abs(y - p).mean())


@pytest.mark.parametrize("target", [-1, np.nan, 5, "0.1"])
def test_bad_targets(target):
    with pytest.raises(ValueError, match="target_error"):
        diagnose(LogisticClassifier(), bowl(), target)


@pytest.mark.parametrize("target", [3, None])
def test_reservoir_data(target):
    path = Path(os.environ.get("AUTOGRAD_LITE_DATA", "data"), "ex5data1.npz")
    if not path.exists():
        pytest.skip("needs ex5data1.npz")
    parts = np.load(path)
    data = Split((parts["X"], parts["y"]), (parts["Xval"], parts["yval"]))
    line = diagnose(LinearRegressor(), data, target)
    assert line.verdict == "high bias"
    assert "Unsure: with 21 validation rows" in repr(line)
    assert diagnose(LinearRegressor(lam=0, degree=8), data, target).verdict == "high variance"


@pytest.mark.parametrize("classes", [True, False])
@pytest.mark.parametrize(
    "shape, kind", [((40, 100), "linear model"), ((300, 3), "Gaussian SVM"), ((50_001, 3), "network")]
)
def test_suggestions(shape, kind, classes):
    X = np.random.default_rng(0).normal(size=shape)
    y = X[:, 0] > 0 if classes else 1000 * X[:, 0]
    found = suggest_model(X, y)
    assert found.kind == kind
    assert f"{shape[0]:,} rows" in found.reason
    assert set(found.grid) <= set(found.estimator.get_params())
    assert found.estimator.fit(X[:500], y[:500]).score(X[:500], y[:500]) > 0.9


def test_a_suggestion_takes_sparse_rows():
    X, y = sparse.eye(20, format="csr"), np.arange(20) % 2
    assert suggest_model(X, y).estimator.fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("classification", [True, False])
def test_every_standard_model_fits_without_a_warning(classification):
    # A trial notes an error and goes on, which would hide a deprecation from these tests.
    X, y = bowl().train
    data = split(X, y > 1 if classification else y)
    jobs = [Job(model) for model in _references(data, classification).values()]
    assert [trial.failure for trial in run_trials(jobs, data)] == [None] * len(jobs)


def overfitted():
    X = np.random.default_rng(0).normal(size=(200, 60))
    return split(X, X[:, 0] > 0)


def test_remedies_use_scikit_learns_alpha():
    estimator, data = make_pipeline(StandardScaler(), LogisticRegression(alpha=1e6)), overfitted()
    remedies = diagnose(estimator, data, 0.01).remedies
    assert {name for each in remedies for name in each.settings} == {"logisticregression__alpha"}
    grid = frozendict(logisticregression__alpha=[1e6, 1])
    assert select(estimator, grid, data).best_params == {"logisticregression__alpha": 1}


def test_remedies_replace_the_deprecated_C():
    with pytest.warns(FutureWarning, match="'C' was deprecated"):
        model = make_pipeline(LogisticRegression(C=0.01)).fit(*overfitted().train)
    changed = [r.applied_to(model).fit(*overfitted().train) for r in changes_of_flexibility(model, True)]
    assert [each[-1].alpha for each in changed] == [10, 1]


def test_a_diagnosis_of_very_wide_sparse_rows():
    y = np.arange(200) % 2
    X = sparse.hstack([y[:, None], sparse.random_array((200, 10**5), density=1e-4, rng=0)], "csr")
    found = diagnose(suggest_model(X, y).estimator, split(X, y))
    assert found.verdict == "fine"
