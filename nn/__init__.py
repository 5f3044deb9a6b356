"""Layers, losses, optimisers and ready-made models, all trained by `backward()`."""

import importlib
from types import ModuleType

from .layers import Linear, ReLU, Sequential, Sigmoid, Tanh
from .losses import cross_entropy, hinge_loss, l2_penalty, logistic_loss, mse_loss
from .models import MLP, SVM, LogisticRegression
from .module import Module, Parameter
from .optimizers import SGD, Adam, AdamW, Optimizer, clip_grad_norm

__all__ = [
    "MLP",
    "SGD",
    "SVM",
    "Adam",
    "AdamW",
    "Linear",
    "LogisticRegression",
    "Module",
    "Optimizer",
    "Parameter",
    "ReLU",
    "Sequential",
    "Sigmoid",
    "Tanh",
    "clip_grad_norm",
    "cross_entropy",
    "hinge_loss",
    "l2_penalty",
    "logistic_loss",
    "mse_loss",
]


def __getattr__(name: str) -> ModuleType:
    """Load `estimators`, and with it scikit-learn, on first use."""
    if name == "estimators":
        return importlib.import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
