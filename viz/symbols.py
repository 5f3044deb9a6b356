"""Reading a rule as a formula: feed it symbols, and see what it does to them."""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from autograd_lite import Op
from autograd_lite.extend import OPS, Array, Operand, Rule, read

from .notation import Formula, call, indicator, literal, write

cast, identity, broadcast, total = OPS["cast"], OPS["identity"], OPS["broadcast"], OPS["sum"]
multiply, divide, power, negative = OPS["multiply"], OPS["divide"], OPS["power"], OPS["negative"]
keep, where = OPS["keep"], OPS["where"]

ONE, MINUS_ONE, ZERO = literal(1), literal(-1), literal(0)
LONGEST = 80  # characters; a longer formula teaches nothing

# These rules are arranged to stay accurate in the far tails. A reader is better served by the usual form.
_TEXTBOOK: frozendict[Op, Rule] = frozendict(
    {
        OPS["tanh"]: lambda g, out, x: g * (1 - out**2),
        OPS["arctan"]: lambda g, out, x: g / (1 + x**2),
        OPS["sigmoid"]: lambda g, out, x: g * (out * (1 - out)),
        OPS["expit"]: lambda g, out, x: g * (out * (1 - out)),
        OPS["softmax"]: lambda g, out, x, axes: out * (g - total(g * out, axes, True)),
        OPS["log_softmax"]: lambda g, out, x, axes: g - OPS["softmax"](x, axes) * total(g, axes, True),
    }
)


class Symbol(Operand):
    """A formula together with its value, so that a guard in a rule resolves to the branch that was taken."""

    def __init__(self, formula: Formula, value: Array) -> None:
        # Cut short, or a rule with a loop in it could double the text at every turn.
        self.formula = formula._replace(text=formula.text[: LONGEST + 1])
        self.value = value

    @property
    def shape(self) -> tuple[int, ...]:
        return np.shape(self.value)

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.asarray(self.value).dtype

    def apply(self, op: Op, inputs: tuple[Any, ...]) -> Symbol:
        values = [_value(x) for x in inputs]
        formula = _simplified(op, [_formula(x) for x in inputs], values)
        return Symbol(formula, read(op.forward(*values)))

    def _unsupported(self, what: str, function: Callable[..., Any], args: Any, kwargs: Any) -> Symbol:
        """A user's rule may call any NumPy function, whether or not it has a rule of its own."""
        name = function.__name__
        if ufunc := getattr(function, "__self__", None):
            name = f"{ufunc.__name__}.{name}".removesuffix(".__call__")
        formula = call(
            name, [*map(_formula, args), *(f"{key}={_formula(x).text}" for key, x in kwargs.items())]
        )
        return Symbol(formula, function(*map(_value, args), **kwargs))

    def __bool__(self) -> bool:
        return bool(self.value)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NoReturn:
        raise TypeError("A formula cannot be followed into a plain array.")


def _value(x: Any) -> Any:
    return x.value if isinstance(x, Symbol) else x


def _formula(x: Any) -> Formula:
    return x.formula if isinstance(x, Symbol) else literal(x)


def _simplified(op: Op, terms: Sequence[Formula], values: Sequence[Any]) -> Formula:
    """The formula for one step of a rule, without what a person would leave out."""
    first, last = terms[0], terms[-1]
    if op in (cast, identity, OPS["copy"]) or (op is broadcast and not np.ndim(values[0])):
        return first
    if op is where and (np.all(values[0]) or not np.any(values[0])):
        return terms[1] if np.all(values[0]) else last
    if op is keep and not np.ndim(values[1]):
        return first if values[1] else ZERO
    if op is keep and first == ONE:
        return indicator(last)
    if op in (multiply, divide, power) and last == ONE:
        return first
    if op is multiply and first == ONE:
        return last
    if op is multiply and first == MINUS_ONE:
        return write(negative, terms[1:], values[1:])
    if op is multiply and ZERO in terms:
        return ZERO
    return write(op, terms, values)


def read_rule(op: Op, rule: Rule, g: Symbol, out: Symbol, inputs: Sequence[Any]) -> Symbol | None:
    """What a rule computes, or None if that cannot be written as a short formula."""
    try:
        result = _TEXTBOOK.get(op, rule)(g, out, *inputs)
    except Exception:  # the rule has just run on numbers, so it is sound, but it needs real arrays
        return None
    symbol = Symbol(_formula(result), _value(result))
    return symbol if len(symbol.formula.text) <= LONGEST else None
