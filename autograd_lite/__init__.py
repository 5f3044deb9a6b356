"""autograd-lite: a tiny reverse-mode autodiff engine for NumPy code."""

import os
from importlib import import_module

from .checks.anomaly import AnomalyError, detect_anomaly
from .checks.gradcheck import gradcheck
from .core.op import Op, as_array
from .core.tensor import Tensor
from .core.value import Value
from .ops.activations import log_softmax, logsumexp, relu, sigmoid, softmax, softplus
from .ops.constants import require
from .random import default_rng
from .transforms.checkpoint import checkpoint
from .transforms.derivatives import grad, hessian, hvp, jacobian, jvp, value_and_grad, vjp
from .transforms.flattening import flatten
from .transforms.no_grad import no_grad
from .transforms.primitives import primitive
from .transforms.scan import scan
from .transforms.vmap import vmap
lazy from . import nn, viz  # type: ignore[attr-defined, unused-ignore]  # noqa: F401
lazy from .compiler import JitError, jit

__version__ = "0.1.0"
__all__ = [
    "AnomalyError",
    "JitError",
    "Op",
    "Tensor",
    "Value",
    "as_array",
    "checkpoint",
    "default_rng",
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
    "scan",
    "sigmoid",
    "softmax",
    "softplus",
    "value_and_grad",
    "vjp",
    "vmap",
]

# These are imported for their effect, so they must load even under `python -X lazy_imports=all`.
for _part in (".arrays", ".transforms.masks", ".moved"):
    import_module(_part, __name__)

# In a checkout, nn/ and viz/ lie beside this folder. Installed, they lie inside it.
_root = os.path.dirname(os.path.dirname(__file__))
if os.path.exists(os.path.join(_root, "pyproject.toml")):
    __path__.append(_root)
