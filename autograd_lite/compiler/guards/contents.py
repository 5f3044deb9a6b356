"""Guards for data: the numbers of arrays, the items of containers and the attributes of objects."""

import copy
import keyword
import types
from collections.abc import Buffer, Mapping, MutableSequence, Set, ValuesView
from typing import Any

import numpy as np

from ...core.tensor import Tensor
from .arguments import TENSORS_FIELDS
from .comparing import BOOKKEEPING, is_atom, labels_of, snapshot_of
from .definitions import explore_class
from .origins import holds_parameters, is_library, is_ours, native_class, package_of
from .search import Search

_READS_IN_C = ("__getitem__", "__iter__", "__len__", "__contains__", "__bool__", "__float__", "__index__")
_NAMESPACES = ("SimpleNamespace", "Namespace")  # library classes that only hold what the user put in
_CONTAINERS = (Mapping, tuple, frozenset, MutableSequence, Set, ValuesView)
_FIELDS = (types.GetSetDescriptorType, types.MemberDescriptorType)
_FEW = 32  # items that are worth a test each
_PER_BYTE, _PER_WORD, _PER_ITEM = 1 / 8, 8, 60  # cycles to compare them
_PER_LABELLED = 10_000  # and to ask a library for an array's labels


def explore_tensor(search: Search, x: Tensor, path: str) -> None:
    """Its numbers are an input, but it may have attributes, such as a Parameter's own `decay`."""
    search.tensors[x] = path
    search.explore(x._link and x._link.root, path)
    explore_class(search, type(x), path, constructed=False)
    _attributes(search, x, path, ignored=TENSORS_FIELDS)


def explore_object(search: Search, x: Any, path: str) -> None:
    kind, base = type(x), native_class(type(x))
    if not (is_library(kind) or is_ours(kind)):
        search.add(path, f"type({search.spell(x)}) is {search.spell(kind)}")
    explore_class(search, kind, path, constructed=False)
    # An `__array__` that the user wrote is code like any other, and what it reads is guarded as such.
    if any("__array__" in vars(each) and (each is base or is_library(each)) for each in kind.__mro__):
        return _array(search, x, path)
    _container(search, x, path)
    _attributes(search, x, path, all_count=is_library(kind) and kind.__name__ not in _NAMESPACES)
    if base is not object and not isinstance(x, _CONTAINERS):
        _native(search, x, base, path)


def _array(search: Search, x: Any, path: str) -> None:
    if isinstance(x, Mapping):  # such as xarray's Dataset, which makes its arrays on demand
        search.opaque = path
        return
    array, spelled = np.asarray(x), search.spell(x)
    if array.dtype.hasobject:
        items = tuple(array.flat)
        test = f"all_same(asarray({spelled}).ravel(), {search.spell(items)})"
        search.add(path, test, 10 * _PER_ITEM * len(items))  # a table makes its numbers into objects anew
        search.explore(items, path)
    else:
        search.add(
            path, f"unchanged({spelled}, {search.spell(snapshot_of(array))})", _PER_BYTE * array.nbytes
        )
    if native_class(type(x)) is not type(x) or not isinstance(x, (np.ndarray, np.generic)):
        _labels(search, x, path)


def _labels(search: Search, x: Any, path: str) -> None:
    """All that an array-like has besides its numbers."""
    labels = labels_of(x)
    cycles = _PER_LABELLED + sum(
        _PER_BYTE * len(label) if type(label) is bytes else _PER_ITEM for label in labels
    )
    search.add(path, f"all_same(labels_of({search.spell(x)}), {search.spell(labels)})", cycles)
    # An Index or a dtype cannot change, but `attrs` may hold anything.
    search.queue += [(y, path) for y in labels if isinstance(y, np.ndarray) or not _is_librarys_label(y)]
    # A library keeps caches in private attributes, so those count only if the user's code names them.
    private = {name: value for name, value in _attributes_of(x).items() if name.startswith("_")}
    _attributes(search, x, path, ignored=private.keys())
    for name, value in private.items():
        expression = _expression_for(search, x, name, value)
        search.when_user_names(name, Search.watch, expression, value, f"{path}.{name}")


def _is_librarys_label(x: Any) -> bool:
    return package_of(type(x)) in ("numpy", "pandas") and not hasattr(x, "iloc")


