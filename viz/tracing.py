"""Recording arithmetic for the live page: feed the rules stand-ins, and list what they do to each number."""

from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

import numpy as np

from autograd_lite import Op
from autograd_lite.extend import OPS, Array, read

from .chain import StandIn, value_of

MOST_INSTRUCTIONS = 20_000
# What arithmetic.js can do to single numbers. All else is reduced to these, and no derivative is among them.
ARITHMETIC = frozenset(
    """add subtract multiply divide negative power square reciprocal absolute sign sgn sqrt root cbrt hypot
    exp exp2 expm1 log log2 log10 log1p sin cos tan arcsin arccos arctan arctan2 sinh cosh tanh arcsinh
    arccosh arctanh floor ceil trunc maximum minimum keep where less less_equal greater greater_equal equal
    not_equal bitwise_and bitwise_or invert logical_and logical_or logical_not isnan isinf isfinite""".split()  # noqa: SIM905
)
_REDUCTIONS = frozendict(sum="add", max="maximum", min="minimum")
_MOVES = frozenset(("reshape", "broadcast", "transpose", "index", "concatenate", "identity", "copy"))


class NotLive(Exception):
    """Why a page cannot compute a graph again. The message completes "This page is not live: ..."."""


class Program:
    """A list of instructions. Each computes one number, which is known by its place, or slot, in the list."""

    def __init__(self) -> None:
        self.instructions: list[tuple[Any, ...]] = []  # an operation's name, then its operands' slots
        self.fixed: dict[int, Array] = {}  # the numbers that depend on no input
        self.guards: list[tuple[int, bool]] = []  # conditions that must keep the truth that they had
        self._known: dict[tuple[Any, ...], int] = {}

    def input(self, value: Array) -> Traced:
        """A stand-in for numbers that the page may change."""
        slots = [self._slot("input", len(self.instructions)) for _ in range(np.size(value))]
        return Traced(self, np.reshape(slots, np.shape(value)).astype(int), value)

    def slots(self, x: Array) -> Array:
        """Where the entries of a stand-in, or of a constant, are."""
        if isinstance(x, Traced):
            return x.slots
        if np.asarray(x).dtype.kind not in "biuf":
            raise NotLive("it computes only with real numbers.")
        return np.vectorize(self._constant, [int])(x)

    def _slot(self, *instruction: Any) -> int:
        if instruction not in self._known:
            if len(self.instructions) >= MOST_INSTRUCTIONS:
                raise NotLive("its arrays are too large.")
            self._known[instruction] = len(self.instructions)
            self.instructions.append(instruction)
        return self._known[instruction]

    def _constant(self, x: Array) -> int:
        slot = self._slot("constant", str(float(x)).replace("inf", "Infinity"))  # as JavaScript reads it
        self.fixed[slot] = np.float64(x)
        return slot

    def _emit(self, name: str, *operands: int) -> int:
        slots = [int(slot) for slot in operands]
        if name in ("add", "subtract", "multiply", "divide", "negative") and self.fixed.keys() >= set(slots):
            return self._constant(OPS[name].forward(*(self.fixed[slot] for slot in slots)))
        return self._slot(name, *slots)

    def each(self, name: str, *operands: Array) -> Array:
        """The slots of an operation on each entry, given those of its operands."""
        return np.vectorize(partial(self._emit, name), [int])(*operands)

    def over(self, name: str, slots: Array, axes: tuple[int, ...]) -> Array:
        """The slots of a sum, a maximum or a minimum along some axes, which are kept."""
        for axis in axes:
            slots = np.frompyfunc(partial(self._emit, name), 2, 1).reduce(slots, axis, object, keepdims=True)
        return np.asarray(slots, int)


class Traced(StandIn):
    """An array whose entries the page computes, with the value that it has in the picture."""

    def __init__(self, program: Program, slots: Array, value: Array) -> None:
        self.program, self.slots, self.value = program, np.reshape(slots, np.shape(value)), value

    def apply(self, op: Op, inputs: tuple[Any, ...]) -> Array:
        if op.composite or (not op.is_built_in and isinstance(op.forward, np.ufunc)):
            return op.forward(*inputs)
        if not op.is_built_in:
            raise NotLive(f"{op.name} is Python code, which a page cannot run.")
        value = read(op.forward(*map(value_of, inputs)))
        return Traced(self.program, self._slots(op, inputs, value), value)

    def _slots(self, op: Op, inputs: tuple[Any, ...], value: Array) -> Array:
        program, name = self.program, op.name
        if name in ARITHMETIC:
            return program.each(name, *map(program.slots, inputs))
        if name in _REDUCTIONS:
            return program.over(_REDUCTIONS[name], self.slots, inputs[1])
        if name == "cast" and value.dtype.kind == "f":
            return self.slots
        if name == "matmul":
            a, b = map(program.slots, inputs)
            a, b = np.atleast_2d(a), b[:, None] if b.ndim == 1 else b
            return program.over("add", program.each("multiply", a[..., None], b[..., None, :, :]), (-2,))
        if name == "concatenate":
            return op.forward(*inputs[:2], *map(program.slots, inputs[2:]))
        if not any(isinstance(x, Traced) for x in inputs[1:]):
            if name in _MOVES:
                return op.forward(self.slots, *inputs[1:])
            if name == "scatter":
                return self._scattered(lambda x: read(op.forward(x, *inputs[1:])), value.shape)
        raise NotLive(f"a page cannot compute {name}.")

    def _scattered(self, scatter: Callable[[Array], Array], shape: tuple[int, ...]) -> Array:
        """Each entry is added where the operation puts it, which a lone 1 reveals."""
        slots = self.program.slots(np.zeros(shape))
        for slot, one in zip(self.slots.flat, np.eye(self.slots.size)):
            place = scatter(one.reshape(self.shape)) != 0
            slots[place] = self.program.each("add", slots[place], slot)
        return slots

    def __bool__(self) -> bool:
        self.program.guards.append((self.slots.item(), bool(self.value)))
        return bool(self.value)

    def __float__(self) -> NoReturn:
        raise TypeError("A stand-in cannot be followed into a plain number.")
