"""The containers that a Module looks into, and what it calls their members."""

import array
import dataclasses
from collections import UserString
from collections.abc import Iterable, Mapping, Sequence, ValuesView
from types import NoneType, SimpleNamespace
from typing import Any

import numpy as np

ATOMS = frozenset({NoneType, bool, int, float, str})  # ruled out first, for speed
# These cannot hold a layer, and going through one may be slow, endless, or a read of a closed file.
_ONLY_DATA = (str, bytes, bytearray, memoryview, range, array.array, UserString, np.lib.npyio.NpzFile)


def is_record(item: Any) -> bool:
    """Whether `item` is there to hold its attributes."""
    return isinstance(item, SimpleNamespace) or dataclasses.is_dataclass(type(item))


def members(item: Any) -> Iterable[tuple[Any, Any]]:
    """Each member of a container, with its key, position or attribute name. Anything else has none."""
    if isinstance(item, _ONLY_DATA):
        return ()
    if isinstance(item, (list, tuple, Sequence, ValuesView)):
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
