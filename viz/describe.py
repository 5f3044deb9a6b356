"""From a Tensor to its Derivation. The numbers come from the engine's own backward walk."""

from collections import Counter
from typing import Any

import numpy as np

from autograd_lite import Tensor
from autograd_lite.extend import Array, Node, Operand, ancestors, read, unwrap

from .chain import rule_of
from .derivation import Box, Derivation, Flow, Gap, Layer, Step
from .excerpt import Excerpt, is_finite
from .layers import Call, fold
from .lines import find_lines
from .names import Names
from .notation import Formula, call, literal, sign_of, write
from .symbols import Symbol, incoming, read_rule, textbook_rule
from .tidy import tidy
lazy from .algebra import add_closed_forms

LONGEST_TITLE = 60  # characters


def describe(
    output: Tensor, most_steps: int, depth: int | None = None, every_step: bool = False
) -> Derivation:
    """How `output` and its gradients came about, with layers folded at `depth` and at most `most_steps`."""
    if depth is not None and (not isinstance(depth, (int, np.integer)) or depth < 0):
        raise ValueError(f"depth counts the levels of layers to open: give 0, 1, 2, ..., not {depth!r}.")
    nodes = ancestors(_root(output))
    names = Names(nodes)
    nodes = tidy(nodes, names)
    is_textbook = names.follow_textbook(nodes)
    last = unwrap(output) if nodes[0].op is None else nodes[0].out
    folding = fold(nodes, depth, most_steps)
    if is_textbook and depth is None and not folding.runs:
        folding.boxes = []  # the subscripts tell the layers apart, and frames would not fit on a slide
    excerpt = Excerpt(nodes, folding, most_steps, np.ones_like(last)[()])
    shown = excerpt.shown
    values = {parent: x for node in nodes for parent, x in zip(node.inputs, node.values) if parent in shown}
    values[nodes[0]] = last
    builder = _Builder(names, excerpt)
    for node in reversed(nodes):
        if node in shown:
            builder.add(node, values[node])
    with np.errstate(all="ignore"):
        for (node, position), outgoing in excerpt.sent.items():
            builder.connect(node, position, outgoing)
        derivation = Derivation(builder.steps, "", builder.target(), _gap(excerpt, builder.of_node))
        if not every_step:
            find_lines(derivation)
        if any(step.sent and not np.ndim(step.value) for step in derivation.steps):
            add_closed_forms(derivation)
    derivation.title = builder.title()
    return derivation


def _root(output: Any) -> Node:
    if not isinstance(output, Tensor):
        raise TypeError(
            f"Only a Tensor or a Value has a graph to show, and this is of type {type(output).__name__}. "
            "Pass the result itself, such as model(X) or a loss, not its .data or .item()."
        )
    if isinstance(unwrap(output), Operand):
        raise RuntimeError("A graph has no numbers while jit records it. Draw it outside the jit function.")
    if output.node is None:
        raise ValueError(
            "This Tensor has no graph to show: it does not depend on a Value or on a Tensor with "
            "requires_grad=True, or it was computed under no_grad."
        )
    return output.node


def _gap(excerpt: Excerpt, steps: dict[Node, Step]) -> Gap | None:
    if excerpt.is_whole:
        return None
    folding, opened = excerpt.folding, excerpt.opened
    closed = [node for node in folding.visible if node.op is not None and node not in opened]
    cut = [x for x in steps if x in opened and len(excerpt.positions(x)) < len(folding.inputs(x))]
    # A step that is shown from the middle only leads into the gap, so that the picture has no loop.
    used = {x for node in opened & excerpt.ending for x in folding.inputs(node)}
    after = [steps[node] for node in closed + cut if node in steps and (node in used or node in cut)]
    if not closed and not cut:
        return None
    return Gap(
        operations=dict(Counter(node.op.name for node in closed if node.op).most_common()),
        inputs=sum(node.op is None and node not in steps for node in folding.visible),
        before=[
            step
            for node, step in steps.items()
            if step.unseen is not None and (node.op is None or node not in used)
        ],
        after=after or [steps[node] for node in closed if node in steps],
    )


