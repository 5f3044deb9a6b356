"""How a call to `np.*` finds our version of the function, and what happens if there is none."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from ..core.op import NUMPY, Operand, operand
from .extending import extends

_OUT = "{}(out=...), as in `ndarray += tensor` (write `a = a + tensor`, or start from np.zeros_like(tensor)),"


@extends(Operand)
class Dispatch(Operand):
    __pandas_priority__ = 5000  # above a DataFrame's, so that pandas leaves `frame * tensor` to us

    def _unsupported(self, what: str, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        raise TypeError(
            f"{what} is not supported: autograd-lite has no rule for it. Write it with the functions in "
            "docs/numpy.md, or give it a rule with al.primitive."
        )

    def _unusual_ufunc(self, ufunc: np.ufunc, method: str, inputs: Any, options: Any) -> Any:
        if "out" in options:
            return self._unsupported(_OUT.format(ufunc.__name__), getattr(ufunc, method), inputs, options)
        is_plain_call = method == "__call__" and not options  # of one of SciPy's, which are known by name
        if ours := NUMPY.get(ufunc.__name__ if is_plain_call else (ufunc, method)):
            return ours(*(inputs if method == "at" else map(operand, inputs)), **options)  # it takes an index
        name = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
        what = f"{name}({', '.join(f'{key}=' for key in options)})"
        return self._unsupported(what, getattr(ufunc, method), inputs, options)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        ours = NUMPY.get(function)
        if ours is None:
            return self._unsupported(f"{function.__module__}.{function.__name__}", function, args, kwargs)
        if kwargs.pop("out", None) is not None:
            raise TypeError(f"{function.__name__}(out=...) is not supported. Assign its result instead.")
        try:
            return ours(*args, **kwargs)
        except TypeError:
            if not (extra := _extra_arguments(function, ours, args, kwargs)):
                raise
        return self._unsupported(
            f"{function.__module__}.{function.__name__}({extra})", function, args, kwargs
        )


def _extra_arguments(theirs: Any, ours: Any, args: Any, kwargs: dict[str, Any]) -> str:
    """The arguments in a call of NumPy's function that our version does not take."""
    known = inspect.signature(ours).parameters
    if any(p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in known.values()):
        return ""
    positions = sum(p.kind is not p.KEYWORD_ONLY for p in known.values())
    surplus = list(inspect.signature(theirs).parameters)[positions : len(args)] if args[positions:] else []
    return ", ".join(
        [f"{name} by position" for name in surplus] + [f"{k}=" for k in kwargs if k not in known]
    )
