"""Copy on write: why a gradient is that of the forward pass as it ran.

Tensors and nodes share plain arrays, and nobody writes to those. Numbers that may change lie in a Buffer.
"""

import threading
import weakref
from typing import Any

import numpy as np

from .op import Array, Op, Operand


class Store(Operand):
    """Numbers that are kept in some other form than a plain array."""

    __slots__ = ()
    level = -2  # every other Operand may hold one

    def read(self, op: Op | None = None) -> Array:
        """The numbers, which no later write will change: as an ndarray, or as `op` can take them."""
        raise NotImplementedError

    def apply(self, op: Op, inputs: tuple[Any, ...]) -> Array:
        return op.forward(*[read(x, op) for x in inputs])


def read(x: Array, op: Op | None = None) -> Array:
    """The numbers in `x`, if it is a Store, and otherwise `x` itself."""
    return x.read(op) if isinstance(x, Store) else x


class Buffer(Store):
    """Memory that is handed out only through windows, which are watched by weak references.

    Any NumPy view of a window keeps that window alive. So once it is gone, nobody is looking.
    """

    __slots__ = ("memory", "shape", "dtype", "readers", "writers", "to_read", "to_write", "lock")

    def __init__(self, memory: Array) -> None:
        self.memory, self.shape, self.dtype = memory, memory.shape, memory.dtype
        self.readers: list[weakref.ref[Array]] = []
        self.writers: list[weakref.ref[Array]] = []
        self.to_read: Array = None  # a window that is kept for the next reader, until a writer comes
        self.to_write: Array = None  # and one that a frequent writer may leave, until anyone else comes
        self.lock = threading.Lock()

    def read(self, op: Op | None = None) -> Array:
        if (window := self.to_read) is None:
            with self.lock:
                if self.is_lent():
                    return self.memory.copy("K")
                self.to_read = window = _window(memoryview(self.memory).toreadonly(), self.readers)
        return window

    def lend(self) -> Array:
        """The numbers, to be written to. If a graph still reads them, it keeps the old memory."""
        with self.lock:
            self.to_read = self.to_write = None
            if self.readers:
                self.memory, self.readers = self.memory.copy("K"), []
            return _window(memoryview(self.memory), self.writers)

    def is_lent(self) -> bool:
        """Whether somebody holds the numbers, and may write to them."""
        self.to_write = None
        return bool(self.writers)


def _window(memory: memoryview, watched: list[weakref.ref[Array]]) -> Array:
    for reference in watched:
        if (window := reference()) is not None:
            return window
    window = np.asarray(memory)
    watched.append(weakref.ref(window, watched.remove))
    return window
