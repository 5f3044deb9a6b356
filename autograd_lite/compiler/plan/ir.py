"""Expressions: the few forms that all operations come down to. They are simplified as they are built.

input, constant   an array from outside
map               arithmetic on inputs of one shape; `detail` is the name of a ufunc, "where" or "cast"
view              a broadcast, transposed or sliced input; `detail` is an Index
reshape           the same entries in C order
reduce            `detail` is (the name of a ufunc, the axes), and the axes are kept with length 1
take              `source[positions]`: the position arrays, of one shape, index the leading axes
update            a copy of `base` with `part` written or added to a region: see `Builder.update`
empty             room for updates to fill, as in a concatenation
ufunc, matmul     one of NumPy's own loops
host              any Python function
running           `detail` is (the name of a ufunc, the axis), as for cumsum
substitute        the solution of a triangular system
lapack            a routine of LAPACK, which overwrites a copy of its first input
scan              a loop; `detail` holds the expressions of its body
result            one of the results of those three
check             stops the program if its input is true
"""

import math
from typing import Any

import numpy as np

from ..capture.tape import Var
from ..native.types import DType, Index, Shape

FIXED = (None, 0, 0)


class NotNative(Exception):
    """This use of an operation has to go through Python."""


def stored_form(var: Var) -> tuple[Shape, DType]:
    """The shape and dtype of its expression. No expression is complex: see pairs.py."""
    return ((*var.shape, 2), np.finfo(var.dtype).dtype) if var.dtype.char in "FD" else (var.shape, var.dtype)


class Expr:
    __slots__ = ("kind", "detail", "inputs", "shape", "dtype", "size", "number")

    def __init__(
        self, kind: str, detail: Any, inputs: tuple[Expr, ...], shape: Shape, dtype: DType, number: int
    ):
        self.kind, self.detail, self.inputs, self.shape, self.dtype = kind, detail, inputs, shape, dtype
        self.size = math.prod(shape)
        self.number = number  # its inputs have smaller ones


def identity(shape: Shape) -> Index:
    return tuple([FIXED if n == 1 else (axis, 1, 0) for axis, n in enumerate(shape)])


def compose(inner: Index, outer: Index) -> Index:
    """A view's Index, given the Index at which the view itself is read."""
    return tuple(
        [
            (None, 0, start)
            if axis is None
            else (outer[axis][0], step * outer[axis][1], step * outer[axis][2] + start)
            for axis, step, start in inner
        ]
    )


def uniform(x: Expr) -> Any:
    """The number that fills `x`, or None."""
    source = x.inputs[0] if x.kind == "view" else x
    return source.detail[()] if source.kind == "constant" and not source.shape else None


