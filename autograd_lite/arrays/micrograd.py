"""What micrograd's programs use to draw a graph, to step through it and to add an operation by hand."""

import weakref
from collections.abc import Callable, Iterable
from functools import partial
from operator import call
from typing import Any

import numpy as np

from ..core.buffer import read
from ..core.graph import Node, conform
from ..core.hooks import HOOKS, PLAIN, tracking
from ..core.op import OPS, Array, Op, Operand
from ..core.tensor import Tensor
from ..core.value import Value, scalar_operators
from ..ops.elementwise import power
from .extending import extends

_SYMBOLS = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "power": "**", "relu": "ReLU"}
_initialise = Value.__init__


def _scalar_method(op: Op) -> Callable[[Value], Any]:
    """As `scalar_operators`, for a function of one number."""

    def method(self: Value) -> Any:
        x, node = self._array, self._node
        if type(x) is not np.float64 or node is None or HOOKS.get() is not PLAIN:
            return op(self)
        result = object.__new__(Value)
        result._array = out = op.forward(x)
        result._node = Node(op, (node,), (x,), out)
        return result

    method.__doc__ = getattr(Tensor, op.name, method).__doc__
    return method


@extends(Value)
class Micrograd(Value):
    def __init__(
        self, data: Any, name: Any = None, _op: str = "", *, label: str | None = None, _children: Any = ()
    ) -> None:
        if type(data) in (float, int) and not (name or label or _children) and HOOKS.get() is PLAIN:
            self._array = np.float64(data)  # there is nothing to convert or to check
            self._node = node = Node(None, (), (), None)
            node.notes = {"value": weakref.ref(self)}
            return
        if isinstance(name, (tuple, list, set)):  # micrograd's `Value(data, children, op)`
            name, _children = None, name
        _initialise(self, data, name or label)
        if _children:
            self._node = _node_by_hand(self, _children, _op)
        self._settle()

    def _settle(self) -> None:
        """Hold a scalar, which is quicker than an array, and let `_prev` find this very object."""
        self._array = self._array[()]
        if self._node is not None:
            self._node.name, self._node.notes = self._name, {"value": weakref.ref(self)}

    def __setstate__(self, state: Any) -> None:
        Tensor.__setstate__(self, state)
        self._settle()

    def _update(self, op: Op, other: Array) -> Any:
        updates_parameter = self._node is not None and self._node.op is None and not tracking()
        return Tensor._update(self, op, other) if updates_parameter else op(self, other)

    __pow__, __rpow__ = scalar_operators(power)
    __neg__, exp, log, tanh, relu = (
        _scalar_method(OPS[x]) for x in ("negative", "exp", "log", "tanh", "relu")
    )

    def __repr__(self) -> str:
        if isinstance(self._read(), Operand):
            return f"Value(data={self._read()!r})"
        name = "" if self.name is None else f", name={self.name!r}"
        return f"Value(data={self.data}, grad={self.grad}{name})"

    label = Tensor.name

    @property
    def _op(self) -> str:
        op = self._node and self._node.op
        return _SYMBOLS.get(op.name, op.name) if op else ""

    @property
    def _prev(self) -> set[Value]:
        parents = set()
        for node, value in zip(self._node.inputs, self._node.values) if self._node else ():
            if node is not None:
                node.notes = node.notes or {}
                parent = node.notes["value"]() if "value" in node.notes else None
                if parent is None:  # the same node must give the same object, or a walk would repeat it
                    parent = Value._wrap(value, node)
                    parent._name, node.notes["value"] = node.name, weakref.ref(parent)
                parents.add(parent)
        return parents

    @property
    def _backward(self) -> Callable[[], None]:
        return vars(self).get("_by_hand") or (lambda: _step(self._node))

    @_backward.setter
    def _backward(self, function: Callable[[], None]) -> None:
        if self._node is None or self._node.op is None or self._node.op.is_built_in:
            raise TypeError("`_backward` would never be called. Set it on a Value(data, children, op).")
        self._by_hand = function


def _node_by_hand(result: Value, children: Iterable[Value], name: str) -> Node:
    """A node whose rules ask `result._backward` for each child's gradient."""
    children = list({child._node: child for child in children if child._node}.values())

    def rule(child: Value, g: Array, out: Array, *values: Array) -> float:
        if isinstance(out, Operand) or HOOKS.get().write is not call:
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
    return Node(op, tuple(c._node for c in children), tuple(c._read() for c in children), result._array)


def _step(node: Node | None) -> None:
    """One step of the chain rule: add this node's share to `.grad` of each of its inputs."""
    if node is None or node.op is None or node.grad is None:
        return
    for rule, parent, value in zip(node.op.rules, node.inputs, node.values):
        if rule is not None and parent is not None:
            with np.errstate(all="ignore"):
                share = conform(rule(read(node.grad), node.out, *node.values), value, node.op)
            parent.grad = (0 if parent.grad is None else read(parent.grad)) + share
