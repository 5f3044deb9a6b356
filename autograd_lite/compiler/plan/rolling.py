"""Rolling a long tape up again: each repeated stretch becomes a loop, whose body is compiled once.

An input of a line, taken over all turns, is a column. It is the same in each turn, or comes from this turn or
a recent one, or else it becomes the row of a stack. Later lines find its results in stacks too.
"""

from itertools import groupby
from typing import Any

import numpy as np

from ...core.rules import reshape
from ...ops.indexing import ARRAY, index
from ...ops.shape import join, transpose
from ..capture.tape import Instruction, Loop, Var, repeat, results_of, split_by_use
from ..native.runtime import MOST_OPERANDS
from .repeats import FEWEST_TURNS, PATTERN_AT, Stretch, stretches, takes_numbers

_SHORT = 600  # lines that are quick enough to compile as they are, which lets work fuse across turns
_FURTHEST = 4  # turns back that a value may come from
_WORTH_COPYING = 4096  # entries; separate arrays that are larger, such as weights, are not stacked


class Unrollable(Exception):
    pass


def roll(tape: list[Instruction], wanted: list[Var]) -> list[Instruction]:
    """A tape that computes the same `wanted` Vars."""
    if len(tape) < _SHORT:
        return tape
    roller, done = Roller(tape, wanted), 0
    for stretch in stretches(tape):
        try:
            turns = Turns(roller, stretch, done)
            turns.build()
        except Unrollable:
            continue
        roller.copy(tape[done : turns.start])
        turns.emit()
        done = turns.end
    roller.copy(tape[done:])
    roller.fetch(wanted)
    return roller.rolled


class Roller:
    def __init__(self, tape: list[Instruction], wanted: list[Var]) -> None:
        self.tape = tape
        self.rolled: list[Instruction] = []
        self.made_at = {var: i for i, (_, _, out) in enumerate(tape) for var in results_of(out)}
        self.last_use = {x: i for i, (_, inputs, _) in enumerate(tape) for x in inputs if type(x) is Var}
        self.last_use.update(dict.fromkeys(wanted, len(tape)))
        self.rows: dict[Var, tuple[Var, int]] = {}  # for a Var of a loop, its stack and its row there
        self._fetched: set[Var] = set()

    def add(self, op: Any, inputs: tuple[Any, ...], out: Var) -> Var:
        self.rolled.append((op, inputs, out))
        return out

    def fetch(self, inputs: Any) -> None:
        """Take the Vars that lie in stacks out of them."""
        for x in inputs:
            if type(x) is Var and x in self.rows and x not in self._fetched:
                self._fetched.add(x)
                stack, row = self.rows[x]
                part = self.add(index, (stack, (row, ...)), x.like(x.shape))
                self.add(reshape, (part, x.shape), x)

    def copy(self, lines: list[Instruction]) -> None:
        for op, inputs, out in lines:
            if op is join:
                inputs = self._joined(inputs[0], inputs[2:])
            self.fetch(inputs)
            self.add(op, inputs, out)

    def part_of(self, stack: Var, first: int, count: int, step: int) -> Var:
        stop = first + count * step
        pattern = (slice(first, stop if stop >= 0 else None, step),)
        return self.add(index, (stack, pattern), stack.like((count, *stack.shape[1:])))

    def _joined(self, axis: int, parts: tuple[Any, ...]) -> tuple[Any, ...]:
        """The inputs of a concatenation, with each run of rows of one stack as a single part."""

        def run_of(numbered: tuple[int, Any]) -> Any:
            place = self.rows.get(numbered[1]) if type(numbered[1]) is Var else None
            return (place[0], place[1] - numbered[0]) if place else numbered[0]

        merged: list[Any] = []
        for _, group in groupby(enumerate(parts), run_of):
            first, *others = [part for _, part in group]
            if others:
                shape, count = first.shape, 1 + len(others)
                rows = self.part_of(*self.rows[first], count, 1)
                axes = (*range(1, axis + 1), 0, *range(axis + 1, len(shape) + 1))
                rows = self.add(transpose, (rows, axes), first.like((*shape[:axis], count, *shape[axis:])))
                shape = (*shape[:axis], count * shape[axis], *shape[axis + 1 :])
                first = self.add(reshape, (rows, shape), first.like(shape))
            merged.append(first)
        return axis, tuple(np.cumsum([0, *(part.shape[axis] for part in merged)]).tolist()), *merged