class Builder:
    """Makes each distinct expression once, so that common subexpressions are shared."""

    def __init__(self) -> None:
        self._made: dict[Any, Expr] = {}

    def make(
        self, kind: str, detail: Any, inputs: tuple[Expr, ...], shape: Shape, dtype: DType, key: Any = None
    ) -> Expr:
        key = (kind, detail if key is None else key, inputs, shape, dtype)
        made = self._made.get(key)
        if made is None:
            made = self._made[key] = Expr(kind, detail, inputs, shape, dtype, len(self._made))
        return made

    def unique(self, kind: str, detail: Any, inputs: tuple[Expr, ...], shape: Shape, dtype: DType) -> Expr:
        return self.make(kind, detail, inputs, shape, dtype, key=len(self._made))

    def constant(self, value: Any, dtype: DType | None = None) -> Expr:
        array = np.asarray(value, dtype)
        shape = array.shape
        if shape:
            array = array[tuple(slice(None) if stride else slice(1) for stride in array.strides)]
            first = array.flat[0] if array.size else array.dtype.type(0)
            all_equal = (array == first).all() and (first != 0 or not np.signbit(array.real).any())
            array = np.asarray(first) if all_equal else np.ascontiguousarray(array)
        key = array.tobytes() if array.size <= 4096 else id(array)
        return self.broadcast(self.make("constant", array, (), array.shape, array.dtype, key), shape)

    def filled(self, number: Any, like: Expr) -> Expr:
        return self.broadcast(self.constant(number, like.dtype), like.shape)

    def view(self, x: Expr, index: Index, shape: Shape) -> Expr:
        if 0 in shape:
            x, index = self.constant(0, x.dtype), ()
        index = compose(index, identity(shape))
        if x.kind == "view":
            x, index = x.inputs[0], compose(x.detail, index)
        if shape == x.shape and index == identity(shape):
            return x
        return self.make("view", index, (x,), shape, x.dtype)

    def broadcast(self, x: Expr, shape: Shape) -> Expr:
        if x.shape == shape:
            return x
        extra = len(shape) - len(x.shape)
        return self.view(
            x, tuple(FIXED if n == 1 else (axis + extra, 1, 0) for axis, n in enumerate(x.shape)), shape
        )

    def transpose(self, x: Expr, axes: tuple[int, ...]) -> Expr:
        index = tuple((axes.index(axis), 1, 0) for axis in range(len(axes)))
        return self.view(x, index, tuple(x.shape[axis] for axis in axes))

    def reshape(self, x: Expr, shape: Shape) -> Expr:
        if x.shape == shape:
            return x
        if (number := uniform(x)) is not None:
            return self.broadcast(self.constant(number), shape)
        if [n for n in x.shape if n != 1] == [n for n in shape if n != 1]:
            long_axes = (axis for axis, n in enumerate(shape) if n != 1)
            return self.view(x, tuple(FIXED if n == 1 else (next(long_axes), 1, 0) for n in x.shape), shape)
        if x.kind == "reshape":
            return self.reshape(x.inputs[0], shape)
        return self.make("reshape", None, (x,), shape, x.dtype)

    def cast(self, x: Expr, dtype: DType) -> Expr:
        if x.dtype == dtype:
            return x
        if (number := uniform(x)) is not None:
            with np.errstate(all="ignore"):  # the recording has warned already
                return self.broadcast(self.constant(number.astype(dtype)), x.shape)
        return self.map("cast", dtype, x)

    def map(self, name: str, dtype: DType, *inputs: Expr) -> Expr:
        shape = inputs[0].shape
        for x in inputs:
            if x.shape != shape:
                shape = np.broadcast_shapes(shape, x.shape)
        inputs = tuple([self.broadcast(x, shape) for x in inputs])
        if name == "where" and (condition := uniform(inputs[0])) is not None:
            return inputs[1] if condition else inputs[2]
        if name in ("add", "multiply"):
            for x, y in (inputs, inputs[::-1]):
                if name == "multiply" and uniform(y) == 1:
                    return x
                if name == "add" and y.kind == "update" and y.detail[2] and uniform(y.inputs[0]) == 0:
                    return self.update(x, y.inputs[1], *y.detail, *y.inputs[2:])  # a sparse gradient
        if shape and all(x.kind == "view" for x in inputs):
            # What is the same all along an axis is computed once, and then broadcast.
            used = {axis for x in inputs for axis, _, _ in x.detail}
            small = tuple(n if axis in used else 1 for axis, n in enumerate(shape))
            if small != shape and 0 not in shape:
                parts = [self.view(x, identity(small), small) for x in inputs]
                return self.broadcast(self.map(name, dtype, *parts), shape)
        return self.make("map", name, inputs, shape, dtype)

    def reduce(self, name: str, x: Expr, axes: tuple[int, ...]) -> Expr:
        shape = tuple(1 if axis in axes else n for axis, n in enumerate(x.shape))
        if not x.size:
            return self.broadcast(self.constant(name in ("multiply", "logical_and"), x.dtype), shape)
        axes = tuple(axis for axis in axes if x.shape[axis] != 1)
        return self.make("reduce", (name, axes), (x,), shape, x.dtype) if axes else x

    def joined(self, parts: list[Expr], axis: int) -> Expr:
        """A concatenation. Along the other axes, the parts broadcast."""
        axis, start = axis % len(parts[0].shape), 0
        shape = list(np.broadcast_shapes(*{(*x.shape[:axis], 1, *x.shape[axis + 1 :]) for x in parts}))
        shape[axis] = sum([x.shape[axis] for x in parts])
        whole = self.unique("empty", None, (), tuple(shape), parts[0].dtype)
        for part in parts:
            region = tuple([(i, 1, start if i == axis else 0) for i in range(len(shape))])
            shape[axis], start = part.shape[axis], start + part.shape[axis]
            whole = self.update(whole, self.broadcast(part, tuple(shape)), region, tuple(shape), False)
        return whole

    def update(
        self, base: Expr, part: Expr, region: Index, shape: Shape, adds: bool, *positions: Expr
    ) -> Expr:
        """Write `part` to the view of `base` given by `region` and `shape`, at `positions` as in `take`."""
        if not part.size:
            return base
        if not positions and shape == base.shape and compose(region, identity(shape)) == identity(shape):
            return self.map("add", part.dtype, base, part) if adds else part
        detail = (region, shape, adds)
        if (
            adds
            and not positions
            and base.kind == "update"
            and base.detail == detail
            and len(base.inputs) == 2
        ):
            base, part = base.inputs[0], self.map("add", part.dtype, base.inputs[1], part)
        return self.make("update", detail, (base, part, *positions), base.shape, base.dtype)


def reachable(roots: list[Expr]) -> list[Expr]:
    """All that `roots` need, inputs first. The rest is dead code."""
    found = list(dict.fromkeys(roots))
    seen = set(found)
    for x in found:
        for source in x.inputs:
            if source not in seen:
                seen.add(source)
                found.append(source)
    return sorted(found, key=lambda x: x.number)
