"""scikit-learn estimators over the models of `nn`."""

try:
    import sklearn  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        'nn.estimators needs scikit-learn and SciPy. In a clone of autograd-lite: pip install ".[learn]"'
    ) from error

from .linear import LinearRegressor, LogisticClassifier
from .modules import ModuleClassifier, ModuleRegressor
from .networks import MLPClassifier, MLPRegressor
from .svm import SVMClassifier

__all__ = [
    "LinearRegressor",
    "LogisticClassifier",
    "MLPClassifier",
    "MLPRegressor",
    "ModuleClassifier",
    "ModuleRegressor",
    "SVMClassifier",
]
