"""A Derivation as a web page that plays it: a list of frames, and the picture that they uncover.

Frames name the parts of the picture by the ids that dot.py gives them. player.js does the playing.
On a live page, each number in the frames and the pictures is a blank that live.js fills in.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from importlib.resources import files
from string import Template
from typing import Any

from . import text
from .derivation import Derivation, Flow, Gap, Step
from .dot import Mode, to_dot
from .lines import view
from .live import make_live
from .numerals import BLANK, factor, inline
from .render import render
from .tracing import NotLive

SCRIPTS = ("data.js", "arithmetic.js", "live.js", "camera.js", "player.js")  # joined into one module


@dataclass
class Frame:
    """One moment of the play."""

    phase: str  # "start", "forward" or "backward"
    line: str  # the arithmetic, shown large
    note: str  # where its numbers come from
    nodes: list[str] = field(default_factory=list)  # what is highlighted, the chief one first
    reveals: list[str] = field(default_factory=list)  # what is hidden until now
    sums: dict[str, str] = field(default_factory=dict)  # gradients that still wait for a part


def to_html(derivation: Derivation, mode: Mode) -> str:
    """The page. It holds a picture with every line folded, and one more for each card that can be opened."""
    data: dict[str, Any]
    try:
        if any(BLANK.search(x.name + (x.formula or "")) for x in derivation.steps):
            raise NotLive("a name in it looks like one of the page's own blanks.")
        live, program, controls = make_live(derivation)
        data = _scenes(live, mode)  # first, since a summary such as a norm adds to the program
        data["live"] = controls | {"instructions": program.instructions, "guards": program.guards}
    except NotLive as reason:
        data = _scenes(derivation, mode) | {"live": None, "why": f"This page is not live: {reason}"}
    # With no "<" in it but that of "<svg", no name can end the script element that holds the data.
    content = re.sub("<(?!svg )", r"\\u003c", json.dumps(data))
    code = "\n".join(map(_asset, SCRIPTS))
    return Template(_asset("player.html")).substitute(style=_asset("player.css"), code=code, data=content)


def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


def _scenes(derivation: Derivation, mode: Mode) -> dict[str, Any]:
    """Each picture with its frames, and with the picture that a click on each of its cards leads to."""
    openable = [step for step in derivation.steps if step.line]
    views = [view(derivation), *(view(derivation, [step]) for step in openable)]
    leads = {step.name: i for i, step in enumerate(openable, 1)}
    scenes = []
    for shown, svg in zip(views, render([to_dot(x, mode, has_title=False) for x in views], "svg")):
        script = _Script(shown)
        frames = [Frame("start", shown.title, "Press Play, or step with the arrow keys.")]
        frames += script.forward() if mode != "backward" else ()
        frames += script.backward() if mode != "forward" else ()
        cards = {
            card: {"name": x.name, "scene": leads[x.name] * x.is_folded}
            for x, card in script.ids.items()
            if x.line
        }
        picture = svg[svg.index(b"<svg") :].decode()
        scenes.append({"svg": picture, "frames": list(map(asdict, frames)), "cards": cards})
    return {"scenes": scenes}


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
        frame = Frame("backward", "", local, [card, box, result, f"{result}_op"], [box])
        if not _has_one_part(flow.input):
            self.arrived[flow.input].append(flow)
            frame.line = f"Part {len(self.arrived[flow.input])} of {name}:  {product}"
            frame.note = f"local derivative: {local}" if flow.local is not None else local
            frame.sums[cell] = f"{name} = {self._so_far(flow.input)}"
            return frame
        frame.reveals.append(cell)
        if "sends" in product:  # the numbers are too many to multiply out
            frame.line, frame.note = self._gradient_line(flow.input), local if flow.local is not None else ""
        elif text.starts(flow):
            frame.line, frame.note = self._gradient_line(flow.input), f"read from {text.heading(flow.result)}"
        else:
            form = text.closed_form(flow.input)
            frame.line = (
                f"{name} = {product}" if form is None else f"{name} = {form} = {inline(flow.outgoing)}"
            )
            frame.note = f"{text.chain_term(flow, self.target)} = {product},  where {local}"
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
        nodes = [card, *(x for flow in step.received for x in (self._box(flow), self.ids[flow.result]))]
        nodes += ["gap"] * (step.unseen is not None)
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
