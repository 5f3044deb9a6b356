"""Writing into a Tensor, directly or through a view. It gets a new node, and older graphs keep the old."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..core.buffer import Buffer, Store, read
from ..core.hooks import HOOKS, tracking
from ..core.op import Array, Op, Operand
from ..core.rules import broadcast, cast
from ..core.tensor import Tensor, constant
from ..ops.drafts import LARGE, Draft, is_small_part
from ..ops.indexing import assign, index, split_key, storable, with_item
from ..ops.operands import as_operand
from ..ops.shape import hollow, transpose
from .boxes import check_not_frozen
from .extending import extends
from .methods import fit_in_place, gives_view
from .refreshing import TensorLink, move_in
from .views import plain


@extends(Tensor)
class Writes(Tensor):
    def _is_scalar(self) -> bool:
        return not self._link and isinstance(self._array, (np.generic, float, int, complex))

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
        link = TensorLink(self, (op, settings, writeable))
        content = link.content()
        if type(content) in (Draft, Buffer) and content.size > LARGE:
            shape = op(hollow(self.shape), *plain(settings)).shape
            # Wait until it is used: that may be only in part, or only through `.data`.
            if type(content) is Draft or (
                self._link is None and is_small_part(math.prod(shape), content.size)
            ):
                view = Tensor._wrap(broadcast(self.dtype.type(0), shape))
                view._link = link
                return view
        if (view := op(self, *settings)) is self or view._link:
            view = Tensor._wrap(view._read(), view.node)
        view._link, link.seen, link.seen_node = link, link.version(), link.root._node
        return view

    def __getitem__(self, key: Any) -> Any:
        if gives_view(self, *(settings := split_key(key))):
            return self._view(index, settings)
        if self._link and self._link.is_tracked and (in_root := self._link.shortcut(index, settings)):
            return index(self._link.root, *in_root)
        return index(self, *settings)

    def __setitem__(self, key: Any, new: Any) -> None:
        new = as_operand(new)
        if self.dtype.kind not in "fc" and isinstance(new, Tensor) and new.node and tracking():
            raise TypeError(
                f"Storing into a Tensor of {self.dtype} would round the number and drop its gradient. "
                "Create the Tensor with dtype=float."
            )
        if isinstance(new, Tensor) and not tracking() and self.node is not None:
            constant(new, is_parameter=True)
        if isinstance(new, Tensor) and new._link and _is_there_already(new._link, self, key):
            return
        if (
            self._link
            and self._link.writeable
            and (in_root := self._link.shortcut(index, split_key(key), True))
        ):
            self._link.root._change(lambda whole: assign(whole, storable(new, self.dtype), *in_root))
        else:
            self._change(lambda entries: with_item(entries, key, new))

    def _update(self, op: Op, other: Array) -> Any:
        if self._is_scalar() and not (self.is_leaf and self._node):
            return op(self, other)  # as with NumPy's scalars, `s += v` leaves other names for `s` alone

        def change(entries: Tensor) -> Tensor:
            result = op(entries, other)
            return fit_in_place(result if isinstance(result, Tensor) else Tensor(result), entries)  # type: ignore[no-any-return]

        if (
            self._link
            and self._link.writeable
            and (in_root := self._link.shortcut(index, split_key(...), True))
        ):
            self._link.root._change(lambda whole: assign(whole, change(index(whole, *in_root)), *in_root))
        else:
            self._change(change)
        return self

    def _change(self, change: Callable[[Tensor], Tensor]) -> None:
        """Replace the entries by `change(entries)`."""
        if self._link:
            self._read()  # so that hooks know of the view
            return self._link.root._change(lambda whole: self._link.write_back(whole, change))  # type: ignore[no-any-return]
        if not self.shape:
            check_not_frozen(self)
        new, hooks = change(self), HOOKS.get()
        if not isinstance(new, Tensor):  # an Operand that lies above Tensors, so a hook decides
            return hooks.write(setattr, self, "_array", new)
        if len(shape := new._array.shape) > 1 and type(new._array) is not Draft:
            new = _laid_like(new, self)
        if new._node is not None and new._node is not self._node:  # under `no_grad` only the numbers change
            if self._node is not None and self._node.op is None:
                raise RuntimeError(
                    "Changing a leaf in place would cut it off from its gradient. To update it, write to "
                    "`.data` or use `with al.no_grad():`. To compute with it, write `t = t + v` or copy it."
                )
            move_in(self, new._node, hooks.write)
        hooks.write(overwrite, self, "_array", new._array if shape else cast(new._array, new.dtype))


def overwrite(tensor: Tensor, field: str, new: Array) -> None:
    """Give a Tensor new numbers, which whoever holds its `.data` sees too."""
    if type(old := tensor._array) is Buffer and old.is_lent():
        old.lend()[...] = read(new)
    else:
        tensor._array = new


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