def _container(search: Search, x: Any, path: str) -> None:
    if not isinstance(x, _CONTAINERS):
        return
    items, is_lazy = list(x.items() if isinstance(x, Mapping) else enumerate(x)), False
    if isinstance(x, Mapping):
        keys: list[Any] = [key for key, _ in items]
        search.add(path, f"list({search.spell(x)}) == {search.spell(keys)}", _PER_ITEM * len(keys))
        search.queue += [(key, path) for key in keys if not is_atom(key)]
        is_lazy = type(x) is dict and sum(search.is_lazy(x, key) for key in keys) > 0  # as in globals()
    if isinstance(x, (tuple, frozenset)):
        pass
    elif len(items) <= _FEW and type(x) in (list, dict) and not is_lazy:
        if type(x) is list:
            undo = f"{search.spell(x)}[:] = {search.spell(x.copy())}"
            search.add(path, f"len({search.spell(x)}) == {len(items)}", undo=undo)
        for key, value in items:
            index = key if type(key) is int else search.spell(key)
            search.watch(f"{search.spell(x)}[{index}]", value, f"{path}[{key!r}]")
        return
    elif type(x) in (list, set) and all(type(value) is str for _, value in items):  # a vocabulary, at C speed
        search.add(path, f"{search.spell(x)} == {search.spell(copy.copy(x))}", _PER_WORD * len(items))
    else:
        values = search.spell(x) + (".values()" if isinstance(x, Mapping) else "")
        before = search.spell([value for _, value in items])
        search.add(path, f"all_same({values}, {before})", _PER_ITEM * len(items))
    search.queue += [(value, f"{path}[{key!r}]") for key, value in items if not is_atom(value)]


def _native(search: Search, x: Any, base: type, path: str) -> None:
    """An object of a C class. Calls of its methods are judged, but it can be read without any."""
    if isinstance(x, Buffer):
        before = bytes(memoryview(x))
        test = f"bytes(memoryview({search.spell(x)})) == {search.spell(before)}"
        search.add(path, test, 2 * _PER_BYTE * len(before))
    elif vars(base).get("__hash__") is None and any(hasattr(base, name) for name in _READS_IN_C):
        search.opaque = path
    for name in dir(base):
        # Asked of the object's own class, where a property may stand in front. To run one could change it.
        if name[0] != "_" and type(getattr(type(x), name, None)) in _FIELDS:
            if is_atom(value := getattr(x, name, None)):
                search.when_mentioned(
                    name, Search.watch, f"{search.spell(x)}.{name}", value, f"{path}.{name}"
                )
            elif isinstance(value, np.ndarray):  # which its methods read, as a KDTree's do its points
                search.explore(value, f"{path}.{name}")


_UNSET = sentinel("_UNSET")


def _attributes_of(x: Any) -> dict[str, Any]:
    """Those in its dict and in its slots, where they may be `_UNSET`."""
    slots = [
        name
        for base in type(x).__mro__
        if "__slots__" in vars(base)
        for name, member in vars(base).items()
        if isinstance(member, types.MemberDescriptorType)
    ]
    return dict(getattr(x, "__dict__", ())) | {name: getattr(x, name, _UNSET) for name in slots}


def _expression_for(search: Search, x: Any, name: str, value: Any) -> str:
    if value is _UNSET:
        return f"getattr({search.spell(x)}, {name!r}, {search.spell(_UNSET)})"
    is_plain = name.isidentifier() and not keyword.iskeyword(name) and getattr(x, name, None) is value
    return f"{search.spell(x)}.{name}" if is_plain else f"{search.spell(x)}.__dict__[{name!r}]"


def _attributes(
    search: Search, x: Any, path: str, all_count: bool = False, ignored: Set[str] = frozenset()
) -> None:
    if hasattr(x, "__dict__"):
        search.watch_names(f"{search.spell(x)}.__dict__", vars(x), path, all_count=not ignored)
    attributes = {name: value for name, value in _attributes_of(x).items() if name not in ignored}
    search.attribute_names[id(x)] = set() if all_count else set(attributes)
    is_layer = not isinstance(x, Tensor) and any(map(is_ours, type(x).__mro__))
    for name, value in attributes.items():
        if name in BOOKKEEPING or (value is _UNSET and is_library(type(x))):
            continue  # a cache
        watched = _expression_for(search, x, name, value), value, f"{path}.{name}"
        if all_count or value is _UNSET or (is_layer and holds_parameters(value)):
            search.watch(*watched)
        else:
            search.when_mentioned(name, Search.watch, *watched)


def watch_for_parameters(search: Search, layer: Any) -> None:
    """A Module is looking through its attributes. Those without parameters may change, but not gain any."""
    for name, value in vars(layer).items():
        if name not in search.mentions and not holds_parameters(value):
            expression, path = _expression_for(search, layer, name, value), f"{type(layer).__name__}.{name}"
            if "named_tensors" in search.mentions:  # which finds every Tensor, learned or not
                search.watch(expression, value, path)
                continue
            test = f"not {search.spell(holds_parameters)}({expression})"
            if is_atom(value):  # most attributes are settings or empty, which is quicker to see
                test = f"({expression} is {search.spell(value)} or {test})"
            elif type(value) in (list, dict):
                test = f"({expression} is {search.spell(value)} and not {expression} or {test})"
            search.add(path, test)
