"""The chain rule through a few steps. What the rules are fed decides whether it gives numbers or formulas."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import reduce
from operator import add
from typing import Any, NoReturn

import numpy as np

from autograd_lite import Op
from autograd_lite.extend import Array, Operand, Rule, conform, read

from .derivation import Flow, Step

ROUNDINGS = 4  # a sum within this many rounding errors of 0 is shown as 0

type Feed = Callable[[Step], Array]  # what stands for each step's value
type Rules = Callable[[Op, int], Rule | None]


class StandIn(Operand):
    """What a rule is fed in place of numbers, to see what it does. It has the value that they had."""

    value: Array

    @property
    def shape(self) -> tuple[int, ...]:
        return np.shape(self.value)

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.asarray(self.value).dtype

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NoReturn:
        raise TypeError("A stand-in cannot be followed into a plain array.")


def value_of(x: Any) -> Any:
    return x.value if isinstance(x, StandIn) else x


def rule_of(op: Op, position: int) -> Rule | None:
    """The rule for one input, if it has any."""
    if joint := op.joint_rule:
        return lambda *arguments: joint(*arguments)[position]
    return op.rules[position] if position < len(op.rules) else None


def arguments(step: Step, feed: Feed) -> list[Array]:
    """What a step's operation is applied to. Bare numbers and settings stay as they are."""
    return [
        (x.value if x.role == "number" else feed(x)) if isinstance(x, Step) else x for x in step.arguments
    ]


def send(flow: Flow, g: Array, feed: Feed, rules: Rules = rule_of) -> Array:
    """What one rule makes of `g`, before it is summed over what was broadcast."""
    step = flow.result
    assert step.op is not None and (rule := rules(step.op, flow.position)) is not None
    return read(rule(g, feed(step), *arguments(step, feed)))


def settled(total: Array, size: Array) -> Array:
    """A sum, with 0 where its parts, whose sizes add up to `size`, cancel but for rounding."""
    return np.where(abs(total) < ROUNDINGS * np.finfo(total.dtype).eps * size, 0, total)


def add_up(parts: Sequence[Array]) -> Array:
    """The sum of some gradients, without the noise that is left when they cancel."""
    return parts[0] if len(parts) == 1 else settled(reduce(add, parts), reduce(add, map(abs, parts)))


def pull_back(steps: Sequence[Step], g: Array, feed: Feed, rules: Rules = rule_of) -> dict[Step, list[Array]]:
    """The parts of the gradient that reach each input of `steps`, given `g` at the last of them."""
    arrived: dict[Step, list[Array]] = defaultdict(list, {steps[-1]: [g]})
    for step in reversed(steps):
        assert step.op is not None
        g = reduce(add, arrived.pop(step))
        for flow in step.sent:
            arrived[flow.input].append(conform(send(flow, g, feed, rules), feed(flow.input), step.op))
    return arrived
