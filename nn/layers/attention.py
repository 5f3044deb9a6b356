"""Attention: each position takes a weighted mean of the others. Names and shapes are PyTorch's."""

from collections.abc import Callable
from typing import Any

import numpy as np

from autograd_lite import as_array, default_rng, softmax
from autograd_lite.extend import Array, as_floats, astype

from .. import init
from ..modules.module import Module, Parameter
from .basic import Linear, Seed, check_sizes, in_dtype, linear
from .dropout import Dropout, dropped

_UNSEEDED = default_rng()


def attention_weights(
    query: Array, key: Array, masks: list[Array], is_causal: bool, scale: Any = None
) -> Array:
    """What each query takes from each key. A mask is True where it may look, or is added to the scores."""
    scores = (query * (query.shape[-1] ** -0.5 if scale is None else scale)) @ key.mT
    allowed = np.tri(scores.shape[-2], scores.shape[-1], dtype=np.bool) if is_causal else np.True_
    if not masks:
        return softmax(np.where(allowed, scores, -np.inf) if is_causal else scores)
    for mask in masks:
        if mask.dtype != bool:
            mask, added = mask != -np.inf, astype(mask, scores.dtype)
            scores = scores + added
        allowed = allowed & mask
    # A query that may look nowhere would give 0 / 0. It gets equal scores, and then no weights.
    looks = np.any(allowed, -1, keepdims=True)
    return softmax(np.where(allowed, scores, np.where(looks, -np.inf, scores.dtype.type(0)))) * looks


def _as_mask(mask: Any, name: str) -> Array:
    if (mask := as_array(mask)).dtype.kind not in "bf":
        raise TypeError(
            f"{name} must hold bools, or floats to add to the scores, but got {mask.dtype}. "
            "For zeros and ones, pass `mask.astype(bool)`."
        )
    return mask


