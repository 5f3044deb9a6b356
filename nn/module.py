"""Module: a function with parameters, which it finds by looking through its own attributes."""

from __future__ import annotations

import weakref
from collections.abc import Iterable, Iterator
from typing import Any, Self

from autograd_lite import Tensor
from autograd_lite.graph import clock


class Parameter(Tensor):
    """A Tensor to be learned. It starts as a copy of `data`, outside any graph."""

    def __init__(self, data: Any, requires_grad: bool = True, dtype: Any = None, name: str | None = None):
        super().__init__(data.detach() if isinstance(data, Tensor) else data, requires_grad, dtype, name)


class Module:
    """The base of layers and models. Keep parameters and layers in attributes, and write `forward`.

    Nothing needs registering, and they may lie inside lists, tuples and dicts.
    """

    training = True

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """What calling the module computes."""
        raise NotImplementedError(f"{type(self).__name__} has nothing to compute. Define forward(self, x).")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        start = next(clock)
        result = self.forward(*args, **kwargs)
        if isinstance(result, Tensor) and (node := result.node) is not None and node.order > start:
            node.notes = node.notes or {}  # pictures box the nodes from `start` to this one as a layer
            node.notes.setdefault("layers", []).append((weakref.ref(self), start))
        return result

    def named_parameters(self) -> list[tuple[str, Tensor]]:
        """Each parameter with its path, such as "0.weight". A tied weight is listed once.

        A parameter is a Parameter, or any other leaf Tensor or Value that needs a gradient.
        """
        return [
            (path, item)
            for path, item in _contents(self, (), set())
            if isinstance(item, Tensor)
            and item.is_leaf
            and (item.requires_grad or isinstance(item, Parameter))
        ]

    def parameters(self) -> list[Tensor]:
        """Every parameter, once, in the order of `named_parameters`."""
        return [parameter for _, parameter in self.named_parameters()]

    def modules(self) -> list[Module]:
        """This module and every one inside it."""
        return [item for _, item in _contents(self, (), set()) if isinstance(item, Module)]

    def zero_grad(self) -> None:
        """Forget the gradients, which `backward()` would otherwise add to."""
        for parameter in self.parameters():
            parameter.grad = None

    def train(self, mode: bool = True) -> Self:
        """Set `.training` here and in every module inside."""
        for module in self.modules():
            module.training = mode
        return self

    def eval(self) -> Self:
        """The same as `train(False)`."""
        return self.train(False)

    def _members(self) -> Iterable[tuple[Any, Any]]:
        return vars(self).items()


def _contents(item: Any, path: tuple[str, ...], seen: set[int]) -> Iterator[tuple[str, Module | Tensor]]:
    """The modules and Tensors that can be reached from `item`, each by the first path to it."""
    if not isinstance(item, (Module, Tensor, dict, list, tuple)) or id(item) in seen:
        return
    seen.add(id(item))
    if isinstance(item, (Module, Tensor)):
        yield ".".join(path), item
    members: Iterable[tuple[Any, Any]] = ()
    if isinstance(item, Module):
        members = item._members()
    elif isinstance(item, dict):
        members = item.items()
    elif isinstance(item, (list, tuple)):
        members = enumerate(item)
    for key, member in members:
        yield from _contents(member, (*path, str(key)), seen)
