"""Layers, losses, optimisers and ready-made models, all trained by `backward()`."""

from typing import Never

from . import init
from .checkpoints import load, save
from .layers.attention import MultiheadAttention, scaled_dot_product_attention
from .layers.basic import Embedding, Flatten, Linear, ReLU, Sequential, Sigmoid, Tanh
from .layers.convolution import AvgPool2d, Conv1d, Conv2d, MaxPool2d
from .layers.dropout import Dropout
from .layers.gelu import GELU, gelu
from .layers.normalization import BatchNorm1d, BatchNorm2d, LayerNorm, RMSNorm
from .layers.recurrent import GRU, LSTM, RNN
from .layers.transformer import TransformerEncoderLayer
from .losses import cross_entropy, hinge_loss, l2_penalty, logistic_loss, mse_loss
from .models.classic import MLP, SVM, LogisticRegression
from .models.kernels import KernelSVM
from .modules.functional import functional_call
from .modules.module import Module, Parameter
from .optimizers import SGD, Adam, AdamW, Optimizer, clip_grad_norm
from .training.fitting import DivergenceError, fit
from .training.history import History
from .training.objectives import Objective, objective
from .training.schedules import cosine_schedule, step_schedule

# These load scikit-learn, which is optional and slow to import.
lazy from . import diagnostics as diagnostics
lazy from . import estimators as estimators

__all__ = [
    "GELU",
    "GRU",
    "LSTM",
    "MLP",
    "RNN",
    "SGD",
    "SVM",
    "Adam",
    "AdamW",
    "AvgPool2d",
    "BatchNorm1d",
    "BatchNorm2d",
    "Conv1d",
    "Conv2d",
    "DivergenceError",
    "Dropout",
    "Embedding",
    "Flatten",
    "History",
    "KernelSVM",
    "LayerNorm",
    "Linear",
    "LogisticRegression",
    "MaxPool2d",
    "Module",
    "MultiheadAttention",
    "Objective",
    "Optimizer",
    "Parameter",
    "RMSNorm",
    "ReLU",
    "Sequential",
    "Sigmoid",
    "Tanh",
    "TransformerEncoderLayer",
    "clip_grad_norm",
    "cosine_schedule",
    "cross_entropy",
    "fit",
    "functional_call",
    "gelu",
    "hinge_loss",
    "init",
    "l2_penalty",
    "load",
    "logistic_loss",
    "mse_loss",
    "objective",
    "save",
    "scaled_dot_product_attention",
    "step_schedule",
]
# What PyTorch's users reach for, and how it is written here.
_SPELLINGS = frozendict(
    {
        "CrossEntropyLoss": "the function nn.cross_entropy(scores, labels)",
        "BCEWithLogitsLoss": "the function nn.logistic_loss(scores, targets)",
        "MSELoss": "the function nn.mse_loss(scores, targets)",
        "Softmax": "the function al.softmax, which Sequential takes as a layer",
        "ModuleList": "a plain list: a Module finds the layers in it",
        "ModuleDict": "a plain dict: a Module finds the layers in it",
        "TransformerEncoder": "a list of nn.TransformerEncoderLayer, and call each in turn",
        "functional": "al.relu, al.softmax, np.tanh, nn.cross_entropy and the like",
    }
)


def __dir__() -> list[str]:
    """Without the lazy names, as `help` would load them, and fail if scikit-learn is missing."""
    return [name for name in globals() if name not in ("diagnostics", "estimators")]


def __getattr__(name: str) -> Never:
    advice = f". Use {_SPELLINGS[name]}." if name in _SPELLINGS else ""
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}{advice}")
