"""Which expressions get memory. The rest are computed inside the loops that use them."""

from collections import Counter

from ..native import arithmetic
from .ir import Expr

INLINE = ("map", "view", "take")
LONGEST = 48  # operations in one expression; this keeps the kernels of an unrolled loop few and alike
_CHEAP = 8  # operations that are quicker to repeat than to store


def choose_stored(exprs: list[Expr], outputs: set[Expr]) -> set[Expr]:
    # What is taken from an array is fetched at once, so that the array can then be updated in place.
    updated = {x.inputs[0] for x in exprs if x.kind == "update" and x.size > 64}
    stored = outputs | {x for x in exprs if x.kind == "take" and x.inputs[0] in updated}
    uses: Counter[Expr] = Counter()
    for x in reversed(exprs):
        if x.kind not in INLINE:
            stored.add(x)
        for source in x.inputs:
            uses[source] += uses[x] if x.kind == "view" and x not in stored else 1
        for source in _needs_memory(x):
            stored.add(source.inputs[0] if source.kind == "view" and x.kind != "reshape" else source)

    cost: dict[Expr, int] = {}
    streams: dict[Expr, frozenset[Expr]] = {}  # the arrays as large as itself that an expression reads
    for x in exprs:
        if x.kind in INLINE:
            cost[x] = (x.kind != "view") * arithmetic.COSTS.get(x.detail, 1) + sum(
                [cost.get(y, 0) for y in x.inputs]
            )
            large = [streams.get(y, frozenset([y])) for y in x.inputs if y.size >= x.size > 1]
            streams[x] = frozenset().union(*large)
            # A broadcast temporary is far larger than what it is made of, so it is worth more repeating.
            cheap = cost[x] <= _CHEAP and len(streams[x]) <= 2 if streams[x] else cost[x] <= LONGEST // 2
            if x.size == 1:
                cheap = not cost[x]
            if x.kind != "view" and (
                cost[x] > (LONGEST if x.size > 1 else _CHEAP) or (uses[x] > 1 and not cheap)
            ):
                stored.add(x)
            if x in stored:
                del cost[x], streams[x]
    return stored


def _needs_memory(x: Expr) -> tuple[Expr, ...]:
    """The inputs that cannot, or should not, be computed on the spot."""
    if x.kind in ("ufunc", "matmul", "running", "substitute", "host", "lapack", "scan", "check", "reshape"):
        return x.inputs
    if x.kind == "view":
        used = {axis for axis, _, _ in x.detail}
        return x.inputs if any(n > 1 and axis not in used for axis, n in enumerate(x.shape)) else ()
    if x.kind == "take":
        return x.inputs if x.size > x.inputs[1].size else x.inputs[:1]
    if x.kind == "update" and x.inputs[1].size * 4 <= x.size and x.inputs[1].kind == "map":
        return x.inputs[1:2]  # it may read the base, which can be updated in place once it is done
    return ()


def rescued_parts(exprs: list[Expr]) -> dict[Expr, list[Expr]]:
    """For an array that is about to be updated, the small parts of it that are read.

    Once they are copied out the update can be done in place, so filling an array in a loop takes linear time.
    """
    views: dict[Expr, list[Expr]] = {
        x.inputs[0]: [] for x in exprs if x.kind == "update" and x.inputs[0].kind == "update" and x.size > 256
    }
    for x in exprs:
        if x.kind == "view" and x.inputs[0] in views:
            views[x.inputs[0]].append(x)
    return {base: parts for base, parts in views.items() if 4 * sum(x.size for x in parts) <= base.size}
