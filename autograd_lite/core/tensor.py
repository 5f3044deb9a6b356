"""Tensor: an array that remembers how it was computed."""

import copy
import math
import weakref
from collections import deque
from functools import partial
from itertools import repeat
from operator import call
from typing import Any, Self

import numpy as np

from .buffer import Buffer, Store, read
from .graph import Node, ancestors, backpropagate, nobody, pick
from .hooks import HOOKS, Hooks, tracking
from .op import PLAIN_TYPES, Array, Op, Operand, Shape, as_array
from .rules import broadcast, conj, converted

_NUMBERS = frozenset((float, int, bool))
COMPLEX_RESULT = (
    "Only a real result has a gradient, and this one is complex. Take the real number that you want to "
    "change: abs(z) ** 2, z.real or z.imag."
)


class Tensor(Operand):
    """An array whose operations leave nodes behind, so that `backward()` can apply the chain rule."""

    __slots__ = ("_array", "_node", "_link", "_name", "__weakref__")
    level = 100  # it may hold any other Operand, and none holds it
    _array: Array  # a Buffer, or else something that nobody writes to
    _node: Node | None  # None if no gradient is needed
    _link: Any  # None, or for a view, what brings `_array` and `_node` up to date with its base
    _name: str | None

    def __init__(self, data: Any, requires_grad: bool = False, dtype: Any = None, name: str | None = None):
        data = as_array(data)
        if dtype is None:
            dtype = float if requires_grad and data.dtype.kind not in "fc" else data.dtype.newbyteorder("=")
        data = as_array(converted(data, np.dtype(dtype)))  # a copy. As with np.array(t), gradients reach `t`
        data, node = (data._array, data._node) if isinstance(data, Tensor) else (data, None)
        if requires_grad and node is not None:
            raise ValueError("This data is part of a graph. To start a new one, pass `data.detach()`.")
        self._array, self._node, self._link, self._name = None, node, None, None
        HOOKS.get().write(setattr, self, "_array", data)
        if node is not None:
            node.holder = weakref.ref(self)
        if requires_grad:
            self.requires_grad = True
        self.name = name

    @classmethod
    def _wrap(cls, array: Array, node: Node | None = None) -> Self:
        tensor = object.__new__(cls)
        tensor._array, tensor._node, tensor._link, tensor._name = array, node, None, None
        return tensor

    def apply(self, op: Op, inputs: tuple[Any, ...], hooks: Hooks | None = None) -> Array:
        """The one way to apply an operation: unwrap, call it again, and note where the result came from."""
        if hooks is None:
            hooks = HOOKS.get()
            if hooks.apply is not call:  # the hook goes first, and comes back here if it wants to proceed
                return hooks.apply(partial(Tensor.apply, self, hooks=hooks), op, inputs)
        values: list[Any] = []
        parents: list[Node | None] = []
        is_tracked = False
        borrows = False  # an input is neither a Tensor nor a number, so its owner might change it
        wraps = False  # a value is an Operand, whose turn comes next
        for x in inputs:
            parent = None
            if isinstance(x, Tensor):
                tensor, x = x, x._array
                if type(x) not in PLAIN_TYPES or tensor._link or hooks.read is not call:
                    x = tensor._read(op)
                    wraps = wraps or type(x) not in PLAIN_TYPES
                i = len(values)
                if tensor._node and (op.rules[i] if i < len(op.rules) else _has_joint_rule(op, i)):
                    parent, is_tracked = tensor._node, True
            elif type(x) not in _NUMBERS:
                borrows, wraps = True, wraps or isinstance(x, Operand)
                if type(x) is complex and self.dtype == np.float64:  # 1j * np.float64(2) is no NumPy number
                    x = np.complex128(x)
            values.append(x)
            parents.append(parent)
        is_tracked = is_tracked and (hooks.tracks is None or hooks.tracks())
        if borrows and (not op.is_built_in or (is_tracked and np.ndarray in map(type, inputs))):
            _snapshot_borrowed(op, inputs, values)
        out = op(*values) if wraps else op.forward(*values)  # the second is the same, and quicker
        if not op.rules and not op.joint_rule:
            return out
        return self._result(out, Node(op, tuple(parents), tuple(values), out) if is_tracked else None)

    def _result(self, out: Array, node: Any) -> Any:
        if type(out) not in PLAIN_TYPES:
            if isinstance(out, tuple):
                return several_results(out, node)
            if not isinstance(out, (Operand, np.ndarray, np.generic)):
                raise TypeError(
                    f"A forward function gave a {type(out).__name__}. Return a NumPy array or scalar."
                )
        if node is not None and out.dtype.kind not in "fc":
            if out.dtype.kind not in "biu" or not node.op.is_built_in:
                raise TypeError(f"{node.op.name} gave {out.dtype}, which has no gradient. Return floats.")
            node = None
        result = object.__new__(Tensor)
        result._array, result._node, result._link, result._name = out, node, None, None
        if node is not None:
            node.holder = weakref.ref(result)
        return result

    def backward(self, seed: Any = None) -> None:
        """Add the gradient of this number to `.grad` of every leaf that it depends on.

        For more than one number, `seed` is the gradient that arrives here, in the same shape.
        """
        if (root := self.node) is None:
            raise RuntimeError(
                "There is nothing to differentiate: this result does not depend on a Tensor with "
                "requires_grad=True, or it was computed under no_grad."
            )
        nodes, hooks = ancestors(root), HOOKS.get()
        held = {node for node in nodes if node.holder is None or node.holder() is not None}
        found = backpropagate(nodes, {root: self._seed(seed)}, held)
        for node, gradient in found.items():
            if type(gradient) is not np.float64:  # this spares a graph of Values the call
                found[node] = conj(gradient)
            if node.op is None and (earlier := hooks.read(getattr, node, "grad")) is not None:
                found[node] = read(earlier) + found[node]
        # One call into C, so that not even Ctrl-C can leave some gradients written and others not.
        deque(map(partial(hooks.write, setattr), found, repeat("grad"), found.values(), strict=False), 0)

    def _seed(self, seed: Any) -> Array:
        if seed is None and self.dtype.kind == "c":
            raise TypeError(COMPLEX_RESULT)
        if seed is None and not self.shape:
            return self.dtype.type(1)
        if seed is None and math.prod(self.shape) != 1:
            raise ValueError(
                f"backward() needs a single number, but this Tensor has shape {self.shape}. "
                "Call .sum() or .mean() first, or pass the incoming gradient: backward(seed)."
            )
        seed = np.ones(self.shape, self.dtype) if seed is None else converted(unwrap(seed), self.dtype)
        if seed.shape != self.shape:
            raise ValueError(f"The seed has shape {seed.shape}, but it must match the Tensor's {self.shape}.")
        return conj(seed)

    # Reading and writing

    def _read(self, op: Op | None = None) -> Array:
        """The numbers as they are now, which no later write will change."""
        if self._link:
            self._link.refresh(self)
        array = HOOKS.get().read(getattr, self, "_array")
        return array if type(array) in PLAIN_TYPES else read(array, op)

    @property
    def data(self) -> Array:
        """The numbers, as an ndarray that may be written to. Gradients do not flow through it."""
        return HOOKS.get().lend(self._link.lend if self._link else lend, self, "_array")

    @data.setter
    def data(self, new: Any) -> None:
        new = constant(new, is_parameter=self._node is not None)
        if new.shape != self.shape:
            raise ValueError(f"New data of shape {new.shape} does not fit a Tensor of shape {self.shape}.")
        if self._link:
            self.data[...] = new
            return
        kind = self.dtype.kind
        if kind in "fc" and new.dtype != self.dtype and (new.dtype.kind != kind or not new.shape):
            new = converted(new, self.dtype)
        HOOKS.get().write(_keep_copy, self, "_array", new)

    @property
    def grad(self) -> Array:
        """The gradient from `backward()`, or None. A leaf adds up passes; any other Tensor shows the last."""
        return None if self.node is None else HOOKS.get().lend(lend, self._node, "grad")

    @grad.setter
    def grad(self, new: Any) -> None:
        if new is not None:
            if self.node is None:
                raise ValueError("This Tensor has no gradient to set. Create it with requires_grad=True.")
            if (new := unwrap(new)).shape not in ((), self.shape):
                raise ValueError(f"A gradient of shape {new.shape} does not fit the shape {self.shape}.")
            if (new.shape, new.dtype) != (self.shape, self.dtype):
                new = converted(broadcast(new, self.shape), self.dtype)
        if self.node is not None:
            HOOKS.get().write(_keep_copy, self._node, "grad", new)

    def detach(self) -> Tensor:
        """The same numbers as a constant, which later writes leave alone."""
        return Tensor._wrap(self._read())

    def item(self) -> Any:
        """The single entry as a Python number. Gradients do not flow through it."""
        return self._read().item()

    # What it is

    @property
    def shape(self) -> Shape:
        """The length of each axis."""
        return self._array.shape  # type: ignore[no-any-return]

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the entries."""
        return self._array.dtype  # type: ignore[no-any-return]

    @property
    def node(self) -> Node | None:
        """This Tensor's place in the graph, or None if it needs no gradient."""
        if self._link:
            self._link.refresh(self)
        return self._node

    @property
    def is_leaf(self) -> bool:
        """Whether this Tensor starts a graph, or is outside any."""
        return (node := self.node) is None or node.op is None

    @property
    def requires_grad(self) -> bool:
        """Whether `backward()` computes this Tensor's gradient. Set it to False to freeze a parameter."""
        return self.node is not None

    @requires_grad.setter
    def requires_grad(self, wanted: bool) -> None:
        if wanted and self.dtype.kind not in "fc":
            raise TypeError(f"Only floats have gradients, and this holds {self.dtype}. Use dtype=float.")
        if bool(wanted) != self.requires_grad:
            HOOKS.get().write(setattr, self, "_node", Node(None, (), (), None) if wanted else None)
            self._link, self.name = None, self._name  # a view becomes a Tensor in its own right

    @property
    def name(self) -> str | None:
        """What pictures call this Tensor."""
        return self._name

    @name.setter
    def name(self, name: str | None) -> None:
        self._name = name
        if (node := self.node) is not None:
            node.name = name


