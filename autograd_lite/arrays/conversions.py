"""The ways out of the graph: to ndarrays, Python numbers and text. None drops a gradient silently."""

import sys
from functools import partial
from types import FrameType
from typing import Any, NoReturn

import numpy as np

from ..core.hooks import HOOKS, tracking
from ..core.op import Array, Operand
from ..core.rules import cast
from ..core.tensor import Tensor
from . import boxes, tree
from .dispatch import Dispatch
from .extending import extends

_FILL = "store into np.zeros_like(tensor, shape=...) in place of np.zeros(...)"
_FOR_FLOATS = (
    "use np.* functions (np.exp, not math.exp), call al.as_array on a list or an np.array of Tensors, "
    f"and for `array[i] = tensor`, {_FILL}"
)
_FOR_ARRAYS = (
    "write np.stack([u, v]) in place of np.array([u, v]) or `import autograd_lite.numpy as np`, "
    f"al.as_array(A) @ tensor for a sparse A, {_FILL}, and use np.where in place of a masked array"
)
_FOR_SCIPY = (
    "import the function from autograd_lite.scipy in place of scipy, as in `from autograd_lite.scipy import "
    "stats`. If docs/scipy.md does not list it, give it a rule with al.primitive"
)


def _refuse(message: str, tensor: Tensor) -> NoReturn:
    raise TypeError(message)


def _scipy_caller() -> str | None:
    """The SciPy function that the user called, if the conversion at hand is its doing and not theirs."""
    name = None
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if str(frame.f_globals.get("__name__")).startswith("scipy.sparse._"):  # it has advice of its own
            return None
        if package == "scipy":
            is_decorator = "<locals>" in frame.f_code.co_qualname  # its name would mean nothing to the user
            name = (name or "code") if is_decorator else frame.f_code.co_name
        elif package not in ("autograd_lite", "numpy"):
            break
        frame = frame.f_back
    return name


@extends(Tensor)
class Conversions(Tensor):
    def numpy(self) -> Array:
        """A copy of the numbers as an ndarray. Gradients do not flow through it."""
        return cast(self._read(), self.dtype)

    def _constant(self, what: str, instead: str) -> Array:
        if self.node is not None and tracking():
            if caller := _scipy_caller():
                what, instead = f"{what} inside SciPy's {caller}", _FOR_SCIPY
            message = (
                f"{what} would silently drop this Tensor's gradient. To keep it, {instead}. To drop it on "
                "purpose, as for sampling or plotting, call .numpy() or .item()."
            )
            HOOKS.get().drop(partial(_refuse, message), self)
        return self._read()

    def _unsupported(self, what: str, function: Any, args: Any, kwargs: Any) -> Any:
        leaves, structure = tree.flatten((args, kwargs))
        tensors = [x for x in leaves if isinstance(x, Tensor)]
        refuse = partial(Dispatch._unsupported, self, what, function, args)
        if tracking() and (tracked := {x.node.order: x for x in tensors if x.node}):
            HOOKS.get().drop(refuse, tracked[max(tracked)])
        # `ufunc.at` writes to its first argument, even to a read-only one.
        targets = [*tree.flatten(kwargs.get("out"))[0], *(args[:1] if function.__name__ == "at" else ())]
        if not tensors or any(isinstance(x, Tensor) for x in targets):
            refuse(kwargs)
        args, kwargs = tree.unflatten(
            structure, [_read_only(x) if isinstance(x, Tensor) else x for x in leaves]
        )
        return function(*args, **kwargs)  # no gradient is at stake, so NumPy may do as it likes

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if boxes.is_sparse_product(self):
            return boxes.box(self)
        if self.node is not None and tracking():
            if boxes.fits_in_box(self, dtype):
                if not (self._is_scalar() or self.is_leaf):  # a parameter must stay open to its optimiser
                    boxes.freeze(self)
                return boxes.box(self)
        elif self._is_scalar() and isinstance(number := self._read(), Operand):
            return number.__array__(dtype)  # a stand-in, which may go into a box itself
        return np.array(self._constant("Converting to an ndarray", _FOR_ARRAYS), dtype)

    def tolist(self) -> Any:
        """The numbers as nested lists. This raises if it would drop a gradient."""
        return self._constant("tolist()", "write list(tensor)").tolist()

    def __float__(self) -> float:
        return float(self._constant("Converting to a float", _FOR_FLOATS).item())

    def __complex__(self) -> complex:
        return complex(self._constant("Converting to a complex number", _FOR_FLOATS).item())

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
        text += "" if self.dtype in (float, int, bool, complex) else f", dtype={self.dtype}"
        text += ", requires_grad=True" if self.node else ""
        return f"{kind}({text})" if self._name is None else f"{kind}({text}, name={self._name!r})"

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
            self.__dict__.update(attributes)


def _read_only(tensor: Tensor) -> Array:
    data = tensor._read()
    return np.broadcast_to(data, data.shape)
