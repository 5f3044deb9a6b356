"""How numbers and arrays are written, short enough to read at a glance."""

import re
from functools import reduce

import numpy as np

from autograd_lite.extend import Array

from .tracing import Traced

MOST_ROWS = MOST_COLUMNS = 4  # a larger array is summarised
BLANK = re.compile(r"⟦\d{5}⟧")  # about as wide as a number. A live page fills in that of the slot


def number(x: Array) -> str:
    """One number: a whole one in full, and any other to four digits."""
    if isinstance(x, Traced):
        slot = x.slots.item()
        return number(x.value) if slot in x.program.fixed else f"⟦{slot:05}⟧"
    if np.asarray(x).dtype == bool:
        return str(bool(x))
    if np.iscomplexobj(x):
        imag = number(np.imag(x))
        return f"({number(np.real(x))}{'' if imag.startswith('−') else '+'}{imag}j)"
    x = float(x)
    text = str(int(x)) if x.is_integer() and abs(x) < 1e7 else f"{x:.4g}"
    return text.replace("-", "−").replace("inf", "∞").replace("nan", "NaN")


def norm(x: Array) -> Array:
    """The Euclidean norm. Squaring would round a vanishing gradient to 0, and `hypot` does not."""
    if isinstance(x, Traced):
        return reduce(np.hypot, x.reshape(-1), 0.0)
    return float(np.hypot.reduce(np.abs(np.ravel(x)), dtype=float, initial=0))


def entries(x: Array) -> list[list[str]] | None:
    """The rows of an array, or None if it is too large to show."""
    if np.ndim(x) > 2 or not np.size(x):
        return None
    rows = np.atleast_2d(x)
    if len(rows) > MOST_ROWS or rows.shape[1] > MOST_COLUMNS:
        return None
    return [[number(entry) for entry in row] for row in rows]


def spread(x: Array) -> str:
    """A summary of values: their range and mean."""
    if isinstance(x, Traced):
        return f"{number(x.min())} to {number(x.max())}, mean {number(x.mean())}"
    if np.iscomplexobj(x):
        return f"size {spread(abs(x))}"
    finite = x[np.isfinite(x)]
    if not finite.size:
        return _trouble(x).lstrip(", ") or "empty"
    with np.errstate(all="ignore"):
        mean = finite.mean(dtype=float)
    return f"{number(float(finite.min()))} to {number(float(finite.max()))}, mean {number(mean)}{_trouble(x)}"


def strength(x: Array) -> str:
    """A summary of a gradient: its norm."""
    return f"norm {number(norm(x))}{_trouble(x)}"


def _trouble(x: Array) -> str:
    if isinstance(x, Traced):
        return ""
    counts = {"NaN": np.isnan(x).sum(), "infinite": np.isinf(x).sum()}
    return "".join(f", {count:,} {what}" for what, count in counts.items() if count)


def inline(x: Array, most: int = MOST_COLUMNS) -> str | None:
    """A number or an array on one line, or None if it has more than `most` entries."""
    if not np.ndim(x):
        return number(x)
    if np.size(x) > most or (rows := entries(x)) is None:
        return None
    text = ", ".join(f"[{', '.join(row)}]" for row in rows)
    return text if np.ndim(x) == 1 else f"[{text}]"


def factor(text: str) -> str:
    """A number as it is written after an operator."""
    return f"({text})" if text.startswith("−") else text
