"""Dropout."""

from typing import Any

import numpy as np

from autograd_lite import default_rng
from autograd_lite.extend import OPS, Array, RandomStream, as_floats

from ..modules.module import Module
from .basic import Seed

keep = OPS["keep"]


def _chance(p: float) -> float:
    if not 0 <= p <= 1:
        raise ValueError(f"p is the chance of dropping an entry, from 0 to 1, but got {p}.")
    return float(p)


def dropped(x: Array, p: float, stream: RandomStream) -> Array:
    """`x` with each entry zeroed with probability p, and the rest scaled up to make up for that."""
    if (p := _chance(p)) == 1:
        return keep(x, np.zeros(x.shape, bool))
    stays = stream.draw(x.size) >= np.uint64(int(p * 2**64))
    return keep(x, stays.reshape(x.shape)) * (1 / (1 - p))


class Dropout(Module):
    """In training, zero each entry with probability p and divide the rest by 1 - p. `eval()` turns it off.

    `rng`, a seed or a NumPy generator, fixes the whole sequence of masks, eager or compiled.
    """

    def __init__(self, p: float = 0.5, *, rng: Seed = None) -> None:
        self.p = _chance(p)
        self.stream = default_rng(rng).stream

    def forward(self, x: Any) -> Array:
        x = as_floats(x)
        return dropped(x, self.p, self.stream) if self.training and self.p else x

    def extra_repr(self) -> str:
        return f"p={self.p}"
