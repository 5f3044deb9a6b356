"""`fit`: the training loop."""

import os
from collections.abc import Callable, Iterable
from numbers import Real
from typing import Any

import numpy as np

from ..layers.basic import Seed
from ..modules.module import Module
from ..optimizers import Adam, Optimizer
from ..parameter_groups import check_rate
from .batches import Rows, Stream, as_data, check_count
from .costs import Loss, batch_cost
from .epochs import DivergenceError as DivergenceError
from .epochs import Run
from .history import History
from .jobs import describe_job
from .labels import Classes, check_scores, classes_for, numbered_targets
from .passes import Evaluating, Pass, accumulating, measuring, stepping, updater
from .resuming import Checkpoint
from .schedules import Schedule, as_schedule
from .storage import first_rows

_VALIDATION_ROWS = 512  # at a time, unless the training batches are larger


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
    checkpoint: str | os.PathLike[str] | None = None,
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
    checkpoint: a file to save the run in as it goes. If it is there, the same call carries on from it.
    """
    check_count("epochs", epochs, least=0)
    for name, count in ("batch_size", batch_size), ("patience", patience):
        if count is not None:
            check_count(name, count)
    if clip is not None and not clip > 0:
        raise ValueError(f"clip is the largest norm of the gradient, so it must be above 0, not {clip}.")
    schedule, rng = as_schedule(schedule), np.random.default_rng(seed)
    classes = classes_for(model, y)
    file = None if checkpoint is None else Checkpoint(checkpoint, rng, classes)
    splitter = rng if file is None else file.splitter()
    data, held_out = _split(
        as_data(X, numbered_targets(y, classes), sample_weight), validation, splitter, classes
    )
    is_full_batch = isinstance(data, Rows) and batch_size is None
    data = _batched(data, batch_size, epochs, rng)
    cost = batch_cost(model, loss, data, lam, cost_options)
    if classes is not None and isinstance(data, Rows):
        with Evaluating(model):
            check_scores(model, first_rows(data.columns[0]), first_rows(data.columns[1]), classes)
    if optimizer is None or callable(optimizer):
        optimizer = (optimizer or Adam)(model.parameters(), lr=0.01 if is_full_batch else 0.001)
    _check_optimizer(optimizer, model)
    rates = _rates(optimizer, lr)

    update = updater(optimizer, clip)
    pieces = data if is_full_batch and isinstance(data, Rows) and data.batch_size else None
    step = stepping(cost, update) if pieces is None else accumulating(cost, len(pieces))
    run = Run(model, optimizer, Pass(step, model, data, epochs, compile), epochs, progress)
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
    if file is not None:
        inputs = {"X": X, "y": y, "sample_weight": sample_weight, "validation": validation, "labels": classes}
        settings: dict[str, Any] = {
            "epochs": epochs,
            "batch_size": batch_size,
            "lr": rates,
            "lam": float(lam),
            "clip": clip,
        }
        settings |= {"patience": patience, "compile": compile, "loss": loss, "schedule": schedule}
        file.follow(
            run, describe_job(model, optimizer, seed, cost_options | inputs | settings), X, validation
        )
    try:
        return run.train(rates, schedule, patience, file)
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
        return data, Rows.of(validation[0], numbered_targets(validation[1], classes))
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


def _rates(optimizer: Optimizer, lr: float | None) -> list[float]:
    """The learning rate of each group in this run, before any schedule."""
    own = [group["lr"] for group in optimizer.param_groups]
    if lr is None:
        return own
    check_rate(lr)
    if len(set(own)) > 1:
        raise ValueError(
            f"lr={lr} would replace the different rates of the optimiser's groups, {own}. "
            "Leave it out, or scale them all with a schedule."
        )
    return [float(lr)] * len(own)