def scaled_dot_product_attention(
    query: Any,
    key: Any,
    value: Any,
    attn_mask: Any = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
    rng: Any = _UNSEEDED,
) -> Array:
    """softmax(query @ key.mT / sqrt(width)) @ value, for shapes (..., positions, width).

    `attn_mask` is True where a query may look, or is added to the scores. One that may look nowhere gives
    zeros. `is_causal` hides later positions. To fix the dropout, pass an `al.default_rng` as `rng`.
    """
    query, key, value = map(as_floats, (query, key, value))
    if min(query.ndim, key.ndim, value.ndim) < 2 or (query.shape[-1], value.shape[-2]) != key.shape[:-3:-1]:
        raise ValueError(
            "Attention needs shapes (..., queries, width), (..., keys, width) and (..., keys, any), "
            f"but got {query.shape}, {key.shape} and {value.shape}."
        )
    if enable_gqa:  # groups of query heads share a key and a value
        key, value = (np.repeat(x, query.shape[-3] // x.shape[-3], -3) for x in (key, value))
    masks = [] if attn_mask is None else [_as_mask(attn_mask, "attn_mask")]
    pairs = query.shape[-2], key.shape[-2]
    if masks and any(n not in (1, wanted) for n, wanted in zip(masks[0].shape[::-1], pairs[::-1])):
        raise ValueError(
            f"attn_mask must end in (queries, keys), which is {pairs}, but has shape {masks[0].shape}. "
            "For padding of shape (rows, keys), add an axis for the queries, and one for any heads."
        )
    weights = attention_weights(query, key, masks, is_causal, scale)
    return (dropped(weights, dropout_p, default_rng(rng).stream) if dropout_p else weights) @ value


class MultiheadAttention(Module):
    """Project queries, keys and values, attend with each head's share of them, and project the result."""

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        *,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        dtype: Any = float,
        rng: Seed = None,
    ) -> None:
        self.widths = embed_dim, kdim or embed_dim, vdim or embed_dim
        check_sizes(num_heads, *self.widths)
        if embed_dim % num_heads:
            raise ValueError(f"The heads share embed_dim equally, so {num_heads} must divide {embed_dim}.")
        self.embed_dim, self.num_heads, self.batch_first = embed_dim, num_heads, batch_first
        rng = np.random.default_rng(rng)

        def weight(*shape: int) -> Parameter:
            return init.xavier_uniform_(Parameter(np.zeros(shape, dtype), name="weight"), rng=rng)

        self.in_proj_weight = weight(3 * embed_dim, embed_dim) if len(set(self.widths)) == 1 else None
        if self.in_proj_weight is None:
            self.q_proj_weight, self.k_proj_weight, self.v_proj_weight = (
                weight(embed_dim, n) for n in self.widths
            )
        self.in_proj_bias = Parameter(np.zeros(3 * embed_dim, dtype), name="bias") if bias else None
        self.out_proj = Linear(embed_dim, embed_dim, bias, dtype=dtype, rng=rng)
        if bias:
            init.zeros_(self.out_proj.bias)
        self.dropout = Dropout(dropout, rng=rng)

    def forward(
        self,
        query: Any,
        key: Any,
        value: Any,
        key_padding_mask: Any = None,
        need_weights: bool = True,
        attn_mask: Any = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Array, Array]:
        """The result, and the attention weights or None. Here a mask is True where a query may NOT look."""
        inputs = [in_dtype(x, self.out_proj.weight) for x in (query, key, value)]
        is_swapped = inputs[0].ndim == 3 and not self.batch_first
        self._check([x.shape for x in inputs], is_swapped)
        in_order: Callable[[Array], Array] = (lambda x: x.swapaxes(0, 1)) if is_swapped else (lambda x: x)
        q, k, v = (self._heads(in_order(x)) for x in self._projected(inputs, query is key is value))
        masks = self._masks(attn_mask, key_padding_mask, (*q.shape[:-1], k.shape[-2]))
        weights = self.dropout(attention_weights(q, k, masks, is_causal))
        seen = in_order((weights @ v).swapaxes(-2, -3))
        result = self.out_proj(seen.reshape(*seen.shape[:-2], self.embed_dim))
        return result, (weights.mean(-3) if average_attn_weights else weights) if need_weights else None

    def _projected(self, inputs: list[Array], are_same: bool) -> list[Array]:
        packed, bias = self.in_proj_weight, self.in_proj_bias
        if packed is not None and are_same:  # one product serves all three
            return np.split(linear(inputs[0], packed, bias), 3, -1)
        weights = (
            [self.q_proj_weight, self.k_proj_weight, self.v_proj_weight]
            if packed is None
            else np.split(packed, 3)
        )
        return list(
            map(linear, inputs, weights, [None] * 3 if bias is None else np.split(bias, 3), strict=True)
        )

    def _heads(self, x: Array) -> Array:
        """(..., positions, width) as (..., heads, positions, each head's width)."""
        return x.reshape(*x.shape[:-1], self.num_heads, self.embed_dim // self.num_heads).swapaxes(-2, -3)

    def _check(self, shapes: list[tuple[int, ...]], is_swapped: bool) -> None:
        rows = {shape[1:-1] if is_swapped else shape[:-2] for shape in shapes}
        fits = {len(shape) for shape in shapes} in ({2}, {3}) and shapes[1][:-1] == shapes[2][:-1]
        if not fits or len(rows) > 1 or tuple(shape[-1] for shape in shapes) != self.widths:
            axes = "rows, positions" if self.batch_first else "positions, rows"
            raise ValueError(
                f"This layer takes a query, key and value of shape ({axes}, width), with widths "
                f"{self.widths} and as many keys as values, but got {shapes}. If the rows come first, set "
                "batch_first=True."
            )

    def _masks(self, attn_mask: Any, padding: Any, shape: tuple[int, ...]) -> list[Array]:
        """Both masks as `attention_weights` takes them, for scores of this shape."""
        *rows, heads, queries, keys = shape
        each_head = (heads * (rows[0] if rows else 1), queries, keys)
        forms: dict[str, Any] = {
            "attn_mask": (attn_mask, {(queries, keys): (queries, keys), each_head: shape}),
            "key_padding_mask": (padding, {(*rows, keys): (*rows, 1, 1, keys)}),
        }
        masks = []
        for name, (given, shapes) in forms.items():
            if given is not None:
                if (mask := _as_mask(given, name)).shape not in shapes:
                    raise ValueError(f"{name} must have a shape among {list(shapes)}, but got {mask.shape}.")
                masks.append((~mask if mask.dtype == bool else mask).reshape(shapes[mask.shape]))
        return masks

    def extra_repr(self) -> str:
        return f"{self.embed_dim}, {self.num_heads}" + ", batch_first=True" * self.batch_first
