import numpy as np
import pytest
from autograd_lite.nn.diagnostics import compare, split
from autograd_lite.nn.diagnostics.comparing import Comparison
from autograd_lite.nn.estimators import LinearRegressor, LogisticClassifier
from scipy import stats
from sklearn.datasets import make_circles


def of_counts(worse, better, rows):
    a = np.repeat([0.0, 1, 0], [worse, better, rows - worse - better])
    b = np.repeat([1.0, 0, 0], [worse, better, rows - worse - better])
    return Comparison(a, b, "error", ["a", "b"])


def test_it_tells_a_change_from_none():
    data = split(*make_circles(300, noise=0.05, random_state=0))
    line, curve = LogisticClassifier(), LogisticClassifier(degree=2)
    assert compare(line, curve, data).answer == "b is better"
    assert compare(curve, line, data).answer == "a is better"
    same = compare(line, line, data)
    assert same.answer == "no difference" and same.interval[0] < 0 < same.interval[1]
    with pytest.raises(ValueError, match="regressor"):
        compare(line, LinearRegressor(), data)


def test_the_exact_test_and_its_interval_agree():
    assert of_counts(0, 5, 40).p_value == pytest.approx(2 / 2**5)
    for worse in range(0, 20, 3):
        for better in range(20):
            result = of_counts(worse, better, 40)
            low, high = result.interval
            assert low <= result.difference <= high
            assert (low <= 0 <= high) == (result.p_value >= 0.05)


def test_regression_matches_scipy():
    a, b = np.random.default_rng(0).random((2, 50))
    result, expected = Comparison(a, b, "error", ["a", "b"]), stats.ttest_rel(b, a)
    assert result.p_value == pytest.approx(expected.pvalue)
    assert result.interval == pytest.approx(tuple(expected.confidence_interval()))


def test_few_rows_and_rounding_prove_nothing():
    a = np.arange(2.0, 50)
    assert Comparison(a[:3], a[:3] - 1, "error", ["a", "b"]).answer == "cannot tell"
    assert Comparison(a, a * (1 + 1e-14), "error", ["a", "b"]).answer == "no difference"
