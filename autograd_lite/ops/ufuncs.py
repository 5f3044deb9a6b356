"""The rest of NumPy's functions on one entry at a time. The common ones are in elementwise.py."""

import math
import operator
from typing import Any

import numpy as np

from ..core.op import NUMPY, Array, Operand, Rule, as_array, define
from ..core.rules import ufunc
from .activations import as_floats, as_inexact, sigmoid_op
from .complexes import from_parts
from .constants import deprecated
from .elementwise import absolute, astype, keep, over_length, power, sgn, turning
from .operands import as_operand, implements

LN2, LN10 = math.log(2), math.log(10)


def in_floats(rule: Rule) -> Rule:
    """`rule`, fed inputs in the dtype of the result: minus a uint8 wraps round, and its log is a float16."""

    def converted(g: Array, out: Array, *inputs: Array) -> Array:
        return rule(
            g,
            out,
            *[x if getattr(x, "dtype", out.dtype) == out.dtype else astype(x, out.dtype) for x in inputs],
        )

    return converted


def _arctan_rule(g: Array, out: Array, x: Array) -> Array:
    far = abs(x) > 2 / math.sqrt(np.finfo(out.dtype).eps)  # x² swamps the 1, and may overflow
    return g * np.where(far, (1 / np.where(far, x, 1)) ** 2, 1 / (1 + x**2))


ufunc(np.square, lambda g, out, x: g * (2 * x))
ufunc(np.reciprocal, lambda g, out, x: -g * out**2)
ufunc(np.cbrt, lambda g, out, x: g / (3 * out**2))
ufunc(np.exp2, lambda g, out, x: g * (LN2 * out))
ufunc(np.expm1, lambda g, out, x: g * np.exp(x))
ufunc(np.log2, lambda g, out, x: g / (LN2 * x))
ufunc(np.log10, lambda g, out, x: g / LN10 / x)
ufunc(np.sin, lambda g, out, x: g * np.cos(x))
ufunc(np.cos, lambda g, out, x: -g * np.sin(x))
ufunc(np.tan, lambda g, out, x: g * (1 + out**2))
ufunc(np.arcsin, lambda g, out, x: g / np.sqrt((1 - x) * (1 + x)))
ufunc(np.arccos, lambda g, out, x: -g / np.sqrt((1 - x) * (1 + x)))
ufunc(np.arctan, _arctan_rule)
ufunc(np.sinh, lambda g, out, x: g * np.cosh(x))
ufunc(np.cosh, lambda g, out, x: g * np.sinh(x))
ufunc(np.arcsinh, lambda g, out, x: g / (np.sqrt(1 + x * x) if x.dtype.kind == "c" else np.hypot(x, 1)))
ufunc(np.arccosh, lambda g, out, x: g / (np.sqrt(x - 1) * np.sqrt(x + 1)))
ufunc(np.arctanh, lambda g, out, x: g / ((1 - x) * (1 + x)))
NUMPY[np.radians] = ufunc(np.deg2rad, lambda g, out, x: g * (math.pi / 180))
NUMPY[np.degrees] = ufunc(np.rad2deg, lambda g, out, x: g * (180 / math.pi))
ufunc(np.ldexp, lambda g, out, x, n: np.ldexp(g, n), None)
ufunc(
    np.arctan2,
    in_floats(lambda g, out, y, x: g * (x / np.hypot(x, y) / np.hypot(x, y))),
    in_floats(lambda g, out, y, x: -g * (y / np.hypot(x, y) / np.hypot(x, y))),
)
implements(np.fabs)(lambda x: absolute(astype(x, np.promote_types(x.real.dtype, np.float16))))
implements(np.float_power)(lambda x, p: power(astype(x, np.result_type(x, np.float64)), p))


# Lengths


ufunc(np.hypot, lambda g, out, a, b: g * over_length(a, out), lambda g, out, a, b: g * over_length(b, out))
# The square root of a sum of squares.
root = define("root", np.sqrt, lambda g, out, x: g * over_length(0.5, out), family="elementwise")


# Choices, soft and hard


def _lead(a: Array, b: Array) -> Array:
    """`a - b`, where equal infinities tie."""
    return keep(a - b, np.logical_not(np.isinf(a) & (a == b)))


ufunc(
    np.logaddexp,
    lambda g, out, a, b: g * sigmoid_op(_lead(a, b)),
    lambda g, out, a, b: g * sigmoid_op(_lead(b, a)),
)
ufunc(
    np.logaddexp2,
    lambda g, out, a, b: g * sigmoid_op(LN2 * _lead(a, b)),
    lambda g, out, a, b: g * sigmoid_op(LN2 * _lead(b, a)),
)


def _unless_nan(a: Array, b: Array) -> Array:
    return np.where(np.isnan(a), b, a)


