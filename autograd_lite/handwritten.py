"""micrograd's way to add an operation: `out = Value(data, children, op)`, then `out._backward = ...`."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from .graph import Node, conform
from .modes import MODE
from .op import Array, Op, Operand
lazy from .value import Value


def node(result: Value, children: Iterable[Value], name: str) -> Node:
    """A node whose rules ask `result._backward` for each child's gradient."""
    children = list({child._node: child for child in children if child._node}.values())

    def rule(child: Value, g: Array, out: Array, *values: Array) -> float:
        if isinstance(out, Operand) or MODE.get().recorder is not None:
            raise TypeError(
                "A hand-written `_backward` works on floats, so it can be neither differentiated nor "
                "compiled. Write the operation with np.* functions, or as an al.Op."
            )
        if "_by_hand" not in vars(result):
            raise TypeError(f"The Value made by {name!r} has children but no `_backward`. Assign one.")
        # The function reads and writes `.grad`, so lend it clean ones and put the real ones back.
        saved = {value._node: value._node.grad for value in (result, *children) if value._node}
        try:
            for value in children:
                value.grad = 0
            result.grad = g
            result._backward()
            return float(child.grad)
        finally:
            for each, gradient in saved.items():
                each.grad = gradient

    def forward(*values: Any) -> Array:
        raise TypeError(f"{name!r} was computed by hand, so it cannot be run again. Write it as an al.Op.")

    op = Op(name or "custom", forward, tuple(partial(rule, child) for child in children))
    return Node(op, tuple(c._node for c in children), tuple(c._array for c in children), result._array)


def step(node: Node | None) -> None:
    """One step of the chain rule: add this node's share to `.grad` of each of its inputs."""
    if node is None or node.op is None or node.grad is None:
        return
    for rule, parent, value in zip(node.op.rules, node.inputs, node.values):
        if rule is not None and parent is not None:
            with np.errstate(all="ignore"):
                share = conform(rule(node.grad, node.out, *node.values), value, node.op)
            parent.grad = (0 if parent.grad is None else parent.grad) + share
