"""Writing into a Tensor, directly or through a view. It gets a new node, and older graphs keep the old."""

import weakref
from collections.abc import Callable
from operator import call
from typing import Any

import numpy as np

from ..core.buffer import Buffer, Store, read
from ..core.graph import nobody
from ..core.hooks import HOOKS, tracking, under
from ..core.op import Array, Op, Operand
from ..core.rules import broadcast, cast
from ..core.tensor import Tensor
from ..ops.drafts import LARGE, Draft, is_small_part
from ..ops.indexing import assign, index, split_key, with_item
from ..ops.operands import as_operand
from ..ops.shape import transpose
from .extending import extends
from .methods import fit_in_place, gives_view
from .views import Link, steps_of, view_by


class TensorLink(Link):
    """Keeps the `_array` and `_node` of a view up to date with those of its root."""

    __slots__ = ("hooks", "is_tracked", "root_array", "root_node")

    def __init__(self, parent: Tensor, op: Callable[..., Array], settings: tuple[Any, ...], writeable: bool):
        Link.__init__(self, parent, op, settings, writeable)
        # A view is brought up to date as it was made, whether or not `no_grad` or `jit` has begun since.
        self.hooks = hooks = HOOKS.get()
        is_tracking = hooks.tracks is None or hooks.tracks()
        self.is_tracked: bool = is_tracking and (parent._link is None or parent._link.is_tracked)
        self.root_array, self.root_node = hooks.read(getattr, self.root, "_array"), self.root._node

    def content(self) -> Array:
        return self.hooks.read(getattr, self.root, "_array")

    def refresh(self, view: Tensor) -> None:
        content, node = self.hooks.read(getattr, self.root, "_array"), self.root._node
        if content is self.root_array and node is self.root_node and type(content) is not Buffer:
            return
        is_new = node is not self.root_node  # or else only the numbers have changed
        hooks = self.hooks.adding(tracks=None if self.is_tracked and is_new else _never)
        fresh = under(hooks, self._take, content, view.size, is_new and self.is_tracked and node is not None)
        if is_new:
            _move_in(view, fresh._node, call)
        view._array, self.root_array, self.root_node = fresh._array, content, node

    def _take(self, content: Array, size: int, needs_node: bool) -> Tensor:
        """The view's entries, at a cost that does not depend on the root's size if they are few."""
        if isinstance(content, Store) and is_small_part(size, self.root.size):
            if type(content) is Buffer and not needs_node:
                return Tensor._wrap(self.follow(content.memory).copy("K"))
            if type(content) is Draft and (self.earlier or self.op is not index):
                return index(self.root, *self.key_in_root(content, ...))  # type: ignore[no-any-return]
        return self.follow(self.root)  # type: ignore[no-any-return]

    def key_in_root(self, draft: Draft, key: Any) -> tuple[Any, ...]:
        """An index that picks the same entries from the root as `key` does from the view."""
        return split_key(np.unravel_index(self.follow(draft.numbered())[key], draft.shape))

    def lend(self, view: Tensor, field: str) -> Array:
        array = view_by(steps_of(self), self.root.data)
        return array if self.writeable else np.broadcast_to(array, array.shape)


_NOT_SEEN: Any = sentinel("_NOT_SEEN")


def _never() -> bool:
    return False


def _move_in(tensor: Tensor, node: Any, write: Callable[..., None]) -> None:
    old = tensor._node
    write(setattr, tensor, "_node", node)
    if old is not None and old.holder is not None and old.holder() is tensor:
        old.holder = nobody
    if node is not None:
        node.holder, node.name = weakref.ref(tensor), tensor._name