def _has_joint_rule(op: Op, i: int) -> bool:
    if op.rules and tracking():
        raise TypeError(f"Input {i} of {op.name} needs a gradient, but has no rule. Give it one, or None.")
    return op.joint_rule is not None


def several_results(outs: tuple[Array, ...], node: Node | None) -> tuple[Tensor, ...]:
    """A Tensor for each of an operation's results."""
    results = tuple(map(Tensor._wrap, outs))
    for i, result in enumerate(results):
        if node is not None and result.dtype.kind in "fc":
            result._node = Node(pick, (node, None), (outs, i), outs[i])
            result._node.holder, node.holder = weakref.ref(result), nobody
    return results


def unwrap(x: Any) -> Array:
    """The numbers in `x`, to be read only."""
    return x._read() if isinstance(x := as_array(x), Tensor) else x


def constant(x: Any, is_parameter: bool = False) -> Array:
    """Like `unwrap`, where the user may not expect to lose a gradient: a hook gets the chance to object.

    `no_grad` says that the loss is meant, unless the numbers are to become those of a parameter.
    """
    if isinstance(x := as_array(x), Tensor) and x.node is not None and (is_parameter or tracking()):
        HOOKS.get().drop(unwrap, x)
    return x._read() if isinstance(x, Tensor) else x


