"""One compiled form of a function: its guards, its program, and the way in.

The way in is generated Python, since a call must cost no more than a few microseconds.
"""

import itertools
import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from ..core.buffer import Buffer, read
from ..core.tensor import Tensor
from .capture.recorder import Cell
from .capture.tape import Var, expect
from .guards.arguments import Key, spell_tests, spell_unpacking
from .guards.reach import first_failure
from .handover import Handover, Place
from .patience import TRIFLE, allowance
from .plan.program import Program, Slot
from .recording import Recording
from .results import Holders, Results

MISS = sentinel("MISS")  # what a variant returns for a call that it does not fit
EAGER = sentinel("EAGER")  # and for one that it fits, if it has no program

_TESTS = """
def holds(leaves):
    try:
        return {guards}
    except (LookupError, AttributeError, ValueError):
        return False

def contents(leaves):
    return [{contents}]

def enter(args, kwargs, tracking):
    if not (tracking is {tracking} and {nesting}):
        return MISS
    leaves = {leaves}
    try:
        if not ({arguments} and {guards}):
            return MISS
    except (LookupError, AttributeError, ValueError):
        return MISS
"""
_DECLINE = """
    return EAGER if {array_arguments} else MISS
"""
_RUN = """
    try:
        arrays = [{quick_sources}]
    except AttributeError:
        arrays = [{sources}]
    if ({quick_run_fails}) and not ({array_arguments} and hand_over(arrays, [{holders}], [{cleared}])):
        return MISS
    {finish}
"""


class Variant:
    """`enter(args, kwargs, tracking)` gives the result of a call, or MISS or EAGER with nothing changed."""

    enter: Callable[[Any, Any, bool], Any]

    def __init__(self, recording: Recording, key: Key) -> None:
        self.key = key
        self.used, self.is_reused = 0, False
        self.watched: list[Any] = []
        self.slot_names: list[str] = []
        self._guards, self._names = recording.guards.guards, recording.guards.names
        self._places: list[Place] = []
        self.program: Program | None = None
        self.why_eager = recording.why_eager
        tape = recording.recorder.tape
        self.lines, self.has_branches = len(tape), any(op is expect for op, _, _ in tape)

        layout = None if recording.impurity else _Layout(recording, self._places, self.slot_names)
        self.why_eager = self.why_eager or (layout.results.why_eager if layout else None)
        if layout is not None and not self.why_eager:
            program = Program(layout.slots, tape)
            sizes = [math.prod(out.shape) if isinstance(out, Var) else 0 for _, _, out in tape]
            allowed = allowance(program.plan.cycles, sizes, recording.python_calls, recording.has_scans)
            if sum(guard.cycles for guard in self._guards) <= allowed:
                self.program = program
                self._generate(recording, layout, program)
                return
            path = max(self._guards, key=lambda guard: guard.cycles).path
            self.why_eager = f"it can reach more than is worth checking on each call, such as `{path}`"
        self._decline(recording)

    def _decline(self, recording: Recording) -> None:
        """An eager call is always right. Its guards only tell when to try again, so cheap ones will do."""
        cheapest = sorted(self._guards, key=lambda guard: guard.cycles)
        totals = itertools.accumulate(guard.cycles for guard in cheapest)
        self._guards = [guard for guard, total in zip(cheapest, totals) if total <= TRIFLE / 3]
        self._places.clear()
        used = set(re.findall(r"\w+", self._define(recording, _DECLINE, contents="")))
        for name in self._names.keys() - used - {"__builtins__"}:  # such as the copy of a large array
            del self._names[name]

    def _generate(self, recording: Recording, layout: _Layout, program: Program) -> None:
        self._names |= {"run": program.run, "hand_over": Handover(program.run, self._places).run}
        self._define(
            recording,
            _RUN,
            contents=", ".join(layout.contents),
            quick_sources=", ".join(layout.quick_sources.get(i, x) for i, x in enumerate(layout.sources)),
            sources=", ".join(layout.sources),
            # Gradients must be cleared in one go with the run, which only the handover does.
            quick_run_fails=" or ".join([*(f"{x}.grad is not None" for x in layout.cleared), "run(arrays)"]),
            holders=", ".join(layout.holders),
            cleared=", ".join(layout.cleared),
            finish="\n    ".join(layout.results.lines),
        )

    def _define(self, recording: Recording, ending: str, **parts: Any) -> str:
        """Make the generated functions, and return their source."""
        spell = recording.guards.spell
        nesting, leaves = spell_unpacking(self.key.structure, spell)
        arguments, array_arguments = spell_tests(self.key.kinds, recording.leaves, spell)
        source = (_TESTS + ending).format(
            tracking=self.key.tracking,
            nesting=_all(nesting),
            leaves=leaves,
            arguments=_all(arguments),
            array_arguments=_all(array_arguments),
            guards=_all([guard.test for guard in self._guards]),
            **parts,
        )
        self._names |= {"MISS": MISS, "EAGER": EAGER, "array": np.array, "empty": np.empty}
        exec(compile(source, "<jit>", "exec"), self._names)
        # Left in their own globals, the functions would make a reference cycle.
        self._holds, self._contents, self.enter = map(self._names.pop, ("holds", "contents", "enter"))
        return source

    def fits(self, leaves: list[Any]) -> bool:
        """Whether this is the variant for a call that has its key."""
        if not self._holds(leaves):
            return False
        contents = zip(self._places, self._contents(leaves))
        return all(place.takes(content) for place, content in contents if place.field and place.is_read)

    def what_changed(self, leaves: list[Any]) -> str:
        return first_failure(self._guards, self._names, leaves) or "a dtype, or which gradients exist,"


