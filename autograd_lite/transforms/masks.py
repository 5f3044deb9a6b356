"""Which entries reach the output at all.

In `where(x > 0, sqrt(x), 0)` at x = -1 the chain rule gives 0 * NaN, though the branch was not taken.
Letting every zero beat every NaN would be wrong too: `sqrt(x) ** 2` at 0 has slope 1, not 0. So a mask of
the entries that `where` or an index selected travels back beside the gradient, and only those count.
"""

from collections.abc import Callable, Container, Sequence
from operator import call
from typing import Any, NamedTuple

import numpy as np

from ..core.buffer import read
from ..core.graph import Gradients, Node, ancestors, conform, pick, pull, walk
from ..core.hooks import HOOKS, PLAIN, Function, under
from ..core.op import OPS, Array, Op, Shape
from ..core.rules import add, broadcast, negative, subtract, total, unsqueeze
from ..core.tensor import Tensor
from ..ops.elementwise import keep, where
from ..ops.inverses import solve
from ..ops.reductions import mean
from .batched import innermost

_LINEAR = frozenset((add, subtract, negative, total, mean))  # their rules keep a zero a zero
_MOVING = ("moves", "selects")


def has_nan(x: Array) -> bool:
    x = read(innermost(x))
    squares = np.vdot(x, x) if x.ndim else x  # one quick pass, with no temporary
    return bool(squares != squares)


def is_plain(lift: Function | None) -> bool:
    """Whether a walk sees only numbers and nobody sees it, so that it could be tried without masks."""
    hooks = HOOKS.get()
    return lift is None and hooks.apply is call and hooks.pull is call


def masked_walk(
    proceed: Function, nodes: list[Node], seeds: Gradients, wanted: Container[Node], lift: Function | None
) -> Any:
    """Following selections is slow, and changes nothing unless 0 times infinity makes a NaN."""
    if is_plain(lift):
        found = proceed(nodes, seeds, wanted, lift)
        selects = [node for node in nodes if (op := node.op) and op.family == "selects"]
        if not selects or not any(map(has_nan, found.values())):
            return found
    return proceed(nodes, seeds, wanted, lift, Selection(nodes, dict.fromkeys(seeds)).pull)


PLAIN.walk = masked_walk


def selected_walk(nodes: list[Node], seeds: Gradients, wanted: Container[Node], lift: Function | None) -> Any:
    """A walk in which only the entries of the seeds that are not zero count, as for a row of a Jacobian."""
    return walk(nodes, seeds, wanted, lift, Selection(nodes, {x: g != 0 for x, g in seeds.items()}).pull)


class Selection:
    """The masks of one backward walk. None selects all of a node's entries."""

    def __init__(self, nodes: list[Node], masks: dict[Node, Array]) -> None:
        self.masks = masks
        self.fragile: set[Node | None] = set()  # nodes at or before which a masked zero could turn into NaN
        for node in reversed(nodes):
            if (op := node.op) is not None and (op.family != "mixes" or op.composite or op in _REACH):
                multiplies = op.family not in _MOVING and op not in _LINEAR
                if multiplies or not self.fragile.isdisjoint(node.inputs):
                    self.fragile.add(node)

    def pull(self, node: Any, g: Array, out: Array, values: Sequence[Any], wanted: list[bool]) -> Any:
        """One step of the chain rule, which drops the entries that were not selected."""
        op, mask = node.op, self.masks.pop(node, None)
        if mask is None and op.family != "selects":  # all of the result counts, so all of each input does
            for parent in node.inputs:
                self.masks[parent] = None
            return pull(node, g, out, values, wanted)
        needed = [
            want and x in self.fragile and self.masks.get(x, False) is not None
            for x, want in zip(node.inputs, wanted)
        ]
        reached = _reach(node, mask, needed)
        for position, parent in enumerate(node.inputs):
            if needed[position]:
                _select(self.masks, parent, reached[position], node.values[position])
        if mask is None or op.family in _MOVING or op in _LINEAR:
            return pull(node, g, out, values, wanted)
        # The rule of a product sums over rows, so afterwards it would be too late to mask.
        if op is solve:  # the columns of the result are those of the right-hand side
            out = _defused(out, node.out, reached[1])
        elif op.family == "mixes" and op not in _STACKED:
            values = tuple(map(_defused, values, node.values, reached, strict=True))
        gradients = pull(node, g, out, values, wanted)
        return [x if x is None or mask is None else keep(x, mask) for x, mask in zip(gradients, reached)]


class _Bools(NamedTuple):
    """Stands for an input, so that `conform` treats a mask as its gradient: adding bools is `or`."""

    shape: Shape
    dtype: np.dtype[Any] = np.dtype(bool)


def _select(masks: dict[Node, Array], node: Node, mask: Array, value: Array) -> None:
    if mask is None or masks.get(node, False) is None:
        masks[node] = None
    else:
        mask = mask if type(value) is tuple else _in_shape(mask, value.shape)
        masks[node] = _unless_full(masks[node] + mask if node in masks else mask)


def _unless_full(mask: Array) -> Array:
    return None if type(mask) in (np.ndarray, np.bool_) and mask.all() else mask


