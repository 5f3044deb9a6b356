"""`solve_ivp` and `odeint` with gradients. Other names, and calls that involve no Tensor, are SciPy's own.

`_tracing` turns the right-hand side into one of `_programs`, and `_equation` sets the problem up.
`_adjoints` makes the equations of its derivatives, and `_stages` has SciPy solve them.
"""

import contextlib
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import integrate as _scipy
from scipy.optimize import OptimizeResult

from ...core.op import Array
from ...ops.elementwise import astype
from ...transforms.batched import BATCHES, per_example
from .._routing import has_operand, passing_on, real
from ._equation import Equation, NeedsTracing, watched

__getattr__ = passing_on(_scipy)

_ODEINT_TOLERANCE = 1.49012e-8  # SciPy's default


def _times(x: Any, name: str) -> Array:
    if (x := real(x, "A differential equation")).ndim != 1:
        raise ValueError(f"`{name}` must be a vector of times, but has shape {x.shape}.")
    return astype(x, float)


def solve_ivp(
    fun: Callable[..., Any],
    t_span: Any,
    y0: Any,
    method: Any = "RK45",
    t_eval: Any = None,
    dense_output: bool = False,
    events: Any = None,
    vectorized: bool = False,
    args: Any = None,
    **options: Any,
) -> Any:
    """Solve `dy/dt = fun(t, y, *args)`, with gradients in y0, the times, `args` and what `fun` closes over.

    A solve that is differentiated takes no events, raises an error if it fails, and counts no evaluations.
    """
    if BATCHES.get():  # each example takes steps of its own
        given = fun, t_span, y0, method, t_eval, dense_output, events, vectorized, args
        return _for_each_example(partial(solve_ivp, *given, **options), dense_output, events)
    if not has_operand([t_span, y0, t_eval, args]):
        with contextlib.suppress(NeedsTracing):
            return _scipy.solve_ivp(
                watched(fun), t_span, y0, method, t_eval, dense_output, events, vectorized, args, **options
            )
    if events is not None and (callable(events) or len(events)):
        raise NotImplementedError(
            "solve_ivp has no gradient with events. Find the event's time on plain arrays, and solve up to "
            "it. docs/solvers.md shows how to give that time a gradient."
        )
    if not isinstance(args := () if args is None else args, (tuple, list)) and not np.ndim(args):
        raise TypeError("`args` must be a tuple. For one argument, write args=(value,).")
    if len(span := _times(t_span, "t_span")) != 2:
        raise ValueError(f"`t_span` must be the first time and the last, but has {len(span)} entries.")
    options.pop("jac", None)  # it may close over Tensors too. SciPy takes differences in its place
    equation = Equation(
        lambda t, y: fun(t, y[:, None] if vectorized else y, *args),
        span[0],
        real(y0, "solve_ivp"),
        {"method": method, "rtol": 1e-3, "atol": 1e-6} | options,
    )
    if t_eval is None:
        t = np.concatenate([span[:1], equation.inner_steps(span), span[1:]])
        y = equation.at(t, "`t_span` must be two numbers, and not NaN.").T
    else:
        y = _within(equation, span, t := _times(t_eval, "t_eval"))
    return _result(t.copy(), y, partial(_dense, equation, span) if dense_output else None)


def _result(t: Array, y: Array, sol: Any) -> Any:
    message = "The solver successfully reached the end of the integration interval."
    return OptimizeResult(
        t=t, y=y, sol=sol, t_events=None, y_events=None, status=0, message=message, success=True
    )


def _for_each_example(solve: Callable[[], Any], dense_output: bool, events: Any) -> Any:
    def times_and_values() -> tuple[Array, Array]:
        if not (result := solve()).success:
            raise RuntimeError(f"solve_ivp failed for an example of vmap: {result.message}")
        counts.add(len(result.t))
        if len(counts) > 1 or events:
            raise ValueError("Inside vmap all solves must have the same times. Give t_eval, and no events.")
        return result.t, result.y

    counts: set[int] = set()
    t, y = per_example(times_and_values)
    return _result(t, y, (lambda t: per_example(lambda: solve().sol(t))) if dense_output else None)


def _within(equation: Equation, span: Array, t: Array) -> Array:
    complaint = "The times asked for must lie within `t_span`, and `t_eval` must be sorted in its direction."
    return equation.at(np.concatenate([span[:1], t, span[1:]]), complaint)[1:-1].T


def _dense(equation: Equation, span: Array, t: Any) -> Array:
    """`result.sol`. Each call is another solve."""
    times = _times(np.atleast_1d(t := real(t, "sol")), "t")
    order = np.argsort(times * np.sign(span[1] - span[0]))
    y = _within(equation, span, np.take(times, order))
    return np.take(y, np.argsort(order), 1) if t.ndim else y[:, 0]


def odeint(
    func: Callable[..., Any],
    y0: Any,
    t: Any,
    args: Any = (),
    Dfun: Callable[..., Any] | None = None,
    col_deriv: int = 0,
    full_output: int = 0,
    ml: int | None = None,
    mu: int | None = None,
    rtol: Any = None,
    atol: Any = None,
    tcrit: Any = None,
    h0: float = 0.0,
    hmax: float = 0.0,
    hmin: float = 0.0,
    ixpr: int = 0,
    mxstep: int = 0,
    mxhnil: int = 0,
    mxordn: int = 12,
    mxords: int = 5,
    printmessg: int = 0,
    tfirst: bool = False,
) -> Any:
    """Solve `dy/dt = func(y, t, *args)`, with gradients in y0, `t`, `args` and what `func` closes over."""
    settings = ml, mu, rtol, atol, tcrit, h0, hmax, hmin, ixpr, mxstep, mxhnil, mxordn, mxords, printmessg
    if BATCHES.get() and not full_output:  # each example takes steps of its own
        return per_example(partial(odeint, func, y0, t, args, Dfun, col_deriv, 0, *settings, tfirst))
    if not has_operand([y0, t, args]):
        with contextlib.suppress(NeedsTracing):
            return _scipy.odeint(watched(func), y0, t, args, Dfun, col_deriv, full_output, *settings, tfirst)
    if full_output:
        raise NotImplementedError("odeint has no gradient with full_output. Ask for that on plain arrays.")
    if not isinstance(args, tuple):
        raise TypeError("`args` must be a tuple. For one argument, write args=(value,).")

    def values(rate: Callable[..., Array], start: Array, times: Array) -> Array:
        if times[0] == times[-1]:
            return np.tile(start, (len(times), 1))
        y, report = _scipy.odeint(rate, start, times, (), None, 0, True, *settings, True)
        if report["message"] != "Integration successful.":
            raise RuntimeError(f"odeint failed, so there is no gradient: {report['message']}")
        return y

    def rate(t: Array, y: Array) -> Any:
        return func(t, y, *args) if tfirst else func(y, t, *args)

    options = {"method": "LSODA", "max_step": hmax or np.inf, "lband": ml, "uband": mu}
    options |= {name: _ODEINT_TOLERANCE if x is None else x for name, x in (("rtol", rtol), ("atol", atol))}
    times = _times(t, "t")
    equation = Equation(rate, times[0], np.atleast_1d(real(y0, "odeint")), options, values)
    return equation.at(times, "The values in `t` must all rise or all fall. Repeated values are allowed.")
