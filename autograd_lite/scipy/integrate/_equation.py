"""The user's differential equation, ready to be solved for any times."""

import operator
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from ...core.hooks import HOOKS, under
from ...core.op import Array, Op, Operand
from ...core.tensor import unwrap
from ...ops.constants import require
from ...ops.elementwise import astype
from .._routing import has_operand, real
from ._adjoints import arrivals
from ._stages import Problem, Stage, integrate
from ._tracing import Tracer, as_tensor, example_of


class NeedsTracing(Exception):
    """A right-hand side that was given plain arrays has used an Operand that it closes over."""


def watched(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function` for SciPy, which is stopped if that happens."""
    is_first = True

    def stop(*args: Any) -> NoReturn:
        raise NeedsTracing

    def call(*args: Any) -> Any:
        nonlocal is_first
        try:
            # Storing a Tensor in `np.zeros_like(y)` counts too. The hook would keep a compiled function
            # eager, so it is there only for the first call.
            result = under(HOOKS.get().adding(drop=stop), function, *args) if is_first else function(*args)
        except ValueError as error:
            if isinstance(error.__cause__, NeedsTracing):  # NumPy has reworded it
                stop()
            raise
        is_first = False
        return stop() if has_operand(result) else result

    return call


class Equation:
    def __init__(
        self, rate: Callable[..., Any], t0: Array, y0: Array, options: dict[str, Any], values: Any = None
    ) -> None:
        if y0.ndim != 1:
            raise ValueError(f"y0 must be a vector, but has shape {y0.shape}. Pass np.ravel(y0).")
        if has_operand(list(options.values())):
            raise TypeError(
                "The solver's options, such as rtol and max_step, must be plain numbers. Under jit, write "
                "them in the function, and do not pass them in."
            )
        self.y0, tracer = astype(y0, float), Tracer()
        t, y = tracer.input(np.float64(example_of(t0))), tracer.input(example_of(self.y0), moves=True)

        def slope() -> list[Array]:
            result = real(rate(as_tensor(t), as_tensor(y)), "A differential equation")
            if result.size not in (1, y0.size):
                raise ValueError(f"The right-hand side gave {result.size} numbers, but y0 has {y0.size}.")
            result = astype(result if result.ndim == 1 else result.ravel(), float)
            return [result if result.shape == y0.shape else np.broadcast_to(result, y0.shape)]

        self.stage = Stage(tracer.trace(slope), y0.size)
        self.parameters = tracer.captured
        examples = [x.example for x in tracer.inputs]
        self.problem = Problem(options, examples, tracer.program(tracer.switches), values)

    def at(self, times: Array, complaint: str) -> Array:
        """The solution at each time, in rows. It starts at the first, and the rest must be in order."""
        gaps = np.diff(times)
        require(np.all(gaps >= 0) | np.all(gaps <= 0), lambda: ValueError(complaint))
        if len(times) == 1:
            return self.y0[None].copy()
        kicks = np.concatenate([self.y0[None], np.zeros((len(gaps) - 1, self.y0.size))])
        (rows,) = arrivals(self.problem, [self.stage], times, [kicks], self.parameters)
        return np.concatenate([self.y0[None], rows])

    def inner_steps(self, span: Array) -> Array:
        """The times between the ends at which the solver steps, as constants."""

        def find(span: Array, y0: Array, *parameters: Array) -> Array:
            def rate(t: float, y: Array) -> Array:
                return self.stage.rate(np.float64(t), y, *parameters)[0]

            return integrate(rate, span, y0, **self.problem.options).t[1:-1]

        inputs = [unwrap(x) for x in (span, self.y0, *self.parameters)]
        if not any(isinstance(x, Operand) for x in inputs):
            return find(*inputs)
        # Compiled code has fixed shapes, so it must check the count as it does the answer to an `if`.
        count = operator.index(Op("count_steps", lambda *xs: np.int64(len(find(*xs))))(*inputs))
        return Op("find_steps", lambda *xs: np.resize(find(*xs), count))(*inputs)
