"""Operations on one entry at a time, beyond the arithmetic of core/rules.py."""

import operator
from typing import Any

import numpy as np

from ..core.op import Array, Op, Operand, as_array, define
from ..core.rules import cast, conj, converted, real, ufunc
from .complexes import from_parts, imag
from .operands import as_operand, implements


def _absolute_rule(g: Array, out: Array, x: Array) -> Array:
    if x.dtype.kind != "c":
        return g * sgn(x)
    # Part by part, since a complex division overflows where `out` is denormal.
    return from_parts(g * over_length(real(x), out), -g * over_length(imag(x), out))


absolute = ufunc(np.absolute, _absolute_rule)
log1p = ufunc(np.log1p, lambda g, out, x: g / (1 + x))
sqrt = ufunc(np.sqrt, lambda g, out, x: g / (2 * out))
tanh = ufunc(np.tanh, lambda g, out, x: g * tanh_slope(x))


def _tanh_slope(x: Array) -> Array:
    """1 - tanh(x)², which written so would round to 0 for large x. `cosh` is slow on most processors."""
    if x.dtype.kind == "c":  # a complex infinity would turn into NaN, so take the side where exp shrinks
        small = np.exp(np.where(x.real > 0, -x, x))
        return np.square(2 * small / (1 + small * small))
    grown = np.exp(x)
    return np.square(2 / (grown + 1 / grown))


tanh_slope: Op = define(
    "tanh_slope",
    _tanh_slope,
    lambda g, out, x: g * (-2 * out * tanh(x)),
    family="elementwise",
    composite=True,
)


def turning(g: Array, direction: Array, length: Array) -> Array:
    """The rule of `z / abs(z)`, which changes only as `z` moves at a right angle to that direction."""
    return 1j * (imag(g * direction) / length) * conj(direction)


# The slope of abs. Its own slope at the kink is NaN: a 0 there would give abs(x) ** 2 no curvature.
sgn: Op = define(
    "sgn",
    np.sign,
    lambda g, out, x: turning(g, out, abs(x)) if x.dtype.kind == "c" else g * (0 / out),
    family="elementwise",
)


def over_length(x: Array, length: Array) -> Array:
    """`x / length`. Where the length is 0, it is 0 with a slope of NaN, as for abs."""
    tip = length == 0
    return np.where(tip, sgn(length), x / np.where(tip, 1, length))


def _power_base(g: Array, out: Array, x: Array, p: Array) -> Array:
    if type(p) in (int, float, complex):  # a fixed exponent, so this is no branch on a value
        return g * 0 if p == 0 else g * (2 * x) if p == 2 else g * (p * x ** (p - 1))
    flat = p == 0  # x**0 is flat, not 0 times a power that may overflow
    if getattr(p, "requires_grad", False):  # but that power is the slope of this rule in p
        flat = flat & (x == 0)
    return g * (p * x ** np.where(flat, 0, p - 1.0))


def _power_exponent(g: Array, out: Array, x: Array, p: Array) -> Array:
    one = 1 + 0j if out.dtype.kind == "c" else 1.0  # a negative base has only a complex log
    return g * (out * np.log(np.where(x == 0, 1.0, x * one)))  # 0**p is flat in p


power = ufunc(np.power, _power_base, _power_exponent, forward=operator.pow)


def _keep(x: Array, mask: Array) -> Array:
    if type(x) is np.ndarray and x.size > 256 and x.dtype.kind == "f" and x.itemsize <= 8:
        return (x.view(f"i{x.itemsize}") * mask).view(x.dtype)  # no branches: several times faster
    if type(mask) is np.bool_ and type(x) is np.float64:
        return x if mask else np.float64(0)
    return np.where(mask, x, 0)


# `x` where the mask holds and 0 elsewhere. Unlike `x * mask`, it also drops NaN and infinity.
keep: Op = define("keep", _keep, lambda g, out, x, mask: keep(g, mask), None, family="selects")
where = define(
    "where",
    np.where,
    None,
    lambda g, out, condition, a, b: keep(g, condition),
    lambda g, out, condition, a, b: keep(g, ~condition),
    family="selects",
)


@implements(np.where)
def _where(condition: Any, *branches: Any) -> Array:
    if not branches:
        return np.nonzero(condition)
    condition = as_array(condition)
    return where(condition if condition.dtype == bool else condition != 0, *map(as_operand, branches))


def _share(g: Array, loses: Array, ties: Array) -> Array:
    """The winner of a comparison takes the gradient, and a tie shares it evenly."""
    return keep(np.where(ties, g / 2, g), np.logical_not(loses))


maximum = ufunc(
    np.maximum, lambda g, out, a, b: _share(g, a < b, a == b), lambda g, out, a, b: _share(g, b < a, a == b)
)
minimum = ufunc(
    np.minimum, lambda g, out, a, b: _share(g, a > b, a == b), lambda g, out, a, b: _share(g, b > a, a == b)
)


def _lay_out(x: Array, order: str) -> Array:
    """Nobody writes to a Tensor's array, so a copy is needed only for the layout, which decides on views."""
    if type(x) is not np.ndarray or (x.flags.c_contiguous and order != "F"):
        return x
    return x if x.flags.f_contiguous and order != "C" else x.copy(order)  # type: ignore[arg-type]


lay_out = define("copy", _lay_out, lambda g, out, x, order: g, family="moves")


def astype(x: Array, dtype: Any, *, copy: bool = True, casting: Any = "unsafe") -> Array:
    dtype = np.dtype(dtype)
    as_operand(np.empty(0, dtype))  # refuses text
    if casting != "unsafe" and not np.can_cast(x.dtype, dtype, casting):
        raise TypeError(f"Cannot turn {x.dtype} into {dtype} with casting={casting!r}.")
    return converted(x, dtype)


implements(np.astype)(lambda x, dtype, *, copy=True: x.astype(dtype, copy=copy))


@implements(np.copy)
def _as_new_array(a: Array, order: str = "K", subok: bool = False) -> Array:
    return cast(a, a.dtype) if a._is_scalar() else a.copy(order)


@implements(np.positive)
def copy(a: Array) -> Array:
    return a.copy("K") if isinstance(a, Operand) else np.copy(a)
