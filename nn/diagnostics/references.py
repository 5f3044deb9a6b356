"""What error can be reached, when the user does not say: the best of a few standard models."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.feature_selection import SelectFromModel
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LassoCV, LogisticRegression, RidgeCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from autograd_lite.extend import Array

from ..estimators import LinearRegressor
from .remedies import Remedy
from .results import cell
from .splitting import Split
from .trials import Job, Trial, run_trials, seeded

_MOST_ROWS_A_TREE = 10_000
_MOST_SPARSE_FEATURES = 5000  # beyond which a forest takes minutes
_BEST_FEATURES = (2, 6)


def _references(data: Split, classification: bool) -> dict[str, Any]:
    rows, scaler = len(data.train), StandardScaler(with_mean=not sparse.issparse(data.train.X))
    ridge = RidgeCV(np.logspace(-6, 3, 10))
    linear = LogisticRegression(alpha=1 / 30, max_iter=300) if classification else ridge
    forest = (ExtraTreesClassifier if classification else ExtraTreesRegressor)(
        40, min_samples_leaf=2, max_features=0.5, bootstrap=True, max_samples=min(rows, _MOST_ROWS_A_TREE)
    )
    features = data.train.X.shape[-1] if data.train.X.ndim > 1 else 100  # text, a row a string

    def kernel(columns: int, width: float, *steps: Any) -> Pipeline:
        landmarks = Nystroem(gamma=1 / (width * columns), n_components=min(rows, 200))
        return make_pipeline(scaler, *steps, landmarks, linear)

    # RidgeCV would form a dense matrix of rows by rows from wide sparse ones.
    regression = LinearRegressor(1.0) if sparse.issparse(data.train.X) else ridge
    models = {
        "a linear model": make_pipeline(scaler, LogisticRegression() if classification else regression),
        "a forest": forest,
        "a narrow Gaussian kernel model": kernel(features, 1),
        "a wide Gaussian kernel model": kernel(features, 10),
    }
    if sparse.issparse(data.train.X) and features > _MOST_SPARSE_FEATURES:
        return {name: model for name, model in models.items() if model is not forest}
    for count in _BEST_FEATURES:
        if count < features:  # features that say nothing blur a kernel's distances
            best = SelectFromModel(forest, threshold=-np.inf, max_features=count)
            models[f"a Gaussian kernel model of {count} features"] = kernel(count, 1, best)
    if not classification:
        models["a sparse linear model"] = make_pipeline(scaler, LassoCV(cv=3, eps=0.01))
    return models


def reachable_losses(
    fit: Trial, data: Split, classification: bool, options: Any
) -> tuple[Array, str, Remedy | None]:
    """The best validation losses found, even by `fit`, a sentence that says so, and how to get them."""
    models = _references(data, classification)
    trials = run_trials([Job(model) for model in models.values()], data, keep_models=False, **options)
    if all(trial.failure for trial in trials) and isinstance(fit.model, Pipeline):
        # Text, categories or missing values, which only the user's own steps turn into numbers.
        models = {name: make_pipeline(clone(fit.model[:-1]), model) for name, model in models.items()}
        trials = run_trials([Job(model) for model in models.values()], data, keep_models=False, **options)
    fitted = {name: trial for name, trial in zip(models, trials) if not trial.failure}
    if not fitted:
        assumption = (
            "No target_error was given and no standard model takes this data, so the training error is "
            "assumed to be the best possible. High bias cannot show: give a target_error."
        )
        return np.full(len(data.validation), fit.train_error), assumption, None
    name, best = min({"this model": fit, **fitted}.items(), key=lambda item: item[1].validation_error)
    assumption = (
        f"No target_error was given, so {cell(best.validation_error)} is assumed: the validation error of "
        f"{name}, the best of {len(fitted) + 1} models tried. If less is possible, give it as target_error."
    )
    advice = f"Use {name} instead, which set the target. This remedy's applied_to(model) builds it."
    switch = None if best is fit else Remedy(advice, replacement=seeded(models[name]))
    return best.validation_losses, assumption, switch
