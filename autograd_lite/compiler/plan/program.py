"""A program: steps as a table of native calls, with the memory that they work in."""

import threading
import weakref
from typing import Any, NamedTuple

import numpy as np

from ...core.op import Array
from ..capture.tape import Instruction, Loop, Var, repeat
from ..native import machine, runtime
from ..native.emit import Kernel, kernel_of
from ..native.steps import Buffer, Step
from ..native.types import DType, Shape
from . import blocks, memory, scalars
from .fuse import Body, Fusion
from .host import Host
from .ir import Expr
from .pairs import PairLowering
from .rolling import roll

_C_ORDER, _ALIGNED, _WRITEABLE = 0x1, 0x100, 0x400  # NumPy's array flags
_LONG = 100_000  # cycles that are worth releasing the GIL for
_PATIENCE = 100_000_000  # cycles between two looks for Ctrl-C
_CALL = 20  # cycles to call a kernel


class Slot(NamedTuple):
    """One of the arrays that a program is handed on each call."""

    shape: Shape
    dtype: DType
    read: Var | None = None  # what it holds before the call
    written: Var | None = None  # and after


class Program:
    """`run(arrays)` takes a list with an array for each slot, and returns a status from runtime.py."""

    def __init__(self, slots: list[Slot], tape: list[Instruction]) -> None:
        reads = [slot.read for slot in slots if slot.read]
        build = PairLowering(reads, roll(tape, [slot.written for slot in slots if slot.written]))
        exprs = [
            (slot.read and build.expr(slot.read), slot.written and build.expr(slot.written)) for slot in slots
        ]
        self.plan = Plan(exprs, build.checks, is_outermost=True)
        steps = self.plan.all_steps()
        kernels = {step: kernel_of(step) for step in steps if step.kind not in ("host", "scan", "poll")}
        self.code = _compile(set(kernels.values()))
        self._held: list[Any] = []  # whatever the tables point to
        self._address = {step: self.code[kernel].address for step, kernel in kernels.items()}
        specifications = self._table([word for slot in slots for word in _specify(slot)])
        head = [len(slots), specifications, self._table([0] * (len(slots) + 1)), self.plan.cycles > _LONG]
        self.run = runtime.runner([*head, *self._stages(self.plan)])

    def _table(self, words: list[int]) -> int:
        self._held.append(table := np.array(words, np.int64))
        return table.ctypes.data

    def _stages(self, plan: Plan) -> list[int]:
        words = [len(plan.stages)]
        for stage in plan.stages:
            calls = self._calls(plan, stage.steps)
            words += stage.blocks, calls, self._calls(plan, stage.last_steps) if stage.last_steps else calls
            if stage.blocks > 1:
                runtime.start_workers()
        return words

    def _calls(self, plan: Plan, steps: list[Step]) -> int:
        words: list[int] = []
        own_memory = plan.memory.ctypes.data
        for step in steps:
            accesses = step.reads + step.writes
            if step in self._address:
                words += self._address[step], len(accesses)
            else:  # one of the runtime's own, whose first operand says what to do
                words += runtime.KERNELS[step.kind], len(accesses) + 1, 0, self._instructions(step), 0, 0
            for buffer, start, _, per_block in accesses:
                slot, offset = 0, start * buffer.dtype.itemsize
                if buffer.slot is not None:
                    slot = buffer.slot + 1
                elif buffer.constant is not None:
                    offset += buffer.constant.ctypes.data
                else:
                    offset += own_memory + buffer.per_thread * plan.shared + buffer.offset
                words += slot, offset, per_block * buffer.dtype.itemsize, buffer.per_thread * plan.per_thread
        return self._table([*words, 0])

    def _instructions(self, step: Step) -> int:
        if step.kind == "host":
            self._held.append(host := Host(step))
            return id(host)
        if step.kind == "poll":
            return 0
        length, plan = step.detail.length, step.detail.plan
        moves = [x.per_block * x.buffer.dtype.itemsize for x in step.reads + step.writes]
        period = max(1, int(_PATIENCE / (plan.cycles + _CALL)))
        slots = self._table([0] * (len(moves) + 1))
        return self._table([length, period, len(moves), self._table(moves), slots, *self._stages(plan)])


