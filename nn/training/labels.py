"""Labels that are text. `fit` numbers them in sorted order, and the model keeps them in `.classes_`."""

from functools import partial
from typing import Any

import numpy as np

from autograd_lite import as_array, no_grad
from autograd_lite.extend import Array, Operand

from ..modules.module import Module
from .storage import is_dask
lazy from .chunks import as_dask, distinct

type Classes = tuple[str, ...] | None


def classes_in(y: Any) -> Classes:
    """The distinct labels in sorted order, or None if y holds no text."""
    if isinstance(y, (list, tuple)):
        y = np.array(y, object) if any(isinstance(label, str) for label in y) else None
    if isinstance(y, Operand) or not hasattr(y, "shape") or np.asarray(y).dtype.kind not in "OUT":
        return None
    labels = np.ravel(np.asarray(y)).tolist()
    if not any(isinstance(label, str) for label in labels):
        return None
    for row, label in enumerate(labels):
        if not isinstance(label, str):
            raise ValueError(f"y holds text, but its entry {row} is {label!r}. Fill or drop that row.")
    return tuple(sorted(set(map(str, labels))))


def classes_for(model: Module, y: Any) -> Classes:
    """The classes to train on. A model that already knows all of y's labels keeps its numbering."""
    if is_dask(y):
        y = distinct(y) if (y := as_dask(y)).dtype.kind in "OUT" else None
    found, known = classes_in(y), getattr(model, "classes_", None)
    return known if found and known and set(found) <= set(known) else found


def numbered(y: Any, classes: Classes) -> Any:
    """Each label's place among the classes. Labels that are numbers already stay as they are."""
    if classes is None or (found := classes_in(y)) is None:
        return y
    if unknown := sorted(set(found) - set(classes)):
        raise ValueError(f"The label {unknown[0]!r} is not among those of the training rows.")
    return np.searchsorted(np.array(classes), np.array(np.asarray(y).tolist()))


def numbered_targets(y: Any, classes: Classes) -> Any:
    """`numbered`, also for Dask arrays. It is apart, or `jit` would inspect Dask in every model's cost."""
    if not is_dask(y):
        return numbered(y, classes)
    if classes is None or (y := as_dask(y)).dtype.kind not in "OUT":
        return y
    return y.map_blocks(partial(numbered, classes=classes), meta=np.zeros((0,) * y.ndim, int))


def named(numbers: Array, classes: Classes) -> Array:
    """The reverse of `numbered`."""
    if classes is None:
        return numbers
    if isinstance(numbers, Operand):
        raise TypeError("Compiled code cannot give text. Call predict outside jit, or compile predict_proba.")
    return np.take(np.array(classes), numbers)


def check_scores(model: Module, X: Array, y: Array, classes: tuple[str, ...]) -> None:
    """Refuse a model whose scores for the rows X do not stand for these classes."""
    if getattr(model, "output", None) == "linear":
        raise ValueError(f"Linear outputs need numbers, but y holds text such as {classes[0]!r}.")
    with no_grad():
        scores = as_array(model(X))
    width = scores.shape[-1] if scores.ndim > 1 and scores.shape != y.shape else 1
    if max(width, 2) != len(classes):
        raise ValueError(
            f"y has {len(classes)} distinct labels, such as {classes[0]!r}, but the model's scores tell "
            f"{max(width, 2)} classes apart. Give it one output for each label, and y an example of each."
        )
