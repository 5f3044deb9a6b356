"""Optimisers. Whatever changes from step to step is a Tensor, so that `jit` can compile the update."""

from collections.abc import Callable, Iterable
from functools import partial, reduce
from typing import Any, ClassVar

import numpy as np

from autograd_lite import Tensor, as_array, jit, require
from autograd_lite.extend import Array, astype


class Optimizer:
    """The base of optimisers: it holds `.params` and `.lr`. A subclass writes `update`."""

    # For each setting, a function that raises unless a value is allowed. Checkpoints are held to them too.
    _checks: ClassVar[frozendict[str, Callable[[Any], Any]]] = frozendict()

    def __init__(self, params: Iterable[Tensor], lr: float) -> None:
        if isinstance(params, Tensor) or callable(params):
            raise TypeError("An optimiser takes a list of Tensors. Pass `model.parameters()` or `[w, b]`.")
        self.params = tuple({id(p): p for p in params}.values())  # a tied weight is stepped once
        for p in self.params:
            if not isinstance(p, Tensor):
                raise TypeError(f"Only Tensors can be optimised, not {type(p).__name__}. Use nn.Parameter.")
            if not p.is_leaf:
                raise ValueError(
                    "This Tensor was computed from others, so updating it would change nothing. "
                    "Pass the Tensors that it came from, or make it a leaf with nn.Parameter(...)."
                )
        if not any(p.requires_grad for p in self.params):
            raise ValueError("There is nothing to optimise: no Tensor given has requires_grad=True.")
        self._lr = Tensor(0.0)
        self.lr = lr

    @property
    def lr(self) -> Any:
        """The learning rate. Setting it does not make `jit` compile again."""
        return self._lr.item()

    @lr.setter
    def lr(self, lr: Any) -> None:
        require(
            (lr >= 0) & (lr < np.inf),
            lambda lr: ValueError(f"lr must be finite and 0 or more, not {lr}."),
            lr,
        )
        self._lr.data = lr

    def zero_grad(self) -> None:
        """Forget the gradients, which `backward()` would otherwise add to."""
        for p in self.params:
            p.grad = None

    def step(self) -> None:
        """Update every parameter that has a gradient."""
        _compiled_update(self)

    def update(self) -> None:
        """The arithmetic of one step, in plain NumPy. `step` runs it compiled."""
        raise NotImplementedError(f"{type(self).__name__} has no rule to follow. Define update(self).")

    def _zeros(self) -> tuple[Tensor, ...]:
        return tuple(Tensor(np.zeros(p.shape, _working_dtype(p))) for p in self.params)

    def _in_each_dtype(self, factor: Array) -> dict[np.dtype[Any], Array]:
        """`factor` cast for each kind of parameter, so that float32 stays float32."""
        return {dtype: astype(factor, dtype) for dtype in dict.fromkeys(map(_working_dtype, self.params))}


@jit
def _compiled_update(optimizer: Optimizer) -> None:
    optimizer.update()


def _working_dtype(p: Tensor) -> np.dtype[Any]:
    return np.promote_types(p.dtype, np.float32)  # float16 cannot hold a small gradient's square


def _has_gradient(p: Tensor) -> bool:
    return p.requires_grad and p.grad is not None  # a frozen Value reads as 0, not None


def _gradient(p: Tensor) -> Array:
    g, dtype = as_array(p.grad), _working_dtype(p)
    return g if g.dtype == dtype else astype(g, dtype)


def _store(moment: Tensor, new: Array, signed: bool = True) -> Array:
    """Set a moment, with denormals flushed to 0: a decaying one would stay among them, and they are slow."""
    size = abs(new) if signed or new.dtype.kind == "c" else new
    moment.data = new = np.where(size < float(np.finfo(moment.dtype).smallest_normal), 0, new)
    return new


def _by_parts(function: Callable[..., Array], *arrays: Array) -> Array:
    """As in PyTorch, the real and the imaginary part of a parameter each count as a parameter."""
    if arrays[0].dtype.kind != "c":
        return function(*arrays)
    return function(*[x.real for x in arrays]) + 1j * function(*[x.imag for x in arrays])


def _scaled(floor: Array, mean: Array, square: Array) -> Array:
    return mean / (np.sqrt(square) + floor)


def _decay(name: str, rate: float) -> float:
    if not 0 <= rate < 1:
        raise ValueError(f"{name} must be at least 0 and below 1, as in 0.9, but got {rate}.")
    return float(rate)


def _betas(betas: Iterable[float]) -> tuple[float, float]:
    if len(betas := tuple(betas)) != 2:
        raise ValueError(f"betas must be two numbers, as in (0.9, 0.999), but got {betas}.")
    return _decay("betas[0]", betas[0]), _decay("betas[1]", betas[1])


def _eps(eps: float) -> float:
    if not eps > 0:
        raise ValueError(f"eps must be above 0, or a zero gradient would give 0 / 0, but got {eps}.")
    return float(eps)


def _weight_decay(rate: float) -> float:
    if not 0 <= rate < np.inf:
        raise ValueError(f"weight_decay must be finite and 0 or more, but got {rate}.")
    return float(rate)


