"""`fit`: the training loop."""

import math
import warnings
from collections.abc import Callable, Iterable
from numbers import Real
from time import perf_counter
from typing import Any

import numpy as np

from autograd_lite import Tensor

from ..layers.basic import Seed
from ..modules.module import Module, contents
from ..modules.state import Writes, assign
from ..optimizers import Adam, Optimizer
from .batches import Rows, Stream, as_data, check_count
from .costs import Loss, batch_cost
from .history import History, Progress
from .labels import Classes, check_scores, classes_for, numbered
from .passes import Evaluating, NotFinite, Pass, accumulating, measuring, stepping, updater
from .schedules import Schedule, as_schedule

_VALIDATION_ROWS = 512  # at a time, unless the training batches are larger


class DivergenceError(FloatingPointError):
    """Training ran into NaN or infinity. `.history` holds the epochs before that."""

    history: History


def fit(
    model: Module,
    X: Any,
    y: Any = None,
    loss: Loss | None = None,
    *,
    optimizer: Optimizer | Callable[..., Optimizer] | None = None,
    lr: float | None = None,
    epochs: int = 100,
    batch_size: int | None = None,
    lam: float = 0.0,
    sample_weight: Any = None,
    validation: Any = None,
    patience: int | None = None,
    schedule: Schedule | str | None = None,
    clip: float | None = None,
    seed: Seed = None,
    compile: bool = True,
    progress: bool | None = None,
    **cost_options: Any,
) -> History:
    """Train `model` in place, leave it in eval mode, and return the History.

    X, y: arrays, lists, DataFrames or memory maps. Or X alone, as an iterable of (X, y) batches.
        Labels that are text reach the loss as their places in `model.classes_`.
    loss: any function of (scores, targets). By default the model's `.cost`, with `cost_options` such as C.
    optimizer: an optimiser or its class. By default Adam, with `lr` 0.001, or 0.01 for full batches.
    batch_size: the rows in each step, shuffled by `seed`. By default all of them.
    lam: adds lam / (2m) times the squared weights, where m counts all training rows.
    validation: a pair (X, y), or the share of rows to hold out.
    patience: stop after this many epochs with no new lowest loss, and keep the best weights.
    schedule: "cosine", "step", or a function (epoch, epochs) that gives the share of `lr` to use.
    clip: the largest norm that the gradient may have.
    progress: whether to show a bar. By default one appears after two seconds.
    """
    check_count("epochs", epochs, least=0)
    for name, count in ("batch_size", batch_size), ("patience", patience):
        if count is not None:
            check_count(name, count)
    if clip is not None and not clip > 0:
        raise ValueError(f"clip is the largest norm of the gradient, so it must be above 0, not {clip}.")
    schedule, rng = as_schedule(schedule), np.random.default_rng(seed)
    classes = classes_for(model, y)
    data, held_out = _split(as_data(X, numbered(y, classes), sample_weight), validation, rng, classes)
    is_full_batch = isinstance(data, Rows) and batch_size is None
    data = _batched(data, batch_size, epochs, rng)
    cost = batch_cost(model, loss, data, lam, cost_options)
    if classes is not None and isinstance(data, Rows):
        with Evaluating(model):
            check_scores(model, data.columns[0][:2], data.columns[1][:2], classes)
    if optimizer is None or callable(optimizer):
        optimizer = (optimizer or Adam)(model.parameters(), lr=0.01 if is_full_batch else 0.001)
    _check_optimizer(optimizer, model)

    update = updater(optimizer, clip)
    pieces = data if is_full_batch and isinstance(data, Rows) and data.batch_size else None
    step = stepping(cost, update) if pieces is None else accumulating(cost, len(pieces))
    run = _Run(model, optimizer, Pass(step, model, data, epochs, compile), epochs, progress)
    if pieces is not None:
        run.after_pass = update
    if held_out is not None:
        if isinstance(held_out, Stream):
            held_out.check_repeatable("validation reads them after every epoch")
        else:
            size = None if is_full_batch else max(batch_size or 0, _VALIDATION_ROWS)
            held_out = held_out.whole() if size is None else held_out.in_batches(size)
        measure = measuring(batch_cost(model, loss, held_out, 0.0, cost_options, stands_for=data))
        run.validation = Pass(measure, model, held_out, epochs, compile)
    try:
        return run.train(optimizer.lr if lr is None else lr, schedule, patience)
    finally:
        if run.history.loss and y is not None and classes != model.classes_:
            model.classes_ = classes


def _split(
    data: Rows | Stream, validation: Any, rng: np.random.Generator, classes: Classes
) -> tuple[Rows | Stream, Rows | Stream | None]:
    if validation is None:
        return data, None
    if isinstance(validation, Real):
        if isinstance(data, Stream):
            raise ValueError("A share cannot be held out of ready-made batches. Pass validation=(X, y).")
        return data.split(float(validation), rng)
    if isinstance(validation, (tuple, list)) and len(validation) == 2 and not _is_batch(validation[0]):
        return data, Rows.of(validation[0], numbered(validation[1], classes))
    if hasattr(validation, "shape") or not isinstance(validation, Iterable):
        raise TypeError("validation must be a pair (X, y), a share such as 0.2, or an iterable of batches.")
    return data, Stream(validation)


def _is_batch(item: Any) -> bool:
    return isinstance(item, tuple) and len(item) == 2 and hasattr(item[0], "shape")


def _batched(data: Rows | Stream, size: int | None, epochs: int, rng: np.random.Generator) -> Rows | Stream:
    if isinstance(data, Rows):
        return data.whole() if size is None else data.in_batches(size, rng)
    if size is not None:
        raise ValueError("X is already in batches, so batch_size cannot apply. Leave it out.")
    if epochs > 1:
        data.check_repeatable(f"there are {epochs} epochs")
    return data


