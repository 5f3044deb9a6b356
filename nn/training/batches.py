"""Training data, served as batches `(X, y, weights)`: from arrays, or from the user's own iterable."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import repeat
from numbers import Integral
from typing import Any

import numpy as np

from autograd_lite.extend import Array, unwrap

type Batch = tuple[Array, Array, Array]
_GATHERED_BYTES = 2**19  # shuffled rows are fetched many batches at a time, but few enough to stay in cache
_PIECE_BYTES = 2**25  # of a memory map, as float64


def check_count(name: str, count: Any, least: int = 1) -> None:
    """Refuse anything but a whole number from `least` up."""
    if not isinstance(count, Integral) or count < least:
        raise ValueError(f"{name} must be an integer, {least} or more, but got {count!r}.")


def _numbers(name: str, data: Any) -> Array:
    try:
        array = np.asarray(unwrap(data))  # of a memory map, a view
    except TypeError as error:
        raise TypeError(f"{name} must hold numbers. {error}") from None
    if not array.ndim:
        raise ValueError(f"{name} needs one row for each example, but it is a single number.")
    return array


def _as_batch(X: Any, y: Any, weights: Any = None) -> Batch:
    X = _numbers("X", X)
    y = None if y is None else _numbers("y", y)
    weights = None if weights is None else _numbers("sample_weight", weights).astype(float).reshape(-1)
    for name, column in ("y", y), ("sample_weight", weights):
        if column is not None and len(column) != len(X):
            raise ValueError(f"X has {len(X)} rows, but {name} has {len(column)}. Each example needs one.")
    if not len(X):
        raise ValueError("X has no rows. Pass at least one example.")
    return X, y, weights


@dataclass(frozen=True)
class Rows:
    """Examples in arrays. `chosen` lists the rows in use, so that leaving some out copies nothing."""

    columns: Batch
    is_mapped: bool
    chosen: Array = None
    batch_size: int | None = None
    rng: np.random.Generator | None = None  # shuffles each pass

    @classmethod
    def of(cls, X: Any, y: Any, weights: Any = None) -> Rows:
        """Check the user's arrays, and leave out the rows that weigh nothing."""
        rows = cls(_as_batch(X, y, weights), isinstance(X, np.memmap))
        if (weights := rows.columns[2]) is None:
            return rows
        if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
            raise ValueError("Sample weights must be finite and 0 or more, and not all 0.")
        return rows if weights.all() else replace(rows, chosen=np.flatnonzero(weights))

    def __len__(self) -> int:
        return len(self.columns[0] if self.chosen is None else self.chosen)

    def totals(self) -> tuple[int, float]:
        """The number of rows, and their weight."""
        if (weights := self.columns[2]) is None:
            return len(self), len(self)
        return len(self), float((weights if self.chosen is None else weights[self.chosen]).sum())

    def split(self, share: float, rng: np.random.Generator) -> tuple[Rows, Rows]:
        """The rows to train on, and a random `share` that is held out."""
        if not 0 < share < 1 or (held := max(1, round(share * len(self)))) >= len(self):
            raise ValueError(
                f"validation={share} cannot split {len(self)} rows. Pass a share between 0 and 1 that "
                "leaves some to train on, or a pair (X, y)."
            )
        order = self._order(rng)
        return replace(self, chosen=np.sort(order[held:])), replace(self, chosen=np.sort(order[:held]))

    def whole(self) -> Rows:
        """All rows as one batch, gathered once. A large memory map comes in pieces instead."""
        piece = max(2, _PIECE_BYTES // (8 * max(1, self.columns[0][0].size)))
        if self.is_mapped and len(self) > piece:
            return replace(self, batch_size=piece)
        X, y, weights = (
            column if column is None or column.flags.forc else np.ascontiguousarray(column)
            for column in (self.columns if self.chosen is None else self._take(self.chosen))
        )
        return Rows((X, y, weights), False)

    def in_batches(self, size: int, rng: np.random.Generator | None = None) -> Rows:
        """The rows `size` at a time, shuffled anew on each pass if there is an `rng`."""
        return replace(self, batch_size=size, rng=rng) if size < len(self) else self.whole()

    def sizes(self) -> dict[int, int]:
        """How many batches of each size a pass has."""
        size = self.batch_size or len(self)
        full, rest = divmod(len(self), size)
        if rest == 1:  # a lone row has no variance for BatchNorm, so it joins the batch before it
            full, rest = full - 1, size + 1
        return {rows: count for rows, count in ((size, full), (rest, 1)) if rows and count}

    def __iter__(self) -> Iterator[Batch]:
        return iter((self.columns,)) if self.batch_size is None else self._batches()

    def _batches(self) -> Iterator[Batch]:
        order = self.chosen if self.rng is None else self._order(self.rng)
        start, row_bytes = 0, max(1, self.columns[0][:1].nbytes)
        for size, count in self.sizes().items():
            stride, end = size * math.ceil(_GATHERED_BYTES / (size * row_bytes)), start + size * count
            for first in range(start, end, stride):
                part = slice(first, min(first + stride, end))
                stacks = [
                    repeat(None) if rows is None else rows.reshape(len(rows) // size, size, *rows.shape[1:])
                    for rows in self._take(part if order is None else order[part])
                ]
                yield from zip(*stacks)
            start = end

    def _order(self, rng: np.random.Generator) -> Array:
        return rng.permutation(len(self) if self.chosen is None else self.chosen)

    def _take(self, rows: Any) -> list[Array]:
        return [None if column is None else column[rows] for column in self.columns]


class Stream:
    """Examples that the user has already put into `(X, y)` batches."""

    def __init__(self, batches: Iterable[Any]) -> None:
        self.batches = batches

    def totals(self) -> tuple[int, float]:
        """The number of rows, and their weight. This takes a pass of its own."""
        self.check_repeatable("lam and C need the number of rows before training starts")
        rows = sum(len(X) for X, _, _ in self)
        return rows, rows

    def check_repeatable(self, why: str) -> None:
        """Refuse an iterator, which a second pass would find empty."""
        if isinstance(self.batches, Iterator):
            raise ValueError(
                f"These batches can be read only once, but {why}. Pass a list of them, or an object whose "
                "__iter__ starts again."
            )

    def sizes(self) -> dict[int, int]:
        """Nothing is known of the batches beforehand."""
        return {}

    def __iter__(self) -> Iterator[Batch]:
        is_empty = True
        for batch in self.batches:
            if not isinstance(batch, (tuple, list)) or len(batch) != 2 or np.isscalar(batch[0]):
                raise TypeError("Without y, X must give (X, y) batches. For plain rows, pass y as well.")
            is_empty = False
            yield _as_batch(*batch)
        if is_empty:
            raise ValueError("A pass over the batches gave none. Their __iter__ must start again each time.")


def as_data(X: Any, y: Any, weights: Any = None) -> Rows | Stream:
    """Arrays as `Rows`, and an iterable of batches as a `Stream`."""
    if y is not None or hasattr(X, "shape"):
        return Rows.of(X, y, weights)
    if weights is not None:
        raise ValueError("sample_weight needs X and y as arrays, not as batches.")
    return Stream(X)