class SGD(Optimizer):
    """Gradient descent: velocity = momentum * velocity + gradient, then p -= lr * velocity."""

    _checks = frozendict(momentum=partial(_decay, "momentum"))

    def __init__(self, params: Iterable[Tensor], lr: float = 1e-3, momentum: float = 0.0) -> None:
        super().__init__(params, lr)
        self.momentum = _decay("momentum", momentum)
        self.velocities = self._zeros()

    def update(self) -> None:
        rates = self._in_each_dtype(self._lr.data)
        for p, velocity in zip(self.params, self.velocities):
            if not _has_gradient(p):
                continue
            direction = _gradient(p)
            if self.momentum:
                direction = _store(velocity, self.momentum * velocity.data + direction)
            p.data -= rates[velocity.dtype] * direction


class Adam(Optimizer):
    """p -= lr * m / (sqrt(v) + eps), where m and v are running means of the gradient and of its square.

    `betas` says how slowly each mean forgets. Both are corrected for having started at zero.
    """

    _checks = frozendict(betas=_betas, eps=_eps)

    def __init__(
        self,
        params: Iterable[Tensor],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
    ) -> None:
        super().__init__(params, lr)
        self.betas, self.eps = _betas(betas), _eps(eps)
        self.means, self.squares = self._zeros(), self._zeros()
        # 1 - beta ** steps, for each parameter: one with no gradient falls behind.
        self.corrections = tuple(Tensor(np.zeros(len(self.params))) for _ in self.betas)

    def update(self) -> None:
        beta1, beta2 = self.betas
        moves = np.array([float(_has_gradient(p)) for p in self.params])
        for beta, correction in zip(self.betas, self.corrections):  # each is a running mean of ones
            correction.data = correction.data + (1 - beta) * moves * (1 - correction.data)
        first, second = self.corrections
        # Folding both corrections into lr and eps leaves one square root and one division per entry.
        root = np.sqrt(second.data)
        rates = self._in_each_dtype(self._lr.data * root / np.where(moves, first.data, 1.0))
        floors = self._in_each_dtype(self.eps * root)
        for i, (p, mean, square) in enumerate(zip(self.params, self.means, self.squares)):
            if not _has_gradient(p):
                continue
            g = _gradient(p)
            m = _store(mean, beta1 * mean.data + (1 - beta1) * g)
            v = _store(square, beta2 * square.data + (1 - beta2) * _by_parts(np.multiply, g, g), signed=False)
            p.data -= rates[mean.dtype][i] * _by_parts(partial(_scaled, floors[mean.dtype][i].real), m, v)


class AdamW(Adam):
    """Adam, after shrinking each parameter by lr * weight_decay of itself. As in PyTorch, biases too."""

    _checks = Adam._checks | frozendict(weight_decay=_weight_decay)

    def __init__(
        self,
        params: Iterable[Tensor],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.01,
    ) -> None:
        super().__init__(params, lr, betas, eps)
        self.weight_decay = _weight_decay(weight_decay)

    def update(self) -> None:
        factors = self._in_each_dtype(1 - self._lr.data * self.weight_decay)
        for p in filter(_has_gradient, self.params):
            p.data *= factors[_working_dtype(p)]
        super().update()


def clip_grad_norm(params: Iterable[Tensor] | Tensor, max_norm: float) -> Array:
    """Scale the gradients down together until their norm is at most `max_norm`. Returns the norm before."""
    require(max_norm > 0, lambda got: ValueError(f"max_norm must be above 0, but got {got}."), max_norm)
    if callable(params):
        raise TypeError("clip_grad_norm takes a list of Tensors. Pass `model.parameters()`.")
    unique = {id(p): p for p in ([params] if isinstance(params, Tensor) else params)}
    clipped = list(filter(_has_gradient, unique.values()))
    grads = [as_array(p.grad) for p in clipped]
    # float64 holds the square of any float32, but its own numbers must be scaled before they are squared.
    sizes = [abs(g) if g.dtype.kind == "c" else g for g in grads]
    is_wide = any(g.dtype.itemsize > 4 for g in sizes)
    shrink = _to_about_one(sizes) if is_wide else 1.0
    root = np.sqrt(sum(((g * shrink if is_wide else astype(g, float)) ** 2).sum() for g in sizes))
    with np.errstate(over="ignore"):
        norm = root / shrink
    # Two factors, since max_norm / norm may be out of range though no clipped gradient is.
    fits = norm <= max_norm
    first, second = np.where(fits, 1.0, shrink), np.where(fits, 1.0, max_norm / np.where(fits, 1.0, root))
    for p, g in zip(clipped, grads):
        p.grad = (g * first if is_wide else g) * second
    return norm


def _to_about_one(arrays: list[Array]) -> Array:
    """A factor that brings the largest entry near 1. It is a power of two, and so rounds nothing."""
    largest = reduce(np.maximum, [abs(x).max() for x in arrays if x.size], np.float64(2.0**-1022))
    return np.exp2(-np.floor(np.log2(np.minimum(largest, 2.0**1022))))
