"""`draw`, and the picture that it gives."""

import os
from functools import cached_property
from pathlib import Path
from typing import get_args

from autograd_lite import Tensor

from .describe import describe
from .dot import Mode, to_dot
from .render import render

MOST_STEPS = 50


class Picture:
    """A drawn graph. It shows itself in a notebook, and `.source` is its DOT source."""

    def __init__(self, source: str) -> None:
        self.source = source

    @cached_property
    def svg(self) -> str:
        """The picture as an SVG document."""
        return render(self.source, "svg").decode()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the picture to a file. The ending, .svg, .png, .pdf or .dot, decides the format."""
        path = Path(path).expanduser()
        match kind := path.suffix.lower().removeprefix("."):
            case "dot":
                content = self.source.encode()
            case "svg":
                content = self.svg.encode()
            case "png" | "pdf":
                content = render(self.source, kind)
            case _:
                raise ValueError(
                    f"Cannot save a picture as {path.name!r}. End it in .svg, .png, .pdf or .dot."
                )
        path.write_bytes(content)

    def _repr_svg_(self) -> str:
        return self.svg

    def __repr__(self) -> str:
        return '<Picture: call .save("graph.svg") to write it to a file>'


def draw(output: Tensor, mode: Mode = "both") -> Picture:
    """A picture of how `output` was computed ("forward"), how its gradients arise ("backward"), or "both".

    It needs no earlier `backward()`, and changes no `.grad`. If `output` has several entries, the gradients
    are those of their sum. A large graph shows its first inputs and last steps, and says what lies between.
    """
    if mode not in get_args(Mode):
        raise ValueError(f'mode must be "both", "forward" or "backward", not {mode!r}.')
    return Picture(to_dot(describe(output, MOST_STEPS), mode))
