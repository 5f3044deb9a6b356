"""From a Tensor to its Derivation. The numbers come from the engine's own backward walk."""

from collections import Counter
from typing import Any

import numpy as np

from autograd_lite import Tensor
from autograd_lite.graph import Node, ancestors, backpropagate
from autograd_lite.op import Array, Operand
from autograd_lite.tensor import unwrap

from .derivation import Derivation, Flow, Gap, Step
from .names import Names
from .notation import POWER, Formula, literal, sign_of, write
from .symbols import LONGEST, ONE, Symbol, read_rule

LAST_STEPS = 8  # how much of a graph that is too large is shown: about this many steps at its end...
FIRST_INPUTS = 6  # ...and this many inputs


def describe(output: Tensor, most_steps: int) -> Derivation:
    """How `output` and its gradients came about, with a gap if it took more than `most_steps`."""
    nodes = ancestors(_root(output))
    opened, shown = _choose(nodes, most_steps)
    values = {parent: x for node in nodes for parent, x in zip(node.inputs, node.values) if parent in shown}
    values[nodes[0]] = unwrap(output) if nodes[0].op is None else nodes[0].out
    sent: dict[tuple[Node, int], Array] = {}
    unseen: dict[Node | None, Array] = {}

    def observe(node: Node, position: int, incoming: Array, outgoing: Array) -> None:
        if node in opened:
            sent[node, position] = outgoing
        elif (parent := node.inputs[position]) in shown:
            unseen[parent] = unseen.get(parent, 0) + outgoing

    seed = np.ones_like(values[nodes[0]])[()]
    gradients = backpropagate(nodes, {nodes[0]: seed}, shown, observe=observe)
    builder = _Builder(Names(nodes), nodes[0])
    for node in reversed(nodes):
        if node in shown:
            builder.add(node, values[node], gradients[node], node in opened).unseen = unseen.get(node)
    with np.errstate(all="ignore"):
        for (node, position), outgoing in sent.items():
            builder.connect(node, position, outgoing)
    gap = _gap(nodes, opened, builder.of_node)
    return Derivation(builder.steps, builder.title(), builder.target(), gap)


def _root(output: Any) -> Node:
    if not isinstance(output, Tensor):
        raise TypeError(
            f"Only a Tensor or a Value has a graph to show, and this is of type {type(output).__name__}. "
            "Pass the result itself, not its .data or .item()."
        )
    if isinstance(unwrap(output), Operand):
        raise RuntimeError("A graph has no numbers while jit records it. Draw it outside the jit function.")
    if output.node is None:
        raise ValueError(
            "This Tensor has no graph to show: it does not depend on a Value or on a Tensor with "
            "requires_grad=True, or it was computed under no_grad or jit."
        )
    return output.node


def _choose(nodes: list[Node], most_steps: int) -> tuple[set[Node], set[Node]]:
    """The nodes whose operation is shown, and all the nodes that are shown."""
    operations = [node for node in nodes if node.op is not None]
    if len(nodes) <= most_steps:
        return set(operations), set(nodes)
    opened, shown = set(), {nodes[0]}
    for node in operations:  # newest first, so that each is an input of one that is already open
        if len(shown) >= LAST_STEPS:
            break
        opened.add(node)
        shown.update(filter(None, node.inputs))
    inputs = [node for node in reversed(nodes) if node.op is None and node not in shown]
    return opened, shown.union(inputs[:FIRST_INPUTS])


def _gap(nodes: list[Node], opened: set[Node], steps: dict[Node, Step]) -> Gap | None:
    closed = [node for node in nodes if node.op is not None and node not in opened]
    if not closed:
        return None
    return Gap(
        operations=dict(Counter(node.op.name for node in closed if node.op).most_common()),
        inputs=sum(node.op is None and node not in steps for node in nodes),
        before=[step for node, step in steps.items() if node.op is None and step.unseen is not None],
        after=[steps[node] for node in closed if node in steps],
    )


