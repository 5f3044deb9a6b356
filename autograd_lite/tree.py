"""Nested lists, tuples and dicts, taken apart into their leaves and put together again."""

from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping
from types import MappingProxyType
from typing import Any

# None for a leaf, or (type, keys, the structure of each child). It is hashable.
type Structure = tuple[type, tuple[Any, ...] | None, tuple[Structure, ...]] | None

_MAPPINGS = frozenset((dict, OrderedDict, frozendict, MappingProxyType))  # each can be made from a dict


def flatten(tree: Any) -> tuple[list[Any], Structure]:
    leaves: list[Any] = []
    return leaves, _take_apart(tree, leaves)


def _take_apart(tree: Any, leaves: list[Any]) -> Structure:
    kind = type(tree)
    if kind is tuple or kind is list or (issubclass(kind, tuple) and hasattr(kind, "_fields")):
        return kind, None, tuple([_take_apart(child, leaves) for child in tree])
    if kind in _MAPPINGS:
        return kind, tuple(tree), tuple([_take_apart(child, leaves) for child in tree.values()])
    leaves.append(tree)
    return None


def flatten_like(tree: Any, structure: Structure) -> list[Any] | None:
    """The parts of `tree` where `structure` has its leaves, or None if it is nested in another way."""
    if structure is None:
        return [tree]
    _, keys, shapes = structure
    if not isinstance(tree, (list, tuple) if keys is None else Mapping) or len(tree) != len(shapes):
        return None
    leaves: list[Any] = []
    for key, shape in zip(keys or range(len(shapes)), shapes):
        if (keys and key not in tree) or (found := flatten_like(tree[key], shape)) is None:
            return None
        leaves += found
    return leaves


def unflatten(structure: Structure, leaves: Iterable[Any]) -> Any:
    return next(iter(leaves)) if structure is None else _put_together(structure, iter(leaves))


def _put_together(structure: Structure, leaves: Iterator[Any]) -> Any:
    if structure is None:
        return next(leaves)
    kind, keys, shapes = structure
    children = [_put_together(shape, leaves) for shape in shapes]
    if keys is not None:
        return kind(dict(zip(keys, children)))
    return kind(children) if kind is tuple or kind is list else kind(*children)


def map_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    leaves, structure = flatten(tree)
    return unflatten(structure, map(function, leaves))
