"""Which model to try first, from the numbers of rows and features."""

from dataclasses import dataclass
from typing import Any

from scipy import sparse
from sklearn.compose import TransformedTargetRegressor
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from ..estimators import LinearRegressor, LogisticClassifier, MLPClassifier, MLPRegressor, SVMClassifier
from .results import Result
from .splitting import Part, looks_like_classes
from .trials import one_line

MANY_ROWS, MANY_FEATURES = 50_000, 1000


@dataclass(repr=False, eq=False)
class Suggestion(Result):
    """An unfitted `.estimator`, its `.kind`, the `.reason` for it, and a `.grid` to give to `select`."""

    title = "Suggested model"

    kind: str
    estimator: Any
    grid: dict[str, list[Any]]
    reason: str

    def summary(self) -> list[str]:
        return [
            f"Try a {self.kind}: {one_line(self.estimator)}",
            self.reason,
            f"Choose its settings with select, from {self.grid}.",
        ]


def suggest_model(X: Any, y: Any, *, classification: bool | None = None) -> Suggestion:
    """A model to start with, and why. Nothing is fitted. `classification` overrules what y looks like."""
    X, y = Part.of(X, y)
    if len(X.shape) != 2:
        raise ValueError(f"X must have a row of features for each example, but its shape is {X.shape}.")
    rows, features = X.shape
    classes = looks_like_classes(y) if classification is None else classification
    size = f"With {rows:,} rows of {features:,} feature{'s' * (features != 1)}"
    strengths = [0.01, 0.1, 1, 10, 100]
    if sparse.issparse(X):
        # Standardising would make the rarest words count the most.
        model = (
            LogisticClassifier(standardize=False) if classes else LinearRegressor(lam=1, standardize=False)
        )
        reason = f"{size}, stored sparsely, a linear model is quick and keeps them sparse."
        return Suggestion("linear model", model, {"lam": strengths}, reason)
    if 2 * features >= rows or (features > MANY_FEATURES and rows <= MANY_ROWS):
        model = LogisticClassifier() if classes else LinearRegressor(lam=1)
        reason = f"{size}, there are too few rows for each feature to fit anything more flexible."
        return Suggestion("linear model", model, {"lam": strengths}, reason)
    if rows > MANY_ROWS:
        model = (MLPClassifier if classes else MLPRegressor)(epochs=30)
        reason = (
            f"{size}, a kernel's cost, which grows with the square of the rows, is too high. "
            "A network scales well, and so does a linear model with more features."
        )
        return Suggestion("network", model, {"hidden": [(30,), (100,), (100, 100)]}, reason)
    reason = f"{size}, there are enough rows to fit a curved function, and few enough for a kernel."
    if classes:
        sigmas = [round(factor * (features / 2) ** 0.5, 2) for factor in (0.3, 1, 3)]
        return Suggestion("Gaussian SVM", SVMClassifier(), {"C": strengths[1:], "sigma": sigmas}, reason)
    svr = SVR() if y.ndim == 1 else MultiOutputRegressor(SVR())
    model = TransformedTargetRegressor(make_pipeline(StandardScaler(), svr), transformer=StandardScaler())
    name = next(name for name in model.get_params() if name.endswith("__C"))
    return Suggestion("Gaussian SVM", model, {name: strengths[1:]}, reason)
