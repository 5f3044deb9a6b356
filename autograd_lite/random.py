"""Random numbers that `jit` can compile: each is a hash of a counter, and the counter lies in a Tensor."""

import math
import operator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .core.op import Array, Op, Operand, Shape, as_array
from .core.tensor import Tensor, constant
from .ops.constants import require
from .ops.elementwise import astype
from .ops.indexing import index, split_key
from .ops.operands import as_operand
from .ops.shape import as_shape
from .transforms.batched import BATCHES, Batched, all_closed

# The constants of SplitMix64 (Steele, Lea and Flood, 2014).
_STRIDE = 0x9E3779B97F4A7C15
_ROUNDS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB))
# `jit` computes np.log by a series of its own. For this operation it calls NumPy, so no digit can differ.
_log = Op("log", np.log, (lambda g, out, x: g / x,), family="elementwise", is_built_in=True)


class RandomStream(Tensor):
    """A place among random numbers. Checkpoints keep it; `state_dict`, like PyTorch's, does not."""

    def draw(self, count: int) -> Array:
        """The next `count` numbers, uniform below 2**64. Only their highest 33 bits are fully stirred."""
        sizes = [batch.size for batch in BATCHES.get()]  # under vmap, each example draws its own
        state, total = self._read(), count * math.prod(sizes)
        bits = state + np.arange(total, dtype=np.uint64) * np.uint64(_STRIDE)
        self.data = state + np.uint64(total * _STRIDE % 2**64)
        for shift, multiplier in _ROUNDS:
            bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(multiplier)
        return all_closed(bits.reshape(*sizes, count), BATCHES.get()) if sizes else bits


def default_rng(seed: Any = None) -> Generator:
    """A generator with the methods of NumPy's, which draws the same fresh numbers eagerly and under `jit`.

    It has a stream of its own, so a seed does not give NumPy's numbers. It is not for cryptography.
    """
    if isinstance(seed, Generator):
        return seed
    return Generator(RandomStream(np.random.default_rng(seed).integers(2**64, size=1, dtype=np.uint64)))


