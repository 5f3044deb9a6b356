"""The block that transformers are stacked from."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from autograd_lite import relu
from autograd_lite.extend import Array

from ..modules.module import Module
from .attention import MultiheadAttention
from .basic import Linear, Seed, in_dtype
from .dropout import Dropout
from .gelu import gelu
from .normalization import LayerNorm

_ACTIVATIONS = frozendict[str, Callable[[Array], Array]](relu=relu, gelu=gelu)


class TransformerEncoderLayer(Module):
    """Self-attention, and then a small network at each position. Each is added to its own input.

    With `norm_first=True`, and `is_causal=True` in the call, it is the block of a GPT.
    """

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: str | Callable[[Array], Array] = "relu",
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        bias: bool = True,
        *,
        dtype: Any = float,
        rng: Seed = None,
    ) -> None:
        if not callable(activation) and activation not in _ACTIVATIONS:
            raise ValueError(f'activation must be "relu", "gelu" or a function, but got {activation!r}.')
        rng = np.random.default_rng(rng)
        self.self_attn = MultiheadAttention(
            d_model, nhead, dropout, bias, batch_first=batch_first, dtype=dtype, rng=rng
        )
        self.linear1 = Linear(d_model, dim_feedforward, bias, dtype=dtype, rng=rng)
        self.linear2 = Linear(dim_feedforward, d_model, bias, dtype=dtype, rng=rng)
        self.norm1, self.norm2 = (
            LayerNorm(d_model, layer_norm_eps, bias=bias, dtype=dtype) for _ in range(2)
        )
        self.dropout = Dropout(dropout, rng=rng)
        self.activation = activation if callable(activation) else _ACTIVATIONS[activation]
        self.norm_first = norm_first

    def forward(
        self, src: Any, src_mask: Any = None, src_key_padding_mask: Any = None, is_causal: bool = False
    ) -> Array:
        attend = partial(self._attend, mask=src_mask, padding=src_key_padding_mask, is_causal=is_causal)
        x = self._added(in_dtype(src, self.linear1.weight), attend, self.norm1)
        return self._added(x, self._feed_forward, self.norm2)

    def _added(self, x: Array, change: Callable[[Array], Array], norm: LayerNorm) -> Array:
        return x + self.dropout(change(norm(x))) if self.norm_first else norm(x + self.dropout(change(x)))

    def _attend(self, x: Array, mask: Any, padding: Any, is_causal: bool) -> Array:
        return self.self_attn(x, x, x, padding, need_weights=False, attn_mask=mask, is_causal=is_causal)[0]

    def _feed_forward(self, x: Array) -> Array:
        return self.linear2(self.dropout(self.activation(self.linear1(x))))
