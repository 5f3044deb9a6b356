"""The graph that the forward pass leaves behind, and the backward walk over it."""

from collections.abc import Callable, Container
from functools import lru_cache
from itertools import count
from operator import attrgetter
from typing import Any

import numpy as np

from .modes import MODE
from .op import Array, Op, Operand
from .ops.elementwise import cast
from .ops.indexing import index
from .ops.reductions import total
from .ops.shape import Shape, reshape
from .selection import Selection

clock = count()
_order = attrgetter("order")


class Node:
    """One application of an operation, or a leaf if `op` is None. It is plain data."""

    __slots__ = ("op", "inputs", "values", "out", "order", "grad", "holder", "name", "notes")

    def __init__(self, op: Op | None, inputs: tuple[Node | None, ...], values: tuple[Any, ...], out: Array):
        self.op = op
        self.inputs = inputs  # None for an input that needs no gradient
        self.values = values  # the inputs as they were in the forward pass
        self.out = out
        self.order = next(clock)
        self.grad: Array = None
        self.holder: Callable[[], Any] | None = None  # a weak reference to the Tensor, if `grad` is large
        self.name: str | None = None
        self.notes: dict[str, Any] | None = None  # for pictures and error messages


def ancestors(*roots: Node, since: int = 0) -> list[Node]:
    """The nodes that `roots` depend on, newest first: each comes before all of its inputs."""
    nodes = list(set(roots))
    seen: set[Node | None] = {None, *nodes}
    for node in nodes:
        for parent in node.inputs:
            if parent not in seen and parent.order >= since:  # type: ignore[union-attr]
                seen.add(parent)
                nodes.append(parent)  # type: ignore[arg-type]
    nodes.sort(key=_order, reverse=True)
    return nodes


def backpropagate(
    nodes: list[Node],
    seeds: dict[Node, Array],
    wanted: Container[Node],
    lift: Callable[[Array, Node | None], Array] | None = None,
    observe: Callable[[Node, int, Array, Array], None] | None = None,
    masks: dict[Node, Array] | None = None,
) -> dict[Node, Array]:
    """The gradients of the `wanted` nodes, given those of the last ones. Nothing is written to the graph.

    `lift(value, node)` turns what the rules are fed into Tensors, so that the walk builds a graph itself.
    `observe(node, position, incoming, outgoing)` is told of each step.
    `masks` says which entries of a seed count, if not all do.
    """
    mode = MODE.get()
    observe = observe or (mode.watcher and mode.watcher.backward)
    if lift is None and observe is None and mode.recorder is None and not masks:
        # Following selections is slow, and changes nothing unless 0 times infinity made a NaN.
        found, selects = _walk(nodes, seeds, wanted, None, None, None)
        if not selects or not any(map(has_nan, found.values())):
            return found
    return _walk(nodes, seeds, wanted, lift, observe, Selection(nodes, seeds, masks or {}))[0]


def has_nan(x: Array) -> bool:
    squares = np.vdot(x, x) if x.ndim else x  # one quick pass, with no temporary
    return bool(squares != squares)


@np.errstate(all="ignore")
def _walk(
    nodes: list[Node],
    seeds: dict[Node, Array],
    wanted: Container[Node],
    lift: Callable[[Array, Node | None], Array] | None,
    observe: Callable[[Node, int, Array, Array], None] | None,
    selection: Selection | None,
) -> tuple[dict[Node, Array], bool]:
    pending: dict[Any, Array] = dict.fromkeys(nodes)
    pending.update(seeds)
    found = {}
    private: dict[Node | None, Array] = {}  # sums that this walk made, and so may add to in place
    reads: dict[Any, dict[Node, Array]] = {}  # gradients of an array's small parts, to put back at once
    batches = observe is None and MODE.get().recorder is None  # the compiler adds them in place by itself
    selects = False
    scalar, array = np.float64, np.ndarray
    for node in nodes:
        g = pending.pop(node)
        if reads and node in reads:
            gradient = selection.put_back(node, reads.pop(node))  # type: ignore[union-attr]
            g = gradient if g is None else g + gradient
        if g is None:
            continue
        if node in wanted:
            found[node] = g
        op, out, values = node.op, node.out, node.values
        if op is None:
            continue
        if private:
            private.pop(node, None)
        if op.kind == "selects":
            selects = True
        if lift is not None:
            out, values = lift(out, node), tuple(map(lift, values, node.inputs, strict=False))
        if selection is not None:
            out, values = selection.operands(node, out, values)
        position = -1
        for parent in node.inputs:
            position += 1
            if parent not in pending:
                continue
            value, earlier = values[position], pending[parent]
            if op.add_into is not None and selection is None:
                if earlier is None or private.get(parent) is not earlier:
                    earlier = np.zeros(value.shape, value.dtype) if earlier is None else np.array(earlier)
                    private[parent] = pending[parent] = earlier
                op.add_into(earlier, g, *values)
                continue
            if op is index and batches and 16 * out.size < value.size:
                reads.setdefault(parent, {})[node] = g  # a full-size gradient for each would be quadratic
                continue
            gradient = op.rules[position](g, out, *values)  # type: ignore[misc]
            if selection is not None:
                gradient = selection.restrict(node, position, gradient)
            kind = type(gradient)
            if kind is not type(value) or (
                kind is not scalar
                and (kind is not array or gradient.shape != value.shape or gradient.dtype is not value.dtype)
            ):
                gradient = conform(gradient, value, op)
            if observe is not None:
                observe(node, position, g, gradient)
            pending[parent] = gradient if earlier is None else earlier + gradient
    return found, selects


def conform(gradient: Array, value: Array, op: Op) -> Array:
    """Give a gradient the shape and dtype of its input: what was broadcast forward is summed backward."""
    if type(gradient) is not np.ndarray and not isinstance(gradient, (Operand, np.generic)):
        if gradient is None:
            raise TypeError(f"The rule of {op.name} returned None. Return the gradient of its input.")
        gradient = np.asarray(gradient)
    have, want = gradient.shape, value.shape
    if have != want:
        if (axes := _stretched_axes(have, want)) is None:
            raise ValueError(
                f"The rule of {op.name} gave a gradient of shape {have} for an input of shape {want}. "
                "A rule must return `g` times the derivative, in the shape of that input."
            )
        gradient = total(gradient, axes, False)
        if gradient.shape != want:
            gradient = reshape(gradient, want)
    if gradient.dtype == value.dtype:
        return gradient
    if gradient.dtype.kind == "c":
        raise TypeError(f"The rule of {op.name} gave complex numbers for a real input. Return the real part.")
    return cast(gradient, value.dtype)


@lru_cache(256)
def _stretched_axes(have: Shape, want: Shape) -> Shape | None:
    """The axes along which `want` was broadcast to `have`, or None if it cannot have been."""
    padded = (1,) * (len(have) - len(want)) + want
    axes = tuple(axis for axis, (n, m) in enumerate(zip(have, padded)) if n != m)
    return axes if len(padded) == len(have) and all(padded[axis] == 1 for axis in axes) else None
