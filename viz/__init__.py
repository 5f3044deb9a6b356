"""Pictures of the chain rule: `draw(J).save("graph.svg")`, or `explain(J)` for the same as text.

derivation.py describes a graph, with the help of names.py and symbols.py. text.py and dot.py each present
that description, and picture.py has Graphviz render the DOT.
"""

from .picture import Picture, draw
from .text import explain

__all__ = ["Picture", "draw", "explain"]
