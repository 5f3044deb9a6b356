"""What happened in a run of `fit`: the record, and the bar that shows it meanwhile."""

import math
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any, Literal

lazy from matplotlib import pyplot
lazy from tqdm import tqdm

_LONG_RUN, _REDRAW = 2.0, 0.1  # seconds


@dataclass(repr=False)
class History:
    """One entry an epoch in `loss`, `lr` and (with validation) `validation_loss`.

    `loss` is the mean cost of the epoch's batches, each before its update. `best_epoch` is the index of the
    epoch whose weights early stopping kept. `why_eager` says why the step could not be compiled.
    """

    loss: list[float] = field(default_factory=list)
    validation_loss: list[float] = field(default_factory=list)
    lr: list[float] = field(default_factory=list)
    best_epoch: int | None = None
    stopped: Literal["finished", "early", "interrupted", "diverged"] = "finished"
    seconds: float = 0.0
    compiled: bool = False
    why_eager: str | None = None

    def __len__(self) -> int:
        return len(self.loss)

    def __repr__(self) -> str:
        parts = [f"{len(self)} epoch{'s' * (len(self) != 1)} in {self.seconds:.2f} s"]
        parts += [f"{name} {losses[0]:.4g} -> {losses[-1]:.4g}" for name, losses in self._curves().items()]
        if self.stopped != "finished":
            parts.append("stopped early" if self.stopped == "early" else self.stopped)
        if self.best_epoch is not None:
            parts.append(f"kept epoch {self.best_epoch + 1}")
        return f"History({', '.join(parts)})"

    def _curves(self) -> dict[str, list[float]]:
        curves = {"training loss": self.loss, "validation loss": self.validation_loss}
        return {name: losses for name, losses in curves.items() if losses}

    def plot(self, ax: Any = None) -> Any:
        """Draw the losses against the epoch, on `ax` or in a new figure. Returns the matplotlib Axes."""
        if ax is None:
            try:
                subplots = pyplot.subplots
            except ImportError as error:
                raise ImportError(
                    'Plots need matplotlib. In a clone of autograd-lite: pip install ".[learn]"'
                ) from error
            ax = subplots(figsize=(6, 4), layout="constrained")[1]
        for name, losses in self._curves().items():
            ax.plot(range(1, len(losses) + 1), losses, label=name, marker="." if len(losses) < 30 else None)
        if self.best_epoch is not None:
            kept = self.best_epoch + 1
            ax.axvline(kept, color="gray", linestyle="--", label=f"weights kept (epoch {kept})")
        if every := self.loss + self.validation_loss:
            ax.set_yscale("log" if 0 < 30 * min(every) < max(every) else "linear")
            ax.legend()
        ax.set(xlabel="epoch", ylabel="loss")
        ax.locator_params(axis="x", integer=True)
        ax.grid(alpha=0.3)
        return ax


class Progress:
    """A tqdm bar that appears once a run has proved long. Call `show` when the clock has passed `due`."""

    def __init__(self, history: History, epochs: int, wanted: bool | None) -> None:
        self.history, self.epochs = history, epochs
        self.due = perf_counter() + (_LONG_RUN if wanted is None else 0 if wanted else math.inf)
        self._bar: Any = None

    def show(self, batch: int = 0) -> None:
        """Draw the epochs done, the latest losses, and the batch that the current epoch has reached."""
        if self._bar is None:
            self._bar = tqdm(total=self.epochs, initial=len(self.history), unit="epoch")
        shown = {name: f"{losses[-1]:.4g}" for name, losses in self.history._curves().items()}
        self._bar.n = len(self.history)
        self._bar.set_postfix(shown | ({"batch": str(batch)} if batch > 1 else {}))
        self.due = perf_counter() + _REDRAW

    def close(self) -> None:
        """Leave the bar, if there is one, with the final figures."""
        if self._bar is not None:
            self.show()
            self._bar.close()
