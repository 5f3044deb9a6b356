"""What scikit-learn, and its users, expect of every estimator."""

import pickle
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from autograd_lite.nn import estimators as est
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from autograd_lite import nn

X, y = load_iris(return_X_y=True)
QUICK = {"epochs": 25, "lr": 0.1, "batch_size": None, "random_state": 0}
CLASSIFIERS = [
    est.LogisticClassifier(),
    est.MLPClassifier(8, **QUICK),
    est.ModuleClassifier(nn.Linear, **QUICK),
]
REGRESSORS = [est.LinearRegressor(), est.MLPRegressor(8, **QUICK), est.ModuleRegressor(nn.Linear, **QUICK)]
ROUNDING = {
    f"check_sample_weight_equivalence_on_{kind}_data": "It asks for 7 digits; networks train in float32."
    for kind in ("dense", "sparse")
}


def name(estimator):
    return type(estimator).__name__


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("estimator", CLASSIFIERS + REGRESSORS, ids=name)
def test_check_estimator(estimator):
    check_estimator(estimator, expected_failed_checks=ROUNDING if name(estimator).startswith("MLP") else None)


@pytest.mark.parametrize("estimator", CLASSIFIERS, ids=name)
def test_grid_search_of_a_pipeline_on_a_frame_with_string_labels(estimator):
    frame, labels = pd.DataFrame(X, columns=list("abcd")), np.array(["x", "y", "z"])[y]
    grid = {f"{name(estimator).lower()}__lam": [0.1, 1e4]}
    search = GridSearchCV(make_pipeline(PCA(3), estimator), grid, cv=3, scoring="neg_log_loss")
    best = pickle.loads(pickle.dumps(search.fit(frame, labels))).best_estimator_
    assert best[-1].lam == 0.1
    assert best.score(frame, labels) > 0.9


@pytest.mark.parametrize("first", [0, 50])
@pytest.mark.parametrize("estimator", CLASSIFIERS, ids=name)
def test_one_score_decides(estimator, first):
    fitted = clone(estimator).fit(X[first:, :2], y[first:])
    scores, p = fitted.decision_function(X[:, :2]), fitted.predict_proba(X[:, :2])
    assert np.array_equal(fitted.predict(X[:, :2]), fitted.classes_[p.argmax(axis=1)])
    assert np.array_equal(p.argmax(axis=1), scores > 0 if first else scores.argmax(axis=1))


@pytest.mark.parametrize("estimator", CLASSIFIERS + REGRESSORS, ids=name)
def test_weights_repeat_or_leave_out_rows(estimator):
    counts = np.random.default_rng(0).integers(0, 4, len(y))
    wild = np.where(counts[:, None] == 0, 1e30, X)
    weighted = clone(estimator).set_params(lam=2.0).fit(wild, y, counts)
    repeated = clone(estimator).set_params(lam=2.0).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert weighted.cost_ == pytest.approx(repeated.cost_, rel=1e-4)
    np.testing.assert_allclose(weighted.predict(X), repeated.predict(X), atol=1e-3)


def test_class_weight_is_a_weight_on_each_row():
    by_class = est.LogisticClassifier(class_weight={1: 3}).fit(X, y)
    np.testing.assert_allclose(by_class.coef_, est.LogisticClassifier().fit(X, y, 1 + 2 * (y == 1)).coef_)
    balanced = est.LogisticClassifier(1e12, class_weight="balanced").fit(X[:110], y[:110])
    np.testing.assert_allclose(balanced.predict_proba(X), 1 / 3, atol=1e-6)


def test_a_failed_fit_changes_nothing():
    fitted = est.LogisticClassifier().fit(X, y)
    before = fitted.predict_proba(X)
    with pytest.raises(ValueError, match="one class"):
        fitted.fit(X[:50, :2], y[:50])
    assert np.array_equal(fitted.predict_proba(X), before)


@pytest.mark.parametrize(
    ("estimator", "settings"),
    [
        (
            est.LinearRegressor(),
            {"lam": [-1, np.nan, np.inf, "1"], "degree": [0, 1.5], "standardize": ["no"]},
        ),
        (est.LogisticClassifier(), {"max_iter": [0, None], "class_weight": ["even", [1, 2], np.ones(3)]}),
        (
            est.MLPClassifier(),
            {"hidden": [0, "ab", (4, 0), [[1], 2], 2.5, None], "activation": [1], "lr": [0]},
        ),
        (est.MLPRegressor(), {"epochs": [0], "batch_size": [0, 0.5], "random_state": [-1, "a"]}),
        (est.ModuleRegressor(nn.Linear), {"module": [None], "loss": ["mse"]}),
        (est.SVMClassifier(), {"C": [0], "kernel": ["rbf"], "sigma": [0], "coef0": [-1], "tol": [0]}),
    ],
)
def test_a_bad_setting_is_named(estimator, settings):
    for setting, values in settings.items():
        for value in values:
            with pytest.raises(ValueError, match=f"{name(estimator)}'s {setting} must be"):
                clone(estimator).set_params(**{setting: value}).fit(X, y)


@pytest.mark.parametrize(
    "weights", [-np.ones(150), np.ones(3), np.ones((150, 1)), np.nan, np.full(150, np.inf)]
)
def test_bad_weights_are_named(weights):
    with pytest.raises(ValueError, match="sample_weight"):
        est.LinearRegressor().fit(X, y, weights)


def test_settings_may_be_numpy_values_or_frozen():
    est.MLPClassifier(np.array([3, 2]), np.int64(1), lr=np.float32(0.1), class_weight=frozendict({1: 3})).fit(
        X, y
    )


def run(code, imports):
    command = [sys.executable, "-W", "error", "-X", f"lazy_imports={imports}", "-c", f"import sys; {code}"]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize("imports", ["normal", "all"])
@pytest.mark.parametrize(
    ("missing", "use"),
    [("sklearn", "nn.estimators"), ("matplotlib", "nn.diagnostics"), ("matplotlib", "nn.History().plot()")],
)
def test_the_missing_extra_is_named(missing, use, imports):
    code = f"sys.modules[{missing!r}] = None; from autograd_lite import nn; {use}"
    assert re.search(r"^\w+Error: .*\[learn\]", run(code, imports).stderr, re.MULTILINE)


@pytest.mark.parametrize("imports", ["normal", "all"])
def test_the_extra_is_loaded_only_when_used(imports):
    done = run(
        "import pydoc; import autograd_lite.nn as nn; pydoc.render_doc(nn);"
        "nn.fit(nn.MLP([1, 2]), [[0.0], [1.0]], [0, 1], epochs=2);"
        "assert not {'sklearn', 'scipy', 'matplotlib'} & sys.modules.keys();"
        "nn.estimators.LinearRegressor().fit([[0], [1]], [0, 1]); nn.diagnostics.split",
        imports,
    )
    assert done.returncode == 0, done.stderr
