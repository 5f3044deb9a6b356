"""Closed forms: feed the rules SymPy's symbols, and let SymPy simplify what they give.

Users' names never reach SymPy, which sees only s0, s1, ... No branch is resolved by its present value, so
a form holds wherever the graph does.
"""

import math
import operator
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NoReturn

import numpy as np
import sympy

from autograd_lite import Op
from autograd_lite.extend import Array, read

from .chain import StandIn, arguments, pull_back, send, value_of
from .derivation import Derivation, Flow, Step
from .notation import Formula, indicator, literal, write
from .symbols import textbook_rule
from .typeset import Expr, typeset

LONGEST = 48  # characters in a form that is shown
TIME_LIMIT = 2.0  # seconds for one derivation; the forms that are not found by then are left out
# SymPy cannot be interrupted, so it is given only what it finishes at once.
MOST_OPERATIONS, MOST_TERMS, LARGEST_POWER, LARGEST_NUMBER = 60, 100, 12, 10**9

_KNOWN: frozendict[str, Callable[..., Expr]] = frozendict(
    add=operator.add,
    subtract=operator.sub,
    multiply=operator.mul,
    divide=operator.truediv,
    negative=operator.neg,
    power=operator.pow,
    square=lambda x: x**2,
    keep=operator.mul,
    where=lambda condition, a, b: condition * a + (1 - condition) * b,
    **dict.fromkeys(("identity", "cast", "copy"), lambda x, *settings: x),
)


class Term(StandIn):
    """One number as an expression, with its value."""

    def __init__(self, algebra: _Algebra, expression: Expr, value: Array) -> None:
        self.algebra, self.expression, self.value = algebra, expression, value

    def apply(self, op: Op, inputs: tuple[Any, ...]) -> Term:
        return self.algebra.applied(op, inputs, read(op.forward(*map(value_of, inputs))))

    def __bool__(self) -> NoReturn:
        raise TypeError("A rule that branches has no one formula.")


def add_closed_forms(derivation: Derivation) -> None:
    """Write each local derivative, and each named gradient, as simply as SymPy can."""
    algebra, output = _Algebra(), derivation.steps[-1]
    hidden = {x for step in derivation.steps if step.line for x in step.line.steps[:-1]}
    # Each gradient's parts. A part that is not known is None, and so rules out the whole.
    parts: dict[Step, list[Expr | None]] = {step: [] for step in derivation.steps}
    parts[output].append(sympy.S.One)
    for step in reversed(derivation.steps):
        if algebra.is_late():
            return
        gradient = None
        if parts[step] and None not in parts[step] and step.unseen is None and not np.ndim(step.value):
            gradient = algebra.simplest(sympy.Add(*parts[step]))
            if step.is_named and step is not output and algebra.is_in_users_names(gradient):
                step.closed_form = algebra.written(gradient, step.gradient)
        slopes = algebra.rewrite(step.sent, [step])
        if step.line:
            slopes = algebra.rewrite(step.line.sent, step.line.steps)
        for flow, slope in slopes.items() if step not in hidden else ():
            parts[flow.input].append(None if gradient is None or slope is None else gradient * slope)


