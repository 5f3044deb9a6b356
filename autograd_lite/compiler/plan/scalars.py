"""Tiny arrays in a loop live in registers: a run of tiny steps becomes one, written out entry by entry.

A call costs as much as dozens of additions, and so does handing three numbers on through memory.
"""

from collections.abc import Iterator
from itertools import groupby

import numpy as np

from ..native import arithmetic
from ..native.steps import Access, Buffer, Line, Step
from ..native.types import DType, Shape

type Entry = tuple[Buffer, int]

_TINY = 160  # lines that one step may become
_MOST = 6000  # lines for one loop, as each takes time to compile


def _lines(step: Step) -> float:
    """How many lines the step would become."""
    if step.kind in ("check", "matmul", "transpose"):
        return step.size * 2
    positions = [line.inputs for line in step.body if line.name == "load"] + [
        x.positions for x in step.stores
    ]
    if step.kind != "loop" or not all(_is_constant(step, number) for each in positions for number in each):
        return np.inf
    return step.size * sum([arithmetic.COSTS.get(line.name, 1) for line in step.body])


def _is_constant(step: Step, number: int) -> bool:
    line = step.body[number]
    return line.name == "literal" or (
        line.name == "load" and not line.inputs and step.reads[line.detail[0]].buffer.constant is not None
    )


def in_registers(steps: list[Step]) -> list[Step]:
    """The steps of one turn of a loop."""
    last_reads = {x.buffer: i for i, step in enumerate(steps) for x in step.reads + step.writes}
    result, done, budget = [], 0, float(_MOST)
    for is_tiny, group in groupby(steps, lambda step: _lines(step) <= _TINY):
        run = list(group)
        done, cost = done + len(run), sum(map(_lines, run))
        if not is_tiny or cost > budget or (len(run) == 1 < len(steps)):
            result += run
            continue
        budget, code = budget - cost, _Straight()
        for step in run:
            code.follow(step)
        result.append(code.step({buffer for buffer, last in last_reads.items() if last >= done}))
    return result


def all_turns(scan: Step, turn: Step, length: int) -> Step:
    """A loop whose turn is one such step needs no calls at all."""
    operands = scan.reads + scan.writes

    def outside(x: Access) -> Access:
        place = x if x.buffer.slot is None else operands[x.buffer.slot]
        return Access(place.buffer, place.start, (place.per_block,))

    reads, writes = list(map(outside, turn.reads)), list(map(outside, turn.writes))
    return Step("scalars", (length,), reads, writes, turn.body, partial=True)


class _Straight:
    """Follows steps, and keeps track of the line that holds each entry."""

    def __init__(self) -> None:
        self.numbers: dict[Line, int] = {}
        self.lines: list[Line] = []
        self.written: dict[Entry, int] = {}
        self.checks: list[int] = []

    def add(self, name: str, dtype: DType, inputs: tuple[int, ...] = (), detail: object = None) -> int:
        if name == "where" and (condition := self.known(inputs[0])) is not None:
            return inputs[1] if condition else inputs[2]
        if (line := Line(name, dtype, inputs, detail)) not in self.numbers:
            self.numbers[line] = len(self.lines)
            self.lines.append(line)
        return self.numbers[line]

    def literal(self, number: float, dtype: DType) -> int:
        return self.add("bytes", dtype, (), dtype.type(number).tobytes())  # 0.0 == -0.0, but not as bytes

    def known(self, number: int) -> float | None:
        line = self.lines[number]
        return np.frombuffer(line.detail, line.dtype).item() if line.name == "bytes" else None

    def load(self, entry: Entry) -> int:
        buffer, offset = entry
        if buffer.constant is not None:
            return self.literal(buffer.constant.flat[offset], buffer.dtype)
        return self.written[entry] if entry in self.written else self.add("load", buffer.dtype, (), entry)

    def follow(self, step: Step) -> None:
        new: dict[Entry, int] = {}  # all loads come before all stores
        for at in np.ndindex(step.shape):
            for entry, value, reducer, adds in self._stores(step, at):
                dtype = entry[0].dtype
                if adds and self.known(old := new[entry] if entry in new else self.load(entry)) != 0:
                    value = self.add("add", dtype, (old, value))
                new[entry] = (
                    self.add(reducer, dtype, (new[entry], value)) if reducer and entry in new else value
                )
        self.written |= new

    def _stores(self, step: Step, at: Shape) -> Iterator[tuple[Entry, int, str | None, bool]]:
        def entry(
            x: Access, positions: tuple[int, ...] = (), axes: tuple[tuple[int, int], ...] = ()
        ) -> Entry:
            taken = [int(self.known(values[i]) or 0) * stride for i, (_, stride) in zip(positions, axes)]
            return x.buffer, x.start + sum(taken) + sum([i * stride for i, stride in zip(at, x.strides)])

        values: list[int] = []
        if step.kind != "loop":
            values = [self.load(entry(x)) for x in step.reads]
        if step.kind == "check":
            self.checks += values
        elif step.kind == "matmul":
            yield (
                entry(step.writes[0]),
                self.add("multiply", step.writes[0].buffer.dtype, tuple(values)),
                "add",
                False,
            )
        elif step.kind == "transpose":
            yield entry(step.writes[0]), values[0], None, False
        for line in step.body:
            if line.name == "load":
                values.append(self.load(entry(step.reads[line.detail[0]], line.inputs, line.detail[1])))
            elif line.name == "literal":
                values.append(self.literal(line.detail, line.dtype))
            else:
                values.append(self.add(line.name, line.dtype, tuple([values[i] for i in line.inputs])))
        for write, store in zip(step.writes, step.stores):
            yield entry(write, store.positions, store.axes), values[store.line], store.reducer, store.adds

    def step(self, used_later: set[Buffer]) -> Step:
        """Only what leaves the run is stored, and only what that needs is computed."""
        kept = {x: line for x, line in self.written.items() if not x[0].is_temporary or x[0] in used_later}
        ends = [Line("check", np.dtype(bool), (line,)) for line in self.checks]
        lines = self.lines + ends + [Line("store", x[0].dtype, (line,), x) for x, line in kept.items()]
        needed = set(range(len(self.lines), len(lines)))
        for number in reversed(range(len(lines))):
            needed.update(lines[number].inputs if number in needed else ())
        numbers = {old: new for new, old in enumerate(sorted(needed))}
        reads, writes = (
            list(dict.fromkeys(lines[i].detail[0] for i in numbers if lines[i].name == name))
            for name in ("load", "store")
        )
        step = Step("scalars", (), partial=True)
        step.reads, step.writes = ([Access(x, 0, ()) for x in each] for each in (reads, writes))
        for name, dtype, inputs, detail in map(lines.__getitem__, numbers):
            if name in ("load", "store"):
                operand = reads.index(detail[0]) if name == "load" else len(reads) + writes.index(detail[0])
                detail = operand, detail[1]
            step.body.append(Line(name, dtype, tuple([numbers[i] for i in inputs]), detail))
        return step
