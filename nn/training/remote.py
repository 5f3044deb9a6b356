"""A pass over Dask's chunks: the weights go to each chunk, and the sum of the gradients comes back.

A task depends only on its arguments, so Dask may run it anywhere, and again if a worker is lost.
"""

import io
import math
import pickle
import threading
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from autograd_lite import Tensor
from autograd_lite.extend import Array, Sparse, constant

from ..modules.module import Module
from ..modules.state import assign
from .batches import Batch
from .chunks import combined, delayed
from .compiling import Runner
from .passes import check_data

_KEPT_JOBS = 4  # by each thread of a worker


class _Outcome(NamedTuple):
    """Of one chunk, or of several together."""

    total: float  # of the rows' costs
    gradients: list[Array]  # one for each Tensor, or None
    is_compiled: bool
    refusal: str | None


class _Message(NamedTuple):
    """All that a worker needs beside its chunk."""

    job: bytes
    values: list[Array]
    modes: list[bool]


class _Packer(cloudpickle.Pickler):  # type: ignore[misc]
    """Notes each Tensor that it pickles, so that those which only the loss holds are trained too."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.tensors: dict[int, Tensor] = {}

    def persistent_id(self, item: Any) -> None:
        if isinstance(item, Tensor):
            self.tensors[id(item)] = item


class RemoteRunner(Runner):
    """Runs `function`, which gives a batch's cost and may add to gradients, on every chunk of `data`."""

    def __init__(
        self,
        function: Callable[..., float],
        model: Module,
        data: Any,
        expected: Mapping[int, int],
        compile: bool = True,
    ) -> None:
        super().__init__(function, model, expected, compile)
        self._data, self._modules, self._has_compiled = data, model.modules(), False
        packer = _Packer(file := io.BytesIO())
        try:
            packer.dump((function, model, expected, compile))
        except (TypeError, pickle.PicklingError) as error:
            raise TypeError(
                f"The model and the loss go to Dask's workers, but cannot be pickled: {error}. Keep that "
                "object out of them, or pass batch_size to fit, which then trains in this process."
            ) from error
        self._tensors = list(packer.tensors.values())
        packer.dump(self._tensors)  # as references into the first pickle
        self._job = file.getvalue()

    @property
    def is_compiled(self) -> bool:
        """Whether a worker has run it compiled."""
        return self._has_compiled

    def run(self) -> float:
        """The mean cost of a row. The chunks' gradients are added to those of the Tensors here."""
        values, modes = [t.numpy() for t in self._tensors], [module.training for module in self._modules]
        message = delayed(_Message(self._job, values, modes), traverse=False)
        outcome = combined(_added, [delayed(_on_chunk)(message, part) for part in self._data.parts])
        for tensor, gradient in zip(self._tensors, outcome.gradients):
            if gradient is not None:
                tensor.grad = gradient if tensor.grad is None else tensor.grad + gradient
        self._has_compiled |= outcome.is_compiled
        self.refusal = self.refusal or outcome.refusal
        return float(outcome.total / len(self._data))


def _unpacked(job: bytes) -> tuple[Runner, list[Module], list[Tensor]]:
    unpickler = pickle.Unpickler(io.BytesIO(job))
    function, model, expected, compile = unpickler.load()
    return Runner(function, model, expected, compile), model.modules(), unpickler.load()


class _Copies(threading.local):
    """Each thread has its own copy of a job, since tasks write to it. It is kept, and compiled only once."""

    def __init__(self) -> None:
        self.of = lru_cache(_KEPT_JOBS)(_unpacked)


_COPIES = _Copies()


def _on_chunk(message: _Message, batch: Batch) -> _Outcome:
    runner, modules, tensors = _COPIES.of(message.job)
    assign(zip(tensors, message.values))
    for module, mode in zip(modules, message.modes):
        module.training = mode
    for tensor in tensors:
        tensor.grad = None
    with np.errstate(all="ignore"):  # the caller reports a cost that is not finite
        cost = runner.function(*batch) if type(batch[0]) is Sparse else runner(*batch)
    if not math.isfinite(cost):
        check_data(batch)
    _check_unchanged(tensors, message.values)
    gradients = [None if tensor.grad is None else np.array(constant(tensor.grad)) for tensor in tensors]
    return _Outcome(cost * len(batch[0]), gradients, runner.is_compiled, runner.refusal)


def _check_unchanged(tensors: list[Tensor], values: list[Array]) -> None:
    for tensor, value in zip(tensors, values):
        if not tensor.requires_grad and not np.array_equal(tensor.numpy(), value, equal_nan=True):
            raise ValueError(
                "This model changes as it runs, as Dropout and BatchNorm do, and each chunk would change its "
                "own copy. Pass batch_size to train it on Dask arrays, or put those layers in eval mode."
            )


def _added(outcomes: Sequence[_Outcome]) -> _Outcome:
    totals, gradients, compiled, refusals = zip(*outcomes)
    found = ([gradient for gradient in each if gradient is not None] for each in zip(*gradients))
    sums = [sum(each) if each else None for each in found]
    return _Outcome(sum(totals), sums, any(compiled), next(filter(None, refusals), None))
