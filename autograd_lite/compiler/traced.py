"""The stand-in for an array while `jit` records: it computes as usual, and notes each operation."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from ..arraylike import ArrayLike, fit_in_place
from ..modes import users_place
from ..op import Array, Op
from ..ops.elementwise import cast
from ..ops.indexing import index, with_item
from ..ops.shape import broadcast, reshape, transpose

if TYPE_CHECKING:
    from .record import Recorder

PYTHON_NUMBERS = (float, int, bool)
item = Op("item", lambda x: x.item())


class JitError(TypeError):
    """The function does something that compiled code could not repeat faithfully."""


def users_line() -> str:
    return "{}, line {}".format(*users_place())


class Var:
    """One value in a recording. It keeps its numbers only if they are the same on every call."""

    __slots__ = ("shape", "dtype", "kind", "constant")

    def __init__(self, value: Array, is_constant: bool = False) -> None:
        self.kind = type(value)  # an ndarray, a NumPy scalar or a Python number
        array = np.asarray(value)
        self.shape: tuple[int, ...] = array.shape
        self.dtype: np.dtype[Any] = array.dtype
        self.constant = value if is_constant else None


class Traced(ArrayLike):
    """An ndarray or a number in a recording. It behaves as one, down to views that see later writes."""

    __slots__ = ("recorder", "_value", "_var", "_view_of", "on_write")
    _priority = -1  # a Tensor unwraps itself first

    def __init__(self, recorder: Recorder, value: Array, var: Var) -> None:
        self.recorder, self._value, self._var = recorder, value, var
        self._view_of: tuple[Traced, Var, Op, tuple[Any, ...]] | None = None
        self.on_write: Callable[[Traced], None] | None = None

    def now(self) -> tuple[Array, Var]:
        """The numbers and their place in the recording."""
        if self._view_of is not None:
            parent, seen, op, settings = self._view_of
            if parent.now()[1] is not seen:
                self._value, self._var = self.recorder.apply(op, [parent, *settings]).now()
                self._view_of = parent, parent._var, op, settings
        return self._value, self._var

    def _apply(self, op: Op, inputs: tuple[Any, ...]) -> Array:
        result = self.recorder.apply(op, list(inputs))
        if op in _VIEWS and inputs[0] is self and np.may_share_memory(result._value, self._value):
            result._view_of = self, self._var, op, inputs[1:]
        return result

    def _shown_in(self, part: Any, view: Callable[[Array], Array]) -> None:
        part._view_of = self, self.now()[1], Op("read-only view", view, composite=True), ()

    def _store(self, new: Traced) -> None:
        if self._view_of is None:
            if self.on_write is not None:
                self.on_write(new)
            self._value, self._var = new.now()
            return
        parent, _, op, settings = self._view_of
        if op is broadcast or op.composite:
            raise ValueError("assignment destination is read-only")
        if op is index:
            parent[settings[0]] = new
        else:
            parent._store(op.rules[0](new, None, parent, *settings))  # type: ignore[misc]

    def _update(self, op: Op, other: Array) -> Any:
        result = op(self, other)
        if self._var.kind is not np.ndarray:
            return result
        if type(result) is not Traced:
            raise TypeError("`ndarray += tensor` would drop the gradient. Write `a = a + tensor`.")
        self._store(cast(fit_in_place(result, self), self.dtype))
        return self

    def __setitem__(self, key: Any, new: Any) -> None:
        result = with_item(self, key, new)
        if type(result) is not Traced:  # a Tensor was written into an array
            result = result._constant("Writing into an ndarray")
        self._store(result)

    @property
    def shape(self) -> tuple[int, ...]:
        return self._var.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._var.dtype

    @property  # type: ignore[misc]
    def __class__(self) -> type:  # so that `isinstance(x, np.ndarray)` takes the branch that it takes eagerly
        return self._var.kind

    def item(self) -> Any:
        return item(self)

    def __abs__(self) -> Any:
        return np.abs(self).item() if self._var.kind in PYTHON_NUMBERS else np.abs(self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        result = super().__array_ufunc__(ufunc, method, *inputs, **kwargs)
        is_number = type(result) is Traced and result._var.kind in PYTHON_NUMBERS
        return cast(result, result.dtype)[()] if is_number else result  # as np.add(1.0, 2.0) is no float

    def _known(self, what: str, advice: str) -> Any:
        value, var = self.now()
        if var.constant is None:
            self._refuse(what, advice)
        return value

    def _refuse(self, what: str, advice: str) -> NoReturn:
        self.recorder.needed = self._var
        raise JitError(
            f"{users_line()}: {what} a value that changes from call to call, which under jit would freeze "
            f"the first call's answer. {advice}"
        )

    def __bool__(self) -> bool:
        return bool(self._known("this branches on", "Use np.where, or branch outside the compiled function."))

    def __float__(self) -> float:
        advice = "Use np.* in place of math.*, .item() in place of float(), and np.zeros_like(x) to fill."
        return float(self._known("this makes a plain float of", advice))

    def __int__(self) -> int:
        return int(self._known("this makes a plain int of", "Use .astype(int) or .item()."))

    def __index__(self) -> int:
        advice = "Shapes and slices must be fixed. To index captured data, wrap it in a Tensor."
        return self._known("this takes a size or a position from", advice).__index__()  # type: ignore[no-any-return]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        advice = (
            "Use al.as_array in place of np.asarray, and np.stack in place of np.array([...]). "
            "To index a captured ndarray, pass it as an argument or wrap it in a Tensor."
        )
        return np.array(self._known("this makes a plain ndarray of", advice), dtype)

    def tolist(self) -> Any:
        return [row.tolist() for row in self] if self.ndim else self.item()

    def __hash__(self) -> int:
        return hash(self._known("this looks up", "Pass an int or a string in its place."))

    def __format__(self, spec: str) -> str:
        return format(self._known("this formats", "Return it, and print it outside."), spec)

    def __str__(self) -> str:
        return format(self)

    def __repr__(self) -> str:
        return f"<{self.dtype}{list(self.shape)} being recorded by jit>"

    def __copy__(self) -> Traced:
        return Traced(self.recorder, *self.now())

    def __deepcopy__(self, memo: Any) -> Traced:
        return self.__copy__()


_VIEWS = (index, reshape, transpose, broadcast)
