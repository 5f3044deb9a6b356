"""Plain arrays skip scikit-learn's checks, and must fare just as if they had gone through them."""

import numpy as np
import pytest
from autograd_lite.nn.estimators import LogisticClassifier
from numpy.testing import assert_allclose

X = np.random.default_rng(0).integers(0, 9, (40, 3))
y = (X[:, 0] > X[:, 1]).astype(int)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.float16, np.float32, float])
def test_arrays_and_lists_give_the_same_scores(dtype):
    rows = X.astype(dtype)
    from_arrays, from_lists = (
        LogisticClassifier().fit(rows, y),
        LogisticClassifier().fit(rows.tolist(), list(y)),
    )
    assert_allclose(from_arrays.decision_function(rows), from_lists.decision_function(rows.tolist()))


@pytest.mark.filterwarnings("error")
def test_numbers_whose_squares_overflow_are_still_finite():
    assert LogisticClassifier().fit(X * 1e200, y).score(X * 1e200, y) == LogisticClassifier().fit(X, y).score(
        X, y
    )


@pytest.mark.parametrize(("entry", "words"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_a_gap_is_refused_in_rows_that_are_not_contiguous(entry, words):
    rows = X.astype(float)
    rows[2, 1] = entry
    with pytest.raises(ValueError, match=words):
        LogisticClassifier().fit(X, y).predict(rows[::2])


def test_labels_that_look_like_a_quantity_give_a_warning():
    with pytest.warns(UserWarning, match="unique classes"):
        LogisticClassifier().fit(X, np.arange(40) % 30)