def _snapshot_borrowed(op: Op, inputs: tuple[Any, ...], values: list[Any]) -> None:
    """Copy the arrays that no Tensor protects: their owner may refill them before the backward pass."""
    for i, x in enumerate(inputs):
        if type(x) is np.ndarray:
            values[i] = x.copy("K")
        elif not op.is_built_in and not isinstance(x, (Operand, type)):  # arrays of any kind, at any depth
            holds_arrays = isinstance(x, (list, tuple, dict, frozendict)) or hasattr(x, "__array__")
            values[i] = copy.deepcopy(x) if holds_arrays else x


def lend(holder: Tensor | Node, field: str) -> Array:
    """A Tensor's "_array" or a node's "grad", as an ndarray that may be written to."""
    content = getattr(holder, field)
    if content is None or (isinstance(content, Operand) and not isinstance(content, Store)):
        return content
    if type(content) is not Buffer:  # so far it has been shared with anyone
        setattr(holder, field, content := Buffer(np.array(read(content))))
    return content.lend()


def _keep_copy(holder: Tensor | Node, field: str, new: Array) -> None:
    old = getattr(holder, field)
    if new is None or isinstance(new, Operand):
        setattr(holder, field, new)
    elif not (type(old) is Buffer and old.is_lent() and old.lend() is new):  # as after `t.data -= step`
        setattr(holder, field, Buffer(np.array(new, new.dtype.newbyteorder("="))))
