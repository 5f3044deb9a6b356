import numpy as np
import pytest
from autograd_lite.nn.diagnostics import diagnose, report, select, split
from autograd_lite.nn.estimators import LinearRegressor, LogisticClassifier, MLPClassifier, SVMClassifier
from sklearn.datasets import load_breast_cancer, load_diabetes, make_circles, make_moons
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeRegressor


@pytest.mark.parametrize("model", [SVMClassifier(), SVC()])
def test_an_svm_is_not_told_to_be_one(model):
    made = report(model, split(*make_moons(300, noise=0.3, random_state=0)), target_error=0.01)
    assert made.results[0].verdict == "high bias"
    assert "Gaussian SVM" not in repr(made) + str(made.results[0].rejected)


def test_a_change_that_gains_nothing_is_not_offered():
    found = diagnose(
        LogisticClassifier(), split(*make_circles(400, noise=0.1, factor=0.5, random_state=0)), 0.02
    )
    assert [list(remedy.settings) for remedy in found.remedies] == [["degree"]]
    assert [list(remedy.settings) for remedy in found.rejected] == [["lam"]]
    assert "Changing lam was tried" in repr(found)


@pytest.mark.parametrize(
    "model, load", [(SVC(), load_breast_cancer), (DecisionTreeRegressor(), load_diabetes)]
)
def test_the_next_step_gives_the_error_it_promises(model, load):
    data = split(*load(return_X_y=True))
    step = diagnose(model, data).remedies[0]
    after = diagnose(step.applied_to(model), data)
    assert after.verdict == "fine"
    assert after.validation_error == pytest.approx(step.validation_error)


def test_a_half_trained_model_is_not_swapped():
    found = diagnose(MLPClassifier(hidden=8, epochs=1), split(*make_moons(300, noise=0.1, random_state=0)))
    assert found.verdict == "not converged"
    assert list(found.remedies[0].settings) == ["epochs"]
    assert all(remedy.replacement is None for remedy in found.remedies + found.rejected)


def test_fine_leads_to_the_test_part():
    data = split(*load_diabetes(return_X_y=True))
    found = diagnose(LinearRegressor(), data)
    assert found.verdict == "fine" and "test_error()" in found.remedies[0].advice
    assert found.test_error() == select(LinearRegressor(), {"lam": [0]}, data).test_error()


def test_fine_on_a_few_rows_is_unsure():
    found = diagnose(SVC(), split(*make_moons(80, noise=0.05, random_state=0)), 0.01)
    assert found.verdict == "fine" and "Unsure" in repr(found)
    assert "more validation rows" in found.remedies[0].advice


@pytest.mark.parametrize("signal", [0, 1.5])
def test_the_verdict_and_the_threshold_agree(signal):
    rng = np.random.default_rng(0)
    y = rng.random(2000) < 0.04
    text = repr(report(LogisticClassifier(), split(rng.normal(size=(2000, 1)) + signal * y[:, None], y)))
    assert ("tune_threshold" in text) == ("a threshold raises it" in text) == bool(signal)
