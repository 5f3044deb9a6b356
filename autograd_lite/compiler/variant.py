"""One compiled form of a function: its guards, its program, and the way in and out."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from .. import tree
from ..graph import Node
from ..op import Array, Op
from ..tensor import Tensor
from . import runtime
from .program import Program, Slot
from .recording import MISS, Recording, first_failure
from .traced import PYTHON_NUMBERS, JitError, Var


def _no_graph(*_: Any) -> NoReturn:
    raise RuntimeError(
        "This Tensor came out of a compiled step, which keeps no graph. Do all of the backward pass inside "
        "the compiled function, or call the function without jit."
    )


_SEALED = Op("compiled step", _no_graph, (_no_graph,))
_INSIDE = Node(None, (), (), None)


class Variant:
    """The way in is generated Python, since a call must cost no more than a few microseconds."""

    program: Program | None  # None if the function has to run eagerly
    shortcut: Callable[[tuple[Any, ...]], Any]

    def __init__(self, recording: Recording, key: Any) -> None:
        self.key, self.tracking = key, key[0]
        self.used, self.confirmed = 0, False
        self.watched: list[Any] = []
        self._fingerprint = recording.fingerprint()
        guards, leaves = recording.guards, recording.leaves
        cells = list(recording.recorder.cells.values())
        holders = self._spell_holders(recording)
        self._guards, self._names = guards.guards, guards.names

        slots = [Slot(var.shape, var.dtype, read=var) for var in recording.arguments.values()]
        sources = [
            f"leaves[{position}]" if var.kind is np.ndarray else f"array(leaves[{position}])"
            for position, var in recording.arguments.items()
        ]
        self.slot_names = [f"argument {position}" for position in recording.arguments]
        self._state: list[int] = []  # the slots that are Tensors' data or gradients
        owners, clearing = [], []
        for cell in cells:
            holder, path = holders.get(id(cell.holder)) or (guards.spell(cell.holder), "a Tensor")
            place, path = f"{holder}.{cell.field}", path + ".grad" * (cell.field == "grad")
            new = cell.current._var if cell.written and cell.current is not None else None
            if cell.found_empty:
                guards.add(path, f"{place} is None")
            if cell.written and new is None:
                clearing.append(f"{place} = None")
            if var := cell.before or new:
                self._state.append(len(slots))
                slots.append(Slot(var.shape, var.dtype, cell.before, None if new is cell.before else new))
                sources.append(place)
                owners.append(f"({holder}, {cell.field!r})")
                self.slot_names.append(path)
        self._kinds = [(slot.shape, slot.dtype, bool(slot.read), bool(slot.written)) for slot in slots]

        results = []
        for leaf, var in recording.results:
            if var is None:
                results.append((holders.get(id(leaf)) or (guards.spell(leaf),))[0])
            else:
                results.append(_spell_result(f"arrays[{len(slots)}]", var, leaf, guards.spell))
                slots.append(Slot(var.shape, var.dtype, written=var))
                sources.append(f"empty({var.shape}, {guards.spell(np.dtype(var.dtype.char))})")
                self.slot_names.append(f"result {len(results) - 1}")
        self.program = None if _needs_graph(recording) else Program(slots, recording.recorder.tape)
        self._generate(recording, sources, owners, clearing, results, len(leaves))

    def _spell_holders(self, recording: Recording) -> dict[int, tuple[str, str]]:
        """How to find each older Tensor and its node on a later call, with a name for messages."""
        guards, cells = recording.guards, recording.recorder.cells
        hidden = dict(guards.tensors)
        passed = {
            leaf: i for i, leaf in reversed(list(enumerate(recording.leaves))) if isinstance(leaf, Tensor)
        }
        for cell in cells.values():
            if isinstance(cell.holder, Tensor) and cell.holder not in passed:
                hidden.setdefault(cell.holder, "a Tensor")
        holders = {}
        for tensor, path in hidden.items():
            holders[id(tensor)] = guards.spell(tensor), path
            guards.add(
                f"{path}.requires_grad", f"{guards.spell(tensor)}._node is {guards.spell(tensor._node)}"
            )
            if tensor._node is not None:
                holders[id(tensor._node)] = guards.spell(tensor._node), path
            if not (cell := cells.get((id(tensor), "_data"))) or not cell.before:  # type: ignore[assignment]
                guards.add(
                    f"{path}.dtype", f"{guards.spell(tensor)}._data.dtype == {guards.spell(tensor.dtype)}"
                )
        for tensor, position in passed.items():
            argument, path = f"leaves[{position}]", f"argument {position}"
            if tensor in hidden:
                guards.add(path, f"{argument} is {guards.spell(tensor)}")
                continue
            guards.add(path, f"id({argument}) not in {guards.spell(frozenset(map(id, hidden)))}")
            holders[id(tensor)] = argument, path
            if tensor._node is not None:
                holders[id(tensor._node)] = f"{argument}._node", path
        return holders

    def _generate(
        self,
        recording: Recording,
        sources: list[str],
        owners: list[str],
        clearing: list[str],
        results: list[str],
        count: int,
    ) -> None:
        spell = recording.guards.spell
        tests = " and ".join(guard.test for guard in self._guards) or "True"
        finish = [*clearing, f"return {_spell_tree(recording.structure, iter(results), spell)}"]
        _, (_, _, (positional, keywords)), kinds = self.key
        is_flat = not keywords[2] and not any(positional[2])
        signature = [
            f"len(leaves) == {count}",
            *(_spell_kind(i, kind, spell) for i, kind in enumerate(kinds)),
        ]
        source = _TEMPLATE.format(
            tests=tests,
            signature=" and ".join(signature) if is_flat else "False",
            sources=", ".join(sources),
            owners=", ".join(owners),
            finish="\n    ".join(finish),
        )
        self._names |= _HELPERS | {"run": self.program and self.program.run}
        exec(compile(source, "<jit>", "exec"), self._names)
        self._holds, self._gather, self._owners, self._finish, self.shortcut = (
            self._names.pop(name) for name in ("holds", "gather", "owners", "finish", "shortcut")
        )

    def fits(self, leaves: list[Any]) -> bool:
        if not self._holds(leaves):
            return False
        for slot, (holder, field) in zip(self._state, self._owners(leaves)):
            _, dtype, is_read, _ = self._kinds[slot]
            if is_read and ((value := getattr(holder, field)) is None or value.dtype != dtype):
                return False
        return True

    def what_changed(self, leaves: list[Any]) -> str:
        return first_failure(self._guards, self._names, leaves) or "a dtype, or which gradients exist,"

    def confirm(self, again: Recording) -> None:
        """Guards cannot see everything, so the second call is recorded too and compared with the first."""
        if again.fingerprint() != self._fingerprint:
            raise JitError(
                "The function did something else on its second call, though nothing that jit can see had "
                "changed. It may read a clock, a file or a random generator. Pass such values as arguments."
            )
        self.confirmed = True

    def call(self, leaves: list[Any]) -> Any:
        """The careful way in: make each array fit its slot, and only then give it to its owner."""
        assert self.program is not None
        arrays = self._gather(leaves)
        replaced = set()
        for slot, (shape, dtype, is_read, is_written) in enumerate(self._kinds):
            if is_written and _is_private(arrays, slot, shape, dtype):
                continue
            dtype = np.dtype(dtype.char)
            if is_written:
                arrays[slot] = np.empty(shape, dtype)
                if is_read:
                    arrays[slot][...] = getattr(*self._owners(leaves)[slot - self._state[0]])
                replaced.add(slot)
            else:
                arrays[slot] = np.require(arrays[slot], dtype, ["C", "A", "E"]).view(dtype)
        status = self.program.run(arrays)
        assert status != runtime.UNFIT
        if status == runtime.CHECK_FAILED:
            return MISS
        for slot, (holder, field) in zip(self._state, self._owners(leaves)):
            if slot in replaced:
                setattr(holder, field, arrays[slot])
        return self._finish(leaves, arrays)


_TEMPLATE = """
def holds(leaves):
    try:
        return {tests}
    except (LookupError, AttributeError, ValueError):
        return False

