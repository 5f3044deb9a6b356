"""`scipy.spatial`, with a `distance` that takes Tensors. Other names are SciPy's own."""

from importlib import import_module

from scipy import spatial as _scipy

from .._routing import passing_on

# `from . import distance` would ask `__getattr__` first, and get SciPy's.
distance = import_module(".distance", __name__)
__getattr__ = passing_on(_scipy)
