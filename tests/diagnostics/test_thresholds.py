import numpy as np
import pytest
from autograd_lite.nn.diagnostics import tune_threshold
from sklearn.metrics import confusion_matrix, f1_score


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
