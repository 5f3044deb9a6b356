"""Ways to fill a parameter before training, as in `torch.nn.init`. Each writes in place, and returns it.

The random ones take `rng=`, a seed or a NumPy generator.
"""

import math
from statistics import NormalDist
from typing import Any

import numpy as np

from autograd_lite import Tensor

type Seed = int | np.random.Generator | None

_GAINS = frozendict(
    dict.fromkeys(("linear", "conv1d", "conv2d", "sigmoid"), 1.0), tanh=5 / 3, relu=math.sqrt(2), selu=3 / 4
)


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """The factor on the weights that makes up for what this activation does to the variance."""
    if nonlinearity == "leaky_relu":
        return math.sqrt(2 / (1 + (0.01 if param is None else param) ** 2))
    if nonlinearity not in _GAINS:
        raise ValueError(f"No gain is known for {nonlinearity!r}. Use leaky_relu, {', '.join(_GAINS)}.")
    return _GAINS[nonlinearity]


def _fans(tensor: Tensor) -> dict[str, int]:
    """How many inputs reach each output, and how many outputs each input reaches."""
    if tensor.ndim < 2:
        raise ValueError(
            f"This is for weights of two or more axes, not {tensor.shape}. For a bias, use zeros_."
        )
    window = math.prod(tensor.shape[2:])
    return {"fan_in": tensor.shape[1] * window, "fan_out": tensor.shape[0] * window}


def constant_[T: Tensor](tensor: T, val: Any) -> T:
    """`val` everywhere."""
    numbers = tensor if isinstance(tensor, np.ndarray) else tensor.data  # as after `init.zeros_(p.data)`
    numbers[...] = val
    return tensor


def zeros_[T: Tensor](tensor: T) -> T:
    """Zeros."""
    return constant_(tensor, 0)


def ones_[T: Tensor](tensor: T) -> T:
    """Ones."""
    return constant_(tensor, 1)


def eye_[T: Tensor](tensor: T) -> T:
    """The identity matrix."""
    if tensor.ndim != 2:
        raise ValueError(f"eye_ fills a matrix, but got shape {tensor.shape}.")
    return constant_(tensor, np.eye(tensor.shape[0], tensor.shape[1]))


def uniform_[T: Tensor](tensor: T, a: float = 0.0, b: float = 1.0, *, rng: Seed = None) -> T:
    """Uniform from a to b."""
    return constant_(tensor, np.random.default_rng(rng).uniform(a, b, tensor.shape))


def normal_[T: Tensor](tensor: T, mean: float = 0.0, std: float = 1.0, *, rng: Seed = None) -> T:
    """Normal."""
    return constant_(tensor, np.random.default_rng(rng).normal(mean, std, tensor.shape))


def trunc_normal_[T: Tensor](
    tensor: T, mean: float = 0.0, std: float = 1.0, a: float = -2.0, b: float = 2.0, *, rng: Seed = None
) -> T:
    """Normal, among the values from a to b."""
    normal = NormalDist(mean, std)
    if not (low := normal.cdf(a)) < (high := normal.cdf(b)):
        raise ValueError(f"This normal has nothing from a={a} to b={b}. They are values, not deviations.")
    shares = np.random.default_rng(rng).uniform(low, high, tensor.shape).clip(1e-300, 1 - 1e-16)
    return constant_(tensor, np.vectorize(normal.inv_cdf, [float])(shares).clip(a, b))


def _xavier(tensor: Tensor, gain: float) -> float:
    return gain * math.sqrt(2 / sum(_fans(tensor).values()))


def xavier_uniform_[T: Tensor](tensor: T, gain: float = 1.0, *, rng: Seed = None) -> T:
    """Uniform, with variance 2 gain² / (fan_in + fan_out), after Glorot and Bengio."""
    bound = math.sqrt(3) * _xavier(tensor, gain)
    return uniform_(tensor, -bound, bound, rng=rng)


def xavier_normal_[T: Tensor](tensor: T, gain: float = 1.0, *, rng: Seed = None) -> T:
    """Normal, with the variance of `xavier_uniform_`."""
    return normal_(tensor, 0, _xavier(tensor, gain), rng=rng)


def _kaiming(tensor: Tensor, a: float, mode: str, nonlinearity: str) -> float:
    if mode not in (fans := _fans(tensor)):
        raise ValueError(f'mode must be "fan_in" or "fan_out", but got {mode!r}.')
    return calculate_gain(nonlinearity, a) / math.sqrt(fans[mode])


def kaiming_uniform_[T: Tensor](
    tensor: T, a: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu", *, rng: Seed = None
) -> T:
    """Uniform, with variance gain² / fan, after He and others. `a` is the slope of a leaky ReLU."""
    bound = math.sqrt(3) * _kaiming(tensor, a, mode, nonlinearity)
    return uniform_(tensor, -bound, bound, rng=rng)


def kaiming_normal_[T: Tensor](
    tensor: T, a: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu", *, rng: Seed = None
) -> T:
    """Normal, with the variance of `kaiming_uniform_`."""
    return normal_(tensor, 0, _kaiming(tensor, a, mode, nonlinearity), rng=rng)


def orthogonal_[T: Tensor](tensor: T, gain: float = 1.0, *, rng: Seed = None) -> T:
    """Random orthonormal rows, or columns if there are fewer of those. Further axes count as columns."""
    columns, rows = _fans(tensor)["fan_in"], tensor.shape[0]
    q, r = np.linalg.qr(np.random.default_rng(rng).normal(size=sorted((rows, columns), reverse=True)))
    q = gain * q * np.sign(np.diag(r))  # without these signs, some directions would be likelier
    return constant_(tensor, (q.T if rows < columns else q).reshape(tensor.shape))
