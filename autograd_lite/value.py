"""Value: a Tensor that holds one number, with micrograd's interface."""

import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from . import handwritten
from .graph import Node
from .modes import MODE, PLAIN
from .op import OPS, Array, Op, Operand, as_operand
from .ops import elementwise
from .tensor import Tensor

_SYMBOLS = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "power": "**", "relu": "ReLU"}


def _arithmetic(op: Op, reflected: bool = False) -> Callable[[Value, Any], Any]:
    """`Tensor._apply` for two single numbers, without the loops that would take most of its time."""
    forward, new, mode = op.forward, object.__new__, MODE.get

    def method(self: Value, other: Any) -> Any:
        if type(other) is Value:
            number, node = other._array, other._node
        elif type(other) in (float, int, np.float64):
            number, node = other, None
        else:
            number = None
        if number is None or self._node is None or mode() is not PLAIN:
            return op(as_operand(other), self) if reflected else op(self, as_operand(other))
        result = new(Value)
        if reflected:
            result._array = out = forward(number, self._array)
            result._node = Node(op, (node, self._node), (number, self._array), out)
        else:
            result._array = out = forward(self._array, number)
            result._node = Node(op, (self._node, node), (self._array, number), out)
        return result

    return method


class Value(Tensor):
    """One float64 that needs a gradient. `.data` and `.grad` read as floats, and `.grad` starts at 0."""

    _priority = 1  # with an array Tensor, the result is a Tensor
    _lent, _source = False, None
    _name: str | None = None

    def __init__(
        self, data: Any, name: Any = None, _op: str = "", *, label: str | None = None, _children: Any = ()
    ) -> None:
        if isinstance(name, (tuple, list, set)):  # micrograd's `Value(data, children, op)`
            name, _children = None, name
        super().__init__(data, requires_grad=True, dtype=float, name=name or label)
        if self.shape:
            raise ValueError(f"A Value holds one number, but this has shape {self.shape}. Use a Tensor.")
        self._settle()
        if _children:
            self._node = handwritten.node(self, _children, _op)
            self._settle()

    def _settle(self) -> None:
        """Hold a scalar, which is quicker than an array, and let `_prev` find this very object."""
        self._array = self._array[()]
        if self._node is not None:
            self._node.name, self._node.notes = self._name, {"value": weakref.ref(self)}

    def __setstate__(self, state: Any) -> None:
        super().__setstate__(state)
        self._settle()

    def _result(self, out: Array, node: Node | None) -> Tensor:
        if out.ndim or out.dtype != np.float64:
            return super()._result(out, node)
        return Value._wrap(out, node)

    def _update(self, op: Op, other: Array) -> Any:
        updates_parameter = self.is_leaf and self._node is not None and not MODE.get().tracking
        return super()._update(op, other) if updates_parameter else op(self, other)

    __add__, __radd__ = _arithmetic(elementwise.add), _arithmetic(elementwise.add, True)
    __sub__, __rsub__ = _arithmetic(elementwise.subtract), _arithmetic(elementwise.subtract, True)
    __mul__, __rmul__ = _arithmetic(elementwise.multiply), _arithmetic(elementwise.multiply, True)
    __truediv__, __rtruediv__ = _arithmetic(elementwise.divide), _arithmetic(elementwise.divide, True)
    __pow__, __rpow__ = _arithmetic(elementwise.power), _arithmetic(elementwise.power, True)

    @property
    def data(self) -> Any:
        """The number, as a float."""
        return self.item()

    @data.setter
    def data(self, new: Any) -> None:
        if type(new) in (float, int, np.float64) and MODE.get().recorder is None:
            self._array = np.float64(new)
        else:
            Tensor.data.fset(self, new)  # type: ignore[attr-defined]

    @property
    def grad(self) -> Any:
        """The gradient from `backward()`, as a float."""
        gradient = self._node.grad if self._node and MODE.get().recorder is None else super().grad
        return 0.0 if gradient is None else gradient.item()

    @grad.setter
    def grad(self, new: Any) -> None:
        is_zero = type(new) in (float, int) and new == 0
        Tensor.grad.fset(self, None if is_zero else new)  # type: ignore[attr-defined]

    def detach(self) -> Value:
        return Value._wrap(self._read())

    def __repr__(self) -> str:
        if isinstance(self._read(), Operand):
            return f"Value(data={self._read()!r})"
        name = "" if self.name is None else f", name={self.name!r}"
        return f"Value(data={self.data}, grad={self.grad}{name})"

    # What micrograd's programs use to draw a graph, to step through it and to extend it.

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
        return vars(self).get("_by_hand") or (lambda: handwritten.step(self._node))

    @_backward.setter
    def _backward(self, function: Callable[[], None]) -> None:
        if self._node is None or self._node.op is None or OPS.get(self._node.op.name) is self._node.op:
            raise TypeError("`_backward` would never be called. Set it on a Value(data, children, op).")
        self._by_hand = function
