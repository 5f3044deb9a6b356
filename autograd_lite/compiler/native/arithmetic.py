"""Each elementwise function that a loop can hold, as LLVM instructions that round exactly as NumPy does."""

import functools
from collections.abc import Callable

import numpy as np

from . import machine
from .assembly import Assembly, Vector
from .types import BOOL, DType
lazy from . import elementary

TYPES = frozenset(map(np.dtype, "?bBhHiIlLqQfd"))
type Recipe = Callable[..., Vector]  # (assembly, *inputs) -> result


def can_cast(source: DType, target: DType) -> bool:
    """Floats out of range turn into small or unsigned integers in odd ways, so NumPy does those."""
    if source not in TYPES or target not in TYPES:
        return False
    if source.kind != "f" or target.kind not in "iu":
        return True
    return target.kind == "i" and target.itemsize >= 4 and _beyond_range(source, target) is not None


# Processors differ in the next two, and LLVM promises neither, so this machine's NumPy is asked.


@functools.cache
def _beyond_range(source: DType, target: DType) -> tuple[int, ...] | None:
    """The integers that too low a float, too high a one and NaN become, or None if there is no such rule."""
    high = 2.0 ** (8 * target.itemsize - 1) * np.array([1, 1.5, 3, 2**40, np.inf])
    with np.errstate(invalid="ignore"):  # 67 of each reach both a vector loop and its remainder
        found = [set(np.repeat(x, 67).astype(source).astype(target).tolist()) for x in (-high, high, np.nan)]
    return tuple(map(min, found)) if all(len(each) == 1 for each in found) else None


@functools.cache
def _zero_signs(name: str, dtype: DType) -> tuple[bool, ...]:
    """Whether `maximum` or `minimum` is negative for (0.0, -0.0), and for (-0.0, 0.0)."""
    zeros = np.array([0.0, -0.0], dtype)
    return tuple(np.signbit(getattr(np, name)(zeros, -zeros)).tolist())


def _binary(instruction: str) -> Recipe:
    return lambda code, a, b: code.vector(a.dtype, a.lanes, f"{instruction} {a}, {b.name}")


def _compare(instruction: str) -> Recipe:
    return lambda code, a, b: code.vector(BOOL, a.lanes, f"{instruction} {a}, {b.name}")


def _intrinsic(name: str) -> Recipe:
    return lambda code, *inputs: code.intrinsic(name, *inputs)


def _extreme(name: str, beats: str) -> Recipe:
    def recipe(code: Assembly, a: Vector, b: Vector) -> Vector:
        if a.dtype.kind != "f":
            return where(code, apply(code, beats, a, b), a, b)
        second_is_negative, first_is_negative = _zero_signs(name, a.dtype)
        if first_is_negative != second_is_negative:  # a tie goes by position, as on x86
            best = where(code, apply(code, f"{beats}_equal" if first_is_negative else beats, a, b), a, b)
        else:  # or by sign, as on aarch64
            sign = apply(code, "copysign", a.like(1), a)
            tie = where(code, apply(code, "less" if first_is_negative else "greater", sign, a.like(0)), a, b)
            best = where(code, apply(code, beats, a, b), a, where(code, apply(code, "equal", a, b), tie, b))
        return where(code, apply(code, "isnan", a), a, best)

    return recipe


def _logical(instruction: str) -> Recipe:
    return lambda code, a, b: _binary(instruction)(code, cast(code, a, BOOL), cast(code, b, BOOL))


def _sign(code: Assembly, x: Vector) -> Vector:
    zero = where(code, apply(code, "equal", x, x.like(0)), x.like(0), x)  # NaN stays
    negative = where(code, apply(code, "less", x, x.like(0)), x.like(-1), zero)
    return where(code, apply(code, "greater", x, x.like(0)), x.like(1), negative)


def _shift(instruction: str) -> Recipe:
    def recipe(code: Assembly, a: Vector, b: Vector) -> Vector:
        fits = apply(code, "less", b, b.like(8 * a.dtype.itemsize))
        return where(code, fits, _binary(instruction)(code, a, b), a.like(0))

    return recipe


