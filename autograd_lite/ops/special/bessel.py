"""Bessel functions. The slope of each is made of its neighbours in order, so it can be taken again."""

import math

import numpy as np

from ...core.op import Array, Op
from ..elementwise import keep, sgn
from .defining import missing, polynomial, special

_SERIES = tuple(1 / (2 * 4**k * math.factorial(k) * math.factorial(k + 1)) for k in range(9))


def _of_any_order(name: str, below: float, above: float, scaling: int = 0) -> Op:
    """f(v, x), whose slope is below f(v - 1, x) + above f(v + 1, x). It has a factor exp(scaling |x|)."""

    def rule(g: Array, out: Array, v: Array, x: Array) -> Array:
        slope = below * op(v - 1, x) + above * op(v + 1, x)
        return g * (slope + scaling * sgn(x) * out if scaling else slope)

    op = special(name, missing(f"{name}(v, x)", "v"), rule)
    return op


_of_any_order("jv", 0.5, -0.5)  # jn is another name for it
_of_any_order("jve", 0.5, -0.5)
_of_any_order("yve", 0.5, -0.5)
_of_any_order("iv", 0.5, 0.5)
_of_any_order("ive", 0.5, 0.5, scaling=-1)
yv = _of_any_order("yv", 0.5, -0.5)
kv = _of_any_order("kv", -0.5, -0.5)
_of_any_order("kve", -0.5, -0.5, scaling=1)

# These two cut their order down to a whole number.
special(
    "yn",
    missing("yn(n, x)", "n"),
    lambda g, out, n, x: g * (yv(np.trunc(n) - 1, x) - yv(np.trunc(n) + 1, x)) / 2,
)
special(
    "kn",
    missing("kn(n, x)", "n"),
    lambda g, out, n, x: -g * (kv(np.trunc(n) - 1, x) + kv(np.trunc(n) + 1, x)) / 2,
)


def _over_x(out: Array, x: Array, sign: int, is_scaled: bool = False) -> Array:
    """j1(x) / x for a sign of -1, and i1(x) / x for +1. Near 0 that is 0 / 0, so use its series."""
    near = abs(x) < 1
    series = polynomial(sign * keep(x, near) ** 2, _SERIES)
    return np.where(near, series * np.exp(-abs(x)) if is_scaled else series, out / np.where(near, 1, x))


# Orders 0 and 1 have ufuncs of their own, which are many times faster, so their rules stay among them.
j0: Op = special("j0", lambda g, out, x: -g * j1(x))
j1: Op = special("j1", lambda g, out, x: g * (j0(x) - _over_x(out, x, -1)))
y0: Op = special("y0", lambda g, out, x: -g * y1(x))
y1: Op = special("y1", lambda g, out, x: g * (y0(x) - out / x))
i0: Op = special("i0", lambda g, out, x: g * i1(x))
i1: Op = special("i1", lambda g, out, x: g * (i0(x) - _over_x(out, x, 1)))
k0: Op = special("k0", lambda g, out, x: -g * k1(x))
k1: Op = special("k1", lambda g, out, x: -g * (k0(x) + out / x))
i0e: Op = special("i0e", lambda g, out, x: g * (i1e(x) - sgn(x) * out))
i1e: Op = special("i1e", lambda g, out, x: g * (i0e(x) - _over_x(out, x, 1, is_scaled=True) - sgn(x) * out))
k0e: Op = special("k0e", lambda g, out, x: g * (out - k1e(x)))
k1e: Op = special("k1e", lambda g, out, x: g * (out - k0e(x) - out / x))
