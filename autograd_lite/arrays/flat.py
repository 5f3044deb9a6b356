"""`.flat`: the entries of an array by one running number, to read, write or loop over."""

from typing import Any, Self

import numpy as np

from ..core.op import Array, Operand, as_array
from ..ops.writing import put
from .extending import extends


class Flat:
    """NumPy's `flatiter`. What it reads is a copy, and what it writes is repeated to fit."""

    def __init__(self, base: Array) -> None:
        self.base, self.index = base, 0

    def __len__(self) -> int:
        return int(self.base.size)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Array:
        if self.index == len(self):
            raise StopIteration
        self.index += 1
        return self[self.index - 1]

    def __getitem__(self, key: Any) -> Array:
        if type(key) is int:
            return self.base[self._place(key)]
        part = self.base.reshape(-1)[key]
        return part.copy() if part.ndim else part

    def __setitem__(self, key: Any, new: Any) -> None:
        if type(key) is int:
            self.base[self._place(key)] = new
        elif type(key) is slice:
            put(self.base, np.arange(*key.indices(len(self))), new)
        elif isinstance(key, Operand) and key.dtype != bool:
            put(self.base, key, new)
        elif isinstance(key, Operand) and key.shape == (len(self),):
            np.place(self.base, key, new)
        else:
            put(self.base, np.arange(len(self))[key], new)

    def _place(self, position: int) -> tuple[int, ...]:
        if not -len(self) <= position < len(self):
            raise IndexError(f"index {position} is out of bounds for size {len(self)}")
        return tuple(map(int, np.unravel_index(position % len(self), self.base.shape)))

    def copy(self) -> Array:
        """All of the entries, along one axis."""
        return self.base.flatten()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self.copy(), dtype)

    def __eq__(self, other: Any) -> Any:
        return self.copy() == other

    def __ne__(self, other: Any) -> Any:
        return self.copy() != other


@extends(Operand)
class Flattened(Operand):
    @property
    def flat(self) -> Any:
        """The entries in C order, as if along one axis."""
        return Flat(self)

    @flat.setter
    def flat(self, new: Any) -> None:
        Flat(self)[:] = new

    def put(self, indices: Any, values: Any, mode: str = "raise") -> None:
        """The same as `np.put(self, ...)`."""
        put(self, as_array(indices), values, mode)
