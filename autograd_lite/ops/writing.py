"""NumPy's functions that write into their first argument, each as an item assignment."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..core.op import Array, Operand, as_array
from ..core.rules import broadcast
from .constants import require
from .elementwise import astype
from .indexing import index, scatter, split_key
from .operands import as_operand, implements


def _writes(*functions: Any) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Like `implements`. A plain ndarray as the target can take only numbers that need no gradient."""

    def register(ours: Callable[..., None]) -> Callable[..., None]:
        first = functions[0]
        theirs = getattr(*first) if type(first) is tuple else first

        def write(*args: Any, **options: Any) -> None:
            if not args or isinstance(args[0], Operand):
                return ours(*args, **options)
            others = [x.__array__() if isinstance(x, Operand) else x for x in args[1:]]  # which may refuse
            options = {key: x.__array__() if isinstance(x, Operand) else x for key, x in options.items()}
            theirs(args[0], *others, **options)

        implements(*functions)(write)
        return ours

    return register


def _add_at(sign: int, a: Array, key: Any, b: Any) -> None:
    pattern, *arrays = split_key(key)
    b = as_operand(b)
    if not arrays:  # no entry can come twice
        a[key] = a[key] + b if sign > 0 else a[key] - b
        return
    part = astype(as_array(b), np.result_type(a.dtype, getattr(b, "dtype", b)))
    sums = scatter(broadcast(part, index(a, pattern, *arrays).shape), a.shape, pattern, *arrays)
    a[...] = a + sums if sign > 0 else a - sums


_writes((np.add, "at"))(partial(_add_at, 1))
_writes((np.subtract, "at"))(partial(_add_at, -1))


@_writes(np.copyto)
def _copyto(dst: Array, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    src = as_operand(src)
    # NumPy raises its own error for a cast that is not allowed.
    np.copyto(np.empty(0, dst.dtype), np.empty(0, src.dtype) if hasattr(src, "dtype") else src, casting)
    dst[...] = src if where is True else np.where(as_array(where), src, dst)


def _repeated(values: Any, shape: tuple[int, ...]) -> Array:
    values = as_array(values)
    if values.size == math.prod(shape):
        return values.reshape(shape)
    return values.reshape(()) if values.size == 1 else np.resize(values, shape)


def within(positions: Array, count: int, mode: str) -> Array:
    """Positions as NumPy's `mode` takes them. With "raise" the caller checks them."""
    if mode not in ("raise", "wrap", "clip"):
        raise ValueError(f"There is no mode={mode!r}. Use 'raise', 'wrap' or 'clip'.")
    if mode == "raise":
        return positions
    return positions % count if mode == "wrap" else np.clip(positions, 0, count - 1)


@_writes(np.put)
def put(a: Array, ind: Any, v: Any, mode: str = "raise") -> None:
    positions, v = as_array(ind).reshape(-1), as_array(v)
    if not (positions.size and v.size):
        return
    positions = within(astype(positions, int, casting="same_kind"), a.size, mode)
    require(
        (positions >= -a.size) & (positions < a.size),
        partial(IndexError, f"An index is out of bounds for size {a.size}."),
    )
    if not a.ndim:
        a[...] = _repeated(v, positions.shape).reshape(-1)[-1]
        return
    key = tuple(positions // math.prod(a.shape[i + 1 :]) % n for i, n in enumerate(a.shape))
    a[key] = _repeated(v, positions.shape)


def _as_mask(mask: Any, a: Array) -> Array:
    if (mask := as_array(mask)).size != a.size:
        raise ValueError(f"A mask of shape {mask.shape} does not fit an array of shape {a.shape}.")
    return (mask != 0).reshape(a.shape)


@_writes(np.putmask)
def _putmask(a: Array, mask: Any, values: Any) -> None:
    mask = _as_mask(mask, a)
    if as_array(values).size:
        a[...] = np.where(mask, _repeated(values, a.shape), a)


@_writes(np.place)
def _place(arr: Array, mask: Any, vals: Any) -> None:
    mask, vals = _as_mask(mask, arr), as_array(vals).reshape(-1)
    if not vals.size:
        return require(~mask, partial(ValueError, "Cannot insert from an empty array!"))
    turns = (np.cumsum(mask).reshape(arr.shape) - 1) % vals.size
    arr[...] = np.where(mask, index(vals, *split_key(turns)), arr)
