"""How a Tensor passes for an ndarray, and a Value for micrograd's."""

from importlib import import_module

import numpy as np

# An import statement would not do: under `python -X lazy_imports=all` it waits until its name is used.
for _part in (
    *("..ops", ".methods", ".dispatch", ".writes", ".conversions", ".labelled", ".micrograd"),
    *(".namespace", ".flat", ".habits", ".comparisons"),
):
    import_module(_part, __name__)

# A graph frees many arrays at once. glibc hands such memory back, and the next pass pays for every page
# again, unless it has seen a block this large come and go. The block itself is never touched.
np.empty(2**25 - 2**16, np.uint8)
