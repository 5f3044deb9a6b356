"""`np.array([dx, dy])`: NumPy never hands this call over, but it can be led to make an array of objects.

Its entries are then the Tensors themselves. NumPy computes with them one by one, until an operation of ours
meets the array and stacks them.
"""

import sys
import weakref
from collections.abc import Callable
from types import FrameType
from typing import Any

import numpy as np

from ..core.op import Array, Operand, as_array
from ..ops.operands import holds_operand

SPARSE_PRODUCT = "_matmul_dispatch"  # the method behind `A @ x` in scipy.sparse
# These want floats. Given objects they would fail far from the cause, so they get our refusal instead.
_NEED_NUMBERS = frozenset({"autograd_lite", "scipy", "sklearn", "pandas", "xarray", "matplotlib"})
# Arrays with no axes that lie in a box. NumPy would have copied them, so a write must not show there.
_BOXED: weakref.WeakValueDictionary[int, Operand] = weakref.WeakValueDictionary()


def box(x: Any) -> Array:
    """An array with no axes that holds `x` as an object."""
    array = np.empty((), object)
    array[()] = x
    return array


def unboxed(x: Any) -> Any:
    """An object array of Operands as a single one. Anything else stays as it is."""
    is_boxes = type(x) is np.ndarray and x.dtype.kind == "O" and holds_operand(x.ravel().tolist())
    return as_array(x) if is_boxes else x


def _asker() -> tuple[str, str]:
    """The module and the function that have called NumPy, which is now asking for `__array__`."""
    frame: FrameType | None = sys._getframe(2)
    while frame is not None:
        module, function = str(frame.f_globals.get("__name__")), frame.f_code.co_name
        if function != "__array__" and module.partition(".")[0] != "numpy":
            return module, function
        frame = frame.f_back
    return "", ""


def is_sparse_product(x: Operand) -> bool:
    """Whether SciPy is asking in `A @ x`. It takes a box as the sign to leave the product to `x`."""
    if "scipy.sparse" not in sys.modules or not x.shape:
        return False
    module, function = _asker()
    return function == SPARSE_PRODUCT and module.startswith("scipy.sparse")


def fits_in_box(x: Operand, dtype: Any) -> bool:
    """Only a single float does: a whole array would become a slow one with a node for each entry."""
    if x.shape or x.dtype.kind not in "fc" or x._link or (dtype is not None and np.dtype(dtype).kind != "O"):
        return False
    return _asker()[0].partition(".")[0] not in _NEED_NUMBERS


def freeze(x: Operand) -> None:
    _BOXED[id(x)] = x


def check_not_frozen(x: Operand) -> None:
    if id(x) in _BOXED:
        refuse_write()


def refuse_write(*_: Any) -> None:
    raise TypeError(
        "np.array([...]) holds this very number and not a copy, so it cannot be changed in place. "
        "Write `x = x + v` in place of `x += v`, or build the array with np.stack."
    )


def _method(ufunc: np.ufunc) -> Callable[..., Array]:
    def method(self: Operand, *others: Any) -> Array:
        return ufunc(self, *others)

    method.__doc__ = f"The same as `{ufunc.__name__}(self, ...)`."
    return method


# On an array of objects, `np.tan` calls the method `tan` of each. methods.py has the commonest.
for _ufunc in (
    *(np.tan, np.arcsin, np.arccos, np.arctan, np.sinh, np.cosh, np.arcsinh, np.arccosh, np.arctanh),
    *(np.exp2, np.expm1, np.log2, np.log10, np.log1p, np.cbrt, np.fabs, np.rint),
    *(np.degrees, np.radians, np.rad2deg, np.deg2rad, np.arctan2, np.hypot, np.fmod),
):
    setattr(Operand, _ufunc.__name__, _method(_ufunc))
