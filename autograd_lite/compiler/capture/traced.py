"""The stand-in for an array while `jit` records: it computes as usual, and notes each operation."""

import functools
import operator
import sys
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from ...arrays import boxes, tree
from ...arrays.methods import fit_in_place
from ...arrays.views import Link
from ...checks.places import users_place
from ...core.buffer import read
from ...core.hooks import HOOKS, PLAIN, under
from ...core.op import NUMPY, Array, Op, Operand
from ...core.rules import cast
from ...core.tensor import Tensor
from ...ops.drafts import Draft
from ...ops.indexing import with_item
from .tape import PYTHON_NUMBERS, Var, item
lazy from .recorder import Recorder

_round = Op("round", round, family="elementwise")


class JitError(TypeError):
    """The function does something that compiled code could not repeat faithfully."""


def users_line() -> str:
    return "{}, line {}".format(*users_place())


class Traced(Operand):
    """An ndarray or a number in a recording. It behaves as one, down to views that see later writes."""

    __slots__ = ("recorder", "_value", "_var", "_link", "_root_var", "on_write")
    level = -1

    def __init__(self, recorder: Recorder, value: Array, var: Var) -> None:
        self.recorder, self._value, self._var = recorder, value, var
        self._link: Link | None = None
        self._root_var: Var | None = None  # for a view, the state of its root that it shows
        self.on_write: Callable[[Traced, Traced], None] | None = None

    def content(self) -> Array:
        """The numbers, which may lie in a Draft. `_var` is then up to date too."""
        if self._link and (root := self._link.root)._var is not self._root_var:
            (self._value, self._var), self._root_var = self._link.follow(root).now(), root._var
        return self._value

    def now(self) -> tuple[Array, Var]:
        """The numbers and their place in the recording."""
        return read(self.content()), self._var

    def apply(self, op: Op, inputs: tuple[Any, ...]) -> Array:
        return self.recorder.apply(op, inputs)

    def _view(self, op: Callable[..., Array], settings: tuple[Any, ...], writeable: bool = True) -> Any:
        view = Traced(self.recorder, *op(self, *settings).now())
        if not self._is_scalar():
            view._link = Link(self, self._link, (op, settings, writeable))
            view._root_var = view._link.root._var
        return view

    def _is_scalar(self) -> bool:
        return self._var.kind is not np.ndarray

    def _layout(self, order: str = "C") -> Array:
        if self._link:
            value = self._link.layout(self._link.root._layout())
        else:
            value = self._value.numbered() if type(self._value) is Draft else np.asarray(read(self._value))
        if order == "K" and any(n > 1 and not stride for n, stride in zip(value.shape, value.strides)):
            raise JitError(f"{users_line()}: a broadcast array has no order in memory. Use order='C' or 'F'.")
        self.recorder.note_layout(decides_entries=order != "C")
        return value

    def _as_numpy(self, ours: Any, theirs: Any, args: Any, kwargs: Any) -> Any:
        """Call our version of a function, and let NumPy's decide on errors, layout, and what is a copy."""
        recorder = self.recorder
        leaves, structure = tree.flatten((args, kwargs))
        args, kwargs = tree.unflatten(structure, leaves := list(map(boxes.unboxed, leaves)))
        if recorder.is_inside_call or any(isinstance(x, Operand) and type(x) is not Traced for x in leaves):
            return ours(*args, **kwargs)

        def call(*values: Any) -> Any:
            args, kwargs = tree.unflatten(structure, values)
            with np.errstate(all="ignore"):
                return theirs(*args, **kwargs)

        def ask(values: list[Any]) -> Any:
            try:
                return call(*values)
            except Exception as error:
                recorder.failed = True
                raise error from None

        recorder.is_inside_call = True
        if kwargs.get("copy") is False:
            recorder.note_layout(decides_entries=True)
        try:
            result = ours(*args, **kwargs)
        except JitError:
            raise
        except (TypeError, ValueError, IndexError) as error:
            values = [x.copy() if isinstance(x, np.ndarray) else x for x in map(_plain, leaves)]
            expected = ask(values)
            if isinstance(error, TypeError) or not _is_new(expected, values):
                raise
            result = recorder.apply(Op(theirs.__name__, call, family="elementwise"), leaves)
        finally:
            recorder.is_inside_call = False
        if result is None:  # it wrote in place
            return None
        values = list(map(_plain, leaves))
        expected = ask(values)
        found, nesting = tree.flatten(result)
        wanted = tree.flatten_like(expected, nesting) or found
        return tree.unflatten(nesting, [_like(*pair, leaves, values) for pair in zip(found, wanted)])

    def _change(self, change: Callable[[Traced], Traced]) -> None:
        """Replace the entries by `change(entries)`."""
        if link := self._link:
            return link.root._change(lambda whole: link.write_back(whole, change))  # type: ignore[no-any-return]
        new = change(self)
        # A write moves nothing in memory.
        if type(new.content()) is not Draft and new.now()[0].strides != self.now()[0].strides:
            new = _laid_in(np.empty_like(self.now()[0]), new)
        if self.on_write is not None:
            self.on_write(self, new)
        self.recorder.has_writes = True
        self._value, self._var = new.content(), new._var

    def _update(self, op: Op, other: Array) -> Any:
        result = op(self, other)
        if self._is_scalar():
            return result
        if type(result) is not Traced:
            result = result._constant("`ndarray += tensor`", "write `a = a + tensor`")
        if (result.shape, result.dtype) != (self.shape, self.dtype):  # NumPy has its own errors for these
            with np.errstate(all="ignore"):
                _eagerly(
                    getattr(np, op.name), value := self.now()[0], _plain(other), out=np.empty_like(value)
                )
        self._change(lambda _: cast(fit_in_place(result, self), self.dtype))
        return self

    def __getitem__(self, key: Any) -> Any:
        return super().__getitem__(key if type(key) is int else tree.map_leaves(_unwrapped, key))

    def __setitem__(self, key: Any, new: Any) -> None:
        if self._is_scalar():
            raise TypeError(f"{self._var.kind.__name__!r} object does not support item assignment")
        key, new = tree.map_leaves(_unwrapped, key), boxes.unboxed(new)
        if any(isinstance(x, Tensor) for x in tree.flatten(new)[0]):
            # This raises where it would drop a gradient.
            _eagerly(operator.setitem, self.now()[0].copy(), *tree.map_leaves(_plain, (key, new)))
            new = tree.map_leaves(_unwrapped, new)
        self._change(lambda entries: with_item(entries, key, new))

    @property
    def shape(self) -> tuple[int, ...]:
        return self._var.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._var.dtype

    @property  # type: ignore[misc]
    def __class__(self) -> type:  # so that `isinstance(x, np.ndarray)` takes the branch that it takes eagerly
        if sys._getframe(1).f_code.co_name == boxes.SPARSE_PRODUCT:  # it would hand an ndarray straight to C
            return Traced
        return self._var.kind

    def item(self) -> Any:
        return item(self)

    def __mul__(self, other: Any) -> Any:
        is_repetition = type(other) in (list, tuple, str) and self.dtype.kind in "iu" and self._is_scalar()
        return other * operator.index(self) if is_repetition else Operand.__mul__(self, other)

    def __rmul__(self, other: Any) -> Any:
        return self * other if type(other) in (list, tuple, str) else Operand.__rmul__(self, other)

    def __abs__(self) -> Any:
        return np.abs(self).item() if self._var.kind in PYTHON_NUMBERS else np.abs(self)

    def __round__(self, ndigits: int | None = None) -> Any:
        return _round(self, ndigits)

    def __matmul__(self, other: Any) -> Any:
        return self._as_numpy(Operand.__matmul__, operator.matmul, (self, other), {})

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        def ours(*args: Any, **kwargs: Any) -> Any:
            return Operand.__array_function__(self, function, types, args, kwargs)

        if function not in NUMPY or any(map(_is_callback, (*args, *kwargs.values()))):
            return ours(*args, **kwargs)
        return self._as_numpy(ours, function, args, kwargs)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        if all(type(_plain(x)) in PYTHON_NUMBERS for x in inputs):  # np.divide(1.0, 0.0) is not 1.0 / 0.0
            inputs = tuple(cast(x, x.dtype)[()] if type(x) is Traced else x for x in inputs)
        ours = functools.partial(super().__array_ufunc__, ufunc, method)
        known = NUMPY.get(ufunc) if method == "__call__" else NUMPY.get((ufunc, method))
        if known is None or "out" in kwargs or getattr(known, "family", None) == "elementwise":
            result = ours(*inputs, **kwargs)
        else:
            result = self._as_numpy(ours, getattr(ufunc, method), inputs, kwargs)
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

    def _decided(self) -> Any:
        """The number, which Python is about to act on. The tape holds only for calls that have it too."""
        value, var = self.now()
        if var.constant is None:
            self.recorder.decide(self, value)
        return value

    def __bool__(self) -> bool:
        if self._var.dtype == bool or self.size != 1:
            return bool(self._decided() if self.size == 1 else self.now()[0])
        return bool(self != 0)

    def __float__(self) -> float:
        advice = "Use np.* in place of math.*, .item() in place of float(), and np.zeros_like(x) to fill."
        return float(self._known("this makes a plain float of", advice))

    def __complex__(self) -> complex:
        return complex(
            self._known(
                "this makes a plain complex number of", "Write `x + 1j * y`, and np.* in place of cmath.*."
            )
        )

    def __int__(self) -> int:
        int(self.now()[0])  # which raises where NumPy would
        return int((np.trunc(self) if self.dtype.kind == "f" else self)._decided())

    def __index__(self) -> int:
        operator.index(self.now()[0])
        return operator.index(self._decided())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if boxes.is_sparse_product(self):
            return boxes.box(self)
        if self._var.constant is None and boxes.fits_in_box(self, dtype):
            self.recorder.boxed.append(self._var)
            self.on_write = self.on_write or boxes.refuse_write
            return boxes.box(self)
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
        if self._var.kind in PYTHON_NUMBERS:
            return repr(self._known("this formats", "Return it, and print it outside."))
        return f"<{self.dtype}{list(self.shape)} being recorded by jit>"

    def __copy__(self) -> Traced:
        return Traced(self.recorder, *self.now())

    def __deepcopy__(self, memo: Any) -> Traced:
        return self.__copy__()


