"""A Derivation as DOT source: a card per step, with a box in it for each use of the chain rule."""

import html
import re
import unicodedata
from collections.abc import Callable
from typing import Literal

import graphviz
import numpy as np

from autograd_lite.extend import Array

from .derivation import Box, Derivation, Flow, Gap, Layer, Step
from .numerals import entries, norm, number, spread, strength
from .text import (
    BREAKS,
    BREAKS_BACKWARD,
    addition,
    closed_form,
    heading,
    left_out,
    local_line,
    parameter_norms,
    partial,
    product_line,
)

Mode = Literal["both", "forward", "backward"]

FONT = "DejaVu Sans,Verdana,sans-serif"  # about equally wide, so an SVG keeps its layout on other machines
INK, FAINT, GREY, RED = "#1E293B", "#556377", "#94A3B8", "#B91C1C"
BLUE, PALE_BLUE, ORANGE, PALE_ORANGE = "#1D5FB8", "#E0ECFC", "#C2410C", "#FFEBDA"
MOST_LAYERS = 32  # rows in one card
MOST_ACROSS = 10  # operations in a row; a longer chain runs down the page, where it can be scrolled
CARD = 16  # characters across a card of the usual width
WIDEST = 24  # characters; a longer formula takes several lines, so that the picture fits a slide
BAR = 170  # points, for the largest gradient
CARDS = {  # border, fill and heading
    "input": ("#475569", "#FFFFFF", INK),
    "result": ("#B6C2D2", "#F8FAFC", INK),
    "output": ("#15803D", "#E8F7EE", "#14532D"),
    "constant": ("#CBD5E1", "#F1F5F9", FAINT),
    "broken": (RED, "#FEE2E2", RED),
}


def to_dot(derivation: Derivation, mode: Mode, has_title: bool = True) -> str:
    """The source of the picture. Users' text goes only into labels, and there through `_text`."""
    drawing = _Drawing(derivation, mode)
    if has_title:
        drawing.title(derivation)
    for step in derivation.steps:
        drawing.card(step)
        if step.sign is not None:
            drawing.operation(step)
    if derivation.gap is not None:
        drawing.gap(derivation.gap)
    drawing.boxes(drawing.graph, derivation.steps, 0)
    return str(drawing.graph.source)


