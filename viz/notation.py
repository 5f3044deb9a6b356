"""How an operation is written in a formula. One that is not listed here is written `name(inputs)`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from autograd_lite import Op
from autograd_lite.extend import join_key

from .numerals import inline

LOGIC, COMPARISON, SUM, SIGN, PRODUCT, POWER, ATOM = range(7)  # from the loosest binding to the tightest
MOST_ARGUMENTS = 5

_INFIX = {
    "add": ("+", SUM),
    "subtract": ("−", SUM),
    "multiply": ("×", PRODUCT),
    "divide": ("/", PRODUCT),
    "matmul": ("@", PRODUCT),
    "less": ("<", COMPARISON),
    "less_equal": ("≤", COMPARISON),
    "greater": (">", COMPARISON),
    "greater_equal": ("≥", COMPARISON),
    "equal": ("=", COMPARISON),
    "not_equal": ("≠", COMPARISON),
    "bitwise_and": ("and", LOGIC),
    "bitwise_or": ("or", LOGIC),
}
_SIGNS = {name: sign for name, (sign, _) in _INFIX.items()}
_SIGNS |= {"negative": "−", "power": "^", "transpose": "T", "index": "[ ]", "absolute": "abs"}
_RAISED = str.maketrans("0123456789−", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻")


class Formula(NamedTuple):
    """Some mathematics as text, and how tightly it holds together."""

    text: str
    binding: int = ATOM

    def within(self, binding: int) -> str:
        """The text, in brackets if it binds more loosely than its place asks."""
        return self.text if self.binding >= binding else f"({self.text})"


def literal(x: Any) -> Formula:
    """A number, an array or a setting that has no name."""
    if isinstance(x, (int, float, complex, np.number, np.bool_, np.ndarray)):
        text = inline(x) or f"array{np.shape(x)}"
    else:
        text = getattr(x, "__name__", None) or str(x)
    return Formula(text, SIGN if text.startswith("−") else ATOM)


def sign_of(op: Op) -> str:
    """What stands in an operation's circle."""
    return _SIGNS.get(op.name, op.name) if op.is_built_in else op.name


def call(name: str, inputs: Sequence[Any]) -> Formula:
    """`name(inputs)`, with the middle of a long list left out."""
    texts = [(x if isinstance(x, Formula) else literal(x)).text for x in inputs]
    if len(texts) > MOST_ARGUMENTS:
        texts[2:-1] = ["…"]
    return Formula(f"{name}({', '.join(texts)})")


def write(op: Op, inputs: Sequence[Any], values: Sequence[Any]) -> Formula:
    """`op` applied to `inputs`, each a Formula or a bare number or setting, which stand for `values`."""
    if not op.is_built_in:  # a user's operation may share a name with ours, and mean something else
        return call(op.name, inputs)
    terms = [x if isinstance(x, Formula) else literal(x) for x in inputs]
    first = terms[0]
    if op.name in _INFIX:
        return infix(op.name, *terms)
    match op.name:
        case "negative":
            return Formula(f"−{first.within(PRODUCT)}", SIGN)
        case "invert" | "logical_not":
            return Formula(f"not {first.within(COMPARISON)}", LOGIC)
        case "power":
            return raised(*terms)
        case "linear":
            product = infix("matmul", first, Formula(f"{terms[1].within(ATOM)}ᵀ", POWER))
            return product if values[2] is None else infix("add", product, terms[2])
        case "absolute":
            return Formula(f"|{first.text}|")
        case "keep":
            return infix("multiply", first, indicator(terms[1]))
        case "transpose" if values[1] == (1, 0):
            return Formula(f"{first.within(ATOM)}ᵀ", POWER)
        case "index":
            return Formula(first.within(ATOM) + _key(values[1], terms[2:]))
        case "scatter" | "assign":
            shown = terms[:1] if op.name == "scatter" else terms[:2]
            return call(op.name, [*shown, f"at {_key(values[2], terms[3:])}"])
        case "concatenate":
            return call(op.name, terms[2:])
    if op.family == "reduces" or op.name in ("softmax", "log_softmax"):
        axes = values[1]
        if len(axes) == np.ndim(values[0]) or (op.family != "reduces" and axes == (np.ndim(values[0]) - 1,)):
            return call(op.name, [first])
        return call(op.name, [first, f"axis={axes[0] if len(axes) == 1 else axes}"])
    return call(op.name, terms)


def infix(name: str, left: Formula, right: Formula) -> Formula:
    """Two formulas with an operator between them."""
    sign, binding = _INFIX[name]
    before = left.text if left.binding == SIGN else left.within(binding)
    after = right.within(ATOM if right.text.startswith("−") else binding + 1)
    return Formula(f"{before} {sign} {after}", binding)


def raised(base: Formula, exponent: Formula) -> Formula:
    """A power, with a whole exponent in small digits."""
    whole = exponent.text.removeprefix("−").isdecimal()
    above = exponent.text.translate(_RAISED) if whole else f"^{exponent.within(ATOM)}"
    return Formula(base.within(ATOM) + above, POWER)


def indicator(condition: Formula) -> Formula:
    """1 where the condition holds, and 0 elsewhere."""
    return Formula(f"[{condition.text}]")


def _key(pattern: tuple[Any, ...], arrays: list[Formula]) -> str:
    parts = []
    for part in join_key(pattern, tuple(array.text for array in arrays)):
        if isinstance(part, slice):
            ends = ("" if end is None else str(end) for end in (part.start, part.stop, part.step))
            part = ":".join(ends).removesuffix(":")
        parts.append("..." if part is Ellipsis else str(part))
    return f"[{', '.join(parts)}]"
