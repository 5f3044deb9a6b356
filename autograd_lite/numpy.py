"""NumPy itself, but for the few calls that it never hands over to a Tensor.

With `import autograd_lite.numpy as np`, `np.array([u, v])` is a Tensor, and so is `np.mean([a, b])`.
Without a Tensor in it, each call is NumPy's own.
"""

import functools
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy
from numpy import random

from .arrays.boxes import unboxed
from .arrays.flat import Flat
from .core.op import NUMPY, Array, Operand, as_array
from .ops.elementwise import astype
from .ops.indexing import index, numbered, split_key
from .ops.operands import as_operand, holds_operand

__all__ = list(numpy.__all__)

# These take a list of arrays, which must stay a list.
_TAKE_LISTS = {"concatenate", "stack", "vstack", "hstack", "dstack", "column_stack", "multi_dot"}
_TAKE_LISTS |= {"select", "choose", "piecewise"}
_LOOK_AT_FIRST = {"take", "pad", "polyint", "unwrap"}  # NumPy overlooks a Tensor in their other arguments


def _joined(x: Any) -> Any:
    """A list or an object array with Tensors in it as one Tensor. Anything else stays as it is."""
    if isinstance(x, (list, tuple)):
        parts = list(map(_joined, x)) if not {float, int, complex}.issuperset(map(type, x)) else ()
        return as_array(parts) if holds_operand(parts) else x
    return x.copy() if type(x) is Flat else unboxed(x)


def _each_joined(x: Any) -> Any:
    return list(map(_joined, x)) if isinstance(x, (list, tuple)) else unboxed(x)


def _mended(function: Any) -> Callable[..., Any]:
    """`function`, which also takes a list of Tensors where it takes an array."""
    name = function.__name__
    join = _each_joined if name in _TAKE_LISTS else _joined

    @functools.wraps(function, updated=())
    def call(*given: Any, **options: Any) -> Any:
        args, options = tuple(map(join, given)), {key: join(x) for key, x in options.items()}
        if name in _LOOK_AT_FIRST and (
            found := [x for x in (*args, *options.values()) if isinstance(x, Operand)]
        ):
            first = max(found, key=lambda x: x.level)
            return first.__array_function__(function, (), (*map(as_array, args[:1]), *args[1:]), options)
        return function(*args, **options)

    if isinstance(function, numpy.ufunc):
        vars(call).update({key: getattr(function, key) for key in dir(function) if key[0] != "_"})
        vars(call).update({key: _mended(getattr(function, key)) for key in ("reduce", "accumulate", "outer")})
    return call


def _lookup(module: ModuleType) -> Callable[[str], Any]:
    @functools.cache
    def find(name: str) -> Any:
        if name.startswith("__") and name != "__version__":  # such as __path__, which is not this module's
            raise AttributeError(f"autograd_lite.{module.__name__} has no attribute {name!r}")
        found = getattr(module, name)
        # np.block finds Tensors at any depth by itself.
        return _mended(found) if callable(found) and found in NUMPY and name != "block" else found

    return find


def _submodule(module: ModuleType) -> ModuleType:
    ours = ModuleType(f"autograd_lite.{module.__name__}", module.__doc__)
    vars(ours).update(__getattr__=_lookup(module), __dir__=module.__dir__, __all__=module.__all__)
    return ours


__getattr__, __dir__ = _lookup(numpy), numpy.__dir__
linalg, fft = _submodule(numpy.linalg), _submodule(numpy.fft)
# As with os.path, this lets `import autograd_lite.numpy.random` work.
sys.modules.update({f"{__name__}.linalg": linalg, f"{__name__}.fft": fft, f"{__name__}.random": random})


def _converter(
    theirs: Any, copies: bool | None = None, layout: str = "K", axes: int = 0
) -> Callable[..., Any]:
    def ours(x: Array, dtype: Any = None, order: Any = None, copy: Any = copies, ndmin: int = axes) -> Array:
        order = (order or layout).upper()
        result = x.astype(x.dtype if dtype is None else dtype, order, copy=bool(copy))
        if copy is False and result is not x:
            raise ValueError("Unable to avoid a copy. Leave out copy=False.")
        result = result[...] if result._is_scalar() else result
        return result[(None,) * (ndmin - x.ndim)] if ndmin > x.ndim else result

    @functools.wraps(theirs)
    def convert(x: Any, *args: Any, **options: Any) -> Array:
        return (ours if isinstance(x := _joined(x), Operand) else theirs)(x, *args, **options)

    return convert


array = _converter(numpy.array, copies=True)
asarray, asanyarray = _converter(numpy.asarray), _converter(numpy.asanyarray)
ascontiguousarray = _converter(numpy.ascontiguousarray, layout="C", axes=1)
asfortranarray = _converter(numpy.asfortranarray, layout="F", axes=1)


def full(shape: Any, fill_value: Any, dtype: Any = None, order: Any = "C", **options: Any) -> Array:
    """NumPy's `full`, whose value may be a Tensor."""
    if not isinstance(fill_value := _joined(fill_value), Operand):
        return numpy.full(shape, fill_value, dtype, order, **options)
    return array(numpy.broadcast_to(fill_value, shape), dtype, order=order, **options)


def full_like(a: Any, fill_value: Any, *args: Any, **options: Any) -> Array:
    """NumPy's `full_like`, whose value may be a Tensor even if `a` is not."""
    a, fill_value = _joined(a), _joined(fill_value)
    if not isinstance(fill_value, Operand):
        return numpy.full_like(a, fill_value, *args, **options)
    like = numpy.empty_like(a, *args, **options)
    return full(like.shape, fill_value, like.dtype)


class _Joiner:
    """`r_` or `c_`."""

    def __init__(self, theirs: Any) -> None:
        self.theirs = theirs

    def __getitem__(self, key: Any) -> Array:
        items = _each_joined(key if type(key) is tuple else (key,))
        if not holds_operand(items):
            return self.theirs[key]
        directive = [items.pop(0)] if isinstance(items[0], str) else []
        parts = [numpy.r_[x] if type(x) is slice else as_operand(x) for x in items]
        dtype = numpy.result_type(*parts)
        parts = [astype(as_array(x), dtype) for x in parts]
        if not directive and self.theirs is numpy.r_:
            return numpy.concatenate([numpy.atleast_1d(x) for x in parts])
        if not directive:
            return numpy.concatenate([x.reshape(-1, 1) if x.ndim < 2 else x for x in parts], -1)
        # NumPy reads the directive, and shows on numbered entries where each one goes.
        starts = numpy.cumsum([0, *(x.size for x in parts)])
        places = self.theirs[*directive, *(numbered(x.shape) + start for x, start in zip(parts, starts))]
        return index(numpy.concatenate(parts, None), *split_key(places))


r_, c_ = _Joiner(numpy.r_), _Joiner(numpy.c_)
