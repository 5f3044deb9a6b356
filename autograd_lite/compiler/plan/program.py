"""A program: steps as a table of native calls, with the memory that they work in."""

import functools
import threading
import weakref
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from ...core.buffer import read
from ...core.op import Array
from ..capture.recorder import Instruction
from ..capture.traced import PYTHON_NUMBERS, JitError, Var
from ..native import machine, runtime
from ..native.emit import Kernel, kernel_of
from ..native.steps import Access, Buffer, Step
from ..native.types import DType, Shape
from . import blocks, memory
from .blocks import Stage
from .fuse import Fusion
from .lower import HostCall, Lowering

_C_ORDER, _ALIGNED, _WRITEABLE = 0x1, 0x100, 0x400  # NumPy's array flags
_LONG = 100_000  # cycles that are worth releasing the GIL for


class Slot(NamedTuple):
    """One of the arrays that a program is handed on each call."""

    shape: Shape
    dtype: DType
    read: Var | None = None  # what it holds before the call
    written: Var | None = None  # and after


class Program:
    """`run(arrays)` takes a list with an array for each slot, and returns a status from runtime.py."""

    def __init__(self, slots: list[Slot], tape: list[Instruction]) -> None:
        self.stages = _plan(slots, tape)
        self._tables: list[Array] = []
        self._allocate()
        steps = [step for stage in self.stages for step in stage.steps + stage.last_steps]
        kernels = {step: kernel_of(step) for step in steps if step.kind != "host"}
        self._code = _compile(set(kernels.values()))
        self.kernel_count = len(self._code)
        self._address = {step: self._code[kernel].address for step, kernel in kernels.items()}
        if any(stage.blocks > 1 for stage in self.stages):
            runtime.start_workers()

        specifications = self._table([word for slot in slots for word in _specify(slot)])
        addresses = self._table([0] * (len(slots) + 1))
        parts: list[Callable[[list[Array]], int]] = []
        for stages, host in _stretches(self.stages):
            if stages or not parts:  # the first stretch also binds the arrays
                work = sum(stage.blocks * blocks.cycles(step) for stage in stages for step in stage.steps)
                words = [0 if parts else len(slots), specifications, addresses, work > _LONG, len(stages)]
                for stage in stages:
                    words += (
                        stage.blocks,
                        self._calls(stage.steps),
                        self._calls(stage.last_steps or stage.steps),
                    )
                parts.append(runtime.runner(words))
            if host is not None:
                parts.append(functools.partial(_call_host, host, self._memory))
        self.run = parts[0] if len(parts) == 1 else functools.partial(_run_all, parts)

    def _allocate(self) -> None:
        """One piece of memory: what all threads share, then each thread's own."""
        moments: list[list[Buffer]] = []
        self._per_thread = 0
        for stage in self.stages:
            used = [
                [x.buffer for x in step.reads + step.writes if x.buffer.is_temporary] for step in stage.steps
            ]
            if stage.blocks > 1:  # while one block is at its first step, another is at its last
                own = memory.allocate([[buffer for buffer in each if buffer.per_thread] for each in used])
                self._per_thread = max(self._per_thread, own)
                used = [[buffer for each in used for buffer in each if not buffer.per_thread]]
            moments += used
        self._shared = memory.allocate(moments)
        self.bytes = self._shared + runtime.THREADS * self._per_thread
        self._memory = memory.aligned(self.bytes)

    def _table(self, words: list[int]) -> int:
        self._tables.append(np.array(words, np.int64))
        return self._tables[-1].ctypes.data  # type: ignore[no-any-return]

    def _calls(self, steps: list[Step]) -> int:
        words: list[int] = []
        own_memory = self._memory.ctypes.data
        for step in steps:
            words += self._address[step], len(step.reads) + len(step.writes)
            for buffer, start, _, per_block in step.reads + step.writes:
                slot, offset = 0, start * buffer.dtype.itemsize
                if buffer.slot is not None:
                    slot = buffer.slot + 1
                elif buffer.constant is not None:
                    offset += buffer.constant.ctypes.data
                else:
                    offset += own_memory + buffer.per_thread * self._shared + buffer.offset
                words += slot, offset, per_block * buffer.dtype.itemsize, buffer.per_thread * self._per_thread
        return self._table([*words, 0])


def _stretches(stages: list[Stage]) -> Iterator[tuple[list[Stage], Step | None]]:
    """Each run of native stages, with the step for Python that ends it."""
    stretch: list[Stage] = []
    for stage in stages:
        for host, steps in groupby(stage.steps, lambda step: step if step.kind == "host" else None):
            if host is None:
                stretch.append(Stage(list(steps), stage.blocks, stage.last_steps))
            else:
                yield stretch, host
                stretch = []
    yield stretch, None


def _plan(slots: list[Slot], tape: list[Instruction]) -> list[Stage]:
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
    stages = blocks.split(steps)
    twins = [step for stage in stages for step in stage.last_steps]
    memory.reuse_inputs([step for stage in stages for step in stage.steps], twins)
    return stages


def _specify(slot: Slot) -> list[int]:
    flags = _C_ORDER | _ALIGNED | (_WRITEABLE if slot.written else 0)
    dtype = np.dtype(slot.dtype.char)
    letters = int.from_bytes(f"{dtype.kind}{dtype.char}{dtype.byteorder}".encode(), "little")
    return [id(np.ndarray), letters, flags, len(slot.shape), *slot.shape]


class _Code:
    def __init__(self, library: machine.Library, address: int) -> None:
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
            library = machine.Library(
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
    result = np.asarray(read(call.op.forward(*[value(x) if type(x) is Var else x for x in call.inputs])))
    if result.shape != step.shape or result.dtype != step.writes[0].buffer.dtype:
        if call.kind in PYTHON_NUMBERS:  # such as an int beyond 64 bits, which only eager code can hold
            return runtime.CHECK_FAILED
        raise JitError(
            f"{call.op.name} gave {result.dtype} of shape {result.shape}, unlike on the first call, and jit "
            "needs fixed shapes and types. Call it outside the compiled function."
        )
    view(step.writes[0], step.shape)[...] = result
    return runtime.DONE
