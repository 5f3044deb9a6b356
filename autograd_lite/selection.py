"""Which entries reach the output at all.

In `where(x > 0, sqrt(x), 0)` at x = -1 the chain rule gives 0 * NaN, though the branch was not taken.
Letting every zero beat every NaN would be wrong too: `sqrt(x) ** 2` at 0 has slope 1, not 0. So a mask of
the entries that `where` or an index selected travels back beside the gradient, and only those count.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain, repeat
from typing import Any, NoReturn

import numpy as np

from .arraylike import ArrayLike
from .op import OPS, Array, Op
from .ops.elementwise import add, cast, keep, negative, subtract, where
from .ops.indexing import scatter_all
from .ops.inverses import solve
from .ops.reductions import any_true, mean, total, unsqueeze
from .ops.shape import Shape, broadcast
lazy from .graph import Node

_LINEAR = (add, subtract, negative, total, mean)  # their rules keep a zero a zero


class Selection:
    """The masks of one backward walk. A node with no mask has all of its entries selected."""

    def __init__(self, nodes: list[Node], roots: Iterable[Node], masks: dict[Node, Array]) -> None:
        self.masks: dict[Node, Array] = dict.fromkeys(roots) | masks
        self.reached: dict[Node, Sequence[Array]] = {}  # for an operation that mixes, a mask for each input
        self.fragile: set[Node | None] = set()  # nodes at or before which a masked zero could turn into NaN
        for node in reversed(nodes):
            if (op := node.op) is not None and (op.kind != "mixes" or op.composite or op in _REACH):
                multiplies = op.kind not in ("moves", "selects") and op not in _LINEAR
                if multiplies or not self.fragile.isdisjoint(node.inputs):
                    self.fragile.add(node)

    def operands(self, node: Node, out: Array, values: tuple[Any, ...]) -> tuple[Array, tuple[Any, ...]]:
        """What to feed the rules. That of a product sums over rows, so afterwards it is too late to mask."""
        if node.op is None or node.op.kind != "mixes" or self.masks.get(node) is None:
            return out, values
        if node.op is solve:  # the columns of the result are those of the right-hand side
            return _defused(out, node.out, self._reached(node)[1]), values
        if node.op in _STACKED:
            return out, values
        return out, tuple(map(_defused, values, node.values, self._reached(node), strict=True))

    def restrict(self, node: Node, position: int, gradient: Array) -> Array:
        """Drop the unselected entries of one rule's result, and hand the mask on to that input."""
        op, parent, mask = node.op, node.inputs[position], self.masks.get(node)
        assert op is not None and parent is not None
        if mask is not None:
            if op.kind == "mixes":
                mask = self._reached(node)[position]
            elif op.kind == "reduces":
                mask = unsqueeze(mask, *node.values[:2])
        if mask is not None and op.kind not in ("moves", "selects") and op not in _LINEAR:
            gradient = keep(gradient, mask)
        if not self._needs_mask(parent):
            return gradient
        if op.kind == "selects" or (op.kind == "moves" and mask is not None):
            mask = op.rules[position](self._ones(node), node.out, *node.values) != 0  # type: ignore[misc]
        if mask is None:
            self.masks[parent] = None
        else:
            self._select(parent, _in_shape(mask, node.values[position].shape))
        return gradient

    def put_back(self, parent: Node, reads: dict[Node, Array]) -> Array:
        """The gradient of `parent`, given those of many parts that were read from it by index."""
        shape, keys = next(iter(reads)).values[0].shape, [node.values[1:] for node in reads]
        if self._needs_mask(parent):
            self._select(parent, scatter_all(list(map(self._ones, reads)), shape, keys) != 0)
        return scatter_all(list(reads.values()), shape, keys)

    def _reached(self, node: Node) -> Sequence[Array]:
        assert node.op is not None
        if node not in self.reached:
            self.reached[node] = list(map(_unless_full, _reach(node.op, self.masks[node], node.values)))
        return self.reached[node]

    def _needs_mask(self, node: Node) -> bool:
        return node in self.fragile and self.masks.get(node, False) is not None

    def _ones(self, node: Node) -> Array:
        return _as_numbers(self.masks.get(node), node.out.shape)

    def _select(self, node: Node, mask: Array) -> None:
        if node in self.masks:
            mask = mask | self.masks[node]
        self.masks[node] = _unless_full(mask)


def _unless_full(mask: Array) -> Array:
    return None if type(mask) in (np.ndarray, np.bool_) and mask.all() else mask


def _as_numbers(mask: Array, shape: Shape) -> Array:
    """The mask as numbers, which a rule can move."""
    return broadcast(np.float32(1) if mask is None else cast(mask, np.dtype("f4")), shape)


def _defused(x: Array, numbers: Array, mask: Array) -> Array:
    """`x`, whose entries outside the mask are finite constants. `numbers` is `x` without its graph."""
    return x if mask is None else where(mask, x, keep(numbers, np.isfinite(numbers)))


def _in_shape(mask: Array, shape: Shape) -> Array:
    """An entry that was broadcast is selected if any copy of it is."""
    if mask.shape == shape:
        return mask
    full = np.broadcast_shapes(mask.shape, shape)
    padded = (1,) * (len(full) - len(shape)) + shape
    axes = tuple(axis for axis in range(len(full)) if full[axis] != padded[axis])
    return any_true(broadcast(mask, full), axes, True).reshape(shape)


