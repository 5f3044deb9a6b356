"""How a Tensor passes for an ndarray, and a Value for micrograd's."""

from importlib import import_module

# An import statement would not do: under `python -X lazy_imports=all` it waits until its name is used.
for _part in (
    *("..ops", ".methods", ".dispatch", ".writes", ".conversions", ".labelled", ".micrograd"),
    ".namespace",
):
    import_module(_part, __name__)
import_module(".flat", __name__)
