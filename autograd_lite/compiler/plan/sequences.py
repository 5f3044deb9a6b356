"""Lowering what runs along an axis: running totals, convolutions and searches in a table."""

import math
from typing import Any

import numpy as np

from ..capture.tape import Var
from ..native.types import BOOL, INT, Index, Shape
from .ir import Expr, NotNative
lazy from .lower import Lowering

_MOST_TERMS = 25  # of a convolution that is written out


def running(name: str, build: Lowering, out: Var, x: Var, axis: int) -> Expr:
    return build.make(
        "running", (name, axis % len(out.shape)), (build.expr(x, out.dtype),), out.shape, out.dtype
    )


def convolve(build: Lowering, out: Var, left: Any, right: Any, mode: str) -> Expr:
    """With a small filter or a small result, a few products of slices."""
    v, a = sorted((build.expr(left, out.dtype), build.expr(right, out.dtype)), key=lambda x: x.size)
    window = a.shape if mode == "full" else out.shape
    terms = v.size if mode == "full" else min(v.size, math.prod(window))
    if out.dtype.kind != "f" or mode not in ("full", "valid") or terms > _MOST_TERMS:
        raise NotNative

    def starting(at: Shape, step: int = 1) -> Index:
        return tuple([(axis, step, start) for axis, start in enumerate(at)])

    def product(start: Shape, taps: Index, shape: Shape) -> Expr:
        part = build.view(a, starting(start), shape)
        return build.map("multiply", out.dtype, part, build.view(v, taps, shape))

    result, last = build.broadcast(build.constant(0, out.dtype), out.shape), tuple(n - 1 for n in v.shape)
    if terms < v.size:
        for at in np.ndindex(window):
            entry = build.reduce("add", product(at, starting(last, -1), v.shape), tuple(range(len(at))))
            result = build.update(result, entry, starting(at), entry.shape, False)
        return result
    for at in np.ndindex(v.shape):
        tap = tuple([(None, 0, i) for i in at])
        if mode == "full":
            result = build.update(result, product((0,) * len(at), tap, window), starting(at), window, True)
        else:
            start = tuple([n - i for n, i in zip(last, at)])
            result = build.map("add", out.dtype, result, product(start, tap, window))
    return result


def searchsorted(build: Lowering, out: Var, names: tuple[str, ...], *values: Any) -> Expr:
    """A binary search, with all lanes in step."""
    split = len(values) - len(names)
    given = dict(zip(("a", "v", "side", "sorter")[:split] + names, values))
    if "sorter" in given or {type(given["a"]), type(given["v"])} != {Var}:
        raise NotNative
    dtype = np.result_type(given["a"].dtype, given["v"].dtype)
    table, x = build.expr(given["a"], dtype), build.expr(given["v"], dtype)
    if not 1 < table.size <= x.size:  # checking the order would take longer than the search
        raise NotNative
    neighbours = [build.view(table, ((0, 1, start),), (table.size - 1,)) for start in (0, 1)]
    build.fail_unless(build.map("less_equal", BOOL, *neighbours))
    stops = "greater" if given.get("side") == "right" else "greater_equal"  # NaN never does, so it ends last
    found, remaining = build.broadcast(build.constant(0, INT), x.shape), table.size
    while remaining:
        half = remaining // 2
        probe = build.map("add", INT, found, build.filled(max(half - 1, 0), found))
        entry = build.make("take", None, (table, probe), x.shape, dtype)
        moved = build.map("add", INT, probe, build.filled(1, probe))
        found = build.map("where", INT, build.map(stops, BOOL, entry, x), found, moved)
        remaining = remaining - half if half else 0
    return found