class _Algebra:
    """The symbols of one derivation: how each is written, and what it is worth."""

    def __init__(self) -> None:
        self.symbols: dict[Formula, Expr] = {}
        self.formulas: dict[Expr, Formula] = {}
        self.values: dict[Expr, Expr] = {}
        self.unnamed: set[Expr] = set()
        self.deadline = time.monotonic() + TIME_LIMIT

    def is_late(self) -> bool:
        return time.monotonic() > self.deadline

    def symbol(self, formula: Formula, value: Array, is_named: bool = True) -> Expr:
        if formula not in self.symbols:
            symbol = self.symbols[formula] = sympy.Symbol(f"s{len(self.symbols)}")
            self.formulas[symbol], self.values[symbol] = formula, sympy.Float(float(value))
            self.unnamed.update([] if is_named else [symbol])
        return self.symbols[formula]

    def is_in_users_names(self, expression: Expr) -> bool:
        return self.unnamed.isdisjoint(expression.free_symbols)

    def expression(self, x: Any) -> Expr:
        """A constant is exact if it is short, so that ½ cancels 2. Any other is a symbol, such as 1.099."""
        if isinstance(x, Term):
            return x.expression
        if float(short := f"{float(x):.4g}") == x and (x == 0 or 1e-4 <= abs(x) < 1e6):
            return sympy.Rational(short)
        return self.symbol(literal(x), x)

    def applied(self, op: Op, inputs: Sequence[Any], value: Array) -> Term:
        """An operation's result. A function such as sigmoid(w × x) becomes one more symbol."""
        if np.ndim(value) or np.iscomplexobj(value) or self.is_late():
            raise ValueError("Only real numbers have closed forms.")
        if op.is_built_in and op.name in _KNOWN:
            terms = [self.expression(x) for x in (inputs[:1] if op.family == "moves" else inputs)]
            if op.name == "power" and terms[1].is_Number and abs(terms[1]) > LARGEST_POWER:
                raise ValueError("This power is too large to multiply out.")
            result = _KNOWN[op.name](*terms)
        elif any(isinstance(x, Term) and x.dtype == bool for x in inputs):
            raise ValueError("A condition made of conditions reads worse than the branch that was taken.")
        elif all(x.expression.is_Number for x in inputs if isinstance(x, Term)):
            result = self.expression(value)
        else:
            given = [x.expression for x in inputs if isinstance(x, Term)]
            texts = [typeset(x.expression, self.formulas) if isinstance(x, Term) else x for x in inputs]
            formula = write(op, texts, list(map(value_of, inputs)))
            formula = indicator(formula) if np.asarray(value).dtype == bool else formula
            if len(formula.text) > LONGEST:
                raise ValueError("This is too long to show.")
            result = self.symbol(formula, value, all(map(self.is_in_users_names, given)))
        if not _is_small(result):
            raise ValueError("This is too large to simplify.")
        return Term(self, result, value)

    def rewrite(self, flows: list[Flow], steps: list[Step]) -> dict[Flow, Expr | None]:
        """Simplify the formulas of the flows that pass back through `steps`, and give their expressions."""
        slopes: dict[Flow, Expr | None] = dict.fromkeys(flows)
        inside: dict[Step, Term] = {}

        def term(step: Step) -> Term:
            if step in inside:
                return inside[step]
            if np.ndim(step.value) or np.iscomplexobj(step.value):
                raise ValueError("Only real numbers have closed forms.")
            return Term(self, self.symbol(Formula(step.name), step.value, step.is_named), step.value)

        with suppress(Exception):  # a user's rule may do anything that works on numbers
            for step in steps[:-1]:
                assert step.op is not None
                inside[step] = self.applied(step.op, arguments(step, term), step.value)
            one = Term(self, sympy.S.One, np.ones_like(steps[-1].value)[()])
            arrived = pull_back(steps, one, term, textbook_rule) if inside else {}
            for flow in flows:
                parts = arrived[flow.input] if inside else [send(flow, one, term, textbook_rule)]
                slope = self.simplest(sympy.Add(*map(self.expression, parts)))
                if formula := self.written(slope, flow.local):
                    flow.formula, flow.holds_everywhere = formula, True
                slopes[flow] = slope
        return slopes

    def simplest(self, expression: Expr) -> Expr:
        """The shortest of a few ways to write an expression. A factored one wins a near tie."""
        if expression.is_Atom or not _is_small(expression) or _terms(expression) > MOST_TERMS:
            return expression
        handicaps = {expression: 6, sympy.expand(expression): 6, sympy.factor(expression): 0}
        return min(reversed(handicaps), key=lambda x: len(typeset(x, self.formulas).text) + handicaps[x])

    def written(self, expression: Expr, number: Array) -> str | None:
        """An expression's text, if it is short and agrees with the number that the engine found."""
        if not _is_small(expression) or len(text := typeset(expression, self.formulas).text) > LONGEST:
            return None
        value = expression.xreplace(self.values)
        tolerance = np.finfo(np.result_type(number, np.float16)).eps ** 0.5
        is_real = value.is_real and value.is_finite
        return text if is_real and math.isclose(float(value), float(number), rel_tol=tolerance) else None


def _is_small(expression: Expr) -> bool:
    numbers = (max(abs(x.p), x.q) for x in expression.atoms(sympy.Rational))
    return max(numbers, default=0) < LARGEST_NUMBER and sympy.count_ops(expression) <= MOST_OPERATIONS


def _terms(expression: Expr) -> float:
    """About how many terms an expression has once it is multiplied out."""
    if expression.is_Pow:
        base, exponent = expression.args
        if not exponent.is_Rational or abs(exponent.p) > LARGEST_POWER or exponent.q > 2:
            return math.inf
        count = _terms(base)
        return math.comb(int(count) + abs(exponent.p) - 1, abs(exponent.p)) if count < MOST_TERMS else count
    if expression.is_Add:  # over a common denominator, each term is multiplied by those of the others
        below = {
            x for term in expression.args for x in sympy.Mul.make_args(term) if x.is_Pow and x.exp.is_negative
        }
        return sum(map(_terms, expression.args)) * math.prod(map(_terms, below))
    return math.prod(map(_terms, expression.args))
