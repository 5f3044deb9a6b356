"""Module: a function with parameters, which it finds by looking through its own attributes."""

import reprlib
import textwrap
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from typing import Any, Self

import numpy as np

from autograd_lite import Tensor
from autograd_lite.extend import RandomStream, clock, constant, tree

from .state import assign, matched, snapshot


class Parameter(Tensor):
    """A Tensor to be learned. It starts as a copy of `data`, outside any graph."""

    def __init__(self, data: Any, requires_grad: bool = True, dtype: Any = None, name: str | None = None):
        super().__init__(constant(data), requires_grad, dtype, name)


class Module:
    """The base of layers and models. Keep parameters and layers in attributes, and write `forward`.

    Nothing needs registering, and they may lie inside sequences, mappings, dataclasses and namespaces.
    """

    training = True
    penalised = True  # whether `l2_penalty` counts this module's weights
    classes_: tuple[str, ...] | None = None  # what each score stands for, after `fit` on labels that are text

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """What calling the module computes."""
        raise NotImplementedError(f"{type(self).__name__} has nothing to compute. Define forward(self, x).")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        start = next(clock)
        try:
            result = self.forward(*args, **kwargs)
        except TypeError as error:
            if str(error) == "'int' object is not callable" and not hasattr(error, "__notes__"):
                error.add_note(
                    "If that was x.size(i), write x.shape[i]. Here x.size is the number of entries."
                )
            raise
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
            for path, item in contents(self)
            if isinstance(item, Tensor)
            and item.is_leaf
            and (item.requires_grad or isinstance(item, Parameter))
        ]

    def parameters(self) -> list[Tensor]:
        """Every parameter, once, in the order of `named_parameters`."""
        return [parameter for _, parameter in self.named_parameters()]

    def modules(self) -> list[Module]:
        """This module and every one inside it."""
        return [item for _, item in contents(self) if isinstance(item, Module)]

    def apply(self, function: Callable[[Module], Any]) -> Self:
        """Call `function` on every module, inner ones first, as to initialise their weights."""
        for module in reversed(self.modules()):
            function(module)
        return self

    def named_tensors(self) -> dict[str, Tensor]:
        """Every leaf Tensor held here, learned or not, by path. A tied weight has several paths."""
        found = contents(self, every_path=True)
        return {path: item for path, item in found if isinstance(item, Tensor) and item.is_leaf}

    def state_dict(self) -> dict[str, np.ndarray[Any, Any]]:
        """Copies of the parameters and buffers (such as running means), under PyTorch's names."""
        return snapshot(self.state_tensors())

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Take on the numbers in `state`, keeping each dtype. If a name or shape differs, nothing changes."""
        assign(matched(self.state_tensors(), state))

    def state_tensors(self) -> dict[str, Tensor]:
        """The Tensors that `state_dict` copies."""
        return {path: t for path, t in self.named_tensors().items() if not isinstance(t, RandomStream)}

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

    def extra_repr(self) -> str:
        """The settings that `print` shows in brackets after the name."""
        return ""

    @reprlib.recursive_repr()
    def __repr__(self) -> str:
        lines = [f"{name}: {text}" for key, item in self._members() for name, text in _shown(str(key), item)]
        inside = self.extra_repr()
        if lines:
            inside = "\n" + textwrap.indent("\n".join(filter(None, [inside, *lines])), "  ") + "\n"
        count = sum(p.size for p in self.parameters())
        frozen = sum(p.size for p in self.parameters() if not p.requires_grad)
        note = f"  # {count:,} parameter{'s' * (count > 1)}" + f", {frozen:,} frozen" * (frozen > 0)
        return f"{type(self).__name__}({inside}){note * (count > 0)}"

    def _members(self) -> Iterable[tuple[Any, Any]]:
        return vars(self).items()


def _shown(name: str, item: Any, above: tuple[int, ...] = ()) -> Iterator[tuple[str, str]]:
    """The lines that `print` gives to an attribute: its outermost modules, or a function used as a layer."""
    if isinstance(item, Module):
        yield name, repr(item)
    elif type(item) not in tree.ATOMS and id(item) not in above:
        lines = [
            line for key, x in tree.members(item) for line in _shown(f"{name}.{key}", x, (*above, id(item)))
        ]
        if callable(item) and not lines:
            yield name, getattr(item, "__name__", type(item).__name__)
        yield from lines


def contents(
    root: Any, without: Iterable[Any] = (), every_path: bool = False
) -> list[tuple[str, Module | Tensor]]:
    """The modules and Tensors that can be reached from `root`, by the first path or by every one."""
    left_out = set(map(id, without))
    inside = (lambda x: () if id(x) in left_out else _inside(x)) if left_out else _inside
    found, sets = [], []
    for path, item in tree.walk([("", root)], inside, every_path=every_path):
        if isinstance(item, (Tensor, Module)) and id(item) not in left_out:
            found.append((_joined(path), item))
        elif type(item) not in (list, tuple) and isinstance(item, Set):
            sets.append((path, item))
    for path, unordered in sets:  # a set may single out layers that are also kept elsewhere
        known = left_out.union(id(item) for _, item in found)
        members = tree.walk(enumerate(unordered), _inside_any)
        if any(isinstance(x, (Module, Tensor)) and id(x) not in known for _, x in members):
            raise TypeError(
                f"{_joined(path)!r} is a set that holds layers or Tensors. A set has no stable order, so "
                "they could not be named, saved or loaded. Keep them in a list or a dict."
            )
    return found


def _inside(item: Any) -> tree.Members:
    return (
        ()
        if isinstance(item, Tensor)
        else item._members()
        if isinstance(item, Module)
        else tree.members(item)
    )


def _inside_any(item: Any) -> tree.Members:
    return enumerate(item) if isinstance(item, Set) else _inside(item)


def _joined(path: tuple[Any, ...]) -> str:
    return ".".join(map(str, path[1:]))
