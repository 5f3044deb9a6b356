"""Whose an object is (a library's, ours or the user's), and what lies inside it."""

import functools
import sys
import types
from collections.abc import Set
from typing import Any

import numpy as np

from ...arrays import tree
from ...core.tensor import Tensor

_LIBRARIES = frozenset(
    {"autograd_lite", "numpy", "scipy", "pandas", "xarray", "sklearn", "matplotlib", "tqdm", "pytest"}
)
_IMMUTABLE_TYPE = 1 << 8  # Py_TPFLAGS_IMMUTABLETYPE
_STANDARD = sys.base_prefix, sys.base_exec_prefix  # where the standard library lies


def parts_of(x: Any) -> tuple[Any, ...] | None:
    """What is inside a wrapper that cannot itself change."""
    if isinstance(x, (types.MethodType, types.BuiltinMethodType, types.MethodWrapperType)):
        return x.__self__, getattr(x, "__func__", None)
    if isinstance(x, functools.partial):
        return x.func, x.args, x.keywords
    if isinstance(x, property):
        return x.fget, x.fset
    if isinstance(x, (functools.cached_property, functools.partialmethod)):
        return (x.func,)
    if isinstance(x, (staticmethod, classmethod)):
        return (x.__func__,)
    if type(x).__module__ == "autograd_lite.compiler.function":
        return (x.function,)
    if isinstance(x, np.ufunc):
        return ()
    if is_library(type(x)) and hasattr(x, "__wrapped__"):  # such as np.sum, or a function under lru_cache
        return (x.__wrapped__,)
    return None


def package_of(x: Any) -> str:
    if isinstance(x, types.FunctionType):
        name = x.__globals__.get("__name__")  # not `__module__`, which functools.wraps rewrites
    else:
        name = x.__name__ if isinstance(x, types.ModuleType) else getattr(x, "__module__", None)
    return str(name).partition(".")[0]


def is_library(x: Any) -> bool:
    """Whether `x` comes from a package that is taken not to change."""
    return not is_ours(x) and is_library_named(package_of(x))


def is_library_named(package: str) -> bool:
    """A user's own `code.py` is none."""
    if package not in sys.stdlib_module_names:
        return package in _LIBRARIES
    file = getattr(sys.modules.get(package), "__file__", None)
    return file is None or file.startswith(_STANDARD)


def is_installed(file: str) -> bool:
    return "site-packages" in file or "dist-packages" in file


def native_class(kind: type) -> type:
    """The nearest base that is written in C, and so may hold state that no attribute shows."""
    return next(base for base in kind.__mro__ if base.__flags__ & _IMMUTABLE_TYPE)


def is_ours(x: Any) -> bool:
    return package_of(x) == "autograd_lite"


def holds_parameters(x: Any) -> bool:
    """Whether a Module's search for parameters could find one in `x`. A history of losses holds none."""
    inside = tree.walk([("", x)], lambda x: enumerate(x) if isinstance(x, Set) else tree.members(x))
    return any(_may_be_parameter(item) for _, item in inside)


def _may_be_parameter(x: Any) -> bool:
    if isinstance(x, Tensor):
        return x.is_leaf and (x.requires_grad or type(x) is not Tensor)
    return tree.is_record(x) or any(map(is_ours, type(x).__mro__))


def nested_code(code: types.CodeType) -> list[types.CodeType]:
    """`code` and all that is defined in it, except for annotations, which a call does not evaluate."""
    inner = [x for x in code.co_consts if isinstance(x, types.CodeType) and x.co_name != "__annotate__"]
    return [code, *(*nested_code(x) for x in inner)]
