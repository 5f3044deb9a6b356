import numpy as np
import pandas as pd
import pytest
from autograd_lite.nn.diagnostics import Split, error_analysis, select, split
from autograd_lite.nn.estimators import LinearRegressor, LogisticClassifier
from sklearn.dummy import DummyRegressor


def test_planted_mistakes_are_found_by_original_id():
    X = np.r_[np.linspace(-1, -0.3, 100), np.linspace(0.3, 1, 100)][:, None]
    y = np.where(X[:, 0] > 0, "high", "low")
    data = split(X, y)
    planted = data.validation.X[:, 0].argmax()
    data.validation.y[planted] = "low"
    result = error_analysis(
        LogisticClassifier(), data, {"left": X[:, 0] < -0.5, "right": lambda X: X[:, 0] > 0.5}
    )
    assert result.worst_ids[0] == data.validation.ids[planted]
    assert result.confused.rows[0][:2] == ["low", "high"]
    assert [(row[0], row[-1]) for row in result.slices.rows] == [("right", 1 / 40), ("left", 0)]


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=200), "shop": rng.integers(3, size=200)}, rng.permutation(200))
    return X, split(X, X.x + (X.shop == 1) * rng.normal(0, 5, 200))


def test_columns_and_series_slice_a_frame(frame):
    X, data = frame
    by_column = error_analysis(LinearRegressor(), data, "shop")
    by_series = error_analysis(select(LinearRegressor(), {"lam": [0]}, data), data, {"shop = 1": X.shop == 1})
    assert by_column.slices.rows[0] == by_series.slices.rows[0]
    assert sum(row[-1] for row in by_column.slices.rows) == pytest.approx(by_column.error)
    with pytest.raises(ValueError, match="Series"):
        error_analysis(LinearRegressor(), data, {"by position": (X.shop == 1).to_numpy()})
    with pytest.raises(ValueError, match="no column"):
        error_analysis(LinearRegressor(), data, "town")


def test_a_numeric_column_is_cut_into_quarters_and_missing_values(frame):
    X, data = frame
    X = X.assign(x=X.x.where(X.shop > 0))
    rows = error_analysis(DummyRegressor(), split(X, X.shop + 0.5), ["x"]).slices.rows
    assert len(rows) == 5 and sum(row[1] for row in rows) == 40


def test_a_fitted_model_is_used_as_it_is_with_several_targets():
    X = np.arange(4.0)[:, None]
    model = DummyRegressor().fit(X, np.zeros((4, 2)))
    result = error_analysis(model, Split((X, np.ones((4, 2))), (X, np.c_[X, X])))
    assert result.worst_ids.tolist() == [3, 2, 1] and result.error == 14 / 8
    assert "<img" in result._repr_html_()
