"""What every diagnostic gives: a few sentences and tables that print, show in a notebook, and plot."""

import base64
import io
import unicodedata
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
_LONG_WORD, _PHONE_LINE = 12, 48  # characters: of a word that may be broken, and across a table on a phone
_WIDE, _NARROW = (6.4, 3.8), (3.6, 3.4)  # inches: a phone gets a plot of its own, so that no text shrinks


def cell(x: Any) -> str:
    """A number to four significant digits, or anything else as text."""
    if isinstance(x, (bool, np.bool_)) or not isinstance(x, Real):
        return "" if x is None else str(x)
    return (
        str(x)
        if isinstance(x, Integral)
        else format(float(x), ".0f" if 1000 <= abs(float(x)) < 1e9 else ".4g")
    )


def shortened(label: str, width: int = 36) -> str:
    """A label that fits a plot. It loses its middle, as names often differ only at one end."""
    taken = sum(2 if unicodedata.east_asian_width(letter) == "W" else 1 for letter in label)
    if taken <= width:
        return label
    half = (width - 1) * len(label) // taken // 2
    return f"{label[:half]}…{label[-half:]}"


def _longest_word(text: str) -> int:
    return max(map(len, text.split()), default=0)


def _cell_class(text: str, is_number: bool) -> str:
    """For report.css, which breaks long words anywhere, and numbers never."""
    return "number" if is_number else "long" if _longest_word(text) > _LONG_WORD else "words"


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

    def _is_too_wide_for_a_phone(self) -> bool:
        longest = [max(map(_longest_word, column)) for column in zip(*self._lines())]
        narrowest = [min(letters, 20) for letters in longest]  # a name in shorter pieces is hard to read
        return sum(narrowest) + 2 * len(narrowest) > _PHONE_LINE

    def _repr_html_(self) -> str:
        headings, *lines = self._lines()
        sides = ["left" if is_text else "right" for is_text in self._is_text()]
        rows = [
            [
                t'<th class="{_cell_class(text, False)}" style="text-align:{side}">{text}</th>'
                for text, side in zip(headings, sides)
            ]
        ]
        rows += [
            [
                t'<td class="{_cell_class(text, isinstance(x, Real))}" data-heading="{heading}" '
                t'style="text-align:{side}">{text}</td>'
                for x, text, heading, side in zip(row, line, headings, sides)
            ]
            for row, line in zip(self.rows, lines)
        ]
        shape = "wide" if self._is_too_wide_for_a_phone() else "narrow"
        caption = t"<caption>{self.caption}</caption>" if self.caption else t""
        rest = t"<p>{self._rest()}</p>" if self._rest() else t""
        return render(t'<table class="{shape}">{caption}{[t"<tr>{row}</tr>" for row in rows]}</table>{rest}')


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
            ax = ax or pyplot.subplots(figsize=_WIDE, layout="constrained")[1]
            self._draw(ax)
        return ax

    def plot_html(self) -> str:
        """The plot as a self-contained <picture>, or nothing if there is none."""
        if type(self)._draw is Result._draw:
            return ""
        return render(
            t'<picture><source media="(max-width: 600px)" srcset="{self._svg_address(_NARROW)}">'
            t'<img alt="{self.title}" src="{self._svg_address(_WIDE)}"></picture>'
        )

    def _svg_address(self, size: tuple[float, float]) -> str:
        picture = io.BytesIO()
        with matplotlib.rc_context({**_STYLE, "svg.fonttype": "none"}), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text, and has more fonts
            figure = Figure(figsize=size, layout="constrained")
            self._draw(figure.subplots())
            figure.savefig(
                picture, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"])
            )
        return f"data:image/svg+xml;base64,{base64.b64encode(picture.getvalue()).decode()}"

    def __repr__(self) -> str:
        return "\n\n".join(["\n".join([self.title, *self.summary()]), *map(str, self.tables())])

    def _repr_html_(self) -> str:
        sentences = [t"<p>{line}</p>" for line in self.summary()]
        tables = [t"{table._repr_html_():raw}" for table in self.tables()]
        return render(t"<section><h2>{self.title}</h2>{sentences}{self.plot_html():raw}{tables}</section>")
