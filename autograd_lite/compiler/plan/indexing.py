"""Lowering an index: a view for its slices and ints, and positions for its arrays."""

import math
from typing import Any, NamedTuple

import numpy as np

from ...ops.indexing import ARRAY, Pattern
from ..capture.tape import Var
from ..native.types import BOOL, INT, DType, Index, Shape
from .ir import Expr, NotNative
lazy from .lower import Lowering


class Key(NamedTuple):
    """An index as a view, arrays that index its leading axes, and a transposition of the result."""

    region: Index
    region_shape: Shape
    positions: tuple[Expr, ...]
    shape: Shape  # before the transposition
    axes: tuple[int, ...]


def _key(build: Lowering, shape: Shape, pattern: Pattern, arrays: tuple[Var, ...]) -> Key:
    parts: list[Any] = []
    remaining = iter(arrays)
    for part in pattern:
        if part is not ARRAY:
            parts.append(part)
        elif (array := next(remaining)).dtype != bool:
            parts.append(build.expr(array, INT))
        elif array.constant is not None and array.shape:
            parts += map(build.constant, np.nonzero(array.constant))
        else:
            raise NotNative
    picks = [i for i, part in enumerate(parts) if type(part) in (int, Expr)]
    together = bool(picks) and picks[-1] - picks[0] == len(picks) - 1  # if not, NumPy moves them to the front
    rest = [slice(None)] * (len(shape) - sum(part is not None and part is not ... for part in parts))
    gap = next((i for i, part in enumerate(parts) if part is ...), len(parts))
    parts[gap : gap + 1] = rest

    count = sum(type(part) is Expr for part in parts)
    region: list[tuple[int | None, int, int]] = []
    indexed: list[int] = []
    sliced: list[int] = []
    positions: list[Expr] = []
    before = 0
    for part in parts:
        if part is None:
            sliced.append(1)
            continue
        length = shape[len(region)]
        if type(part) is slice:
            span = range(length)[part]
            region.append((count + len(sliced), span.step, span.start))
            sliced.append(len(span))
            continue
        before = len(sliced) if together else 0
        if type(part) is int:
            region.append((None, 0, part % length))
        else:
            region.append((len(indexed), 1, 0))
            indexed.append(length)
            positions.append(_checked(build, part, length))
    lead = np.broadcast_shapes(*(x.shape for x in positions))
    order = list(range(len(lead), len(lead) + len(sliced)))
    order[before:before] = range(len(lead))
    spread = tuple(build.broadcast(x, lead) for x in positions)
    return Key(tuple(region), (*indexed, *sliced), spread, (*lead, *sliced), tuple(order))


def _checked(build: Lowering, position: Expr, length: int) -> Expr:
    """Stop the program at a position that is out of range, and count a negative one from the end."""
    if not length:
        raise NotNative
    if position.kind == "constant" and np.all((position.detail >= 0) & (position.detail < length)):
        return position
    limit = build.filled(length, position)
    negative = build.map("less", BOOL, position, build.filled(0, position))
    position = build.map("where", INT, negative, build.map("add", INT, position, limit), position)
    unsigned = np.dtype(np.uint64)
    build.fail_if(
        build.map("greater_equal", BOOL, build.cast(position, unsigned), build.cast(limit, unsigned))
    )
    return position


def index(build: Lowering, out: Var, x: Var, pattern: Pattern, *arrays: Var) -> Expr:
    key = _key(build, x.shape, pattern, arrays)
    part = build.view(build.expr(x), key.region, key.region_shape)
    if key.positions:
        part = build.transpose(build.make("take", None, (part, *key.positions), key.shape, x.dtype), key.axes)
    return part


def _write(
    build: Lowering, base: Expr, new: Expr, adds: bool, pattern: Pattern, arrays: tuple[Var, ...]
) -> Expr:
    key = _key(build, base.shape, pattern, arrays)
    new = build.reshape(new, new.shape[max(0, len(new.shape) - len(key.shape)) :])
    new = build.broadcast(new, tuple(key.shape[axis] for axis in key.axes))
    new = build.transpose(new, tuple(map(key.axes.index, range(len(key.axes)))))
    return build.update(base, new, key.region, key.region_shape, adds, *key.positions)


def scatter(build: Lowering, out: Var, part: Any, shape: Shape, pattern: Pattern, *arrays: Var) -> Expr:
    zeros = build.broadcast(build.constant(0, out.dtype), shape)
    return _write(build, zeros, build.expr(part, out.dtype), True, pattern, arrays)


def _check_fits(build: Lowering, number: Var, dtype: DType) -> None:
    """NumPy casts an array as it can, but may refuse a single number that is NaN or out of range."""
    if not np.can_cast(number.dtype, dtype):
        x, info = build.expr(number, np.dtype(float)), np.iinfo(dtype)
        above = build.map("greater", BOOL, x, build.filled(info.min - 1.0, x))
        below = build.map("less", BOOL, x, build.filled(info.max + 1.0, x))
        build.fail_unless(build.map("logical_and", BOOL, above, below))


def assign(build: Lowering, out: Var, x: Var, new: Any, pattern: Pattern, *arrays: Var) -> Expr:
    if type(new) is Var and new.kind is not np.ndarray and out.dtype.kind in "iu":
        _check_fits(build, new, out.dtype)
    is_number = type(new) is not Var or math.prod(new.shape) == 1
    if pattern == (ARRAY,) and arrays[0].dtype == bool and arrays[0].shape == x.shape and is_number:
        number = build.reshape(build.expr(new, out.dtype), ())
        return build.map("where", out.dtype, build.expr(arrays[0]), number, build.expr(x))
    return _write(build, build.expr(x), build.expr(new, out.dtype), False, pattern, arrays)
