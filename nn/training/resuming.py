"""`fit(..., checkpoint=path)`: saving a run as it goes, and carrying on from the file.

A run is resumed only between two epochs. Such points are marked in memory, which is quick, and the latest
mark is written now and then.
"""

import copy
import json
import os
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from ..checkpoint_files import Header, check_folder, read, write
from ..checkpoints import FIT, packed, plain_numbers, unpacked
from ..modules.state import Writes, assign, matched
from .epochs import Run, all_finite, copies_of
from .jobs import Job, differences
from .labels import Classes

_LEAST_WAIT = 1.0  # seconds between two saves
_WAIT_PER_SAVE = 20  # times as long as the last save took, which holds saving to a twentieth of the run
_MARKING_SLACK = 0.05  # seconds. Marks are held to that share too, once they have used this up
_CURVES = "loss", "validation_loss", "lr"


@dataclass(frozen=True)
class _Mark:
    """A run as it was at the end of an epoch."""

    epochs: int
    copies: Writes  # of the model's Tensors and the optimiser's
    kept: dict[str, Writes]  # the earlier weights that the run may go back to
    attributes: dict[str, Any]  # of the optimiser
    state: dict[str, Any]  # the rest, which goes into the metadata


class Checkpoint:
    """The file of one call to `fit`. `rng` is the generator that splits and shuffles the rows."""

    def __init__(self, path: str | os.PathLike[str], rng: np.random.Generator, classes: Classes) -> None:
        if not isinstance(path, (str, os.PathLike)):
            raise TypeError(f'checkpoint is the path of a file, such as "run.safetensors", not {path!r}.')
        self._path, self._rng, self._classes = Path(path).resolve(), rng, classes
        check_folder(self._path)
        self._arrays, self._header = self._read() if self._path.exists() else ({}, {})
        self._saved: dict[str, Any] = self._header.get("fit", {})
        self._first_state = self._saved.get("first_state", rng.bit_generator.state)
        self._unsaved: _Mark | None = None
        self._marks_paid = perf_counter()  # when the run will have been long enough for its marks so far
        self._due = 0.0  # the first epoch is saved at once, so a disk that refuses shows early

    def _read(self) -> tuple[dict[str, Any], Header]:
        try:
            arrays, header = read(self._path)
        except ValueError as error:
            raise self._refusal(f"it cannot be read. {str(error).partition('. Nothing')[0]}") from error
        if "fit" not in header:
            raise self._refusal("fit did not write it. To start from its weights, call nn.load first")
        return arrays, header

    def _refusal(self, why: str) -> ValueError:
        return ValueError(
            f"Training cannot carry on from {self._path}: {why}. Nothing was changed. "
            "To start afresh, pass another path as checkpoint, or delete the file."
        )

    def splitter(self) -> np.random.Generator:
        """The generator to hold rows out with: even with no seed, a resumed run must choose the same ones."""
        if not self._saved:
            return self._rng
        rng = copy.deepcopy(self._rng)
        if self._first_state["bit_generator"] != type(rng.bit_generator).__name__:
            raise self._refusal("it belongs to another job, as seed differs")
        rng.bit_generator.state = self._first_state
        return rng

    def follow(self, run: Run, job: Job, *sources: Any) -> None:
        """Take charge of `run`, unless the file is another job's. The batches come from `sources`."""
        self._run, self._modules = run, run.model.modules()
        self._runners = [each.runner for each in (run.training, run.validation) if each is not None]
        held = [x for owner in (*self._modules, *sources) for x in getattr(owner, "__dict__", {}).values()]
        self._generators = [x.bit_generator for x in (self._rng, *held) if isinstance(x, np.random.Generator)]
        self._job = job | {"the kinds of generators": " ".join(type(x).__name__ for x in self._generators)}
        if not self._saved:
            return
        if faults := differences(self._saved["job"], self._job):
            raise self._refusal(f"it belongs to another job, as {'; '.join(faults)}")
        self._loading = unpacked(run.model, run.optimizer, self._arrays, self._header)
        self._kept = {name: self._saved_weights(f"{FIT}{name}.") for name in ("best", "sound")}

    def _saved_weights(self, prefix: str) -> Writes:
        arrays = {name: array for name, array in self._arrays.items() if name.startswith(prefix)}
        tensors = {f"{prefix}{i}": tensor for i, tensor in enumerate(self._run.tensors)}
        return matched(tensors, arrays) if arrays else []

    def resume(self) -> None:
        """Put the run where the file left off, if there is one."""
        if not self._saved:
            return
        run, saved, (writes, load_settings) = self._run, self._saved, self._loading

        def finish() -> None:
            load_settings()
            run.best, run.sound = self._kept["best"], self._kept["sound"]
            vars(run.history).update({name: self._arrays[FIT + name].tolist() for name in _CURVES})
            vars(run.history).update(saved["history"])
            for generator, state in zip(self._generators, saved["generators"]):
                generator.state = state
            for runner, choices in zip(self._runners, saved["runners"]):
                runner.adopt(choices)
            for module, mode in zip(self._modules, saved["modes"]):
                module.training = mode

        assign(writes, finish)
        del self._arrays, self._loading, self._kept  # they are several times the size of the model

    def mark(self, weights: Writes) -> None:
        """An epoch has ended with these weights, and the run could be resumed from here."""
        start = perf_counter()
        if start < min(self._due, self._marks_paid - _WAIT_PER_SAVE * _MARKING_SLACK):
            return  # epochs so short that they are quicker to run again than to copy
        self._unsaved = self._marked(weights, {"best": self._run.best, "sound": self._run.sound})
        self._marks_paid = max(self._marks_paid, start) + _WAIT_PER_SAVE * (perf_counter() - start)
        if start >= self._due:
            self.save()

    def finish(self) -> None:
        """No epoch is left, so the earlier weights are of no more use."""
        if not self._saved.get("is_finished"):
            self._unsaved = self._marked(copies_of(self._run.tensors), {}, is_finished=True)

    def _marked(self, weights: Writes, kept: dict[str, Writes], is_finished: bool = False) -> _Mark:
        run, history = self._run, self._run.history
        state = {
            "is_finished": is_finished,
            "history": {
                "best_epoch": history.best_epoch,
                "stopped": history.stopped,
                "seconds": run.seconds(),
            },
            "generators": [generator.state for generator in self._generators],
            "runners": [runner.choices() for runner in self._runners],
            "modes": [module.training for module in self._modules],
        }
        copies = weights + copies_of(run.optimizer_tensors)
        return _Mark(len(history), copies, kept, vars(run.optimizer).copy(), state)

    def save(self) -> None:
        """Write the latest mark, unless the file has it."""
        if (mark := self._unsaved) is None or not all_finite(mark.copies):  # the file keeps sound weights
            return
        run, start = self._run, perf_counter()
        copies = {id(tensor): array for tensor, array in mark.copies}
        arrays, header = packed(run.model, run.optimizer, lambda t: copies.get(id(t), t.data))
        arrays |= {FIT + name: np.array(getattr(run.history, name)[: mark.epochs], float) for name in _CURVES}
        for name, weights in mark.kept.items():
            arrays |= {f"{FIT}{name}.{i}": array for i, (_, array) in enumerate(weights)}
        header["optimizer"]["settings"] = plain_numbers(mark.attributes)
        if self._classes is not None:
            header["classes"] = self._classes
        state = mark.state | {"job": self._job, "first_state": self._first_state}
        header["fit"] = json.loads(json.dumps(state, default=lambda x: x.tolist()))  # generators hold arrays
        write(self._path, arrays, header)
        self._unsaved, end = None, perf_counter()
        self._due = end + max(_LEAST_WAIT, _WAIT_PER_SAVE * (end - start))
