"""Blocks: run a chain of row-wise steps a few rows at a time, while they are in cache, on every core.

Any step can be cut along any axis. If that axis is one that it reduces, each block leaves a partial result,
and those are combined afterwards in a fixed order, so the answer does not depend on which thread did what.
"""

import dataclasses
import math
from collections import Counter, deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from ..native import arithmetic, loops, runtime
from ..native.steps import BARRIERS, Access, Buffer, Line, Step, Store

_WORTH_SHARING = 24_000  # cycles; waking the other threads and waiting for them takes a few thousand
_CACHE = 256 * 1024  # bytes that a block may touch, so that it stays in a core's own cache
_RUN = 128  # entries in a row that memory delivers at full speed
_PATIENCE = 24  # steps in a row that may fail to join a chain, before it ends


@dataclass
class Stage:
    """Steps that run once for each block. The last block may be shorter."""

    steps: list[Step]
    blocks: int = 1
    last_steps: list[Step] = field(default_factory=list)  # if they differ


def cycles(step: Step) -> float:
    """A rough cost."""
    if step.kind == "scan":
        return step.detail.cycles  # type: ignore[no-any-return]
    if step.kind == "host":
        return 10_000 + 10 * sum(x.buffer.size for x in step.reads)
    if step.kind == "scalars":
        return step.size * _length(step) / 2
    if step.kind == "lapack":
        entries = step.writes[0].buffer.size / step.size
        return step.size * (500 + entries * math.sqrt(entries) / 16)
    if step.kind == "loop":
        return step.size * (_length(step) + 2 * len(step.writes)) / (2 * loops.lanes(step))
    if step.kind in ("matmul", "substitute"):
        *_, m, n, k = step.shape
        return step.size / (2 * loops.lanes(step)) * (1 + 8 / min(m, n, k))
    if step.kind in ("ufunc", "running"):
        return step.size * step.writes[0].buffer.dtype.itemsize / 2
    return step.size / 3


def _length(step: Step) -> int:
    return sum([arithmetic.COSTS.get(line.name, 1) for line in step.body])


def _is_barrier(step: Step) -> bool:
    return step.kind in BARRIERS


def _can_cut(step: Step) -> bool:
    is_blas = step.kind == "lapack" or step.detail == "blas"  # it has threads of its own
    return not (_is_barrier(step) or is_blas or any(store.positions for store in step.stores))


def _rows(access: Access, step: Step, axis: int) -> Any:
    """Equal for two accesses if each block of one touches only what that block of the other does."""
    length, stride = step.shape[axis], access.strides[axis]
    others = [(n, s) for i, (n, s) in enumerate(zip(step.shape, access.strides)) if i != axis and s and n > 1]
    if stride > 0 and all(s > 0 for _, s in others):
        within = access.start % (stride * length) + sum(
            (n - 1) * s for n, s in others if s % (stride * length)
        )
        if within < stride and access.buffer.size % (stride * length) == 0:
            return stride  # an entry's row is (position // stride) % length
    return access.start, stride, sorted(others)


