"""Training data in Dask arrays. The rows stay in their chunks, and are never all in one place."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import batched, repeat
from typing import Any

import dask
import dask.array
import numpy as np
lazy from scipy import sparse

from autograd_lite.extend import Array, Sparse

from .batches import Batch, Rows, as_batch, check_lengths, check_weights, take_batch
from .storage import in_memory, is_dask

# Dask's functions are mostly without annotations.
_dask: Any = dask
da, delayed, compute = _dask.array, _dask.delayed, _dask.compute

_CHUNKS_AT_ONCE = 4  # are fetched and shuffled together for minibatches
_FAN_IN = 8  # results that one task combines


def as_dask(data: Any, like: Array = None) -> Array:
    """A Dask array whose chunks hold known numbers of whole rows: those of `like`, if it is as long."""
    if not is_dask(data):
        data = np.asarray(data)
    elif hasattr(data, "to_dask_array"):
        data = data.to_dask_array(lengths=True)
    if not data.ndim:
        raise ValueError("X, y and sample_weight need one row for each example, but one is a single number.")
    if np.isnan(data.shape).any():  # as after X[mask]
        data = data.copy().compute_chunk_sizes()
    rows = data.chunks[0] if is_dask(data) else -1
    chunks = like.chunks[0] if like is not None and len(like) == len(data) else rows, *data.shape[1:]
    return data.rechunk(chunks) if is_dask(data) else da.from_array(data, chunks, name=False)


def each_chunk(function: Callable[..., Any], *columns: Array) -> list[Any]:
    """A task for each chunk of rows, which calls `function` on that part of each column."""
    # Not optimised, as in `in_memory`.
    blocks = (repeat(None) if x is None else x.to_delayed(optimize_graph=False).ravel() for x in columns)
    return [delayed(function)(*parts) for rows, *parts in zip(columns[0].chunks[0], *blocks) if rows]


def combined(combine: Callable[[Sequence[Any]], Any], tasks: Sequence[Any]) -> Any:
    """The tasks' results, combined a few at a time on the workers, so that only one comes back.

    The order is fixed, so a sum rounds alike whichever worker finishes first.
    """
    while len(tasks) > 1:
        tasks = [delayed(combine)(list(group)) for group in batched(tasks, _FAN_IN, strict=False)]
    return tasks[0].compute()


def distinct(labels: Array) -> Array:
    """The distinct entries, in no order."""
    found = combined(lambda sets: set().union(*sets), each_chunk(lambda y: set(y.ravel().tolist()), labels))
    return np.array(list(found), object)


@dataclass(frozen=True)
class Chunks(Rows):
    """`Rows` whose `parts` are Dask tasks. Each gives one chunk as a batch, of `counts` rows."""

    parts: Sequence[Any] = ()
    counts: Sequence[int] = ()
    weight: float = 0.0

    @classmethod
    def of(cls, X: Any, y: Any, weights: Any = None) -> Chunks:
        """Cut y and the weights as X is cut, and leave out the rows that weigh nothing."""
        X = as_dask(X)
        y, weights = (None if column is None else as_dask(column, X) for column in (y, weights))
        check_lengths(X, y, weights)
        if weights is not None:
            check_weights(in_memory(weights.min()), in_memory(abs(weights).sum()))
        counts = [rows for rows in X.chunks[0] if rows]
        return cls((X, y, weights), False)._holding(each_chunk(_counting, X, y, weights), counts)

    def _holding(self, parts: Sequence[Any], counts: Sequence[int]) -> Chunks:
        weight = sum(counts)
        if self.columns[2] is not None:
            counts, weights = zip(*compute(*map(delayed(_totals), parts)))
            weight = sum(weights)
        parts = [part for part, rows in zip(parts, counts) if rows]
        return replace(self, parts=parts, counts=[rows for rows in counts if rows], weight=weight)

    def __len__(self) -> int:
        return sum(self.counts)

    @property
    def is_remote(self) -> bool:
        """Only shuffled minibatches come to this process, since each step needs the one before."""
        return self.rng is None

    def totals(self) -> tuple[int, float]:
        """The number of rows, and their weight."""
        return len(self), self.weight

    def split(self, share: float, rng: np.random.Generator) -> tuple[Rows, Rows]:
        """The rows to train on, and a random `share` that is held out: the same share of every chunk."""
        held = np.diff(np.cumsum([0, *self.counts], dtype=object) * self._held_out(share) // len(self))
        seeds = rng.integers(2**63, size=len(held)).tolist()

        def side(places: list[slice]) -> Chunks:
            counts = [len(range(rows)[some]) for rows, some in zip(self.counts, places)]
            parts = [delayed(_drawn)(*each) for each in zip(self.parts, seeds, places)]
            return self._holding(parts, counts)

        return side([slice(n, None) for n in held]), side([slice(n) for n in held])

    def whole(self) -> Rows:
        """All rows, in pieces that are the chunks."""
        return replace(self, batch_size=max(self.counts), rng=None)

    def in_batches(self, size: int, rng: np.random.Generator | None = None) -> Rows:
        """Shuffled batches. Without an `rng` the order does not matter, so the chunks will do."""
        return self.whole() if rng is None else replace(self, batch_size=min(size, len(self)), rng=rng)

    def sizes(self) -> dict[int, int]:
        """How many batches of each size a pass has."""
        return Counter(self.counts) if self.is_remote else super().sizes()

    def __iter__(self) -> Iterator[Batch]:
        if self.rng is None:
            return (part.compute() for part in self.parts)
        return self._shuffled(self.rng)

    def _shuffled(self, rng: np.random.Generator) -> Iterator[Batch]:
        """The chunks in a random order, a few at a time, with the rows of those few shuffled together."""
        groups = batched(rng.permutation(len(self.parts)).tolist(), _CHUNKS_AT_ONCE, strict=False)
        pool: Batch = None, None, None
        waiting = np.arange(0)  # the pool's rows that are still to be served
        for size in self._each_size():
            while len(waiting) < size:
                rest = [take_batch(pool, waiting)] if len(waiting) else []
                pool = None, None, None  # frees it before more arrives
                pool = _joined([*rest, *compute(*(self.parts[i] for i in next(groups)))])
                waiting = rng.permutation(len(pool[0]))
            yield take_batch(pool, waiting[:size])
            waiting = waiting[size:]


def _counting(X: Any, y: Any, weights: Any) -> Batch:
    batch = as_batch(X, y, weights)
    return batch if weights is None or batch[2].all() else take_batch(batch, np.flatnonzero(weights))


def _totals(batch: Batch) -> tuple[int, float]:
    return len(batch[0]), float(batch[2].sum())


def _drawn(batch: Batch, seed: int, places: slice) -> Batch:
    """The rows at these places of a shuffle, which the seed makes the same on any worker."""
    return take_batch(batch, np.sort(np.random.default_rng(seed).permutation(len(batch[0]))[places]))


def _joined(batches: Sequence[Batch]) -> Batch:
    X, y, weights = map(_stacked, zip(*batches))
    return X, y, weights


def _stacked(parts: Sequence[Array]) -> Array:
    if type(parts[0]) is Sparse:
        return Sparse.of_rows(sparse.vstack([part.entries.matrix for part in parts], "csr"))
    return None if parts[0] is None else np.concatenate(parts)
