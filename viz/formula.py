"""From a typed formula to a graph. `ast` parses it and only the forms listed here run: there is no `eval`."""

import ast
import re
from collections.abc import Callable, Iterator
from difflib import get_close_matches
from itertools import pairwise

import numpy as np

from autograd_lite import Op, Value
from autograd_lite.extend import NUMPY, OPS, ancestors

from .branches import watch

LONGEST = 2000  # characters
CONSTANTS = {"pi": np.pi, "π": np.pi, "e": np.e}
_OPERATORS = {ast.Add: "add", ast.Sub: "subtract", ast.Mult: "multiply", ast.Div: "divide", ast.Pow: "power"}
_ALIASES = {"ln": "log", "abs": "absolute", "max": "maximum", "min": "minimum", "pow": "power"}
_ALIASES |= {name: f"arc{name[1:]}" for name in ("asin", "acos", "atan")}

_RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹"
_TYPESET = str.maketrans("×·⋅∗−–÷⁻" + _RAISED, "****--/-0123456789")
_NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
NAME = r"[^\W\d]\w*"
_TOKEN = re.compile(rf"(?P<number>{_NUMBER})|(?:(?:np|numpy|math|al)\.)?(?P<name>{NAME})|\*\*|\S")
_FORMS = "numbers, names, + - * / **, round brackets and functions, as in y = exp(-x**2) / 2"
_INSTEAD = {
    "^": "Type ** for a power, as in x**2.",
    "|": "Type abs(x) for |x|.",
    "√": "Type sqrt(x) for a root.",
    "=": "Type each step as name = formula, with ; between steps, as in u = b*c; J = a + u.",
}

Term = Value | float


class FormulaError(ValueError):
    """A mistake in what was typed. The message says what to type instead."""


def functions() -> dict[str, tuple[Callable[..., Term], int]]:
    """The engine's elementwise functions by name, each with its number of arguments."""
    known: dict[str, tuple[Callable[..., Term], int]] = {
        name: (OPS[name], 1) for name in ("relu", "sigmoid", "softplus")
    }
    for ufunc, ours in NUMPY.items():
        elementwise = isinstance(ufunc, np.ufunc) and ufunc.signature is None
        has_derivative = not isinstance(ours, Op) or any(ours.rules)
        if elementwise and has_derivative and "d" * ufunc.nin + "->d" in ufunc.types:  # floats to a float
            known[ufunc.__name__] = (ufunc, ufunc.nin)
    return known | {alias: known[name] for alias, name in _ALIASES.items() if name in known}


def evaluate(formula: str, values: dict[str, float]) -> Value:
    """The result of the last step of a formula such as "u = b*c; J = a + u", with its graph."""
    _check_length(formula)
    lines = [line.partition("#")[0] for line in formula.splitlines()]
    steps = [_Step(text) for line in lines for text in line.split(";") if text.strip()]
    if not steps:
        raise FormulaError('The formula is empty. Type one such as "y = x**2" x=3.')
    _check_values(steps, values)
    scope = {name: Value(x, name=name) for name, x in values.items()}
    results = []
    for step in steps:
        term = step.run(scope)
        if not isinstance(term, Value):
            if step is steps[-1]:
                raise FormulaError(f'{step.text!r} has no variable. Use one, as in "y = x**2" x=3.')
            term = Value(term)
        elif term.name is not None:  # y = x is a step of its own, so that x keeps its name
            term = OPS["identity"](term)
        if step.target is not None:
            term.name, scope[step.target] = step.target, term
        results.append(term)
    assert results[-1].node is not None
    used = set(ancestors(results[-1].node))
    for step, result in zip(steps, results):
        if result.node not in used:
            raise FormulaError(f"The last step does not depend on {step.text!r}. Use it, or remove it.")
    return watch(lambda: results[-1])  # a formula cannot branch, and this tells the page so


def number(text: str) -> float:
    """The value of a formula without variables, such as "-3", "1e-3" or "pi/2"."""
    _check_length(text)
    step = _Step(text)
    if step.target is not None or not set(step.reads) <= set(CONSTANTS):
        raise FormulaError(f"{text!r} is not a number.")
    return float(step.run({}))


def _check_length(text: str) -> None:
    if len(text) > LONGEST:
        raise FormulaError(
            f"The formula has {len(text):,} characters and the limit is {LONGEST:,}. "
            "Shorten it, or write it in Python and call viz.draw."
        )


def _check_values(steps: list[_Step], values: dict[str, float]) -> None:
    """Every input has a value, and every value belongs to an input."""
    inputs: dict[str, None] = {}
    defined = set()
    for step in steps:
        inputs |= {name: None for name in step.reads if name not in defined}
        defined.add(step.target)
    missing = [name for name in inputs if name not in values and (name not in CONSTANTS or name in defined)]
    for name in missing:
        if name in defined:
            raise FormulaError(f"{name} is used before its step. Move that step earlier, or add {name}=1.")
        if name in functions():
            raise FormulaError(f"{name} is a function. Type {name}(x), or for a variable add {name}=1.")
        if len(name) > 1 and set(name) <= set(values):
            raise FormulaError(f"No value for {name}. Type {'*'.join(name)} for a product, or add {name}=1.")
    if missing:
        example = " ".join(f"{name}=1" for name in missing)
        raise FormulaError(f"No value for {', '.join(missing)}. After the formula, add for example {example}")
    for name in values:
        if name not in inputs:
            why = "is computed by the formula" if name in defined else "is not in the formula"
            raise FormulaError(f"{name} has a value but {why}. Remove {name}=... or check its spelling.")


