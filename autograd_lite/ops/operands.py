"""What we compute with: numbers, however people hold them. Anything else is refused here."""

from collections.abc import Callable
from numbers import Number
from typing import Any

import numpy as np

from ..core.op import CONVERT, NUMPY, Array, Operand
from .sparse import as_sparse

_READY = (Operand, float, int, np.inexact, complex)


def implements[F: Callable[..., Any]](*numpy_functions: Any) -> Callable[[F], F]:
    """Make the decorated function what these NumPy functions do to a Tensor."""

    def register(function: F) -> F:
        NUMPY.update(dict.fromkeys(numpy_functions, function))
        return function

    return register


def as_operand(x: Any) -> Array:
    """`x` as something to compute with: a list or a DataFrame becomes an array, and a number stays one."""
    if isinstance(x, _READY):  # a Python number is not wrapped, or float32 would turn into float64
        return x
    if isinstance(x, (list, tuple)) and holds_operand(x):
        return NUMPY[np.stack](x)
    given = x
    if type(x) is not np.ndarray:
        if hasattr(type(x), "dims") and isinstance(x.data, Operand):  # xarray wraps a Tensor as it is
            return x.data
        if hasattr(type(x), "tocsr"):
            return as_sparse(x)
        if hasattr(type(x), "filled") or hasattr(type(x), "getA"):
            raise TypeError(
                f"A {type(x).__name__} has arithmetic of its own, which would be lost here. "
                "Convert it to a plain ndarray, and apply any mask with np.where."
            )
        x = np.asarray(x)
    if x.dtype.kind == "O":  # such as a DataFrame with columns of floats and of bools
        items = x.ravel().tolist()
        x = (NUMPY[np.stack](items) if holds_operand(items) else np.array(items)).reshape(x.shape)
    if x.dtype.kind not in "biufc":
        refuse_text_columns(given)
        labels = " Number labels with np.unique(y, return_inverse=True)." * (x.dtype.kind in "UST")
        raise TypeError(
            f"Got data of type {x.dtype}: autograd-lite computes with numbers. Convert it to floats.{labels}"
        )
    return x


def refuse_text_columns(table: Any) -> None:
    """Name the first column of a DataFrame that holds anything but numbers, and say what to do with it."""
    if not hasattr(table, "select_dtypes"):
        return
    for name, column in table.select_dtypes(exclude=["number", "bool"]).items():
        for entry in column:
            if not isinstance(entry, (Number, np.bool_)):
                raise TypeError(
                    f"Column {name!r} holds {entry!r}, and autograd-lite computes with numbers. Encode "
                    "text with pandas.get_dummies(X), fill gaps with X.fillna(...), or drop the column."
                )


def _as_array(x: Any) -> Array:
    if type(x) is np.ndarray and x.dtype.kind in "biufc":
        return x
    return x if isinstance(x := as_operand(x), Operand) else np.asarray(x)


CONVERT["array"] = _as_array


def holds_operand(items: list[Any] | tuple[Any, ...]) -> bool:
    return any(isinstance(x, Operand) or (isinstance(x, (list, tuple)) and holds_operand(x)) for x in items)
