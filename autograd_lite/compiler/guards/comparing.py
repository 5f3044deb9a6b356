"""Whether a setting, a container, an array or a random generator is as it was."""

import decimal
import operator
import random
from typing import Any

import numpy as np

from .origins import is_library

ATOMS = (type(None), bool, int, float, complex, str, bytes, np.number, np.bool_, np.dtype, range, type(...))
_NUMPYS_GENERATORS = (
    np.random.Generator,
    np.random.RandomState,
    np.random.BitGenerator,
    np.random.SeedSequence,
)
GENERATORS = (*_NUMPYS_GENERATORS, random.Random)
# What Python itself adds to a namespace, as when somebody reads annotations, copies an instance or warns.
BOOKKEEPING = frozenset(
    {"__annotate__", "__annotate_func__", "__annotations__", "__annotations_cache__"}
    | {"__slotnames__", "__warningregistry__", "_inverted_", "_value2member_map_"}
)
_PLAIN = frozenset(ATOMS)


def is_atom(x: Any) -> bool:
    """Whether its value is all there is to `x`. An instance of a user's subclass may have attributes too."""
    return type(x) in _PLAIN or (issubclass(type(x), ATOMS) and is_library(type(x)))


def state_of(generator: Any) -> str:
    if isinstance(generator, random.Random):
        return "" if isinstance(generator, random.SystemRandom) else repr(generator.getstate())
    if isinstance(generator, np.random.RandomState):
        return repr(generator.get_state(legacy=False))
    bits = getattr(generator, "bit_generator", generator)
    seeds = getattr(bits, "seed_seq", None)  # `spawn` draws nothing, but counts its children there
    return repr((bits.state, getattr(seeds, "n_children_spawned", None)))


def decimal_settings() -> tuple[Any, ...]:
    """What arithmetic on Decimals depends on."""
    context = decimal.getcontext()
    return context.prec, context.rounding, context.Emin, context.Emax, context.clamp, *context.traps.values()


def same(a: Any, b: Any) -> bool:
    """Whether two objects are one, or equal numbers or text. 1 and 1.0 differ, as do 0.0 and -0.0."""
    if a is b or type(a) is not type(b):
        return a is b
    if type(a) in (str, bytes):
        return bool(a == b)
    return all_same(a, b) if isinstance(a, tuple) else is_atom(a) and repr(a) == repr(b)


def all_same(items: Any, before: Any) -> bool:
    return len(items) == len(before) and (
        all(map(operator.is_, items, before, strict=False)) or all(map(same, items, before, strict=False))
    )


def same_names(names: Any, before: list[str], mentions: Any) -> bool:
    """Whether a namespace has gained and lost no name that matters. Without `mentions`, all do."""
    changed = (names.keys() ^ before) - BOOKKEEPING
    return not (changed if mentions is None else any(map(mentions.may_ask_for, changed)))


def labels_of(x: Any) -> list[Any]:
    """What a masked array, a table or the like has besides its numbers, in a form that `same` can compare."""
    labels: list[Any] = []
    if isinstance(x, np.ma.MaskedArray) and x is not np.ma.masked:
        labels += [x.mask.tobytes(), repr(x.fill_value), x.hardmask]
    # Asked of the class, since a table would answer with a column of that name.
    found: dict[str, Any] = {name: getattr(x, name, None) for name in _LABELS if hasattr(type(x), name)}
    for name, label in found.items():
        if name == "coords":
            for key, coordinate in label.variables.items():
                values = coordinate.values
                labels += [key, coordinate.dims, *coordinate.attrs.items()]
                labels.extend(values.flat if values.dtype.hasobject else [values.dtype, values.tobytes()])
        elif name in ("index", "columns") and hasattr(label, "names"):  # of an Index, only these can change
            labels += [label, *label.names, getattr(label, "freqstr", None)]
        elif name in ("attrs", "encoding"):
            labels += [*item for item in label.items()]
        elif name in ("names", "dtypes") and hasattr(label, "__iter__"):  # one for each level or column
            labels.extend(label)
        elif not callable(label):
            labels.append(label)
    return labels


_LABELS = ("name", "names", "dtype", "dtypes", "index", "columns", "dims", "coords", "attrs", "encoding")


def _bytes_of(array: Any) -> Any:
    return (
        np.ascontiguousarray(array.T if array.flags.f_contiguous else array).reshape(-1).view(np.uint8).data
    )


def snapshot_of(array: Any) -> tuple[Any, Any, bool, bytearray]:
    return array.shape, array.dtype, array.flags.f_contiguous, bytearray(_bytes_of(array))


def unchanged(x: Any, snapshot: tuple[Any, Any, bool, bytearray]) -> bool:
    array = np.asarray(x)
    return (array.shape, array.dtype, array.flags.f_contiguous) == snapshot[:3] and snapshot[3] == _bytes_of(
        array
    )


# What the text of a guard may call.
HELPERS = frozendict({f.__name__: f for f in (same, all_same, same_names, labels_of, unchanged, np.asarray)})
