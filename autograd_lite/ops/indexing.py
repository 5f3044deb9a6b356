"""Reading and writing parts of an array.

An index such as `[1:, rows]` is split into a fixed pattern, `(slice(1, None), ARRAY)`, and the arrays that
fill its gaps, so that those arrays are inputs like any other.
"""

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.op import Array, Op, Operand, Shape, as_array, define
from ..core.rules import converted, reshape
from .elementwise import keep
from .operands import as_operand

ARRAY = "array"
_PLAIN_ENDS = frozenset((int, type(None)))
type Pattern = tuple[Any, ...]


def split_key(key: Any) -> tuple[Any, ...]:
    """`key` as `(pattern, *arrays)`."""
    if type(key) is int:
        return ((key,),)
    pattern: list[Any] = []
    arrays = []
    for part in key if type(key) is tuple else (key,):
        if type(part) is int or part is None or part is Ellipsis:
            pattern.append(part)
        elif type(part) is slice:
            ends = (part.start, part.stop, part.step)
            is_plain = _PLAIN_ENDS.issuperset(map(type, ends))
            pattern.append(
                part if is_plain else slice(*[x if x is None else operator.index(x) for x in ends])
            )
        elif not isinstance(part, Operand) and isinstance(part, np.integer):
            pattern.append(int(part))
        else:
            pattern.append(ARRAY)
            arrays.append(np.zeros(0, int) if type(part) is list and not part else as_array(part))
    return (tuple(pattern), *arrays)


def join_key(pattern: Pattern, arrays: Sequence[Array]) -> Pattern:
    if not arrays:
        return pattern
    remaining = iter(arrays)
    return tuple(next(remaining) if part is ARRAY else part for part in pattern)


def add_at(total: Array, key: Pattern, part: Array) -> None:
    """`total[key] += part`, where an index that repeats adds up."""
    if np.ndarray not in map(type, key) or all(x.dtype == bool for x in key if type(x) is np.ndarray):
        total[key] += part
    elif total.ndim * part.ndim > 1 and total.size < 8 * part.size and total.flags.c_contiguous:
        places = numbered(total.shape)[key]  # np.add.at is many times faster along a single axis
        part = np.broadcast_to(part, places.shape)
        if total.dtype == part.dtype == bool:  # and for these it has no quick loop at all
            total.reshape(-1)[places[part]] = True
        else:
            np.add.at(total.reshape(-1), places.ravel(), part.ravel())
    else:
        np.add.at(total, key, part)


def numbered(shape: Shape) -> Array:
    return np.arange(math.prod(shape)).reshape(shape)


def _scatter(part: Array, shape: Shape, pattern: Pattern, *arrays: Array) -> Array:
    total = np.zeros(shape, part.dtype)
    if arrays:
        add_at(total, join_key(pattern, arrays), part)
    else:
        total[pattern] = part
    return total


def _assign(x: Array, new: Array, pattern: Pattern, *arrays: Array) -> Array:
    result = np.array(x)
    result[join_key(pattern, arrays)] = new
    return result


def _assigned(g: Array, out: Array, x: Array, new: Array, pattern: Pattern, *arrays: Array) -> Array:
    part = index(g, pattern, *arrays)
    if arrays and any(
        array.dtype != bool and array.size > 1 for array in arrays
    ):  # only an entry's last write counts
        writes = numbered(part.shape)
        if any(isinstance(array, Operand) for array in arrays):
            survivors = assign(np.zeros(x.shape, int), writes, pattern, *arrays)
        else:  # memory that is never touched costs nothing
            survivors = np.empty(x.shape, int)
            survivors[join_key(pattern, arrays)] = writes
        part = keep(part, index(survivors, pattern, *arrays) == writes)
    return reshape(part, (1,) * (new.ndim - part.ndim) + part.shape) if new.ndim > part.ndim else part


index: Op = define(
    "index",
    lambda x, pattern, *arrays: x[join_key(pattern, arrays) if arrays else pattern],
    lambda g, out, x, *key: scatter(g, x.shape, *key),
    family="selects",
)
scatter: Op = define("scatter", _scatter, lambda g, out, part, shape, *key: index(g, *key), family="moves")
assign: Op = define(
    "assign", _assign, lambda g, out, x, new, *key: assign(g, 0, *key), _assigned, family="selects"
)


def storable(new: Any, dtype: np.dtype[Any]) -> Array:
    """`new` as an operand to write into an array of `dtype`, which must not drop an imaginary part."""
    if type(new := as_operand(new)) is float or dtype.kind == "c":
        return new
    is_complex = type(new) is complex or getattr(new, "dtype", dtype).kind == "c"
    return converted(as_array(new), dtype) if is_complex else new


def with_item(x: Array, key: Any, new: Any) -> Array:
    """A copy of `x` after `x[key] = new`."""
    return assign(x, storable(new, x.dtype), *split_key(key))
