"""NumPy's error state. Compiled code notices no overflow or division by zero, so it cannot raise at one."""

import numpy as np
from numpy._core import umath

# What `np.geterr` reads. Comparing it by identity takes a twentieth of the time.
ERROR_STATE = umath._extobj_contextvar


def raises_errors() -> bool:
    return not {"ignore", "warn"}.issuperset(np.geterr().values())