class _Builder:
    """Makes the Steps and Flows of one graph."""

    def __init__(self, names: Names, root: Node) -> None:
        self.names, self.root = names, root
        self.steps: list[Step] = []
        self.of_node: dict[Node, Step] = {}
        self.constants: dict[str, Step] = {}  # by the user's name: one that is used twice is shown once
        self.operands: dict[Node, list[Step | None]] = {}  # None for a setting, such as an axis
        self.expanded: dict[Step, Formula] = {}  # in terms of the graph's inputs, while that stays short

    def add(self, node: Node, value: Array, gradient: Array, opened: bool) -> Step:
        """Add a node, after all of its inputs. If it is `opened`, say how it was computed."""
        operands = [self._operand(node, position) for position in range(len(node.values) if opened else 0)]
        if node is self.root:
            step = Step(self.names.of_node(node, "output"), "output", value, gradient)
        else:
            step = Step(self.names.of_node(node), "result" if node.op else "input", value, gradient)
        if opened and node.op is not None:
            self.operands[node] = operands
            step.inputs, step.sign = list(filter(None, operands)), sign_of(node.op)
            step.formula = self._write(node, {}).text
            step.breaks = not np.isfinite(value).all() and all(
                np.isfinite(x.value).all() for x in step.inputs
            )
            if len((expanded := self._write(node, self.expanded)).text) <= LONGEST:
                self.expanded[step] = expanded
        self.of_node[node] = step
        self.steps.append(step)
        return step

    def _write(self, node: Node, instead: dict[Step, Formula]) -> Formula:
        assert node.op is not None
        terms = [
            value if step is None else instead.get(step) or _term(step)
            for step, value in zip(self.operands[node], node.values)
        ]
        return write(node.op, terms, node.values)

    def _operand(self, node: Node, position: int) -> Step | None:
        assert node.op is not None
        if (parent := node.inputs[position]) is not None:
            return self.of_node[parent]
        value, has_rule = node.values[position], any(node.op.rules[position : position + 1])
        is_array = isinstance(value, (np.ndarray, np.generic)) and value.dtype.kind in "biuf"
        if not is_array and not (has_rule and isinstance(value, (int, float))):
            return None
        name = self.names.of_array(value)
        if name in self.constants and np.array_equal(self.constants[name].value, value, equal_nan=True):
            return self.constants[name]
        if name is None and not np.ndim(value):
            step = Step(literal(value).text, "number", value)
        else:
            step = Step(self.names.for_constant(name), "constant", value)
        if name is not None:
            self.constants[name] = step
        self.steps.append(step)
        return step

    def connect(self, node: Node, position: int, outgoing: Array) -> None:
        """Add the Flow from a node to one of its inputs."""
        result, operands = self.of_node[node], self.operands[node]
        receiver, rule = operands[position], node.op and node.op.rules[position]
        assert node.op is not None and rule is not None and receiver is not None
        if node.op.kind == "elementwise" or not np.ndim(node.out):  # so the rule is g times something
            g = Symbol(ONE, np.ones_like(node.out)[()])
            local = rule(g.value, node.out, *node.values)
        else:
            g, local = Symbol(Formula(f"∂{self.target()}/∂{result.name}", POWER), result.gradient), None
        symbols = [
            value if step is None or step.role == "number" else Symbol(_term(step), value)
            for step, value in zip(operands, node.values)
        ]
        read = read_rule(rule, g, Symbol(_term(result), node.out), symbols)
        formula = None if read is None else read.formula.text
        if read is not None and local is None and read.size > np.size(outgoing):
            formula = f"Σ({formula})"  # the walk sums over what was broadcast
        flow = Flow(result, receiver, local, formula, outgoing)
        result.sent.append(flow)
        receiver.received.append(flow)

    def target(self) -> str:
        """What the gradients are gradients of."""
        output = self.steps[-1]
        return output.name if np.size(output.value) == 1 else f"Σ{output.name}"

    def title(self) -> str:
        """The output's formula, in terms of the inputs as far as that stays short."""
        output = self.steps[-1]
        formula = self.expanded[output].text if output in self.expanded else output.formula
        return f"{output.name} = {formula}" if formula else output.name


def _term(step: Step) -> Formula:
    return literal(step.value) if step.role == "number" else Formula(step.name)
