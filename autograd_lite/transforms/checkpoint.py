"""`checkpoint`: trade time for memory, by computing a function's steps again in the backward pass."""

import functools
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..arrays import records, tree
from ..core.buffer import read
from ..core.graph import Node, ancestors, clock, pick
from ..core.op import Array, Op, Operand
from ..core.rules import conj
from ..core.tensor import Tensor, several_results
from .derivatives import vjp

# Its input again. The compiler does not see through it, or it would share the first computation's results.
recall = Op("recall", lambda x: x, (lambda g, out, x: g,), family="elementwise", is_built_in=True)


class Place(NamedTuple):
    """Where a step finds an input: among the arrays that were kept, or after them, the results of steps."""

    number: int


def checkpoint[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """`function`, whose intermediate results are not kept for the backward pass, but computed again then.

    The function itself is called only once. Its operations are replayed, so its random numbers and whatever
    it captured stay as they were.
    """

    @functools.wraps(function, updated=())
    def run(*args: P.args, **kwargs: P.kwargs) -> R:
        start = next(clock)
        leaves, structure = records.flatten(function(*args, **kwargs), records.holds_no_operand)
        made = {x: x.node for x in leaves if isinstance(x, Tensor) and _is_step(x.node, start)}
        fresh = dict(zip(made, _one_step(list(made), start))) if made else {}
        return tree.unflatten(structure, [fresh.get(x, x) if isinstance(x, Tensor) else x for x in leaves])  # type: ignore[no-any-return]

    return run


def _is_step(node: Node | None, start: int) -> bool:
    return node is not None and node.order > start and node.op is not None


def _one_step(results: list[Any], start: int) -> Any:
    """The same results, from a single node that keeps only the inputs of the steps since `start`."""
    nodes: list[Any] = [x for x in ancestors(*[x.node for x in results], since=start) if x.op][::-1]
    kept: dict[Any, tuple[Node | None, Array]] = {}
    inside = set(nodes)
    for node in nodes:
        for parent, value in zip(node.inputs, node.values):
            if parent not in inside and (parent or isinstance(value, (np.ndarray, Operand))):
                kept[parent, id(value)] = parent, value
    places: dict[Any, Place] = {key: Place(number) for number, key in enumerate([*kept, *nodes])}
    steps = [
        (
            x.op,
            [places.get(parent) or places.get((parent, id(v)), v) for parent, v in zip(x.inputs, x.values)],
        )
        for x in nodes
    ]
    ends = [places[x.node].number for x in results]
    tracked = [i for i, (parent, _) in enumerate(kept.values()) if parent]

    def replay(*inputs: Array) -> Any:
        values = list(inputs)
        for op, sources in steps:
            arguments: list[Any] = [values[x.number] if type(x) is Place else x for x in sources]
            values.append(arguments[0][arguments[1]] if op is pick else op(*arguments))
        outs = tuple([read(values[end]) for end in ends])
        return outs if len(outs) > 1 else outs[0]

    def rule(g: Array, out: Array, *inputs: Array) -> list[Array]:
        inputs = tuple([recall(read(x)) if i in tracked else read(x) for i, x in enumerate(inputs)])

        def again(*chosen: Array) -> Any:
            replaced = dict(zip(tracked, chosen))
            return replay(*[replaced.get(i, x) for i, x in enumerate(inputs)])

        pull = vjp(again, *[inputs[i] for i in tracked])[1]  # its gradients are conjugates of a rule's
        found = dict(zip(tracked, map(conj, pull(tree.map_leaves(conj, g)), strict=True)))
        return [found.get(i) for i in range(len(inputs))]

    parents, values = zip(*kept.values()) if kept else ((), ())
    outs = tuple([x._read() for x in results])
    op = Op("checkpoint", replay, joint_rule=rule, composite=True)
    if len(outs) > 1:
        return several_results(outs, Node(op, parents, values, outs))
    result = type(results[0])._wrap(outs[0], node := Node(op, parents, values, outs[0]))
    node.holder = weakref.ref(result)
    return [result]
