"""The epochs of one call to `fit`: the schedule, early stopping, and each way in which a run can end."""

import math
import warnings
from collections.abc import Callable, Iterable
from time import perf_counter
from typing import Protocol

import numpy as np

from autograd_lite import Tensor

from ..checkpoints import optimizer_tensors
from ..modules.module import Module
from ..modules.state import Writes, assign
from ..optimizers import Optimizer
from .history import History, Progress
from .passes import Evaluating, NotFinite, Pass
from .schedules import Schedule


class DivergenceError(FloatingPointError):
    """Training ran into NaN or infinity. `.history` holds the epochs before that."""

    history: History


class Keeper(Protocol):
    """What a Run asks of its checkpoint."""

    def resume(self) -> None:
        """Put the run where the file left off, if there is one."""

    def mark(self, weights: Writes) -> None:
        """An epoch has ended with these weights, and the run could be resumed from here."""

    def finish(self) -> None:
        """No epoch is left."""

    def save(self) -> None:
        """Write the latest mark, unless the file has it."""


def copies_of(tensors: Iterable[Tensor]) -> Writes:
    """Each Tensor with its numbers as they are now."""
    return [(tensor, tensor.numpy()) for tensor in tensors]


def all_finite(copies: Writes) -> bool:
    """Of the parameters only: a buffer, such as a mask, may hold infinities on purpose."""
    return all(np.isfinite(array).all() for tensor, array in copies if tensor.requires_grad)


class Run:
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
        self.optimizer_tensors = list(optimizer_tensors(optimizer, model).values())
        self.at_start = copies_of((*self.tensors, *self.optimizer_tensors))
        self.sound: Writes = []  # the latest weights that are known to give a finite loss
        self.best: Writes = []
        self._started = perf_counter()

    def train(
        self, rates: list[float], schedule: Schedule | None, patience: int | None, keeper: Keeper | None
    ) -> History:
        """Run the epochs that are left, with one of `rates` for each group of parameters."""
        history, own_rates = self.history, [group["lr"] for group in self.optimizer.param_groups]
        # A model in train mode may have parts that were frozen with eval() on purpose.
        was_training = self.model.training
        if not was_training:
            self.model.train()
        try:
            self._set_rates(rates)
            if keeper is not None:
                keeper.resume()
            self._clear_gradients()
            with np.errstate(all="ignore"):  # an overflow is reported below, with advice
                self._run_epochs(rates, schedule, patience, keeper)
            if keeper is not None:
                assign(self.best)  # so that `load` finds the weights that the run ended with
                keeper.finish()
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
            self._set_rates(own_rates)
            self._clear_gradients()
            self.progress.close()
            if keeper is not None and history.stopped != "diverged":
                keeper.save()
        assign(self.best)
        self.model.eval()
        history.seconds = self.seconds()
        history.compiled, history.why_eager = self.training.runner.is_compiled, self.training.runner.refusal
        if history.stopped == "diverged":
            raise self._divergence(max(rates))
        if history.stopped == "interrupted":
            advice = "" if keeper is None else " The same call carries on from its checkpoint."
            warnings.warn(f"Training was interrupted after {len(history)} epochs.{advice}", stacklevel=3)
        return history

    def seconds(self) -> float:
        """How long the run has taken, with its time before it was resumed."""
        return self.history.seconds + perf_counter() - self._started

    def _set_rates(self, rates: list[float], share: float = 1.0) -> None:
        for group, rate in zip(self.optimizer.param_groups, rates):
            group["lr"] = rate * share

    def _run_epochs(
        self, rates: list[float], schedule: Schedule | None, patience: int | None, keeper: Keeper | None
    ) -> None:
        history, evaluating, share = self.history, Evaluating(self.model), 1.0
        best = history.best_epoch
        lowest = math.inf if best is None else (history.validation_loss or history.loss)[best]
        weights = copies_of(self.tensors)
        for epoch in range(len(history), 0 if history.stopped == "early" else self.epochs):
            if schedule is not None:
                self._set_rates(rates, share := schedule(epoch, self.epochs))
            try:
                watched = loss = self.training.run(self.progress)
            except NotFinite as failure:
                if failure.args[0]:  # the epoch's first batch was still fine
                    self.sound = weights
                raise
            self.after_pass()
            self.sound, weights = weights, copies_of(self.tensors)
            if self.validation is not None:
                with evaluating:
                    watched = self.validation.run(self.progress)
                history.validation_loss.append(watched)
            history.loss.append(loss)
            history.lr.append(rates[0] * share)
            if patience is not None and watched < lowest:
                # The training loss was measured before the updates, and the validation loss after them.
                lowest, history.best_epoch = watched, epoch
                self.best = self.sound if self.validation is None and self._is_one_step else weights
            elif patience is not None and epoch - (history.best_epoch or 0) >= patience:
                history.stopped = "early"
                break
            if keeper is not None:
                keeper.mark(weights)
        if not all_finite(weights):  # no loss has been computed from the very last update
            raise NotFinite(0)

    @property
    def _is_one_step(self) -> bool:
        return sum(self.training.data.sizes().values()) == 1

    def _clear_gradients(self) -> None:
        self.model.zero_grad()
        self.optimizer.zero_grad()

    def _keep_finite(self) -> None:
        if not all_finite(copies_of(self.tensors)):
            self._go_back()

    def _go_back(self) -> None:
        assign(self.at_start)  # for the optimiser, whose running means are NaN too
        if all_finite(self.sound):
            assign(self.sound)
        if not all_finite(self.best):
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
