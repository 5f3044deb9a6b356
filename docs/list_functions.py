"""Write the list of functions at the end of numpy.md, from the engine's table."""

import textwrap
from pathlib import Path

import numpy as np
from scipy import special

from autograd_lite.extend import NUMPY

PAGE = Path(__file__).with_name("numpy.md")
MARK = "<!-- Written by `python docs/list_functions.py`. -->\n"


def names_in(module: object) -> list[str]:
    """The public names in `module` of the functions in the table. SciPy's ufuncs are entered by name."""
    return [
        name
        for name, function in sorted(vars(module).items())
        if callable(function)
        and not name.startswith("_")
        and (function in NUMPY or (isinstance(function, np.ufunc) and function.__name__ in NUMPY))
    ]


def page() -> str:
    """The text of numpy.md with an up-to-date list."""
    methods = sorted(f"{key[0].__name__}.{key[1]}" for key in NUMPY if type(key) is tuple)
    groups = {
        "np": names_in(np),
        "np.linalg": names_in(np.linalg),
        "np.fft": names_in(np.fft),
        "np.lib.stride_tricks": names_in(np.lib.stride_tricks),
        "scipy.special": names_in(special),
        "Methods of ufuncs": [name for name in methods if not name.endswith(".outer")] + ["*.outer"],
    }
    lists = [
        f"\n### {title}\n\n{textwrap.fill(' '.join(f'`{name}`' for name in names), 110)}\n"
        for title, names in groups.items()
    ]
    return PAGE.read_text().split(MARK)[0] + MARK + "".join(lists)


if __name__ == "__main__":
    PAGE.write_text(page())
