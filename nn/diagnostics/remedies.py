"""What to try next: a change of an estimator's own settings, or else another estimator."""

import inspect
import math
from collections.abc import Iterator, Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from .splitting import Split
from .suggesting import suggest_model
from .trials import classifies, one_line

_MOST_MONOMIALS = 2000  # a higher degree is not proposed beyond this many columns
_MOST_ENTRIES = 20_000_000  # nor polynomial terms beyond this many numbers in all rows
_MOST_KERNEL_ROWS = 5000  # beyond which trying an SVM would take longer than the rest of a diagnosis
# The factor that makes a model more flexible. Dividing by it makes the model simpler.
_SCALED = frozendict(lam=0.1, alpha=0.1, l2_regularization=0.1, C=10.0, sigma=1 / 3, gamma=10.0)
_COUNTED = frozendict(max_depth=3.0, max_leaf_nodes=3.0, n_neighbors=0.2, min_samples_leaf=0.1)
_LAYERS = ("hidden", "hidden_layer_sizes")
_KERNEL_OF = frozendict(sigma=("gaussian",), gamma=("rbf",), degree=("poly", "polynomial"))


class Remedy(NamedTuple):
    """One thing to try. `applied_to` makes the change, if it is one of settings or of the whole model."""

    advice: str
    settings: Mapping[str, Any] = frozendict()
    validation_error: float | None = None  # measured after the change
    replacement: Any = None  # an estimator to use instead

    def __str__(self) -> str:
        return self.advice

    def applied_to(self, estimator: Any) -> Any:
        """An unfitted copy of `estimator` with these settings, or of its replacement."""
        return clone(estimator if self.replacement is None else self.replacement).set_params(**self.settings)


def _settings(model: Any) -> Iterator[tuple[str, Any, str, Any]]:
    """Each setting in use, also inside a Pipeline: its full name, its owner, its own name and its value."""
    settings = model.get_params()
    for path, value in settings.items():
        step, _, name = path.rpartition("__")
        owner = settings[step] if step else model
        kernel = getattr(owner, "kernel", None)
        if kernel is None or name not in _KERNEL_OF or kernel in _KERNEL_OF[name]:
            yield path, owner, name, value


def _change(path: str, old: Any, new: Any, why: str) -> Remedy:
    new = float(f"{new:.3g}") if isinstance(new, float) else new
    return Remedy(f"Set {path}={new!r} (now {old!r}): {why}.", {path: new})


def changes_of_flexibility(model: Any, more: bool) -> list[Remedy]:
    """Settings of a fitted model that make it more flexible, or less."""
    why, changes = "a more flexible model" if more else "a simpler model", []
    for path, owner, name, old in _settings(model):
        if name in ("alpha", "C") and _has_C(owner):
            changes += _from_C_to_alpha(path, owner, more, why) if name == "C" else []
        else:
            others = _other_values(owner, name, old, more)
            changes += [_change(path, old, new, why) for new in others if new != old]
    return changes


def _has_C(owner: Any) -> bool:
    return isinstance(owner, LogisticRegression) and isinstance(getattr(owner, "C", None), Real)


def _from_C_to_alpha(path: str, owner: Any, more: bool, why: str) -> list[Remedy]:
    """scikit-learn deprecates C for alpha = 1 / C, and refuses a model that has both."""
    alpha, old, unset = path.removesuffix("C") + "alpha", 1 / owner.C, LogisticRegression().C
    values = [float(f"{new:.3g}") for new in _other_values(owner, "alpha", old, more) if new != old]
    return [
        Remedy(f"Set {alpha}={new!r} in place of {path}={owner.C!r}: {why}.", {alpha: new, path: unset})
        for new in values
    ]


