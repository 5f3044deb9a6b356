"""Printing, logging, files and clocks: what a recording would do once, and compiled code never again."""

import contextlib
import io
import sys
from collections.abc import Iterator, Set
from types import FrameType
from typing import Any

from ...core.hooks import HOOKS, PLAIN
from .traced import JitError

_CLOCKS = {"time", "perf_counter", "monotonic", "process_time"}
_BUILT_IN = {
    "print": "prints",
    **dict.fromkeys(["input", "open", "urandom"], "reads from outside the program"),
    **dict.fromkeys([*_CLOCKS, *(f"{name}_ns" for name in _CLOCKS), "now", "today"], "reads a clock"),
}
_LOGGING = {"debug", "info", "warning", "error", "critical", "log", "exception"}
_SUSPECTS = {*_BUILT_IN, *(_LOGGING - {"log"}), "write", "read", "readline", "read_text", "loadtxt"}


@contextlib.contextmanager
def refusing_effects(names: Set[str], is_suspect: bool) -> Iterator[None]:
    """Refuse an effect when it happens, so that `if verbose: print(...)` is fine while `verbose` is off.

    Watching every call is slow. It is done if the code uses a suspect name, a logger, a bar or an import.
    """
    if sys.getprofile() is not None or (not is_suspect and names.isdisjoint(_SUSPECTS)):
        yield
        return
    sys.setprofile(_watch)
    try:
        yield
    finally:
        sys.setprofile(None)


def _watch(frame: FrameType, event: str, callee: Any) -> None:
    what = None
    if event == "call" and frame.f_code.co_name == "_find_and_load" and _package(frame) == "importlib":
        _step_aside(frame)
    elif event == "c_call":
        owner = getattr(callee, "__self__", None)
        if isinstance(owner, io.IOBase) and not isinstance(owner, (io.StringIO, io.BytesIO)):
            what = "uses a file"
        else:
            what = _BUILT_IN.get(callee.__name__)
    elif event == "call" and _package(frame) == "tqdm" and frame.f_code.co_name != "__del__":
        what = "moves a progress bar"
    if what is None:
        return
    packages = set()
    while frame.f_back and (_package(frame) in sys.stdlib_module_names or _package(frame) == "tqdm"):
        packages.add(_package(frame))
        frame = frame.f_back
    if packages.isdisjoint({"importlib", "warnings", "linecache"}):  # these act only once anyway
        raise JitError(
            f"{frame.f_code.co_filename}, line {frame.f_lineno}: this "
            f"{'logs' if 'logging' in packages else what}, but jit runs Python only while it records: "
            "that would not happen again. Do it outside the compiled function."
        )


def _step_aside(importing: FrameType) -> None:
    """A module is loaded once and outlives the recording, so its code is no part of that."""
    token = HOOKS.set(PLAIN)

    def wait(frame: FrameType, event: str, _: Any) -> None:
        if frame is importing and event == "return":
            HOOKS.reset(token)
            sys.setprofile(_watch)

    sys.setprofile(wait)


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]