class _Drawing:
    """Every edge points from input to result, to keep the layout in order; backward ones are `dir=back`."""

    def __init__(self, derivation: Derivation, mode: Mode) -> None:
        self.forward, self.backward = mode != "backward", mode != "forward"
        self.target = derivation.target
        self.ids = {step: f"step{i}" for i, step in enumerate(derivation.steps)}
        self.circles: set[Step] = set()
        self.graph = graphviz.Digraph("graph")
        self.downward = _length(derivation) > MOST_ACROSS
        if self.downward:
            self.graph.attr(rankdir="TB", nodesep="0.5", ranksep="0.35", pad="0.3", bgcolor="white")
        else:
            has_arrays = any(np.ndim(step.value) for step in derivation.steps)  # their cards are wide
            apart = "0.35" if has_arrays else "0.55"
            self.graph.attr(rankdir="LR", nodesep="0.1", ranksep=apart, pad="0.15", bgcolor="white")
        self.graph.attr(labelloc="t", labeljust="l", fontname=FONT)
        self.graph.attr("node", shape="plain", fontname=FONT, fontcolor=INK, id=r"\N")
        self.graph.attr("edge", arrowsize="0.7", penwidth="1.5")

    def title(self, derivation: Derivation) -> None:
        """Write the formula, and what the colours mean, above the graph."""
        lines = [_text(derivation.title, 22, INK, bold=True)]
        if self.forward:
            lines.append(_text(f"{'→↓'[self.downward]} forward: compute each value", 15, BLUE))
        if self.backward:
            arrow = "←↑"[self.downward]
            lines.append(_text(f"{arrow} backward: incoming gradient × local derivative", 15, ORANGE))
        if self.backward and self.target != (name := derivation.steps[-1].name):
            lines.append(_text(f"{self.target} is the sum of the entries of {name}", 15, FAINT))
        title, *legend = lines
        rows = [_row(title, align="left"), _row(_text("     ", 14, FAINT).join(legend), align="left")]
        self.graph.attr(label=f"<{_table(*rows, cellpadding=3)}>")

    def card(self, step: Step) -> None:
        """Draw a step's name and formula, its value (port v), its gradient (port g) and its flows."""
        is_broken = step.breaks or (step.breaks_backward and self.backward)
        border, fill, ink = CARDS["broken" if is_broken else step.role.replace("number", "constant")]
        frame = {"border": 1, "style": "rounded", "color": border, "bgcolor": fill}
        if step.role == "number":
            rows = [_row(_text(step.name, 16, ink), width=34, height=28, port="v")]
            self.graph.node(self.ids[step], f"<{_table(*rows, cellpadding=3, **frame)}>")
            return
        title = _wrapped(heading(step), 16, ink, bold=True)
        if np.ndim(step.value):
            title += _text(f"  {step.value.shape}", 14, FAINT)
        rows = [_row(title, width=70, cellpadding=2)]
        if step.role == "result" and step.sign is None:
            rows.append(_row(_text("from steps left out", 14, FAINT), cellpadding=0))
        if step.breaks:
            rows.append(_row(_text(BREAKS, 14, RED), cellpadding=0))
        if step.breaks_backward and self.backward:
            rows.append(_row(_text(BREAKS_BACKWARD, 14, RED), cellpadding=0))
        color, pale = (FAINT, "#E2E8F0") if step.role == "constant" else (BLUE, PALE_BLUE)
        if np.ndim(step.value):
            value = _array(step.value, spread, color)
        else:
            value = _text(number(step.value), 16, color, bold=True)
        look: dict[str, object] = {"bgcolor": pale, "style": "rounded", **self._cell(step, "value")}
        if step.role in ("input", "constant") and not np.ndim(step.value):  # side by side, as many must fit
            pair = f'<tr><td>{title}</td><td{_attributes(look)} width="70">{value}</td></tr>'
            rows[0] = _row(_table(pair, cellpadding=3), cellpadding=0, port="v")
        else:
            rows.append(_row(value, port="v", **look))
        if self.backward and step.gradient is not None:
            look = {"style": "rounded", "bgcolor": PALE_ORANGE, **self._cell(step, "gradient")}
            rows.append(_row(self._gradient(step), port="g", **look))
            rows += map(self._box, () if step.layers else step.sent)
        card = _table(*rows, cellspacing=4, cellpadding=4, **frame)
        self.graph.node(self.ids[step], f"<{card}>", **{"class": "folded"} if step.is_folded else {})

    def _cell(self, step: Step, part: str) -> dict[str, str]:
        """What the player finds a cell by. Graphviz keeps a cell's id only if it has a title."""
        return {"id": f"{self.ids[step]}_{part}", "title": part}

    def _gradient(self, step: Step) -> str:
        parts = [partial(self.target, step), closed_form(step), addition(step)]
        label = " = ".join(filter(None, parts))
        if not np.ndim(step.gradient):
            return _wrapped(f"{label} = {number(step.gradient)}", 15, ORANGE)
        return _table(_row(_wrapped(label, 15, ORANGE)), _row(_array(step.gradient, strength, ORANGE)))

    def _box(self, flow: Flow) -> str:
        """The row of a card for one use of the chain rule. Its port has the name of the flow."""
        name, line = f"flow{flow.result.sent.index(flow)}", local_line(flow, self.target)
        has_one_part, product = addition(flow.input) is None, product_line(flow)
        if flow.local is None and flow.formula and has_one_part:
            line = f"{partial(self.target, flow.input)} = {line}"
        lines = [_wrapped(line, 14, FAINT)]
        if "sends" not in product or not has_one_part:  # or else the input's own card says as much
            lines.append(_text(product, 14, ORANGE))
        frame = {"border": 1, "style": "rounded", "color": "#F3C6A5", "bgcolor": "#FFFBF7", "cellpadding": 3}
        return _row("<br/>".join(lines), port=name, **frame, **self._cell(flow.result, name))

    def operation(self, step: Step) -> None:
        """Draw the edges into a step. A lone sign, such as ×, gets a circle, and folded layers a table."""
        card, circle, sign = self.ids[step], f"{self.ids[step]}_op", step.sign or " "
        look = {"color": INK, "penwidth": "1.8", "width": "0.5", "height": "0.5"}
        has_circle = len(sign) == 1 and not step.is_folded and self.forward and not np.ndim(step.value)
        if step.layers:
            look |= {"label": f"<{_layers(step.layers, self.backward)}>", "margin": "0.14"}
            self.graph.node(circle, shape="box", style="rounded", **look)
            self._backward_edge(circle, f"{card}:g:w")
        elif has_circle:
            self.graph.node(circle, f"<{_text(sign, 22, INK)}>", shape="circle", fixedsize="true", **look)
        end = circle if step.layers or has_circle else f"{card}:v:w"
        if end == circle:
            self.circles.add(step)
            self._forward_edge(circle, f"{card}:v:w", weight="20")
        for source in step.inputs:
            # A network's activations lie in one row, with each layer's parameters below them.
            weight = "30" if np.ndim(step.value) and source is step.inputs[0] else "2"
            if source.gradient is None:  # labels lie below the scores, so they enter the card from there
                is_labels = np.ndim(source.value) and not np.ndim(step.value) and step.sent and self.backward
                place = f"{card}:s" if is_labels and not has_circle else end
                self._edge(f"{self.ids[source]}:v:e", place, color=GREY, weight=weight)
            else:
                self._forward_edge(f"{self.ids[source]}:v:e", end, weight=weight)
        for i, flow in enumerate(step.sent):
            self._backward_edge(f"{self.ids[flow.input]}:g:e", circle if step.layers else f"{card}:flow{i}:w")

    def boxes(self, graph: graphviz.Digraph, steps: list[Step], depth: int) -> None:
        """Draw a frame around the steps of each open layer."""
        members: dict[Box, list[Step]] = {}
        for step in steps:
            for box in step.boxes[depth : depth + 1]:
                members.setdefault(box, []).append(step)
        for box, inside in members.items():
            frame = graphviz.Digraph(f"cluster_{depth}_{self.ids[inside[0]]}")
            frame.attr(label=f"<{_text(box.kind, 15, FAINT, bold=True)}>", style="rounded", color=GREY)
            for step in inside:
                card = self.ids[step]
                frame.node(card)
                if step in self.circles:
                    frame.node(f"{card}_op")
            self.boxes(frame, inside, depth + 1)
            graph.subgraph(frame)

    def gap(self, gap: Gap) -> None:
        """Draw one box in place of all that was left out."""
        first, *rest = left_out(gap)
        rows = [_row(_text(first, 16, INK, bold=True)), *(_row(_text(line, 14, FAINT)) for line in rest)]
        label = f"<{_table(*rows, cellpadding=4)}>"
        self.graph.node("gap", label, shape="box", style="rounded,dashed", color=FAINT, margin="0.2")
        for step in gap.before:
            self._forward_edge(f"{self.ids[step]}:v:e", "gap", minlen="3")
            self._backward_edge(f"{self.ids[step]}:g:e", "gap", minlen="3")
        for step in gap.after:
            self._forward_edge("gap", f"{self.ids[step]}:v:w", minlen="2")
            self._backward_edge("gap", f"{self.ids[step]}:g:w", minlen="2")

    def _forward_edge(self, tail: str, head: str, **look: str) -> None:
        if self.forward:
            self._edge(tail, head, color=BLUE, **{"class": "forward", **look})

    def _backward_edge(self, tail: str, head: str, **look: str) -> None:
        if self.backward:
            usual = {"class": "backward", "color": ORANGE, "style": "dashed", "dir": "back"}
            self._edge(tail, head, **(usual | look))

    def _edge(self, tail: str, head: str, **look: str) -> None:
        if self.downward:  # a value's cell and a gradient's lie one above the other, so aim at the whole card
            tail, head = tail.partition(":")[0], head.partition(":")[0]
        self.graph.edge(tail, head, **look)


