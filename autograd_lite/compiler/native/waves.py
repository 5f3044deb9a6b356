"""`sin` and `cos` of float64 as plain arithmetic. NumPy takes them one entry at a time, ten times as slowly.

The angle is brought into a small range, and a Taylor series is summed there. The error is about one unit in
the last place, as NumPy's is.
"""

import math
from collections.abc import Iterable
from decimal import Decimal
from fractions import Fraction
from functools import partial

from .arithmetic import apply, where
from .assembly import Assembly, Vector
from .types import INT

_HALF_PI = Fraction(Decimal("1.570796326794896619231321691639751442098584699687552910487472296"))
_FAR = 2.0**30  # beyond it, three parts of pi are too few


def _parts(number: Fraction, count: int) -> list[float]:
    """Floats that add up to `number`, each holding what the earlier ones could not."""
    parts: list[float] = []
    for _ in range(count):
        parts.append(float(number - sum(map(Fraction, parts))))
    return parts


def _fma(code: Assembly, a: Vector, b: Vector | float, c: Vector | float) -> Vector:
    """a * b + c, rounded once."""
    return code.intrinsic("fma", a, *[x if isinstance(x, Vector) else a.like(x) for x in (b, c)])


def _series(code: Assembly, x: Vector, coefficients: Iterable[float]) -> Vector:
    *lower, highest = coefficients
    total = x.like(highest)
    for coefficient in reversed(lower):
        total = _fma(code, total, x, coefficient)
    return total


def _quarter_turns(code: Assembly, x: Vector) -> tuple[Vector, Vector]:
    """As a float, and in the low bits of an integer. Adding a large number rounds away the fraction."""
    rounded = _fma(code, x, float(1 / _HALF_PI), 1.5 * 2.0**52)
    bits = code.vector(INT, x.lanes, f"bitcast {rounded} to <{x.lanes} x i64>")
    return apply(code, "subtract", rounded, x.like(1.5 * 2.0**52)), bits


def wave(name: str, code: Assembly, x: Vector) -> Vector:
    """x is k quarter turns and a rest r, so the answer is ± sin r or ± cos r. Both use the same steps."""
    do, (high, middle, low) = partial(apply, code), _parts(_HALF_PI, 3)
    k, quarters = _quarter_turns(code, x)
    exact = _fma(code, k, -high, x)
    r = do("subtract", exact, product := do("multiply", k, x.like(middle)))
    lost = do("subtract", do("subtract", exact, r), product)  # what rounding has taken from r
    lost = _fma(code, k, -low, do("add", lost, _fma(code, k, -middle, product)))
    square = do("square", r)
    odd, even = (
        _series(code, square, ((-1) ** (n // 2) / math.factorial(n) for n in range(first, 19, 2)))
        for first in (3, 2)
    )
    sine = do("add", r, _fma(code, do("multiply", square, r), odd, lost))
    cosine = do("add", x.like(1), _fma(code, square, even, do("negative", do("multiply", r, lost))))
    quarters = do("add", quarters, quarters.like(name == "cos"))
    is_odd, is_opposite = (
        do("not_equal", do("bitwise_and", quarters, quarters.like(bit)), quarters.like(0)) for bit in (1, 2)
    )
    result = where(code, is_odd, cosine, where(code, do("equal", x, x.like(0)), x, sine))
    result = where(code, is_opposite, do("negative", result), result)
    is_far = do("greater", do("absolute", x), x.like(_FAR))
    return code.if_any(is_far, lambda: where(code, is_far, code.intrinsic(name, x), result), result)