@extends(Tensor)
class Writes(Tensor):
    def _is_scalar(self) -> bool:
        return not self._link and isinstance(self._array, (np.generic, float, int))

    def _layout(self, order: str = "C") -> Array:
        if self._link:
            return self._link.layout(self._link.root._layout(order))
        if type(content := self._array) is Draft:
            return content.numbered()
        if isinstance(content, Store):
            return content.memory if type(content) is Buffer else read(content)
        return content._layout(order) if isinstance(content, Operand) else np.asarray(content)

    def _view(self, op: Callable[..., Array], settings: tuple[Any, ...], writeable: bool = True) -> Any:
        if type(self._array) is not np.ndarray and self._is_scalar():
            return op(self, *settings)
        link = TensorLink(self, op, settings, writeable)
        if isinstance(link.root_array, Store) and link.root_array.size > LARGE:
            # Wait until it is used, which may be only in part.
            view = Tensor._wrap(broadcast(self.dtype.type(0), link.layout(link.root._layout()).shape))
            link.root_array = link.root_node = _NOT_SEEN
        elif (view := op(self, *settings)) is self or view._link:
            view = Tensor._wrap(view._read(), view.node)
        view._link = link
        return view

    def __getitem__(self, key: Any) -> Any:
        if gives_view(self, *(settings := split_key(key))):
            return self._view(index, settings)
        if self._link and self._link.is_tracked and (in_root := _shortcut(self, key)):
            return index(self._link.root, *in_root)
        return index(self, *settings)

    def __setitem__(self, key: Any, new: Any) -> None:
        new = as_operand(new)
        if self.dtype.kind != "f" and isinstance(new, Tensor) and new.node and tracking():
            raise TypeError(
                f"Storing into a Tensor of {self.dtype} would round the number and drop its gradient. "
                "Create the Tensor with dtype=float."
            )
        if isinstance(new, Tensor) and new._link and _is_there_already(new._link, self, key):
            return
        if self._link and self._link.writeable and (in_root := _shortcut(self, key)):
            self._link.root._change(lambda whole: assign(whole, new, *in_root))
        else:
            self._change(lambda entries: with_item(entries, key, new))

    def _update(self, op: Op, other: Array) -> Any:
        if self._is_scalar() and not (self.is_leaf and self._node):
            return op(self, other)  # as with NumPy's scalars, `s += v` leaves other names for `s` alone

        def change(entries: Tensor) -> Tensor:
            result = op(entries, other)
            return fit_in_place(result if isinstance(result, Tensor) else Tensor(result), entries)  # type: ignore[no-any-return]

        if self._link and self._link.writeable and (in_root := _shortcut(self, ...)):
            self._link.root._change(lambda whole: assign(whole, change(index(whole, *in_root)), *in_root))
        else:
            self._change(change)
        return self

    def _change(self, change: Callable[[Tensor], Tensor]) -> None:
        """Replace the entries by `change(entries)`."""
        if self._link:
            self._read()  # so that hooks know of the view
            return self._link.root._change(lambda whole: self._link.write_back(whole, change))  # type: ignore[no-any-return]
        new, hooks = change(self), HOOKS.get()
        if len(shape := new._array.shape) > 1 and type(new._array) is not Draft:
            new = _laid_like(new, self)
        if new._node is not None and new._node is not self._node:  # under `no_grad` only the numbers change
            if self._node is not None and self._node.op is None:
                raise RuntimeError(
                    "Changing a leaf in place would cut it off from its gradient. To update it, write to "
                    "`.data` or use `with al.no_grad():`. To compute with it, write `t = t + v` or copy it."
                )
            _move_in(self, new._node, hooks.write)
        hooks.write(overwrite, self, "_array", new._array if shape else cast(new._array, new.dtype))


def overwrite(tensor: Tensor, field: str, new: Array) -> None:
    """Give a Tensor new numbers, which whoever holds its `.data` sees too."""
    if type(old := tensor._array) is Buffer and old.is_lent():
        old.lend()[...] = read(new)
    else:
        tensor._array = new


def _shortcut(view: Tensor, key: Any) -> tuple[Any, ...] | None:
    """For a small part of a view of a Draft, its index in the root: the route would touch the whole view."""
    content = view._link.content()
    if type(content) is not Draft or any(isinstance(x, Operand) for x in split_key(key)[1:]):
        return None
    return (
        view._link.key_in_root(content, key)
        if is_small_part(view._layout()[key].size, content.size)
        else None
    )


def _is_there_already(link: TensorLink, whole: Tensor, key: Any) -> bool:
    """Python runs `t[i] += v` as `part = t[i]; part += v; t[i] = part`, and the last step changes nothing."""
    if link.op is not index or len(link.settings) > 1 or link.is_tracked is not tracking():
        return False
    is_parent = link.earlier is whole._link and (link.earlier is not None or link.root is whole)
    return bool(is_parent and link.writeable and link.settings[0] == split_key(key)[0])


def _laid_like(new: Tensor, old: Tensor) -> Tensor:
    """A write moves nothing in memory, and the layout decides which later reshapes are views."""
    before, after = old._layout(), new._layout()
    if before.flags.c_contiguous and after.flags.c_contiguous:
        return new
    axes = tuple(sorted(range(new.ndim), key=lambda axis: -abs(before.strides[axis])))
    return transpose(transpose(new, axes).copy(), tuple(map(axes.index, range(new.ndim))))  # type: ignore[no-any-return]
