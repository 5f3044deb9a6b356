"""Memory: drop needless copies, update state in place, and let temporaries share space."""

import bisect

import numpy as np

from ...core.op import Array
from ..native.steps import BARRIERS, Access, Buffer, Step, copy_step

ALIGNMENT = 64  # a cache line


def _last_reads(steps: list[Step]) -> dict[Buffer, int]:
    return {read.buffer: position for position, step in enumerate(steps) for read in step.reads}


def _rename(steps: list[Step], names: dict[Buffer, Buffer]) -> None:
    def renamed(access: Access) -> Access:
        buffer = access.buffer
        while buffer in names:
            buffer = names[buffer]
        if buffer is access.buffer:
            return access
        names[access.buffer] = buffer
        return access._replace(buffer=buffer)

    for step in reversed(steps) if names else ():
        step.reads, step.writes = list(map(renamed, step.reads)), list(map(renamed, step.writes))


def drop_copies(steps: list[Step], outputs: set[Buffer]) -> list[Step]:
    """A copy of a temporary that nobody reads again need not be made; nor a store that nobody loads."""
    last, names, kept = _last_reads(steps), {}, []
    for position, step in enumerate(steps):
        if step.is_copy and not step.partial and not step.takes:
            (source, *place), (target, *same_place) = step.reads[0], step.writes[0]
            dies = source.is_temporary and source not in outputs and last[source] == position
            if dies and place == same_place and source.size == target.size:
                names[source] = target
                continue
        if len(step.stores) > 1:
            needed = [
                i for i, write in enumerate(step.writes) if write.buffer in last or write.buffer in outputs
            ]
            step.writes, step.stores = [step.writes[i] for i in needed], [step.stores[i] for i in needed]
        if step.writes or step.kind in BARRIERS:
            kept.append(step)
    _rename(kept, names)
    return kept


def _can_overwrite(step: Step, old: Buffer, write: Access) -> bool:
    """Whether each entry of `old` is read only just before the same entry would be written."""
    return (
        step.kind in ("loop", "ufunc")
        and not step.takes
        and write.buffer.size == step.size
        and all(read[1:] == write[1:] for read in step.reads if read.buffer is old)
    )


def write_state(steps: list[Step], updates: list[tuple[Buffer, Buffer]], all_or_none: bool) -> None:
    """Make each new value land in its state's buffer: directly where that is safe, or else by a last copy.

    With `all_or_none`, no state is written before the last step that can fail or be interrupted.
    """
    last = _last_reads(steps)
    first = {
        write.buffer: (i, write) for i, step in reversed(list(enumerate(steps))) for write in step.writes
    }
    risky = max((i for i, step in enumerate(steps) if step.kind in BARRIERS and all_or_none), default=-1)
    names = {}
    for new, state in updates:
        if not new.size:
            continue
        position, write = first[new]
        read = last.get(state, -1)
        if position > risky and (
            position > read or position == read and _can_overwrite(steps[read], state, write)
        ):
            names[new] = state
        else:
            steps.append(copy_step(Access(new, 0, (1,)), Access(state, 0, (1,)), (new.size,)))
    _rename(steps, names)
    steps[:] = [step for step in steps if not (step.is_copy and step.reads == step.writes and not step.takes)]


def reuse_inputs(steps: list[Step], twins: list[Step]) -> None:
    """Let a loop write over a temporary that it reads for the last time: that memory is in cache.

    `twins` are the same steps for a shorter last block.
    """
    last, names = _last_reads(steps), {}
    for position, step in enumerate(steps):
        if step.size < 256 or step.partial:
            continue
        free = [x.buffer for x in step.reads if x.buffer.is_temporary and last[x.buffer] == position]
        for write in step.writes:
            for old in free if write.buffer.is_temporary else ():
                new = write.buffer
                alike = (old.size, old.dtype, old.per_thread) == (new.size, new.dtype, new.per_thread)
                if alike and old not in names and _can_overwrite(step, old, write):
                    names[old] = write.buffer
                    break
    _rename(steps + twins, names)


def aligned(size: int) -> Array:
    spare = np.empty(size + ALIGNMENT, np.uint8)
    return spare[-spare.ctypes.data % ALIGNMENT :]


def allocate(moments: list[list[Buffer]]) -> int:
    """Give offsets to buffers, given which are in use at each moment. Returns the bytes needed."""
    last = {buffer: moment for moment, buffers in enumerate(moments) for buffer in buffers}
    gaps: list[tuple[int, int]] = []  # (start, end), in order
    live: dict[Buffer, int] = {}
    top = 0
    for moment, buffers in enumerate(moments):
        for buffer in buffers:
            if buffer not in live:
                size = -(-buffer.size * buffer.dtype.itemsize // ALIGNMENT) * ALIGNMENT
                gap = next(
                    (i for i, (start, end) in enumerate(gaps) if end - start >= size or end == top), None
                )
                buffer.offset, end = (top, top) if gap is None else gaps.pop(gap)
                live[buffer] = buffer.offset + size
                top = max(top, live[buffer])
                if live[buffer] < end:
                    bisect.insort(gaps, (live[buffer], end))
        for buffer in buffers:
            if last[buffer] == moment and buffer in live:
                start, end = buffer.offset, live.pop(buffer)
                i = bisect.bisect(gaps, (start, end))
                if i < len(gaps) and gaps[i][0] == end:
                    end = gaps.pop(i)[1]
                if i and gaps[i - 1][1] == start:
                    start = gaps.pop(i := i - 1)[0]
                gaps.insert(i, (start, end))
    return top
