"""What every diagnostic gives: a few sentences and tables that print, show in a notebook, and plot."""

import base64
import io
import warnings
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
lazy from matplotlib import pyplot

from .markup import render

BLUE, ORANGE, GREY = "#1D5FB8", "#C2410C", "#64748B"  # training, validation, and everything else
_STYLE: Any = frozendict({"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False})
_MOST_ROWS = 20  # shown of a table


def cell(x: Any) -> str:
    """A number to four significant digits, or anything else as text."""
    if isinstance(x, (bool, np.bool_)) or not isinstance(x, Real):
        return "" if x is None else str(x)
    return (
        str(x)
        if isinstance(x, Integral)
        else format(float(x), ".0f" if 1000 <= abs(float(x)) < 1e9 else ".4g")
    )


class Table(NamedTuple):
    """Rows under their headings. `pandas.DataFrame(table.rows, columns=table.columns)` converts it."""

    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]
    caption: str = ""

    def _lines(self) -> list[list[str]]:
        return [[cell(x) for x in row] for row in (self.columns, *self.rows[:_MOST_ROWS])]

    def _is_text(self) -> list[bool]:
        return [any(isinstance(row[i], str) for row in self.rows) for i in range(len(self.columns))]

    def _rest(self) -> str:
        return f"and {len(self.rows) - _MOST_ROWS:,} more rows" if len(self.rows) > _MOST_ROWS else ""

    def __str__(self) -> str:
        lines = self._lines()
        widths = [max(map(len, column)) for column in zip(*lines)]
        forms = [f"{'<' if is_text else '>'}{width}" for is_text, width in zip(self._is_text(), widths)]
        rows = ["  ".join(map(format, line, forms, strict=False)).rstrip() for line in lines]
        return "\n".join(filter(None, [self.caption, *rows, self._rest()]))

    def _repr_html_(self) -> str:
        sides = ["left" if is_text else "right" for is_text in self._is_text()]
        rows = [
            [t'<{tag} style="text-align:{side}">{x}</{tag}>' for x, side in zip(line, sides)]
            for tag, line in zip(["th", *["td"] * _MOST_ROWS], self._lines())
        ]
        caption = t"<caption>{self.caption}</caption>" if self.caption else t""
        rest = t"<p>{self._rest()}</p>" if self._rest() else t""
        return render(t"<table>{caption}{[t'<tr>{row}</tr>' for row in rows]}</table>{rest}")


class Result:
    """A subclass sets `title`, and writes `summary`, `tables` and, if a plot helps, `_draw`."""

    title: str

    def summary(self) -> list[str]:
        """The findings, a sentence or two each, the main one first."""
        return []

    def tables(self) -> list[Table]:
        """The numbers behind the findings."""
        return []

    def _draw(self, ax: Axes) -> None:
        raise TypeError(f"A {type(self).__name__} has no plot. Print it instead.")

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw on `ax`, or on a new pyplot figure."""
        with matplotlib.rc_context(_STYLE):
            ax = ax or pyplot.subplots(figsize=(6.4, 3.8), layout="constrained")[1]
            self._draw(ax)
        return ax

    def plot_html(self) -> str:
        """The plot as a self-contained <img>, or nothing if there is none."""
        if type(self)._draw is Result._draw:
            return ""
        picture = io.BytesIO()
        with matplotlib.rc_context({**_STYLE, "svg.fonttype": "none"}), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text, and has more fonts
            figure = Figure(figsize=(6.4, 3.8), layout="constrained")
            self._draw(figure.subplots())
            figure.savefig(
                picture, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"])
            )
        source = base64.b64encode(picture.getvalue()).decode()
        return render(t'<img alt="{self.title}" src="data:image/svg+xml;base64,{source}">')

    def __repr__(self) -> str:
        return "\n\n".join(["\n".join([self.title, *self.summary()]), *map(str, self.tables())])

    def _repr_html_(self) -> str:
        sentences = [t"<p>{line}</p>" for line in self.summary()]
        tables = [t"{table._repr_html_():raw}" for table in self.tables()]
        return render(t"<section><h2>{self.title}</h2>{sentences}{self.plot_html():raw}{tables}</section>")