class _Layout:
    """A program's slots (arguments, then state, then results), with code that finds each one's array."""

    def __init__(self, recording: Recording, places: list[Place], names: list[str]) -> None:
        self.slots: list[Slot] = []
        self.sources: list[str] = []
        self.quick_sources: dict[int, str] = {}  # for a slot of the state, while that lies in a Buffer
        self.contents: list[str] = []  # what each holder holds
        self.holders: list[str] = []  # the Tensor or node that each array of the state belongs to
        self.cleared: list[str] = []  # the nodes that end up with no gradient
        self._guards, self._places, self._names = recording.guards, places, names
        self._reads_layout = recording.recorder.reads_layout
        self._kept: dict[Var, str] = {}  # each input, in a form that nobody will write to
        holders = _find_holders(recording)
        for position, var in recording.arguments.items():
            self._argument(position, var, recording.leaves[position])
        for cell in recording.recorder.cells.values():
            self._state(cell, *holders.get(id(cell.holder)) or (self._guards.spell(cell.holder), "a Tensor"))
        self.results = Results(recording, holders, self._kept, len(self.slots))
        for number, var in enumerate(self.results.outputs):
            source = f"empty({var.shape}, {self._guards.spell(np.dtype(var.dtype.char))})"
            self._add(Slot(var.shape, var.dtype, written=var), source, f"result {number}")

    def _add(self, slot: Slot, source: str, name: str) -> None:
        self.slots.append(slot)
        self.sources.append(source)
        self._names.append(name)

    def _argument(self, position: int, var: Var, leaf: Any) -> None:
        x, slot = f"leaves[{position}]", len(self.slots)
        source = f"array({x})" if var.kind is not np.ndarray else f"{x}.T" if leaf.flags.fnc else x
        if self._reads_layout and var.kind is np.ndarray:
            self._guards.add(f"argument {position}.strides", f"{x}.strides == {leaf.strides}")
        self._add(Slot(var.shape, var.dtype, read=var), source, f"argument {position}")
        self._places.append(Place(slot, var.shape, np.dtype(var.dtype.char)))
        self._kept[var] = f"arrays[{slot}].copy()"
        self.holders.append("None")
        self.contents.append("None")

    def _state(self, cell: Cell, holder: str, name: str) -> None:
        source, slot = f"{holder}.{cell.field}", len(self.slots)
        name += ".grad" * (cell.field == "grad")
        new = cell.current._var if cell.written and cell.current is not None else None
        if cell.found_empty:
            self._guards.add(name, f"{source} is None")
        if cell.written and new is None:
            self.cleared.append(holder)
        if (var := cell.before or new) is None:
            return
        written = None if new is cell.before else new
        self.contents.append(source)
        if written is not None:
            self.quick_sources[slot], source = f"{source}.to_write", "None"
        elif getattr(cell.holder, "_link", None):
            source = f"{holder}._read()"
        elif var.kind is not np.ndarray:  # such as a Value's number
            source = f"asarray({self._guards.spell(read)}({source}))"
        else:
            if type(getattr(cell.holder, cell.field)) is Buffer:
                self.quick_sources[slot] = f"{source}.memory"
            source = f"getattr({source}, 'memory', {source})"
        if self._reads_layout and written is None and cell.field == "_array" and holder.startswith("leaves"):
            self._guards.add(name, f"{holder}._layout().strides == {cell.holder._layout().strides}")
        self._add(Slot(var.shape, var.dtype, cell.before, written), source, name)
        dtype, is_read = np.dtype(var.dtype.char), cell.before is not None
        self._places.append(Place(slot, var.shape, dtype, cell.field, is_read, bool(written), cell.in_place))
        self._kept[var] = f"{holder}._read()" if cell.field == "_array" else f"arrays[{slot}].copy()"
        self.holders.append(holder)


