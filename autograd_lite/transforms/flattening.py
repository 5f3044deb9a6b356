"""Nested parameters as one vector, and back."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..arrays import records
from ..arrays import tree as trees
from ..core.op import Array, as_array
from ..ops.complexes import from_parts
from ..ops.elementwise import astype


def flatten(tree: Any) -> tuple[Array, Callable[[Any], Any]]:
    """Unroll nested lists, tuples, mappings and dataclasses of arrays into `(vector, unflatten)`.

    `unflatten(vector)` restores the nesting, the shapes and the float dtypes. Integers come back as float64,
    so that no step is rounded away, and None stays None. The vector is real: a complex array takes up
    its real parts and then its imaginary parts. Gradients flow through both directions.
    """
    leaves, structure = records.flatten(tree)
    arrays = [None if leaf is None else as_array(leaf) for leaf in leaves]
    are_complex = [x is not None and x.dtype.kind == "c" for x in arrays]
    arrays = [np.stack([x.real, x.imag]) if split else x for x, split in zip(arrays, are_complex)]  # type: ignore[union-attr]
    forms = [None if x is None else (x.shape, x.dtype if x.dtype.kind == "f" else float) for x in arrays]
    parts = [astype(x, form[1]).reshape(-1) for x, form in zip(arrays, forms) if form]
    size = sum(part.size for part in parts)

    def unflatten(vector: Any) -> Any:
        vector = as_array(vector)
        if vector.shape != (size,):
            raise ValueError(f"unflatten needs a vector of shape ({size},), but got shape {vector.shape}.")
        leaves, start = [], 0
        for form, is_complex in zip(forms, are_complex):
            leaf = None
            if form:
                shape, dtype = form
                end = start + math.prod(shape)
                leaf = astype(vector[start:end].reshape(shape), dtype)
                leaf, start = leaf if shape else leaf[()], end
                leaf = from_parts(leaf[0], leaf[1]) if is_complex else leaf
            leaves.append(leaf)
        return trees.unflatten(structure, leaves)

    return np.concatenate(parts) if parts else np.zeros(0), unflatten