@dataclass(frozen=True, eq=False)
class Generator:
    """What `default_rng` gives. Gradients flow to the parameters of `normal` and `uniform`."""

    stream: RandomStream

    def _bits(self, shape: Shape) -> Array:
        bits = self.stream.draw(math.prod(shape))
        return (bits ^ (bits >> np.uint64(31))).reshape(shape)

    def _fractions(self, shape: Shape, dtype: Any = np.float64) -> Array:
        digits = np.finfo(dtype).nmant + 1
        return astype(astype(self._bits(shape) >> np.uint64(64 - digits), np.int64), dtype) * 2.0**-digits

    def random(self, size: Any = None, dtype: Any = np.float64) -> Array:
        """Uniform in [0, 1)."""
        return _sized(self._fractions(_shape(size), _float_type(dtype)), size)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Array:
        """Uniform in [low, high)."""
        low, high = as_operand(low), as_operand(high)
        shape = _shape(size, low, high)
        require(high >= low, lambda: ValueError("uniform needs low <= high."))
        return _sized(low + (high - low) * self._fractions(shape), size)

    def standard_normal(self, size: Any = None, dtype: Any = np.float64) -> Array:
        """Normal, with mean 0 and deviation 1."""
        return _sized(self._normals(_shape(size), _float_type(dtype)), size)

    def _normals(self, shape: Shape, dtype: Any = np.float64) -> Array:
        """By the method of Box and Muller. An angle needs few digits, and its cosine is then quicker."""
        count = math.prod(shape)
        radius = np.sqrt(-2 * _log(1 - self._fractions(((count + 1) // 2,))))
        angle = self._fractions(radius.shape, np.float32) * np.float32(2 * np.pi)
        return astype(
            np.concatenate([radius * np.cos(angle), radius * np.sin(angle)])[:count], dtype
        ).reshape(shape)

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Array:
        """Normal, with mean `loc` and deviation `scale`."""
        loc, scale = as_operand(loc), as_operand(scale)
        shape = _shape(size, loc, scale)
        require(np.logical_not(scale < 0), lambda: ValueError("normal needs a scale of 0 or more."))
        return _sized(loc + scale * self._normals(shape), size)

    def integers(
        self, low: Any, high: Any = None, size: Any = None, dtype: Any = np.int64, endpoint: bool = False
    ) -> Array:
        """Integers from `low` up to `high`, which `endpoint` includes. With no `high`, from 0 to `low`."""
        low, high = map(_whole, (0, low) if high is None else (low, high), strict=True)
        shape, info = _shape(size, low, high), np.iinfo(np.uint8 if np.dtype(dtype) == bool else dtype)
        top = high if endpoint else high - 1
        require(top >= low, lambda: ValueError("integers needs low < high."))
        require(
            (low >= info.min) & (top <= (1 if np.dtype(dtype) == bool else min(info.max, 2**63 - 1))),
            lambda: ValueError(f"The bounds of integers do not fit {np.dtype(dtype)}."),
        )
        span = astype(top, np.uint64) - astype(low, np.uint64)
        require(
            span < 2**48,
            lambda: ValueError("integers spans at most 2**48 numbers, beyond which it is uneven."),
        )
        return astype(low + astype(self._bits(shape) % (span + 1), np.int64), dtype)[()]

    def permutation(self, x: Any, axis: int = 0) -> Array:
        """The entries of `x` along `axis` in a random order, or the numbers below `x`."""
        if _is_count(x):
            return np.argsort(self._bits((operator.index(x),)))
        return _take(x, self.permutation(np.shape(x)[axis]), axis)

    def choice(self, a: Any, size: Any = None, replace: bool = True, p: Any = None, axis: int = 0) -> Array:
        """Entries of `a` along `axis`, or numbers below `a`, each with its chance in `p`."""
        count, shape = operator.index(a) if _is_count(a) else np.shape(a)[axis], _shape(size)
        wanted = math.prod(shape)
        if wanted and (count < 1 or (not replace and wanted > count)):
            raise ValueError(
                f"choice cannot take {wanted} of {count} entries{'' if replace else ' without replacement'}."
            )
        if p is not None:
            p = _chances(p, count)
        if replace and p is None:
            chosen = self.integers(max(count, 1), size=shape)
        elif replace:  # the number of running totals that a uniform number has passed
            totals = np.cumsum(p)
            chosen = np.searchsorted(totals / totals[-1], self._fractions(shape), side="right")
        elif p is None:
            chosen = self.permutation(count)[:wanted].reshape(shape)[()]
        else:  # the first to arrive, if each arrives at the rate of its chance
            require(
                np.sum(p > 0) >= wanted,
                lambda: ValueError("choice has too few entries with a chance above 0."),
            )
            waits = np.where(p > 0, -np.log(1 - self._fractions((count,))) / np.where(p > 0, p, 1), np.inf)
            chosen = np.argsort(waits)[:wanted].reshape(shape)[()]
        return chosen if _is_count(a) else _take(a, chosen, axis)


def _shape(size: Any, *parameters: Array) -> Shape:
    shapes = [getattr(x, "shape", ()) for x in parameters]
    shape = np.broadcast_shapes(*shapes) if size is None else as_shape(size)
    if np.broadcast_shapes(shape, *shapes) != shape:
        raise ValueError(f"Parameters of shapes {shapes} do not fit size={size}.")
    return shape


def _sized(x: Array, size: Any) -> Array:
    """With no size, a single draw is a Python float, as in NumPy, unless it has a gradient."""
    return x.item() if size is None and not x.shape and not isinstance(x, (Tensor, Batched)) else x


def _float_type(dtype: Any) -> Any:
    if np.dtype(dtype) not in (np.float32, np.float64):
        raise TypeError(f"Random floats are float32 or float64, not {np.dtype(dtype)}.")
    return np.dtype(dtype)


def _whole(bound: Any) -> Array:
    return astype(constant(bound), np.int64)


def _is_count(x: Any) -> bool:
    return isinstance(x, (int, np.integer))


def _chances(p: Any, count: int) -> Array:
    p = as_array(p.detach() if isinstance(p, (Tensor, Batched)) else p)  # a choice has no gradient
    slack = math.sqrt(np.finfo(p.dtype if p.dtype.kind == "f" else float).eps)
    if (p := astype(constant(p), float)).shape != (count,):
        raise ValueError(f"choice needs a chance for each of {count} entries, but p has shape {p.shape}.")
    require(
        np.all(p >= 0) & (abs(np.sum(p) - 1) <= slack),
        lambda: ValueError("The chances in p must be 0 or more, and add up to 1."),
    )
    return p


def _take(a: Any, chosen: Array, axis: int) -> Array:
    if isinstance(a, Operand) or isinstance(chosen, Operand):
        return index(a := as_array(a), *split_key((slice(None),) * (axis % a.ndim) + (chosen,))).copy()
    return np.take(np.asarray(a), chosen, axis)  # of text too
