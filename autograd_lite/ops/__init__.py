"""The operations, one file per family. Importing a file enters its functions in the tables of core/op.py."""

from importlib import import_module

# An import statement would not do: under `python -X lazy_imports=all` it waits until its name is used.
for _family in (
    *("elementwise", "constants", "activations", "ufuncs"),
    *("shape", "indexing", "drafts", "arranging", "picking", "sorting", "reductions", "statistics", "curves"),
    *("linalg", "products", "einsum", "matrices", "inverses", "determinants", "decompositions", "norms"),
    *("writing", "binning", "polynomials", "sparse", "complexes", "fourier", "windows"),
    *("scans", "special"),  # these read the table of NumPy's ufuncs, so they follow it
):
    import_module(f".{_family}", __name__)
