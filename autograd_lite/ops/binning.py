"""Sorting entries into cases: weights that add up by bin, and values that are chosen by case."""

import operator
from functools import partial
from typing import Any

import numpy as np

from ..core.op import Array, Operand, as_array
from ..core.tensor import unwrap
from .constants import require
from .elementwise import astype, keep
from .indexing import ARRAY, index, scatter, split_key, with_item
from .operands import as_operand, implements
from .writing import within


@implements(np.bincount)
def _bincount(x: Any, /, weights: Any = None, minlength: int = 0) -> Array:
    x = unwrap(x)
    x = astype(x, int, casting="same_kind" if x.size else "unsafe")
    weights = np.ones(x.shape, int) if weights is None else astype(as_array(weights), float)
    if x.ndim != 1 or weights.shape != x.shape or minlength < 0:
        raise ValueError(
            f"bincount needs bins and weights along one axis of one length, and minlength >= 0, but got "
            f"shapes {x.shape} and {weights.shape} and minlength={minlength}."
        )
    require(x >= 0, partial(ValueError, "bincount has no negative bins. Subtract the smallest first."))
    # Under jit this is a branch, which always goes the same way if `minlength` covers every bin.
    length = int(np.maximum(x.max() + 1, minlength)) if x.size else operator.index(minlength)
    return scatter(weights, (length,), (ARRAY,), x)


@implements(np.histogram)
def _histogram(a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None) -> Any:
    """The counts are steps in `a`, so they have a gradient only in the weights, and in the bins' widths."""
    if not isinstance(weights, Operand) or isinstance(bins, str):
        asker = next(x for x in (weights, a, bins) if isinstance(x, Operand))
        what = "numpy.histogram, other than with a Tensor of weights and a number or a list of bins,"
        return asker._unsupported(what, np.histogram, (a, bins, range, density, weights), {})
    if (a := as_array(a)).shape != weights.shape:
        raise ValueError(f"histogram needs weights of the data's shape {a.shape}, not {weights.shape}.")
    edges = as_array(bins) if np.ndim(bins) else _even_edges(a, operator.index(bins), range)
    require(
        edges[1:] >= edges[:-1], partial(ValueError, "The edges of the bins must be sorted, and not NaN.")
    )
    x, ends = unwrap(a).reshape(-1), unwrap(edges)
    places = np.clip(np.searchsorted(ends, x, side="right") - 1, 0, len(ends) - 2)
    counted = keep(weights.reshape(-1), (x >= ends[0]) & (x <= ends[-1]))
    sums = scatter(counted, (len(ends) - 1,), (ARRAY,), places)
    return (sums / astype(np.diff(edges), float) / sums.sum() if density else sums), edges


def _even_edges(a: Array, count: int, limits: Any) -> Array:
    if count < 1:
        raise ValueError(f"histogram needs at least one bin, not {count}.")
    if limits is None:
        limits = (a.min(), a.max()) if a.size else (0, 1)
    low, high = map(as_operand, limits)
    dtype = np.result_type(low, high, a.dtype, 1.0)
    margin = astype(as_array(low == high), dtype) / 2
    return astype(np.linspace(low - margin, high + margin, count + 1), dtype)


@implements(np.choose)
def _choose(a: Any, choices: Any, *, mode: str = "raise") -> Array:
    a, choices = astype(unwrap(a), int, casting="same_kind"), list(map(as_operand, choices))
    a, dtype = within(a, len(choices), mode), np.result_type(*choices)
    require((a >= 0) & (a < len(choices)), partial(ValueError, "invalid entry in choice array"))
    shape = np.broadcast_shapes(a.shape, *map(np.shape, choices))
    stack = np.stack([np.broadcast_to(astype(as_array(x), dtype), shape) for x in choices])
    return index(stack, *split_key((a, *np.indices(shape, sparse=True))))


@implements(np.piecewise)
def _piecewise(x: Any, condlist: Any, funclist: Any, *args: Any, **options: Any) -> Array:
    x = as_array(x)
    is_one = not isinstance(condlist, (list, tuple)) and not np.ndim(condlist)
    is_one = is_one or (x.ndim > 0 and not np.ndim(condlist[0]))
    masks = [unwrap(mask) != 0 for mask in ([condlist] if is_one else condlist)]
    if len(funclist) == len(masks) + 1:
        masks.append(~np.any(np.stack(masks), axis=0))
    if len(funclist) != len(masks):
        raise ValueError(f"piecewise needs {len(masks)} functions, or one more for all other entries.")
    y = np.zeros(x.shape, x.dtype)
    for mask, piece in zip(masks, funclist):
        if isinstance(mask, Operand):  # x[mask] would have no fixed shape
            with np.errstate(all="ignore"):
                new = piece(x.copy(), *args, **options) if callable(piece) else piece
            mask = mask.reshape(mask.shape + (1,) * (x.ndim - mask.ndim))
            y = np.where(mask, astype(as_array(new), x.dtype), y)
        elif mask.any():
            y = with_item(y, mask, piece(x[mask], *args, **options) if callable(piece) else piece)
    return y
