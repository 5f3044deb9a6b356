"""The ufuncs of scipy.special, known by name. Whoever hands one a Tensor has already imported SciPy."""

from importlib import import_module

for _family in ("common", "gammas", "bessel", "moments", "incomplete", "assorted"):
    import_module(f".{_family}", __name__)