# Operations that mix entries. Given the mask of the result, each function says which entries of each input
# reach it, or None for all of them.


def _reach(op: Op, mask: Array, values: Sequence[Any]) -> Sequence[Array]:
    if op in _REACH:
        return _REACH[op](mask, *values)
    return _through_forward(op, mask, values) if op.composite else [None] * len(values)


def _through_matmul(mask: Array, a: Array, b: Array) -> list[Array]:
    """Whole rows of `a` and columns of `b`: a NaN there spoils that whole line of the result."""
    mask = mask[..., None] if b.ndim == 1 else mask
    mask = mask[..., None, :] if a.ndim == 1 else mask
    rows = _in_shape(mask, (*a.shape[:-1], 1)) if a.ndim > 1 else np.any(mask)
    return [rows, _in_shape(mask, (*b.shape[:-2], 1, b.shape[-1])) if b.ndim > 1 else np.any(mask)]


def _through_convolve(mask: Array, a: Array, v: Array, mode: str) -> list[Array]:
    g, ones = _as_numbers(mask, mask.shape), [np.ones(x.shape, "f4") for x in (a, v)]
    return [*(rule(g, None, *ones, mode) != 0 for rule in OPS["convolve"].rules if rule), None]


def _through_cumprod(mask: Array, x: Array, axis: int) -> list[Array]:
    return [np.flip(np.cumsum(np.flip(mask, axis), axis), axis) != 0, None]


def _through_stack(mask: Array, a: Array, *others: Any) -> list[Array]:
    """Each matrix of a stack stands alone."""
    matrices = np.any(mask, tuple(range(a.ndim - 2, mask.ndim)))
    return [matrices[..., None, None], *[None] * len(others)]


def _through_solve(mask: Array, a: Array, b: Array) -> list[Array]:
    return [np.any(mask, (-2, -1), keepdims=True), np.any(mask, -2, keepdims=True)]


_STACKED = frozenset(
    OPS[name] for name in ("inv", "pinv", "det", "slogdet", "cofactors", "cholesky", "eigh", "svd", "qr")
)
_REACH: frozendict[Op, Callable[..., list[Array]]] = frozendict(
    dict.fromkeys(_STACKED, _through_stack)
    | {
        OPS["matmul"]: _through_matmul,
        OPS["convolve"]: _through_convolve,
        OPS["cumprod"]: _through_cumprod,
        solve: _through_solve,
    }
)


class _Inside(ArrayLike):
    """A value in the forward function of a composite operation, which notes the steps that it takes."""

    __slots__ = ("value", "steps")

    def __init__(self, value: Array, steps: list[tuple[Op, tuple[Any, ...], _Inside]]) -> None:
        self.value, self.steps = value, steps

    @property
    def shape(self) -> Shape:
        return np.shape(self.value)

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.result_type(self.value)

    def _apply(self, op: Op, inputs: tuple[Any, ...]) -> _Inside:
        result = _Inside(op(*map(_value, inputs)), self.steps)
        self.steps.append((op, inputs, result))
        return result

    def __bool__(self) -> NoReturn:
        raise TypeError("A branch on a value cannot be followed.")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NoReturn:
        raise TypeError("A plain array cannot be followed.")


def _value(x: Any) -> Any:
    return x.value if type(x) is _Inside else x


def _through_forward(op: Op, mask: Array, values: Sequence[Any]) -> list[Array]:
    """Follow the mask back through the steps of a composite operation, such as softmax or a dense layer."""
    steps: list[tuple[Op, tuple[Any, ...], _Inside]] = []
    inputs = [_Inside(x, steps) if hasattr(x, "ndim") and x.dtype.kind == "f" else x for x in values]
    try:
        masks = {id(op.forward(*inputs)): mask}
    except TypeError, AttributeError:  # it needs real arrays, so every entry counts
        return [None] * len(values)
    for step, arguments, result in reversed(steps):
        if id(result) not in masks:
            continue
        for x, reached in zip(arguments, _through_step(step, masks[id(result)], result.value, arguments)):
            if type(x) is _Inside:
                reached = broadcast(np.True_, x.shape) if reached is None else _in_shape(reached, x.shape)
                masks[id(x)] = masks[id(x)] | reached if id(x) in masks else reached
    return [masks.get(id(x)) if type(x) is _Inside else None for x in inputs]


def _through_step(op: Op, mask: Array, out: Array, arguments: tuple[Any, ...]) -> Sequence[Array]:
    values = list(map(_value, arguments))
    # Both branches count here: the composite has a rule of its own, which may use the one not taken.
    if op.kind == "elementwise" or op in (where, keep):
        return [mask] * len(values)
    if op.kind == "reduces":
        return [unsqueeze(mask, *values[:2]), None, None]
    if op.kind == "mixes":
        return _reach(op, mask, values)
    g, rules = _as_numbers(mask, mask.shape), chain(op.rules, repeat(None))
    return [
        rule(g, out, *values) != 0 if rule and type(x) is _Inside else None
        for x, rule in zip(arguments, rules)
    ]
