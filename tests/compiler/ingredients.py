"""What random programs are made of, and how their results are compared."""

from typing import NamedTuple

import numpy as np

import autograd_lite as al

CALLS = 3
MOST_ENTRIES = 700_000
MOST_STEPS = 24
SMALL = 3  # the bound of an argument
STATE_BOUND = SMALL * (1 + CALLS * MOST_STEPS)  # each step adds at most SMALL to a state
FLOATS = ["float32", "float64"]
DTYPES = ["bool", "uint8", "int32", "int64", "float16", *FLOATS]
LAYOUTS = ["plain"] * 5 + ["transposed", "strided", "reversed", "read-only"]
WIDTHS = [1, 2, 3, 10, 15, 16, 17, 33, 63, 64, 65, 100, 130]
UNARY = ["-{}", "abs({})", "np.sign({})", "al.relu({})", "np.floor({} / 2)", "np.isnan({})", "~{}", "{} * 1"]
BINARY = ["{} + {}", "{} - {}", "np.maximum({}, {})", "np.minimum({}, {})"]
COMPARISONS = ["{} < {}", "{} >= {}", "{} == {}", "{} != {}", "np.logical_and({}, {})"]
INTEGER = ["{} & {}", "{} | {}", "{} ^ {}", "{} // {}", "{} % {}", "{} << ({} & 3)", "{} >> ({} & 3)"]
COPIES = [
    "{}.copy()",
    "{}.T.copy()",
    "np.copy({}.T)",
    "{}.copy('F')",
    "({}.T * 1)",
    "{0}.T.astype({0}.dtype)",
]
FLAT = ["c.reshape(-1)", "c.ravel()", "c.T.reshape(-1)", "c.flatten()", "c.ravel('F')", "c.reshape(1, -1)"]
INNER = ["np.inner({0}, {0})", "np.dot({0}, {0})", "np.tensordot({0}, {0}, 1)", "np.einsum('i,i', {0}, {0})"]
INNER += ["np.vecdot({0}, {0})", "np.sum({0} * {0})", "({0} * {0})[0]", "({0} * {0})[0, ...]"]
# At whole numbers from -SMALL to SMALL, four times each of these is far from a tie, so it rounds one way.
SMOOTH = ["np.tanh({})", "np.exp({})", "np.sin({})", "np.log(abs({}) + 1)", "np.sqrt(abs({}))"]


class Array(NamedTuple):
    """How to draw an argument, or the first value of a state."""

    shape: tuple
    dtype: str
    layout: str = "plain"
    special: bool = False
    low: int = -SMALL
    high: int = SMALL

    def draw(self, rng):
        low = 0 if self.dtype in ("bool", "uint8") else self.low
        x = np.array(rng.integers(low, 2 if self.dtype == "bool" else self.high + 1, self.shape), self.dtype)
        if self.special and x.size and x.dtype.kind == "f":
            x.flat[rng.integers(x.size, size=2)] = rng.choice([np.nan, np.inf, -np.inf], 2)
        if x.ndim and self.layout == "transposed":
            x = np.asfortranarray(x)
        elif x.ndim and self.layout == "strided":
            x = np.repeat(x, 2, -1)[..., ::2]
        elif x.ndim and self.layout == "reversed":
            x = x[::-1]
        x.flags.writeable = self.layout != "read-only"
        return x


class Value(NamedTuple):
    name: str
    shape: tuple
    dtype: np.dtype
    bound: int  # of the magnitude of its finite entries

    def __str__(self):
        return self.name


class Unfit(Exception):
    """NumPy refuses this step, or its result would be too large or not exact."""


def assigned(x, key, new, adds):
    x = x.copy()
    if adds:
        x[key] += new
    else:
        x[key] = new
    return x


def changed(copy, view):
    """Whether the write reaches the copy depends on how NumPy has laid that out."""
    view(copy)[..., ::3] = 0
    return copy


def bumped(x):
    """`+=` changes an array under all of its names, and replaces a scalar."""
    same = x
    x += 1
    return x + same


def largest_exact(dtype):
    return 2 ** (np.finfo(dtype).nmant + 1) if dtype.kind == "f" else 2 ** (8 * dtype.itemsize - 1) - 1


def new_scope():
    return {"np": np, "al": al, "assigned": assigned, "changed": changed, "bumped": bumped}


def compare(got, expected, what, rounds=False):
    assert (got.shape, got.dtype) == (expected.shape, expected.dtype), f"{what}: {got.dtype}{got.shape}"
    if rounds:
        np.testing.assert_allclose(got, expected, rtol=4 * np.finfo(got.dtype).eps, err_msg=what)
    elif not np.array_equal(got, expected):
        np.testing.assert_array_equal(got, expected, err_msg=what)
