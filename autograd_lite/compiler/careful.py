"""The careful way to run a program, for arrays that it cannot take as they are.

An input may be strided, and a Tensor's array may be shared with a graph or with the user.
"""

from collections import deque
from collections.abc import Callable, Iterator
from itertools import chain, repeat
from operator import setitem
from sys import getrefcount
from typing import Any, NamedTuple

import numpy as np

from ..op import Array
from . import runtime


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

    def owns(self, array: Array) -> bool:
        """Whether the native code can write to this ndarray."""
        return array.base is None and array.flags.carray and array.dtype is self.dtype and self.takes(array)


class Careful:
    def __init__(self, run: Callable[[list[Array]], int], places: list[Place]) -> None:
        self._run = run
        self._read = [place for place in places if not place.is_written]
        self._written = [(place.slot, place) for place in places if place.is_written]
        self._arguments = [place for place in places if not place.field]

    def run(self, arrays: list[Array], holders: list[Any], cleared: list[Any]) -> bool:
        """Run the program and hand over the new state, or else change nothing and return False."""
        # Mostly the only trouble is a shared array, and the native code can be left to check the rest.
        status = self._try(arrays, holders, cleared, thorough=False)
        if status == runtime.UNFIT:
            status = self._try(arrays, holders, cleared, thorough=True)
        return status == runtime.DONE

    def _try(self, arrays: list[Array], holders: list[Any], cleared: list[Any], thorough: bool) -> int:
        shared: list[Array] = []
        originals: dict[int, Array] = {}
        handover = self._make_private(arrays, holders, shared, originals, thorough)
        places = self._read if thorough or shared else self._arguments
        if handover is None or not _make_readable(arrays, places, shared):
            return _REFUSED
        changes = chain(handover, map(setattr, cleared, repeat("grad"), repeat(None)))
        status: list[int] = []
        try:  # each line is one call into C, so Ctrl-C finds all of the state changed, or none
            status.extend(map(self._run, [arrays]))
        finally:
            if status == [runtime.DONE]:
                deque(changes, 0)
        if status == [runtime.UNFIT]:
            assert not thorough
            for slot, array in originals.items():
                arrays[slot] = array
        return status[0]

    def _make_private(
        self,
        arrays: list[Array],
        holders: list[Any],
        shared: list[Array],
        originals: dict[int, Array],
        thorough: bool,
    ) -> Iterator[None] | None:
        """Put copies in place of the arrays that others hold. Running the result hands the copies over.

        An array that the user holds, and must see updated, is added to `shared`.
        """
        ndarray, copy, empty = np.ndarray, np.array, np.empty
        owners, fields, replaced, copied = [], [], [], []
        for slot, place in self._written:
            old = arrays[slot]
            if getrefcount(old) == _UNSHARED and type(old) is ndarray and (not thorough or place.owns(old)):
                continue
            _, shape, dtype, field, is_read, _, in_place = place
            originals[slot] = old
            if not is_read:
                arrays[slot] = empty(shape, dtype)
            elif old is None or old.dtype != dtype or old.shape != shape:
                return None
            else:
                arrays[slot] = copy(old, dtype, order="C")
            if in_place and type(old) is ndarray and (field == "grad" or holders[slot]._lent):
                shared.append(old)
                copied.append(slot)
            else:
                owners.append(holders[slot])
                fields.append(field)
                replaced.append(slot)
        take = arrays.__getitem__  # only later, as the native code counts the references to each array
        return chain(
            map(setattr, owners, fields, map(take, replaced), strict=False),
            map(setitem, shared, repeat(...), map(take, copied)),
        )


def _make_readable(arrays: list[Array], places: list[Place], shared: list[Array]) -> bool:
    for slot, shape, dtype, field, _, _, _ in places:
        old = arrays[slot]
        if shared and any(np.may_share_memory(old, array) for array in shared):
            return False  # eager code would see this input change half way through
        if field and (old is None or old.dtype != dtype or old.shape != shape):
            return False
        old = np.asarray(old, dtype, order="C")
        old = old if old.dtype is dtype else old.view(dtype)  # equal dtypes may have different letters
        arrays[slot] = old if old.flags.aligned else old.copy()
    return True


_REFUSED = -1
_UNSHARED = 3  # references: the holder's, the list's and a variable's
