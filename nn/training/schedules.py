"""Learning-rate schedules. Each is a function `(epoch, epochs)` that gives the share of `lr` to use."""

import math
from collections.abc import Callable
from functools import partial

from .batches import check_count

type Schedule = Callable[[int, int], float]


def cosine_schedule(floor: float = 0.0, warmup: int = 0) -> Schedule:
    """Rise in a line for `warmup` epochs, then fall along half a cosine towards `floor` times the rate."""
    if not 0 <= floor <= 1:
        raise ValueError(f"floor is a share of the learning rate, from 0 to 1, but got {floor}.")
    check_count("warmup", warmup, least=0)
    return partial(_cosine, floor, warmup)


def step_schedule(every: int | None = None, factor: float = 0.1) -> Schedule:
    """Multiply the rate by `factor` after each `every` epochs: by default, each third of the run."""
    if not 0 < factor <= 1:
        raise ValueError(f"factor must be above 0 and at most 1, as in 0.1, but got {factor}.")
    if every is not None:
        check_count("every", every)
    return partial(_step, every, factor)


def _cosine(floor: float, warmup: int, epoch: int, epochs: int) -> float:
    if epoch < warmup:
        return (epoch + 1) / (warmup + 1)
    return floor + (1 - floor) * (1 + math.cos(math.pi * (epoch - warmup) / (epochs - warmup))) / 2


def _step(every: int | None, factor: float, epoch: int, epochs: int) -> float:
    return factor ** (epoch // (every or math.ceil(epochs / 3)))


def as_schedule(schedule: Schedule | str | None) -> Schedule | None:
    """The schedule that a name stands for."""
    named = {"cosine": cosine_schedule(), "step": step_schedule()}
    if isinstance(schedule, str) and schedule in named:
        return named[schedule]
    makers: tuple[object, ...] = cosine_schedule, step_schedule  # passed without being called
    if schedule is None or (callable(schedule) and schedule not in makers):
        return schedule
    raise ValueError(
        f'{schedule!r} is not a schedule. Pass "cosine", "step", nn.cosine_schedule(...), '
        "nn.step_schedule(...), or a function (epoch, epochs) that gives the share of lr to use."
    )