class _Uses:
    """The buffers that some steps read and write."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.read: set[Buffer] = set()
        self.written: set[Buffer] = set()

    def add(self, step: Step) -> None:
        self.steps.append(step)
        self.read.update(x.buffer for x in step.reads)
        self.written.update(x.buffer for x in step.writes)

    def clashes(self, step: Step) -> bool:
        """Whether it matters on which side of these steps `step` runs."""
        return any(x.buffer in self.written for x in step.reads) or any(
            x.buffer in self.written or x.buffer in self.read for x in step.writes
        )


class _Chain(_Uses):
    """Steps that can all be cut into the same rows, gathered from those that follow a first one."""

    def __init__(self, first: Step, axis: int, following: Iterable[Step]) -> None:
        super().__init__()
        self.length = first.shape[axis]
        self.axes: list[int] = []
        self.rows: dict[Buffer, Any] = {}  # None where accesses disagree
        self.cut: set[Buffer] = set()
        self.row_bytes, self.fewest = 0.0, 16  # what one row touches, and the fewest rows worth a block
        self.earlier: list[Step] = []
        self.later = _Uses()
        self.taken = 0  # of the following steps
        if not self._join(first, axis):
            return
        misses = 0
        for step in following:
            if _is_barrier(step) or misses == _PATIENCE:
                break
            self.taken, misses = self.taken + 1, misses + 1
            if self.later.clashes(step):
                self.later.add(step)
            elif any(self._join(step, axis) for axis in self._candidates(step)):
                misses = 0
            elif self.clashes(step) or cycles(step) > _WORTH_SHARING and step.kind != "transpose":
                self.later.add(step)
            else:
                self.earlier.append(step)

    def _candidates(self, step: Step) -> list[int]:
        """The axes along which `step` shares rows with the chain."""
        return [
            axis
            for axis, length in enumerate(step.shape)
            if length == self.length
            and _can_cut(step)
            and any(x.strides[axis] and x.buffer in self.cut for x in step.reads + step.writes)
        ]

    def _join(self, step: Step, axis: int) -> bool:
        if axis in step.sequential:
            return False
        if step.kind == "matmul" and _leaves_most_uncut(step, axis):
            return False
        rows: dict[Buffer, Any] = {}
        row_bytes, fewest = self.row_bytes, self.fewest
        for x in step.reads + step.writes:
            buffer, stride = x.buffer, abs(x.strides[axis])
            if stride and buffer not in self.cut and buffer not in rows:
                row_bytes += buffer.size * buffer.dtype.itemsize / self.length
            if stride == 1 and buffer.size * buffer.dtype.itemsize > _CACHE and not buffer.is_temporary:
                fewest = max(fewest, _RUN)
            cut = _rows(x, step, axis) if stride and not (step.takes and x in step.reads) else None
            rows[buffer] = cut if rows.get(buffer, self.rows.get(buffer, cut)) == cut else None
        writes = {x.buffer for x in step.writes}
        totals = {x.buffer for x in step.writes if not x.strides[axis]}
        for buffer, cut in rows.items():
            is_new_total = buffer in totals and buffer not in self.rows
            if cut is None and (buffer in writes or buffer in self.written) and not is_new_total:
                return False
        if step.kind in ("matmul", "substitute") and min(step.shape[-3:]) > 16:
            fewest = max(fewest, 64)  # each block reads all of the other matrix
        block = _block_length(self.length, row_bytes, fewest)
        if sum(4 * buffer.size * buffer.dtype.itemsize for buffer in totals) > block * row_bytes:
            return False  # adding up the partial results would cost more than reading the rows again
        self.rows |= rows
        self.cut.update(x.buffer for x in step.reads + step.writes if x.strides[axis])
        self.row_bytes, self.fewest = row_bytes, fewest
        self.axes.append(axis)
        self.add(step)
        return True

    @property
    def block(self) -> int:
        return _block_length(self.length, self.row_bytes, self.fewest)

    @property
    def cycles(self) -> float:
        return sum(map(cycles, self.steps))


def _leaves_most_uncut(step: Step, axis: int) -> bool:
    """Every core reads all of the matrix that is not cut. Large weights are better each kept by one core."""
    uncut = cut = 0
    for x in step.reads + step.writes:
        size = x.buffer.size * x.buffer.dtype.itemsize
        uncut, cut = (uncut, cut + size) if x.strides[axis] else (uncut + size, cut)
    return uncut > max(cut, _CACHE)


def _block_length(length: int, row_bytes: float, fewest: int) -> int:
    threads = runtime.THREADS
    rounds = -(-length // int(max(fewest, _CACHE / max(row_bytes, 1)) * threads))
    block = -(-length // (rounds * threads))
    unit = 64 if block > 256 else 16 if block > 16 else 1  # whole vectors
    block = -(-block // unit) * unit
    # Equal blocks need no second set of kernels.
    for unit in (16, 4 if block > 64 else 1):
        for even in range(block - block % unit, block * 2 // 3, -unit):
            if length % (even * threads) == 0:
                return even
    return block


def split(steps: list[Step]) -> list[Stage]:
    users = Counter(buffer for step in steps for buffer in {x.buffer for x in step.reads + step.writes})
    return [stage for stage in _split(steps, users) if stage.steps]


def _split(steps: list[Step], users: Counter[Buffer]) -> list[Stage]:
    stages: list[Stage] = []
    waiting = deque(steps)
    while waiting:
        step = waiting.popleft()
        chains = []
        if _can_cut(step) and cycles(step) > _WORTH_SHARING / 16:
            order = loops.axis_order(len(step.shape), step.reads + step.writes)
            following = () if step.kind == "transpose" else waiting  # the product that wants it may do better
            chains = [_Chain(step, axis, following) for axis in order if _is_worth_cutting(step, axis)]
        chain = max(chains, key=lambda chain: chain.cycles, default=None)
        if chain is None or chain.cycles < _WORTH_SHARING or chain.block >= chain.length:
            if not stages or stages[-1].blocks > 1:
                stages.append(Stage([]))
            stages[-1].steps.append(step)
            continue
        for _ in range(chain.taken):
            waiting.popleft()
        stage, sums = _cut(chain, users)
        stages += [*_split(chain.earlier, users), stage]
        waiting.extendleft(reversed(sums + chain.later.steps))
    return stages


def _is_worth_cutting(step: Step, axis: int) -> bool:
    """Threads should not share cache lines, so a contiguous axis must be long."""
    largest = max(step.reads + step.writes, key=lambda x: x.buffer.size)
    return step.shape[axis] >= (_RUN if abs(largest.strides[axis]) == 1 else 2)


def _cut(chain: _Chain, users: Counter[Buffer]) -> tuple[Stage, list[Step]]:
    """The stage for a chain, and the steps that combine its partial results."""
    length, block = chain.length, chain.block
    blocks = -(-length // block)
    inside = Counter(
        buffer for step in chain.steps for buffer in {x.buffer for x in step.reads + step.writes}
    )
    scratch = {  # what never leaves the chain needs room for one block only
        buffer: Buffer(buffer.size // length * block, buffer.dtype, per_thread=True)
        for buffer in chain.written
        if buffer.is_temporary and inside[buffer] == users[buffer] and type(chain.rows[buffer]) is int
    }
    sums: list[Step] = []

    def place(access: Access, axis: int) -> Access:
        buffer, stride = access.buffer, access.strides[axis]
        if buffer not in scratch:
            return access._replace(per_block=stride * block)

        def shrink(offset: int) -> int:
            return offset // (stride * length) * stride * block + offset % (stride * length)

        return Access(scratch[buffer], shrink(access.start), tuple(map(shrink, access.strides)))

    def partial(access: Access, reducer: str) -> Access:
        size, dtype = access.buffer.size, access.buffer.dtype
        room = -(-size // 16) * 16  # a cache line each
        parts = Buffer(blocks * room, dtype)
        load = Line("load", dtype, (), (0, ()))
        total = Access(access.buffer, 0, (0, 1))
        sums.append(
            Step("loop", (blocks, size), [Access(parts, 0, (room, 1))], [total], [load], [Store(0, reducer)])
        )
        return access._replace(buffer=parts, per_block=room)

    whole: list[Step] = []
    last: list[Step] = []
    for step, axis in zip(chain.steps, chain.axes):
        reads = [place(x, axis) for x in step.reads]
        reducers = [store.reducer or "add" for store in step.stores] or ["add"]
        writes = [place(x, axis) if x.strides[axis] else partial(x, r) for x, r in zip(step.writes, reducers)]
        for steps, rows in (whole, block), (last, length - (blocks - 1) * block):
            shape = (*step.shape[:axis], rows, *step.shape[axis + 1 :])
            steps.append(dataclasses.replace(step, shape=shape, reads=reads, writes=writes))
    return Stage(whole, blocks, last if length % block else []), sums
