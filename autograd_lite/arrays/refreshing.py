"""How a Tensor that is a view keeps up with its root."""

import weakref
from collections.abc import Callable
from operator import call
from typing import Any

import numpy as np

from ..core.buffer import Buffer
from ..core.graph import clock, nobody
from ..core.hooks import HOOKS, under
from ..core.op import Array, Operand
from ..core.rules import real
from ..core.tensor import Tensor
from ..ops.complexes import imag
from ..ops.drafts import Draft, is_small_part
from ..ops.indexing import index, split_key
from .views import Link, Step, steps_of, view_by

NOT_SEEN: Any = sentinel("NOT_SEEN")


class TensorLink(Link):
    """Brings the `_array` and `_node` of a view up to date when they are next used."""

    __slots__ = ("parent", "hooks", "is_tracked", "made", "seen", "seen_node", "bypassed")

    def __init__(self, parent: Tensor, step: Step) -> None:
        # A view is brought up to date as it was made, whether or not `no_grad` or `jit` has begun since.
        self.parent, self.hooks, self.made = parent, (hooks := HOOKS.get()), next(clock)
        # To `jit`, a view from outside is an input like any other, and so a root.
        earlier = parent._link if parent._link and parent._link.hooks.read == hooks.read else None
        Link.__init__(self, parent, earlier, step)
        is_tracking = hooks.tracks is None or hooks.tracks()
        self.is_tracked: bool = is_tracking and (earlier is None or earlier.is_tracked)
        self.seen = self.seen_node = self.bypassed = NOT_SEEN

    def content(self) -> Array:
        return self.hooks.read(getattr, self.root, "_array")

    def version(self) -> Any:
        """Something that stays the same object until the root's numbers may have changed."""
        content = self.hooks.read(getattr, self.root, "_array")
        return (
            content
            if type(content) is not Buffer
            else object()
            if content.to_read is None
            else content.to_read
        )

    def is_fresh(self) -> bool:
        return self.version() is self.seen and self.root._node is self.seen_node

    def refresh(self, view: Tensor) -> None:
        if self.is_fresh():
            return
        if self.earlier and (in_root := self.parent._link.shortcut(self.op, self.settings)):
            return self._renew(view, lambda: index(self.root, *in_root))
        stale = [view]
        while (link := stale[-1]._link).earlier and not link.earlier.is_fresh():
            stale.append(link.parent)
        for each in reversed(stale):
            each._link._renew(each, each._link._from_parent)

    def _from_parent(self) -> Tensor:
        parent = Tensor._wrap(self.parent._array, self.parent._node) if self.earlier else self.parent
        return self.op(parent, *self.settings)  # type: ignore[no-any-return]

    def _renew(self, view: Tensor, take: Callable[[], Tensor]) -> None:
        is_new = self.root._node is not self.seen_node  # or else only the numbers have changed
        hooks = self.hooks.adding(tracks=None if self.is_tracked and is_new else never)
        fresh = under(hooks, take)
        view._array = under(hooks, fresh._read)
        if is_new:
            move_in(view, node := fresh.node, call)
            if node and all(x is None or x.order < self.made for x in node.inputs):
                node.order = self.made  # it was only put off, so it is as old as the view
            if node and self.bypassed is self.root._node:
                node.holder = nobody  # its `.grad` would be only a part of its gradient
        self.seen, self.seen_node = self.version(), self.root._node

    def shortcut(self, op: Any, settings: tuple[Any, ...], for_writing: bool = False) -> Any:
        """The index in the root of a small part of this view of a Draft: the route would touch all of it."""
        draft = self.content()
        if op is not index or type(draft) is not Draft or HOOKS.get().read != self.hooks.read:
            return None
        if any(isinstance(x, Operand) for x in settings) or (self.is_fresh() and not for_writing):
            return None
        if any(step.op in (real, imag) for step in self.route()):  # half of an entry has no index
            return None
        places = index(self.layout(draft.numbered()), *settings)
        if not is_small_part(places.size, draft.size):
            return None
        link: Any = self
        while link is not None and link.bypassed is not self.root._node:
            link.bypassed, link = self.root._node, link.earlier
        return split_key(np.unravel_index(places, draft.shape))

    def lend(self, view: Tensor, field: str) -> Array:
        array = view_by(steps_of(self), self.root.data)
        return array if self.writeable else np.broadcast_to(array, array.shape)


def never() -> bool:
    return False


def move_in(tensor: Tensor, node: Any, write: Callable[..., None]) -> None:
    """Give a Tensor another node. Nobody can ask for the gradient of the old one any more."""
    old = tensor._node
    write(setattr, tensor, "_node", node)
    if old is not None and old.holder is not None and old.holder() is tensor:
        old.holder = nobody
    if node is not None:
        node.holder, node.name = weakref.ref(tensor), tensor._name
