"""Arithmetic with pandas and xarray objects, which match entries by label where NumPy does by position.

A result remembers its labels. It gives their answer where that is NumPy's on other settings, or else refuses.
"""

import weakref
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

import numpy as np

from ..core.op import CONVERT, NUMPY, Array, Op, Operand, as_array
from ..core.rules import cast, identity
from ..core.tensor import Tensor, unwrap
from ..ops.constants import require
from ..ops.elementwise import lay_out
from ..ops.linalg import matmul
from ..ops.operands import as_operand

_ADVICE = "Call .to_numpy() on the labelled data to compute by position."


class Axis(NamedTuple):
    dimension: Any  # its name in xarray, or None in pandas
    index: Any  # a pandas Index

    def matches(self, other: Axis) -> bool:
        return bool(self.dimension == other.dimension and self.index.equals(other.index))


class Labelled(Tensor):
    """A Tensor that was computed from a Series, a DataFrame or a DataArray."""

    level = 101
    axes: tuple[Axis, ...] = ()
    is_borrowed = False  # it is the user's own object, and not a Tensor in the user's eyes

    def apply(self, op: Op, inputs: tuple[Any, ...], hooks: Any = None) -> Array:
        labelled = [x for x in inputs if type(x) is Labelled]
        axes = max((x.axes for x in labelled), key=len)
        if op is matmul:
            axes = _product_axes(*inputs)
        elif op.family == "elementwise":
            for x in labelled:
                _check(x.axes, axes if axes[0].dimension is not None else axes[-len(x.axes) :])
        elif op.family == "reduces" and op.rules:
            require(~np.isnan(unwrap(inputs[0])), _skips_nan)
            axes = tuple(axis for i, axis in enumerate(axes) if i not in inputs[1])
        elif op not in (cast, identity, lay_out):
            axes = ()
        result = super().apply(op, inputs)
        is_comparison = op.family == "elementwise" and not op.rules
        return _with_axes(Tensor(result) if is_comparison else result, axes)

    def __getitem__(self, key: Any) -> Any:
        key, axes = self._by_position(key)
        return _with_axes(super().__getitem__(key), axes)

    def __setitem__(self, key: Any, new: Any) -> None:
        key, axes = self._by_position(key)
        if type(new := _labelled_operand(new)) is Labelled:
            _check(new.axes, axes)
        super().__setitem__(key, new)

    def _by_position(self, key: Any) -> tuple[Any, tuple[Axis, ...]]:
        """An index in NumPy's terms, and the labels of its result."""
        first, *others = self.axes
        if type(key) is slice and all(x is None or type(x) is int for x in (key.start, key.stop)):
            return key, (first._replace(index=first.index[key]), *others)
        if hasattr(key, "dtype") and key.dtype.kind == "b" and key.ndim == 1:
            _check(_axes_of(key) or (first,), (first,))
            return (mask := np.asarray(key)), (first._replace(index=first.index[mask]), *others)
        if first.dimension is not None and isinstance(key, (int, np.integer)):
            return key, tuple(others)
        is_label = first.dimension is None and np.isscalar(key)  # of a Series, or of a column
        if is_label and type(position := self.axes[-1].index.get_loc(key)) is int:
            return (*[slice(None)] * len(others), position), self.axes[:-1]
        _refuse(f"The index [{key!r}] may mean labels or positions")

    def __iter__(self) -> Any:
        if self.ndim > 1 and self.axes[0].dimension is None:
            _refuse("A loop over a DataFrame gives the names of its columns")
        return (_with_axes(Tensor.__getitem__(self, i), self.axes[1:]) for i in range(len(self)))

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        """NumPy hands a few functions on to the object's own method, and computes the rest by position."""
        if function in _REFUSED:
            _refuse(f"np.{function.__name__} may follow the labels")
        if function in _HANDED_ON and args and args[0] is self:
            return _reduce(self, function, *args[1:], **kwargs)
        plain = [identity(x) if type(x) is Labelled else x for x in args]
        plain = [Tensor._wrap(x._array, x._node) if type(x) is Labelled else x for x in plain]
        return Operand.__array_function__(self, function, types, plain, kwargs)

    def dot(self, other: Any) -> Any:
        return self @ other

    @property
    def variable(self) -> NoReturn:
        """xarray asks for this in `array * tensor`, and would otherwise go by position."""
        _refuse("A DataArray on the left would align its dimensions with these")

    def transpose(self, *axes: Any) -> Any:
        return _with_axes(Tensor.transpose(self, *axes), () if axes else self.axes[::-1])


