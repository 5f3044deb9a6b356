"""`scan`: a loop that carries a state from turn to turn. Eagerly it is a plain Python loop."""

import operator
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import numpy as np

from ..arrays import records, tree
from ..arrays.boxes import unboxed
from ..core.op import Array, Operand, as_array
from .batched import BATCHES, Batched, all_closed, all_opened, among

type Turn = Callable[[list[Array], list[Array]], tuple[list[Array], list[Array]]]

# While `jit` records: a function that records one turn for all of them, or else gives None.
RECORD_LOOP: ContextVar[Callable[..., Any] | None] = ContextVar("record_loop", default=None)


def scan(
    f: Callable[[Any, Any], tuple[Any, Any]],
    init: Any,
    xs: Any = None,
    length: int | None = None,
    reverse: bool = False,
) -> tuple[Any, Any]:
    """Run `carry, y = f(carry, x)` for each row `x` of `xs`. Return the last carry, and the `y`s stacked.

    Each of them may be nested in tuples, lists, mappings and dataclasses, or be None. The carry must keep
    its form. With no `xs`, give the `length`. With `reverse`, the rows are taken from the end, and each `y`
    is put where its row was. Under `jit`, `f` is recorded once and runs in a native loop, both ways.
    """
    carry_form, x_form = Form(init), Form(_as_tree(xs))
    stacks = list(map(as_array, x_form.leaves))
    length = _length(stacks, length)
    y_forms: list[Form] = []

    def turn(carries: list[Array], rows: list[Array]) -> tuple[list[Array], list[Array]]:
        result = f(carry_form.holding(carries), x_form.holding(rows))
        if not isinstance(result, (tuple, list)) or len(result) != 2:
            raise TypeError("scan needs a function that returns a pair: (carry, y). For no y, return None.")
        y_forms[1:] = [y_form := Form(result[1])] * (1 if y_forms else 2)
        if y_form.nesting != y_forms[0].nesting:
            raise TypeError("scan stacks each y, so every turn must return it nested in the same way.")
        return _checked(carries, carry_form.leaves_of(result[0])), list(map(_own, y_form.leaves))

    carries = list(map(_own, carry_form.leaves))
    if not length:  # one turn on zeros shows what the stacks would look like
        with np.errstate(all="ignore"):
            ys = turn(list(map(_own, carries)), [np.zeros(x.shape[1:], x.dtype)[()] for x in stacks])[1]
        done = carries, [np.zeros((0, *np.shape(y)), np.result_type(y)) for y in ys]
    elif (record := RECORD_LOOP.get()) is None or not (
        done := _recorded(record, f, turn, carries, stacks, length, reverse)
    ):
        done = _loop(turn, carries, stacks, length, reverse)
    return carry_form.holding(done[0]), y_forms[0].holding(done[1])


def _recorded(record: Any, f: Any, turn: Turn, carries: Any, stacks: Any, length: int, reverse: bool) -> Any:
    """Under vmap, the loop that is recorded is one on whole batches."""
    if not (batches := BATCHES.get()):
        return record(f, turn, carries, stacks, length, reverse)

    def whole(values: list[Array]) -> list[Array]:
        return [all_opened(as_array(x), batches) for x in values]

    def each(values: list[Array]) -> list[Array]:
        return [all_closed(x, batches) for x in values]

    def whole_turn(carries: list[Array], rows: list[Array]) -> Any:
        rows = [all_closed(row, batches) if type(x) is Batched else row for row, x in zip(rows, stacks)]
        return map(whole, among(batches, turn, each(carries), rows))

    wholes = [np.moveaxis(whole([x])[0], len(batches), 0) if type(x) is Batched else x for x in stacks]
    done = among((), record, f, whole_turn, whole(carries), wholes, length, reverse)
    return done and (each(done[0]), each([np.moveaxis(y, 0, len(batches)) for y in done[1]]))


def _loop(turn: Turn, carries: list[Array], stacks: list[Array], length: int, reverse: bool) -> Any:
    outputs, has_numbers = [], any(map(is_number, carries))
    for i in range(length)[:: -1 if reverse else 1]:
        carries, ys = turn(carries, [stack[i] for stack in stacks])
        outputs.append(ys)
    stacked = [np.stack(column) for column in zip(*(outputs[::-1] if reverse else outputs))]
    for i, last in enumerate(ys if has_numbers else ()):  # `init=0.0` must not turn float32 into float64
        if (
            not is_number(last)
            and last.dtype != stacked[i].dtype
            and last.dtype.kind == stacked[i].dtype.kind
        ):
            stacked[i] = stacked[i].astype(last.dtype)
    return carries, stacked


class Form:
    """How something is nested, and where it holds None."""

    def __init__(self, nested: Any) -> None:
        leaves, structure = records.flatten(nested)
        self.leaves = [leaf for leaf in leaves if leaf is not None]
        self.nesting = structure, [leaf is None for leaf in leaves]

    def holding(self, leaves: list[Array]) -> Any:
        remaining = iter(leaves)
        return tree.unflatten(self.nesting[0], [None if gap else next(remaining) for gap in self.nesting[1]])

    def leaves_of(self, nested: Any) -> list[Array]:
        leaves = tree.flatten_like(nested, self.nesting[0])
        if (
            leaves is None
            or [x is None for x in leaves] != self.nesting[1]
            or len(records.flatten(leaves)[0]) > len(leaves)
        ):
            raise TypeError("The carry that scan's function returns must be nested just as `init` is.")
        return [unboxed(leaf) for leaf in leaves if leaf is not None]


def _as_tree(xs: Any) -> Any:
    """A list of numbers, which have no rows of their own, can only be meant as one array."""
    is_numbers = type(xs) in (list, range) and all(
        isinstance(x, (int, float, complex)) for x in tree.flatten(list(xs))[0]
    )
    return np.array(xs) if is_numbers and len(xs) else xs


def _length(stacks: list[Array], length: int | None) -> int:
    lengths = {x.shape[:1] for x in stacks} | (set() if length is None else {(operator.index(length),)})
    if len(lengths) != 1 or min(lengths) < (0,):
        raise ValueError(
            f"scan needs one number of turns, but `xs` has shapes {[x.shape for x in stacks]} and "
            f"length={length}. Give all of `xs` the same first axis, or with no `xs`, give a length."
        )
    return int(min(lengths)[0])


def _own(x: Any) -> Array:
    """`x` as it is now: a later turn may write into it."""
    return (
        x
        if is_number(x)
        else as_array(x).copy("K")
        if isinstance(x, (Operand, np.generic))
        else np.array(as_array(x))
    )


def is_number(x: Any) -> bool:
    """Whether `x` is a Python number, which takes on the dtype of what it meets."""
    return x.__class__ in (float, int, bool, complex)


def _checked(before: list[Array], after: list[Array]) -> list[Array]:
    after = [x if is_number(x) or isinstance(x, np.generic) else as_array(x) for x in after]
    for old, new in zip(before, after):
        shapes = [getattr(x, "shape", ()) for x in (old, new)]
        if shapes[0] != shapes[1] or not (is_number(old) or is_number(new) or old.dtype == new.dtype):
            dtypes = [getattr(x, "dtype", type(x).__name__) for x in (old, new)]
            raise TypeError(
                f"The carry of a scan must keep its form, but {dtypes[0]} of shape {shapes[0]} became "
                f"{dtypes[1]} of shape {shapes[1]}. Give `init` the form that the function returns."
            )
    return after
