"""A program: steps as a table of native calls, with the memory that they work in."""

from __future__ import annotations

import functools
import threading
import weakref
from collections.abc import Callable
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from ..op import Array
from . import memory, native, runtime
from .emit import Kernel, kernel_of
from .fuse import Fusion
from .ir import DType, Shape
from .lower import HostCall, Lowering
from .record import Instruction
from .steps import Access, Buffer, Step
from .traced import PYTHON_NUMBERS, JitError, Var

_C_ORDER, _OWNS_DATA, _ALIGNED, _WRITEABLE = 0x1, 0x4, 0x100, 0x400  # NumPy's array flags
_LONG = 100_000  # entries of work that are worth releasing the GIL for


class Slot(NamedTuple):
    """One of the arrays that a program is handed on each call."""

    shape: Shape
    dtype: DType
    read: Var | None = None  # what it holds before the call
    written: Var | None = None  # and after; only its owner may then hold it


class Program:
    """`run(arrays)` takes a list with an array for each slot, and returns a status from runtime.py."""

    def __init__(self, slots: list[Slot], tape: list[Instruction]) -> None:
        self.slots = [slot._replace(read=None, written=None) for slot in slots]
        self.steps = _plan(slots, tape)
        self._tables: list[Array] = []
        temporaries = [[x.buffer for x in s.reads + s.writes if x.buffer.is_temporary] for s in self.steps]
        self.bytes = memory.allocate(temporaries)
        spare = np.empty(self.bytes + memory.ALIGNMENT, np.uint8)
        self._memory = spare[-spare.ctypes.data % memory.ALIGNMENT :]
        self._start = self._memory.ctypes.data
        kernels = {step: kernel_of(step) for step in self.steps if step.kind != "host"}
        self._code = _compile(set(kernels.values()))
        self.kernel_count = len(self._code)
        self._address = {step: self._code[kernel].address for step, kernel in kernels.items()}

        # The first stretch also binds the arrays, so it is there even if Python comes first.
        header = [len(slots), self._table([x for slot in slots for x in _specify(slot)])]
        header.append(self._table([0] * (len(slots) + 1)))
        groups = [list(group) for _, group in groupby(self.steps, lambda step: step.kind == "host" and step)]
        self._parts: list[Callable[[list[Array]], int]] = []
        for group in groups if groups and groups[0][0].kind != "host" else [[], *groups]:
            if group and group[0].kind == "host":
                self._parts.append(functools.partial(_call_host, group[0], self._memory))
            else:
                is_long = sum(step.size // (16 if step.kind == "matmul" else 1) for step in group) > _LONG
                stretch = self._table([*header, is_long, 1, 1, 0, self._calls(group)])
                self._parts.append(functools.partial(runtime.run, stretch))
                header[0] = 0
        self.run = self._parts[0] if len(self._parts) == 1 else functools.partial(_run_all, self._parts)

    def _table(self, words: list[int]) -> int:
        self._tables.append(np.array(words, np.int64))
        return self._tables[-1].ctypes.data  # type: ignore[no-any-return]

    def _calls(self, steps: list[Step]) -> int:
        words: list[int] = []
        for step in steps:
            words += self._address[step], len(step.reads) + len(step.writes)
            for buffer, start, _ in step.reads + step.writes:
                offset = start * buffer.dtype.itemsize
                if buffer.slot is not None:
                    words += buffer.slot + 1, offset, 0, 0
                elif buffer.constant is not None:
                    words += 0, buffer.constant.ctypes.data + offset, 0, 0
                else:
                    words += 0, self._start + buffer.offset + offset, 0, 0
        return self._table([*words, 0])


def _plan(slots: list[Slot], tape: list[Instruction]) -> list[Step]:
    reads = {number: slot.read for number, slot in enumerate(slots) if slot.read}
    writes = {number: slot.written for number, slot in enumerate(slots) if slot.written}
    build = Lowering(list(reads.values()), tape)
    fusion = Fusion(build.inputs, [build.expr(var) for var in writes.values()], build.checks)
    homes = dict(zip(reads, fusion.inputs))
    for number, buffer in homes.items():
        buffer.slot = number
    steps = memory.drop_copies(fusion.steps, set(fusion.outputs))
    updates = [
        (new, homes.get(i) or Buffer(new.size, new.dtype, slot=i)) for i, new in zip(writes, fusion.outputs)
    ]
    memory.write_state(steps, updates)
    memory.reuse_inputs(steps)
    return steps


def _specify(slot: Slot) -> list[int]:
    flags, references = _C_ORDER | _ALIGNED, 2**32
    if slot.written:
        flags, references = flags | _OWNS_DATA | _WRITEABLE, 2  # its owner's, and the list's
    dtype = np.dtype(slot.dtype.char)
    letters = int.from_bytes(f"{dtype.kind}{dtype.char}{dtype.byteorder}".encode(), "little")
    return [id(np.ndarray), letters, flags, references, len(slot.shape), *slot.shape]


class _Code:
    def __init__(self, library: native.Library, address: int) -> None:
        self.library, self.address = library, address


_compiled: weakref.WeakValueDictionary[Kernel, _Code] = weakref.WeakValueDictionary()
_compiling = threading.Lock()


def _compile(kernels: set[Kernel]) -> dict[Kernel, _Code]:
    """Machine code for each kernel, shared with every living program that has the same one."""
    with _compiling:
        found = {kernel: code for kernel in kernels if (code := _compiled.get(kernel))}
        missing = {f"kernel{i}": kernel for i, kernel in enumerate(kernels - found.keys())}
        if missing:
            functions = {name: kernel.assemble() for name, kernel in missing.items()}
            declarations = {line for function in functions.values() for line in function.declarations}
            library = native.Library(
                "\n".join([*declarations, *(f.text(name) for name, f in functions.items())])
            )
            for name, kernel in missing.items():
                found[kernel] = _compiled[kernel] = _Code(library, library.address(name))
        return found


def _run_all(parts: list[Callable[[list[Array]], int]], arrays: list[Array]) -> int:
    for part in parts:
        if status := part(arrays):
            return status
    return runtime.DONE


def _call_host(step: Step, own_memory: Array, arrays: list[Array]) -> int:
    """Run an operation that has no native form, on views of the program's buffers."""

    def view(access: Access, shape: Shape) -> Array:
        buffer, size = access.buffer, access.buffer.dtype.itemsize
        home = (
            own_memory
            if buffer.is_temporary
            else buffer.constant
            if buffer.slot is None
            else arrays[buffer.slot]
        )
        strides = [stride * size for stride in access.strides]
        return np.ndarray(shape, buffer.dtype, home, buffer.offset + access.start * size, strides)

    def value(var: Var) -> Any:
        array = view(next(reads), var.shape)
        array.flags.writeable = False
        return array if var.kind is np.ndarray else array.item() if var.kind in PYTHON_NUMBERS else array[()]

    call: HostCall = step.detail
    reads = iter(step.reads)
    result = np.asarray(call.op.forward(*[value(x) if type(x) is Var else x for x in call.inputs]))
    if result.shape != step.shape or result.dtype != step.writes[0].buffer.dtype:
        raise JitError(
            f"{call.op.name} gave {result.dtype} of shape {result.shape}, unlike on the first call, and jit "
            "needs fixed shapes and types. Call it outside the compiled function."
        )
    view(step.writes[0], step.shape)[...] = result
    return runtime.DONE
