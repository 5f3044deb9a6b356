"""Training data, served as batches `(X, y, weights)`: from arrays, or from the user's own iterable."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import repeat
from numbers import Integral
from typing import Any

import numpy as np

from autograd_lite.extend import Array, Sparse, unwrap

from .storage import as_sparse_rows, is_dask, is_sparse, take
lazy from .chunks import Chunks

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


def as_batch(X: Any, y: Any, weights: Any = None) -> Batch:
    """The user's arrays as NumPy's, with equally many rows. A sparse X stays sparse."""
    X = as_sparse_rows(X) if is_sparse(X) else _numbers("X", X)
    if is_sparse(y):
        raise TypeError("Only X may be sparse, since the scores are dense anyway. Pass y.toarray().")
    y = None if y is None else _numbers("y", y)
    weights = None if weights is None else _numbers("sample_weight", weights).astype(float).reshape(-1)
    check_lengths(X, y, weights)
    return X, y, weights


def check_lengths(X: Array, y: Array, weights: Array) -> None:
    """Refuse columns of different lengths, or of none."""
    for name, column in ("y", y), ("sample_weight", weights):
        if column is not None and len(column) != len(X):
            raise ValueError(f"X has {len(X)} rows, but {name} has {len(column)}. Each example needs one.")
    if not len(X):
        raise ValueError("X has no rows. Pass at least one example.")


def check_weights(least: float, total: float) -> None:
    """Refuse sample weights by the least of them and their sum."""
    if not (least >= 0 and 0 < total < math.inf):
        raise ValueError("Sample weights must be finite and 0 or more, and not all 0.")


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
        if is_dask(X):
            return Chunks.of(X, y, weights)
        rows = cls(as_batch(X, y, weights), isinstance(X, np.memmap))
        if (weights := rows.columns[2]) is None:
            return rows
        check_weights(weights.min(), abs(weights).sum())
        return rows if weights.all() else replace(rows, chosen=np.flatnonzero(weights))

    def __len__(self) -> int:
        return len(self.columns[0] if self.chosen is None else self.chosen)

    @property
    def is_remote(self) -> bool:
        """Whether a pass is computed where the rows lie, by Dask."""
        return False

    def totals(self) -> tuple[int, float]:
        """The number of rows, and their weight."""
        if (weights := self.columns[2]) is None:
            return len(self), len(self)
        return len(self), float((weights if self.chosen is None else weights[self.chosen]).sum())

    def split(self, share: float, rng: np.random.Generator) -> tuple[Rows, Rows]:
        """The rows to train on, and a random `share` that is held out."""
        held, order = self._held_out(share), self._order(rng)
        return replace(self, chosen=np.sort(order[held:])), replace(self, chosen=np.sort(order[:held]))

    def _held_out(self, share: float) -> int:
        if not 0 < share < 1 or (held := max(1, round(share * len(self)))) >= len(self):
            raise ValueError(
                f"validation={share} cannot split {len(self)} rows. Pass a share between 0 and 1 that "
                "leaves some to train on, or a pair (X, y)."
            )
        return held

    def whole(self) -> Rows:
        """All rows as one batch, gathered once. A large memory map comes in pieces instead."""
        if self.is_mapped:
            piece = max(2, _PIECE_BYTES // (8 * max(1, self.columns[0][0].size)))
            if len(self) > piece:
                return replace(self, batch_size=piece)
        X, y, weights = (
            np.ascontiguousarray(column)
            if isinstance(column, np.ndarray) and not column.flags.forc
            else column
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
        if self.batch_size is None:
            return iter((self.columns,))
        return self._single_batches() if type(self.columns[0]) is Sparse else self._batches()

    def _single_batches(self) -> Iterator[Batch]:
        """Sparse rows cannot be stacked, so each batch is fetched by itself."""
        order, start = self.chosen if self.rng is None else self._order(self.rng), 0
        for size in self._each_size():
            part = slice(start, start := start + size)
            yield self._take(part if order is None else order[part])

    def _each_size(self) -> Iterator[int]:
        for size, count in self.sizes().items():
            yield from repeat(size, count)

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

    def _take(self, rows: Any) -> Batch:
        return take_batch(self.columns, rows)


def take_batch(batch: Batch, rows: Any) -> Batch:
    """These rows of each column."""
    X, y, weights = (None if column is None else take(column, rows) for column in batch)
    return X, y, weights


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
            yield as_batch(*batch)
        if is_empty:
            raise ValueError("A pass over the batches gave none. Their __iter__ must start again each time.")


def as_data(X: Any, y: Any, weights: Any = None) -> Rows | Stream:
    """Arrays as `Rows`, and an iterable of batches as a `Stream`."""
    if y is not None or hasattr(X, "shape"):
        return Rows.of(X, y, weights)
    if weights is not None:
        raise ValueError("sample_weight needs X and y as arrays, not as batches.")
    return Stream(X)
