"""A tape: what a recording leaves behind. Each line is an operation on Vars, and one of them is a loop."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core.buffer import Store
from ...core.op import Array, Op

# An operation, its Vars and settings, and its result or results.
type Instruction = tuple[Op, tuple[Any, ...], Any]

PYTHON_NUMBERS = (float, int, bool, complex)
item = Op("item", lambda x: x.item(), is_built_in=True)
# The tape is right only while this holds, as after an `if`.
expect = Op("expect", lambda holds: np.True_, is_built_in=True)


class Var:
    """One value in a recording. It keeps its numbers only if they are the same on every call."""

    __slots__ = ("shape", "dtype", "kind", "constant")

    def __init__(self, value: Array, is_constant: bool = False) -> None:
        self.kind: type = type(value)  # an ndarray, a NumPy scalar or a Python number
        self.constant = value if is_constant else None
        if self.kind is not np.ndarray and self.kind is not np.float64:
            if isinstance(value, Store):
                self.kind = np.ndarray
            else:
                value = np.asarray(value)
        self.shape: tuple[int, ...] = value.shape
        self.dtype: np.dtype[Any] = value.dtype

    def like(self, shape: tuple[int, ...] | None = None) -> Var:
        """Another Var of this type, or an array of it in some shape."""
        var = object.__new__(Var)
        var.shape, var.kind = (self.shape, self.kind) if shape is None else (shape, np.ndarray)
        var.dtype, var.constant = self.dtype, None
        return var

    def from_array(self, array: Array) -> Array:
        """An ndarray's numbers as the kind of thing that this stands for."""
        return (
            array if self.kind is np.ndarray else array.item() if self.kind in PYTHON_NUMBERS else array[()]
        )


def results_of(out: Any) -> tuple[Var, ...]:
    return out if type(out) is tuple else (out,)


def variables(inputs: Any) -> list[Var]:
    """The inputs that change from call to call."""
    return [x for x in inputs if type(x) is Var and x.constant is None]


@dataclass(eq=False)
class Loop:
    """`body`, run `length` times. Its instruction is `(repeat, (loop, *starts, *stacks, *frees), results)`.

    Each carry begins as its start, and then takes on its next value. Each row is one entry of its stack.
    The results are the last carries, and then each output's values, stacked.
    """

    length: int
    reverse: bool
    carries: list[Var]
    rows: list[Var]
    body: list[Instruction]
    next_carries: list[Var]
    outputs: list[Var]
    code: Any = None  # machine code that was made for it, held so that it can be used again

    @property
    def frees(self) -> list[Var]:
        """What the body uses from outside."""
        own = {*self.carries, *self.rows, *(*results_of(out) for _, _, out in self.body)}
        used = variables([*(*inputs for _, inputs, _ in self.body), *self.next_carries, *self.outputs])
        return [var for var in dict.fromkeys(used) if var not in own]

    def results(self) -> tuple[Var, ...]:
        stacks = [var.like((self.length, *var.shape)) for var in self.outputs]
        return (*(var.like() for var in self.carries), *stacks)


repeat = Op("repeat", NotImplemented, (None,))  # plan/program.py gives it its forward function


def split_by_use(tape: list[Instruction], changing: set[Var]) -> tuple[list[Instruction], list[Instruction]]:
    """The lines that do not depend on the `changing` Vars, and those that do. Their results join the set."""
    fixed, others = [], []
    for line in tape:
        if changing.isdisjoint(variables(line[1])):
            fixed.append(line)
        else:
            others.append(line)
            changing.update(results_of(line[2]))
    return fixed, others