def _find_holders(recording: Recording) -> Holders:
    """How to find each older Tensor and its node on a later call. This adds the guards that it relies on."""
    guards, cells, spell = recording.guards, recording.recorder.cells, recording.guards.spell
    passed = {x: i for i, x in reversed(list(enumerate(recording.leaves))) if isinstance(x, Tensor)}
    hidden = dict(guards.tensors)
    for cell in cells.values():
        if isinstance(cell.holder, Tensor) and cell.holder not in passed:
            hidden.setdefault(cell.holder, "a Tensor")
    holders = {}
    for tensor, path in hidden.items():
        holders[id(tensor)] = spell(tensor), path
        node = "None" if tensor.node is None else spell(tensor._node)
        guards.add(
            f"{path}.requires_grad", f"{spell(tensor)}.{'node' if tensor._link else '_node'} is {node}"
        )
        if tensor._node is not None:
            holders[id(tensor._node)] = node, path
        if (data := cells.get((id(tensor), "_array"))) is None or data.before is None:
            guards.add(f"{path}.dtype", f"{spell(tensor)}._array.dtype == {spell(tensor.dtype)}")
    hidden_ids = frozenset(map(id, hidden))
    for tensor, position in passed.items():
        argument, path = f"leaves[{position}]", f"argument {position}"
        if tensor in hidden:
            guards.add(path, f"{argument} is {spell(tensor)}")
            continue
        if hidden:
            guards.add(path, f"id({argument}) not in {spell(hidden_ids)}")
        holders[id(tensor)] = argument, path
        if tensor._node is not None:
            holders[id(tensor._node)] = f"{argument}._node", path
    written = [cell.holder for cell in cells.values() if cell.written and cell.field == "_array"]
    for tensor, position in passed.items() if written and not recording.why_eager else ():
        if tensor._link:  # if its root were written to, it would have to see that half way through
            root = f"leaves[{position}]._link.root"
            guards.add(
                f"argument {position}",
                f"id({root}) not in {spell(frozenset(map(id, set(written) & hidden.keys())))}",
            )
            for x in passed.keys() & set(written):
                guards.add(f"argument {position}", f"{root} is not {holders[id(x)][0]}")
    return holders


def _all(tests: list[str]) -> str:
    return " and ".join(tests) or "True"
