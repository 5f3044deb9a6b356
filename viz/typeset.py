"""A SymPy expression in the notation of the cards, with its signs where a textbook would put them."""

from collections.abc import Mapping
from functools import partial, reduce
from typing import Any

import sympy

from .notation import PRODUCT, SIGN, SUM, Formula, call, infix, literal, raised

type Expr = Any
type Symbols = Mapping[Expr, Formula]

LARGEST_DENOMINATOR = 9  # a fraction with a larger one is written as a decimal, if that is exact


def typeset(x: Expr, symbols: Symbols) -> Formula:
    """The formula of an expression, given that of each symbol in it."""
    if x.is_Symbol:
        return symbols[x]
    if x.is_Add:
        return _sum(x, symbols)
    if x.is_Mul or x.is_Pow or x.is_Rational:
        return _product(x, symbols)
    return Formula(str(x))  # such as SymPy's own nan, which agrees with no number


def _is_negative(term: Expr) -> bool:
    return bool(term.as_coeff_Mul()[0].is_negative)


def _sum(x: Expr, symbols: Symbols) -> Formula:
    """Added terms come first, as in 1 − a."""
    terms = [(_is_negative(t), typeset(-t if _is_negative(t) else t, symbols)) for t in x.args]
    terms.sort(
        key=lambda term: (term[0], term[1].text[0].isdigit() and term[1].binding > PRODUCT, term[1].text)
    )
    text = "".join(f" {'+−'[minus]} {term.within(PRODUCT)}" for minus, term in terms)
    return Formula("−" * terms[0][0] + text[3:], SUM)


def _product(x: Expr, symbols: Symbols) -> Formula:
    coefficient, rest = x.as_coeff_Mul()
    if not coefficient.is_Rational:
        return Formula(str(coefficient))
    powers = [list(factor.as_base_exp()) for factor in sympy.Mul.make_args(rest) if factor != 1]
    # A minus in front goes into a difference: a × (1 − a), and not −a × (a − 1).
    differences = [p for p in powers if p[0].is_Add and p[1].is_odd and any(map(_is_negative, p[0].args))]
    if coefficient < 0 and differences:
        turned = min(differences, key=lambda power: power[0].as_coeff_Add()[0])
        coefficient, turned[0] = -coefficient, -turned[0]
    top, bottom = abs(coefficient.p), coefficient.q
    if bottom > LARGEST_DENOMINATOR and float(f"{top / bottom:.4g}") == top / bottom:
        top, bottom = top / bottom, 1
    above, below = ([literal(n)] * (n != 1) for n in (top, bottom))
    factors = [(_is_negative(n), _power(base, -n if _is_negative(n) else n, symbols)) for base, n in powers]
    for divides, factor in sorted(factors, key=lambda factor: (factor[1].binding == SUM, factor[1].text)):
        (below if divides else above).append(factor)
    times = partial(infix, "multiply")
    formula = reduce(times, above or [literal(1)])
    formula = infix("divide", formula, reduce(times, below)) if below else formula
    return Formula(f"−{formula.within(PRODUCT)}", SIGN) if coefficient < 0 else formula


def _power(base: Expr, exponent: Expr, symbols: Symbols) -> Formula:
    formula = typeset(base, symbols)
    if exponent == sympy.S.Half:
        return call("sqrt", [formula])
    return formula if exponent == 1 else raised(formula, typeset(exponent, symbols))
