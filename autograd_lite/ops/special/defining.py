"""How one of SciPy's ufuncs becomes an operation, and what the rules of several families share."""

from collections.abc import Sequence
from functools import cache
from typing import NoReturn

lazy import scipy.special

from ...core.op import NUMPY, Array, Op, Rule, define
from ..ufuncs import in_floats


@cache
def bare(name: str) -> Op:
    """The ufunc itself as an operation, which `jit` can call without going through Python."""
    # The public name may be a wrapper: always for zeta, and for most others if SCIPY_ARRAY_API is set.
    return Op(name, getattr(scipy.special._ufuncs, name), family="elementwise")


def _on_numpy_floats(name: str, rule: Rule) -> Rule:
    """`rule`, fed no Python numbers, which would raise at 1 / 0 and widen float32 through a ufunc."""

    def converted(g: Array, out: Array, *xs: Array) -> Array:
        if out.dtype.kind == "c":
            raise TypeError(
                f"scipy.special.{name} is differentiated only for real numbers, and here it gave "
                f"{out.dtype}. Pass real numbers, or give the function a rule with al.primitive."
            )
        return rule(g, out, *[out.dtype.type(x) if type(x) in (int, float) else x for x in xs])

    return converted


def special(name: str, *rules: Rule) -> Op:
    """Define what the SciPy ufunc of this name does to a Tensor."""
    NUMPY[name] = op = define(
        name.lstrip("_"),
        lambda *xs: bare(name)(*xs),
        *[in_floats(_on_numpy_floats(name, rule)) for rule in rules],
        family="elementwise",
        composite=True,
    )
    return op


def missing(call: str, argument: str) -> Rule:
    """In place of a rule that we lack. The walk calls it only if that gradient is needed."""

    def refuse(*_: Array) -> NoReturn:
        raise TypeError(
            f"autograd-lite has no derivative of scipy.special.{call} with respect to {argument}. If "
            f"{argument} is meant to stay fixed, pass a plain number or {argument}.detach(). Otherwise give "
            "the function a rule with al.primitive."
        )

    return refuse


def polynomial(x: Array, coefficients: Sequence[float]) -> Array:
    """c[0] + c[1] x + c[2] x² + ..., for a series that stands in where a formula cancels to noise."""
    result: Array = coefficients[-1]
    for coefficient in reversed(coefficients[:-1]):
        result = coefficient + x * result
    return result
