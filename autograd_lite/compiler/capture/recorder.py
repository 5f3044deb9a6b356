"""Recording: one real run becomes a flat list of operations.

Tensors and gradients that are older than the recording are its hidden inputs, and writes to them its hidden
outputs. Those writes are only noted here, so a recording changes nothing, even if it fails.
"""

import contextlib
import math
from dataclasses import dataclass
from itertools import repeat
from types import NoneType
from typing import Any, NoReturn

import numpy as np

from ...arrays.labelled import Labelled
from ...arrays.writes import overwrite
from ...core.buffer import Store, read
from ...core.graph import Node, clock
from ...core.hooks import HOOKS, Function, Hooks
from ...core.op import PLAIN_TYPES, Array, Op, Operand
from ...core.tensor import Tensor
from ...ops.indexing import index
from ...ops.shape import fill
from .errors import ERROR_STATE, raises_errors
from .tape import PYTHON_NUMBERS, Instruction, Var, expect, results_of, variables
from .traced import JitError, Traced, users_line


@dataclass(eq=False)
class Cell:
    """A Tensor's data, or a node's gradient, that outlives the call."""

    holder: Any
    field: str
    before: Var | None = None  # its value on entry, if that was read
    found_empty: bool = False  # it was read on entry, and was None
    written: bool = False
    rebound: bool = False  # it was given a new array, and not only written into
    current: Traced | None = None

    @property
    def in_place(self) -> bool:
        return self.written and not self.rebound


class Recorded(Op):
    """An operation whose forward function puts its own lines on the tape, so it lasts only as long."""


