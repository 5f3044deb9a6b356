"""Tensor: an array that remembers how it was computed."""

import copy
import sys
import weakref
from collections import deque
from collections.abc import Callable
from itertools import repeat
from typing import Any, Self

import numpy as np

from . import tree, views
from .arraylike import fit_in_place
from .exits import Exits
from .graph import Node, ancestors, backpropagate
from .modes import MODE
from .op import OPS, Array, Op, Operand, as_array, as_operand
from .ops.elementwise import astype
from .ops.indexing import index, with_item
from .ops.shape import broadcast, reshape, transpose


class Tensor(Exits):
    """An array whose operations are recorded, so that `backward()` can apply the chain rule to them.

    Tensors behave as values. Graphs share their arrays and never write to them; `.data` first makes
    the array private, so that no later write can change a forward pass that has already run.
    """

    __slots__ = ("_array", "_node", "_lent", "_source", "_base", "_name", "__weakref__")
    _priority = 2
    _array: Array  # not `_data`, which np.ma reads from any object, past the gradient
    _node: Node | None  # None if no gradient is needed
    _lent: bool  # the user may hold `_array`, and write to it
    _source: weakref.ref[Tensor] | None  # the Tensor of which NumPy would have made this a view
    _base: Tensor  # inside a transform, keeps that one alive so that its parts can find each other
    _name: str | None

    def __init__(self, data: Any, requires_grad: bool = False, dtype: Any = None, name: str | None = None):
        data = as_array(data)
        if dtype is None:
            dtype = float if requires_grad and data.dtype.kind != "f" else data.dtype.newbyteorder("=")
        if isinstance(data, Tensor):  # like np.array(t), a copy: gradients still flow to the original
            data = astype(data, dtype)
            self._array, self._node = (data._array, data._node) if isinstance(data, Tensor) else (data, None)
        else:
            self._array, self._node = astype(data, dtype), None
        if (recorder := MODE.get().recorder) is not None:
            self._array = recorder.hold(self._array)
        self._lent, self._source, self._name = False, None, None
        if self._node is not None:
            self._node.holder = weakref.ref(self)
        if requires_grad:
            if self._node is not None:
                raise ValueError("This data is part of a graph. To start a new one, pass `data.detach()`.")
            self.requires_grad = True
        self.name = name

    @classmethod
    def _wrap(cls, data: Array, node: Node | None = None) -> Self:
        tensor = cls.__new__(cls)
        tensor._array, tensor._node, tensor._lent, tensor._source, tensor._name = (
            data,
            node,
            False,
            None,
            None,
        )
        return tensor

    def _apply(self, op: Op, inputs: tuple[Any, ...]) -> Array:
        """The one way to apply an operation: compute the result, and note where it came from."""
        mode, rules = MODE.get(), op.rules
        values: list[Any] = []
        parents: list[Node | None] = []
        tracked = borrows = False
        for x in inputs:
            parent = None
            if isinstance(x, Tensor):
                if x._node is not None and len(values) < len(rules) and rules[len(values)] is not None:
                    parent, tracked = x._node, True
                x = x._read() if x._lent or mode.recorder is not None else x._array
            elif type(x) not in _NUMBERS:
                borrows = True
            values.append(x)
            parents.append(parent)
        tracked = tracked and (not mode.pauses or mode.tracking)
        if mode.recorder is not None:
            out = mode.recorder.apply(op, values, frozen=True)
        else:
            if borrows and rules and (tracked or OPS.get(op.name) is not op):
                _copy_borrowed(op, inputs, values)
            out = op.forward(*values)
        if not rules:
            return out
        node = None
        if tracked and out.dtype.kind == "f":
            node = Node(op, tuple(parents), tuple(values), out)
        elif tracked and (out.dtype.kind not in "biu" or OPS.get(op.name) is not op):
            raise TypeError(
                f"{op.name} gave {out.dtype}, and only real floats carry a gradient. Return floats, and "
                "for complex numbers stack the real and imaginary parts."
            )
        result = self._result(out, node)
        if op in _VIEWS and (out.ndim or (op is index and isinstance(out, np.ndarray))):
            if mode.differentiating and len(inputs) == 2:  # an index that holds arrays gives a copy
                result._source = views.link(result, self, op, inputs[1])
            else:
                source = None if self._source is None else self._source()
                result._source = weakref.ref(self if source is None else source)
        if mode.watcher is not None:
            mode.watcher.forward(op, values, out, node)
        return result

    def _is_scalar(self) -> bool:
        return isinstance(self._array, np.generic)

    def _shown_in(self, part: Any, view: Callable[[Array], Array]) -> None:
        if MODE.get().differentiating:
            part._source = views.link(part, self, Op("view", lambda array, _: view(array)), None)

    def _result(self, out: Array, node: Node | None) -> Tensor:
        result = object.__new__(Tensor)  # `_wrap`, without the call
        result._array, result._node, result._lent, result._source, result._name = out, node, False, None, None
        if node is not None:
            node.holder = weakref.ref(result)
        return result

    def backward(self, seed: Any = None) -> None:
        """Add the gradient of this number to `.grad` of every leaf that it depends on.

        For more than one number, `seed` is the gradient that arrives here, in the same shape.
        """
        if self._node is None:
            raise RuntimeError(
                "There is nothing to differentiate: this result does not depend on a Tensor with "
                "requires_grad=True, or it was computed under no_grad."
            )
        nodes = ancestors(self._node)
        held = {node for node in nodes if node.holder is None or node.holder() is not None}
        found = backpropagate(nodes, {self._node: self._seed(seed)}, held)
        recorder, seen = MODE.get().recorder, set()
        for node, gradient in found.items():
            if node.op is None and (earlier := _get(node, "grad")) is not None:
                found[node] = earlier + gradient
            elif type(gradient) is np.ndarray:  # each `.grad` gets memory of its own
                if gradient.base is not None or id(gradient) in seen:
                    found[node] = gradient.copy()
                seen.add(id(gradient))
        # One call into C, so that not even Ctrl-C can leave some gradients written and others not.
        deque(map(setattr if recorder is None else recorder.write, found, repeat("grad"), found.values()), 0)

    def _seed(self, seed: Any) -> Array:
        if seed is None and not self.shape:
            return self.dtype.type(1)
        if seed is None and self.size != 1:
            raise ValueError(
                f"backward() needs a single number, but this Tensor has shape {self.shape}. "
                "Call .sum() or .mean() first, or pass the incoming gradient: backward(seed)."
            )
        seed = np.ones(self.shape, self.dtype) if seed is None else astype(unwrap(seed), self.dtype)
        if seed.shape != self.shape:
            raise ValueError(f"The seed has shape {seed.shape}, but it must match the Tensor's {self.shape}.")
        return seed[()] if type(seed) is np.ndarray and not seed.ndim else seed

    # Reading and writing

    def _read(self) -> Array:
        """The array as it is now, which nobody will write to."""
        if (recorder := MODE.get().recorder) is not None:
            return recorder.read(self, "_array")
        if self._lent:
            if sys.getrefcount(self._array) > _ALONE:
                return self._array.copy()
            self._lent = False
        return self._array

    @property
    def data(self) -> Array:
        """The numbers, as an ndarray that may be written to. Gradients do not flow through it."""
        if (recorder := MODE.get().recorder) is not None:
            return recorder.lend(self, "_array")
        if not self._lent:
            if sys.getrefcount(self._array) > _ALONE or self._array.base is not None or not self._array.ndim:
                self._array = np.array(self._array)
            self._lent = True
        return self._array

    @data.setter
    def data(self, new: Any) -> None:
        if new is self._array:  # `t.data -= step` has already written to it
            return
        new = unwrap(new)
        if new.shape != self.shape:
            raise ValueError(f"New data of shape {new.shape} does not fit a Tensor of shape {self.shape}.")
        stays = self.dtype.kind == "f" and (new.dtype.kind != "f" or not new.ndim)
        self._write(astype(new, self.dtype if stays else new.dtype))

    def _write(self, data: Array) -> None:
        _set(self, "_array", data)
        if MODE.get().recorder is None:
            self._lent = False

    @property
    def grad(self) -> Array:
        """The gradient from `backward()`, or None. A leaf adds up passes; any other Tensor shows the last."""
        if self._node is None:
            return None
        if (recorder := MODE.get().recorder) is not None:
            return recorder.lend(self._node, "grad")
        if isinstance(self._node.grad, np.generic):  # a write to a NumPy scalar would be lost
            self._node.grad = np.array(self._node.grad)
        return self._node.grad

    @grad.setter
    def grad(self, new: Any) -> None:
        if self._node is None:
            if new is not None:
                raise ValueError("This Tensor has no gradient to set. Create it with requires_grad=True.")
        elif new is None:
            _set(self._node, "grad", None)
        elif new is not self._node.grad:
            new = unwrap(new)
            if new.ndim and new.shape != self.shape:
                raise ValueError(
                    f"A gradient of shape {new.shape} does not fit a Tensor of shape {self.shape}."
                )
            _set(self._node, "grad", astype(np.broadcast_to(new, self.shape), self.dtype))

    def _become(self, new: Tensor, key: Any = ...) -> None:
        """Take on a new value in place. Graphs built earlier keep the old one."""
        mode = MODE.get()
        if self.is_leaf and self._node is not None:
            if mode.tracking:
                raise RuntimeError(
                    "Changing a leaf in place would cut it off from its gradient. To update it, write to "
                    "`.data` or use `with al.no_grad():`. To compute with it, write `t = t + v` or copy it."
                )
        elif new._node is not self._node and mode.tracking:  # under `no_grad` only the numbers change
            _set(self, "_node", new._node)
            if new._node is not None:
                new._node.holder, new._node.name = weakref.ref(self), self._name
        self._write(new._array if new.ndim else astype(new._array, new.dtype))
        if mode.differentiating:
            views.note_write(self, key)

    def _update(self, op: Op, other: Array) -> Any:
        result = op(self, other)
        if isinstance(self._array, np.generic) and not (self.is_leaf and self._node):
            return result  # as with NumPy's scalars, `s += v` leaves other names for `s` alone
        self._become(fit_in_place(result, self) if isinstance(result, Tensor) else Tensor(result))
        return self

    def __setitem__(self, key: Any, new: Any) -> None:
        if self._source is not None and views.has_whole(self._source):
            raise RuntimeError(
                "This write would be lost: a part of a Tensor is a copy, not a view. Write `t[i, j] = v` "
                "in place of `t[i][j] = v`, or call .copy() on the part to change it alone."
            )
        new = as_operand(new)
        if self.dtype.kind != "f" and isinstance(new, Tensor) and new._node and MODE.get().tracking:
            raise TypeError(
                f"Storing into a Tensor of {self.dtype} would round the number and drop its gradient. "
                "Create the Tensor with dtype=float."
            )
        self._become(with_item(self, key, new), key)

    # What it is

    @property
    def shape(self) -> tuple[int, ...]:
        return self._array.shape  # type: ignore[no-any-return]

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._array.dtype  # type: ignore[no-any-return]

    @property
    def node(self) -> Node | None:
        """This Tensor's place in the graph, or None if it needs no gradient."""
        return self._node

    @property
    def is_leaf(self) -> bool:
        """Whether this Tensor starts a graph, or is outside any."""
        return self._node is None or self._node.op is None

    @property
    def requires_grad(self) -> bool:
        """Whether `backward()` computes this Tensor's gradient. Set it to False to freeze a parameter."""
        return self._node is not None

    @requires_grad.setter
    def requires_grad(self, wanted: bool) -> None:
        if wanted and self.dtype.kind != "f":
            raise TypeError(
                f"Only floats have gradients, and this Tensor holds {self.dtype}. Use dtype=float."
            )
        if bool(wanted) != self.requires_grad:
            _set(self, "_node", Node(None, (), (), None) if wanted else None)
            self.name = self._name

    @property
    def name(self) -> str | None:
        """What pictures call this Tensor."""
        return self._name

    @name.setter
    def name(self, name: str | None) -> None:
        self._name = name
        if self._node is not None:
            self._node.name = name

    # Copies

    def detach(self) -> Tensor:
        """The same numbers as a constant."""
        return Tensor._wrap(self._read())

    def __getstate__(self) -> Any:
        if not self.is_leaf:
            raise TypeError(
                "Only a leaf can be pickled or copied with the copy module, and this Tensor is part of a "
                "graph. Use .detach() for its numbers alone, or .copy() to stay in the graph."
            )
        return self.numpy(), self.requires_grad, self.grad, self._name, getattr(self, "__dict__", None)

    def __setstate__(self, state: Any) -> None:
        data, requires_grad, grad, name, attributes = state
        Tensor.__init__(self, data, requires_grad, name=name)
        if requires_grad:
            self.grad = grad
        if attributes:
            vars(self).update(attributes)


