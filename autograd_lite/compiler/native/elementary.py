"""`exp`, `log`, `sin` and `cos` as plain arithmetic, so that they fuse with what is around them.

Each brings its argument into a small range, and sums a Taylor series there. The error is about one unit in
the last place, as NumPy's is.
"""

import math
from collections.abc import Iterable
from decimal import Decimal
from fractions import Fraction
from functools import partial

import numpy as np

from .arithmetic import Recipe, apply, where
from .assembly import Assembly, Vector

_LOG_2 = Fraction(Decimal("0.693147180559945309417232121458176568075500134360255254120680009"))
_HALF_PI = Fraction(Decimal("1.570796326794896619231321691639751442098584699687552910487472296"))
_FAR = 2.0**30  # beyond it, three parts of pi are too few


def _parts(number: Fraction, like: Vector, count: int) -> list[float]:
    """Floats that add up to `number`, each holding what the earlier ones could not."""
    parts: list[float] = []
    for _ in range(count):
        parts.append(float(like.dtype.type(number - sum(map(Fraction, parts)))))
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


def _as_bits(code: Assembly, x: Vector) -> Vector:
    """The same bits as an integer, or of an integer as a float."""
    other = Vector("", np.dtype(f"{'i' if x.dtype.kind == 'f' else 'f'}{x.dtype.itemsize}"), x.lanes)
    return other._replace(name=code.emit(f"bitcast {x} to {other.type}"))


def _shifted(code: Assembly, instruction: str, x: Vector, places: int) -> Vector:
    return code.vector(x.dtype, x.lanes, f"{instruction} {x}, {x.like(places).name}")


def _nearest(code: Assembly, x: Vector, unit: Fraction) -> tuple[Vector, Vector]:
    """round(x / unit), as a float and as an integer. Adding a large number rounds away the fraction."""
    large = x.like(1.5 * 2.0 ** np.finfo(x.dtype).nmant)
    rounded = _fma(code, x, float(1 / unit), large)
    count = apply(code, "subtract", _as_bits(code, rounded), _as_bits(code, large))
    return apply(code, "subtract", rounded, large), count


def _exp(code: Assembly, x: Vector) -> Vector:
    """2^k e^r, where r is at most half of log 2."""
    info = np.finfo(x.dtype)
    limit = 1.3 * info.maxexp * math.log(2)  # well into overflow, and underflow
    x = where(code, apply(code, "greater", x, x.like(limit)), x.like(limit), x)
    x = where(code, apply(code, "less", x, x.like(-limit)), x.like(-limit), x)
    k, count = _nearest(code, x, _LOG_2)
    for part in _parts(_LOG_2, x, 2):
        x = _fma(code, k, -part, x)
    result = _series(code, x, (1 / math.factorial(n) for n in range(14 if info.bits == 64 else 8)))
    half = _shifted(code, "ashr", count, 1)
    for power in (half, apply(code, "subtract", count, half)):  # 2^k itself may be out of range
        exponent = apply(code, "add", power, power.like(info.maxexp - 1))
        result = apply(code, "multiply", result, _as_bits(code, _shifted(code, "shl", exponent, info.nmant)))
    return result


def _log(code: Assembly, x: Vector) -> Vector:
    """k log 2 + log(1 + f), where 1 + f is within a factor √2 of 1, and its log is 2 atanh(f / (2 + f))."""
    info, do = np.finfo(x.dtype), partial(apply, code)
    is_subnormal = do("less", x, x.like(float(info.tiny)))
    bits = _as_bits(code, where(code, is_subnormal, do("multiply", x, x.like(2.0**64)), x))
    count = _shifted(code, "ashr", do("subtract", bits, _as_bits(code, x.like(0.5**0.5))), info.nmant)
    f = do(
        "subtract", _as_bits(code, do("subtract", bits, _shifted(code, "shl", count, info.nmant))), x.like(1)
    )
    k = code.vector(x.dtype, x.lanes, f"sitofp {count} to {x.type}")
    k = where(code, is_subnormal, do("subtract", k, x.like(64)), k)
    s = do("divide", f, do("add", f, x.like(2)))
    square = do("square", s)
    rest = _series(code, square, (2 / (2 * n + 3) for n in range(10 if info.bits == 64 else 5)))
    # 2s is f - sf, so the largest term, f, is exact.
    high, low = _parts(_LOG_2, x, 2)
    small = _fma(code, s, _fma(code, square, rest, do("negative", f)), do("multiply", k, x.like(low)))
    result = _fma(code, k, high, do("add", f, small))
    result = where(code, do("less", x, x.like(math.inf)), result, x)
    at_the_edge = where(code, do("equal", x, x.like(0)), x.like(-math.inf), x.like(math.nan))
    return where(code, do("greater", x, x.like(0)), result, at_the_edge)


def _wave(name: str, code: Assembly, x: Vector) -> Vector:
    """x is k quarter turns and a rest r, so the answer is ± sin r or ± cos r. Both use the same steps."""
    do, (high, middle, low) = partial(apply, code), _parts(_HALF_PI, x, 3)
    k, quarters = _nearest(code, x, _HALF_PI)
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


# By name and type. Each needs a processor that multiplies and adds with one rounding.
RECIPES: dict[tuple[str, str], Recipe] = {
    **{("exp", char): _exp for char in "fd"},
    **{("log", char): _log for char in "fd"},
    **{(name, "d"): partial(_wave, name) for name in ("sin", "cos")},
}
