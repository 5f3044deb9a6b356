"""The words in which plans and machine code describe arrays."""

from typing import Any

import numpy as np

type Shape = tuple[int, ...]
type DType = np.dtype[Any]
# For each axis of an array, the position `step * i[axis] + start`, where `i` is where we are in some other
# shape. `axis` is None if the position is fixed.
type Index = tuple[tuple[int | None, int, int], ...]
BOOL, INT, FLOAT = np.dtype(bool), np.dtype(np.int64), np.dtype(np.float64)