def _in_shape(mask: Array, shape: Shape) -> Array:
    """An entry that was broadcast is selected if any copy of it is."""
    if mask.shape != shape:
        mask = broadcast(mask, np.broadcast_shapes(mask.shape, shape))
    elif mask.dtype.kind == "b":
        return mask
    return conform(mask, _Bools(shape), keep)


def _defused(x: Array, numbers: Array, mask: Array) -> Array:
    """`x`, whose entries outside the mask are finite constants. `numbers` is `x` without its graph."""
    return x if mask is None else where(mask, x, keep(numbers, np.isfinite(numbers)))


def _reach(node: Any, mask: Array, needed: Sequence[bool]) -> Sequence[Array]:
    """Given the mask of a result, which entries of each input reach it."""
    op, values = node.op, node.values
    if op is pick:  # of the operations with several results, only the stacked ones take a mask
        source = node.inputs[0]
        return [
            _matrices(read(mask), source.values[0]) if mask is not None and source.op in _STACKED else None,
            None,
        ]
    if mask is None and (op.family != "selects" or not any(needed)):
        return [None] * len(values)
    if op.family in _MOVING:  # the rule moves a mask as it does a gradient
        everything = broadcast(np.True_, node.out.shape)
        return pull(node, read(everything if mask is None else mask, op), node.out, values, needed)
    if op.family == "elementwise":
        return [mask if op is add else read(mask)] * len(values)
    if op.family == "reduces":
        return [unsqueeze(read(mask), *values[:2]), *[None] * (len(values) - 1)]
    if op in _REACH:
        return list(map(_unless_full, _REACH[op](read(mask), *values)))
    return under(PLAIN, _through_forward, op, read(mask), values) if op.composite else [None] * len(values)


# Operations that mix entries. Given the mask of the result, each function says which entries of each input
# reach it, or None for all of them.


def _through_matmul(mask: Array, a: Array, b: Array) -> list[Array]:
    """Whole rows of `a` and columns of `b`: a NaN there spoils that whole line of the result."""
    mask = mask[..., None] if b.ndim == 1 else mask
    mask = mask[..., None, :] if a.ndim == 1 else mask
    rows = _in_shape(mask, (*a.shape[:-1], 1)) if a.ndim > 1 else np.any(mask)
    return [rows, _in_shape(mask, (*b.shape[:-2], 1, b.shape[-1])) if b.ndim > 1 else np.any(mask)]


def _through_convolve(mask: Array, a: Array, v: Array, mode: str) -> list[Array]:
    g, ones = mask.astype("f4"), [np.ones(x.shape, "f4") for x in (a, v)]
    return [*(rule(g, None, *ones, mode) != 0 for rule in OPS["convolve"].rules if rule), None]


def _through_cumprod(mask: Array, x: Array, axis: int) -> list[Array]:
    return [np.flip(np.cumsum(np.flip(mask, axis), axis), axis) != 0, None]


def _matrices(mask: Array, a: Array) -> Array:
    """Each matrix of a stack stands alone."""
    return np.any(mask, tuple(range(a.ndim - 2, mask.ndim)))


def _through_stack(mask: Array, a: Array, *others: Any) -> list[Array]:
    return [_matrices(mask, a)[..., None, None], *[None] * len(others)]


def _through_solve(mask: Array, a: Array, b: Array) -> list[Array]:
    return [np.any(mask, (-2, -1), keepdims=True), np.any(mask, -2, keepdims=True)]


_STACKED = frozenset(
    OPS[name]
    for name in ("inv", "pinv", "det", "slogdet", "cofactors", "cholesky", "eig", "eigh", "svd", "qr")
)
_REACH: frozendict[Op, Callable[..., list[Array]]] = frozendict(
    dict.fromkeys(_STACKED, _through_stack)
    | {
        OPS["matmul"]: _through_matmul,
        OPS["convolve"]: _through_convolve,
        OPS["cumprod"]: _through_cumprod,
        solve: _through_solve,
        OPS["sparse_matvec"]: lambda mask, x, entries: [np.any(mask, -1, keepdims=True), None],
    }
)


def _through_forward(op: Op, mask: Array, values: Sequence[Any]) -> list[Array]:
    """Follow the mask back through the steps of a composite operation, such as softmax or a dense layer."""
    leaves = [
        Node(None, (), (), None) if hasattr(x, "ndim") and x.dtype.kind in "fc" else None for x in values
    ]
    try:
        root = op.forward(*[Tensor._wrap(x, leaf) if leaf else x for x, leaf in zip(values, leaves)]).node
    except TypeError, AttributeError:  # it needs real arrays, so every entry counts
        return [None] * len(values)
    masks: dict[Any, Array] = {root: mask}
    for node in ancestors(root) if root else ():
        if node.op is None:
            continue
        # Both branches count here: the composite has a rule of its own, which may use the one not taken.
        if node.op in (where, keep):
            reached = [masks[node]] * len(node.inputs)
        else:
            reached = list(_reach(node, masks[node], [x is not None for x in node.inputs]))
        for parent, part, value in zip(node.inputs, reached, node.values):
            if parent is not None:
                _select(masks, parent, part, value)
    return [read(masks.get(leaf)) if leaf else None for leaf in leaves]
