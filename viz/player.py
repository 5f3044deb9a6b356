"""A Derivation as a web page that plays it: a list of frames, and the picture that they uncover.

Frames name the parts of the picture by the ids that dot.py gives them. player.js does the playing.
"""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from importlib.resources import files
from string import Template

from . import text
from .derivation import Derivation, Flow, Gap, Step
from .dot import Mode
from .numerals import factor, inline


@dataclass
class Frame:
    """One moment of the play."""

    phase: str  # "start", "forward" or "backward"
    line: str  # the arithmetic, shown large
    note: str  # where its numbers come from
    nodes: list[str] = field(default_factory=list)  # what is highlighted, the chief one first
    reveals: list[str] = field(default_factory=list)  # what is hidden until now
    sums: dict[str, str] = field(default_factory=dict)  # gradients that still wait for a part


def to_html(derivation: Derivation, mode: Mode, svg: str) -> str:
    """The page, given the picture of the same derivation."""
    script = _Script(derivation)
    frames = [Frame("start", derivation.title, "Press Play, or step with the arrow keys.")]
    if mode != "backward":
        frames += script.forward()
    if mode != "forward":
        frames += script.backward()
    # With no "<" in it, no name can end the script element that holds the data.
    data = json.dumps([asdict(frame) for frame in frames]).replace("<", r"\u003c")
    page, style, code = (
        files(__package__).joinpath(f"player.{kind}").read_text("utf-8") for kind in ("html", "css", "js")
    )
    return Template(page).substitute(style=style, code=code, frames=data, svg=svg[svg.index("<svg") :])


class _Script:
    """Writes the frames of one derivation."""

    def __init__(self, derivation: Derivation) -> None:
        self.derivation, self.target = derivation, derivation.target
        self.ids = {step: f"step{i}" for i, step in enumerate(derivation.steps)}
        self.arrived: dict[Step, list[Flow]] = {step: [] for step in derivation.steps}

    def forward(self) -> Iterator[Frame]:
        """A frame for each value."""
        gap = self.derivation.gap
        for step in self.derivation.steps:
            if gap and step in gap.after[:1]:
                yield self._gap("forward", gap)
            if step.role == "number":
                continue
            card = self.ids[step]
            line = next(text.forward_lines(self._only(step)))
            given = (f"{x.name} = {inline(x.value)}" for x in step.inputs if _worth_quoting(x))
            note = ",  ".join(dict.fromkeys(given)) or {"input": "an input", "constant": "a constant"}.get(
                step.role, ""
            )
            nodes = [card, f"{card}_op", *(self.ids[x] for x in step.inputs)]
            nodes += ["gap"] if gap and step in gap.after else []
            yield Frame("forward", line, note, nodes, [f"{card}_value"])

    def backward(self) -> Iterator[Frame]:
        """A frame for each use of the chain rule, and for each gradient that is a sum."""
        gap = self.derivation.gap
        for step in reversed(self.derivation.steps):
            if step.gradient is None:
                continue
            if gap and step.unseen is not None:
                yield self._gap("backward", gap)
                gap = None
            if not _has_one_part(step):
                yield self._total(step)
            if step.layers:
                yield self._layers(step)
            yield from map(self._flow, step.sent)

    def _flow(self, flow: Flow) -> Frame:
        result, card = self.ids[flow.result], self.ids[flow.input]
        box, cell = self._box(flow), f"{card}_gradient"
        name, product = text.partial(self.target, flow.input), text.product_line(flow)
        local = text.local_line(flow, self.target)
        frame = Frame("backward", "", local, [card, box, f"{result}_op", result], [box])
        if not _has_one_part(flow.input):
            self.arrived[flow.input].append(flow)
            frame.line = f"Part {len(self.arrived[flow.input])} of {name}:  {product}"
            frame.note = f"local derivative: {local}" if flow.local is not None else local
            frame.sums[cell] = f"{name} = {self._so_far(flow.input)}"
            return frame
        frame.reveals.append(cell)
        if "sends" in product:  # the numbers are too many to multiply out
            frame.line, frame.note = self._gradient_line(flow.input), local if flow.local is not None else ""
        else:
            frame.line = f"{name} = {product}"
            frame.note = f"{name} = {text.chain_term(flow, self.target)},  where {local}"
        return frame

    def _so_far(self, step: Step) -> str:
        parts = self.arrived[step]
        waiting = " + …" if len(parts) < len(step.received) or step.unseen is not None else ""
        if step.gradient.ndim or len(parts) > text.MOST_TERMS:
            return f"{len(parts)} part{'s' * (len(parts) > 1)}{waiting}"
        first, *rest = (inline(part.outgoing) or "" for part in parts)
        return " + ".join([first, *map(factor, rest)]) + waiting

    def _total(self, step: Step) -> Frame:
        card = self.ids[step]
        nodes = [card, *map(self._box, step.received)] + ["gap"] * (step.unseen is not None)
        if step.received:
            note = f"{step.name} is used more than once, so its gradients add up"
        else:
            note = "the backward pass starts here" if step.role == "output" else ""
        return Frame("backward", self._gradient_line(step), note, nodes, [f"{card}_gradient"])

    def _layers(self, step: Step) -> Frame:
        card, kinds = self.ids[step], ", ".join(dict.fromkeys(layer.kind for layer in step.layers))
        line = f"{text.partial(self.target, step)} flows back through {kinds}"
        return Frame("backward", line, "from the last row to the first", [f"{card}_op", card], [f"{card}_op"])

    def _gap(self, phase: str, gap: Gap) -> Frame:
        line, *rest = text.left_out(gap)
        near = gap.before if phase == "forward" else gap.after
        return Frame(phase, line, "; ".join(rest), ["gap", *(self.ids[step] for step in near)])

    def _box(self, flow: Flow) -> str:
        return f"{self.ids[flow.result]}_flow{flow.result.sent.index(flow)}"

    def _gradient_line(self, step: Step) -> str:
        return next(text.backward_lines(self._only(step)))

    def _only(self, step: Step) -> Derivation:
        return replace(self.derivation, steps=[step], gap=None)


def _has_one_part(step: Step) -> bool:
    return len(step.received) == 1 and step.unseen is None


def _worth_quoting(step: Step) -> bool:
    return step.role != "number" and inline(step.value) is not None
