"""Making a Program: call the function on Probes, which note each operation, once for each of its paths."""

import operator
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, NoReturn

import numpy as np

from ...core.buffer import read
from ...core.graph import Node
from ...core.hooks import HOOKS, PLAIN, Function, under
from ...core.op import Array, Op, Operand, as_array
from ...core.rules import cast, identity
from ...core.tensor import Tensor, unwrap
from ...ops.indexing import index
from ._programs import Path, Program, Step

_MOST_PATHS = 64
_STEPPED = frozenset(  # operations whose results jump
    {"less", "less_equal", "greater", "greater_equal", "signbit", "sign", "heaviside", "argmax", "argmin"}
    | {"floor", "ceil", "trunc", "rint", "round", "floor_divide", "searchsorted", "digitize"}
)
_part = Op("part", operator.getitem)


class Untraceable(TypeError):
    """The right-hand side does something that a Program could not repeat."""


class Probe(Operand):
    """A value that depends on the function's inputs. Its `example` only serves to find shapes."""

    level = 98.5  # above all that the function may close over, but for Tensors

    def __init__(self, tracer: Tracer, example: Array, moves: bool) -> None:
        self.tracer, self.example, self.number = tracer, example, tracer.new_number()
        self.moves = moves  # whether it depends on something that is differentiated
        self.shape, self.dtype = np.shape(example), np.result_type(example)

    def apply(self, op: Op, inputs: tuple[Any, ...]) -> Array:
        return self.tracer.apply(op, inputs)

    def __bool__(self) -> bool:
        return self.tracer.decide(self)

    def _is_scalar(self) -> bool:
        return isinstance(self.example, np.generic)

    @property  # type: ignore[misc]
    def __class__(self) -> type:  # a Tensor asks this, to tell whether `+=` makes a new number
        return type(self.example) if self._is_scalar() else Probe

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise Untraceable(
            "The right-hand side makes a plain number or ndarray of t or y, which a gradient cannot follow. "
            "Use np.* functions: np.sin for math.sin, np.interp for an interpolator or a table. Return a "
            "list of slopes, or fill np.zeros_like(y) in place of np.zeros(n)."
        )

    __array__ = __float__ = __int__ = __index__ = item = tolist = _refuse


def example_of(x: Any) -> Array:
    """Numbers that `x` could have: its own, if it shows them."""
    if not isinstance(x := unwrap(x), Operand):
        return x
    if hasattr(x, "now"):  # the compiler's stand-in
        return np.asarray(x.now()[0])[()]
    return np.asarray(np.random.default_rng(0).uniform(0.5, 1, x.shape), x.dtype)[()]


def _holds_probe(x: Any) -> bool:
    return type(x._array if isinstance(x, Tensor) else x) is Probe


def _key(x: Any) -> Any:
    """Equal for constants that can stand for each other."""
    if isinstance(x, (np.ndarray, np.generic)):
        return type(x), x.dtype, x.shape, x.tobytes()
    if type(x) in (tuple, list):
        return type(x), *map(_key, x)
    return (type(x), repr(x)) if isinstance(x, (int, float, str, slice)) else id(x)


