"""The layers that networks are stacked from."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np

from autograd_lite import Op, Tensor, as_array, relu, sigmoid
from autograd_lite.op import Array
from autograd_lite.ops.linalg import matmul

from .module import Module, Parameter

Layer: TypeAlias = Callable[[Array], Array]
Seed: TypeAlias = int | np.random.Generator | None


def _rows(x: Array) -> Array:
    """`x` as a matrix with one example a row, so that any batch takes a single product."""
    return x if x.ndim == 2 else x.reshape(math.prod(x.shape[:-1]), x.shape[-1])


def _times(x: Array, matrix: Array) -> Array:
    product = matmul(_rows(x), matrix)
    return product if x.ndim == 2 else product.reshape(*x.shape[:-1], matrix.shape[1])


def _linear(x: Array, weight: Array, bias: Array) -> Array:
    product = _times(x, weight.T)
    if bias is None:
        return product
    if type(product) is type(bias) is np.ndarray and product.dtype == bias.dtype and bias.ndim == 1:
        if product.ndim == 2 and product.shape[1] <= 12 < len(product):
            # NumPy is slow on short rows. Stored by columns, this and what follows run in long loops.
            product = np.asfortranarray(product)
        product += bias
        return product
    return product + bias


linear = Op(
    "linear",
    _linear,
    (
        lambda g, out, x, weight, bias: _times(g, weight),
        lambda g, out, x, weight, bias: matmul(_rows(g).T, _rows(x)),
        lambda g, out, x, weight, bias: g,  # the walk sums it over the rows
    ),
    composite=True,
)


class Linear(Module):
    """x @ weight.T + bias along the last axis of x, computed in the layer's dtype.

    `.weight` has shape (n_out, n_in). It and `.bias` start uniform within ±1 / sqrt(n_in), drawn from
    `rng`, a seed or a NumPy generator.
    """

    def __init__(self, n_in: int, n_out: int, bias: bool = True, *, dtype: Any = float, rng: Seed = None):
        if not all(isinstance(n, Integral) and n > 0 for n in (n_in, n_out)):
            raise ValueError(f"A layer's sizes must be positive integers, but got {n_in!r} and {n_out!r}.")
        draw, bound, dtype = np.random.default_rng(rng).uniform, n_in**-0.5, np.dtype(dtype)
        self.weight = Parameter(draw(-bound, bound, (n_out, n_in)), dtype=dtype, name="weight")
        self.bias = Parameter(draw(-bound, bound, n_out), dtype=dtype, name="bias") if bias else None

    def forward(self, x: Any) -> Array:
        x, weight = as_array(x), self.weight
        if x.shape[-1:] != weight.shape[1:]:
            raise ValueError(
                f"This layer takes {weight.shape[1]} features along the last axis, but its input has shape "
                f"{x.shape}. Give it one example a row: shape (rows, {weight.shape[1]})."
            )
        return linear(x if x.dtype == weight.dtype else Tensor(x, dtype=weight.dtype), weight, self.bias)


class ReLU(Module):
    """max(x, 0)."""

    def forward(self, x: Any) -> Array:
        return relu(x)


class Tanh(Module):
    """tanh(x)."""

    def forward(self, x: Any) -> Array:
        return np.tanh(as_array(x))


class Sigmoid(Module):
    """1 / (1 + exp(-x))."""

    def forward(self, x: Any) -> Array:
        return sigmoid(x)


class Sequential(Module):
    """Layers, or plain functions, applied one after another. It can be indexed and sliced like a list."""

    def __init__(self, *layers: Layer) -> None:
        for layer in layers:
            if not callable(layer) or isinstance(layer, type):
                raise TypeError(
                    f"{layer!r} is not a layer. Pass each one made and on its own, as in "
                    "Sequential(Linear(2, 3), ReLU()), or unpack a list: Sequential(*layers)."
                )
        self.layers = list(layers)

    def forward(self, x: Any) -> Array:
        for layer in self.layers:
            x = layer(x)
        return x

    def __getitem__(self, position: int | slice) -> Any:
        return Sequential(*self.layers[position]) if isinstance(position, slice) else self.layers[position]

    def __setitem__(self, position: int, layer: Layer) -> None:
        self.layers[position] = layer

    def __iter__(self) -> Iterator[Layer]:
        return iter(self.layers)

    def __len__(self) -> int:
        return len(self.layers)

    def _members(self) -> Iterable[tuple[Any, Any]]:
        others = [(name, member) for name, member in super()._members() if name != "layers"]
        return [*enumerate(self.layers), *others]  # "0.weight" as in PyTorch, not "layers.0.weight"