def _reduce(x: Labelled, function: Any, *args: Any, **options: Any) -> Any:
    if function in (np.clip, np.round):
        for bound in (*args, *options.values()):
            _check(_axes_of(bound) or x.axes, x.axes)
        return _with_axes(NUMPY[function](x, *args, **options), x.axes)
    require(~np.isnan(unwrap(x)), _skips_nan)
    if function in (np.cumsum, np.cumprod):
        if x.ndim > 1 and not args and "axis" not in options:
            _refuse("On labelled data, a running total takes other axes than NumPy's")
        return _with_axes(NUMPY[function](x, *args, **options), x.axes)
    return NUMPY[function](x, *args, **options)


def _method(function: Any) -> Callable[..., Any]:
    def method(self: Labelled, *args: Any, **options: Any) -> Any:
        if function in _REFUSED:
            _refuse(f"{function.__name__} may follow the labels")
        if self.axes[0].dimension is None and function in _REDUCTIONS:  # pandas has other defaults
            options = ({"ddof": 1} if function in (np.std, np.var) else {}) | options
            args = args or (options.pop("axis", 0),)
        return _reduce(self, function, *args, **options)

    return method


_REDUCTIONS = (
    *(np.sum, np.mean, np.prod, np.max, np.min, np.std, np.var),
    *(np.cumsum, np.cumprod, np.argmax, np.argmin, np.any, np.all),
)
_REFUSED = (np.transpose, np.squeeze, np.flip, np.take, np.repeat, np.swapaxes, np.argsort, np.searchsorted)
_HANDED_ON = frozenset((*_REDUCTIONS, np.clip, np.round))
for _function in {*_HANDED_ON, *_REFUSED} - {np.transpose, np.flip}:
    setattr(Labelled, _function.__name__, _method(_function))


def _refuse(why: str) -> NoReturn:
    raise TypeError(f"{why}, and a Tensor cannot follow that. {_ADVICE}")


def _skips_nan() -> Exception:
    return ValueError(f"pandas and xarray would skip the NaN here. Drop or fill it first. {_ADVICE}")


def _check(axes: tuple[Axis, ...], others: tuple[Axis, ...]) -> None:
    if len(axes) != len(others) or not all(map(Axis.matches, axes, others, strict=True)):
        _refuse("These operands have different labels, by which pandas or xarray would align them")


def _product_axes(a: Array, b: Array) -> tuple[Axis, ...]:
    left, right = getattr(a, "axes", ()), getattr(b, "axes", ())
    if left and right:
        _check(left[-1:], right[:1])
    return left[:-1] + right[1:]


def _with_axes(x: Array, axes: tuple[Axis, ...]) -> Array:
    if not isinstance(x, Tensor) or not axes or x.shape != tuple(len(axis.index) for axis in axes):
        return x
    labelled = Labelled._wrap(x._array, x._node)
    labelled._link, labelled.axes = x._link, axes
    if x._node is not None:
        x._node.holder = weakref.ref(labelled)
    return labelled


def _axes_of(x: Any) -> tuple[Axis, ...]:
    if type(x) is Labelled:
        return x.axes
    if hasattr(type(x), "get_index"):
        return tuple(Axis(name, x.get_index(name)) for name in x.dims)
    return tuple(Axis(None, index) for index in x.axes) if hasattr(type(x), "iloc") else ()


def with_labels_of(source: Any, x: Tensor) -> Tensor:
    """`x`, with the labels of `source` if that has any."""
    return _with_axes(x, _axes_of(source))  # type: ignore[no-any-return]


def _labelled_operand(x: Any) -> Array:
    if type(x) is np.ndarray or not (axes := _axes_of(x)):
        return as_operand(x)
    labelled = _with_axes(Tensor(as_array(x)), axes)
    labelled.is_borrowed = not labelled.requires_grad
    return labelled


CONVERT["operand"] = _labelled_operand
