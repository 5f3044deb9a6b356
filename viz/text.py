"""A Derivation in words. Pictures take their lines of arithmetic from here too."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from autograd_lite import Tensor
from autograd_lite.extend import Array

from .derivation import Derivation, Flow, Gap, Layer, Step
from .describe import describe
from .excerpt import is_finite
from .latex import to_latex
from .lines import view
from .numerals import MOST_COLUMNS, MOST_ROWS, factor, inline, norm, number, spread, strength
from .tracing import Traced

BREAKS = "NaN or infinity starts here"
BREAKS_BACKWARD = "its rule makes the first NaN or infinite gradient"
MOST_STEPS = 500
MOST_TYPESET = 60  # lines; a notebook shows a longer derivation as plain text
MOST_TERMS = 6  # of a sum of gradients


class Explanation(str):
    """A derivation as text. `.latex` is the same as LaTeX, which a notebook shows."""

    latex: str

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def _repr_latex_(self) -> str | None:
        return f"$${self.latex}$$" if self.latex.count("\n") <= MOST_TYPESET else None


def explain(output: Tensor, *, depth: int | None = None, every_step: bool = False) -> Explanation:
    """The forward pass and the backward pass that lead to `output` and its gradients, line by line.

    It is a string, whose `.latex` is the same as LaTeX. It needs no earlier `backward()`, and changes no
    `.grad`. `depth` and `every_step` choose what is folded, as in `draw`.
    """
    derivation = view(describe(output, MOST_STEPS, depth, every_step))
    forward, backward = list(forward_lines(derivation)), list(backward_lines(derivation))
    lines = [derivation.title, "", "Forward: compute each value", *(f"  {line}" for line in forward)]
    lines += ["", "Backward: incoming gradient × local derivative", *(f"  {line}" for line in backward)]
    text = Explanation("\n".join(lines))
    names = [derivation.target, *(step.name for step in derivation.steps if step.role != "number")]
    text.latex = to_latex([*forward, "", *(line for line in backward if line[0] != " ")], names)
    return text


def forward_lines(derivation: Derivation) -> Iterator[str]:
    for step in derivation.steps:
        if derivation.gap and step in derivation.gap.after[:1]:
            yield f"… {'; '.join(left_out(derivation.gap))}"
        if step.role != "number":
            value = _in_full(step.value) or f"<shape {step.value.shape}, {spread(step.value)}>"
            yield f"{heading(step)} = {value}" + (f"   ← {BREAKS}" if step.breaks else "")


def backward_lines(derivation: Derivation) -> Iterator[str]:
    target = derivation.target
    for step in reversed(derivation.steps):
        if step.gradient is None:
            continue
        terms = [chain_term(flow, target) for flow in step.received]
        terms += ["what the steps left out send"] if step.unseen is not None else []
        total = _in_full(step.gradient) or f"<shape {step.gradient.shape}, {strength(step.gradient)}>"
        parts = [partial(target, step), _sum(terms), closed_form(step), addition(step), total]
        yield (
            " = ".join(dict.fromkeys(filter(None, parts))) + f"   ← {BREAKS_BACKWARD}" * step.breaks_backward
        )
        for layer in reversed(step.layers):
            norms = {"its result": norm(layer.gradient)} | parameter_norms(layer)
            listed = ", ".join(f"{name} {number(size)}" for name, size in norms.items())
            yield f"    {layer.kind}, gradient norms: {listed}" + f"   ← {BREAKS}" * layer.breaks
        for flow in step.received:
            if len(terms) > 1 or (flow.local is not None and not starts(flow)):
                yield f"    through {flow.result.name}: {local_line(flow, target)};  {product_line(flow)}"


def parameter_norms(layer: Layer) -> dict[str, float]:
    """The norm of each parameter's gradient, or of all together if a folded layer has many."""
    norms = {name: norm(gradient) for name, gradient in layer.parameters.items()}
    return norms if len(norms) <= 2 else {f"{len(norms)} parameters": norm(list(norms.values()))}


def partial(top: str, step: Step) -> str:
    """The derivative of `top` with respect to a step, as ∂J/∂a."""
    return f"∂{top}/∂{step.name}"