class _Builder:
    """Makes the Steps and Flows of one graph."""

    def __init__(self, names: Names, excerpt: Excerpt) -> None:
        self.names, self.excerpt, self.runs = names, excerpt, excerpt.folding.runs
        self.boxes: dict[Node, list[Box]] = {}
        for opened in excerpt.folding.boxes:
            if len(opened.members) == 1 and not opened.parameters:
                continue  # a frame around a lone activation would only repeat its name
            box = Box(opened.kind)
            for node in excerpt.shown.intersection(opened.members + opened.parameters):
                self.boxes.setdefault(node, []).append(box)
        self.steps: list[Step] = []
        self.of_node: dict[Node, Step] = {}
        self.constants: dict[str, Step] = {}  # by the user's name: one that is used twice is shown once
        self.operands: dict[Node, dict[int, Step]] = {}  # by position; a setting, such as an axis, has none
        self.expanded: dict[Step, Formula] = {}  # in terms of the graph's inputs, while that stays short

    def add(self, node: Node, value: Array) -> None:
        """Add a node, after all of its inputs. If it is opened, say how it was computed."""
        excerpt = self.excerpt
        positions = excerpt.positions(node) if node in excerpt.opened else ()
        if node in self.runs:
            inputs = excerpt.folding.inputs(node)
            operands = {i: self.of_node[x] for i in positions if (x := inputs[i])} | self._data(node)
        else:
            operands = {i: step for i in positions if (step := self._operand(node, i))}
        gradient = excerpt.gradients[node]
        if node is excerpt.nodes[0]:
            step = Step(self.names.of_node(node, "output"), "output", value, gradient)
        else:
            step = Step(self.names.of_node(node), "result" if node.op else "input", value, gradient)
        self.operands[node], step.inputs = operands, list(operands.values())
        step.node, step.is_named = node, step.role == "output" or self.names.knows(node)
        step.unseen, step.boxes = excerpt.unseen.get(node), self.boxes.get(node, [])
        if node in self.runs:
            step.layers = list(map(self._layer, self.runs[node]))
            step.sign = step.layers[0].kind if len(step.layers) == 1 else "layers"
            step.formula = call(step.sign, [_term(x) for x in step.inputs]).text
        elif node.op is None:
            step.breaks = not is_finite(value)
        elif node in excerpt.opened:
            step.sign, step.formula = sign_of(node.op), self._write(node, {}).text
            if len(positions) == len(node.values):
                step.op, step.arguments = node.op, [operands.get(i, x) for i, x in enumerate(node.values)]
            step.breaks = _breaks(value, step.inputs)
            step.breaks_backward = node is excerpt.bad_rule
            is_whole = all(x in self.expanded or x.is_named or not x.op for x in step.inputs)
            if is_whole and len((expanded := self._write(node, self.expanded)).text) <= LONGEST_TITLE:
                self.expanded[step] = expanded
        self.of_node[node] = step
        self.steps.append(step)

    def _data(self, end: Node) -> dict[int, Step]:
        """The constant that a run of layers starts from, if there is one."""
        first = self.runs[end][0].members[0]
        step = self._operand(first, 0) if first.inputs[0] is None and np.ndim(first.values[0]) else None
        return {-1: step} if step else {}

    def _layer(self, folded: Call) -> Layer:
        excerpt = self.excerpt
        return Layer(
            folded.kind,
            excerpt.gradients[folded.members[-1]],
            {self.names.of_parameter(x): excerpt.gradients[x] for x in folded.parameters},
            breaks=(excerpt.bad_rule or excerpt.bad_value) in folded.members,
        )

    def _write(self, node: Node, instead: dict[Step, Formula]) -> Formula:
        assert node.op is not None
        terms = [Formula("…")] * len(node.values)
        for i in self.excerpt.positions(node):
            step = self.operands[node].get(i)
            terms[i] = node.values[i] if step is None else instead.get(step) or _term(step)
        return write(node.op, terms, node.values)

    def _operand(self, node: Node, position: int) -> Step | None:
        assert node.op is not None
        if (parent := node.inputs[position]) is not None:
            return self.of_node[parent]
        value, has_rule = node.values[position], any(node.op.rules[position : position + 1])
        is_array = isinstance(value, (np.ndarray, np.generic)) and value.dtype.kind in "biufc"
        if not is_array and not (has_rule and isinstance(value, (int, float, complex))):
            return None
        name = self.names.of_array(value)
        if name in self.constants and np.array_equal(self.constants[name].value, value, equal_nan=True):
            return self.constants[name]
        if name is None and not np.ndim(value):
            step = Step(literal(value).text, "number", value)
        else:
            step = Step(self.names.for_constant(name), "constant", value, breaks=bool(np.isnan(value).any()))
        if name is not None:
            self.constants[name], step.is_named = step, True
        self.steps.append(step)
        return step

    def connect(self, node: Node, position: int, outgoing: Array) -> None:
        """Add the Flow from a node to one of its inputs."""
        result, receiver = self.of_node[node], self.operands[node][position]
        flow = Flow(result, receiver, None, None, outgoing, position)
        if node in self.runs:
            flow.formula = f"back through {result.sign}"
        elif not (np.iscomplexobj(result.value) or np.iscomplexobj(receiver.value)):
            self._read(node, flow)  # a complex flow is not the gradient times one number
        result.sent.append(flow)
        receiver.received.append(flow)

    def _read(self, node: Node, flow: Flow) -> None:
        """Find the local derivative and the formula of a Flow, from the operation's own rule."""
        result, rule = flow.result, node.op and rule_of(node.op, flow.position)
        operands = map(self.operands[node].get, range(len(node.values)))
        assert node.op is not None and rule is not None
        usual = textbook_rule(node.op, flow.position) or rule
        is_local = node.op.family == "elementwise" or not np.ndim(node.out)  # the rule is g times something
        g = incoming(result, self.target(), is_local)
        flow.local = read(rule(g.value, node.out, *node.values)) if is_local else None
        symbols = [
            value if step is None or step.role == "number" else Symbol(_term(step), value)
            for step, value in zip(operands, node.values)
        ]
        found = read_rule(lambda: usual(g, Symbol(_term(result), node.out), *symbols))
        if found is not None:
            flow.formula, flow.holds_everywhere = found.formula.text, found.holds_everywhere
            if not is_local and found.size > np.size(flow.outgoing):
                flow.formula = f"Σ({flow.formula})"  # the walk sums over what was broadcast

    def target(self) -> str:
        """What the gradients are gradients of."""
        output = self.steps[-1]
        return output.name if np.size(output.value) == 1 else f"Σ{output.name}"

    def title(self) -> str:
        """The output's formula, in terms of the inputs as far as that stays short."""
        output = self.steps[-1]
        formula = (output.line or output).formula
        if output in self.expanded:
            formula = self.expanded[output].text
        return f"{output.name} = {formula}" if formula else output.name


def _breaks(value: Array, inputs: list[Step]) -> bool:
    """Whether a step made a NaN, or an infinity, that none of its inputs had."""
    if np.isnan(value).any():
        return not any(np.isnan(x.value).any() for x in inputs)
    return not is_finite(value) and all(is_finite(x.value) for x in inputs if x.gradient is not None)


def _term(step: Step) -> Formula:
    return literal(step.value) if step.role == "number" else Formula(step.name)
