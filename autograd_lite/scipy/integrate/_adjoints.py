"""A chain of differential equations as an operation. Its gradient is a longer chain, so any order works.

For stages with states z and rates f, take an adjoint state a for each, and let H be the sum of all a . f.
Each a runs against its stage's direction at the rate dH/dz, kicked by the gradients of that stage's
arrivals. Its own arrivals are the gradients of the stage's kicks. A parameter p has the gradient
integral(dH/dp), which is one more stage. Moving the end of an interval adds H there.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ...core.op import Array, Op
from ...core.tensor import Tensor
from ...transforms.batched import among, innermost
from ...transforms.derivatives import grad
from .._routing import real
from ._stages import Problem, Stage, solve_chain
from ._tracing import Tracer


def arrivals(
    problem: Problem, stages: list[Stage], times: Array, kicks: Sequence[Array], parameters: Sequence[Array]
) -> tuple[Array, ...]:
    """For each stage, its state at the end of each interval."""
    inputs = times, *kicks, *parameters
    chain = _Chain(
        problem, stages, [isinstance(x, Tensor) and x.requires_grad for x in map(innermost, inputs)]
    )
    return Op("solve_ode", chain.forward, joint_rule=chain.rule, is_built_in=True)(*inputs)  # type: ignore[no-any-return]


class _Chain:
    def __init__(self, problem: Problem, stages: list[Stage], tracked: list[bool]) -> None:
        self.problem, self.stages, self.count = problem, stages, len(stages)
        self.moves_times = tracked[0]
        self.wanted = [i for i, is_tracked in enumerate(tracked[1 + self.count :]) if is_tracked]
        # A stage before the first that has a tracked kick needs no adjoint.
        self.first = 0 if self.moves_times or self.wanted or not any(tracked) else tracked.index(True) - 1

    def forward(self, times: Array, *others: Array) -> tuple[Array, ...]:
        return solve_chain(self.problem, self.stages, times, others[: self.count], others[self.count :])

    def rule(self, g: tuple[Array, ...], out: Any, times: Array, *others: Array) -> list[Array]:
        count, stages = self.count, self.extended
        kicks, parameters = [*others[:count], *g[self.first :][::-1]], others[count:]
        if self.wanted:
            kicks.append(np.zeros((len(times) - 1, stages[-1].size)))
        # The states are solved for again: running them backward from `out` would be unstable.
        ends = arrivals(self.problem, stages, times, kicks, parameters)
        of_kicks = [None] * self.first + [*ends[count : 2 * count - self.first][::-1]]
        of_parameters, start = [None] * len(parameters), 0
        for i in self.wanted:
            of_parameters[i] = ends[-1][0, start : start + parameters[i].size].reshape(parameters[i].shape)
            start += parameters[i].size
        of_times = self._of_times(times, kicks, ends, parameters) if self.moves_times else None
        return [of_times, *of_kicks, *of_parameters]

    def _hamiltonian(self, t: Array, states: Sequence[Array], parameters: Sequence[Array]) -> Array:
        """H. After the states come the adjoints, from the last stage's back. A stage without is left out."""
        total = 0
        for k, adjoint in zip(reversed(range(self.count)), states[self.count :]):
            total += np.sum(adjoint * self.stages[k].rate(t, *states[: k + 1], *parameters)[0])
        return total

    def _of_times(self, times: Array, kicks: list[Array], ends: Any, parameters: Sequence[Array]) -> Array:
        lefts, rights = [], []
        for stage, kick, end in zip(self.extended[: 2 * self.count], kicks, ends):
            rest = np.zeros((1, stage.size))
            start = kick + np.concatenate([rest, end[:-1]] if stage.is_forward else [end[1:], rest])
            lefts.append(start if stage.is_forward else end)
            rights.append(end if stage.is_forward else start)

        def at(moments: Array, states: list[Array]) -> Array:
            return np.stack([self._hamiltonian(t, row, parameters) for t, *row in zip(moments, *states)])

        return np.pad(at(times[1:], rights), (1, 0)) - np.pad(at(times[:-1], lefts), (0, 1))

    @cached_property
    def extended(self) -> list[Stage]:
        """The stages, then their adjoints, then the integral for the parameters."""
        stages, order = list(self.stages), self.stages[-1].order + 1
        for k in reversed(range(self.first, self.count)):
            size, is_forward = stages[k].size, not stages[k].is_forward
            stages.append(Stage(self._slope(stages, size, [k]), size, is_forward, order))
        if self.wanted:
            size = sum(np.size(self.problem.examples[2 + i]) for i in self.wanted)
            positions = [len(stages) + 1 + i for i in self.wanted]
            stages.append(Stage(self._slope(stages, size, positions), size, False, order))
        return stages

    def _slope(self, earlier: list[Stage], size: int, positions: list[int]) -> Any:
        """A new stage's rate: the gradient of H in these of the states and parameters."""
        tracer, count = Tracer(), len(earlier) + 1
        sizes = [*(stage.size for stage in earlier[1:]), size]
        examples = [*self.problem.examples[:2], *map(np.ones, sizes), *self.problem.examples[2:]]
        t, *inputs = map(tracer.input, examples)

        def hamiltonian(*inputs: Array) -> Array:
            return self._hamiltonian(t, inputs[:count], inputs[count:])

        def slope() -> list[Array]:
            gradients = grad(hamiltonian, positions)(*inputs)
            parts = [np.ravel(real(x, "A differential equation")).astype(float) for x in gradients]
            return parts if len(parts) == 1 else [np.concatenate(parts)]

        return among((), tracer.trace, slope)  # the rows of a Jacobian share it
