"""Steps: what the compiled program does, one after another, to buffers of memory."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .types import DType, Index, Shape

BARRIERS = ("host", "scan", "scalars", "check", "poll")  # the kinds of step at which a program may stop


@dataclass(eq=False, slots=True)
class Buffer:
    size: int  # in entries
    dtype: DType
    slot: int | None = None  # its place among the arrays handed in on each call
    constant: Any = None
    per_thread: bool = False
    offset: int = 0  # in bytes, for a temporary: where it lies in the program's own memory

    @property
    def is_temporary(self) -> bool:
        return self.slot is None and self.constant is None


class Access(NamedTuple):
    """At position `i` of some shape, the entry `start + sum(i * strides)` of a buffer."""

    buffer: Buffer
    start: int
    strides: tuple[int, ...]
    per_block: int = 0  # how far `start` moves from one block of rows, or one turn of a scan, to the next

    def at(self, index: Index, ndim: int) -> Access:
        start, strides = self.start, [0] * ndim
        for stride, (axis, step, first) in zip(self.strides, index):
            start += stride * first
            if axis is not None:
                strides[axis] += stride * step
        return Access(self.buffer, start, tuple(strides))


class Line(NamedTuple):
    """One value in the body of a loop, computed from earlier lines."""

    name: str  # "load", "literal", or the name of a map
    dtype: DType
    inputs: tuple[int, ...] = ()  # for a load, the positions to take
    detail: Any = None  # for a load (which read, the axes taken from as (length, stride)); a literal's number


class Store(NamedTuple):
    line: int
    reducer: str | None = None  # combines the values along the axes where the write's stride is 0
    adds: bool = False  # to what is there already
    positions: tuple[int, ...] = ()
    axes: tuple[tuple[int, int], ...] = ()  # what the positions index, as (length, stride)


@dataclass(eq=False, slots=True)
class Step:
    """For each position in `shape`, read and write some entries. A matmul's last axes are (m, n, k)."""

    kind: str  # "loop", "ufunc", "running", "matmul", "substitute", "transpose", "lapack", or a barrier
    shape: Shape
    reads: list[Access] = field(default_factory=list)
    writes: list[Access] = field(default_factory=list)
    body: list[Line] = field(default_factory=list)
    stores: list[Store] = field(default_factory=list)  # one for each write of a loop
    detail: Any = None
    partial: bool = False  # it writes into a buffer that already holds something

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def reduced(self) -> tuple[int, ...]:
        """The axes that a loop reduces."""
        for write, store in zip(self.writes, self.stores):
            if store.reducer:
                return tuple(i for i, n in enumerate(self.shape) if n > 1 and not write.strides[i])
        return ()

    @property
    def sequential(self) -> tuple[int, ...]:
        """The axes along which each result needs the earlier ones."""
        if self.kind == "substitute":
            return len(self.shape) - 3, len(self.shape) - 1
        return (self.detail[1],) if self.kind == "running" else ()

    @property
    def takes(self) -> bool:
        """Whether it finds entries by positions that are known only at run time."""
        return any(store.positions for store in self.stores) or any(
            line.inputs for line in self.body if line.name == "load"
        )

    @property
    def is_copy(self) -> bool:
        return self.kind == "loop" and len(self.body) == 1 == len(self.reads) and self.stores == [Store(0)]


def dense_strides(shape: Shape, order: list[int] | None = None) -> tuple[int, ...]:
    """Strides with no gaps, for the axes in `order` from outermost to innermost; by default C order."""
    strides, stride = [0] * len(shape), 1
    for axis in reversed(range(len(shape)) if order is None else order):
        strides[axis] = stride if shape[axis] > 1 else 0
        stride *= shape[axis]
    return tuple(strides)


def copy_step(source: Access, target: Access, shape: Shape) -> Step:
    return Step(
        "loop", shape, [source], [target], [Line("load", source.buffer.dtype, (), (0, ()))], [Store(0)]
    )
