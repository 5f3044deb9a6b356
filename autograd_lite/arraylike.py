"""The operators and methods of an ndarray, each as a call to an operation."""

from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np

from .op import NUMPY, Array, Op, Operand, as_operand
from .ops import activations, constants, elementwise, indexing, linalg, ufuncs

_NUMBERS = (float, int)


def _operator(op: Op) -> Callable[[Any, Any], Any]:
    def method(self: Any, other: Any) -> Any:
        if type(other) in _NUMBERS or type(other) is type(self):  # there is no choice of who handles it
            return self._apply(op, (self, other))
        return op(self, as_operand(other))

    return method


def _reflected(op: Op) -> Callable[[Any, Any], Any]:
    return lambda self, other: (
        self._apply(op, (other, self)) if type(other) in _NUMBERS else op(as_operand(other), self)
    )


def _in_place(op: Op) -> Callable[[Any, Any], Any]:
    return lambda self, other: self._update(op, as_operand(other))


def _equality(op: Op) -> Callable[[Any, Any], Any]:
    return lambda self, other: (
        NotImplemented if other is None or type(other) is str else op(self, as_operand(other))
    )


def _method(function: Any) -> Callable[..., Any]:
    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        if kwargs and ("dim" in kwargs or "keepdim" in kwargs):
            raise TypeError("Tensors follow NumPy's names. Write axis= for dim=, and keepdims= for keepdim=.")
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
    return result if result.dtype == target.dtype else elementwise.cast(result, target.dtype)


class ArrayLike(Operand):
    """An Operand that reads like an ndarray."""

    __slots__ = ()

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis."""
        raise NotImplementedError

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the entries."""
        raise NotImplementedError

    def _update(self, op: Op, other: Array) -> Any:
        return op(self, other)

    __add__, __radd__, __iadd__ = (make(elementwise.add) for make in (_operator, _reflected, _in_place))
    __sub__, __rsub__, __isub__ = (make(elementwise.subtract) for make in (_operator, _reflected, _in_place))
    __mul__, __rmul__, __imul__ = (make(elementwise.multiply) for make in (_operator, _reflected, _in_place))
    __pow__, __rpow__, __ipow__ = (make(elementwise.power) for make in (_operator, _reflected, _in_place))
    __matmul__, __rmatmul__, __imatmul__ = (
        make(linalg.matmul) for make in (_operator, _reflected, _in_place)
    )
    __truediv__, __rtruediv__ = _operator(elementwise.divide), _reflected(elementwise.divide)
    __itruediv__ = _in_place(elementwise.divide)
    __floordiv__, __rfloordiv__ = _operator(ufuncs.floor_divide), _reflected(ufuncs.floor_divide)
    __ifloordiv__ = _in_place(ufuncs.floor_divide)
    __mod__, __rmod__, __imod__ = (make(ufuncs.remainder) for make in (_operator, _reflected, _in_place))
    __lt__, __le__ = _operator(constants.less), _operator(constants.less_equal)
    __gt__, __ge__ = _operator(constants.greater), _operator(constants.greater_equal)
    __eq__, __ne__ = _equality(constants.equal), _equality(constants.not_equal)
    __and__, __rand__ = _operator(constants.bitwise_and), _reflected(constants.bitwise_and)
    __or__, __ror__ = _operator(constants.bitwise_or), _reflected(constants.bitwise_or)
    __xor__, __rxor__ = _operator(constants.bitwise_xor), _reflected(constants.bitwise_xor)
    __lshift__, __rshift__ = _operator(constants.left_shift), _operator(constants.right_shift)
    __neg__, __pos__ = _method(np.negative), _method(np.positive)
    __abs__, __invert__ = _method(np.absolute), _method(np.invert)
    __hash__ = object.__hash__

    sum, mean, max, min, any, all = map(_method, (np.sum, np.mean, np.max, np.min, np.any, np.all))
    argmax, argmin, nonzero = map(_method, (np.argmax, np.argmin, np.nonzero))
    ravel, squeeze, swapaxes = map(_method, (np.ravel, np.squeeze, np.swapaxes))
    prod, var, std, cumsum, cumprod = map(_method, (np.prod, np.var, np.std, np.cumsum, np.cumprod))
    dot, trace, diagonal, take, repeat = map(_method, (np.dot, np.trace, np.diagonal, np.take, np.repeat))
    clip, round, conj, conjugate = map(_method, (np.clip, np.round, np.conjugate, np.conjugate))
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
        size = 1
        for length in self.shape:
            size *= length
        return size

    @property
    def T(self) -> Any:
        """The axes in reverse order."""
        return self.transpose()

    @property
    def mT(self) -> Any:
        """The last two axes swapped."""
        return self.swapaxes(-1, -2)

    @property
    def real(self) -> Self:
        """Itself, since every entry is real."""
        return self

    @property
    def imag(self) -> Any:
        """Zeros, since every entry is real."""
        return NUMPY[np.imag](self)

    def astype(
        self, dtype: Any, order: str = "K", casting: str = "unsafe", subok: bool = True, copy: bool = True
    ) -> Any:
        """A copy with entries of another type."""
        result = elementwise.astype(self, dtype, casting=casting)
        return result[()] if self._is_scalar() else result

    def copy(self, order: str = "C") -> Any:
        """The same entries, in an array that can be changed on its own."""
        return elementwise.identity(self)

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
        self[...] = NUMPY[np.sort](self, axis, **options)  # type: ignore[index]

    def fill(self, value: Any) -> None:
        """Set every entry to `value`."""
        self[...] = value  # type: ignore[index]

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple[Any, Any]:
        return self.__rfloordiv__(other), self.__rmod__(other)

    def __round__(self, ndigits: int | None = None) -> Any:
        return self.round(ndigits or 0)

    def __getitem__(self, key: Any) -> Any:
        return indexing.index(self, *indexing.split_key(key))

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("A single number has no len(), and cannot be looped over.")
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, number: Any) -> bool:
        return bool((self == number).any())
