"""Folding unnamed steps into the named one that they lead to, so that the cards are the user's own lines."""

from collections.abc import Container
from dataclasses import replace
from functools import partial, reduce
from operator import add, attrgetter

import numpy as np

from .chain import add_up, arguments, pull_back
from .derivation import Derivation, Flow, Line, Step
from .notation import Formula, write
from .symbols import Symbol, incoming, read_rule, textbook_rule

LONGEST_LINE = 60  # characters; beyond this, a part of the formula gets a card of its own


def find_lines(derivation: Derivation) -> None:
    """Give a `line` to each step that unnamed ones lead to."""
    steps = derivation.steps
    if derivation.gap or any(np.iscomplexobj(step.value) for step in steps):
        return
    hidden = {step for step in steps if _may_fold(step)}
    formulas: dict[Step, Formula] = {}
    for step in filter(attrgetter("op"), steps):
        while len((formula := _write(step, formulas, hidden)).text) > LONGEST_LINE:
            if not (parts := [x for x in step.inputs if x in hidden]):
                break
            hidden.remove(max(parts, key=lambda x: len(formulas[x].text)))
        formulas[step] = formula
    owners: dict[Step, Step] = {}
    for step in reversed(steps):  # a step that two lines share keeps its card
        users = {owners.get(flow.result, flow.result) for flow in step.received}
        if step in hidden and len(users) == 1 and (user := users.pop()).op and user.boxes == step.boxes:
            owners[step] = user
    for step in dict.fromkeys(owners.values()):
        step.line = _line([*(x for x in steps if owners.get(x) is step), step], derivation.target)


def _may_fold(step: Step) -> bool:
    """A step keeps its card if it has a name, or if it shows where a NaN comes from."""
    is_sound = np.isfinite(step.value).all() and all(np.isfinite(x.outgoing).all() for x in step.sent)
    return bool(step.role == "result" and step.op and not step.is_named and is_sound)


def _write(step: Step, formulas: dict[Step, Formula], hidden: Container[Step]) -> Formula:
    assert step.op is not None
    terms = arguments(step, lambda x: formulas[x] if x in hidden else Formula(x.name))
    return write(step.op, terms, arguments(step, attrgetter("value")))


def _line(steps: list[Step], target: str) -> Line:
    """Several steps as one. The last is the result."""
    *inside, result = steps
    formulas: dict[Step, Formula] = {}
    for step in steps:
        formulas[step] = _write(step, formulas, inside)
    inputs = list(dict.fromkeys(x for step in steps for x in step.inputs if x not in inside))
    line = Line(formulas[result].text, steps, [x for x in inputs if x.role != "number"], [])

    def symbol(step: Step) -> Symbol:
        return Symbol(formulas[step] if step in inside else Formula(step.name), step.value)

    is_number = not np.ndim(result.value)  # then a line has a local derivative, and not a whole Jacobian
    seed = incoming(result, target, is_local=is_number)
    slopes = pull_back(steps, seed.value, attrgetter("value")) if is_number else {}

    def formula_for(x: Step) -> Symbol:
        return reduce(add, pull_back(steps, seed, symbol, textbook_rule)[x])  # type: ignore[no-any-return]

    for x in inputs:
        if parts := [flow.outgoing for flow in x.received if flow.result in steps]:
            found = read_rule(partial(formula_for, x))
            local = add_up(slopes[x]) if is_number else None
            flow = Flow(result, x, local, None if found is None else found.formula.text, add_up(parts))
            flow.holds_everywhere = found is not None and found.holds_everywhere
            line.sent.append(flow)
    return line


def view(derivation: Derivation, opened: Container[Step] = ()) -> Derivation:
    """A copy in which each line is one step, but for those that are `opened`."""
    lines = {step: step.line for step in derivation.steps if step.line and step not in opened}
    hidden = {x for line in lines.values() for x in line.steps[:-1]}
    kept = [step for step in derivation.steps if step not in hidden]
    used = {x for step in kept for x in lines.get(step, step).inputs}
    copies = {x: replace(x, received=[]) for x in kept if x.role != "number" or x in used}
    for step, copy in reversed(copies.items()):
        shown = lines.get(step, step)
        copy.formula, copy.inputs = shown.formula, [copies[x] for x in shown.inputs]
        copy.sent = [replace(flow, result=copy, input=copies[flow.input]) for flow in shown.sent]
        copy.is_folded = step in lines
        for flow in copy.sent:
            flow.input.received.append(flow)
    steps = list(copies.values())
    if gap := derivation.gap:
        gap = replace(gap, before=[copies[x] for x in gap.before], after=[copies[x] for x in gap.after])
    return replace(derivation, steps=steps, gap=gap)
