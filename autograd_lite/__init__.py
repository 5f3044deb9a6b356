"""autograd-lite: a tiny reverse-mode autodiff engine for NumPy code."""

import os

from .anomaly import AnomalyError, detect_anomaly
from .checking import gradcheck
from .flattening import flatten
from .modes import no_grad
from .op import Op, as_array
from .ops.activations import log_softmax, logsumexp, relu, sigmoid, softmax, softplus
from .ops.constants import require
from .primitives import primitive
from .tensor import Tensor
from .transforms import grad, hessian, hvp, jacobian, jvp, value_and_grad, vjp
from .value import Value
lazy from . import nn, viz  # type: ignore[attr-defined]  # noqa: F401
lazy from .compiler import JitError, jit

__version__ = "0.1.0"
__all__ = [
    "AnomalyError",
    "JitError",
    "Op",
    "Tensor",
    "Value",
    "as_array",
    "detect_anomaly",
    "flatten",
    "grad",
    "gradcheck",
    "hessian",
    "hvp",
    "jacobian",
    "jit",
    "jvp",
    "log_softmax",
    "logsumexp",
    "no_grad",
    "primitive",
    "relu",
    "require",
    "sigmoid",
    "softmax",
    "softplus",
    "value_and_grad",
    "vjp",
]

# In a checkout, nn/ and viz/ lie beside this folder. Installed, they lie inside it.
_root = os.path.dirname(os.path.dirname(__file__))
if os.path.exists(os.path.join(_root, "pyproject.toml")):
    __path__.append(_root)
