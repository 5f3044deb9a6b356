"""The way out of a compiled call: code that turns the program's arrays into what the eager call returns."""

from collections.abc import Iterator
from typing import Any, NoReturn

import numpy as np

from ..arrays import tree
from ..arrays.views import view_by
from ..core.graph import Node, ancestors, clock, pick
from ..core.op import Op
from ..core.tensor import Tensor, lend
from ..transforms.no_grad import no_grad
from .capture.tape import PYTHON_NUMBERS, Var
from .capture.traced import Traced
from .deferred import Blueprint, Deferred, Replay
from .guards.arguments import Spell
from .recording import Recording

type Holders = dict[int, tuple[str, str]]  # id of an older Tensor or node -> code that finds it, and its name


def _no_graph(*_: Any) -> NoReturn:
    raise RuntimeError(
        "This Tensor came out of a compiled step, which keeps no graph. Do all of the backward pass inside "
        "the compiled function, or call the function without jit."
    )


class Sealed(Node):
    """The node of a training step's result. All but `out` and `grad` is shared, so it is quick to make."""

    op = Op("compiled step", _no_graph, (_no_graph,))
    inputs = (Node(None, (), (), None),)
    order = next(clock)
    holder = name = notes = None
    values = property(lambda self: (self.out,))


class Results:
    """`lines` build the result. They find the numbers of `outputs` in `arrays`, from `first_slot` on."""

    def __init__(self, recording: Recording, holders: Holders, inputs: dict[Var, str], first_slot: int):
        self.outputs: list[Var] = []
        self.lines: list[str] = []
        self.why_eager: str | None = None
        self._spell, self._first_slot = recording.guards.spell, first_slot
        self._transposes = recording.transposes
        self._blueprint: Blueprint | None = None
        new = {id(x): x for x, var in recording.results if var and isinstance(x, Tensor)}
        if roots := [x._node for x in new.values() if x._node is not None]:
            self._plan_graph(recording, roots, holders, inputs)
        names = {id(x): f"leaves[{i}]" for i, x in enumerate(recording.stand_ins) if type(x) is Traced}
        for key, cell in recording.lent.items():  # `p.data` or `p.grad`
            if any(id(leaf) == key for leaf, _ in recording.results):
                holder = (
                    holders[id(cell.holder)][0] if id(cell.holder) in holders else self._spell(cell.holder)
                )
                names[key] = (
                    f"{holder}.data" if cell.field == "_array" else f"{self._spell(lend)}({holder}, 'grad')"
                )
        for leaf, var in recording.results:
            if id(leaf) in names:  # an argument, or an earlier result again
                continue
            if var is None:
                names[id(leaf)] = holders[id(leaf)][0] if id(leaf) in holders else self._spell(leaf)
                continue
            names[id(leaf)] = name = f"result{len(names)}"
            self.lines.append(f"{name} = {self._numbers(var)}")
            if isinstance(leaf, Tensor):
                self._wrap(name, leaf)
        for key, (root, steps, is_tracked) in recording.views.items():
            take = view_by if is_tracked else no_grad()(view_by)
            names[key] = f"{self._spell(take)}({self._spell(steps)}, {names[id(root)]})"
        found = (names[id(leaf)] for leaf in recording.returned)
        self.lines.append(f"return {_spell_tree(recording.structure, found, self._spell)}")

    def _plan_graph(
        self, recording: Recording, roots: list[Node], holders: Holders, inputs: dict[Var, str]
    ) -> None:
        recorder, spell = recording.recorder, self._spell
        written = {cell.field for cell in recorder.cells.values() if cell.written}
        if "grad" in written and recording.went_backward and all(root.op for root in roots):
            return  # a training step, whose results are sealed
        nodes = [node for node in ancestors(*roots, since=recorder.start) if node.order > recorder.start]
        is_plain = all(op and (op.composite or op is pick or op.is_built_in) for op in {x.op for x in nodes})
        if written or not is_plain or len(set(roots) & set(nodes)) < len(roots):
            self.why_eager = "its result needs a graph. Call it under no_grad to compile it"
            return
        older = list({x: 0 for node in nodes for x in node.inputs if x and x.order < recorder.start})
        self._blueprint = Blueprint(recorder.tape, list(inputs), older, nodes[::-1])
        parents = ", ".join(holders[id(x)][0] if id(x) in holders else spell(x) for x in older)
        self.lines.append(
            f"replay = {spell(Replay)}({spell(self._blueprint)}, [{parents}], [{', '.join(inputs.values())}])"
        )

    def _numbers(self, var: Var) -> str:
        if isinstance(var.constant, np.generic):
            return self._spell(var.constant)
        if var in self._transposes:
            return self._numbers(self._transposes[var]) + ".T"
        array = f"arrays[{self._first_slot + len(self.outputs)}]"
        self.outputs.append(var)
        return array + ("" if var.kind is np.ndarray else ".item()" if var.kind in PYTHON_NUMBERS else "[()]")

    def _wrap(self, name: str, tensor: Tensor) -> None:
        spell, node = self._spell, tensor._node
        if node is None:
            self.lines.append("node = None")
        elif self._blueprint is not None:
            place = self._blueprint.places[node.order]
            self.lines.append(f"node = {spell(Deferred)}({spell(node.op)}, {name}, replay, {place})")
        else:
            gradient = None if node.grad is None else self._numbers(node.grad.now()[1])
            self.lines.append(f"node = {spell(object.__new__)}({spell(Sealed)})")
            self.lines.append(f"node.out = {name}; node.grad = {gradient}")
        self.lines.append(f"{name} = {spell(type(tensor)._wrap)}({name}, node)")
        if tensor.name is not None:
            self.lines.append(f"{name}.name = {spell(tensor.name)}")


def _spell_tree(structure: tree.Structure, leaves: Iterator[str], spell: Spell) -> str:
    if structure is None:
        return next(leaves)
    kind, keys, children = structure
    items = "".join(f"{_spell_tree(child, leaves, spell)}, " for child in children)
    if keys is not None:
        return f"{spell(kind)}(dict(zip({spell(keys)}, ({items}))))"
    return f"({items})" if kind is tuple else f"[{items}]" if kind is list else f"{spell(kind)}({items})"