def _length(derivation: Derivation) -> int:
    """The number of cards on the longest path, in which a wide one counts for several."""
    lengths: dict[Step, int] = {}
    for step in derivation.steps:
        own = 1 + len(step.formula or "") // CARD
        lengths[step] = max((lengths.get(x, 0) + own for x in step.inputs), default=0)
    return max(lengths.values())


def _layers(layers: list[Layer], backward: bool) -> str:
    """A row for each folded layer, with a bar for the norm of its result's gradient."""
    sizes = [norm(layer.gradient) for layer in layers]
    logs = [np.log10(size) for size in sizes if 0 < size < np.inf] or [np.float64(0)]
    top, decades = max(logs), max(np.ptp(logs) * 1.05, 3)
    titles = ["layer", "shape", "gradient norm", "(log scale)", "parameters' gradient norms"]
    table = [[_text(title, 14, FAINT) for title in titles]]
    for i, (layer, size) in enumerate(zip(layers, sizes)):
        if MOST_LAYERS // 2 <= i < len(layers) - MOST_LAYERS // 2 and not layer.breaks:
            if i == MOST_LAYERS // 2:
                table.append([_text(f"… {len(layers):,} layers in all", 14, FAINT)])
            continue
        bar = ""
        if 0 < size < np.inf:
            width = round(BAR * (1 + (np.log10(size) - top) / decades))
            bar = _table(
                f'<tr><td width="{width}" height="12" bgcolor="{ORANGE}"></td>'
                f'<td width="{BAR + 1 - width}"></td></tr>'
            )
        norms = ",  ".join(f"{name} {number(x)}" for name, x in parameter_norms(layer).items())
        kind = f"{layer.kind}: {BREAKS}" if layer.breaks else layer.kind
        table.append(
            [
                _text(kind, 14, RED if layer.breaks else INK, bold=True),
                _text(str(np.shape(layer.gradient)), 14, BLUE),
                _text(number(size), 14, ORANGE, bold=True),
                bar,
                _text(norms or " ", 14, ORANGE),
            ]
        )
    rows = ("".join(f'<td align="left">{cell}</td>' for cell in row[: 5 if backward else 2]) for row in table)
    return _table(*(f"<tr>{row}</tr>" for row in rows), cellpadding=3, cellspacing=2)