def _check_optimizer(optimizer: Optimizer, model: Module) -> None:
    if not isinstance(optimizer, Optimizer):
        raise TypeError(f"{optimizer!r} is not an optimiser. Pass one such as nn.SGD, made or as a class.")
    if set(map(id, optimizer.params)).isdisjoint(map(id, model.parameters())):
        raise ValueError("The optimiser holds none of this model's parameters. Give it model.parameters().")


def _copies(tensors: Iterable[Tensor]) -> Writes:
    return [(tensor, tensor.numpy()) for tensor in tensors]


def _all_finite(copies: Writes) -> bool:
    """Of the parameters only: a buffer, such as a mask, may hold infinities on purpose."""
    return all(np.isfinite(array).all() for tensor, array in copies if tensor.requires_grad)


class _Run:
    """The epochs of one call to `fit`, and the weights to go back to if they end badly."""

    def __init__(
        self, model: Module, optimizer: Optimizer, training: Pass, epochs: int, progress: bool | None
    ) -> None:
        self.model, self.optimizer, self.training, self.epochs = model, optimizer, training, epochs
        self.validation: Pass | None = None
        self.after_pass: Callable[[], None] = lambda: None
        self.history = History()
        self.progress = Progress(self.history, epochs, progress)
        self.tensors = list({id(t): t for t in (*model.named_tensors().values(), *optimizer.params)}.values())
        held = [
            each for _, each in contents(vars(optimizer), [model, *self.tensors]) if isinstance(each, Tensor)
        ]
        self.at_start = _copies({id(t): t for t in (*self.tensors, *held)}.values())
        self.sound: Writes = []  # the latest weights that are known to give a finite loss
        self.best: Writes = []

    def train(self, lr: float, schedule: Schedule | None, patience: int | None) -> History:
        history, own_lr, start = self.history, self.optimizer.lr, perf_counter()
        self.optimizer.lr = lr
        # A model in train mode may have parts that were frozen with eval() on purpose.
        was_training = self.model.training
        if not was_training:
            self.model.train()
        try:
            self._clear_gradients()
            with np.errstate(all="ignore"):  # an overflow is reported below, with advice
                self._run_epochs(lr, schedule, patience)
        except KeyboardInterrupt:
            history.stopped = "interrupted"
            self._keep_finite()
        except NotFinite:
            history.stopped = "diverged"
            self._go_back()
        except Exception:
            if not history.loss:  # bad input shows in the first epoch, and must leave nothing half done
                assign(self.at_start)
                if not was_training:
                    self.model.eval()
            else:
                self._keep_finite()
            raise
        finally:
            self.optimizer.lr = own_lr
            self._clear_gradients()
            self.progress.close()
        assign(self.best)
        self.model.eval()
        history.seconds = perf_counter() - start
        history.compiled, history.why_eager = self.training.runner.is_compiled, self.training.runner.refusal
        if history.stopped == "diverged":
            raise self._divergence(lr)
        if history.stopped == "interrupted":
            warnings.warn(f"Training was interrupted after {len(history)} epochs.", stacklevel=3)
        return history

    def _run_epochs(self, lr: float, schedule: Schedule | None, patience: int | None) -> None:
        history, evaluating, rate, lowest = self.history, Evaluating(self.model), lr, math.inf
        weights = _copies(self.tensors)
        for epoch in range(self.epochs):
            if schedule is not None:
                self.optimizer.lr = rate = lr * schedule(epoch, self.epochs)
            try:
                watched = loss = self.training.run(self.progress)
            except NotFinite as failure:
                if failure.args[0]:  # the epoch's first batch was still fine
                    self.sound = weights
                raise
            self.after_pass()
            self.sound, weights = weights, _copies(self.tensors)
            if self.validation is not None:
                with evaluating:
                    watched = self.validation.run(self.progress)
                history.validation_loss.append(watched)
            history.loss.append(loss)
            history.lr.append(rate)
            if patience is None:
                continue
            if watched < lowest:
                # The training loss was measured before the updates, and the validation loss after them.
                lowest, history.best_epoch = watched, epoch
                self.best = self.sound if self.validation is None and self._is_one_step else weights
            elif epoch - (history.best_epoch or 0) >= patience:
                history.stopped = "early"
                break
        if not _all_finite(weights):  # no loss has been computed from the very last update
            raise NotFinite(0)

    @property
    def _is_one_step(self) -> bool:
        return sum(self.training.data.sizes().values()) == 1

    def _clear_gradients(self) -> None:
        self.model.zero_grad()
        self.optimizer.zero_grad()

    def _keep_finite(self) -> None:
        if not _all_finite(_copies(self.tensors)):
            self._go_back()

    def _go_back(self) -> None:
        assign(self.at_start)  # for the optimiser, whose running means are NaN too
        if _all_finite(self.sound):
            assign(self.sound)
        if not _all_finite(self.best):
            self.best, self.history.best_epoch = [], None

    def _divergence(self, lr: float) -> DivergenceError:
        if self.sound:
            advice = f"Try a smaller lr than {lr:g}, standardise the features, or pass clip=1.0."
        else:
            advice = "It was so before any update. al.detect_anomaly() finds the operation at fault."
        error = DivergenceError(
            f"Training stopped after {len(self.history)} epochs, as the loss or a weight is NaN or infinite. "
            f"{advice} The model keeps its last finite weights."
        )
        error.history = self.history
        return error
