"""Whether a setting, a container, an array or a random generator is as it was."""

import operator
import random
from typing import Any

import numpy as np

ATOMS = (type(None), bool, int, float, complex, str, bytes, np.number, np.bool_, np.dtype, range, type(...))


def state_of(generator: Any) -> str:
    if isinstance(generator, random.Random):
        return "" if isinstance(generator, random.SystemRandom) else repr(generator.getstate())
    if isinstance(generator, np.random.RandomState):
        return repr(generator.get_state(legacy=False))
    return repr(getattr(generator, "bit_generator", generator).state)


def same(a: Any, b: Any) -> bool:
    """Whether two objects are one, or equal numbers or text. 1 and 1.0 differ, as do 0.0 and -0.0."""
    if a is b or type(a) is not type(b):
        return a is b
    return all_same(a, b) if isinstance(a, tuple) else isinstance(a, ATOMS) and repr(a) == repr(b)


def all_same(items: Any, before: Any) -> bool:
    return len(items) == len(before) and (
        all(map(operator.is_, items, before, strict=False)) or all(map(same, items, before, strict=False))
    )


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
