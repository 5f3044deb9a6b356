"""`vmap`: write a function for one example, and run it on all of them at once."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ..arrays import records, tree
from ..core.buffer import read
from ..core.hooks import HOOKS, Function, under
from ..core.op import Array, Operand, as_array
from .batched import BATCHES, WRITES_TO_SHARED, Batch, Batched, among, closed, inside, new_batch, opened


def vmap(function: Callable[..., Any], in_axes: Any = 0, out_axes: Any = 0) -> Callable[..., Any]:
    """`function`, applied to each example along an axis of its arguments, with the results stacked.

    `in_axes` is that axis, or None for an argument that all examples share, or a tuple with one of those for
    each positional argument. It may be nested as the arguments are. Keyword arguments are mapped along axis
    0. `out_axes` says in the same way where the examples go in the results. The function is called once.
    """

    @functools.wraps(function, updated=())
    def mapped(*args: Any, **kwargs: Any) -> Any:
        pairs, structure = _with_axes(
            (args, kwargs), (tuple(in_axes) if type(in_axes) is list else in_axes, 0), "in"
        )
        stacks = [x if axis is None else _examples_first(as_array(x), axis) for x, axis in pairs]
        sizes = {len(x) for x, (_, axis) in zip(stacks, pairs) if axis is not None}
        if len(sizes) != 1:
            found = f"mapped axes of lengths {sorted(sizes)}" if sizes else "nothing to map"
            raise ValueError(
                f"vmap got {found}. Give `in_axes` an axis of one length, or None, for each argument."
            )
        batch = new_batch(sizes.pop())
        leaves = [x if axis is None else closed(x, batch) for x, (_, axis) in zip(stacks, pairs)]
        args, kwargs = tree.unflatten(structure, leaves)
        hooks = HOOKS.get().adding(write=_write)
        result = under(hooks, among, (*BATCHES.get(), batch), function, *args, **kwargs)
        pairs, structure = _with_axes(result, out_axes, "out")
        return tree.unflatten(structure, [_stacked(x, axis, batch) for x, axis in pairs])

    return mapped


def _write(proceed: Function, holder: Any, field: str, new: Any) -> None:
    if type(new) is Batched:
        raise TypeError(WRITES_TO_SHARED)
    proceed(holder, field, new)


def _with_axes(nested: Any, axes: Any, side: str) -> tuple[list[tuple[Any, int | None]], tree.Structure]:
    """Each leaf with its axis. An axis for a whole part of `nested` is that of each leaf in it."""
    chosen, outline = tree.flatten(axes)
    if (parts := tree.flatten_like(nested, outline)) is None:
        raise ValueError(
            f"{side}_axes must be nested as the function's {side}put is, with an axis or None for each part."
        )
    # What all examples share stays the same object, and a dict keeps its own order of keys.
    outer, structure = tree.flatten(nested)
    marked = tree.flatten_like(tree.unflatten(structure, range(len(outer))), outline) or parts
    axis_of = {i: axis for part, axis in zip(marked, chosen) for i in tree.flatten(part)[0]}
    shared = {id(x) for i, x in enumerate(outer) if axis_of[i] is None}
    opened_up = [records.flatten(x, lambda x: id(x) in shared)[0] for x in outer]
    pairs = [(x, None if x is None else axis_of[i]) for i, leaves in enumerate(opened_up) for x in leaves]
    return pairs, records.flatten(nested, lambda x: id(x) in shared)[1]


def _examples_first(x: Array, axis: int) -> Array:
    if not -x.ndim <= axis < x.ndim:
        raise ValueError(
            f"vmap cannot map axis {axis} of shape {x.shape}. For a shared argument, give None in `in_axes`."
        )
    x = np.moveaxis(x, axis, 0) if operator.index(axis) else x
    return x.copy("K") if isinstance(x, Operand) else x  # so that a write to the original does not show


def _stacked(x: Any, axis: int | None, batch: Batch) -> Any:
    if axis is not None:
        return np.moveaxis(inside(read, opened(as_array(x), batch)), 0, axis).copy("K")
    if type(x) is Batched and x.batch is batch:
        raise ValueError("out_axes is None for a result that differs between examples. Give it an axis.")
    return x
