"""Optimisers. Whatever changes from step to step is a Tensor, so that `jit` can compile the update."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial, reduce
from typing import Any, ClassVar

import numpy as np

from autograd_lite import Tensor, as_array, jit, require
from autograd_lite.extend import Array, astype

from .parameter_groups import ParameterGroup, Params, as_groups, shared


class Optimizer:
    """The base of optimisers: it holds `.params`, `.param_groups` and `.lr`. A subclass writes `update`.

    `params` is a list of Tensors, or of dicts such as {"params": [w], "lr": 0.1}. A group takes `lr` and
    `defaults` for the settings that it leaves out.
    """

    # For each setting, a function that raises unless a value is allowed. Checkpoints are held to them too.
    _checks: ClassVar[frozendict[str, Callable[[Any], Any]]] = frozendict()
    # The settings that version 0.1.0 lacked, with the values that its files and pickles imply.
    _implied: ClassVar[frozendict[str, Any]] = frozendict()

    lr = shared("lr")

    def __init__(self, params: Params, lr: float, **defaults: Any) -> None:
        self.param_groups = as_groups(params, {"lr": lr, **defaults}, self._checks)
        self.params = tuple(p for group in self.param_groups for p in group.params)
        if not any(p.requires_grad for p in self.params):
            raise ValueError("There is nothing to optimise: no Tensor given has requires_grad=True.")

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "param_groups" not in state:  # pickled by version 0.1.0, whose settings were attributes
            settings = {name: vars(self).pop(name) for name in self._checks if name in state}
            Optimizer.__init__(self, self.params, vars(self).pop("_lr").item(), **self._implied | settings)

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

    def _moving(self) -> Iterator[tuple[ParameterGroup, list[tuple[int, Tensor]]]]:
        """Each group, with those of its parameters that have a gradient, and their places in `params`."""
        start = 0
        for group in self.param_groups:
            yield group, [(i, p) for i, p in enumerate(group.params, start) if _has_gradient(p)]
            start += len(group.params)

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


def _gradient(p: Tensor, weight_decay: float) -> Array:
    """With that of the penalty weight_decay / 2 * p ** 2."""
    g = _working(as_array(p.grad), p)
    return g + weight_decay * _working(p.data, p) if weight_decay else g


def _working(x: Array, p: Tensor) -> Array:
    return x if x.dtype == (dtype := _working_dtype(p)) else astype(x, dtype)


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


def _nesterov(wanted: bool) -> bool:
    if wanted not in (True, False):
        raise ValueError(f"nesterov must be True or False, but got {wanted!r}.")
    return bool(wanted)


class SGD(Optimizer):
    """Gradient descent: velocity = momentum * velocity + gradient, then p -= lr * velocity.

    `weight_decay` adds that share of p to its gradient. `nesterov` looks one step ahead, and moves along
    gradient + momentum * velocity.
    """

    _checks = frozendict(momentum=partial(_decay, "momentum"), weight_decay=_weight_decay, nesterov=_nesterov)
    _implied = frozendict(weight_decay=0.0, nesterov=False)
    momentum, weight_decay, nesterov = shared("momentum"), shared("weight_decay"), shared("nesterov")

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        momentum: float = 0.0,
        *,  # PyTorch's fourth argument is dampening, which must not be taken for one of these
        weight_decay: float = 0.0,
        nesterov: bool = False,
    ) -> None:
        super().__init__(params, lr, momentum=momentum, weight_decay=weight_decay, nesterov=nesterov)
        if nesterov and not any(group["momentum"] for group in self.param_groups):
            raise ValueError("nesterov=True looks ahead along the momentum, which is 0. Pass momentum=0.9.")
        self.velocities = self._zeros()

    def update(self) -> None:
        for group, moving in self._moving():
            rates, momentum = self._in_each_dtype(group.rate.data), group["momentum"]
            for i, p in moving:
                velocity = self.velocities[i]
                direction = g = _gradient(p, group["weight_decay"])
                if momentum:
                    direction = _store(velocity, momentum * velocity.data + g)
                    if group["nesterov"]:
                        direction = g + momentum * direction
                p.data -= rates[velocity.dtype] * direction


class Adam(Optimizer):
    """p -= lr * m / (sqrt(v) + eps), where m and v are running means of the gradient and of its square.

    `betas` says how slowly each mean forgets. Both are corrected for having started at zero.
    `weight_decay` adds that share of p to its gradient.
    """

    _checks = frozendict(betas=_betas, eps=_eps, weight_decay=_weight_decay)
    _implied = frozendict(weight_decay=0.0)
    _decays_gradient = True
    betas, eps, weight_decay = shared("betas"), shared("eps"), shared("weight_decay")

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__(params, lr, betas=betas, eps=eps, weight_decay=weight_decay)
        self.means, self.squares = self._zeros(), self._zeros()
        # 1 - beta ** steps, for each beta and parameter: one with no gradient falls behind.
        self.corrections = tuple(Tensor(np.zeros(len(self.params))) for _ in range(2))

    def update(self) -> None:
        moves = np.array([float(_has_gradient(p)) for p in self.params])
        betas = np.array([group["betas"] for group in self.param_groups for _ in group.params])
        for beta, correction in zip(betas.T, self.corrections):  # each is a running mean of ones
            correction.data = correction.data + (1 - beta) * moves * (1 - correction.data)
        # Folding both corrections into lr and eps leaves one square root and one division per entry.
        first, root = np.where(moves, self.corrections[0].data, 1.0), np.sqrt(self.corrections[1].data)
        for group, moving in self._moving():
            (beta1, beta2), decay = group["betas"], group["weight_decay"] if self._decays_gradient else 0.0
            rates = self._in_each_dtype(group.rate.data * root / first)
            floors = self._in_each_dtype(group["eps"] * root)
            for i, p in moving:
                g, mean, square = _gradient(p, decay), self.means[i], self.squares[i]
                m = _store(mean, beta1 * mean.data + (1 - beta1) * g)
                v = beta2 * square.data + (1 - beta2) * _by_parts(np.multiply, g, g)
                v = _store(square, v, signed=False)
                p.data -= rates[mean.dtype][i] * _by_parts(partial(_scaled, floors[mean.dtype][i].real), m, v)


class AdamW(Adam):
    """Adam, after shrinking each parameter by lr * weight_decay of itself. As in PyTorch, biases too."""

    _implied = frozendict()
    _decays_gradient = False

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.01,
    ) -> None:
        super().__init__(params, lr, betas, eps, weight_decay)

    def update(self) -> None:
        for group, moving in self._moving():
            if group["weight_decay"]:
                factors = self._in_each_dtype(1 - group.rate.data * group["weight_decay"])
                for _, p in moving:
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
