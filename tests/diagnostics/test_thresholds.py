import re

import numpy as np
import pytest
from autograd_lite.nn.diagnostics import split, tune_threshold
from autograd_lite.nn.diagnostics.thresholds import threshold_of
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix, f1_score
from sklearn.svm import SVC


@pytest.mark.parametrize("seed", range(5))
def test_it_finds_what_trying_every_score_finds(seed):
    rng = np.random.default_rng(seed)
    y = rng.random(80) < 0.2
    scores = (y + rng.normal(size=80)).round(1)
    tuned = tune_threshold(y, scores)
    assert tuned.f1 == pytest.approx(max(f1_score(y, scores >= cut) for cut in set(scores)))
    assert np.array_equal(tuned.confusion, confusion_matrix(y, scores >= tuned.threshold))
    assert tuned.baseline_accuracy == pytest.approx(1 - y.mean())


def test_text_labels_choose_their_column():
    y, p = ["ham", "spam", "ham", "spam"], np.array([0.1, 0.4, 0.3, 0.9])
    assert tune_threshold(y, np.c_[1 - p, p], positive="spam").threshold == 0.4
    assert tune_threshold(y, np.c_[1 - p, p], positive="ham").threshold == 0.7
    assert "negating" in repr(tune_threshold(y, p, positive="ham"))


def test_infinite_and_constant_scores():
    assert tune_threshold([0, 0, 1], [-np.inf, 3, np.inf]).threshold == np.inf
    assert tune_threshold([0, 0, 1], [2, 2, 2]).f1 == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("y", "scores", "message"),
    [
        (["a", "b"], [0, 1], "positive="),
        ([0, 0], [0, 1], "two classes"),
        ([0, 1], [0, np.nan], "NaN"),
        ([0, 1], [0, 1, 2], "each row"),
        ([0, 1], np.ones((2, 3)), "3 columns"),
    ],
)
def test_bad_input(y, scores, message):
    with pytest.raises(ValueError, match=message):
        tune_threshold(y, scores)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("centre, spread", [(0, 1), (-5, 1), (1, 1e-6), (1, 1e-14), (0, 1e-30), (1e12, 1e6)])
def test_the_printed_threshold_gives_the_printed_counts(centre, spread, dtype):
    rng = np.random.default_rng(0)
    for _ in range(10):
        y = rng.random(80) < 0.3
        scores = (centre + spread * (y + rng.normal(size=80))).astype(dtype)
        tuned = tune_threshold(y, scores)
        printed = float(re.search(r"a score of (\S+)", repr(tuned))[1])
        assert np.array_equal(tuned.confusion, confusion_matrix(y, scores >= printed))


@pytest.mark.parametrize("model", [LogisticRegression(), SVC()])
@pytest.mark.parametrize("weights", [[0.2], [0.8]])
def test_a_reports_rule_runs_as_printed(model, weights):
    data = split(*make_classification(300, weights=weights, random_state=0))
    tuned = threshold_of(model.fit(*data.train), data)
    X, y = data.validation
    flagged = eval(tuned.rule, {"model": model, "X": X})
    assert tuned.rule in repr(tuned)
    assert np.array_equal(tuned.confusion, confusion_matrix(y == (weights[0] > 0.5), flagged))
