"""The machine: LLVM turns text into code for this processor, and NumPy lends its inner loops."""

import ctypes
import functools
import os
import weakref
from typing import Any, NamedTuple

import llvmlite.binding as llvm
import numpy as np

from .types import DType

llvm.initialize_native_target()
llvm.initialize_native_asmprinter()
_CPU, _FEATURES = llvm.get_host_cpu_name(), llvm.get_host_cpu_features()
if hasattr(os, "register_at_fork"):  # wait for other threads to leave LLVM, or a child could never enter it
    _lock = llvm.ffi.lib._lock
    os.register_at_fork(before=_lock.__enter__, after_in_parent=_lock.__exit__, after_in_child=_lock.__exit__)


@functools.cache
def vector_bytes() -> int:
    return 64 if _FEATURES.get("avx512bw") else 32 if _FEATURES.get("avx2") else 16


def has_fma() -> bool:
    """Whether a * b + c is one instruction, which rounds once. On Arm it always is."""
    return bool(_FEATURES.get("fma", "avx" not in _FEATURES))


def vector_registers() -> int:
    return 32 if vector_bytes() == 64 or "avx" not in _FEATURES else 16  # only x86 has as few as 16


class Library:
    """Machine code for a module of LLVM IR. The code is freed with this object."""

    def __init__(self, source: str, inline: bool = False) -> None:
        width = 8 * vector_bytes()
        attributes = f'nounwind "prefer-vector-width"="{width}" "min-legal-vector-width"="{width}"'
        context = llvm.create_context()  # its own, as types and constants are freed only with their context
        module = llvm.parse_assembly(f"{source}\nattributes #0 = {{ {attributes} }}", context)
        module.verify()
        target = llvm.Target.from_triple(llvm.get_process_triple())
        machine = target.create_target_machine(_CPU, _FEATURES.flatten(), opt=1, jit=True)
        if inline:  # kernels are written out in their final form, and need no passes at all
            passes = llvm.create_new_module_pass_manager()
            passes.add_always_inliner_pass()
            passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
        self._engine = llvm.create_mcjit_compiler(module, machine)
        self._engine.finalize_object()
        # Left to itself, the garbage collector could free the context before the engine that lives in it.
        weakref.finalize(self, _close, self._engine, context).atexit = False

    def address(self, name: str) -> int:
        return self._engine.get_global_value_address(name)  # type: ignore[no-any-return]


def _close(*resources: Any) -> None:
    for resource in resources:
        resource.close()


def link(name: str, function: Any) -> None:
    """Let compiled code call a C function by name."""
    llvm.add_symbol(name, ctypes.cast(function, ctypes.c_void_p).value)


class InnerLoop(NamedTuple):
    name: str
    function: int
    data: int


class _UFunc(ctypes.Structure):
    """The start of PyUFuncObject, from NumPy's public header ufuncobject.h."""

    _fields_ = [
        ("head", ctypes.c_byte * object.__basicsize__),
        *[(name, ctypes.c_int) for name in ("nin", "nout", "nargs", "identity")],
        *[(name, ctypes.POINTER(ctypes.c_void_p)) for name in ("functions", "data")],
        ("ntypes", ctypes.c_int),
    ]


def inner_loop(function: np.ufunc, dtypes: tuple[DType, ...]) -> InnerLoop | None:
    """The C loop that NumPy itself runs for these types, so results match to the last bit."""
    fields = _UFunc.from_address(id(function))
    if (fields.nin, fields.nout, fields.ntypes) != (function.nin, function.nout, function.ntypes):
        raise RuntimeError(f"jit does not know the layout of ufuncs in NumPy {np.__version__}. Use NumPy 2.")
    signature = "".join(dtype.char for dtype in dtypes[:-1]) + "->" + dtypes[-1].char
    if signature not in function.types or not fields.functions[position := function.types.index(signature)]:
        return None
    return InnerLoop(
        function.__name__, fields.functions[position], (fields.data and fields.data[position]) or 0
    )
