"""Checking X, y and the rows' weights.

scikit-learn's checks take longer than a small fit or a prediction. So arrays that are plainly fine skip them,
and all else goes through them, to be converted or refused in scikit-learn's own words.
"""

import math
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from autograd_lite.extend import Array, refuse_text_columns


def rows_to_predict(estimator: Any, X: Any) -> Array:
    """X in float64, with the columns that the estimator was fitted on."""
    fitted = vars(estimator)
    if _is_plain(X, 2) and X.shape[1] == fitted.get("n_features_in_") and "feature_names_in_" not in fitted:
        return X.astype(float, copy=False)
    check_is_fitted(estimator)
    refuse_text_columns(X)
    return _tidy(validate_data(estimator, X, dtype=np.float64, accept_sparse="csr", reset=False))


def rows_to_fit(estimator: Any, X: Any, y: Any, **options: bool) -> tuple[Array, Array]:
    """X in float64 and y, as `validate_data` gives them with these options. It sets `n_features_in_`."""
    if _is_plain(X, 2) and _is_plain(y, 1) and len(X) == len(y):
        estimator.n_features_in_ = X.shape[1]
        return X.astype(float, copy=False), y
    refuse_text_columns(X)
    X, y = validate_data(estimator, X, y, dtype=np.float64, accept_sparse="csr", **options)
    if sparse.issparse(y):
        raise TypeError("Only X may be sparse, since the scores are dense anyway. Pass y.toarray().")
    return _tidy(X), y


def _tidy(X: Array) -> Array:
    """Sparse rows as a `csr_array` that holds each entry once. The user's matrix is left as it is."""
    if sparse.issparse(X):
        X = sparse.csr_array(X, copy=not X.has_canonical_format)
        X.sum_duplicates()
    return X


def check_labels(y: Array) -> None:
    """Raise if y is not classes, and warn if there are so many that it looks like a quantity."""
    if y.dtype.kind not in "biu" or 2 * (int(y.max()) - int(y.min()) + 1) > len(y):
        check_classification_targets(y)


def row_weights(sample_weight: Any, rows: int) -> Array:
    """A float64 weight for each row, none of them negative."""
    if sample_weight is None:
        return np.ones(rows)
    if np.isscalar(sample_weight):
        sample_weight = np.full(rows, sample_weight)
    weights = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, order="C", input_name="sample_weight"
    )
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight needs one number a row, shape {(rows,)}, not {weights.shape}.")
    if weights.min() < 0:
        raise ValueError(f"sample_weight cannot be negative, but holds {weights.min()}.")
    return weights


def _is_plain(array: Any, ndim: int) -> bool:
    """Whether this is a NumPy array of finite numbers, with `ndim` axes of which none is empty."""
    if type(array) is not np.ndarray or array.ndim != ndim or not array.size:
        return False
    if array.dtype.kind != "f":
        return array.dtype.kind in "biu"
    if not array.flags.forc:  # `ravel` would copy it
        return False
    entries = array.ravel("K")
    return math.isfinite(np.vdot(entries, entries))  # one quick pass, which any NaN or infinity spoils
