"""Layers that slide a window over images of shape (rows, channels, height, width).

Inside, images are laid out as (channels, height, width, rows), so that slices are long runs of memory.
"""

import math
import re
from typing import Any, Literal

import numpy as np

from autograd_lite import Op
from autograd_lite.extend import OPS, Array, as_floats

from ..modules.module import Module, Parameter
from .basic import Seed, check_sizes, in_dtype, initial_weights

keep = OPS["keep"]

type Pair = int | tuple[int, int]


def _pair(name: str, size: Any, least: int) -> tuple[int, int]:
    pair = tuple(size) if isinstance(size, (tuple, list)) else (size, size)
    if len(pair) != 2 or not all(isinstance(n, (int, np.integer)) and n >= least for n in pair):
        raise ValueError(f"{name} must be an integer, {least} or more, or a pair of them, but got {size!r}.")
    return int(pair[0]), int(pair[1])


class _Window(Module):
    dilation = (1, 1)

    def __init__(self, kernel_size: Pair, stride: Pair, padding: Pair | str) -> None:
        self.kernel_size, self.stride = _pair("kernel_size", kernel_size, 1), _pair("stride", stride, 1)
        self.padding = padding if padding == "same" else _pair("padding", padding, 0)

    def forward(self, x: Any) -> Array:
        x = as_floats(x)
        if x.ndim not in (3, 4):
            raise ValueError(
                f"{type(self).__name__} takes shape (rows, channels, height, width), or one image without "
                f"the rows, but got {x.shape}. Reshape the input, as in X.reshape(-1, 1, 28, 28)."
            )
        if x.ndim == 3:
            return self._slide(x[..., None])[..., 0]
        x = x.transpose(1, 2, 3, 0)
        x = x.reshape(x.size).reshape(x.shape)  # a transpose alone moves no data
        return self._slide(x).transpose(3, 0, 1, 2)

    def _slide(self, x: Array) -> Array:
        raise NotImplementedError

    def _reach(self) -> tuple[int, ...]:
        """How many pixels the window spans, down and across."""
        return tuple((size - 1) * gap + 1 for size, gap in zip(self.kernel_size, self.dilation))

    def _padded(self, x: Array, fill: float) -> Array:
        if isinstance(self.padding, str):
            margins = [((size - 1) // 2, size // 2) for size in self._reach()]
        else:
            margins = [(width, width) for width in self.padding]
        if any(map(any, margins)):
            x = np.pad(x, [(0, 0), *margins, (0, 0)], constant_values=fill)
        if any(n < size for n, size in zip(x.shape[1:], self._reach())):
            raise ValueError(
                f"A window of {self._reach()} does not fit in an image of {x.shape[1:3]} once padded. "
                "Use a smaller kernel_size or more padding."
            )
        return x

    def _shifts(self, x: Array, axis: int) -> list[Array]:
        """For each place in the window along `axis` (1 is down, 2 is across), the pixels that it meets."""
        size, step, gap = self._reach()[axis - 1], self.stride[axis - 1], self.dilation[axis - 1]
        span, after = x.shape[axis - 4] - size + 1, (slice(None),) * (3 - axis)
        return [x[(..., slice(start, start + span, step), *after)] for start in range(0, size, gap)]

    def extra_repr(self) -> str:
        return f"kernel_size={self.kernel_size}, stride={self.stride}, padding={self.padding!r}"


class Conv2d(_Window):
    """Each output channel is a filter slid over all input channels (a cross-correlation), plus a bias.

    `.weight` has shape (n_out, n_in / groups, *kernel_size). `padding` is a number of zeros, "valid" or
    "same". `dilation` spreads a filter out. With `groups`, each share of the outputs sees one of the inputs.
    """

    groups = 1

    def __init__(
        self,
        n_in: int,
        n_out: int,
        kernel_size: Pair,
        stride: Pair = 1,
        padding: Pair | Literal["valid", "same"] = 0,
        dilation: Pair = 1,
        groups: int = 1,
        bias: bool = True,
        *,
        dtype: Any = float,
        rng: Seed = None,
    ) -> None:
        check_sizes(n_in, n_out, groups)
        super().__init__(kernel_size, stride, 0 if padding == "valid" else padding)
        if padding == "same" and self.stride != (1, 1):
            raise ValueError('padding="same" keeps the size only at stride 1. Give the padding as a number.')
        if n_in % groups or n_out % groups:
            raise ValueError(
                f"The groups share the channels equally, so {groups} must divide {n_in} and {n_out}."
            )
        self.dilation, self.groups = _pair("dilation", dilation, 1), groups
        self.weight, self.bias = initial_weights((n_out, n_in // groups, *self.kernel_size), bias, dtype, rng)

    def forward(self, x: Any) -> Array:
        return super().forward(in_dtype(x, self.weight))

    def _slide(self, x: Array) -> Array:
        (n_out, share), groups = self.weight.shape[:2], (self.groups,) * (self.groups > 1)
        if x.shape[0] != share * self.groups:
            raise ValueError(
                f"This layer takes {share * self.groups} channels, not {x.shape[0]}. They follow the rows: "
                "if the channels come last, pass np.moveaxis(X, -1, 1)."
            )
        # Stack every shifted copy of the image as further channels, and one product does the rest.
        x = self._padded(x, 0)
        x = x.reshape(*groups, share, *x.shape[1:])
        for axis in (2, 1):
            x = np.concatenate(self._shifts(x, axis), -4)
        filters = np.moveaxis(self.weight, 1, -1).reshape(*groups, n_out // self.groups, x.shape[-4])
        pixels = math.prod(x.shape[-3:])
        out = (filters @ x.reshape(*x.shape[:-3], pixels)).reshape(n_out, pixels)
        if self.bias is not None:
            out = out + self.bias[:, None]
        return out.reshape(n_out, *x.shape[-3:])

    def extra_repr(self) -> str:
        others = f", dilation={self.dilation}" * (self.dilation != (1, 1)) + f", groups={self.groups}" * (
            self.groups > 1
        )
        return f"{self.weight.shape[1] * self.groups}, {self.weight.shape[0]}, {super().extra_repr()}{others}"


class Conv1d(Conv2d):
    """A convolution along sequences of shape (rows, channels, length), which are images one pixel high."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: int,
        stride: int = 1,
        padding: int | Literal["valid", "same"] = 0,
        dilation: int = 1,
        groups: int = 1,
        bias: bool = True,
        *,
        dtype: Any = float,
        rng: Seed = None,
    ) -> None:
        def across(size: Any, down: int = 1) -> Any:
            return size if isinstance(size, str) else (down, *np.ravel(size).tolist())

        window = across(kernel_size), across(stride), across(padding, 0), across(dilation)
        super().__init__(in_channels, out_channels, *window, groups, bias, dtype=dtype, rng=rng)
        self.weight = Parameter(self.weight.data[:, :, 0], name="weight")

    def forward(self, x: Any) -> Array:
        if (x := as_floats(x)).ndim not in (2, 3):
            raise ValueError(
                "Conv1d takes shape (rows, channels, length), or one sequence without the rows, "
                f"but got {x.shape}. For a single channel, pass X[:, None]."
            )
        return super().forward(x[..., None, :])[..., 0, :]

    def extra_repr(self) -> str:
        return re.sub(r"\(\d+, (\d+)\)", r"\1", super().extra_repr())  # without the height


def _overtakes(a: Array, b: Array, a_is_padding: Array) -> Array:
    return (b > a) | np.isnan(b) | a_is_padding


# np.maximum shares the gradient of a tie. PyTorch's pooling gives it all to the first that is not padding.
first_maximum = Op(
    "first_maximum",
    lambda a, b, a_is_padding: np.maximum(a, b),
    (
        lambda g, out, a, b, a_is_padding: keep(g, ~_overtakes(a, b, a_is_padding)),
        lambda g, out, a, b, a_is_padding: keep(g, _overtakes(a, b, a_is_padding)),
        None,
    ),
    family="elementwise",
    composite=True,
)


class _Pool(_Window):
    def __init__(self, kernel_size: Pair, stride: Pair | None = None, padding: Pair = 0) -> None:
        margins = _pair("padding", padding, 0)
        super().__init__(kernel_size, kernel_size if stride is None else stride, margins)
        if any(2 * margin > size for margin, size in zip(margins, self.kernel_size)):
            raise ValueError(f"padding can be at most half of kernel_size {kernel_size}, but got {padding}.")


class AvgPool2d(_Pool):
    """The mean of each window, in which padding counts as zeros. By default the windows do not overlap."""

    def _slide(self, x: Array) -> Array:
        x = self._padded(x, 0)
        for axis in (2, 1):
            first, *others = self._shifts(x, axis)
            x = sum(others, first)
        return x / (self.kernel_size[0] * self.kernel_size[1])


class MaxPool2d(_Pool):
    """The largest pixel in each window, channel by channel. By default the windows do not overlap."""

    def _slide(self, x: Array) -> Array:
        x = self._padded(x, -np.inf)
        for axis in (2, 1):
            x, *others = self._shifts(x, axis)
            margin = int(self.padding[axis - 1])
            starts = np.arange(x.shape[axis]).reshape(-1, *[1] * (3 - axis)) * self.stride[axis - 1]
            for place, other in enumerate(others):
                x = first_maximum(x, other, starts + place < margin if place < margin else False)
        return x