def gather(leaves):
    return [{sources}]

def owners(leaves):
    return [{owners}]

def finish(leaves, arrays):
    {finish}

def shortcut(leaves, holds=holds):
    if not ({signature} and holds(leaves)):
        return MISS
    arrays = [{sources}]
    if run(arrays):
        return MISS
    {finish}
"""


def _is_private(arrays: list[Array], slot: int, shape: tuple[int, ...], dtype: np.dtype[Any]) -> bool:
    """Whether only its owner holds an array, so that it can be updated in place."""
    if type(arrays[slot]) is not np.ndarray or sys.getrefcount(arrays[slot]) > 3:
        return False
    array = arrays[slot]
    return bool(
        array.base is None
        and array.flags.carray
        and array.shape == shape
        and array.dtype == dtype
        and array.dtype.char == dtype.char
    )


def _needs_graph(recording: Recording) -> bool:
    """Whether the caller may still want to call `backward()` on a result."""
    tracked = [leaf for leaf, var in recording.results if var and leaf is not None and leaf.requires_grad]
    went_backward = any(c.field == "grad" and c.written for c in recording.recorder.cells.values())
    return bool(tracked) and (not went_backward or any(leaf.is_leaf for leaf in tracked))


def _spell_kind(position: int, kind: Any, spell: Callable[[Any], str]) -> str:
    """A quick test that an argument is of this kind. The native code checks arrays for itself."""
    x = f"leaves[{position}]"
    if kind[0] is np.ndarray:
        return "True"
    if kind[0] is object:
        return f"id({x}) == {kind[1]}"
    test = f"type({x}) is {spell(kind[1])}"
    if kind[0] is not Tensor:
        return test if kind[0] is float else f"{test} and {x} == {spell(kind[2])}"
    _, _, shape, dtype, requires_grad, first = kind
    node = f"{x}._node is not None and {x}._node.op is None" if requires_grad else f"{x}._node is None"
    aliases = (
        f"{x} is leaves[{first}]" if first != position else f"id({x}) not in map(id, leaves[:{position}])"
    )
    numbers = f"{x}._data.shape == {shape} and {x}._data.dtype == {spell(dtype)}"
    return f"{test} and {node} and {aliases} and {numbers}"


def _spell_result(array: str, var: Var, tensor: Tensor | None, spell: Callable[[Any], str]) -> str:
    """A result of the type that the eager call returns."""
    value = (
        array
        if var.kind is np.ndarray
        else f"{array}.item()"
        if var.kind in PYTHON_NUMBERS
        else f"{array}[()]"
    )
    if tensor is None:
        return value
    return f"{spell(_seal if tensor.requires_grad else _plain)}({spell(type(tensor))}, {value})"


def _plain(kind: type[Tensor], data: Array) -> Tensor:
    return kind._wrap(data)


def _seal(kind: type[Tensor], data: Array) -> Tensor:
    return kind._wrap(data, Node(_SEALED, (_INSIDE,), (data,), data))


def _spell_tree(structure: tree.Structure, leaves: Any, spell: Callable[[Any], str]) -> str:
    if structure is None:
        return next(leaves)  # type: ignore[no-any-return]
    kind, keys, children = structure
    items = "".join(f"{_spell_tree(child, leaves, spell)}, " for child in children)
    if keys is not None:
        return f"{spell(kind)}(zip({spell(keys)}, ({items})))"
    return f"({items})" if kind is tuple else f"[{items}]" if kind is list else f"{spell(kind)}({items})"


_HELPERS = {"MISS": MISS, "array": np.array, "empty": np.empty}