class Recorder:
    def __init__(self) -> None:
        self.start = next(clock)
        self.tape: list[Instruction] = []
        self.cells: dict[tuple[int, str], Cell] = {}
        self.lent: dict[tuple[int, str], Traced] = {}  # each `.data` and `.grad` that was handed out
        self.is_open = True
        self.needed: Var | None = None  # a changing value that Python asked for, and was refused
        self.boxed: list[Var] = []  # the numbers that went into arrays of objects
        self.failed = False  # an operation raised an error for these numbers
        self.has_writes = False  # an array was changed in place
        self.has_labels = False  # a stand-in met a pandas or xarray object, which would decide on the result
        self._layout_asked = self._layout_decides = False
        self.is_inside_call = False  # our version of a NumPy function is running
        self.raises_errors = (
            False  # NumPy was told to raise at an overflow or the like, as compiled code cannot
        )
        self.settable: set[Var] = set()  # the arguments that are numbers, which could be settings instead
        self.bodies = 0  # of scans, that are being recorded
        self.numbers: dict[Var, Array] = {}  # of the Vars that those use
        self.journal: list[tuple[Cell, Traced | None, bool, bool]] = []  # each cell before a write in a body
        self.oldest_graded = math.inf  # the order of the first node that has got a gradient in a body
        self._error_state = ERROR_STATE.get()
        self._constants: dict[tuple[int, tuple[int, ...]], Var] = {}

    def hooks(self) -> Hooks:
        """The hooks under which Tensors hold stand-ins, and writes to older ones are only noted."""
        return HOOKS.get().adding(apply=self._hold_inputs, read=self.read, write=self.write, lend=self.lend)

    def note_layout(self, decides_entries: bool) -> None:
        self._layout_asked = True
        self._layout_decides |= decides_entries

    @property
    def reads_layout(self) -> bool:
        """Whether other strides might give another result. They decide what is a view, which writes show."""
        return self._layout_decides or (self._layout_asked and self.has_writes)

    def input(self, value: Array) -> Traced:
        return Traced(self, value, Var(value))

    def hold(self, value: Array) -> Traced:
        """`value` as a stand-in that nobody will write to. A plain array becomes a constant."""
        if type(value) is Traced:
            if value.recorder is not self or not self.is_open:
                _refuse_stranger()
            return Traced(self, value.content(), value._var)
        if isinstance(value := read(value), Operand):
            raise JitError(f"{users_line()}: jit cannot record a Tensor that holds a {type(value).__name__}.")
        if not isinstance(value, np.ndarray):
            return Traced(self, value, Var(value, is_constant=True))
        # An array that is used again is copied only once. Its id may since have gone to another.
        var = self._constants.get(key := (id(value), value.strides))
        if var is None or not _same_bits(var.constant, value):
            var = self._constants[key] = Var(_snapshot(value), is_constant=True)
        return Traced(self, var.constant, var)

    def _held(self, values: Any) -> tuple[Any, ...]:
        return tuple([self.hold(x) if type(x) is Traced or type(x) is np.ndarray else x for x in values])

    def _hold_inputs(self, proceed: Function, op: Op, inputs: tuple[Any, ...]) -> Array:
        """A graph keeps its inputs, so they must not be stand-ins that can still be written to."""
        if Labelled in map(type, inputs):
            self.has_labels |= all(getattr(x, "is_borrowed", False) for x in inputs if isinstance(x, Tensor))
        return proceed(op, self._held(inputs))

    def apply(self, op: Op, values: Any) -> Any:
        """Run an operation and note it."""
        if op.composite or type(op) is Recorded:
            out = op.forward(*self._held(values))
            return self._held(out) if type(out) is tuple else self.hold(out)
        numbers, inputs, varies, has_store = [], [], False, False
        for x in values:
            if type(x) is not Traced and (type(x) is np.ndarray or issubclass(type(x), Store)):
                x = self.hold(x)
            if type(x) is Traced:
                if x.recorder is not self or not self.is_open:
                    _refuse_stranger()
                number, x = x.content() if x._link else x._value, x._var
                varies = varies or x.constant is None
                if type(number) not in PLAIN_TYPES:
                    has_store = has_store or issubclass(type(number), Store)
                    number = number_for(op, number)
                if self.bodies:
                    self.numbers[x] = number
            else:
                number = x
            numbers.append(number)
            inputs.append(x)
        try:
            out = op(*numbers) if has_store else op.forward(*numbers)
        except Exception:
            self.failed |= varies
            raise
        if not varies or op is fill:
            return self._constant(out, is_several=bool(op.rules or op.joint_rule))
        if ERROR_STATE.get() is not self._error_state:
            self._error_state, self.raises_errors = ERROR_STATE.get(), self.raises_errors or raises_errors()
        if type(out) is tuple and (op.rules or op.joint_rule):
            self.tape.append((op, tuple(inputs), several := tuple(map(Var, out))))
            return tuple(map(Traced, repeat(self), out, several, strict=False))
        if op.family != "elementwise" and (not op.rules or op is index or type(out) is tuple):
            _check_shape_is_fixed(op, inputs, numbers, out)
        self.tape.append((op, tuple(inputs), var := Var(out)))
        if var.dtype.hasobject:  # an int beyond 64 bits, which only Python can hold
            self.needed = var
        return Traced(self, out, var)

    def _constant(self, out: Array, is_several: bool) -> Any:
        if type(out) is tuple:
            return tuple([self._constant(x, False) for x in out]) if is_several else out
        var = Var(out := read(out), is_constant=True)
        return out if var.dtype.hasobject else Traced(self, out, var)

    def decide(self, x: Traced, value: Array) -> None:
        """Python takes a branch, a size or a position from `x`, so later calls must find this value there."""
        if x.dtype != bool and self.sources_of(x._var) <= self.settable:
            x._refuse("this takes a size or a position from", "")  # the argument will be a setting instead
        self.apply(expect, [x == value])

    def sources_of(self, var: Var) -> set[Var]:
        """The inputs that `var` was computed from, or some that are not `settable`."""
        sources = {var}
        for _, inputs, out in reversed(self.tape):
            if not sources.isdisjoint(results := results_of(out)):
                sources.difference_update(results)
                sources.update(variables(inputs))
                if any(x.kind not in PYTHON_NUMBERS and x.shape for x in sources):
                    break
        return sources

    # Tensors and gradients

    def _cell(self, holder: Any, field: str) -> Cell | None:
        """None if `holder` was made during the recording."""
        if (
            holder.order > self.start
            if isinstance(holder, Node)
            else type(holder._array) in (Traced, NoneType)
        ):
            return None
        return self.cells.get((id(holder), field)) or self.cells.setdefault(
            (id(holder), field), Cell(holder, field)
        )

    def read(self, proceed: Function, holder: Any, field: str) -> Array:
        cell = self._cell(holder, field)
        if cell is None:
            return getattr(holder, field)
        if not (cell.written or cell.before or cell.found_empty):
            value = read(getattr(holder, field))
            cell.found_empty = value is None
            if value is not None:
                cell.current = self.input(value)
                cell.before = cell.current._var
        return cell.current

    def write(self, proceed: Function, holder: Any, field: str, new: Any) -> None:
        lent = self.lent.get(key := (id(holder), field))
        if lent is not None and proceed is overwrite:
            lent._change(lambda _: new)
        elif lent is None or new is not lent:  # or else this is the assignment that ends `p.data -= step`
            self.lent.pop(key, None)
            self._set(holder, field, new, in_place=proceed is overwrite)

    def _set(self, holder: Any, field: str, new: Any, in_place: bool) -> None:
        if field != "_node" and new is not None:
            new = self.hold(new)
        self.has_writes |= in_place
        if self.bodies and field == "grad":
            self.oldest_graded = min(self.oldest_graded, holder.order)
        if (cell := self._cell(holder, field)) is None:
            setattr(holder, field, new)
        elif field == "_node" or (field == "_array" and new.dtype != holder.dtype):
            raise JitError(
                f"{users_line()}: under jit only the numbers of an existing Tensor can change, not its dtype "
                "or its place in a graph. Update it inside `with al.no_grad():`, or from a detached value."
            )
        else:
            if self.bodies:
                self.journal.append((cell, cell.current, cell.written, cell.rebound))
            cell.current, cell.written = new, True
            cell.rebound |= not in_place

    def lend(self, proceed: Function, holder: Any, field: str) -> Array:
        """`.data` or `.grad`: writes to the result reach the Tensor, until that is given another array."""
        if getattr(holder, "_link", None) and self._cell(holder, field) is None:
            return proceed(holder, field)  # a view borrows from its root
        if (key := (id(holder), field)) not in self.lent:
            if (
                current := holder._read() if field == "_array" else self.read(getattr, holder, field)
            ) is None:
                return None

            def write_through(stand_in: Traced, new: Traced) -> None:
                if self.lent.get(key) is stand_in:
                    self._set(holder, field, new, in_place=True)

            self.lent[key] = self.hold(current)
            self.lent[key].on_write = write_through
        return self.lent[key]


