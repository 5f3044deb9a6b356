"""NumPy's views, on arrays that never change.

A view remembers the route by which it was taken from its root. After a write to the root it follows that
route again, and a write to the view travels back along it to become a write to the root.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..core.op import Array, Operand
from ..core.rules import real, reshape
from ..ops.complexes import from_parts, imag
from ..ops.indexing import assign, index, numbered, with_item
from ..ops.shape import transpose, view

type Step = tuple[Callable[..., Array], tuple[Any, ...], bool]


class Link:
    """The last step of a route: the view is `op(parent, *settings)`."""

    __slots__ = ("root", "earlier", "op", "settings", "writeable", "_layouts")

    def __init__(self, parent: Any, earlier: Link | None, step: Step) -> None:
        self.earlier = earlier
        self.root: Any = parent if earlier is None else earlier.root
        self.op, self.settings, writeable = step
        self.writeable: bool = writeable and (earlier is None or earlier.writeable)
        self._layouts: tuple[Array, Array] = None, None  # the root's and the view's, when last asked

    def route(self) -> list[Link]:
        """Every step, starting at the root."""
        steps = [self]
        while (earlier := steps[-1].earlier) is not None:
            steps.append(earlier)
        return steps[::-1]

    def follow(self, x: Array) -> Array:
        """The same view of `x`, which has the shape of the root."""
        for step in self.route():
            x = step.op(x, *step.settings)
        return x

    def layout(self, array: Array) -> Array:
        """The view's layout, given the root's."""
        steps, link = [], self
        while link is not None and link._layouts[0] is not array:
            steps.append(link)
            link = link.earlier  # type: ignore[assignment]
        shown = array if link is None else link._layouts[1]
        for step in reversed(steps):
            shown = step.op(shown, *plain(step.settings))
            step._layouts = array, shown
        return shown

    def write_back(self, whole: Array, change: Callable[[Array], Array]) -> Array:
        """What the root's entries, `whole`, become if those of the view become `change(entries)`."""
        if not self.writeable:
            raise ValueError("assignment destination is read-only")
        steps, parents = self.route(), [whole]
        for step in steps:
            parents.append(step.op(parents[-1], *step.settings))
        new = change(parents.pop())
        for step, parent in zip(steps[::-1], parents[::-1]):
            new = step._put_back(new, parent)
        return new

    def _put_back(self, new: Array, parent: Array) -> Array:
        if self.op is index:
            return assign(parent, new, *self.settings)
        if self.op is reshape or self.op is transpose:  # their rules move each entry back to its place
            return self.op.rules[0](new, None, parent, *self.settings)  # type: ignore[misc]
        if self.op is real or self.op is imag:
            return from_parts(new, imag(parent)) if self.op is real else from_parts(real(parent), new)
        places = self.op(numbered(parent.shape), *self.settings)
        return with_item(parent, np.unravel_index(places, parent.shape), new)


def plain(settings: tuple[Any, ...]) -> list[Any]:
    """Settings for a question of shape or layout, to which an index that is being recorded is any index."""
    return [0 if isinstance(x, Operand) else x for x in settings]


def steps_of(link: Link) -> list[Step]:
    return [(step.op, step.settings, step.writeable) for step in link.route()]


def view_by(steps: list[Step], x: Array) -> Array:
    """A real view of `x`, which sees its later writes."""
    for op, settings, writeable in steps:
        x = view(op, x, *settings, writeable=writeable)
    return x
