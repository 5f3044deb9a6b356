"""Taking out the steps that `grad` adds for its own bookkeeping: copies, and products with the seed 1."""

import numpy as np

from autograd_lite.graph import Node
from autograd_lite.ops.elementwise import identity, multiply, power

from .names import Names


def tidy(nodes: list[Node], names: Names) -> list[Node]:
    """An equal graph without unnamed steps that change nothing. The user's own graph is left as it is."""
    if not any(node.op is identity for node in nodes):
        return nodes
    twins: dict[Node | None, Node] = {}
    kept: list[Node] = []
    for node in reversed(nodes):
        same = twins.get(_passed_on(node))
        if same is not None and not names.knows(node) and node is not nodes[0]:
            twins[node] = same
        elif same is not None and same.op is not None and not names.knows(same):
            twins[node] = same
            names.share(node, same)
        else:
            is_input = node.op is identity and node.inputs[0] is None
            inputs = () if is_input else tuple(map(twins.get, node.inputs))
            twin = twins[node] = Node(None if is_input else node.op, inputs, node.values, node.out)
            twin.order, twin.notes = node.order, node.notes
            names.share(node, twin)
            kept.append(twin)
    return kept[::-1]


def _passed_on(node: Node) -> Node | None:
    """The input that a node merely repeats."""
    if node.op is identity:
        return node.inputs[0]
    for one in (0, 1) if node.op is multiply else (1,) if node.op is power else ():
        is_one = node.inputs[one] is None and np.all(node.values[one] == 1)
        if is_one and np.shape(node.values[1 - one]) == np.shape(node.out):
            return node.inputs[1 - one]
    return None
