"""Three parts of the data: one to train on, one to choose settings by, and one to test the choice once."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_consistent_length

from autograd_lite.extend import Array

from .results import Result, Table

_MOST_CLASSES = 20  # distinct whole numbers that are taken for labels even if some are rare


@dataclass(frozen=True, eq=False)
class Part:
    """Rows, their targets, and their ids in the original data. `X, y = part` unpacks it."""

    X: Any
    y: Array
    ids: Array

    @staticmethod
    def of(X: Any, y: Any) -> Part:
        """The ids are a DataFrame's index, or else the rows' numbers."""
        check_consistent_length(X, y)
        X, y = X.tocsr() if sparse.issparse(X) else X if hasattr(X, "shape") else np.asarray(X), np.asarray(y)
        if not len(y):
            raise ValueError("A part of the data has no rows. Give each part at least one.")
        if np.any(y != y):
            raise ValueError("y has missing values, whose error cannot be measured. Drop those rows first.")
        y = y[:, 0] if y.ndim == 2 and y.shape[1] == 1 else y
        return Part(X, y, np.asarray(X.index) if hasattr(X, "iloc") else np.arange(len(y)))

    def take(self, rows: Array) -> Part:
        """The rows at these positions."""
        # pandas and Arrow read X[rows] as a choice of columns.
        X = self.X.take(rows) if hasattr(self.X, "iloc") or hasattr(self.X, "num_rows") else self.X[rows]
        return Part(X, self.y[rows], self.ids[rows])

    def __len__(self) -> int:
        return len(self.y)

    def __iter__(self) -> Iterator[Any]:
        return iter((self.X, self.y))


def looks_like_classes(y: Array) -> bool:
    """Text and booleans are labels, and so are whole numbers of which there are few, or many of each."""
    if y.ndim != 1 or (y.dtype.kind == "f" and np.any(y != np.round(y))):
        return False
    distinct = len(np.unique(y))
    return y.dtype.kind not in "iuf" or distinct <= max(2, min(_MOST_CLASSES, len(y) // 3), len(y) ** 0.5 / 2)


def shuffled(part: Part, by_class: bool, seed: Any) -> Array:
    """A random order of the rows. With `by_class`, every stretch of it has each class in proportion."""
    rng = np.random.default_rng(seed)
    order = rng.permutation(len(part))
    if not by_class:
        return order
    _, labels, counts = np.unique(part.y[order], return_inverse=True, return_counts=True)
    ranks = np.empty(len(part))
    ranks[np.argsort(labels, kind="stable")] = np.arange(len(part)) - np.repeat(
        counts.cumsum() - counts, counts
    )
    # One row of each class leads, so that the shortest stretch still holds them all.
    return order[np.argsort(np.where(ranks, ranks + 0.5, 0) / counts[labels], kind="stable")]


class Split(Result):
    """Ready-made parts, each a pair `(X, y)`. `test` may be left out."""

    title = "Split"

    def __init__(self, train: Any, validation: Any, test: Any = None) -> None:
        self.train, self.validation = _as_part(train), _as_part(validation)
        self.test = None if test is None else _as_part(test)
        shapes = {name: part.X.shape[1:] for name, part in self.parts.items()}
        if len(set(shapes.values())) > 1:
            raise ValueError(
                f"The parts must have the same columns, but their rows have the shapes {shapes}."
            )
        self.is_classification = looks_like_classes(np.concatenate([self.train.y, self.validation.y]))

    @property
    def parts(self) -> dict[str, Part]:
        """The parts, by name."""
        parts = {"train": self.train, "validation": self.validation, "test": self.test}
        return {name: part for name, part in parts.items() if part is not None}

    @cached_property
    def overlaps(self) -> dict[tuple[str, str], Array]:
        """For each pair of parts that share rows of X, the ids of those rows in the later part."""
        keys = {name: _row_keys(part.X) for name, part in self.parts.items()}
        shared = {(a, b): self.parts[b].ids[np.isin(keys[b], keys[a])] for a, b in combinations(keys, 2)}
        return {pair: ids for pair, ids in shared.items() if len(ids)}

    def summary(self) -> list[str]:
        return [
            f"{len(ids):,} {later} rows also occur in {earlier}, so the {later} error may be too low."
            for (earlier, later), ids in self.overlaps.items()
        ]

    def tables(self) -> list[Table]:
        rows = [["all rows", *map(len, self.parts.values())]]
        if self.is_classification:
            labels = np.unique(np.concatenate([self.train.y, self.validation.y]))
            rows += [[str(label), *(np.sum(p.y == label) for p in self.parts.values())] for label in labels]
        return [Table(["", *self.parts], rows)]


def _as_part(pair: Any) -> Part:
    if isinstance(pair, Part):
        return pair
    if not isinstance(pair, (tuple, list)) or len(pair) != 2:
        raise TypeError("Each part is a pair, as in Split(train=(X, y), validation=(X_val, y_val)).")
    return Part.of(*pair)


def _row_keys(X: Any) -> Array:
    """A hash of each row."""
    if sparse.issparse(X):
        X = X.sorted_indices()
        spans = map(slice, X.indptr[:-1], X.indptr[1:], strict=False)
        return np.array([hash((X.indices[span].tobytes(), tuple(X.data[span]))) for span in spans])
    rows = np.asarray(X).reshape(X.shape[0], -1)
    if rows.dtype.kind in "biuf":  # adding 0.0 makes 1 and 1.0 alike, and 0.0 and -0.0
        return np.array([hash((row.astype(float) + 0.0).tobytes()) for row in rows])
    return np.array([hash(repr(row.tolist())) for row in rows])


def split(
    X: Any, y: Any, seed: Any = 0, *, shares: Any = (0.6, 0.2, 0.2), stratify: bool | None = None
) -> Split:
    """Shuffle the rows into parts for training, validation and testing, each with the rows' original ids.

    Classes keep their proportions in each part. `stratify` overrules the guess of whether y holds classes.
    """
    if len(shares) != 3 or min(shares[:2]) <= 0 or shares[2] < 0 or not math.isclose(sum(shares), 1):
        raise ValueError(f"shares must be three numbers that sum to 1, as in (0.6, 0.2, 0.2), not {shares}.")
    whole = Part.of(X, y)
    by_class = looks_like_classes(whole.y) if stratify is None else stratify
    pieces = np.split(
        shuffled(whole, by_class, seed), np.round(np.cumsum(shares[:2]) * len(whole)).astype(int)
    )
    if any(share and not len(rows) for share, rows in zip(shares, pieces)):
        raise ValueError(f"{len(whole)} rows are too few to give each part one. Collect more.")
    rng = np.random.default_rng(seed)
    data = Split(*(whole.take(rng.permutation(rows)) for rows in pieces if len(rows)))
    data.is_classification = by_class if stratify is None else data.is_classification
    return data
