"""`draw`, and the picture that it gives."""

import os
from functools import cached_property
from pathlib import Path
from typing import get_args

from autograd_lite import Tensor

from .derivation import Derivation
from .describe import describe
from .dot import Mode, to_dot
from .lines import view
from .player import to_html
from .render import render

MOST_STEPS = 50


class Picture:
    """A drawn graph. It shows itself in a notebook, and `.source` is its DOT source."""

    def __init__(self, derivation: Derivation, mode: Mode) -> None:
        self._derivation, self._mode = derivation, mode
        self.source = to_dot(view(derivation), mode)

    @cached_property
    def svg(self) -> str:
        """The picture as an SVG document."""
        return render([self.source], "svg")[0].decode()

    @cached_property
    def html(self) -> str:
        """A web page that plays the passes and lets the inputs be changed. It is one offline file."""
        return to_html(self._derivation, self._mode)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the picture to a file. The ending, .svg, .png, .pdf, .dot or .html, decides the format."""
        path = Path(path).expanduser()
        match kind := path.suffix.lower().removeprefix("."):
            case "dot":
                content = self.source.encode()
            case "svg":
                content = self.svg.encode()
            case "html":
                content = self.html.encode()
            case "png" | "pdf":
                content = render([self.source], kind)[0]
            case _:
                raise ValueError(
                    f"Cannot save a picture as {path.name!r}. End it in .svg, .png, .pdf, .dot or .html."
                )
        path.write_bytes(content)

    def _repr_svg_(self) -> str:
        return self.svg

    def __repr__(self) -> str:
        return '<Picture: call .save("graph.svg") to write it to a file>'


def draw(
    output: Tensor, mode: Mode = "both", *, depth: int | None = None, every_step: bool = False
) -> Picture:
    """A picture of how `output` was computed ("forward"), how its gradients arise ("backward"), or "both".

    It needs no earlier `backward()`, and changes no `.grad`. If `output` has several entries, the gradients
    are those of their sum. A large graph shows its first inputs and last steps, and says what lies between.
    `depth` is how many levels of layers are open: 0 folds a whole model. By default, as many as are readable.
    Unnamed steps are folded into the named one that they lead to, unless `every_step` is true.
    """
    if mode not in get_args(Mode):
        raise ValueError(f'mode must be "both", "forward" or "backward", not {mode!r}.')
    return Picture(describe(output, MOST_STEPS, depth, every_step), mode)
