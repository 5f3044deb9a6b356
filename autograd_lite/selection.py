"""Which entries reach the output at all.

In `where(x > 0, sqrt(x), 0)` at x = -1 the chain rule gives 0 * NaN, though the branch was not taken.
Letting every zero beat every NaN would be wrong too: `sqrt(x) ** 2` at 0 has slope 1, not 0. So a mask of
the entries that `where` or an index selected travels back beside the gradient, and only those count.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from .op import Array
from .ops.elementwise import add, cast, keep, negative, subtract
from .ops.indexing import scatter_all
from .ops.reductions import any_true, mean, total, unsqueeze
from .ops.shape import broadcast

if TYPE_CHECKING:
    from .graph import Node

_LINEAR = (add, subtract, negative, total, mean)  # their rules keep a zero a zero


class Selection:
    """The masks of one backward walk. A node with no mask has all of its entries selected."""

    def __init__(self, nodes: list[Node], roots: Iterable[Node], masks: dict[Node, Array]) -> None:
        self.masks: dict[Node, Array] = dict.fromkeys(roots) | masks
        self.fragile: set[Node | None] = set()  # nodes at or before which a masked zero could turn into NaN
        for node in reversed(nodes):
            if node.op is not None and node.op.kind != "mixes":
                multiplies = node.op.kind in ("elementwise", "reduces") and node.op not in _LINEAR
                if multiplies or not self.fragile.isdisjoint(node.inputs):
                    self.fragile.add(node)

    def restrict(self, node: Node, position: int, gradient: Array) -> Array:
        """Drop the unselected entries of one rule's result, and hand the mask on to that input."""
        op, parent, mask = node.op, node.inputs[position], self.masks.get(node)
        assert op is not None and parent is not None
        if mask is not None and op.kind in ("elementwise", "reduces"):
            if op.kind == "reduces":
                mask = unsqueeze(mask, *node.values[:2])
            if op not in _LINEAR:
                gradient = keep(gradient, mask)
        if not self._needs_mask(parent):
            return gradient
        if op.kind == "selects" or (op.kind == "moves" and mask is not None):
            mask = op.rules[position](self._ones(node), node.out, *node.values) != 0  # type: ignore[misc]
        if op.kind == "mixes" or mask is None:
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

    def _needs_mask(self, node: Node) -> bool:
        return node in self.fragile and self.masks.get(node, False) is not None

    def _ones(self, node: Node) -> Array:
        """The mask as numbers, which a rule can move."""
        mask = self.masks.get(node)
        return broadcast(np.float32(1) if mask is None else cast(mask, np.dtype("f4")), node.out.shape)

    def _select(self, node: Node, mask: Array) -> None:
        if node in self.masks:
            mask = mask | self.masks[node]
        self.masks[node] = None if type(mask) in (np.ndarray, np.bool_) and mask.all() else mask


def _in_shape(mask: Array, shape: tuple[int, ...]) -> Array:
    """An entry that was broadcast is selected if any copy of it is."""
    if mask.shape == shape:
        return mask
    full = np.broadcast_shapes(mask.shape, shape)
    padded = (1,) * (len(full) - len(shape)) + shape
    axes = tuple(axis for axis in range(len(full)) if full[axis] != padded[axis])
    return any_true(broadcast(mask, full), axes, True).reshape(shape)
