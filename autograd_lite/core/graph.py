"""The graph that a forward pass leaves behind, and the backward walk over it."""

from collections.abc import Callable, Container, Sequence
from functools import lru_cache
from itertools import count
from operator import attrgetter, call, getitem
from typing import Any

import numpy as np

from .buffer import Store, read
from .hooks import HOOKS, Function
from .op import PLAIN_TYPES, Array, Op, Operand, Shape
from .rules import broadcast, cast, real, reshape, total

type Gradients = dict[Node, Array]

clock = count()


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
        self.holder: Callable[[], Any] | None = None  # if this gives None, nobody can ask for `grad`
        self.name: str | None = None
        self.notes: dict[str, Any] | None = None  # free for any use, such as by pictures


def nobody() -> None:
    """The `holder` of a node that no Tensor shows."""


def ancestors(*roots: Node, since: float = 0) -> list[Node]:
    """`roots` and the nodes that they depend on, newest first: each comes before all of its inputs."""
    nodes: list[Any] = list(set(roots))
    seen = {None, *nodes}
    for node in nodes:
        for parent in node.inputs:
            if parent not in seen and parent.order >= since:
                seen.add(parent)
                nodes.append(parent)
    nodes.sort(key=attrgetter("order"), reverse=True)
    return nodes


def backpropagate(
    nodes: list[Node], seeds: Gradients, wanted: Container[Node], lift: Function | None = None
) -> Gradients:
    """The gradients of the `wanted` nodes, given those of the last ones. Nothing is written to the graph.

    `lift(value, node)` makes Tensors of what the rules are fed, so that the walk builds a graph itself.
    """
    return HOOKS.get().walk(walk, nodes, seeds, wanted, lift)  # type: ignore[no-any-return]


def pull(node: Any, g: Array, out: Array, values: Sequence[Any], wanted: Sequence[bool]) -> Sequence[Array]:
    """One step of the chain rule: given `g` at a node, the gradient of each wanted input."""
    if node.op.joint_rule:
        if len(gradients := node.op.joint_rule(g, out, *values)) != len(values):
            raise ValueError(f"The rule of {node.op.name} must return a list with a gradient for each input.")
        return gradients  # type: ignore[no-any-return]
    return [rule(g, out, *values) if want else None for rule, want in zip(node.op.rules, wanted)]


@np.errstate(all="ignore")
def walk(
    nodes: list[Node], seeds: Gradients, wanted: Container[Node], lift: Function | None, step: Function = pull
) -> Gradients:
    """The chain rule as a loop. By the time that it reaches a node, all of its gradient has arrived."""
    hook = HOOKS.get().pull
    is_plain = hook is call and step is pull and lift is None
    totals: dict[Any, Array] = dict.fromkeys(nodes)
    totals.update(seeds)
    found, scalar = {}, np.float64
    for node in nodes:
        if (g := totals.pop(node)) is None:
            continue
        op, out, values = node.op, node.out, node.values
        if type(g) not in PLAIN_TYPES and isinstance(g, Store):
            g = g.read(None if node in wanted else op)
        if node in wanted:
            found[node] = g
        if op is None:
            continue
        if lift:
            out, values = lift(out, node), tuple(map(lift, values, node.inputs, strict=False))
        gradients = None  # the commonest case calls each rule below, which spares it a list
        if not is_plain or op.joint_rule:
            gradients = hook(step, node, g, out, values, [parent in totals for parent in node.inputs])
        i = -1
        for parent in node.inputs:
            i += 1  # noqa: SIM113 (enumerate would add a tenth to a walk over Values)
            if parent in totals:
                gradient = op.rules[i](g, out, *values) if gradients is None else gradients[i]  # type: ignore[misc]
                kind, x = type(gradient), values[i]
                is_alike = kind is type(x) and (kind is scalar or gradient.dtype is x.dtype)
                if not is_alike or (kind is not scalar and gradient.shape != x.shape):
                    gradient = conform(gradient, x, op)
                totals[parent] = gradient if (earlier := totals[parent]) is None else earlier + gradient
    return found


def conform(gradient: Array, value: Array, op: Op) -> Array:
    """Give a gradient the shape and dtype of its input: what was broadcast forward is summed backward."""
    if type(gradient) is not np.ndarray:
        if type(gradient) is Several:
            return gradient
        if gradient is None:
            raise TypeError(f"The rule of {op.name} returned None. Return the gradient of its input.")
        gradient = gradient if isinstance(gradient, (Operand, np.generic)) else np.asarray(gradient)
    if gradient.shape != value.shape:
        if (axes := _stretched_axes(gradient.shape, value.shape)) is None:
            raise ValueError(
                f"The rule of {op.name} gave a gradient of shape {gradient.shape} for an input of shape "
                f"{value.shape}. A rule must return `g` times the derivative, in the shape of that input."
            )
        gradient = total(gradient, axes, False)
        gradient = gradient if gradient.shape == value.shape else reshape(gradient, value.shape)
    if gradient.dtype == value.dtype:
        return gradient
    if gradient.dtype.kind == "c" and value.dtype.kind != "c":  # a real input moves only along the real axis
        return conform(real(gradient), value, op)
    return cast(gradient, value.dtype)


@lru_cache(256)
def _stretched_axes(have: Shape, want: Shape) -> Shape | None:
    """The axes along which `want` was broadcast to `have`, or None if it cannot have been."""
    padded = (1,) * (len(have) - len(want)) + want
    axes = tuple(axis for axis, (n, m) in enumerate(zip(have, padded)) if n != m)
    return axes if len(padded) == len(have) and all(padded[axis] == 1 for axis in axes) else None


class Several(Store):
    """The gradients that have arrived for an operation with several results. Any other result gets zeros."""

    def __init__(self, outs: tuple[Array, ...], arrived: dict[int, Array]) -> None:
        self.outs, self.arrived = outs, arrived

    def __add__(self, other: Several) -> Several:
        sums = {i: g + self.arrived[i] if i in self.arrived else g for i, g in other.arrived.items()}
        return Several(self.outs, self.arrived | sums)

    def read(self, op: Op | None = None) -> tuple[Array, ...]:
        return tuple(
            read(self.arrived[i]) if i in self.arrived else broadcast(out.dtype.type(0), out.shape)
            for i, out in enumerate(self.outs)
        )


# Each of several results has a node of its own, which picks it from the tuple.
pick = Op("pick", getitem, (lambda g, out, outs, i: Several(outs, {i: g}),), family="moves")
