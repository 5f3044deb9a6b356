"""Finding the stretches of a tape in which a Python loop did the same thing again and again."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from ...core.op import OPS, Op
from ..capture.tape import PYTHON_NUMBERS, Instruction, Var

FEWEST_TURNS = 8
_WORD = 12  # lines that are compared to find a candidate for the next turn
_CANDIDATES = 64

# Where the pattern of an index lies among the inputs. Its arrays follow it.
PATTERN_AT = {OPS["index"]: 1, OPS["scatter"]: 2, OPS["assign"]: 2}


class Stretch(NamedTuple):
    start: int
    period: int
    turns: int


def stretches(tape: list[Instruction]) -> Iterator[Stretch]:
    """The tape becomes a text, with a letter for each form of line, so that `str.find` can search it."""
    letters: defaultdict[Any, str] = defaultdict(map(chr, count()).__next__)
    text = "".join([letters[_form(*line)] for line in tape])
    done = at = 0
    while at + _WORD < len(text):
        if (stretch := _longest_at(text, at, done)) is None:
            at += _WORD
        else:
            yield stretch
            done = at = max(at + 1, stretch.start + stretch.period * stretch.turns)


def _longest_at(text: str, at: int, earliest: int) -> Stretch | None:
    best, word, other = None, text[at : at + _WORD], at
    for _ in range(_CANDIDATES):
        other = text.find(word, other + 1, at + (len(text) - earliest) // FEWEST_TURNS + _WORD)
        if other < 0:
            break
        if best and other < best.start + best.period * best.turns - _WORD:  # only a multiple of its period
            other = best.start + best.period * best.turns - _WORD
            continue
        period, start, end = other - at, at, other
        while text.startswith(text[at:other], end):
            end += period
        while start > earliest and text[start - 1] == text[start - 1 + period]:
            start -= 1
        turns = (end - start) // period
        if turns >= FEWEST_TURNS and (best is None or period * turns > 2 * best.period * best.turns):
            best = Stretch(start, period, turns)
    return best


def takes_numbers(op: Op, position: int) -> bool:
    """Whether a Python number there is something to compute with, and not a setting."""
    if op.name in ("where", "keep") or (op.name, position) == ("assign", 1):
        return op.is_built_in
    return op.family == "elementwise" and op.name != "round"


def _form(op: Op, inputs: tuple[Any, ...], out: Any) -> Any:
    """What two lines have in common if they differ only in their inputs, numbers and positions."""
    form: list[Any] = [op]
    for x in out if type(out) is tuple else (out,):
        form += x.shape, x.dtype.num, x.kind
    for position, x in enumerate(inputs):
        if type(x) is Var:
            form.append(Var)
        elif type(x) in PYTHON_NUMBERS:
            form.append(type(x) if takes_numbers(op, position) else (type(x), x))
        elif PATTERN_AT.get(op) == position:
            form.append(tuple(map(_form_of_index, x)))
        elif op is not OPS["check"]:  # whose complaint is left to eager code
            form.append(type(x) if takes_numbers(op, position) and hasattr(x, "dtype") else _setting(x))
    return tuple(form)


def _form_of_index(part: Any) -> Any:
    if type(part) is slice and None not in (part.start, part.stop) and (part.start < 0) == (part.stop < 0):
        return part.stop - part.start, part.step
    return int if type(part) is int else part


def _setting(x: Any) -> Any:
    is_plain = (
        x is None
        or isinstance(x, (str, int, np.dtype))
        or (type(x) is tuple and set(map(type, x)) <= {int, str})
    )
    return x if is_plain else id(x)
