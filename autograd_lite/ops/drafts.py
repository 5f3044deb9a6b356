"""Why a loop of `y[i] = ...` is linear, though the graph keeps every version of `y`.

Touching a small part of a large array must not cost the whole array, forward or backward. So such a write
gives a Draft, and the gradient of such a read is a Patch. Any other operation turns them into plain arrays.
"""

import copy
import math
import threading
from collections.abc import Callable
from operator import setitem
from typing import Any

import numpy as np

from ..core.buffer import Store, read
from ..core.op import Array, Op, Shape
from ..core.rules import add
from .indexing import Pattern, add_at, assign, index, join_key, numbered, scatter
from .shape import hollow

LARGE = 256  # entries; up to here, a copy costs less than the bookkeeping
_HUGE = 50_000  # from here on, it pays to add any part in place


def is_small_part(part: int, whole: int) -> bool:
    return whole > LARGE and 16 * part < whole


class Sparing(Store):
    """A Store that indexing, assigning and adding take as it is."""

    __slots__ = ("shape", "dtype")

    def numbers(self) -> Array:
        raise NotImplementedError

    def read(self, op: Op | None = None) -> Array:
        return self if op in _TAKE_STORES else self.numbers()

    def apply(self, op: Op, inputs: tuple[Any, ...]) -> Array:
        first = inputs[0]
        if op is add:
            whole, patch = inputs[::-1] if type(first) is Patch else inputs
            if type(patch) is Patch and patch.fits(whole):
                return Draft.of(whole) + patch
        others = [x.read() if isinstance(x, Store) else x for x in inputs[1:]]
        if op is index and type(first) is Draft and _is_small(first, key := join_key(others[0], others[1:])):
            return first.part(key)
        return op.forward(first if op is assign else read(first), *others)


class Draft(Sparing):
    """One version of an array. The newest has the memory, and each older one what was then overwritten."""

    __slots__ = ("memory", "is_shared", "undo", "places", "lock")

    def __init__(self, memory: Array, older: Draft | None = None) -> None:
        self.shape, self.dtype = memory.shape, memory.dtype
        self.memory: Array = memory
        self.is_shared = False  # somebody has been handed the memory, so it must stay as it is
        self.undo: Any = None  # (the next version, a key, the entries there before)
        self.places: Array = None if older is None else older.places
        self.lock: threading.RLock = threading.RLock() if older is None else older.lock

    @staticmethod
    def of(x: Array) -> Draft:
        return x if type(x) is Draft else Draft(x.numbers() if type(x) is Patch else np.array(read(x)))

    def _restored(self) -> Array:
        if self.memory is None:
            newest, undos = self, []
            while newest.memory is None:
                newest, *undo = newest.undo
                undos.append(undo)
            memory = newest.memory.copy("K")
            for key, before in reversed(undos):
                memory[key] = before
            self.memory, self.undo = memory, None
        return self.memory

    def __add__(self, other: Any) -> Array:
        if type(other) is Patch and other.fits(self):
            return self.changed(add_at, other.key, other.part)
        return add(self, other)

    def numbers(self) -> Array:
        with self.lock:
            self.is_shared = True
            return self._restored()

    def part(self, key: Pattern) -> Array:
        with self.lock:
            if self.memory is None and _is_same(key, self.undo[1]):  # the second rule of `assign` asks this
                return self.undo[2]
            return _own(self._restored()[key])

    def changed(self, write: Callable[[Array, Pattern, Array], None], key: Pattern, part: Array) -> Draft:
        """The next version, after `write(memory, key, part)`."""
        with self.lock:
            memory = self._restored()
            newer = Draft(memory.copy("K") if self.is_shared else memory, self)
            if not self.is_shared:  # before the write, so that this version survives an error or Ctrl-C
                kept = copy.deepcopy(key) if np.ndarray in map(type, key) else key
                self.undo, self.memory = (newer, kept, _own(memory[key])), None
            write(newer.memory, key, part)
            return newer

    def numbered(self) -> Array:
        """Each entry's position in C order, laid out as the entries are. All versions share it."""
        if self.places is None:
            with self.lock:
                places = np.empty_like(self._restored(), np.intp)
            places[...] = numbered(self.shape)
            self.places = places
        return self.places


class Patch(Sparing):
    """Zeros, with `part` added at `key`."""

    __slots__ = ("part", "key")

    def __init__(self, part: Array, shape: Shape, key: Pattern) -> None:
        self.part, self.shape, self.dtype, self.key = part, shape, part.dtype, key

    def fits(self, whole: Array) -> bool:
        return bool(getattr(whole, "shape", ()) == self.shape and whole.dtype == self.dtype)

    def numbers(self) -> Array:
        add_at(total := np.zeros(self.shape, self.dtype), self.key, self.part)
        return total


def _own(part: Array) -> Array:
    return part.copy("K") if type(part) is np.ndarray else part


def _is_same(key: Pattern, other: Pattern) -> bool:
    return (
        key is other
        or len(key) == len(other)
        and all(
            np.array_equal(a, b) and a.dtype == b.dtype if type(a) is type(b) is np.ndarray else a is b
            for a, b in zip(key, other)
        )
    )


def _is_small(x: Array, key: Pattern) -> bool:
    if (size := math.prod(x.shape)) <= LARGE:
        return False
    is_one_entry = len(key) == len(x.shape) and set(map(type, key)) == {int}
    return is_one_entry or is_small_part(hollow(x.shape)[key].size, size)


def _assign(x: Array, new: Array, pattern: Pattern, *arrays: Array) -> Array:
    if _is_small(x, key := join_key(pattern, arrays)):
        return Draft.of(x).changed(setitem, key, new)
    return _assign_plainly(read(x), new, pattern, *arrays)


def _scatter(part: Array, shape: Shape, pattern: Pattern, *arrays: Array) -> Array:
    if (size := math.prod(shape)) > LARGE and (size > _HUGE or is_small_part(part.size, size)):
        return Patch(part, shape, join_key(pattern, arrays))
    return _scatter_plainly(part, shape, pattern, *arrays)


_assign_plainly, assign.forward = assign.forward, _assign
_scatter_plainly, scatter.forward = scatter.forward, _scatter
_TAKE_STORES = frozenset((index, scatter, assign, add))
