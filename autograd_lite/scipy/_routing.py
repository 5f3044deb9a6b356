"""Which calls are ours, and which go to SciPy unchanged."""

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from ..core.op import Array, Operand, as_array
from ..ops.activations import as_floats


def has_operand(x: Any) -> bool:
    """Whether `x` is, or holds, a Tensor or anything else that stands for an array."""
    if isinstance(x, Operand):
        return True
    if isinstance(x, np.ndarray):
        return x.dtype == object and any(map(has_operand, x.flat))
    return isinstance(x, (list, tuple)) and any(map(has_operand, x))


def or_scipys[**P](module: ModuleType) -> Callable[[Callable[P, Any]], Callable[P, Any]]:
    """Leave a call with only plain arguments to the function of the same name in `module`."""

    def decorate(ours: Callable[P, Any]) -> Callable[P, Any]:
        theirs = getattr(module, ours.__name__)

        @functools.wraps(ours)
        def route(*args: P.args, **kwargs: P.kwargs) -> Any:
            return (ours if has_operand([*args, *kwargs.values()]) else theirs)(*args, **kwargs)

        return route

    return decorate


def passing_on(module: ModuleType) -> Callable[[str], Any]:
    """A module's `__getattr__`, which finds in `module` the public names that it lacks."""

    def find(name: str) -> Any:
        if name.startswith("_"):  # with SciPy's `__path__`, imports would look in SciPy's folders
            raise AttributeError(f"Only the public names of {module.__name__} are passed on, not {name!r}.")
        return getattr(module, name)

    return find


def real(x: Any, function: str) -> Array:
    """`x` as an array of real floats."""
    if (x := as_array(x)).dtype.kind == "c":
        raise TypeError(
            f"{function} is differentiated only for real numbers, and this holds {x.dtype}. "
            "Write the problem in its real and imaginary parts."
        )
    return as_floats(x)
