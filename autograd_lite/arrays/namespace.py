"""Getting a Tensor through SciPy's array API mode, which the variable SCIPY_ARRAY_API turns on.

In that mode most of scipy.special's ufuncs are wrappers. They ask each argument which library it belongs to,
and convert one that does not answer. If all answer "NumPy", the ufunc itself is called, and it finds us.
"""

import os
from collections.abc import Callable
from importlib import import_module
from typing import Any

from ..core.op import Operand
from .extending import extends


@extends(Operand)
class Namespace(Operand):
    @property
    def __array_namespace__(self) -> Callable[..., Any]:
        if not os.environ.get("SCIPY_ARRAY_API"):  # other libraries look for this too, and do well without
            raise AttributeError("__array_namespace__ exists only if SCIPY_ARRAY_API is set.")
        # It must be the very module that SciPy takes for an ndarray, or the two could not be mixed.
        return lambda api_version=None: import_module("scipy._lib._array_api").array_namespace(0.0)
