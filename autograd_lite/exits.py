"""The ways out of the graph: to ndarrays, Python numbers and text. None drops a gradient silently."""

from __future__ import annotations

from typing import Any

import numpy as np

from . import tree
from .arraylike import ArrayLike
from .graph import Node
from .modes import MODE
from .op import Array, Operand
from .ops.elementwise import astype


class Exits(ArrayLike):
    """The methods of a Tensor that give something other than a Tensor."""

    __slots__ = ()
    _node: Node | None
    _name: str | None

    def _read(self) -> Array:
        raise NotImplementedError

    def numpy(self) -> Array:
        """A copy of the numbers as an ndarray. Gradients do not flow through it."""
        return astype(self._read(), self.dtype)

    def item(self) -> Any:
        """The single entry as a Python number. Gradients do not flow through it."""
        return self._read().item()

    def _constant(self, what: str) -> Array:
        if self._node is not None and MODE.get().tracking:
            raise TypeError(
                f"{what} would silently drop this Tensor's gradient. To keep it, use np.* functions (np.exp, "
                "not math.exp), np.stack in place of np.array([...]), and fill np.zeros_like(tensor) in "
                "place of np.zeros(...). To drop it on purpose, call .numpy() or .item()."
            )
        return self._read()

    def _unsupported(self, what: str, function: Any, args: Any, kwargs: Any) -> Any:
        leaves, structure = tree.flatten((args, kwargs))
        tensors = [x for x in leaves if isinstance(x, Exits)]
        tracked = MODE.get().tracking and any(x._node for x in tensors)
        # `ufunc.at` writes to its first argument, even to a read-only one.
        targets = [*tree.flatten(kwargs.get("out"))[0], *(args[:1] if function.__name__ == "at" else ())]
        if tracked or not tensors or any(isinstance(x, Exits) for x in targets):
            return super()._unsupported(what, function, args, kwargs)
        args, kwargs = tree.unflatten(
            structure, [_read_only(x) if isinstance(x, Exits) else x for x in leaves]
        )
        return function(*args, **kwargs)  # no gradient is at stake, so NumPy may do as it likes

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self._constant("Converting to an ndarray"), dtype)

    def tolist(self) -> Any:
        return self._constant("tolist()").tolist()

    def __float__(self) -> float:
        return float(self._constant("Converting to a float").item())

    def __int__(self) -> int:
        return int(self._read().item())

    def __index__(self) -> int:
        return self._read().__index__()  # type: ignore[no-any-return]

    def __bool__(self) -> bool:
        return bool(self._read())

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec else str(self)

    def __repr__(self) -> str:
        kind = type(self).__name__
        data = self._read()
        text = repr(data) if isinstance(data, Operand) else np.array2string(np.asarray(data), separator=", ")
        text = text.replace("\n", "\n" + " " * (len(kind) + 1))
        text += "" if self.dtype in (float, int, bool) else f", dtype={self.dtype}"
        text += ", requires_grad=True" if self._node else ""
        return f"{kind}({text})" if self._name is None else f"{kind}({text}, name={self._name!r})"


def _read_only(tensor: Exits) -> Array:
    data = tensor._read()
    return np.broadcast_to(data, data.shape)