def _eagerly(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    return under(PLAIN.adding(tracks=HOOKS.get().tracks), function, *args, **kwargs)


def _is_callback(x: Any) -> bool:
    return callable(x) and not isinstance(x, type)


def _unwrapped(x: Any) -> Any:
    return x._read() if isinstance(x, Tensor) else x


def _plain(x: Any) -> Any:
    """What eager code would have in place of `x`."""
    if isinstance(x, Tensor):
        return Tensor._wrap(_plain(x._read()), x.node)
    return x.now()[0] if type(x) is Traced else x


def _is_new(result: Any, inputs: list[Any]) -> bool:
    arrays = [x for x in inputs if isinstance(x, np.ndarray)]
    return isinstance(result, (np.ndarray, np.generic)) and not any(
        np.may_share_memory(result, x) for x in arrays
    )


def _laid_in(room: Array, x: Traced) -> Traced:
    room[...], var = x.now()
    return Traced(x.recorder, room, var)


def _like(ours: Any, theirs: Any, leaves: list[Any], values: list[Any]) -> Any:
    """Our result as NumPy gives it: a scalar, an input itself, or a new array with its strides."""
    if type(ours) is not Traced or type(theirs) is not np.ndarray and not isinstance(theirs, np.generic):
        return ours
    if isinstance(theirs, np.generic):
        return ours[()] if ours._var.kind is np.ndarray and not ours.ndim else ours
    for leaf, value in zip(leaves, values):
        if theirs is value and type(leaf) is Traced:
            return leaf
    if (ours.shape, ours.dtype) != (theirs.shape, theirs.dtype) or not _is_new(theirs, values):
        return ours
    if not theirs.flags.writeable:
        return ours
    return _laid_in(theirs, cast(ours, ours.dtype) if ours._is_scalar() else ours)


def _checked_method(name: str) -> Callable[..., Any]:
    ours = getattr(Operand, name)

    def theirs(x: Any, *args: Any, **kwargs: Any) -> Any:
        return getattr(np.asarray(x) if type(x) in PYTHON_NUMBERS else x, name)(*args, **kwargs)

    theirs.__name__ = name
    return lambda self, *args, **kwargs: self._as_numpy(ours, theirs, (self, *args), kwargs)


for _name, _member in vars(Operand).items():
    if callable(_member) and not _name.startswith("_") and hasattr(np.ndarray, _name):
        setattr(Traced, _name, _checked_method(_name))
