"""What a recording may assume of its arguments, and how a later call is tested against that."""

from collections.abc import Callable, Container
from typing import Any, Literal, NamedTuple

import numpy as np

from ...arrays import tree
from ...core.op import Operand
from ...core.tensor import Tensor
from ...ops.sparse import Sparse
from .comparing import is_atom

type Spell = Callable[[Any], str]  # gives an object a name in generated code


class Kind(NamedTuple):
    """The numbers of an array, number or Tensor are inputs. A setting or an object is part of the program."""

    role: Literal["array", "number", "tensor", "setting", "object"]
    details: tuple[Any, ...]


class Key(NamedTuple):
    """Calls with equal keys can share a recording, as long as its guards hold."""

    tracking: bool
    structure: Any
    kinds: tuple[Kind, ...]


def kinds_of(
    leaves: list[Any], tracking: bool, fixed: Container[int], changing: Container[int]
) -> tuple[Kind, ...] | str:
    """The kind of each argument, or why this call has to be eager.

    A float is an input unless its position is in `fixed`. An int is one only if it is also in `changing`.
    """
    kinds = []
    tensors: dict[int, int] = {}
    for position, leaf in enumerate(leaves):
        kind = type(leaf)
        if kind in _ARRAYS and leaf.dtype.kind in "biufc":
            kinds.append(Kind("array", (leaf.shape, leaf.dtype, leaf.flags.fnc)))
        elif position not in fixed and (
            isinstance(leaf, np.inexact)
            or kind in (float, complex)
            or (position in changing and is_integer(leaf))
        ):
            kinds.append(Kind("number", (kind,)))
        elif isinstance(leaf, Tensor):
            if tracking and not leaf.is_leaf:
                return "an argument is part of the caller's graph"
            if own_attributes(leaf):
                return "an argument is a Tensor with attributes of its own"
            first = tensors.setdefault(id(leaf), position)
            state = leaf.requires_grad, leaf.is_leaf, leaf._link is not None
            kinds.append(Kind("tensor", (kind, leaf.shape, leaf.dtype, *state, first)))
        elif is_atom(leaf):
            kinds.append(Kind("setting", (kind, repr(leaf))))  # unlike ==, repr tells 0.0 from -0.0
        elif kind is Sparse:
            kinds.append(Kind("object", (id(leaf),)))
        elif isinstance(leaf, Operand):
            return f"an argument is a {kind.__name__}, which has to see each operation"
        elif hasattr(kind, "__array__") and not isinstance(leaf, type):
            return f"an argument is a {kind.__name__}, whose methods are not those of an array of numbers"
        else:
            kinds.append(Kind("object", (id(leaf),)))
    return tuple(kinds)


def is_integer(x: Any) -> bool:
    return (type(x) is int or isinstance(x, np.integer)) and -_LARGEST < int(x) < _LARGEST


def own_attributes(tensor: Tensor) -> list[str]:
    """Those that a user has given it."""
    return [x for x in getattr(tensor, "__dict__", ()) if x.isidentifier() and x not in TENSORS_FIELDS]


TENSORS_FIELDS = frozenset({"_array", "_node", "_link", "_name", "_by_hand"})
_LARGEST = 2**62

_ARRAYS = (np.ndarray, np.memmap)


def spell_unpacking(structure: Any, spell: Spell) -> tuple[list[str], str]:
    """Tests that `args` and `kwargs` are nested as recorded, and an expression for their leaves."""
    tests: list[str] = []
    leaves: list[str] = []
    positional, keywords = structure[2]
    _unpack("args", positional, tests, leaves, spell)
    if keywords[1]:
        _unpack("kwargs", keywords, tests, leaves, spell)
    else:
        tests.append("not kwargs")
    is_flat = not keywords[1] and not any(positional[2])
    return tests, "args" if is_flat else f"[{', '.join(leaves)}]"


def _unpack(x: str, structure: tree.Structure, tests: list[str], leaves: list[str], spell: Spell) -> None:
    if structure is None:
        leaves.append(x)
        return
    kind, keys, children = structure
    if x not in ("args", "kwargs"):
        tests.append(f"type({x}) is {spell(kind)}")
    tests.append(f"len({x}) == {len(children)}" if keys is None else f"tuple({x}) == {spell(keys)}")
    for key, child in zip(range(len(children)) if keys is None else map(spell, keys), children):
        _unpack(f"{x}[{key}]", child, tests, leaves, spell)


def spell_tests(kinds: tuple[Kind, ...], leaves: list[Any], spell: Spell) -> tuple[list[str], list[str]]:
    """Tests for every call, and those that matter only if the native code turns an array down."""
    arrays: list[str] = []
    always, tensors = [], []
    for position, (role, details) in enumerate(kinds):
        x = f"leaves[{position}]"
        if role == "array":
            shape, dtype, is_fortran = details
            if is_fortran or not arrays:  # one look turns most other batches away before the guards run
                always.append(f"type({x}) in {spell(_ARRAYS)} and {x}.shape == {shape}")
            arrays.append(f"type({x}) in {spell(_ARRAYS)} and {x}.shape == {shape}")
            arrays.append(f"{x}.dtype == {spell(dtype)} and {x}.flags.fnc is {is_fortran}")
        elif role == "number":
            always.append(f"type({x}) is {spell(details[0])}")
            always += [f"{-_LARGEST} < {x} < {_LARGEST}"] * (details[0] is int)
        elif role == "setting":
            always.append(f"({x} is {spell(leaves[position])} or same({x}, {spell(leaves[position])}))")
        elif role == "object":
            always.append(f"id({x}) == {details[0]}")
        else:
            kind, shape, dtype, requires_grad, is_leaf, is_view, first = details
            always.append(f"type({x}) is {spell(kind)} and ({x}._link is not None) is {is_view}")
            always.append(f"({x}.{'node' if is_view else '_node'} is not None) is {requires_grad}")
            always.append(f"{x}._array.shape == {shape} and {x}._array.dtype == {spell(dtype)}")
            if kind.__dictoffset__:
                always.append(f"not {spell(own_attributes)}({x})")
            if requires_grad:
                always.append(f"({x}._node.op is None) is {is_leaf}")
            if first == position:
                tensors.append(f"id({x})")
            else:
                always.append(f"{x} is leaves[{first}]")
    if len(tensors) > 1:
        always.append(f"len({{{', '.join(tensors)}}}) == {len(tensors)}")
    return always, arrays