_NUMBERS = frozenset((float, int, bool))
_VIEWS = frozenset((index, reshape, transpose, broadcast))
_probe = Tensor._wrap(np.zeros(1))
_ALONE = sys.getrefcount(_probe._array)  # the count for an array that only its Tensor holds


def unwrap(x: Any) -> Array:
    """The numbers in `x`, to be read only."""
    x = as_array(x)
    return x._read() if isinstance(x, Tensor) else x


def _copy_borrowed(op: Op, inputs: tuple[Any, ...], values: list[Any]) -> None:
    """Copy the arrays that no Tensor protects: their owner may refill them before the backward pass."""
    is_users = OPS.get(op.name) is not op  # which may be handed arrays of any kind, at any depth
    for position, x in enumerate(inputs):
        if type(x) is np.ndarray:
            values[position] = x.copy("K")
        elif is_users and x is not None and not isinstance(x, Operand):
            values[position] = tree.map_leaves(_snapshot, x)


def _snapshot(x: Any) -> Any:
    return copy.deepcopy(x) if hasattr(x, "__array__") and not isinstance(x, (Operand, type)) else x


def _get(holder: Tensor | Node, field: str) -> Array:
    recorder = MODE.get().recorder
    return getattr(holder, field) if recorder is None else recorder.read(holder, field)


def _set(holder: Tensor | Node, field: str, new: Any) -> None:
    """Change a Tensor or a gradient. While `jit` records, the change is noted and not yet made."""
    recorder = MODE.get().recorder
    (setattr if recorder is None else recorder.write)(holder, field, new)
