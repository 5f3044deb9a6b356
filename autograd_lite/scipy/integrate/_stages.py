"""Solving a chain of differential equations with SciPy, on plain arrays.

The first stage of a chain is the user's equation, and the others come from differentiating it. Each runs
forward or backward through the intervals between `times`, and may use the solutions of those before it. At
the start of each interval a kick is added to its state; for the first stage the only kick is y0.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.integrate import OdeSolution, solve_ivp

from ...core.op import Array
from ._programs import Program

type Curve = Callable[[float], Array]

_EPS = float(np.finfo(float).eps)
_EXPLICIT = ("RK23", "RK45", "DOP853")


class Stage(NamedTuple):
    rate: Program  # (t, the states up to its own, *parameters) -> [its slope, in its own direction]
    size: int
    is_forward: bool = True
    order: int = 0  # of the derivative that it belongs to. Above 0, a rate is linear in that order's states


@dataclass(frozen=True)
class Problem:
    """What all the chains of one call share."""

    options: dict[str, Any]  # for SciPy's solve_ivp, with `method`, `rtol` and `atol`
    examples: list[Array]  # of t, y and the parameters
    switches: Program  # the values in the user's function that jump
    values: Callable[[Callable[..., Array], Array, Array], Array] | None = None  # in place of solve_ivp's


class Solution(NamedTuple):
    arrivals: Array  # the state at the end of each interval, before the next kick
    curves: list[Curve]  # the state within each interval
    peak: float  # the largest entry


def integrate(rate: Callable[..., Array], span: Sequence[float], start: Array, **options: Any) -> Any:
    result = solve_ivp(rate, span, start, **options)
    if not result.success:
        raise RuntimeError(
            f"The solver stopped at t={result.t[-1]:.6g}, so there is no gradient: {result.message} "
            "If the equation is stiff, use method='LSODA' or 'Radau'."
        )
    return result


def solve_chain(
    problem: Problem, stages: Sequence[Stage], times: Array, kicks: Sequence[Array], parameters: Any
) -> tuple[Array, ...]:
    """The arrivals of each stage."""

    def rate(t: float, y: Array) -> Array:
        return stages[0].rate(np.float64(t), y, *parameters)[0]

    if problem.values and len(stages) == 1:
        return (problem.values(rate, kicks[0][0], times)[1:],)
    first = integrate(rate, times[[0, -1]], kicks[0][0], dense_output=True, **problem.options)
    if len(stages) > 1 and any(path.results for path in problem.switches.paths):
        _refuse_jumps(problem, rate, first, parameters)
    solutions = [Solution(first.sol(times[1:]).T, [first.sol] * len(kicks[0]), abs(first.y).max())]
    for count in range(2, len(stages) + 1):
        stage = _Linear(problem, stages[:count], solutions, times, parameters, first.t)
        solutions.append(stage.solve(kicks[count - 1]))
    return tuple(solution.arrivals for solution in solutions)


def _refuse_jumps(problem: Problem, rate: Callable[..., Array], first: Any, parameters: Any) -> None:
    """If a jump of the rate moves with the inputs, its share of the gradient would be missed."""

    def setting(t: float) -> list[bytes]:
        return [x.tobytes() for x in problem.switches(np.float64(t), first.sol(t), *parameters)]

    allowed = problem.options["atol"] + problem.options["rtol"] * abs(first.y).max(1)
    for before, after in zip(first.t, first.t[1:]):
        if (old := setting(before)) == setting(after):
            continue
        for _ in range(53):  # which halves the step down to rounding error
            middle = (before + after) / 2
            before, after = (middle, after) if setting(middle) == old else (before, middle)
        jump = rate(after, first.sol(after)) - rate(before, first.sol(before))
        if np.any(abs(jump * (first.t[-1] - first.t[0])) > allowed):
            raise NotImplementedError(
                f"The right-hand side jumps at t={after:.6g}, at a time that depends on what is being "
                "differentiated. Smooth the switch, say with np.tanh; or, if you know when it comes, end "
                "one solve at that time and start another."
            )


def _slow_spots(steps: Array) -> Array:
    """The middle of each step that is shorter than both neighbours, and much shorter than others nearby."""
    lengths, reach = abs(np.diff(steps)), 8
    around = np.lib.stride_tricks.sliding_window_view(np.pad(lengths, reach, "edge"), 2 * reach + 1)
    is_dip = (lengths < around[:, reach - 1]) & (lengths <= around[:, reach + 1])
    return (steps[:-1] + steps[1:])[is_dip & (lengths < around.max(1) / 3)] / 2


class _Linear:
    """A stage after the first. It chooses its own steps: those of a solution at rest would be too long."""

    def __init__(
        self,
        problem: Problem,
        stages: Sequence[Stage],
        earlier: list[Solution],
        times: Array,
        parameters: Any,
        steps: Array,
    ) -> None:
        self.stage, self.earlier, self.times, self.parameters = stages[-1], earlier, times, parameters
        used = self.stage.rate.used_inputs()
        self.used = [i + 1 in used for i in range(len(earlier))]
        peers = [
            x
            for x, stage, uses in zip(earlier, stages, self.used)
            if uses and stage.order == self.stage.order
        ]
        self.is_driven = any(x.peak for x in peers)
        self.rest = np.zeros(self.stage.size)
        method, rtol = problem.options["method"], float(np.min(problem.options["rtol"]))
        if len(stages) not in used and method not in _EXPLICIT:  # a plain integral is never stiff
            method = "RK45"
        self.options = {"method": method, "rtol": rtol, "max_step": problem.options.get("max_step", np.inf)}
        # A rate that is zero but for a pulse invites steps that leap over it. So stop wherever the first
        # stage slowed down, and stay near its longest step.
        self.landmarks = _slow_spots(steps) if self.is_driven else steps[:0]
        if self.is_driven and (longest := abs(np.diff(steps)).max()):
            self.options["max_step"] = min(self.options["max_step"], 2 * longest)
        self.floor = max(min(float(np.min(problem.options["atol"])), rtol), 1e-30)

    def rate(self, interval: int, t: float, state: Array, blur: bool = False) -> Array:
        states = [x.curves[interval](t) if uses else None for x, uses in zip(self.earlier, self.used)]
        if blur:
            rng = np.random.default_rng(0)
            states = [x if x is None else x * (1 + rng.uniform(-8, 8, x.shape) * _EPS) for x in states]
        (slope,) = self.stage.rate(np.float64(t), *states, state, *self.parameters)
        if not np.isfinite(slope).all():
            raise FloatingPointError(
                f"The right-hand side has no finite derivative at t={t:.6g}, as with np.sqrt at 0. "
                "Start away from that point, or add a small constant."
            )
        return slope if self.stage.is_forward else -slope

    def solve(self, kicks: Array) -> Solution:
        if not np.isfinite([abs(kicks).max(initial=0), *(x.peak for x in self.earlier)]).all():
            return Solution(np.full(kicks.shape, np.nan), [], np.nan)
        if not (self.stage.size and (self.is_driven or kicks.any())):
            return Solution(np.zeros(kicks.shape), [lambda t: self.rest] * len(kicks), 0)
        # The size of this state is arbitrary, since a loss can be scaled at will. So `atol` is taken
        # relative to it: guess the size, and solve again if the guess was too large.
        growth, noise = zip(*map(self._sample, range(len(kicks))))
        scale = abs(kicks).max() or sum(growth) / 30 or 1
        for _ in range(4):
            solution = self._sweep(kicks, [np.maximum(self.floor * scale, x) + 1e-300 for x in noise])
            if not 0 < solution.peak < scale / 3:
                break
            scale = solution.peak
        return solution

    def _sample(self, interval: int) -> tuple[float, Array]:
        """Roughly how much the earlier stages add in an interval, and the rounding error of that.

        Where terms cancel, as for a conserved quantity, asking for less than that error would never end.
        """
        if not self.is_driven or self._is_empty(interval):
            return 0, self.rest
        left, right = self.times[interval : interval + 2]
        points = left + (right - left) * np.array([0.2, 0.7])
        exact, blurred = (
            np.array([self.rate(interval, t, self.rest, blur) for t in points]) for blur in (False, True)
        )
        return abs(exact * (right - left)).max(), abs((blurred - exact) * (right - left)).max(0)

    def _is_empty(self, interval: int) -> bool:
        left, right = self.times[interval : interval + 2]
        return bool(abs(right - left) <= 8 * _EPS * abs(right))

    def _sweep(self, kicks: Array, atols: list[Array]) -> Solution:
        way = 1 if self.stage.is_forward else -1
        arrivals, curves = np.empty(kicks.shape), list[Any]([None] * len(kicks))
        state, peak, step = self.rest, 0.0, 0.0
        for i in range(len(kicks))[::way]:
            state = state + kicks[i]
            stops = self._stops(i)[::way]
            knots, pieces = stops[:1], []
            for span in pairwise(stops):
                first_step = min(step, abs(span[1] - span[0])) or None
                options = self.options | {"atol": atols[i], "first_step": first_step, "dense_output": True}
                result = integrate(partial(self.rate, i), span, state, **options)
                state, peak = result.y[:, -1], max(peak, abs(result.y).max())
                knots += list(result.sol.ts[1:])
                pieces += result.sol.interpolants
                if self.options["method"] in _EXPLICIT:  # these can go on at the pace that they had reached
                    step = 2 * abs(np.diff(result.t)).max()
            arrivals[i], peak = state, max(peak, abs(state).max())
            curves[i] = OdeSolution(knots, pieces) if pieces else None
        return Solution(arrivals, curves, peak)

    def _stops(self, interval: int) -> list[float]:
        """The ends of an interval, and the landmarks between. An empty interval has none."""
        if self._is_empty(interval):
            return []
        left, right = self.times[interval : interval + 2]
        shares = (self.landmarks - left) / (right - left)
        return [left, *self.landmarks[(shares > 1e-6) & (shares < 1 - 1e-6)], right]
