"""One pass over the data: to train on it, or only to measure its cost."""

import math
from collections.abc import Callable
from time import perf_counter

from autograd_lite import Tensor, no_grad
from autograd_lite.extend import Array, Sparse

from ..modules.module import Module
from ..optimizers import Optimizer, clip_grad_norm
from .batches import Batch, Rows, Stream
from .compiling import Runner
from .costs import Cost
from .history import Progress
from .storage import is_finite
lazy from .remote import RemoteRunner


class NotFinite(Exception):
    """The cost became NaN or infinite, after this many good batches of the pass."""


def backward(cost: Array) -> float:
    """Add the gradients of `cost` to the parameters', and give its value."""
    if not isinstance(cost, Tensor) or not cost.requires_grad:
        raise ValueError(
            "The loss does not depend on any parameter, so nothing can be learned. Compute it from the "
            "scores with np.* functions, without .item() or .numpy(), and outside no_grad."
        )
    cost.backward()
    return cost.item()  # type: ignore[no-any-return]


def check_data(batch: Batch) -> None:
    """Raise if the data is to blame for a cost that is not finite."""
    for name, column in zip("Xy", batch):
        if column is not None and not is_finite(column):
            raise ValueError(f"{name} holds NaN or infinity, and so does the loss. Fill or drop those rows.")


class Pass:
    """Runs `function` on each batch. It gives the batch's cost."""

    def __init__(
        self, function: Callable[..., float], model: Module, data: Rows | Stream, epochs: int, compile: bool
    ) -> None:
        expected = {rows: count * epochs for rows, count in data.sizes().items()}
        self.data, self.runner = data, Runner(function, model, expected, compile)
        self._remote = None
        if isinstance(data, Rows) and data.is_remote:
            self._remote = self.runner = RemoteRunner(function, model, data, expected, compile)
        # `jit` knows a sparse matrix by its identity, so it would compile each new batch afresh.
        self._has_one_batch = isinstance(data, Rows) and data.batch_size is None

    def run(self, progress: Progress) -> float:
        """The mean cost of a row."""
        if self._remote is not None:
            if not math.isfinite(mean := self._remote.run()):
                raise NotFinite(0)
            if perf_counter() > progress.due:
                progress.show(1)
            return mean
        runner, total, rows = self.runner, 0.0, 0
        for done, batch in enumerate(self.data):
            is_eager = type(batch[0]) is Sparse and not self._has_one_batch
            cost: float = runner.function(*batch) if is_eager else runner(*batch)
            if not math.isfinite(cost):
                check_data(batch)
                raise NotFinite(done)
            size = len(batch[0])
            total, rows = total + cost * size, rows + size
            if perf_counter() > progress.due:
                progress.show(done + 1)
        return total / rows


def updater(optimizer: Optimizer, clip: float | None) -> Callable[[], None]:
    """A function that clips the gradients, takes a step, and clears them."""
    # The inherited `step` is `update` compiled by itself, which an eager run is meant to avoid.
    is_plain = type(optimizer).step is Optimizer.step

    def update() -> None:
        if clip is not None:
            clip_grad_norm(optimizer.params, clip)
        if is_plain:
            optimizer.update()
        else:
            optimizer.step()
        optimizer.zero_grad()

    return update


def stepping(cost: Cost, update: Callable[[], None]) -> Callable[..., float]:
    """A function that learns from one batch."""

    def step(X: Array, y: Array, weights: Array) -> float:
        value = backward(cost(X, y, weights))
        update()
        return value

    return step


def accumulating(cost: Cost, rows: int) -> Callable[..., float]:
    """A function that adds one piece's share to the gradient of all `rows`."""

    def accumulate(X: Array, y: Array, weights: Array) -> float:
        share: float = X.shape[0] / rows
        return backward(cost(X, y, weights) * share) / share

    return accumulate


def measuring(cost: Cost) -> Callable[..., float]:
    """A function that gives the cost of one batch, and learns nothing."""

    def measure(X: Array, y: Array, weights: Array) -> float:
        with no_grad():
            return cost(X, y, weights).item()  # type: ignore[no-any-return]

    return measure


class Evaluating:
    """A reusable `with` block in which the model is in eval mode. Each module then gets its mode back."""

    def __init__(self, model: Module) -> None:
        self._modules = model.modules()

    def __enter__(self) -> None:
        self._modes = [module.training for module in self._modules]
        for module in self._modules:
            module.training = False

    def __exit__(self, *error: object) -> None:
        for module, mode in zip(self._modules, self._modes):
            module.training = mode
