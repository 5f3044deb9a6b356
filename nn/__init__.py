"""Layers, losses, optimisers and ready-made models, all trained by `backward()`."""

from .layers import Linear, ReLU, Sequential, Sigmoid, Tanh
from .losses import cross_entropy, hinge_loss, l2_penalty, logistic_loss, mse_loss
from .models import MLP, SVM, LogisticRegression
from .module import Module, Parameter
from .optimizers import SGD, Adam, Optimizer

__all__ = [
    "MLP",
    "SGD",
    "SVM",
    "Adam",
    "Linear",
    "LogisticRegression",
    "Module",
    "Optimizer",
    "Parameter",
    "ReLU",
    "Sequential",
    "Sigmoid",
    "Tanh",
    "cross_entropy",
    "hinge_loss",
    "l2_penalty",
    "logistic_loss",
    "mse_loss",
]
