"""Running a program on arrays that it cannot take as they are.

An input may be strided. State is written in place, so it must lie in a Buffer that no graph still reads.
"""

from collections import deque
from collections.abc import Callable
from itertools import starmap
from operator import call, setitem
from typing import Any, NamedTuple

import numpy as np

from ..core.buffer import Buffer, read
from ..core.op import Array
from .native import runtime


class Place(NamedTuple):
    """Where the array of one slot comes from."""

    slot: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    field: str = ""  # "_array" or "grad", or nothing for an argument
    is_read: bool = True
    is_written: bool = False
    in_place: bool = False  # as in `p.data -= step`, which those who hold the array must see

    def takes(self, array: Array) -> bool:
        return array is not None and array.dtype == self.dtype and array.shape == self.shape

    def suits(self, array: Array) -> bool:
        """Whether the native code can work on this ndarray where it lies."""
        return array.flags.carray and array.dtype is self.dtype and array.shape == self.shape


class Handover:
    def __init__(self, run: Callable[[list[Array]], int], places: list[Place]) -> None:
        self._run = run
        self._read = [place for place in places if not place.is_written]
        self._written = [place for place in places if place.is_written]

    def run(self, arrays: list[Array], holders: list[Any], cleared: list[Any]) -> bool:
        """Run the program and hand over the new state, or else change nothing and return False."""
        changes: list[Any] = [(setattr, node, "grad", None) for node in cleared]
        shared: list[Array] = []  # arrays that the user holds, and must see updated
        for place in self._written:
            if arrays[place.slot] is None:
                arrays[place.slot] = _writable(place, holders[place.slot], changes, shared)
        # Mostly the inputs are fine, and the native code can be left to check them.
        status = runtime.UNFIT if shared else self._try(arrays, changes)
        if status == runtime.UNFIT:
            for place in self._written:  # a window that another program left may not suit this one
                if arrays[place.slot] is not None and not place.suits(arrays[place.slot]):
                    arrays[place.slot] = None
                    return self.run(arrays, holders, cleared)
            if all(_make_readable(arrays, place, shared) for place in self._read):
                status = self._try(arrays, changes)
        return status == runtime.DONE

    def _try(self, arrays: list[Array], changes: list[Any]) -> int:
        status: list[int] = []
        handing_over = starmap(call, changes)
        try:  # each line is one call into C, so Ctrl-C finds all of the state changed, or none
            status.extend(map(self._run, [arrays]))
        finally:
            if status == [runtime.DONE]:
                deque(handing_over, 0)
        return status[0]


def _writable(place: Place, holder: Any, changes: list[Any], shared: list[Array]) -> Array:
    """Where the program may write this state, or None. What makes that the holder's is added to `changes`."""
    old = getattr(holder, place.field)
    if place.is_read and not place.takes(old):
        return None
    is_lent = type(old) is Buffer and old.is_lent()
    if type(old) is Buffer:
        if place.suits(old.memory) and place.in_place and is_lent:
            shared.append(old.lend())
            return shared[-1]
        if place.suits(old.memory) and not is_lent:
            old.to_write = window = old.lend()
            return window
    shape, dtype = place.shape, place.dtype
    new = Buffer(np.array(read(old), dtype, order="C") if place.is_read else np.empty(shape, dtype))
    new.to_write = window = new.lend()
    if is_lent and place.in_place:
        shared.append(old.lend())
        changes.append((setitem, shared[-1], ..., window))
    else:
        changes.append((setattr, holder, place.field, new))
    return window


def _make_readable(arrays: list[Array], place: Place, shared: list[Array]) -> bool:
    array = read(arrays[place.slot])
    if place.field and not place.takes(array):
        return False
    if any(np.may_share_memory(array, each) for each in shared):
        return False  # eager code would see this input change half way through
    array = np.asarray(array, place.dtype, order="C")
    array = array if array.dtype is place.dtype else array.view(place.dtype)  # equal dtypes differ in letter
    arrays[place.slot] = array if array.flags.aligned else array.copy()
    return True
