"""The layers that networks are stacked from."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from autograd_lite import Op, Tensor, as_array, relu, require, sigmoid
from autograd_lite.extend import OPS, Array, Sparse, as_floats, astype, batches, decomposed

from ..modules.module import Module, Parameter

matmul = OPS["matmul"]

type Layer = Callable[[Array], Array]
type Seed = int | np.random.Generator | None


def check_sizes(*sizes: Any) -> None:
    """Refuse sizes that no layer can have."""
    if not sizes or not all(isinstance(n, (int, np.integer)) and n > 0 for n in sizes):
        raise ValueError(f"A layer's sizes must be positive integers, but got {list(sizes)}.")


def initial_weights(shape: tuple[int, ...], bias: bool, dtype: Any, rng: Seed) -> tuple[Parameter, Any]:
    """A weight, and a bias or None, uniform within ±1 / sqrt(the number of inputs to each output)."""
    draw, bound, dtype = np.random.default_rng(rng).uniform, math.prod(shape[1:]) ** -0.5, np.dtype(dtype)
    weight = Parameter(draw(-bound, bound, shape), dtype=dtype, name="weight")
    return weight, Parameter(draw(-bound, bound, shape[0]), dtype=dtype, name="bias") if bias else None


def in_dtype(x: Any, weight: Tensor | None) -> Array:
    """A layer's input, in the dtype of its weight."""
    if weight is None:
        return as_floats(x)
    x = as_array(x)
    if x.dtype == weight.dtype or type(x) is Sparse:  # a sparse matrix's product is converted instead
        return x
    return Tensor(x, dtype=weight.dtype) if isinstance(x, np.ndarray) else x.astype(weight.dtype)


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
    is_built_in=True,  # so that its input is copied only for a graph
)
batches(linear)(decomposed)  # so that the examples' gradients of a shared weight are summed by one product


class Linear(Module):
    """x @ weight.T + bias along the last axis of x, computed in the layer's dtype.

    `.weight` has shape (n_out, n_in). It and `.bias` start uniform within ±1 / sqrt(n_in), drawn from
    `rng`, a seed or a NumPy generator. x may be a SciPy sparse matrix, which is never made dense.
    """

    def __init__(self, n_in: int, n_out: int, bias: bool = True, *, dtype: Any = float, rng: Seed = None):
        check_sizes(n_in, n_out)
        self.weight, self.bias = initial_weights((n_out, n_in), bias, dtype, rng)

    def forward(self, x: Any) -> Array:
        x, weight = in_dtype(x, self.weight), self.weight
        if x.shape[-1:] != weight.shape[1:]:
            raise ValueError(
                f"This layer takes {weight.shape[1]} features along the last axis, but its input has shape "
                f"{x.shape}. Give it one example a row: shape (rows, {weight.shape[1]})."
            )
        if type(x) is Sparse:
            product = astype(x @ weight.T, weight.dtype)
            return product if self.bias is None else product + self.bias
        return linear(x, weight, self.bias)

    def extra_repr(self) -> str:
        return f"{self.weight.shape[1]}, {self.weight.shape[0]}" + ", bias=False" * (self.bias is None)


class Embedding(Module):
    """A learned vector for each integer below `n_items`: the rows of `.weight`, at first standard normal."""

    def __init__(self, n_items: int, n_out: int, *, dtype: Any = float, rng: Seed = None) -> None:
        check_sizes(n_items, n_out)
        vectors = np.random.default_rng(rng).normal(size=(n_items, n_out))
        self.weight = Parameter(vectors, dtype=np.dtype(dtype), name="weight")

    def forward(self, x: Any) -> Array:
        x, n_items = as_array(x), len(self.weight)
        if x.dtype.kind not in "iu":
            raise TypeError(f"An Embedding looks up integers, but got {x.dtype}. Pass `x.astype(int)`.")
        x = x.astype(np.int64)  # a narrow type may not hold n_items
        valid = (x >= 0) & (x < n_items)
        require(
            valid,
            lambda x, valid: IndexError(f"Got {x[~valid][0]}, but this Embedding holds 0 to {n_items - 1}."),
            x,
            valid,
        )
        return self.weight[x]

    def extra_repr(self) -> str:
        return ", ".join(map(str, self.weight.shape))


class Flatten(Module):
    """Merge the axes from `start_dim` to `end_dim`. By default, each example becomes one row."""

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        self.start_dim, self.end_dim = start_dim, end_dim

    def forward(self, x: Any) -> Array:
        x = as_array(x)
        start, end = (normalize_axis_index(axis, x.ndim) for axis in (self.start_dim, self.end_dim))
        if start > end:
            raise ValueError(f"start_dim {self.start_dim} comes after end_dim {self.end_dim} in {x.shape}.")
        return x.reshape(*x.shape[:start], math.prod(x.shape[start : end + 1]), *x.shape[end + 1 :])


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
