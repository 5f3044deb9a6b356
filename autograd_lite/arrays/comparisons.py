"""An `if` leaves no trace in a graph. This notes when Python last had the chance to branch on one."""

from collections.abc import Callable
from typing import Any

from ..core.graph import Node, clock
from ..core.tensor import Tensor

_latest = -1


def compared_since(node: Node) -> bool:
    """Whether any Tensor that needs a gradient has been compared, or tested, since this node was made."""
    return _latest > node.order


def _noted(compare: Callable[..., Any]) -> Callable[..., Any]:
    def method(self: Tensor, *others: Any) -> Any:
        global _latest
        if self._node or (others and isinstance(others[0], Tensor) and others[0]._node):
            _latest = next(clock)
        return compare(self, *others)

    return method


for _name in ("__lt__", "__le__", "__gt__", "__ge__", "__eq__", "__ne__", "__bool__"):
    setattr(Tensor, _name, _noted(getattr(Tensor, _name)))
