"""Trees with the user's own containers in them: any Mapping, and dataclasses.

`tree.flatten` leaves these whole, since `jit` and primitives take them for settings. Transforms look inside.
"""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from numbers import Number
from typing import Any

from ..core.op import Operand
from . import tree
from .boxes import unboxed


def flatten(nested: Any, whole: Callable[[Any], bool] | None = None) -> tuple[list[Any], tree.Structure]:
    """Like `tree.flatten`. A Mapping or a dataclass stays a leaf only if `whole` says so."""
    leaves, structure = tree.flatten(nested, _open if whole is None else partial(_open, whole=whole))
    return list(map(unboxed, leaves)), structure


def map_operands(function: Callable[[Any], Any], nested: Any) -> Any:
    """Apply `function` to each leaf. A Mapping or a dataclass with no Operand in it stays the same object."""
    leaves, structure = flatten(nested, holds_no_operand)
    return tree.unflatten(structure, map(function, leaves))


def holds_no_operand(x: Any) -> bool:
    return not any(isinstance(item, Operand) for _, item in tree.walk([("", x)]))


def _open(x: Any, whole: Callable[[Any], bool] | None = None) -> tuple[Any, dict[Any, Any]] | None:
    """What makes another `x` from a dict of its members, and those members. None for a leaf."""
    if not _is_container(x) or (whole is not None and whole(x)):
        return None
    if isinstance(x, Mapping):
        return MappingMaker(type(x), (x.default_factory,) if isinstance(x, defaultdict) else ()), dict(x)
    members, settings = split(x)
    return RecordMaker(type(x), settings), members


def _is_container(x: Any) -> bool:
    if isinstance(x, Operand) or hasattr(type(x), "tocsr"):  # one of SciPy's sparse formats is a dict
        return False
    # A Module or a Generator has a state, which a copy would not share.
    return (isinstance(x, Mapping) or tree.is_record(x)) and not any(
        kind.__module__.partition(".")[0] == "autograd_lite" for kind in type(x).__mro__
    )


def split(record: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """The attributes that hold numbers, and the settings: those that hold none, or are marked as static."""
    fields = dataclasses.fields(record) if dataclasses.is_dataclass(record) else ()
    static = {field.name for field in fields if field.metadata.get("static")}
    members: dict[str, Any] = {}
    settings: dict[str, Any] = {}
    for name, x in tree.members(record):
        if not isinstance(getattr(type(record), name, None), cached_property):  # a copy computes its own
            has_numbers = name not in static and any(map(is_numbers, tree.flatten(x, _open)[0]))
            (members if has_numbers else settings)[name] = x
    return members, settings


def is_numbers(x: Any) -> bool:
    """Whether a leaf is a number or an array, and not text, None, a function or the like."""
    return isinstance(x, (Number, Operand, range)) or (
        hasattr(type(x), "__array__") and not isinstance(x, (str, bytes))
    )


@dataclasses.dataclass(frozen=True)
class MappingMaker:
    kind: type
    first: tuple[Any, ...]  # the arguments before the items

    def __call__(self, items: dict[Any, Any]) -> Any:
        for args, kwargs in (((*self.first, items), {}), ((), items)):
            try:
                made = self.kind(*args, **kwargs)
            except TypeError:
                continue
            if len(made) == len(items) and all(key in made and made[key] is x for key, x in items.items()):
                return made
        name = self.kind.__name__
        raise TypeError(
            f"Neither {name}(items) nor {name}(**items) makes a {name} with just those items, so it cannot "
            "be put together again. Pass dict(x) in its place."
        )


@dataclasses.dataclass(frozen=True)
class RecordMaker:
    kind: type
    settings: dict[str, Any]

    def __call__(self, members: dict[str, Any]) -> Any:
        # Not by __init__, whose checks and conversions are meant for parameters and not for their gradients.
        made = self.kind.__new__(self.kind)  # type: ignore[call-overload]
        for name, x in (self.settings | members).items():
            object.__setattr__(made, name, x)
        return made

    def members_of(self, x: Any) -> dict[str, Any] | None:
        """The members of `x`, if it has this type and these settings."""
        if type(x) is not self.kind:
            return None
        members, settings = split(x)
        return members if settings == self.settings else None
