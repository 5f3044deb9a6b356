"""Reading a rule as a formula, on arrays too: feed it symbols, and see what it does to them."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any

import numpy as np

from autograd_lite import Op
from autograd_lite.extend import OPS, Array, Rule, read

from .chain import StandIn, rule_of, value_of
from .derivation import Step
from .notation import POWER, Formula, call, indicator, infix, literal, write

cast, identity, broadcast, total = OPS["cast"], OPS["identity"], OPS["broadcast"], OPS["sum"]
multiply, divide, power, negative = OPS["multiply"], OPS["divide"], OPS["power"], OPS["negative"]
keep, where = OPS["keep"], OPS["where"]

ONE, MINUS_ONE, ZERO = literal(1), literal(-1), literal(0)
LONGEST = 80  # characters; a longer formula teaches nothing

_per_row = Op("per_row", lambda g: g[..., None])


def _cross_entropy(g: Array, out: Array, scores: Array, labels: Array) -> Array:
    onehot = Op("onehot", lambda labels: labels[..., None] == np.arange(scores.shape[-1]))
    return (OPS["softmax"](scores, (scores.ndim - 1,)) - onehot(labels)) * _per_row(g)


# These rules are arranged for speed, or to stay accurate in the far tails. A reader is better served by the
# usual form. Each is for the operation's first input.
_TEXTBOOK: frozendict[str, Rule] = frozendict(
    tanh=lambda g, out, x: g * (1 - out**2),
    arctan=lambda g, out, x: g / (1 + x**2),
    sigmoid=lambda g, out, x: g * (out * (1 - out)),
    expit=lambda g, out, x: g * (out * (1 - out)),
    relu=lambda g, out, x: keep(g, x > 0),
    softmax=lambda g, out, x, axes: out * (g - total(g * out, axes, True)),
    log_softmax=lambda g, out, x, axes: g - OPS["softmax"](x, axes) * total(g, axes, True),
    cross_entropy=_cross_entropy,
    logistic_loss=lambda g, out, z, y: (OPS["sigmoid"](z) - y) * g,
)


def textbook_rule(op: Op, position: int) -> Rule | None:
    """The rule for one input, in the form that a reader knows."""
    is_ours = op.is_built_in or getattr(op.forward, "__module__", "") == "autograd_lite.nn.losses"
    return _TEXTBOOK[op.name] if is_ours and not position and op.name in _TEXTBOOK else rule_of(op, position)


# While a rule is read, the branches that were decided by the present values.
_DECIDED: ContextVar[list[bool]] = ContextVar("decided")


class Symbol(StandIn):
    """A formula together with its value, so that a guard in a rule resolves to the branch that was taken."""

    holds_everywhere = False

    def __init__(self, formula: Formula, value: Array) -> None:
        # Cut short, or a rule with a loop in it could double the text at every turn.
        self.formula = formula._replace(text=formula.text[: LONGEST + 1])
        self.value = value

    def apply(self, op: Op, inputs: tuple[Any, ...]) -> Symbol:
        values = [value_of(x) for x in inputs]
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
        return Symbol(formula, function(*map(value_of, args), **kwargs))

    def __bool__(self) -> bool:
        return _decide(self.value)


def _decide(condition: Array) -> bool:
    _DECIDED.get().append(truth := bool(condition))
    return truth


def _formula(x: Any) -> Formula:
    return x.formula if isinstance(x, Symbol) else literal(x)


def _simplified(op: Op, terms: Sequence[Formula], values: Sequence[Any]) -> Formula:
    """The formula for one step of a rule, without what a person would leave out."""
    first, last = terms[0], terms[-1]
    if op in (cast, identity, OPS["copy"], _per_row) or (op is broadcast and not np.ndim(values[0])):
        return first
    if op is where and (np.all(values[0]) or not np.any(values[0])):
        return terms[1] if _decide(np.all(values[0])) else last
    if op is keep and not np.ndim(values[1]):
        return first if _decide(values[1]) else ZERO
    if op is keep and first == ONE:
        return indicator(last)
    if op in (multiply, divide, power) and last == ONE:
        return first
    if op is multiply and first == ONE:
        return last
    if op is multiply and first == MINUS_ONE:
        return write(negative, terms[1:], values[1:])
    for share, other in (terms, terms[::-1]) if op is multiply else ():
        if (count := share.text.removeprefix("1 / ")) != share.text and count.isdecimal():  # that of a mean
            return infix("divide", other, Formula(count))
    if op is multiply and ZERO in terms:
        return ZERO
    return write(op, terms, values)


def incoming(step: Step, target: str, is_local: bool) -> Symbol:
    """What a step's rules are fed: 1 for a local derivative, or else the step's gradient."""
    if is_local:
        return Symbol(ONE, np.ones_like(step.value)[()])
    return Symbol(Formula(f"∂{target}/∂{step.name}", POWER), step.gradient)


def read_rule(run: Callable[[], Array]) -> Symbol | None:
    """What rules compute when `run` feeds them Symbols, or None if that is no short formula."""
    decided: list[bool] = []
    try:
        with _DECIDED.set(decided):
            result = run()
    except Exception:  # the rule has just run on numbers, so it is sound, but it needs real arrays
        return None
    symbol = Symbol(_formula(result), value_of(result))
    symbol.holds_everywhere = not decided
    return symbol if len(symbol.formula.text) <= LONGEST else None