class Tracer:
    """Traces one function. `captured` ends up with the Operands that it used besides its arguments."""

    def __init__(self) -> None:
        self.outer = HOOKS.get()
        self.count = 0
        self.inputs: list[Probe] = []
        self.captured: list[Array] = []
        self.constants: dict[int, Any] = {}
        self.numbers: dict[Hashable, int] = {}  # of the constants
        self.paths: list[Path] = []
        self.switches: list[list[int]] = []  # for each path, the values that jump when a moving one passes
        self.asked = 0  # how many `if`s this path has met
        self.known: dict[Hashable, Any] = {}  # the results and answers of this path, so that none repeats

    def new_number(self) -> int:
        self.count += 1
        return self.count

    def input(self, example: Array, moves: bool = False) -> Probe:
        self.inputs.append(Probe(self, example, moves))
        return self.inputs[-1]

    def trace(self, function: Callable[[], Sequence[Array]]) -> Program:
        """`function` computes with the inputs. Each `if` that it meets for the first time adds a path."""
        hooks = PLAIN.adding(
            apply=self._on_tensors,
            read=partial(self._access, self.outer.read),
            lend=partial(self._access, self.outer.lend),
            drop=lambda proceed, x: x._array._refuse() if _holds_probe(x) else self.outer.drop(proceed, x),
        )
        waiting: list[list[bool]] = [[]]
        while waiting:
            given = waiting.pop()
            self.paths.append(path := Path(list(given)))
            self.known, self.asked = {}, 0
            self.switches.append([])
            try:
                with np.errstate(all="ignore"):
                    path.results = under(hooks, lambda: [self._number(as_array(x)) for x in function()])
            except Exception as error:
                if isinstance(error.__cause__, Untraceable):  # NumPy has reworded it
                    raise error.__cause__ from None
                if not given or isinstance(error, TypeError):
                    raise
                path.error = error  # the solution may never come this way
            answers = path.answers
            waiting += [[*answers[:i], not answers[i]] for i in range(len(given), len(answers))]
            self._limit(len(self.paths) + len(waiting))
        return self.program([path.results for path in self.paths])

    def program(self, results: list[list[int]]) -> Program:
        """The Program that gives these values, for each path."""
        paths = [path.leading_to(each) for path, each in zip(self.paths, results)]
        return Program([x.number for x in self.inputs], self.constants, paths)

    def _limit(self, paths: int) -> None:
        if paths > _MOST_PATHS:
            raise Untraceable(
                f"The right-hand side has over {_MOST_PATHS} ways through its `if`s and `while`s on t or y. "
                "Write its choices with np.where, np.maximum or np.interp, and give loops a fixed length."
            )

    def decide(self, x: Probe) -> bool:
        if x.number not in self.known:
            path = self.paths[-1]
            if self.asked == len(path.answers):
                path.answers.append(bool(x.example))
            path.steps.append(Step(None, (x.number,), self.asked))
            self.known[x.number] = path.answers[self.asked]
            self.asked += 1
            self._limit(self.asked)
        return bool(self.known[x.number])

    def apply(self, op: Op, inputs: Sequence[Any]) -> Array:
        if op is identity or (op is cast and inputs[0].dtype == inputs[1]):
            return inputs[0]
        inputs = [self._probe(x) if isinstance(x, Operand) else x for x in map(read, inputs)]
        if (key := (op, tuple(map(self._number, inputs)))) in self.known:
            return self.known[key]
        probes = [x for x in inputs if type(x) is Probe]
        if "nonzero" in op.name or (op is index and any(x.dtype == bool for x in probes[1:])):
            raise Untraceable(
                "The right-hand side makes an array whose shape depends on t or y. "
                "In place of `y[mask]`, write `np.where(mask, y, 0)`."
            )
        out = read(op.forward(*[x.example if type(x) is Probe else x for x in inputs]))
        moves, steps = any(x.moves for x in probes), self.paths[-1].steps
        if isinstance(out, tuple):
            steps.append(Step(op, key[1], whole := self.new_number()))
            self.known[key] = parts = tuple(Probe(self, read(x), moves) for x in out)
            steps += [Step(_part, (whole, self._number(i)), x.number) for i, x in enumerate(parts)]
            return parts
        self.known[key] = result = Probe(self, out, moves)
        steps.append(Step(op, key[1], result.number))
        if moves and op.name in _STEPPED:
            self.switches[-1].append(result.number)
        return result

    def _number(self, x: Any) -> int:
        if isinstance(x, Operand):
            return self._probe(x).number
        if (key := _key(x)) not in self.numbers:
            self.numbers[key] = self.new_number()
            self.constants[self.numbers[key]] = x.copy() if isinstance(x, np.ndarray) else x
        return self.numbers[key]

    def _probe(self, x: Array) -> Probe:
        """The Probe in `x`, or else a new input that stands for `x`."""
        if not _holds_probe(x):
            self.captured.append(now := under(self.outer, identity, x))  # safe from later writes
            is_tracked = isinstance(now, Tensor) and now.requires_grad
            return self.input(under(self.outer, example_of, now), is_tracked)
        probe: Probe = unwrap(x)
        if probe.tracer is not self:
            raise Untraceable(
                "A right-hand side uses t or y of another solve. Write the two as one system of equations."
            )
        return probe

    # Tensors that hold Probes are ours. Any other is treated as it would be outside.

    def _on_tensors(self, proceed: Function, op: Op, inputs: tuple[Any, ...]) -> Array:
        if not any(map(_holds_probe, inputs)):
            return under(self.outer.adding(tracks=HOOKS.get().tracks), op, *inputs)
        return proceed(op, tuple(map(self._brought_in, inputs)))

    def _brought_in(self, x: Any) -> Any:
        # The node stays, for a right-hand side that calls `grad` itself.
        is_outside = isinstance(x, Tensor) and not _holds_probe(x)
        return Tensor._wrap(self._probe(x), x.node) if is_outside else x

    def _access(self, outer: Function, proceed: Function, holder: Any, field: str) -> Array:
        return proceed(holder, field) if _holds_probe(holder) else outer(proceed, holder, field)


def as_tensor(probe: Probe) -> Tensor:
    """A Tensor, unlike a Probe, can be written to and has views, as the user's code expects."""
    return Tensor._wrap(probe, Node(identity, (None,), (probe,), probe))
