"""A step that has no native form, which the native loop hands back to Python."""

import ctypes
from typing import Any

import numpy as np

from ...core.buffer import read
from ...core.op import Array
from ..capture.tape import PYTHON_NUMBERS, Var
from ..capture.traced import JitError
from ..native import runtime
from ..native.steps import Access, Step


class Host:
    """Called with the address of the step's operands. It runs the operation on views of them."""

    def __init__(self, step: Step) -> None:
        self._call, self._wanted = step.detail
        variables = [x for x in self._call.inputs if type(x) is Var]
        self._operands = list(
            zip(step.reads + step.writes, variables + [self._call.results[i] for i in self._wanted])
        )
        self._table = ctypes.c_int64 * (len(self._operands) + 1)
        self._addresses: list[int] = []
        self._views: list[Array] = []

    def __call__(self, operands: int) -> int:
        if (addresses := self._table.from_address(operands)[1:]) != self._addresses:
            self._views = [_view(address, *each) for address, each in zip(addresses, self._operands)]
            self._addresses = addresses
        op, views = self._call.op, iter(self._views)

        def value(var: Var) -> Any:  # a user's function may keep or change what it is given
            return var.from_array(next(views) if op.is_built_in else next(views).copy())

        results = op.forward(*[value(x) if type(x) is Var else x for x in self._call.inputs])
        for i, place in zip(self._wanted, views):
            result = np.asarray(read(results[i] if type(results) is tuple else results))
            if result.shape != place.shape or result.dtype != place.dtype:
                if self._call.results[i].kind in PYTHON_NUMBERS:  # such as an int beyond 64 bits
                    return runtime.CHECK_FAILED
                raise JitError(
                    f"{op.name} gave {result.dtype} of shape {result.shape}, unlike on the first call, and "
                    "jit needs fixed shapes and types. Call it outside the compiled function."
                )
            place[...] = result
        return runtime.DONE


def _view(address: int, access: Access, var: Var) -> Array:
    size = access.buffer.dtype.itemsize
    strides = [n * size for n in access.strides[: len(var.shape)]]  # a complex entry spans one more axis
    whole = (ctypes.c_char * (access.buffer.size * size)).from_address(address - access.start * size)
    return np.ndarray(var.shape, var.dtype, whole, access.start * size, strides)
