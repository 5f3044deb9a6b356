"""Layers that standardise their input, and then apply a learned gain and bias."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd_lite import Tensor, no_grad
from autograd_lite.extend import Array, astype

from ..modules.module import Module, Parameter
from .basic import check_sizes, in_dtype


def _moments(x: Array, axes: tuple[int, ...]) -> tuple[Array, Array, Array]:
    """The mean, the differences from it, and the variance."""
    mean = x.mean(axis=axes, keepdims=True)
    centred = x - mean
    return mean, centred, (centred**2).mean(axis=axes, keepdims=True)


class _Normalization(Module):
    penalised = False  # a gain's neutral value is 1, not 0

    def __init__(
        self, shape: tuple[int, ...], eps: float, affine: bool, dtype: Any, bias: bool = True
    ) -> None:
        check_sizes(*shape)
        if not eps > 0:
            raise ValueError(f"eps must be above 0, or a constant input would give 0 / 0, but got {eps}.")
        self.features, self.eps = shape, float(eps)
        self.weight = Parameter(np.ones(shape, dtype), name="weight") if affine else None
        self.bias = Parameter(np.zeros(shape, dtype), name="bias") if affine and bias else None

    def _scaled(self, centred: Array, variance: Array) -> Array:
        standard = centred * (variance + self.eps) ** -0.5
        scaled = standard if self.weight is None else standard * self.weight
        return scaled if self.bias is None else scaled + self.bias

    def extra_repr(self) -> str:
        return str(self.features[0] if len(self.features) == 1 else self.features)


class LayerNorm(_Normalization):
    """Standardise each example over its last axes, whose sizes are `shape`."""

    def __init__(
        self,
        shape: int | Sequence[int],
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        *,
        dtype: Any = float,
    ) -> None:
        super().__init__(tuple(np.ravel(shape).tolist()), eps, elementwise_affine, dtype, bias)

    def forward(self, x: Any) -> Array:
        x, count = in_dtype(x, self.weight), len(self.features)
        if x.shape[-count:] != self.features:
            raise ValueError(f"This layer takes a shape that ends in {self.features}, but got {x.shape}.")
        return self._scaled(*self._spread(x, tuple(range(-count, 0))))

    def _spread(self, x: Array, axes: tuple[int, ...]) -> tuple[Array, Array]:
        return _moments(x, axes)[1:]


class RMSNorm(LayerNorm):
    """Divide each example by its root mean square over the last axes. `eps` defaults to the dtype's own."""

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float | None = None,
        elementwise_affine: bool = True,
        *,
        dtype: Any = float,
    ) -> None:
        eps = float(np.finfo(dtype).eps) if eps is None else eps
        super().__init__(normalized_shape, eps, elementwise_affine, bias=False, dtype=dtype)

    def _spread(self, x: Array, axes: tuple[int, ...]) -> tuple[Array, Array]:
        return x, (x**2).mean(axis=axes, keepdims=True)


class BatchNorm1d(_Normalization):
    """Standardise each feature of (rows, features) or (rows, features, length) over the batch.

    Training moves `.running_mean` and `.running_var` by `momentum` towards the batch's (None keeps their
    plain average). After `eval()` they take the batch's place.
    """

    def __init__(
        self,
        n_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        *,
        dtype: Any = float,
    ) -> None:
        super().__init__((n_features,), eps, affine, dtype)
        if momentum is not None and not 0 <= momentum <= 1:
            raise ValueError(f"momentum must be from 0 to 1, as in 0.1, but got {momentum}.")
        self.momentum = None if momentum is None else float(momentum)
        self.running_mean = Tensor(np.zeros(n_features, dtype))
        self.running_var = Tensor(np.ones(n_features, dtype))
        self.num_batches_tracked = Tensor(np.int64(0))

    def forward(self, x: Any) -> Array:
        x = in_dtype(x, self.running_mean)
        if x.ndim not in (2, 3) or x.shape[1:2] != self.features:
            n = self.features[0]
            raise ValueError(f"This layer takes shape (rows, {n}) or (rows, {n}, length), but got {x.shape}.")
        return self._by_column(x) if x.ndim == 2 else self._by_column(x.swapaxes(1, 2)).swapaxes(1, 2)

    def _by_column(self, x: Array) -> Array:
        if not self.training:
            return self._scaled(x - self.running_mean, self.running_var)
        count = x.size // x.shape[-1]
        if count < 2:
            raise ValueError(
                f"Batch normalisation needs 2 or more rows to train on, but got {count}. To predict, call "
                "model.eval() first. To train, choose a batch size that leaves no row on its own."
            )
        mean, centred, variance = _moments(x, tuple(range(x.ndim - 1)))
        with no_grad():
            self._track(mean, variance * (count / (count - 1)))
        return self._scaled(centred, variance)

    def _track(self, mean: Array, variance: Array) -> None:
        batches = self.num_batches_tracked
        batches.data = batches.data + 1
        rate = astype(1 / batches.data, mean.dtype) if self.momentum is None else self.momentum
        for running, new in ((self.running_mean, mean), (self.running_var, variance)):
            running.data = (1 - rate) * running + rate * new.reshape(-1)


class BatchNorm2d(BatchNorm1d):
    """Standardise each channel of (rows, channels, height, width) over all the pixels of the batch."""

    def forward(self, x: Any) -> Array:
        x = in_dtype(x, self.running_mean)
        if x.ndim != 4 or x.shape[1:2] != self.features:
            n = self.features[0]
            raise ValueError(f"This layer takes shape (rows, {n}, height, width), but got {x.shape}.")
        return self._by_column(x.swapaxes(1, 3)).swapaxes(1, 3)