def _array(x: Array, summarise: Callable[[Array], str], color: str) -> str:
    rows = entries(x)
    if rows is None:
        rows = [[line] for line in summarise(x).split(", ")]
    cells = ("".join(f"<td>{_text(f' {entry}', 14, color)}</td>" for entry in row) for row in rows)
    return _table(*(f"<tr>{row}</tr>" for row in cells), cellpadding=0, cellspacing=2)


def _wrapped(formula: str, size: int, color: str, bold: bool = False) -> str:
    """A long formula on several lines, each broken at the outermost sign, and before an = if possible."""
    places = [(_awkwardness(formula, x.start()), x.start()) for x in re.finditer(r" [=+−×/@] ", formula)]
    awkwardness, place = min(places, default=(np.inf, 0))
    if len(formula) <= WIDEST + awkwardness:
        return _text(formula, size, color, bold)
    return "<br/>".join(_wrapped(x, size, color, bold) for x in (formula[:place], formula[place + 1 :]))


def _awkwardness(formula: str, place: int) -> float:
    """How many characters too long a line may be before a break at this place is better."""
    before = formula[:place]
    depth = before.count("(") + before.count("[") - before.count(")") - before.count("]")
    is_stub = len(before) < 8 or (len(formula) - place < 8 and formula[place + 1] != "=")
    return 4 * depth + 4 * (formula[place + 1] != "=") + 12 * is_stub + abs(place - len(formula) / 2) / 8


def _text(text: str, size: int, color: str, bold: bool = False) -> str:
    """Text that Graphviz will draw as typed: not as markup, nor as one of its backslash codes."""
    text = "".join(ascii(c)[1:-1] if unicodedata.category(c) in ("Cc", "Cs", "Cn") else c for c in text)
    text = html.escape(text).replace("\\", "\\\\")
    return f'<font point-size="{size}" color="{color}">{f"<b>{text}</b>" if bold else text}</font>'


def _row(content: str, **look: object) -> str:
    return f"<tr><td{_attributes(look)}>{content}</td></tr>"


def _table(*rows: str, **look: object) -> str:
    plain = {"border": 0, "cellborder": 0, "cellspacing": 0, "cellpadding": 0}
    return f"<table{_attributes(plain | look)}>{''.join(rows)}</table>"


def _attributes(look: dict[str, object]) -> str:
    return "".join(f' {key}="{value}"' for key, value in look.items())
