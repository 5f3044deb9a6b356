"""Noting the comparisons that Python code makes, which leave no trace in a graph."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from autograd_lite import Op, Tensor
from autograd_lite.extend import HOOKS, Array, Node, ancestors, compared_since, under, unwrap


class Comparison(NamedTuple):
    """An operation such as `x > 0`, on whose result the code may have branched."""

    op: Op
    inputs: tuple[Node | None, ...]
    values: tuple[Array, ...]
    result: Array


def watch[T](function: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    """Call `function`, and note each comparison that it makes on a Tensor, as in `if x > 0:`.

    The live page of its result then refuses any input for which one of them would come out differently.
    """
    comparisons: list[Comparison] = []

    def note(proceed: Callable[..., Any], op: Op, inputs: tuple[Any, ...]) -> Any:
        result = proceed(op, inputs)
        nodes = tuple(x.node if isinstance(x, Tensor) else None for x in inputs)
        if any(nodes) and not op.rules and not op.joint_rule and op.name != "check":
            values = tuple(unwrap(x) if isinstance(x, Tensor) else x for x in inputs)
            comparisons.append(Comparison(op, nodes, values, np.copy(result)))
        return result

    result = under(HOOKS.get().adding(apply=note), function, *args, **kwargs)
    if not isinstance(result, Tensor):
        raise TypeError(
            f"watch needs a function that returns a Tensor or a Value, not {type(result).__name__}."
        )
    if (node := result.node) is not None:
        node.notes = node.notes or {}
        node.notes.setdefault("comparisons", []).extend(comparisons)
    return result


def comparisons_behind(output: Node) -> list[Comparison]:
    """Those that were noted on the way to a result."""
    return [x for node in ancestors(output) if node.notes for x in node.notes.get("comparisons", ())]


def is_watched(output: Node) -> bool:
    """Whether all of the code that led to a result was watched."""
    return "comparisons" in (output.notes or ())


def may_hide_a_branch(output: Node) -> bool:
    return not is_watched(output) and compared_since(ancestors(output)[-1])
