"""Where the user's code is, for a message."""

import sys


def users_place() -> tuple[str, int]:
    """The file and number of the innermost line on the stack that is not ours or NumPy's."""
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(("autograd_lite.", "numpy.")):
        frame = frame.f_back
    return frame.f_code.co_filename, frame.f_lineno