class Plan:
    """Stages of steps, and their memory. `slots` says what each array holds before they run, and after."""

    def __init__(self, slots: list[Any], checks: list[Expr], is_outermost: bool) -> None:
        reads = {number: before for number, (before, _) in enumerate(slots) if before}
        writes = {number: after for number, (_, after) in enumerate(slots) if after}
        fusion = Fusion(list(reads.values()), list(writes.values()), checks)
        homes = dict(zip(reads, fusion.inputs))
        for number, buffer in homes.items():
            buffer.slot = number
        for step in fusion.steps:
            if step.kind == "scan":
                step.detail = _planned(step.detail)
        steps = _with_polls(memory.drop_copies(fusion.steps, set(fusion.outputs)))
        updates = [
            (new, homes.get(i) or Buffer(new.size, new.dtype, slot=i))
            for i, new in zip(writes, fusion.outputs)
        ]
        memory.write_state(steps, updates, all_or_none=is_outermost)
        steps = list(map(_without_calls, steps))
        steps = steps if is_outermost else scalars.in_registers(steps)
        self.cycles = sum(blocks.cycles(step) + _CALL for step in steps)
        self.stages = blocks.split(steps)
        twins = [step for stage in self.stages for step in stage.last_steps]
        memory.reuse_inputs([step for stage in self.stages for step in stage.steps], twins)
        self._allocate()

    def all_steps(self) -> list[Step]:
        steps = [step for stage in self.stages for step in stage.steps + stage.last_steps]
        return steps + [*step.detail.plan.all_steps() for step in steps if step.kind == "scan"]

    def _allocate(self) -> None:
        """One piece of memory: what all threads share, then each thread's own."""
        moments: list[list[Buffer]] = []
        self.per_thread = 0
        for stage in self.stages:
            used = [
                [x.buffer for x in step.reads + step.writes if x.buffer.is_temporary] for step in stage.steps
            ]
            if stage.blocks > 1:  # while one block is at its first step, another is at its last
                own = memory.allocate([[buffer for buffer in each if buffer.per_thread] for each in used])
                self.per_thread = max(self.per_thread, own)
                used = [[buffer for each in used for buffer in each if not buffer.per_thread]]
            moments += used
        self.shared = memory.allocate(moments)
        self.bytes = self.shared + runtime.THREADS * self.per_thread
        self.memory = memory.aligned(self.bytes)


class Turns(NamedTuple):
    """What a "scan" step does."""

    length: int
    plan: Plan
    cycles: float


def _planned(body: Body) -> Turns:
    plan = Plan(body.slots, body.checks, is_outermost=False)
    return Turns(body.loop.length, plan, body.loop.length * (plan.cycles + _CALL))


def _without_calls(step: Step) -> Step:
    if step.kind == "scan" and step.detail.cycles < _PATIENCE:  # a longer one must look for Ctrl-C
        match step.detail.plan.all_steps():
            case [Step(kind="scalars", shape=()) as turn]:
                return scalars.all_turns(step, turn, step.detail.length)
    return step


def _with_polls(steps: list[Step]) -> list[Step]:
    """The steps, with a look for Ctrl-C wherever the last one was long ago."""
    polled, since = [], 0.0
    for step in steps:
        if since > _PATIENCE:
            polled.append(Step("poll", ()))
            since = 0
        polled.append(step)
        since += blocks.cycles(step) + _CALL
    return polled


def _run_loop(loop: Loop, *numbers: Array) -> tuple[Array, ...]:
    """A loop's results. Python would take too long to find them, even for a recording."""
    arrays = [np.array(x, order="C", copy=None) for x in numbers]
    inputs, results = list(map(Var, arrays)), loop.results()
    slots = [Slot(x.shape, x.dtype, read=x) for x in inputs]
    program = Program(
        slots + [Slot(x.shape, x.dtype, written=x) for x in results], [(repeat, (loop, *inputs), results)]
    )
    loop.code, outs = program.code, [np.empty(x.shape, x.dtype) for x in results]
    if program.run(arrays + outs) != runtime.DONE:
        raise LoopFailed
    return tuple(map(Var.from_array, results, outs, strict=True))


class LoopFailed(BaseException):
    """A check failed at some turn of a loop. Eager code will raise the error that belongs to it."""


repeat.forward = _run_loop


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