class _Step:
    """One `name = expression`, or an expression alone, parsed and checked."""

    def __init__(self, text: str) -> None:
        self.text = text.strip()
        plain = re.sub(f"⁻?[{_RAISED}]+", r"**\g<0>", self.text).translate(_TYPESET)
        tokens = list(_TOKEN.finditer(plain))
        self.target: str | None = None
        if len(tokens) > 1 and tokens[0]["name"] and tokens[1][0] == "=":
            self.target, tokens = tokens[0]["name"], tokens[2:]
        self._check_tokens(tokens)
        # Python sees stand-ins, so that `lambda`, `x₁` and `007` mean what they do on paper.
        self.words = {f"_{i}": token for i, token in enumerate(tokens) if token.lastgroup}
        source = " ".join(f"_{i}" if token.lastgroup else token[0] for i, token in enumerate(tokens))
        try:
            self.nodes = list(self._outside_in(ast.parse(source, mode="eval").body))[::-1]
        except (SyntaxError, RecursionError, MemoryError) as error:
            if not isinstance(error, SyntaxError) or "nested" in error.msg:
                raise FormulaError(
                    "The formula is nested too deeply. Split it up: u = ...; J = ..."
                ) from None
            raise self._error(f"Check that it is complete, and use {_FORMS}.") from None
        words = (self.words[node.id] for node in self.nodes if isinstance(node, ast.Name))
        self.reads: list[str] = [word["name"] for word in words if word["name"]]

    def _error(self, advice: str) -> FormulaError:
        shown = self.text if len(self.text) <= 60 else f"{self.text[:57]}..."
        return FormulaError(f"Cannot read {shown!r}. {advice}")

    def _check_tokens(self, tokens: list[re.Match[str]]) -> None:
        signs = [token[0] for token in tokens if not token.lastgroup]
        for sign in signs:
            if sign not in ("+", "-", "*", "/", "**", "(", ")", ","):
                raise self._error(_INSTEAD.get(sign, f"Instead of {sign!r}, use {_FORMS}."))
        if signs.count("(") != signs.count(")"):
            raise self._error("Give each ( its ), on the same line.")
        for left, right in pairwise(tokens):
            ends, starts = left.lastgroup or left[0] == ")", right.lastgroup or right[0] == "("
            if ends and starts and not (left["name"] and right[0] == "("):
                if left["name"] in functions():
                    raise self._error(f"A function needs brackets: type {left[0]}({right[0]}).")
                raise self._error(f"Type * for a product: {left[0]}*{right[0]}")

    def _outside_in(self, root: ast.expr) -> Iterator[ast.expr]:
        """The tree's nodes, each of an allowed form. A loop, since a long sum is too deep for recursion."""
        stack = [root]
        while stack:
            match node := stack.pop():
                case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                    stack += [left, right]
                case ast.UnaryOp(ast.USub() | ast.UAdd(), operand):
                    stack.append(operand)
                case ast.Call(ast.Name(word), arguments, []):
                    self._check_call(self.words[word]["name"], len(arguments))
                    stack += arguments
                case ast.Name():
                    pass
                case _:
                    raise self._error(f"Put ; between steps and . in decimals, and use {_FORMS}.")
            yield node

    def _check_call(self, name: str, given: int) -> None:
        known = functions()
        if name not in known:
            close = get_close_matches(name.lower(), known, 1, 0.7)
            guess = f"Type {close[0]}(...) if you meant that" if close else f"For a product type {name}*(...)"
            raise self._error(f"{name} is not a known function. {guess}; --help lists the functions.")
        if given != (needed := known[name][1]):
            example = f"{name}({', '.join('xyz'[:needed])})"
            raise self._error(f"{name} takes {needed} argument{'s' * (needed > 1)}: type {example}.")

    def run(self, scope: dict[str, Value]) -> Term:
        """The expression's value. Parts without a variable become floats, so 9**9**9**9 ends at once."""
        known = functions()
        stack: list[Term] = []
        for node in self.nodes:
            match node:
                case ast.Name(word):
                    name = self.words[word]["name"]
                    constant = float(self.words[word][0]) if name is None else CONSTANTS.get(name, np.nan)
                    stack.append(scope.get(name, constant))
                case ast.BinOp(op=op):
                    _apply(*known[_OPERATORS[type(op)]], stack)
                case ast.UnaryOp(ast.USub()):
                    _apply(*known["negative"], stack)
                case ast.Call(ast.Name(word)):
                    _apply(*known[self.words[word]["name"]], stack)
            if isinstance(stack[-1], float) and not np.isfinite(stack[-1]):
                raise self._error(
                    "A constant in it is undefined or beyond 1e308, like 1/0. Use a finite one."
                )
        return stack[0]


def _apply(function: Callable[..., Term], count: int, stack: list[Term]) -> None:
    """Replace the last `count` terms with their result."""
    with np.errstate(all="ignore"):  # the derivation itself points out where a NaN starts
        result = function(*stack[-count:])
    stack[-count:] = [result if isinstance(result, Value) else float(result)]
