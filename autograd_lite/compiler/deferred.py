"""The graph of a compiled forward pass, built only if somebody looks at it.

Inference never does, so it costs one native call. `backward()` gets the very nodes that eager code makes.
"""

import weakref
from bisect import bisect_right
from typing import Any

import numpy as np

from ..arrays import tree
from ..core.buffer import read
from ..core.graph import Node, clock, nobody
from ..core.op import Array, Op
from .capture.recorder import number_for
from .capture.tape import Instruction, Var
from .capture.traced import Traced


class Blueprint:
    """A recorded graph without its numbers. A node is known by its place in `[*older, *nodes]`."""

    def __init__(self, tape: list[Instruction], inputs: list[Var], older: list[Node], nodes: list[Node]):
        self.tape, self.inputs = tape, inputs
        self.places = {node.order: place for place, node in enumerate([*older, *nodes])}
        self.nodes = [
            (
                node.op,
                [None if parent is None else self.places[parent.order] for parent in node.inputs],
                tree.map_leaves(lambda x: x._var if type(x) is Traced else x, (node.out, *node.values)),
                node.name,
            )
            for node in nodes
        ]
        # For pictures: the layers that end at each place, and the place at which each of them begins.
        orders = [node.order for node in nodes]
        self.layers = {
            self.places[node.order]: [
                (layer, len(older) + bisect_right(orders, start)) for layer, start in node.notes["layers"]
            ]
            for node in nodes
            if node.notes and "layers" in node.notes
        }


class Replay:
    """One call's inputs, from which its graph can be built."""

    def __init__(self, blueprint: Blueprint, older: list[Node], inputs: list[Array]) -> None:
        self.blueprint, self.older, self.inputs = blueprint, older, inputs
        self.order = next(clock)
        self.results: dict[int, weakref.ref[Deferred]] = {}

    def order_of(self, place: float) -> Any:
        """All of the call's nodes share one tick of the clock."""
        return self.order + place / len(self.blueprint.places)

    @np.errstate(all="ignore")
    def build(self) -> None:
        numbers = {var: var.from_array(read(x)) for var, x in zip(self.blueprint.inputs, self.inputs)}

        def value(x: Any) -> Any:
            return numbers.get(x, x.constant) if type(x) is Var else x

        for op, inputs, out in self.blueprint.tape:
            arguments = [number_for(op, value(x)) if type(x) is Var else x for x in inputs]
            result = op(*arguments)
            numbers.update(zip(out, result) if type(out) is tuple else [(out, result)])
        nodes = list(self.older)
        for operation, places, variables, name in self.blueprint.nodes:
            result, *values = tree.map_leaves(value, variables)
            parents = tuple(None if place is None else nodes[place] for place in places)
            node: Node | None = self.results[len(nodes)]() if len(nodes) in self.results else None
            if node is None:
                node = Node(operation, parents, (), result)
                node.order, node.name, node.holder = self.order_of(len(nodes)), name, nobody
            node.inputs, node.values = parents, tuple(values)
            if layers := self.blueprint.layers.get(len(nodes)):
                spans = [(layer, self.order_of(first - 0.5)) for layer, first in layers]
                node.notes = node.notes or {}
                node.notes["layers"] = spans + node.notes.get("layers", [])
            nodes.append(node)
        for node in nodes[len(self.older) :]:
            if type(node) is Deferred:
                node.replay = None


class Deferred(Node):
    """The node of a result. Its `inputs` and `values` are filled in when they are first read."""

    __slots__ = ("replay", "__weakref__")

    def __init__(self, op: Op, out: Array, replay: Replay, place: int) -> None:
        super().__init__(op, (), (), out)
        del self.inputs, self.values
        self.replay: Replay | None = replay
        self.order = replay.order_of(place)
        replay.results[place] = weakref.ref(self)

    def __getattr__(self, name: str) -> Any:
        if name in ("inputs", "values") and (replay := self.replay) is not None:
            replay.build()
        return object.__getattribute__(self, name)
