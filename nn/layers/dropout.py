"""Dropout. Its random numbers are a hash of a counter, which is arithmetic that `jit` can compile."""

from typing import Any

import numpy as np

from autograd_lite.extend import OPS, Array, as_floats

from ..modules.module import Module, RandomStream
from .basic import Seed

keep = OPS["keep"]

# The constants of SplitMix64 (Steele, Lea and Flood, 2014).
_STRIDE = 0x9E3779B97F4A7C15
_ROUNDS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB))


def _draw(stream: RandomStream, count: int) -> Array:
    """The next `count` numbers of the stream, uniform below 2**64."""
    bits = stream.data + np.arange(count, dtype=np.uint64) * np.uint64(_STRIDE)
    stream.data = stream.data + np.uint64(count * _STRIDE % 2**64)
    for shift, multiplier in _ROUNDS:
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(multiplier)
    return bits  # SplitMix64 goes on to stir the low bits, which a threshold hardly sees


class Dropout(Module):
    """In training, zero each entry with probability p and divide the rest by 1 - p. `eval()` turns it off.

    `rng`, a seed or a NumPy generator, fixes the whole sequence of masks, eager or compiled.
    """

    def __init__(self, p: float = 0.5, *, rng: Seed = None) -> None:
        if not 0 <= p <= 1:
            raise ValueError(f"p is the chance of dropping an entry, from 0 to 1, but got {p}.")
        self.p = float(p)
        self.stream = RandomStream(np.random.default_rng(rng).integers(2**64, size=1, dtype=np.uint64))

    def forward(self, x: Any) -> Array:
        x = as_floats(x)
        if not self.training or self.p == 0:
            return x
        if self.p == 1:
            return keep(x, np.zeros(x.shape, bool))
        stays = _draw(self.stream, x.size) >= np.uint64(int(self.p * 2**64))
        return keep(x, stays.reshape(x.shape)) * (1 / (1 - self.p))

    def extra_repr(self) -> str:
        return f"p={self.p}"
