"""Check a gradient against central differences."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..arrays import records
from ..core.op import Array, as_array
from .differences import slope
from .probe import Probe, is_model, is_numeric

_SEPARATE_OUTPUTS = 16  # more outputs than this are checked as one weighted sum
_VERDICTS = ("ok", "kink", "unresolved", "wrong")


class Entry(NamedTuple):
    """One derivative that was checked. `verdict` is "ok", "kink", "unresolved" or "wrong"."""

    name: str
    position: tuple[int, ...]
    output: str  # which output, if there are several
    analytic: float
    numeric: float
    verdict: str
    note: str = ""

    @property
    def error(self) -> float:
        """The relative difference."""
        size = max(abs(self.analytic), abs(self.numeric))
        error = abs(self.analytic - self.numeric) / size if size else 0.0
        return error if np.isfinite(self.analytic + self.numeric) else np.inf

    def __str__(self) -> str:
        where = f"{self.name}{list(self.position) or ''}{self.output}"
        return f"{where}: gradient {self.analytic:.8g}, central difference {self.numeric:.8g}{self.note}"


@dataclass(frozen=True, repr=False)
class Report:
    """What `gradcheck` found. It is true if the check passed, and prints as a summary."""

    entries: list[Entry]
    total: int  # how many derivatives there are, sampled or not

    @property
    def worst(self) -> Entry:
        """The gravest entry, and among those the one that is furthest off."""
        return max(self.entries, key=lambda e: (_VERDICTS.index(e.verdict), e.error, abs(e.numeric)))

    def __bool__(self) -> bool:
        return self.worst.verdict in ("ok", "kink")

    def __repr__(self) -> str:
        verdicts = [entry.verdict for entry in self.entries]
        counts = ", ".join(f"{verdicts.count(v)} {v}" for v in reversed(_VERDICTS) if v in verdicts)
        outcome = "passed" if self else "FAILED" if "wrong" in verdicts else "could not decide"
        lines = [f"gradcheck {outcome}: checked {len(verdicts)} of {self.total} derivatives ({counts})"]
        lines.append(f"  worst: {self.worst}")
        if wrong := list(dict.fromkeys(entry.name for entry in self.entries if entry.verdict == "wrong")):
            lines.append(f"  wrong in: {', '.join(wrong[:10])}{', ...' * (len(wrong) > 10)}")
        if not any(entry.analytic or entry.numeric for entry in self.entries):
            lines.append("  Every derivative is 0 here, which proves little. Try another point.")
        return "\n".join(lines)


def gradcheck(
    function: Any,
    *args: Any,
    gradient: Callable[..., Any] | None = None,
    argnums: int | Sequence[int] | None = None,
    rtol: float = 1e-5,
    samples: int | None = 100,
    rng: int | np.random.Generator = 0,
) -> Report:
    """Compare a gradient with central differences in float64. The report is true if they agree to `rtol`.

        gradcheck(f, x, y)                       the first argument, and every other that holds floats
        gradcheck(model, lambda: loss)           a model's parameters
        gradcheck(f, w, X, y, gradient=by_hand)  `by_hand(w, X, y)`, the gradient in the first argument

    `argnums` picks other arguments. Of each array at most `samples` entries are checked, or all if it is
    None. At a kink the gradient must lie between the slopes on either side, and be right at a point nearby.
    A complex array counts as a real one with a last axis for its two parts.
    """
    if not 0 < rtol < 1 or (samples is not None and samples < 1):
        raise ValueError(f"gradcheck needs 0 < rtol < 1 and samples >= 1, but got {rtol} and {samples}.")
    models = [x for x in (function, getattr(function, "__self__", None), *args) if is_model(x)]
    if is_model(function) and args and callable(args[0]) and not is_model(args[0]):
        function, args = args[0], args[1:]
        code = getattr(function, "__code__", None)
        if code and not args and code.co_argcount - len(function.__defaults__ or ()) == 1:
            args = (models[0],)  # `lambda model: loss`
    probe = Probe(function, args, _positions(args, argnums, bool(models), gradient is not None), models)
    check = Check(probe, gradient, rtol, np.random.default_rng(rng))
    return Report(check.run(samples), len(check.weights) * sum(x.size for x in probe.point))


def _positions(args: Any, argnums: int | Sequence[int] | None, has_model: bool, by_hand: bool) -> list[int]:
    if argnums is not None:
        numbers = [argnums] if isinstance(argnums, int) else list(argnums)
        if not all(-len(args) <= number < len(args) for number in numbers):
            raise TypeError(f"argnums={argnums} needs more than the {len(args)} arguments given.")
        return [number % len(args) for number in numbers]

    def holds_floats(x: Any) -> bool:
        return any(is_numeric(leaf) and as_array(leaf).dtype.kind in "fc" for leaf in records.flatten(x)[0])

    return [i for i, x in enumerate(args) if not has_model and (i == 0 or (not by_hand and holds_floats(x)))]


class Check:
    """One run of `gradcheck`."""

    def __init__(
        self, probe: Probe, gradient: Callable[..., Any] | None, rtol: float, rng: np.random.Generator
    ) -> None:
        self.probe, self.rtol, self.rng = probe, rtol, rng
        self.outputs = functools.partial(probe.outputs, plain=gradient is not None)
        self.gradients = probe.gradients if gradient is None else functools.partial(probe.by_hand, gradient)
        centre = self.outputs(probe.point) if any(x.size for x in probe.point) else np.zeros(0)
        if not centre.size:
            raise ValueError("There is nothing to check. Write gradcheck(f, x) or gradcheck(model, loss).")
        if not np.isfinite(centre).all():
            raise ValueError("The function is NaN or infinite here. al.detect_anomaly finds out why.")
        if not np.array_equal(centre, self.outputs(probe.point)):
            raise ValueError(
                "The function gave two results for the same input, so differences mean nothing. "
                "Seed its random numbers inside it, or call model.eval()."
            )
        if centre.size <= _SEPARATE_OUTPUTS:
            self.weights = np.eye(centre.size)
            self.labels = [f", output {i}" * (centre.size > 1) for i in range(centre.size)]
        else:  # each output is weighed by how little it moves, so that a large one hides no other
            moves = np.fmax.reduce([abs(self.outputs(self._nearby()) - centre) for _ in range(4)])
            moves = np.where(moves > 0, np.maximum(moves, 1e-6 * abs(centre)), np.inf)
            size = np.where(np.isfinite(moves), moves / np.median(moves[np.isfinite(moves)].tolist() or 1), 1)
            self.weights = rng.uniform(0.5, 1.5, (1, centre.size)) * rng.choice([-1, 1], centre.size) / size
            self.labels = [", weighted sum of the outputs"]

    def _nearby(self) -> list[Array]:
        return [
            np.asarray(x + 1e-3 * np.where(x == 0, 1, x) * self.rng.uniform(-1, 1, x.shape))
            for x in self.probe.point
        ]

    def run(self, samples: int | None) -> list[Entry]:
        gradients = self.gradients(self.probe.point, self.weights)
        self.largest = max(np.abs(g[np.isfinite(g)]).max(initial=0) for g in gradients)
        nearby = self._nearby()
        gradients_nearby = functools.cache(lambda: self.gradients(nearby, self.weights))
        entries = []
        for which, gradient in enumerate(gradients):
            chosen = np.arange(gradient.shape[1])
            if samples is not None and len(chosen) > samples:
                sizes = np.abs(gradient).max(0)
                chosen = self.rng.permutation(chosen[chosen != sizes.argmax()])[: samples - 1]
                chosen = np.sort([*chosen, sizes.argmax()])  # the largest, or a NaN, is always among them
            for i in chosen:
                found = self._entries(self.probe.point, gradients, which, i)
                if any(entry.verdict == "kink" for entry in found):  # a kink must not hide a bug
                    again = self._entries(nearby, gradients_nearby(), which, i)
                    found = [
                        b._replace(note=", just beside a kink")
                        if (a.verdict, b.verdict) == ("kink", "wrong")
                        else a
                        for a, b in zip(found, again)
                    ]
                entries += found
        return entries

    def _entries(self, point: list[Array], gradients: list[Array], which: int, i: int) -> list[Entry]:
        """The verdict on entry `i` of one variable, for each row of weights."""

        @functools.cache
        def along(x: float) -> Array:
            moved = point[which].copy()
            moved.flat[i] = x
            return self.outputs([*point[:which], moved, *point[which + 1 :]])

        position = tuple(int(k) for k in np.unravel_index(i, point[which].shape))
        with np.errstate(all="ignore"):
            return [
                Entry(
                    self.probe.names[which],
                    position,
                    label,
                    a,
                    *self._judge(a, along, point[which].flat[i], row),
                )
                for label, row, a in zip(self.labels, self.weights, gradients[which][:, i].tolist())
            ]

    def _judge(
        self, analytic: float, along: Callable[[float], Array], x: float, weights: Array
    ) -> tuple[float, str, str]:
        found, steep = slope(along, x, weights, self.rtol / 10)
        numeric, slack = float(found.value), self.rtol * abs(found.value) + 4 * found.error
        if not np.isfinite(analytic):
            return numeric, "wrong", ""
        if not np.isfinite(slack):
            return numeric, "unresolved", " (the function is not finite on both sides)"
        if found.kink:
            low, high = sorted((found.left, found.right))
            slack += self.rtol * (high - low)
            note = f" (a kink: the slope is {found.left:.6g} on the left and {found.right:.6g} on the right)"
            return numeric, "kink" if low - slack <= analytic <= high + slack else "wrong", note
        if abs(analytic - numeric) > slack and not (found.flat and abs(analytic) < 1e-15 * self.largest):
            return numeric, "wrong", ""
        # Agreement within the error counts only if that error is small, or both say that the slope is 0.
        precise = found.error <= max(1e-3 * abs(numeric), 1e-6 * steep, 1e-6 * min(self.largest, 1))
        zero = abs(analytic) < 1e-15 and (found.flat or found.error < 1e-6)
        if precise or zero:
            return numeric, "ok", ""
        return numeric, "unresolved", f" ± {found.error:.1g} (rounding in the function hides its slope)"
