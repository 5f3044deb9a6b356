"""Pictures of the chain rule: `draw(J).save("graph.svg")`, or `explain(J)` for the same as text.

describe.py makes a Derivation of a graph: tidy.py, layers.py and excerpt.py choose what to show, names.py
and symbols.py how to write it. text.py, dot.py and player.py each present it, and Graphviz renders the DOT.
"""

from .picture import Picture, draw
from .text import explain

__all__ = ["Picture", "draw", "explain"]