# The name of a ufunc -> {the kinds of dtype: how to compute it}
RECIPES: dict[str, dict[str, Recipe]] = {
    "add": {"f": _binary("fadd"), "iu": _binary("add"), "b": _binary("or")},
    "subtract": {"f": _binary("fsub"), "iu": _binary("sub")},
    "multiply": {"f": _binary("fmul"), "iu": _binary("mul"), "b": _binary("and")},
    "divide": {"f": _binary("fdiv")},
    "reciprocal": {"f": lambda code, x: apply(code, "divide", x.like(1), x)},
    "square": {"fiu": lambda code, x: apply(code, "multiply", x, x)},
    "negative": {
        "f": lambda code, x: code.vector(x.dtype, x.lanes, f"fneg {x}"),
        "iu": lambda code, x: apply(code, "subtract", x.like(0), x),
    },
    "absolute": {
        "f": _intrinsic("fabs"),
        "i": lambda code, x: apply(code, "maximum", x, apply(code, "negative", x)),
    },
    "sign": {"fi": _sign},
    "maximum": {"fiub": _extreme("maximum", "greater")},
    "minimum": {"fiub": _extreme("minimum", "less")},
    "equal": {"f": _compare("fcmp oeq"), "iub": _compare("icmp eq")},
    "not_equal": {"f": _compare("fcmp une"), "iub": _compare("icmp ne")},
    "isnan": {"f": lambda code, x: _compare("fcmp uno")(code, x, x)},
    "isinf": {"f": lambda code, x: apply(code, "equal", apply(code, "absolute", x), x.like(np.inf))},
    "isfinite": {"f": lambda code, x: apply(code, "less", apply(code, "absolute", x), x.like(np.inf))},
    "logical_not": {"fiub": lambda code, x: apply(code, "equal", x, x.like(0))},
    "invert": {"iub": lambda code, x: _binary("xor")(code, x, x.like(-1))},
    "left_shift": {"u": _shift("shl")},
    "right_shift": {"u": _shift("lshr")},
    **{name: {"f": _intrinsic(name)} for name in ("sqrt", "floor", "ceil", "trunc", "rint", "copysign")},
    **{f"logical_{name}": {"fiub": _logical(name)} for name in ("and", "or", "xor")},
    **{f"bitwise_{name}": {"iub": _binary(name)} for name in ("and", "or", "xor")},
    **{
        name: {
            "f": _compare(f"fcmp o{test}"),
            "i": _compare(f"icmp s{test}"),
            "ub": _compare(f"icmp u{test}"),
        }
        for name, test in {"less": "lt", "less_equal": "le", "greater": "gt", "greater_equal": "ge"}.items()
    },
}
_BY_KIND = {
    (name, kind): how for name, ways in RECIPES.items() for kinds, how in ways.items() for kind in kinds
}


# Those that take longer than an addition, and how many times as long.
COSTS = frozendict(divide=4, sqrt=4, reciprocal=4, exp=20, log=24, tanh=24, log1p=32, sin=36, cos=36)


def has(name: str, dtype: DType) -> bool:
    return (name, dtype.kind) in _BY_KIND


def has_series(name: str, dtype: DType) -> bool:
    """Whether there is a recipe whose last digit may not be NumPy's."""
    return (name, dtype.char) in elementary.RECIPES and machine.has_fma()


def line(code: Assembly, name: str, dtype: DType, *inputs: Vector) -> Vector:
    """Any line of a loop's body that computes."""
    if name == "cast":
        return cast(code, inputs[0], dtype)
    recipe = elementary.RECIPES.get((name, dtype.char))
    return recipe(code, *inputs) if recipe else apply(code, name, *inputs)


def apply(code: Assembly, name: str, *inputs: Vector) -> Vector:
    if name == "where":
        return where(code, *inputs)
    return _BY_KIND[name, inputs[0].dtype.kind](code, *inputs)


def where(code: Assembly, condition: Vector, a: Vector, b: Vector) -> Vector:
    return code.vector(a.dtype, a.lanes, f"select {condition}, {a}, {b}")


def cast(code: Assembly, x: Vector, dtype: DType) -> Vector:
    source, signed = x.dtype, x.dtype.kind == "i"
    if dtype == source:
        return x
    if dtype == BOOL:
        return apply(code, "not_equal", x, x.like(0))
    if source == BOOL:
        return where(code, x, Vector.of(1, dtype, x.lanes), Vector.of(0, dtype, x.lanes))
    if dtype.kind == "f":
        widens = "fpext" if dtype.itemsize > source.itemsize else "fptrunc"
        instruction = widens if source.kind == "f" else "sitofp" if signed else "uitofp"
    elif source.kind == "f":
        instruction = "fptosi"
    elif dtype.itemsize == source.itemsize:
        return x._replace(dtype=dtype)
    else:
        instruction = "trunc" if dtype.itemsize < source.itemsize else "sext" if signed else "zext"
    result = code.vector(dtype, x.lanes, f"{instruction} {x} to {Vector('', dtype, x.lanes).type}")
    if instruction == "fptosi":  # out of range it gives poison, which a `select` of the other side drops
        limit = 2.0 ** (8 * dtype.itemsize - 1)
        tests = [("less", x.like(-limit)), ("greater_equal", x.like(limit)), ("not_equal", x)]
        for (test, other), number in zip(tests, _beyond_range(source, dtype) or (), strict=True):
            result = where(code, apply(code, test, x, other), result.like(number), result)
    return result


def neutral(reducer: str, dtype: DType) -> float:
    """The number that a reduction starts from."""
    if reducer in ("maximum", "minimum"):
        info = None if dtype.kind in "fb" else np.iinfo(dtype)
        low, high = (info.min, info.max) if info else (-np.inf, np.inf) if dtype.kind == "f" else (0, 1)
        return low if reducer == "maximum" else high
    return reducer in ("multiply", "logical_and")
