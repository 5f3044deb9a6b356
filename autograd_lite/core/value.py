"""Value: a Tensor that holds one number, as in micrograd."""

from collections.abc import Callable
from operator import call
from typing import Any

import numpy as np

from .buffer import read
from .graph import Node
from .hooks import HOOKS, PLAIN
from .op import Array, Op
from .rules import add, divide, multiply, operators, subtract
from .tensor import Tensor


def scalar_operators(op: Op) -> tuple[Callable[[Any, Any], Any], Callable[[Any, Any], Any]]:
    """`operators(op)`, with a short way for two plain numbers. It is `Tensor.apply` without the loop."""
    forward, new, hooks, float64 = op.forward, object.__new__, HOOKS.get, np.float64

    def operator(general: Callable[[Any, Any], Any], is_left: bool) -> Callable[[Any, Any], Any]:
        def method(self: Value, other: Any) -> Any:
            a, node = self._array, self._node
            b, other_node = (other._array, other._node) if type(other) is Value else (other, None)
            if type(a) is not float64 or type(b) not in _NUMBERS or node is None or hooks() is not PLAIN:
                return general(self, other)
            result = new(Value)
            if is_left:
                result._array = out = forward(a, b)
                result._node = Node(op, (node, other_node), (a, b), out)
            else:
                result._array = out = forward(b, a)
                result._node = Node(op, (other_node, node), (b, a), out)
            return result

        return method

    left, right = operators(op)
    return operator(left, True), operator(right, False)


_NUMBERS = frozenset((np.float64, float, int))


class Value(Tensor):
    """One float64 that needs a gradient. `.data` and `.grad` read as floats, and `.grad` starts at 0."""

    level = 99  # with any other Tensor, the result is a Tensor
    _link = None
    _name: str | None = None

    def __init__(self, data: Any, name: str | None = None) -> None:
        super().__init__(data, requires_grad=True, dtype=float, name=name)
        if self.shape:
            raise ValueError(f"A Value holds one number, but this has shape {self.shape}. Use a Tensor.")
        self._array = self._array[()]  # a scalar is quicker than an array

    def _result(self, out: Array, node: Any) -> Any:
        if isinstance(out, tuple) or out.shape or out.dtype != np.float64:
            return super()._result(out, node)
        return Value._wrap(out, node)

    __add__, __radd__ = scalar_operators(add)
    __sub__, __rsub__ = scalar_operators(subtract)
    __mul__, __rmul__ = scalar_operators(multiply)
    __truediv__, __rtruediv__ = scalar_operators(divide)

    @property
    def data(self) -> Any:
        """The number, as a float."""
        return self.item()

    @data.setter
    def data(self, new: Any) -> None:
        if type(new) in _NUMBERS and HOOKS.get().write is call:
            self._array = np.float64(new)
        else:
            Tensor.data.fset(self, new)  # type: ignore[attr-defined]

    @property
    def grad(self) -> Any:
        """The gradient from `backward()`, as a float."""
        gradient = self._node and HOOKS.get().read(getattr, self._node, "grad")
        return 0.0 if gradient is None else read(gradient).item()

    @grad.setter
    def grad(self, new: Any) -> None:
        is_zero = type(new) in (float, int) and new == 0
        Tensor.grad.fset(self, None if is_zero else new)  # type: ignore[attr-defined]

    def detach(self) -> Value:
        """The same number as a constant."""
        return Value._wrap(self._read())
