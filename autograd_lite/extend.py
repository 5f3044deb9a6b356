"""All that `nn`, `viz` and your own extensions may use beyond the public names. See docs/internals.md."""

from .arrays import tree
from .arrays.comparisons import compared_since
from .core.buffer import Store, read
from .core.graph import Node, ancestors, backpropagate, clock, conform, pick
from .core.hooks import HOOKS, PLAIN, Hooks, tracking, under
from .core.op import NUMPY, OPS, Array, Operand, Rule
from .core.rules import conj
from .core.tensor import constant, unwrap
from .ops.activations import as_floats, finite_peak
from .ops.complexes import squared_size
from .ops.elementwise import astype
from .ops.indexing import join_key
from .ops.operands import implements, refuse_text_columns
from .ops.sparse import Sparse
from .random import RandomStream
from .transforms.batching import batches, broadcasting, decomposed
from .transforms.masks import has_nan

__all__ = [
    "HOOKS",
    "NUMPY",
    "OPS",
    "PLAIN",
    "Array",
    "Hooks",
    "Node",
    "Operand",
    "RandomStream",
    "Rule",
    "Sparse",
    "Store",
    "ancestors",
    "as_floats",
    "astype",
    "backpropagate",
    "batches",
    "broadcasting",
    "clock",
    "decomposed",
    "compared_since",
    "conform",
    "conj",
    "constant",
    "finite_peak",
    "has_nan",
    "implements",
    "join_key",
    "pick",
    "read",
    "refuse_text_columns",
    "tracking",
    "squared_size",
    "tree",
    "under",
    "unwrap",
]
