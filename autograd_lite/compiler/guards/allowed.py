"""Which of the libraries' functions are known to be pure, by name."""

import types
from typing import Any

from .origins import native_class

_SCIENCE = ("numpy", "scipy", "pandas", "xarray", "sklearn", "math", "cmath", "statistics")
PURE_PYTHON = frozenset(
    {
        *("autograd_lite", *_SCIENCE, "fractions"),
        *("abc", "annotationlib", "dataclasses", "enum", "inspect", "numbers", "types", "typing", "weakref"),
        *("bisect", "collections", "_collections_abc", "copy", "functools", "heapq", "itertools", "operator"),
        *("contextlib", "contextvars", "warnings", "_py_warnings"),
        *("json", "re", "reprlib", "string", "textwrap"),
        # Each effect of these is a call into C.
        *("logging", "os", "posixpath", "ntpath", "genericpath", "random", "threading"),
    }
)
_PURE_C = frozenset(
    {
        *("builtins", *_SCIENCE, "operator", "datetime"),
        *("abc", "ast", "opcode", "types", "typing", "weakref", "contextvars", "thread", "warnings"),
        *("bisect", "collections", "functools", "heapq", "itertools"),
        *("codecs", "json", "re", "sre", "string", "struct", "unicodedata"),
    }
)
_PURE_NAMES = frozenset(
    {
        *("sys._getframe", "sys._getframemodulename", "sys.exc_info", "sys.intern", "sys.getrecursionlimit"),
        *("posix.fspath", "nt.fspath", "posix._path_normpath", "posix._path_splitroot_ex"),
    }
)
_IMPURE_NAMES = frozenset(
    {
        *("print", "input", "breakpoint", "fromfile", "tofile", "dump", "methodcaller"),
        *("start_new_thread", "start_joinable_thread", "cache_clear", "cache_info"),
        *("timestamp", "fromtimestamp", "astimezone", "strftime", "strptime"),  # the time zone, the locale
    }
)
_CLOCKS = ("now", "today", "utcnow")
ACT_ONCE = frozenset({"importlib", "_frozen_importlib", "warnings", "_py_warnings", "linecache", "weakref"})
# What users do on purpose, and would miss if it happened only once. Anything else unknown just runs eagerly.
REFUSED = frozendict(
    {"builtins.print": "prints", "logging": "logs", "tqdm": "moves a progress bar", "time": "reads a clock"}
)


def kind_of_effect(name: str) -> str | None:
    """For a function in C: None if it is pure, or else what to look up in `REFUSED`."""
    package, last = name.partition(".")[0], name.rpartition(".")[2]
    if last in _CLOCKS:
        return "time"
    if name in _PURE_NAMES or (package in _PURE_C and last not in _IMPURE_NAMES):
        return None
    return name if name in REFUSED else package


def means_now(x: Any) -> bool:
    """Whether NumPy or pandas would read the clock to make a date of `x`."""
    return any(isinstance(y, str) and y.lower() in _CLOCKS for y in (x if type(x) in (list, tuple) else [x]))


def name_in_c(callee: Any) -> str | None:
    """The module and name of the C code that a call runs, or None if it runs Python."""
    if isinstance(callee, type):
        owner, name = native_class(callee), callee.__name__
    elif isinstance(type(callee).__call__, types.FunctionType):
        return None
    elif type(callee).__module__ in ("functools", "operator"):  # a cache, an itemgetter or the like
        owner, name = type(callee), type(callee).__name__
    else:
        name, self = getattr(callee, "__name__", type(callee).__name__), getattr(callee, "__self__", None)
        if self is None or getattr(callee, "__module__", None):
            owner = getattr(
                callee, "__objclass__", callee if getattr(callee, "__module__", None) else type(callee)
            )
        else:
            bases = self.__mro__ + type(self).__mro__ if isinstance(self, type) else type(self).__mro__
            owner = next((base for base in bases if name in vars(base)), type(self))
    return f"{str(owner.__module__).lstrip('_')}.{name}"
