"""Nested objects: taken apart into their leaves and put together again, or searched for what they hold."""

import array
import dataclasses
from collections import OrderedDict, UserString, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, ValuesView
from types import MappingProxyType, NoneType, SimpleNamespace
from typing import Any

import numpy as np

# None for a leaf, or (type, keys, the structure of each child). It is hashable, unless an Opener has put
# something else in place of a type. An Opener takes further containers apart: see records.py.
type Opener = Callable[[Any], tuple[Any, dict[Any, Any]] | None]
type Structure = tuple[Any, tuple[Any, ...] | None, tuple[Structure, ...]] | None

_MAPPINGS = frozenset((dict, OrderedDict, frozendict, MappingProxyType))  # each can be made from a dict


def flatten(tree: Any, opener: Opener | None = None) -> tuple[list[Any], Structure]:
    leaves: list[Any] = []
    return leaves, _take_apart(tree, leaves, opener)


def _take_apart(tree: Any, leaves: list[Any], opener: Opener | None) -> Structure:
    kind = type(tree)
    if kind is tuple or kind is list or (issubclass(kind, tuple) and hasattr(kind, "_fields")):
        return kind, None, tuple([_take_apart(child, leaves, opener) for child in tree])
    if kind in _MAPPINGS:
        return kind, tuple(tree), tuple([_take_apart(child, leaves, opener) for child in tree.values()])
    if opener is not None and kind is not np.ndarray and kind is not float and (opened := opener(tree)):
        maker, inside = opened
        return maker, tuple(inside), tuple([_take_apart(child, leaves, opener) for child in inside.values()])
    leaves.append(tree)
    return None


def flatten_like(tree: Any, structure: Structure) -> list[Any] | None:
    """The parts of `tree` where `structure` has its leaves, or None if it is nested in another way."""
    if structure is None:
        return [tree]
    kind, keys, shapes = structure
    if hasattr(kind, "members_of"):
        tree = kind.members_of(tree)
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


# Searching

type Members = Iterable[tuple[Any, Any]]
ATOMS = frozenset({NoneType, bool, int, float, str})  # ruled out first, for speed
# These cannot hold a layer, and going through one may be slow, endless, or a read of a closed file.
_ONLY_DATA = (str, bytes, bytearray, memoryview, range, array.array, UserString, np.lib.npyio.NpzFile)


def is_record(item: Any) -> bool:
    """Whether `item` is there to hold its attributes."""
    return isinstance(item, SimpleNamespace) or dataclasses.is_dataclass(type(item))


def members(item: Any) -> Members:
    """Each member of a container, with its key, position or attribute name. Anything else has none."""
    if type(item) in (list, tuple):
        return enumerate(item)
    if isinstance(item, _ONLY_DATA):
        return ()
    if isinstance(item, (Sequence, ValuesView)):
        return enumerate(item)  # a named tuple too, as checkpoints number its members
    if isinstance(item, Mapping):
        return item.items()
    if isinstance(item, np.ndarray):
        return enumerate(item.flat) if item.dtype == object else ()
    if is_record(item):
        declared = [each.name for each in dataclasses.fields(item)] if dataclasses.is_dataclass(item) else []
        names = dict.fromkeys([*declared, *getattr(item, "__dict__", ())])
        return [(name, getattr(item, name)) for name in names if hasattr(item, name)]
    return ()


def walk(
    roots: Members,
    inside: Callable[[Any], Members] = members,
    *,
    every_path: bool = False,
    wide: bool = False,
) -> Iterator[tuple[tuple[Any, ...], Any]]:
    """Each of the `roots` and all that lies `inside` them, with the keys that lead there. Atoms are left out.

    An object comes once, or by `every_path`. `wide` gives the shortest paths first, and not the deepest.
    """
    seen: dict[int, Any] = {}  # held, or a member that is made on demand could reuse an id
    queue: deque[Any] = deque(((key,), item, ()) for key, item in roots)
    while queue:
        path, item, above = queue.popleft()
        if id(item) in (above if every_path else seen):
            continue
        seen[id(item)] = item
        yield path, item
        if inner := inside(item):
            above = (*above, id(item)) if every_path else ()
            found = [((*path, key), x, above) for key, x in inner if type(x) not in ATOMS]
            queue.extend(found) if wide else queue.extendleft(found[::-1])
