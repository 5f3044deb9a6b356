"""The operators and methods of an ndarray, each as a call to an operation. Every Operand gets them."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..core.op import NUMPY, Array, Op, Operand, operand
from ..core.rules import add, cast, conj, divide, multiply, operators, subtract
from ..ops import activations, constants, elementwise, indexing, linalg, ufuncs
from .extending import extends


def _in_place(op: Op) -> Callable[[Any, Any], Any]:
    return lambda self, other: self._update(op, operand(other))


def _equality(op: Op) -> Callable[[Any, Any], Any]:
    return lambda self, other: (
        NotImplemented if other is None or type(other) is str else op(self, operand(other))
    )


def _method(function: Any) -> Callable[..., Any]:
    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        if kwargs and ("dim" in kwargs or "keepdim" in kwargs):
            activations.refuse_keywords(kwargs)
        return NUMPY.get(function, function)(self, *args, **kwargs)

    method.__doc__ = f"The same as `{function.__name__}(self, ...)`."
    return method


def fit_in_place(result: Array, target: Array) -> Array:
    """The result of `target += ...`, which keeps its shape and dtype as in NumPy."""
    if result.shape != target.shape or not np.can_cast(result.dtype, target.dtype, "same_kind"):
        raise ValueError(
            f"An in-place operator cannot turn {target.dtype} of shape {target.shape} into {result.dtype} "
            f"of shape {result.shape}. Write `t = t + v` in place of `t += v`."
        )
    return result if result.dtype == target.dtype else cast(result, target.dtype)


_POSITIONS = frozenset((int, type(indexing.ARRAY)))


def gives_view(x: Operand, pattern: indexing.Pattern, *arrays: Array) -> bool:
    """Whether NumPy answers this index with a view: it holds no array, and leaves more than a scalar."""
    if arrays and not all(isinstance(i, Operand) and i._is_scalar() and i.dtype != bool for i in arrays):
        return False
    return not _POSITIONS.issuperset(map(type, pattern)) or len(pattern) != len(x.shape)


@extends(Operand)
class Methods(Operand):
    __pow__, __rpow__ = operators(elementwise.power)
    __matmul__, __rmatmul__ = operators(linalg.matmul)
    __floordiv__, __rfloordiv__ = operators(ufuncs.floor_divide)
    __mod__, __rmod__ = operators(ufuncs.remainder)
    __and__, __rand__ = operators(constants.bitwise_and)
    __or__, __ror__ = operators(constants.bitwise_or)
    __xor__, __rxor__ = operators(constants.bitwise_xor)
    __lshift__, __rlshift__ = operators(constants.left_shift)
    __rshift__, __rrshift__ = operators(constants.right_shift)
    __lt__, __le__ = operators(constants.less)[0], operators(constants.less_equal)[0]
    __gt__, __ge__ = operators(constants.greater)[0], operators(constants.greater_equal)[0]
    __eq__, __ne__ = _equality(constants.equal), _equality(constants.not_equal)
    __pos__, __abs__, __invert__ = map(_method, (np.positive, np.absolute, np.invert))
    __hash__ = object.__hash__

    __iadd__, __isub__, __imul__, __itruediv__ = map(_in_place, (add, subtract, multiply, divide))
    __ipow__, __imatmul__ = map(_in_place, (elementwise.power, linalg.matmul))
    __ifloordiv__, __imod__ = map(_in_place, (ufuncs.floor_divide, ufuncs.remainder))
    __iand__, __ior__ = map(_in_place, (constants.bitwise_and, constants.bitwise_or))
    __ixor__ = _in_place(constants.bitwise_xor)

    # What an Operand that can be written to must redefine.

    def _update(self, op: Op, other: Array) -> Any:
        return op(self, other)

    def _view(self, op: Callable[..., Array], settings: tuple[Any, ...], writeable: bool = True) -> Any:
        """`op(self, *settings)`, where NumPy's result would share its memory with this."""
        return op(self, *settings)

    def _layout(self, order: str = "C") -> Array:
        """An ndarray that lies in memory as this does. Its numbers mean nothing."""
        return np.empty(self.shape, bool)

    def _is_scalar(self) -> bool:
        """Whether this stands for a number, which `+=` replaces, and not for an array, which it changes."""
        return False

    sum, mean, max, min, any, all = map(_method, (np.sum, np.mean, np.max, np.min, np.any, np.all))
    argmax, argmin, nonzero = map(_method, (np.argmax, np.argmin, np.nonzero))
    ravel, squeeze, swapaxes = map(_method, (np.ravel, np.squeeze, np.swapaxes))
    prod, var, std, cumsum, cumprod = map(_method, (np.prod, np.var, np.std, np.cumsum, np.cumprod))
    dot, trace, diagonal, take, repeat = map(_method, (np.dot, np.trace, np.diagonal, np.take, np.repeat))
    clip, round = map(_method, (np.clip, np.round))
    argsort, argpartition, searchsorted = map(_method, (np.argsort, np.argpartition, np.searchsorted))
    sin, cos = map(_method, (np.sin, np.cos))
    exp, log, sqrt, tanh, abs = map(_method, (np.exp, np.log, np.sqrt, np.tanh, np.absolute))
    relu, sigmoid, softplus = map(_method, (activations.relu, activations.sigmoid, activations.softplus))
    softmax, log_softmax = map(_method, (activations.softmax, activations.log_softmax))
    logsumexp = _method(activations.logsumexp)

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of entries."""
        return math.prod(self.shape)

    @property
    def T(self) -> Any:
        """The axes in reverse order."""
        return self.transpose()

    @property
    def mT(self) -> Any:
        """The last two axes swapped."""
        return self.swapaxes(-1, -2)

    @property
    def real(self) -> Any:
        """The real part, as a view."""
        return NUMPY[np.real](self)

    @real.setter
    def real(self, new: Any) -> None:
        self.real[...] = new

    @property
    def imag(self) -> Any:
        """The imaginary part, as a view. For real entries it is zeros."""
        return NUMPY[np.imag](self)

    @imag.setter
    def imag(self, new: Any) -> None:
        if self.dtype.kind != "c":
            raise TypeError(f"An array of {self.dtype} has no imaginary part to set. Use dtype=complex.")
        self.imag[...] = new

    def conjugate(self) -> Any:
        """The complex conjugate. For real entries it is this very array."""
        return conj(self)

    conj = conjugate

    def astype(
        self, dtype: Any, order: str = "K", casting: str = "unsafe", subok: bool = True, copy: bool = True
    ) -> Any:
        """A copy with entries of another type."""
        if not copy and np.dtype(dtype) == self.dtype and not self._is_scalar():
            flags = self._layout().flags
            if {"C": flags.c_contiguous, "F": flags.f_contiguous, "A": flags.forc}.get(order, True):
                return self
        result = elementwise.astype(self, dtype, casting=casting)
        return result[()] if self._is_scalar() else result if order == "K" else result.copy(order)

    def copy(self, order: str = "C") -> Any:
        """The same entries, in an array that can be changed on its own."""
        return elementwise.lay_out(self, (order or "C").upper())

    def reshape(self, *shape: Any, order: str = "C", copy: bool | None = None) -> Any:
        """The same entries in another shape."""
        return NUMPY[np.reshape](self, shape[0] if len(shape) == 1 else shape, order, copy=copy)

    def transpose(self, *axes: Any) -> Any:
        """The axes in the order given, or else reversed."""
        return NUMPY[np.transpose](self, axes[0] if len(axes) == 1 else axes or None)

    def flatten(self, order: str = "C") -> Any:
        """A copy with one axis."""
        return self.ravel(order).copy()

    def compress(self, condition: Any, axis: int | None = None) -> Any:
        """The slices along `axis` where `condition` holds."""
        return NUMPY[np.compress](condition, self, axis)

    def sort(self, axis: int = -1, **options: Any) -> None:
        """Sort in place along `axis`."""
        self[...] = NUMPY[np.sort](self, axis, **options)

    def fill(self, value: Any) -> None:
        """Set every entry to `value`."""
        self[...] = value

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple[Any, Any]:
        return self.__rfloordiv__(other), self.__rmod__(other)

    def __round__(self, ndigits: int | None = None) -> Any:
        return self.round(ndigits or 0)

    def __getitem__(self, key: Any) -> Any:
        key = indexing.split_key(key)
        return self._view(indexing.index, key) if gives_view(self, *key) else indexing.index(self, *key)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("A single number has no len(), and cannot be looped over.")
        return int(self.shape[0])

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, number: Any) -> bool:
        return bool((self == number).any())