def _refuse_stranger() -> NoReturn:
    raise JitError(
        f"{users_line()}: this value was left behind by a function while jit recorded it, so it is "
        "not kept up to date. Return it from that function, or write it into an existing Tensor."
    )


def number_for(op: Op, number: Any) -> Any:
    """Only elementwise operations take a Python number as it is."""
    if type(number) in PYTHON_NUMBERS and op.family != "elementwise" and op.name not in ("where", "keep"):
        return np.asarray(number)[()]
    return number


def _check_shape_is_fixed(op: Op, inputs: list[Any], numbers: list[Any], out: Array) -> None:
    masked = op is index and any(x.dtype == bool and x.constant is None for x in inputs[2:])
    if masked or type(out) is tuple or _counts(op, inputs, numbers, getattr(out, "shape", ())):
        raise JitError(
            f"{users_line()}: the shape of this result depends on values, and jit needs fixed shapes. "
            "In place of `x[mask].sum()`, write `np.where(mask, x, 0).sum()`."
        )


def _counts(op: Op, inputs: list[Any], numbers: list[Any], shape: tuple[int, ...]) -> bool:
    """Whether other numbers give another shape, as in `np.unique`. Each compiled call checks this too."""
    if op.rules or op.joint_rule or not shape or op.family == "elementwise" or not op.is_built_in:
        return False
    for make in (np.zeros_like, np.ones_like, lambda x: np.arange(np.size(x)).reshape(np.shape(x))):
        others = [
            make(read(x)) if type(v) is Var and v.constant is None else x for v, x in zip(inputs, numbers)
        ]
        with contextlib.suppress(Exception), np.errstate(all="ignore"):  # it may not take such numbers
            if np.shape(op.forward(*others)) != shape:
                return True
    return False


def _compact(array: Array) -> Array:
    """One copy of what a broadcast array repeats."""
    return array[(*(slice(None) if stride else slice(1) for stride in array.strides), ...)]


def _snapshot(array: Array) -> Array:
    compact = np.array(_compact(array), array.dtype.newbyteorder("="))
    return compact if compact.shape == array.shape else np.broadcast_to(compact, array.shape)


def _same_bits(a: Array, b: Array) -> bool:
    return bool(a.shape == b.shape and a.dtype == b.dtype and _compact(a).tobytes() == _compact(b).tobytes())
