"""`exp`, `log`, `tanh` and sines as plain arithmetic. On most processors NumPy takes one entry at a time.

Each brings its argument into a small range, and sums a Taylor series there. The error is one or two units in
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
    """By Estrin's scheme, which adds neighbours in pairs, so that few steps have to wait for each other."""
    terms = list(map(x.like, coefficients))
    while len(terms) > 1:
        pairs = [_fma(code, high, x, low) for low, high in zip(terms[::2], terms[1::2])]
        terms, x = pairs + terms[2 * len(pairs) :], apply(code, "square", x)
    return terms[0]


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


def _exp_parts(code: Assembly, x: Vector) -> tuple[Vector, Vector, Vector]:
    """k, r and (e^r - 1) / r - 1, where x = k log 2 + r."""
    k, count = _nearest(code, x, _LOG_2)
    for part in _parts(_LOG_2, x, 2):
        x = _fma(code, k, -part, x)
    terms = (1 / math.factorial(n) for n in range(2, 14 if x.dtype.itemsize == 8 else 9))
    return count, x, apply(code, "multiply", x, _series(code, x, terms))


def _power_of_two(code: Assembly, k: Vector) -> Vector:
    info = np.finfo(f"f{k.dtype.itemsize}")
    return _as_bits(code, _shifted(code, "shl", apply(code, "add", k, k.like(info.maxexp - 1)), info.nmant))


def _limited(code: Assembly, x: Vector, beyond: str, limit: float) -> Vector:
    return where(code, apply(code, beyond, x, x.like(limit)), x.like(limit), x)


def _exp(code: Assembly, x: Vector) -> Vector:
    limit = 1.3 * np.finfo(x.dtype).maxexp * math.log(2)  # well into overflow, and underflow
    k, r, rest = _exp_parts(code, _limited(code, _limited(code, x, "greater", limit), "less", -limit))
    result, half = apply(code, "add", _fma(code, r, rest, r), x.like(1)), _shifted(code, "lshr", k, 1)
    for power in (half, apply(code, "subtract", k, half)):  # 2^k itself may be out of range
        result = apply(code, "multiply", result, _power_of_two(code, power))
    return result


def _tanh(code: Assembly, x: Vector) -> Vector:
    """m / (m + 2), where m = e^2x - 1 is found without cancelling."""
    do = partial(apply, code)
    size = _limited(code, do("absolute", x), "greater", 20)
    k, r, rest = _exp_parts(code, do("add", size, size))
    scale = _power_of_two(code, k)
    m = _fma(code, _fma(code, r, rest, r), scale, do("subtract", scale, x.like(1)))
    return do("copysign", do("divide", m, do("add", m, x.like(2))), x)


def _log1p(code: Assembly, x: Vector) -> Vector:
    """log(1 + x), and what rounding took from that sum, times the slope."""
    do = partial(apply, code)
    whole = do("add", x, x.like(1))
    lost = do("divide", do("subtract", x, do("subtract", whole, x.like(1))), whole)
    result = do("add", _log(code, whole), where(code, do("isnan", lost), x.like(0), lost))
    return where(code, do("equal", x, x.like(0)), x, result)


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
    **{(recipe.__name__[1:], char): recipe for recipe in (_exp, _log, _log1p, _tanh) for char in "fd"},
    **{(name, "d"): partial(_wave, name) for name in ("sin", "cos")},
}
