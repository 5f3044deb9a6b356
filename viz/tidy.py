"""A graph as a reader thinks of it: steps with plain arrays and one result, and no needless copies."""

from functools import partial
from typing import Any

import numpy as np

from autograd_lite import Op
from autograd_lite.extend import OPS, Array, Node, Rule, Store, pick, read

from .chain import rule_of
from .names import Names

identity, copy, multiply, power = OPS["identity"], OPS["copy"], OPS["multiply"], OPS["power"]


def tidy(nodes: list[Node], names: Names) -> list[Node]:
    """An equal graph without unnamed steps that change nothing. The user's own graph is left as it is."""
    if not any(node.op in (identity, copy, pick) or _has_stores(node) for node in nodes):
        return nodes
    for node in nodes:  # newest first, as each version of an array is restored from the next
        read(node.out)
    twins: dict[Node | None, Node] = {}
    kept: list[Node] = []
    for node in reversed(nodes):
        if type(node.out) is tuple:
            continue
        same = twins.get(_passed_on(node))
        if node.op is None:
            twins[node] = node
            kept.append(node)
        elif same is not None and not names.knows(node) and node is not nodes[0]:
            twins[node] = same
        elif same is not None and same.op is not None and not names.knows(same):
            twins[node] = same
            names.share(node, same)
        else:
            is_input = node.op is identity and node.inputs[0] is None
            source: Any = node.inputs[0] if node.op is pick else node
            op = None if is_input else _one_result(source, node.values[1]) if node.op is pick else node.op
            inputs = () if is_input else tuple(map(twins.get, source.inputs))
            twin = twins[node] = Node(op, inputs, tuple(map(read, source.values)), read(node.out))
            twin.order, twin.notes = node.order, node.notes
            names.share(node, twin)
            kept.append(twin)
    return kept[::-1]


def _has_stores(node: Node) -> bool:
    return any(isinstance(x, Store) for x in (node.out, *node.values))


def _one_result(node: Any, which: int) -> Op:
    """The operation of a node with several results, as if it had only one of them."""

    def rule(whole: Rule, g: Array, out: Array, *values: Any) -> Array:
        return whole(
            tuple(g if i == which else np.zeros_like(x) for i, x in enumerate(node.out)), node.out, *values
        )

    rules = [rule_of(node.op, position) for position in range(len(node.values))]
    return Op(f"{node.op.name}[{which}]", node.op.forward, tuple(x and partial(rule, x) for x in rules))


def _passed_on(node: Node) -> Node | None:
    """The input that a node merely repeats."""
    if node.op in (identity, copy):
        return node.inputs[0]
    for one in (0, 1) if node.op is multiply else (1,) if node.op is power else ():
        is_one = node.inputs[one] is None and np.all(node.values[one] == 1)
        if is_one and np.shape(node.values[1 - one]) == np.shape(node.out):
            return node.inputs[1 - one]
    return None
