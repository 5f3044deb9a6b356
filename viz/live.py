"""A Derivation whose numbers a page can compute again: its values and gradients become stand-ins."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from autograd_lite.extend import Array, Node, ancestors, conform, read

from .branches import Comparison, comparisons_behind, is_watched, may_hide_a_branch
from .chain import add_up, arguments, pull_back, send, settled
from .derivation import Derivation, Flow, Step
from .excerpt import is_finite
from .tracing import NotLive, Program, Traced

MOST_ENTRIES = 64  # in one array
_DATA = re.compile(r"[xXyY][\d₀-₉_]*(\[\d+\])*|targets?|labels?")  # names that a gradient step leaves alone


@np.errstate(all="ignore")
def make_live(derivation: Derivation) -> tuple[Derivation, Program, dict[str, Any]]:
    """A copy with stand-ins, the program behind them, and what the page's controls need. Or raise NotLive."""
    _check(derivation)
    program, live = Program(), _copy(derivation)
    output = live.steps[-1]
    # A constant stays as it is: what Python computed from it, such as 1 - y, is not in the graph.
    inputs = [step for step in live.steps if step.op is None and step.gradient is not None]
    for step in inputs:
        step.value = program.input(step.value)
    for step in live.steps:
        if step.op:
            with _following(step.op.name):
                step.value = step.op(*arguments(step, _value))
    _backward(live, program)
    assert output.node is not None
    for comparison in comparisons_behind(output.node):
        _guard(comparison, program, {step.node: step.value for step in live.steps if step.node})
    learns = [x for x in inputs if not _DATA.fullmatch(x.name)] or inputs
    computed = [x for step in live.steps if step.gradient is not None for x in (step.value, step.gradient)]
    controls = {
        "inputs": [
            {
                "name": step.name,
                "shape": step.value.shape,
                "values": np.ravel(step.value.value).tolist(),
                "slots": _listed(program, step.value),
                "gradients": _listed(program, step.gradient),
                "learns": step in learns,
            }
            for step in inputs
        ],
        "target": live.target,
        "output": _listed(program, output.value),
        "finite": sorted({slot for x in computed for slot in _listed(program, x)}),
        "watched": is_watched(output.node),
    }
    return live, program, controls


def _check(derivation: Derivation) -> None:
    steps = derivation.steps
    if derivation.gap or any(step.layers for step in steps):
        raise NotLive("the graph is too large to be shown whole.")
    if steps[-1].node and may_hide_a_branch(steps[-1].node):
        raise NotLive("the code may have branched on a condition. Build the graph under viz.watch.")
    for step in steps:
        if np.size(step.value) > MOST_ENTRIES or not np.size(step.value):
            raise NotLive(
                f"{step.name} has {np.size(step.value):,} entries, and a page takes 1 to {MOST_ENTRIES}."
            )
        if np.iscomplexobj(step.value):
            raise NotLive("it computes only with real numbers.")
        if step.gradient is not None and not (is_finite(step.value) and is_finite(step.gradient)):
            raise NotLive(f"{step.name} or its gradient is NaN or infinite.")
        if np.asarray(step.value).dtype == bool:
            raise NotLive("Python worked out a condition in it, which other inputs might flip.")


def _copy(derivation: Derivation) -> Derivation:
    """Steps and flows of its own, without the formulas that hold only on the branch that was taken."""
    copies = {step: replace(step, received=[]) for step in derivation.steps}

    def relinked(flow: Flow) -> Flow:
        formula = flow.formula if flow.holds_everywhere else None
        return replace(flow, result=copies[flow.result], input=copies[flow.input], formula=formula)

    for step in copies.values():
        step.inputs, step.sent = [copies[x] for x in step.inputs], list(map(relinked, step.sent))
        step.arguments = [copies[x] if isinstance(x, Step) else x for x in step.arguments]
        for flow in step.sent:
            flow.input.received.append(flow)
        if line := step.line:
            steps, inputs = ([copies[x] for x in part] for part in (line.steps, line.inputs))
            step.line = replace(line, steps=steps, inputs=inputs, sent=list(map(relinked, line.sent)))
    return replace(derivation, steps=list(copies.values()))


def _backward(live: Derivation, program: Program) -> None:
    """Give each gradient, and each flow, what the rules make of the stand-ins."""

    def ones(step: Step) -> Traced:
        value = np.ones(step.value.shape, step.value.dtype)[()]
        return Traced(program, program.slots(value), value)

    for step in reversed(live.steps):
        if step.gradient is not None:
            step.gradient = add_up([x.outgoing for x in step.received]) if step.received else ones(step)
        for flow in step.sent:
            assert step.op is not None
            with _following(f"the rule of {step.op.name}"):
                sent = send(flow, step.gradient, _value)
                flow.outgoing = conform(sent, flow.input.value, step.op)
                if np.size(sent) > np.size(flow.outgoing):
                    flow.outgoing = settled(flow.outgoing, conform(abs(sent), flow.input.value, step.op))
                flow.local = None if flow.local is None else send(flow, ones(step), _value)
    for step in live.steps:
        for flow in step.line.sent if step.line else ():
            assert step.line is not None
            flow.outgoing = add_up([x.outgoing for x in flow.input.received if x.result in step.line.steps])
            if flow.local is not None:
                flow.local = add_up(pull_back(step.line.steps, ones(step), _value)[flow.input])


def _guard(comparison: Comparison, program: Program, known: dict[Node, Array]) -> None:
    """Compute a comparison again, with any steps that only it needs, and require the same result."""

    def again(call: Any) -> Array:
        return call.op(*(known.get(x, read(value)) for x, value in zip(call.inputs, call.values)))

    with _following(f"the condition {comparison.op.name}"):
        for node in reversed(ancestors(*filter(None, comparison.inputs))):
            if node.op and node not in known:
                known[node] = again(node)
        program.guards += zip(_listed(program, again(comparison)), map(bool, comparison.result.flat))


@contextmanager
def _following(what: str) -> Iterator[None]:
    try:
        yield
    except NotLive:
        raise
    except Exception as error:  # it has run on numbers, so it is sound, but it needs real ones
        raise NotLive(f"{what} is Python code, which a page cannot run.") from error


def _value(step: Step) -> Array:
    return step.value


def _listed(program: Program, x: Array) -> list[int]:
    return [int(slot) for slot in np.ravel(program.slots(x))]
