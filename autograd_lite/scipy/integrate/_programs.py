"""A function kept as a list of operations, with all that it closed over made an input.

A solver calls a right-hand side thousands of times, and a gradient calls it again later. A Program can do
that on plain arrays, and does not mind if the variables of the original have changed since.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ...core.buffer import read
from ...core.op import PLAIN_TYPES, Array, Op, Operand


class Step(NamedTuple):
    """Values are numbered. This applies `op` to some, and gives another, or is an `if` on one."""

    op: Op | None
    sources: tuple[int, ...]
    result: int  # for an `if`, how many came before it


@dataclass
class Path:
    """What the function does for one series of answers to its `if`s."""

    answers: list[bool] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    results: list[int] = field(default_factory=list)
    error: Exception | None = None  # which it raises at its end

    def leading_to(self, results: list[int]) -> Path:
        """This path with other results, and only the steps that they need."""
        needed, steps = set(results), []
        for step in reversed(self.steps):
            if step.op is None or step.result in needed:
                needed.update(step.sources)
                steps.append(step)
        return Path(self.answers, steps[::-1], results, self.error)


@dataclass(eq=False)
class Program:
    inputs: list[int]
    constants: dict[int, Any]
    paths: list[Path]

    def used_inputs(self) -> set[int]:
        """The positions of the inputs that matter."""
        used = {number for path in self.paths for step in path.steps for number in step.sources}
        used.update(*(path.results for path in self.paths))
        return {position for position, number in enumerate(self.inputs) if number in used}

    def __call__(self, *inputs: Array) -> list[Array]:
        is_plain = not any(isinstance(x, Operand) for x in inputs)
        path, answers = self.paths[0], list[bool]()
        while True:
            values = self.constants | dict(zip(self.inputs, inputs, strict=True))
            if _follow(path, values, answers, is_plain):
                if path.error:
                    raise path.error
                return [values[number] for number in path.results]
            path = next(other for other in self.paths if other.answers[: len(answers)] == answers)


def _follow(path: Path, values: dict[int, Any], answers: list[bool], is_plain: bool) -> bool:
    """Fill in `values` and `answers`. This stops and gives False where an `if` leaves the path."""
    for op, sources, result in path.steps:
        arguments: Sequence[Any] = [values[number] for number in sources]
        if op is not None:
            out = op.forward(*arguments) if is_plain else op(*arguments)
            values[result] = out if type(out) in PLAIN_TYPES else read(out)
        elif result == len(answers):
            answers.append(bool(arguments[0]))
            if answers[result] != path.answers[result]:
                return False
    return True
