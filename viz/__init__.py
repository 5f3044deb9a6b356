"""Pictures of the chain rule: `draw(J).save("graph.svg")`, or `explain(J)` for the same as text.

describe.py makes a Derivation of a graph: tidy.py, layers.py, excerpt.py and lines.py choose what to show,
and names.py, symbols.py and algebra.py how to write it. text.py, latex.py, dot.py and player.py each present
it, and Graphviz renders the DOT. live.py and tracing.py record the arithmetic that a page runs.
"""

from .branches import watch
from .picture import Picture, draw
from .text import explain

__all__ = ["Picture", "draw", "explain", "watch"]
