"""A pickle names the module of each class. These names lead those of version 0.1.0 to today's modules."""

import sys
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

_MOVED = {
    "tensor": "core.tensor",
    "value": "core.value",
    "op": "core.op",
    "nn.module": "nn.modules.module",
    "nn.kernels": "nn.models.kernels",
    "nn.history": "nn.training.history",
    **{f"nn.{name}": f"nn.layers.{name}" for name in ("convolution", "dropout", "gelu", "normalization")},
}


def _find(module: str, name: str) -> Any:
    if name.startswith("__"):  # tools that look through all modules ask for these
        raise AttributeError(name)
    return getattr(import_module(f"autograd_lite.{module}"), name)


for _old, _new in _MOVED.items():
    sys.modules[f"autograd_lite.{_old}"] = _alias = ModuleType(f"autograd_lite.{_old}")
    vars(_alias)["__getattr__"] = partial(_find, _new)