def starts(flow: Flow) -> bool:
    """Whether a flow leaves the output, so that its local derivative is already a part of the gradient."""
    return flow.result.role == "output" and not np.ndim(flow.result.value)


def closed_form(step: Step) -> str | None:
    """A step's gradient as a formula, unless that is only a number."""
    if (
        step.closed_form is None
        and len(step.received) == 1
        and step.unseen is None
        and starts(step.received[0])
    ):
        form = step.received[0].formula
    else:
        form = step.closed_form
    return None if form is None or form.removeprefix("−").replace(".", "").isdecimal() else form


def heading(step: Step) -> str:
    """A step's name, and its formula if it has one."""
    return f"{step.name} = {step.formula}" if step.formula else step.name


def local_line(flow: Flow, target: str) -> str:
    """The local derivative as a formula and a number, or where there is none, the rule that was applied."""
    if flow.local is None:
        rule = (
            f"the steps of {flow.result.name}" if flow.result.is_folded else f"the rule of {flow.result.sign}"
        )
        return flow.formula or f"{rule}, given {partial(target, flow.result)}"
    parts = [_local_partial(flow, target), flow.formula, _local(flow)]
    return " = ".join(dict.fromkeys(filter(None, parts)))


def product_line(flow: Flow) -> str:
    """Incoming × local = outgoing, in numbers as far as they fit on a line."""
    outgoing = inline(flow.outgoing)
    sends = f"sends {outgoing or strength(flow.outgoing)}"
    if flow.local is None:
        return sends
    if np.size(flow.result.value) > np.size(flow.outgoing):  # the input was broadcast
        return f"summed, {sends}"
    incoming, local = inline(flow.result.gradient), _local(flow)
    if not (incoming and local and outgoing):
        return sends
    if not is_finite(flow.local) and is_finite(flow.outgoing):
        return f"not all selected, {sends}"
    line = f"{incoming} × {factor(local)} = {outgoing}"
    return line if len(line) <= 44 else sends


def addition(step: Step) -> str | None:
    """The gradients that a step receives as a sum, if there are several."""
    parts = [flow.outgoing for flow in step.received] + ([] if step.unseen is None else [step.unseen])
    if len(parts) < 2:
        return None
    if np.ndim(step.gradient):
        return f"sum of {len(parts)} parts"
    first, *rest = (inline(part) or "" for part in parts)
    return _sum([first, *map(factor, rest)])


def left_out(gap: Gap) -> list[str]:
    """A few lines on what a gap holds."""
    counts = [f"{count:,} {name}" for name, count in gap.operations.items()]
    lines = [
        f"{sum(gap.operations.values()):,} steps left out",
        ", ".join(counts[:3] + ["…"] * (len(counts) > 3)),
    ]
    lines = lines if counts else ["operands left out"]
    return lines + [f"inputs left out: {gap.inputs:,}"] * (gap.inputs > 0)


def _local_partial(flow: Flow, target: str) -> str:
    """Where the output uses a step directly and also in another way, ∂y/∂x alone would mean two things."""
    is_ambiguous = flow.result.name == target and addition(flow.input) is not None
    return "local " * is_ambiguous + partial(flow.result.name, flow.input)


def _local(flow: Flow) -> str | None:
    """The local derivative's numbers, written once if they are all alike."""
    local = np.ravel(flow.local)
    alike = local.slots if isinstance(local, Traced) else local  # on a live page they must stay so
    return inline(local[0] if local.size and (alike == alike[0]).all() else flow.local)


def chain_term(flow: Flow, target: str) -> str:
    if flow.local is None:
        return flow.formula or f"what {flow.result.name} sends"
    if starts(flow):
        return _local_partial(flow, target)
    product = f"{partial(target, flow.result)} × {_local_partial(flow, target)}"
    return f"Σ({product})" if np.size(flow.result.value) > np.size(flow.outgoing) else product


def _sum(terms: list[str]) -> str:
    if len(terms) > MOST_TERMS:
        terms = [*terms[:2], f"… ({len(terms) - 3} more)", terms[-1]]
    return " + ".join(terms)


def _in_full(x: Array) -> str | None:
    return inline(x, MOST_ROWS * MOST_COLUMNS)