implements(np.fmax)(lambda a, b: np.maximum(_unless_nan(a, b), _unless_nan(b, a)))
implements(np.fmin)(lambda a, b: np.minimum(_unless_nan(a, b), _unless_nan(b, a)))


@implements(np.clip, "clip")  # the name is that of the ufunc behind ndarray.clip
def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Array:
    if (a_min is not None or a_max is not None) and (min is not None or max is not None):
        raise ValueError("clip takes its bounds as a_min and a_max, or as min and max, but not both.")
    a = np.copy(as_array(a)) if all(x is None for x in (a_min, a_max, min, max)) else as_array(a)
    low, high = (min, max) if a_min is None and a_max is None else (a_min, a_max)
    if low is not None and high is not None:
        low, high = as_operand(low), as_operand(high)
        pinned = low == high  # the result does not depend on `a`, which must take no share of a tie
        if np.result_type(a, high).kind == "f" and (isinstance(pinned, Operand) or np.any(pinned)):
            a = np.where(pinned & (a == high), high, a)
    for bound, limit in ((low, np.maximum), (high, np.minimum)):
        if type(bound) is int and a.dtype.kind in "iu":  # it may lie beyond what the dtype holds
            info = np.iinfo(a.dtype)
            bound = info.min if bound < info.min and limit is np.maximum else bound
            bound = info.max if bound > info.max and limit is np.minimum else bound
        a = a if bound is None else limit(a, as_operand(bound))
    return a


@implements(np.select)
def _select(condlist: Any, choicelist: Any, default: Any = 0) -> Array:
    if len(condlist) != len(choicelist):
        raise ValueError(f"select got {len(condlist)} conditions for {len(choicelist)} choices.")
    choices = [as_operand(choice) for choice in (*choicelist, default)]
    result = astype(as_array(choices.pop()), np.result_type(*choices, as_operand(default)))
    for condition, choice in reversed(list(zip(condlist, choices))):
        result = np.where(as_array(condition), choice, result)
    return result


@implements(np.nan_to_num)
def _nan_to_num(x: Array, *, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Array:
    if x.dtype.kind == "c":
        return from_parts(*[_nan_to_num(y, nan=nan, posinf=posinf, neginf=neginf) for y in (x.real, x.imag)])
    if x.dtype.kind != "f":
        return x.copy()
    most = np.finfo(x.dtype).max
    result = np.where(x == np.inf, most if posinf is None else posinf, x)
    result = np.where(x == -np.inf, -most if neginf is None else neginf, result)
    return astype(np.where(np.isnan(x), nan, result), x.dtype)


@implements(np.sinc)
def _sinc(x: Array) -> Array:
    angle = math.pi * as_inexact(x)
    near = abs(angle) < 1  # here the derivatives of sin(y) / y cancel to noise, so use its series
    square, far = keep(angle, near) ** 2, np.where(near, 1, angle)
    series: Array = 1
    for n in range(20, 0, -2):
        series = 1 - square * series / (n * (n + 1))
    return np.where(near, series, np.sin(far) / far)


# Steps. Their slope is 0, and their results stay in the graph, so that later code still has a Tensor.


def _flat(g: Array, out: Array, *inputs: Array) -> Array:
    return keep(g, np.False_)


def _sign_rule(g: Array, out: Array, x: Array) -> Array:
    return turning(g, out, abs(x) + (x == 0)) if x.dtype.kind == "c" else _flat(g, out)


ufunc(np.sign, _sign_rule)
for _step in (np.floor, np.ceil, np.trunc, np.rint):
    ufunc(_step, _flat)
floor_divide = ufunc(np.floor_divide, _flat, _flat, forward=operator.floordiv)
remainder = ufunc(
    np.remainder, lambda g, out, a, b: g, lambda g, out, a, b: -g * (a // b), forward=operator.mod
)
ufunc(np.fmod, lambda g, out, a, b: g, lambda g, out, a, b: -g * np.rint((a - out) / b))
ufunc(np.heaviside, _flat, lambda g, out, x, middle: keep(g, x == 0))
ufunc(np.copysign, in_floats(lambda g, out, a, b: g * (sgn(a) * np.copysign(np.ones_like(out), b))), _flat)
ufunc(np.nextafter, lambda g, out, a, b: g, _flat)
rounded = define("round", np.round, _flat, family="elementwise")
implements(np.divmod)(lambda a, b: (floor_divide(a, b), remainder(a, b)))
implements(np.modf)(lambda x: (keep(as_floats(x) - np.trunc(x), ~np.isinf(x)), np.trunc(as_floats(x))))


@implements(np.fix)
def _fix(x: Array) -> Array:
    deprecated("numpy.fix is deprecated. Use numpy.trunc instead.")
    return np.trunc(x)


@implements(np.round, np.around)
def _round(a: Operand, decimals: int = 0) -> Array:
    return rounded(a, operator.index(decimals))
