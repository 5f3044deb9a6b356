"""Calls to LAPACK, whose addresses SciPy publishes. It takes each argument by reference."""

import ctypes
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .assembly import Assembly, Vector


class Operand(NamedTuple):
    number: int


class Routine(NamedTuple):
    name: str
    address: int
    arguments: tuple[Operand | int | str, ...]


def routine(name: str, *arguments: Operand | int | str) -> Routine:
    """Raises ImportError without SciPy, which is optional."""
    from scipy.linalg import cython_lapack

    capsule = ctypes.py_object(cython_lapack.__pyx_capi__[name])
    name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
    address_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    signature = name_of(capsule)
    if b"int *" not in signature:
        raise ImportError("This SciPy has LAPACK with 64-bit integers.")
    return Routine(
        name, address_of(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, signature), arguments
    )


def caller(code: Assembly, called: Routine) -> Callable[[list[str]], None]:
    """Put each setting in memory. The result writes a call, given the pointers of the step's operands."""
    settings = {}
    for i, x in enumerate(called.arguments):
        if not isinstance(x, Operand):
            number, dtype = (ord(x), "u1") if isinstance(x, str) else (x, "i4")
            settings[i] = code.room(4)
            code.store(Vector.of(number, np.dtype(dtype), 1), settings[i], 1, 1)

    def call(pointers: list[str]) -> None:
        function = code.emit(f"inttoptr i64 {called.address} to ptr")
        places = [
            pointers[x.number] if isinstance(x, Operand) else settings[i]
            for i, x in enumerate(called.arguments)
        ]
        code.lines.append(f"call void {function}({', '.join(f'ptr {x}' for x in places)})")

    return call
