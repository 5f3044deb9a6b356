"""Which part of a graph is shown, and the backward walk that finds the numbers for that part."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from autograd_lite.extend import (
    HOOKS,
    Array,
    Node,
    Operand,
    backpropagate,
    conform,
    conj,
    has_nan,
    read,
    under,
)

from .chain import settled
from .layers import Folding

LAST_STEPS = 6  # how much of a graph that is too large is shown: about this many steps at its end...
FIRST_LAYERS = 1  # ...this many runs of folded layers...
FIRST_INPUTS = 4  # ...this many inputs...
MOST_OPERANDS = 8  # ...and only the first and last operands of a step that has more than this


def is_finite(x: Array) -> bool:
    """Whether there is no NaN and no infinity in `x`."""
    if isinstance(x, Operand):  # a live page shows no other numbers
        return True
    return math.isfinite(x) if isinstance(x, float) else bool(np.isfinite(x).all())


class Excerpt:
    """The nodes that are `shown`, those `opened` to show how they were computed, and their gradients."""

    def __init__(self, nodes: list[Node], folding: Folding, most_steps: int, seed: Array) -> None:
        self.nodes, self.folding = nodes, folding
        visible = folding.visible
        self.is_whole = (
            len(visible) <= most_steps and sum(len(folding.inputs(x)) for x in visible) <= 3 * most_steps
        )
        self.opened: set[Node] = set()
        self.shown = {nodes[0]}
        self._open_end()
        self.ending = set(self.shown)
        self._open_start()
        # A mask of -inf is often meant, so the first NaN counts for more than an earlier infinity.
        bad = [x for x in reversed(nodes) if x.op and not is_finite(x.out)]
        self.bad_value = next((x for x in bad if has_nan(np.asarray(x.out))), bad[0] if bad else None)
        self.bad_rule: Node | None = None  # it made the first such gradient, although the output is finite
        self._watching = is_finite(nodes[0].out) if bad else True
        for node in (*bad[:1], self.bad_value):
            self._open(node)
        self._walk(seed)
        if self._open(self.bad_rule):
            self._walk(seed)

    def positions(self, node: Node) -> Sequence[int]:
        """Which of an opened node's operands are shown."""
        count = len(self.folding.inputs(node))
        return range(count) if self.is_whole or count <= MOST_OPERANDS else (0, 1, 2, 3, count - 1)

    def _open_end(self) -> None:
        for node in self.folding.visible:  # newest first, so that each is an input of one already open
            if not self.is_whole and len(self.shown) >= LAST_STEPS:
                break
            if node.op is not None and node in self.shown:
                self._open(node)

    def _open_start(self) -> None:
        for node in list(self.folding.runs)[:FIRST_LAYERS]:
            self._open(node)
        inputs = [x for x in reversed(self.folding.visible) if x.op is None and x not in self.shown]
        if self.is_whole or not self.folding.runs:  # or else the layers list the parameters
            self.shown.update(inputs[:FIRST_INPUTS])

    def _open(self, node: Node | None) -> bool:
        if node is None or (node := self.folding.owner.get(node, node)) in self.opened:
            return False
        inputs = self.folding.inputs(node)
        self.opened.add(node)
        self.shown.update([node], filter(None, (inputs[position] for position in self.positions(node))))
        return True

    def _walk(self, seed: Array) -> None:
        self.sent: dict[tuple[Node, int], Array] = {}
        self.unseen: dict[Node, Array] = {}
        self._sizes: dict[Node, Array] = {}  # of the parts of each gradient, added up
        runs = [run for end, run in self.folding.runs.items() if end in self.shown]
        in_runs = {x for run in runs for call in run for x in (call.members[-1], *call.parameters)}
        wanted = self.shown | in_runs
        hooks = HOOKS.get().adding(pull=self._pull)
        found = under(hooks, backpropagate, self.nodes, {self.nodes[0]: seed}, wanted)
        self.gradients = {node: conj(self._settled(node, gradient)) for node, gradient in found.items()}

    def _pull(self, proceed: Callable[..., Any], node: Any, g: Array, *arguments: Any) -> Any:
        gradients = proceed(node, self._settled(node, g), *arguments)
        for position, (parent, gradient, value) in enumerate(zip(node.inputs, gradients, node.values)):
            if parent is not None:
                outgoing = conj(read(conform(gradient, value, node.op)))
                size = abs(outgoing)
                if (
                    isinstance(gradient, np.ndarray) and gradient.size > outgoing.size
                ):  # a sum over a broadcast
                    size = abs(conform(abs(read(gradient)), value, node.op))
                    outgoing = settled(outgoing, size)
                self._sizes[parent] = self._sizes.get(parent, 0) + size
                self._observe(node, position, outgoing)
        return gradients

    def _settled(self, node: Node, g: Array) -> Array:
        """A gradient without the noise of parts that cancel, which would spread to all earlier steps."""
        is_plain = isinstance(g, (np.ndarray, np.generic))
        return settled(g, self._sizes[node])[()] if is_plain and node in self._sizes else g

    def _observe(self, node: Node, position: int, outgoing: Array) -> None:
        if self._watching and not is_finite(outgoing):
            self.bad_rule, self._watching = node, False
        parent = node.inputs[position]
        if parent is None or parent not in self.shown:
            return
        if node in self.folding.owner:
            node = self.folding.owner[node]
            inputs = self.folding.inputs(node)
            position = inputs.index(parent) if parent in inputs else -1  # a parameter has no edge
        if node in self.opened and position in self.positions(node):
            earlier = self.sent.get((node, position))
            self.sent[node, position] = outgoing if earlier is None else earlier + outgoing
        else:
            self.unseen[parent] = self.unseen.get(parent, 0) + outgoing