def _other_values(owner: Any, name: str, value: Any, more: bool) -> list[Any]:
    power = 1 if more else -1
    if name in ("sigma", "gamma") and not isinstance(value, Real):  # chosen from the data by the fit
        value = getattr(owner, "sigma_", getattr(owner, "_gamma", None))
    if name == "alpha" and hasattr(owner, "loss") and hasattr(owner, "n_estimators"):
        return []  # in gradient boosting it is a quantile
    if name in _SCALED and isinstance(value, Real):
        if _SCALED[name] == 0.1 and not more and float(value) < 0.1:  # ten times nearly nothing is too little
            return [1.0, 10.0]
        near, far = (float(value) * _SCALED[name] ** (power * steps) for steps in (1, 2))
        is_still_crushing = more and (far < 0.5 if name == "C" else _SCALED[name] == 0.1 and far > 2)
        return [near, far, 1.0] if is_still_crushing else [near, far]
    if name in _COUNTED and isinstance(value, (int, np.integer)):
        return [max(2 if name == "max_leaf_nodes" else 1, round(value * _COUNTED[name] ** power))]
    if name == "max_depth" and value is None and not more:
        return [5]
    if name in _LAYERS:
        widths = np.atleast_1d(value).tolist()
        return [tuple(max(16, 2 * w) if more else max(1, w // 4) for w in widths) or (16,) * more]
    if name == "degree" and isinstance(value, (int, np.integer)):
        value, columns = int(value), getattr(owner, "n_features_in_", 1)
        if not more:
            return [max(1, value // 2)]
        is_kernel = hasattr(owner, "kernel")
        return [
            d for d in (value + 1, value + 2) if is_kernel or math.comb(columns + d, d) <= _MOST_MONOMIALS
        ]
    if name == "kernel" and isinstance(value, str) and value == "linear" and more:
        return ["gaussian" if hasattr(owner, "sigma") else "rbf"]
    return []


def changes_of_training(model: Any) -> list[Remedy]:
    """Settings that let the same model get nearer to its optimum: more steps, or the usual step size."""
    changes = []
    for path, owner, name, old in _settings(model):
        parameter = inspect.signature(type(owner)).parameters.get(name)
        usual: Any = parameter.default if parameter else 0
        if name in ("epochs", "max_iter") and isinstance(old, (int, np.integer)) and old > 0:
            taken = getattr(owner, "n_iter_", None)
            if taken is None or np.max(taken) >= old:  # or else the limit was not what stopped it
                enough = max(usual, 200) if isinstance(usual, int) and usual > 0 else 1000
                changes.append(_change(path, old, max(4 * int(old), enough), "train for longer"))
        is_rate = name in ("lr", "learning_rate_init") and isinstance(usual, float)
        if is_rate and not usual / 3 <= old <= usual * 10:
            changes.append(_change(path, old, usual, f"take {'larger' if old < usual else 'smaller'} steps"))
    return changes


def changes_of_features(model: Any, data: Split, more: bool) -> list[Remedy]:
    """The same model, with a step before it."""
    X = data.train.X
    if len(X.shape) != 2:
        return []
    rows, features = X.shape
    settings = {name: value for _, _, name, value in _settings(model)}
    changes = []
    if not sparse.issparse(X) and "with_std" not in settings and not settings.get("standardize"):
        advice = "Standardise the features: make_pipeline(StandardScaler(), model)."
        changes += [Remedy(advice, replacement=make_pipeline(StandardScaler(), clone(model)))]
    is_straight = not settings.keys() & {"degree", "kernel", *_LAYERS, *_COUNTED}
    if more and is_straight and math.comb(features + 2, 2) <= min(_MOST_MONOMIALS, _MOST_ENTRIES / rows):
        advice = "Add polynomial terms: make_pipeline(PolynomialFeatures(2), model)."
        changes += [Remedy(advice, replacement=make_pipeline(PolynomialFeatures(2), clone(model)))]
    return changes


def changes_of_kind(model: Any, data: Split) -> list[Remedy]:
    """The model that suits the data's size, unless this already is one, or it would take long to try."""
    if len(data.train.X.shape) != 2:
        return []
    other = suggest_model(*data.train, classification=classifies(model, data))
    is_linear = hasattr(model[-1] if isinstance(model, Pipeline) else model, "coef_")
    has_kernel = any(name == "kernel" for _, _, name, _ in _settings(model))
    is_worth_trying = {
        "linear model": not is_linear,
        "Gaussian SVM": not has_kernel and len(data.train) <= _MOST_KERNEL_ROWS,
        "network": False,  # suggested only for a great many rows
    }
    advice = f"Use a {other.kind} instead: {one_line(other.estimator)}."
    return [Remedy(advice, replacement=other.estimator)] if is_worth_trying[other.kind] else []
