"""Reading and writing parts of an array.

An index such as `[1:, rows]` is split into a fixed pattern, `(slice(1, None), ARRAY)`, and the arrays that
fill its gaps, so that those arrays are inputs like any other.
"""

import math
import operator
from typing import Any

import numpy as np

from ..op import Array, Op, Operand, as_array, as_operand, define
from .elementwise import keep
from .shape import concatenate

ARRAY = "array"
type Pattern = tuple[Any, ...]


def split_key(key: Any) -> tuple[Any, ...]:
    """`key` as `(pattern, *arrays)`."""
    pattern: list[Any] = []
    arrays = []
    for part in key if type(key) is tuple else (key,):
        if type(part) is int or part is None or part is Ellipsis:
            pattern.append(part)
        elif type(part) is slice:
            ends = (part.start, part.stop, part.step)
            pattern.append(slice(*[end if end is None else operator.index(end) for end in ends]))
        elif not isinstance(part, Operand) and isinstance(part, np.integer):
            pattern.append(int(part))
        else:
            pattern.append(ARRAY)
            arrays.append(np.zeros(0, int) if type(part) is list and not part else as_array(part))
    return (tuple(pattern), *arrays)


def join_key(pattern: Pattern, arrays: tuple[Array, ...]) -> Pattern:
    if not arrays:
        return pattern
    remaining = iter(arrays)
    return tuple(next(remaining) if part is ARRAY else part for part in pattern)


def _add_at(total: Array, g: Array, x: Array, pattern: Pattern, *arrays: Array) -> None:
    key = join_key(pattern, arrays)
    if all(array.dtype == bool for array in arrays):
        total[key] += g
    elif total.ndim * g.ndim > 1 and total.size < 8 * g.size and total.flags.c_contiguous:
        places = _numbered(total.shape)[key]  # np.add.at is many times faster along a single axis
        np.add.at(total.reshape(-1), places.ravel(), np.broadcast_to(g, places.shape).ravel())
    else:
        np.add.at(total, key, g)  # an index that repeats must add up


def _numbered(shape: tuple[int, ...]) -> Array:
    return np.arange(math.prod(shape)).reshape(shape)


def _scatter(g: Array, shape: tuple[int, ...], pattern: Pattern, *arrays: Array) -> Array:
    total = np.zeros(shape, g.dtype)
    _add_at(total, g, None, pattern, *arrays)
    return total


def _assign(x: Array, new: Array, pattern: Pattern, *arrays: Array) -> Array:
    result = np.array(x)
    result[join_key(pattern, arrays)] = new
    return result


def _assigned(g: Array, out: Array, x: Array, new: Array, pattern: Pattern, *arrays: Array) -> Array:
    part = index(g, pattern, *arrays)
    if any(array.dtype != bool for array in arrays):  # where an index repeats, only the last write counts
        writes = np.arange(part.size).reshape(part.shape)
        survivors = assign(np.zeros(x.shape, int), writes, pattern, *arrays)
        part = keep(part, index(survivors, pattern, *arrays) == writes)
    return part.reshape((1,) * (new.ndim - part.ndim) + part.shape) if new.ndim > part.ndim else part


index: Op = define(
    "index",
    lambda x, pattern, *arrays: x[join_key(pattern, arrays)],
    lambda g, out, x, *key: scatter(g, x.shape, *key),
    kind="selects",
    add_into=_add_at,
)
scatter: Op = define("scatter", _scatter, lambda g, out, part, shape, *key: index(g, *key), kind="moves")
assign: Op = define(
    "assign", _assign, lambda g, out, x, new, *key: assign(g, 0, *key), _assigned, kind="selects"
)


def scatter_all(parts: list[Array], shape: tuple[int, ...], keys: list[tuple[Any, ...]]) -> Array:
    """The sum of `scatter(part, shape, *key)` over the parts, with one array of that shape, not one each."""
    if len(parts) < 8:
        first, *others = (scatter(part, shape, *key) for part, key in zip(parts, keys))
        return sum(others, first)
    numbers = _numbered(shape)
    places = np.concatenate([index(numbers, *key) for key in keys], None)
    return scatter(concatenate(parts, None), (numbers.size,), (ARRAY,), places).reshape(shape)


def with_item(x: Array, key: Any, new: Any) -> Array:
    """A copy of `x` after `x[key] = new`."""
    return assign(x, as_operand(new), *split_key(key))
