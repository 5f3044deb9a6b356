"""Where NumPy's views would make a function differ from the one that `grad` differentiates.

Tensors are values, so a write changes one of them alone, while NumPy would also change each array that
shares those entries. Inside a transform, such a Tensor is marked as outdated and raises if it is used again.
The mark is a change of class, so that reading any other Tensor costs nothing.
"""

import functools
import sys
import weakref
from typing import Any, NoReturn

import numpy as np

from .op import Array, Op, Operand
from .ops.indexing import join_key, split_key


class Link(weakref.ref[Any]):
    """From a part to the whole that it was taken from. `weakref.getweakrefs(whole)` finds them all."""

    __slots__ = ("part", "route")
    part: weakref.ref[Any]
    route: Any  # (the earlier route or None, an operation, its setting)


def link(part: Any, parent: Any, op: Op, setting: Any) -> Link:
    # The only part of a temporary, as in `y = (2 * x).reshape(-1)`, is a whole in its own right.
    if type(parent._source) is Link and sys.getrefcount(parent._base) == 2:  # its reference, and this call's
        parent._source = None
        del parent._base
    whole = _whole(parent)
    new = Link(whole)
    part._base = whole
    new.part, new.route = weakref.ref(part), (None if whole is parent else parent._source.route, op, setting)
    return new


def has_whole(source: weakref.ref[Any]) -> bool:
    """Whether anything but its parts still holds the Tensor that a part was taken from."""
    links = sum(type(each) is Link for each in weakref.getweakrefs(source()))
    return source() is not None and sys.getrefcount(source()) > links + 1  # the one is this call's own


def _whole(tensor: Any) -> Any:
    whole = tensor._source() if type(tensor._source) is Link else None
    return tensor if whole is None else whole


def _follow(route: Any, array: Array) -> Array:
    steps = []
    while route is not None:
        route, *step = route
        steps.append(step)
    for op, setting in reversed(steps):
        array = op.forward(array, setting)
    return array


def _entries(shape: tuple[int, ...], key: Any) -> Array:
    """A mask of `[key]`. Under `jit`, a computed index may be any entry."""
    pattern, *arrays = split_key(key)
    arrays = [x._read() if hasattr(x, "_read") else x for x in arrays]
    if any(isinstance(x, Operand) for x in arrays):
        return np.ones(shape, bool)
    mask = np.zeros(shape, bool)
    mask[join_key(pattern, tuple(arrays))] = True
    return mask


def note_write(tensor: Any, key: Any = ...) -> None:
    """`tensor[key]` has been written to: mark whatever NumPy would have changed with it."""
    whole = _whole(tensor)
    links = [each for each in weakref.getweakrefs(whole) if type(each) is Link]
    if not links:
        return
    if whole is tensor:
        written = _entries(whole.shape, key)
    else:
        missed = _missed(whole)
        written = np.zeros(whole.shape if missed is None else missed.shape, bool)
        written.ravel()[_follow(tensor._source.route, np.arange(written.size).reshape(written.shape))] = True
        if missed is not None or not (whole.is_leaf and whole.requires_grad):  # a parameter must stay usable
            _mark(whole)
            watch = weakref.ref(whole, functools.partial(_MISSED.pop, id(whole)))
            _MISSED[id(whole)] = written if missed is None else missed | written, watch
    for each in links:
        if (part := each.part()) is not None and part is not tensor and _follow(each.route, written).any():
            _mark(part)


_MISSED: dict[int, tuple[Array, Any]] = {}  # by id, since == on Tensors compares entries


def _missed(whole: Any) -> Array:
    """A mask of the entries that were written to through its parts, or None."""
    return _MISSED.get(id(whole), (None,))[0]


def _mark(tensor: Any) -> None:
    if type(tensor).__setitem__ is not _catch_up:
        tensor.__class__ = _outdated(type(tensor))  # type: ignore[arg-type]


@functools.cache
def _outdated(kind: type) -> type:
    refusal = property(_refuse)
    members = {"__slots__": (), "_array": refusal, "_node": refusal, "__setitem__": _catch_up}
    return type(kind.__name__, (kind,), members)


def _catch_up(tensor: Any, key: Any, new: Any) -> None:
    """Python runs `t[i] += v` as `part = t[i]; part += v; t[i] = part`, and the last step mends `t`."""
    missed = _missed(tensor)
    if missed is None or (missed & ~_entries(missed.shape, key)).any():
        _refuse(tensor)
    del _MISSED[id(tensor)]
    tensor.__class__ = type(tensor).__base__
    tensor[key] = new


def _refuse(tensor: Any) -> NoReturn:
    raise RuntimeError(
        "NumPy would have changed this array through a view, as in `row = A[0]; row += 1` or "
        "`old = u[1:]; u[1:] = v`, but a part of a Tensor is a copy. Write to the whole (`A[0] += 1`) and "
        "take parts afterwards, or call .copy() on a part that should be separate."
    )