class Turns:
    """The turns of one stretch that all take their inputs as the middle one does."""

    def __init__(self, roller: Roller, stretch: Stretch, earliest: int) -> None:
        self.roller, (self.origin, self.period, count) = roller, stretch
        self.middle = count // 2
        # The first turn stays as it is, and gives each carry its start.
        self.first, self.last = max(1, -((self.origin - earliest) // self.period)), count
        self.sources: dict[tuple[int, int], Any] = {}
        for line in range(self.period):
            for position, x in enumerate(self._line(self.middle, line)[1]):
                if type(x) is Var:
                    self.sources[line, position] = self._trace(line, position)
        if self.last - self.first < FEWEST_TURNS - 2:
            raise Unrollable
        self.start, self.end = (self.origin + turn * self.period for turn in (self.first, self.last))

    def _line(self, turn: int, line: int) -> Instruction:
        return self.roller.tape[self.origin + turn * self.period + line]

    def _column(self, line: int, position: int) -> list[Any]:
        start, end = (self.origin + turn * self.period + line for turn in (self.first, self.last))
        return [inputs[position] for _, inputs, _ in self.roller.tape[start : end : self.period]]

    def _trace(self, line: int, position: int) -> Any:
        """Where a column comes from. The turns are narrowed to those in which that is so."""
        made_at, rows, middle = self.roller.made_at, self.roller.rows, self.middle
        x, following = (self._line(turn, line)[1][position] for turn in (middle, middle + 1))
        turn, source = divmod(made_at.get(x, -1) - self.origin, self.period)
        if x.constant is not None:
            self._narrow(line, position, lambda _, y: y.constant is not None and _is_alike(x, y))
            return "constants"
        if x is following:
            self._match(line, position, [x] * (self.last - self.first))
            self.first = max(self.first, turn + 1)
            return "fixed"
        if turn >= 0:
            if (lag := middle - turn) > _FURTHEST:
                raise Unrollable
            which = results_of(self._line(turn, source)[2]).index(x)
            self.first = max(self.first, lag)
            self._match(line, position, self._results(source, which, lag))
            return lag, source, which
        if x in rows and following in rows:
            (stack, row), step = rows[x], rows[following][1] - rows[x][1]
            self._narrow(line, position, lambda k, y: rows.get(y) == (stack, row + (k - middle) * step))
            return "stack"
        self._narrow(
            line,
            position,
            lambda _, y: y.constant is None and _is_alike(x, y) and made_at.get(y, -1) < self.origin,
        )
        return "apart"

    def _results(self, line: int, which: int, lag: int = 0) -> list[Var]:
        start, end = (self.origin + (turn - lag) * self.period + line for turn in (self.first, self.last))
        return [
            out[which] if type(out) is tuple else out
            for _, _, out in self.roller.tape[start : end : self.period]
        ]

    def _match(self, line: int, position: int, expected: list[Var]) -> None:
        if self._column(line, position) != expected:
            self._narrow(line, position, lambda k, y, first=self.first: y is expected[k - first])

    def _narrow(self, line: int, position: int, fits: Any) -> None:
        misfits = [k for k, x in enumerate(self._column(line, position), self.first) if not fits(k, x)]
        self.first = max([self.first, *(k + 1 for k in misfits if k <= self.middle)])
        self.last = min([self.last, *(k for k in misfits if k >= self.middle)])
        if not self.first <= self.middle < self.last - 1:
            raise Unrollable

    def build(self) -> None:
        """Write the body, without yet changing the rolled tape."""
        self.loop = Loop(self.last - self.first, False, [], [], [], [], [])
        self.starts: list[Var] = []
        self.stacks: list[list[Var] | Var] = []
        self.own = [
            tuple(var.like() for var in results_of(self._line(self.middle, i)[2])) for i in range(self.period)
        ]
        self._carries: dict[tuple[int, int, int], Var] = {}
        self._rows: dict[Any, Var] = {}
        self._copies = 0
        for line in range(self.period):
            op, inputs, out = self._line(self.middle, line)
            new = [self._input(op, line, position) for position in range(len(inputs))]
            if (at := PATTERN_AT.get(op)) is not None:
                new[at:] = self._key(self._column(line, at), new[at + 1 :])
            self.loop.body.append(
                (op, tuple(new), self.own[line] if type(out) is tuple else self.own[line][0])
            )
        self._find_results()
        operands = 2 * len(self.starts) + len(self.stacks) + len(self.loop.outputs) + len(self.loop.frees)
        if operands >= MOST_OPERANDS - 1 or 3 * self._copies > self.period:
            raise Unrollable

    def _input(self, op: Any, line: int, position: int) -> Any:
        source, column = self.sources.get((line, position)), self._column(line, position)
        x = column[0]
        if type(source) is tuple:
            return self._earlier(*source)
        if source == "fixed" or (source is None and not takes_numbers(op, position)):
            return x
        if source is None:  # a bare number
            return self._row(column, Var(x), x) if np.asarray(x).dtype.kind in "biufc" else x
        if source == "constants":
            return (
                x if column.count(x) == len(column) else self._row([y.constant for y in column], x.like(), x)
            )
        if (key := (x, column[1])) not in self._rows:
            if source == "apart":
                self._copies += 1 if np.prod(x.shape) <= _WORTH_COPYING else self.period
            self._rows[key] = x.like()
            self.loop.rows.append(self._rows[key])
            self.stacks.append(column)
        return self._rows[key]

    def _row(self, constants: list[Any], row: Var, if_all_alike: Any) -> Any:
        is_broadcast = row.shape and not any(any(x.strides) for x in constants)
        if is_broadcast and len({x.flat[0].tobytes() for x in constants if x.size}) <= 1:
            return if_all_alike
        stack = np.array(constants)
        if stack.dtype != row.dtype:  # such as an int beyond 64 bits
            raise Unrollable
        if stack[1:].tobytes() == stack[:-1].tobytes():
            return if_all_alike
        self.loop.rows.append(row)
        self.stacks.append(Var(stack, is_constant=True))
        return row

    def _earlier(self, lag: int, line: int, which: int) -> Var:
        """A result of a line as it was `lag` turns ago."""
        if not lag:
            return self.own[line][which]
        if (key := (lag, line, which)) not in self._carries:
            newer = self._earlier(lag - 1, line, which)
            self._carries[key] = newer.like()
            self.loop.carries.append(self._carries[key])
            self.loop.next_carries.append(newer)
            self.starts.append(results_of(self._line(self.first - lag, line)[2])[which])
        return self._carries[key]

    def _key(self, patterns: list[Any], arrays: list[Var]) -> list[Any]:
        """An index in which the positions that change are arrays."""
        pattern, new, remaining = list(patterns[0]), [], iter(arrays)
        for i, parts in enumerate(zip(*patterns)):
            if parts[0] is ARRAY:
                new.append(next(remaining))
            elif parts.count(parts[0]) < len(parts):
                if type(parts[0]) is slice:
                    if any(x is ARRAY or type(x) is int for x in pattern):  # NumPy might then move the axis
                        raise Unrollable
                    parts = tuple([np.arange(x.start, x.stop, x.step) for x in parts])
                pattern[i] = ARRAY
                new.append(self._row(list(parts), Var(np.asarray(parts[0])[()]), None))
        return [tuple(pattern), *new]

    def _find_results(self) -> None:
        self.finals: dict[Var, Var] = {}  # a carry, and the Var of the tape that it ends as
        self.stacked: list[list[Var]] = []
        for line, own in enumerate(self.own):
            for which, var in enumerate(own):
                column, last_use, end = self._results(line, which), self.roller.last_use, self.end
                used = [i for i, x in enumerate(column[::-1], 1) if last_use.get(x, 0) >= end]
                if used and used[-1] <= min(_FURTHEST, self.first):
                    self.finals |= {self._earlier(lag, line, which): column[-lag] for lag in used}
                elif used:
                    self.loop.outputs.append(var)
                    self.stacked.append(column)

    def emit(self) -> None:
        roller, loop = self.roller, self.loop
        fixed, body = split_by_use(loop.body, {*loop.carries, *loop.rows})
        roller.copy(fixed)
        loop.body = roll(body, [*loop.next_carries, *loop.outputs])
        stacks = [x if type(x) is Var else self._stack(x) for x in self.stacks]
        roller.fetch([*self.starts, *loop.frees])
        results = list(loop.results())
        for i, carry in enumerate(loop.carries):
            results[i] = self.finals.get(carry, results[i])
        roller.rolled.append((repeat, (loop, *self.starts, *stacks, *loop.frees), tuple(results)))
        for stack, column in zip(results[len(loop.carries) :], self.stacked):
            roller.rows.update({var: (stack, row) for row, var in enumerate(column)})

    def _stack(self, column: Any) -> Var:
        roller, shape = self.roller, column[0].shape
        places: list[Any] = list(map(roller.rows.get, column))
        if (
            all(places)
            and len({place[0] for place in places}) == 1
            and len(set(np.diff([p[1] for p in places]))) == 1
        ):
            return roller.part_of(places[0][0], places[0][1], len(column), places[1][1] - places[0][1])
        roller.fetch(column)
        parts = [roller.add(reshape, (x, (1, *shape)), x.like((1, *shape))) for x in column]
        return roller.add(
            join, (0, tuple(range(len(parts) + 1)), *parts), column[0].like((len(parts), *shape))
        )


def _is_alike(x: Var, y: Var) -> bool:
    return x.shape == y.shape and x.dtype == y.dtype and x.kind is y.kind
