"""The operations, one file per family. Importing a file enters its functions in the tables of op.py."""

from . import activations, constants, elementwise, indexing, linalg, reductions, shape

__all__ = ["activations", "constants", "elementwise", "indexing", "linalg", "reductions", "shape"]
