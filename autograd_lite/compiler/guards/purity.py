"""Watching each call that a recording makes. It may be replayed only if all of them are known to be pure.

The user's Python is pure if the guards have read it, and a library's if its package is listed here. In
the end all effects are calls into C, so those are judged wherever they come from.
"""

import functools
import gc
import importlib
import os
import random
import sys
import threading
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from ...core.hooks import PLAIN, under
from ..capture.traced import JitError, Traced
from .origins import is_installed, is_library_named, native_class
from .reach import Guards

_PURE_PYTHON = frozenset(
    {
        *("autograd_lite", "numpy", "scipy", "pandas", "sklearn", "math", "cmath", "statistics", "fractions"),
        *("abc", "annotationlib", "dataclasses", "enum", "inspect", "numbers", "types", "typing", "weakref"),
        *("bisect", "collections", "_collections_abc", "copy", "functools", "heapq", "itertools", "operator"),
        *(
            "contextlib",
            "contextvars",
            "json",
            "re",
            "reprlib",
            "string",
            "textwrap",
            "warnings",
            "_py_warnings",
        ),
        *("logging", "os", "random", "threading"),  # each of their effects is a call into C
    }
)
_PURE_C = frozenset(
    {
        *("builtins", "numpy", "scipy", "pandas", "sklearn", "math", "cmath", "statistics", "operator"),
        *("abc", "ast", "opcode", "types", "typing", "weakref", "contextvars", "thread", "warnings"),
        *("bisect", "collections", "functools", "heapq", "itertools"),
        *("codecs", "json", "re", "sre", "string", "struct", "unicodedata"),
    }
)
_PURE_NAMES = frozenset(
    {
        *("sys._getframe", "sys._getframemodulename", "sys.exc_info", "sys.intern", "sys.getrecursionlimit"),
    }
)
_IMPURE_NAMES = frozenset(
    {
        *("print", "input", "breakpoint", "fromfile", "tofile", "dump", "methodcaller"),
        *("start_new_thread", "start_joinable_thread"),
    }
)
_ACT_ONCE = frozenset({"importlib", "_frozen_importlib", "warnings", "_py_warnings", "linecache", "weakref"})
# What users do on purpose, and would miss if it happened only once. Anything else unknown just runs eagerly.
_REFUSED = frozendict(
    {"builtins.print": "prints", "logging": "logs", "tqdm": "moves a progress bar"}
    | dict.fromkeys(("time", "datetime.now", "datetime.today"), "reads a clock")
)
GENERATOR_ADVICE = "Draw from al.default_rng(seed), which compiles, or pass the random numbers in"

_ENGINE = os.path.dirname(os.path.dirname(os.path.dirname(__file__))) + os.sep
_TRUSTED = (_ENGINE, os.path.dirname(np.__file__) + os.sep, "<frozen importlib")
_WATCHED = (_ENGINE + "nn", _ENGINE + "viz")
_NUMPYS_FILES = ("_npyio_impl.py", "_datasource.py", "_format_impl.py", "memmap.py")


class Impure(BaseException):
    """Stops a recording before a call that it could not repeat. `except Exception` must not swallow it."""


class Watch:
    """Judges the calls that this thread makes in `run`."""

    def __init__(self, guards: Guards) -> None:
        self.guards = guards
        self.is_paused = False
        self.objection: BaseException | None = None

    def run(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        outer = _watches.get(thread := threading.get_ident())
        try:
            _switch(thread, self)
            self.calls(sys._getframe(), function, sys.monitoring.MISSING)
            return function(*args, **kwargs)
        finally:
            _switch(thread, outer)

    def starts(self, frame: types.FrameType) -> None:
        code, module = frame.f_code, str(frame.f_globals.get("__name__"))
        if code in self.guards.codes or module.startswith("namedtuple_"):
            return
        package, is_users_call = module.partition(".")[0], self._is_users(frame.f_back)
        is_generated_or_installed = module == "None" or is_installed(code.co_filename)
        if not is_library_named(package) and (is_users_call or not is_generated_or_installed):
            self.guards.note_unseen_code()
            self._object(frame, package, f"runs {code.co_qualname}, whose variables jit cannot find")
        elif is_users_call and package not in _PURE_PYTHON:
            self._object(frame, package, f"calls {module}.{code.co_qualname}, which is not known to be pure")
        elif package != "autograd_lite":
            for argument in frame.f_locals.values():
                self.guards.note_read(argument, None if "__dict__" in code.co_names else code.co_names)

    def calls(self, frame: types.FrameType, callee: Any, first: Any) -> None:
        while type(callee) in (functools.partial, types.MethodType):
            first = callee.__self__ if type(callee) is types.MethodType else [*callee.args, first][0]
            callee = callee.__func__ if type(callee) is types.MethodType else callee.func
        if type(callee) is types.FunctionType:
            return
        if (
            callee is map or callee is filter or callee is iter or callee is functools.reduce
        ):  # they call it unseen
            if callable(first) and not hasattr(first, "__iter__"):
                self.calls(frame, first, sys.monitoring.MISSING)
        elif callee is type and type(first) is Traced and self._is_users(frame):
            self._object(frame, "", "asks for the type of a value, which a stand-in would get wrong")
        elif callee is getattr or callee is vars or getattr(callee, "__name__", "") == "__reduce_ex__":
            if not str(frame.f_globals.get("__name__")).startswith("autograd_lite"):
                self.guards.note_read(callee.__self__ if first is sys.monitoring.MISSING else first, None)
        elif (name := _name_in_c(callee)) is not None:
            self._judge(frame, name, getattr(callee, "__self__", first))

    def _judge(self, frame: types.FrameType, name: str, owner: Any) -> None:
        package, last = name.partition(".")[0], name.rpartition(".")[2]
        if package == "random" or name.startswith("numpy.random"):
            # A generator that the function seeds itself is pure. The guards see to those that it can reach.
            if (
                owner is np.random.mtrand._rand
                or owner is random._inst
                or last == "Random"
                and owner is sys.monitoring.MISSING
            ):
                self._object(frame, "generator", "")
        elif name not in _PURE_NAMES and (package not in _PURE_C or last in _IMPURE_NAMES):
            kind = name if name in _REFUSED else package
            self._object(frame, kind, f"calls {name}, which is not known to be pure")

    def _is_users(self, frame: types.FrameType | None) -> bool:
        return frame is not None and frame.f_code in self.guards.codes

    def _object(self, frame: types.FrameType, kind: str, what: str) -> None:
        while frame.f_back and not self._is_users(frame) and frame.f_code is not Watch.run.__code__:
            package = str(frame.f_globals.get("__name__")).partition(".")[0]
            if package in _ACT_ONCE or frame.f_code.co_name == "__del__":
                return
            kind, frame = package if package in _REFUSED else kind, frame.f_back
        place = f"{frame.f_code.co_filename}, line {frame.f_lineno}"
        again = "but jit runs Python only while it records: that would not happen again"
        if kind == "generator":
            self.objection = JitError(f"{place}: a generator is drawn from, {again}. {GENERATOR_ADVICE}.")
        elif kind in _REFUSED:
            self.objection = JitError(
                f"{place}: this {_REFUSED[kind]}, {again}. Do it outside the compiled function."
            )
        else:
            self.objection = Impure(f"{place} {what}")
        self.is_paused = True  # what runs while the function unwinds would have run anyway
        raise Impure


def _name_in_c(callee: Any) -> str | None:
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


# The events are Python's own, so they are on while any thread records.

_watches: dict[int, Watch] = {}
_collects = True
_events = sys.monitoring.events


def unwatched(function: Callable[..., Any], *args: Any) -> Any:
    """Call `function`, which is the compiler's own work in the middle of a recording."""
    was_paused = (watch := _watches[threading.get_ident()]).is_paused
    try:
        watch.is_paused = True
        return function(*args)
    finally:
        watch.is_paused = was_paused


@functools.cache
def _tool() -> int:
    tool = next((number for number in (4, 3, 5, 2) if sys.monitoring.get_tool(number) is None), None)
    if tool is None:
        raise Impure("other tools have taken all of sys.monitoring, which jit needs to watch a function")
    sys.monitoring.use_tool_id(tool, "autograd-lite")
    sys.monitoring.register_callback(tool, _events.PY_START, _on_start)
    sys.monitoring.register_callback(tool, _events.CALL, _on_call)
    return tool


def _switch(thread: int, watch: Watch | None) -> None:
    """The garbage collector waits meanwhile, since what it calls is no part of the function."""
    global _collects
    with switching:
        if not _watches:
            _collects = gc.isenabled()
        _watches.pop(thread, None) if watch is None else _watches.update({thread: watch})
        gc.enable() if _collects and not _watches else gc.disable()
        sys.monitoring.set_events(_tool(), _events.PY_START | _events.CALL if _watches else 0)


def _after_fork() -> None:
    global switching
    switching = threading.RLock()
    for thread in _watches.keys() - {threading.get_ident()}:
        _switch(thread, None)


switching = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def _is_trusted(code: types.CodeType) -> bool:
    file = code.co_filename
    return file.startswith(_TRUSTED) and not file.startswith(_WATCHED) and not file.endswith(_NUMPYS_FILES)


def _on_start(code: types.CodeType, offset: int) -> Any:
    is_import = code.co_name == "_find_and_load"
    if not is_import and _is_trusted(code):
        return sys.monitoring.DISABLE
    if (watch := _watches.get(threading.get_ident())) is None or watch.is_paused:
        return None
    if not is_import:
        return watch.starts(sys._getframe(1))
    try:  # a module outlives the recording, so load it here, where nothing is watched or recorded
        under(PLAIN, importlib.import_module, sys._getframe(1).f_locals["name"])
    except ImportError:
        return None  # the import itself will now raise it


def _on_call(code: types.CodeType, offset: int, callee: Any, first: Any) -> Any:
    if _is_trusted(code):
        return sys.monitoring.DISABLE
    if (watch := _watches.get(threading.get_ident())) is not None and not watch.is_paused:
        watch.calls(sys._getframe(1), callee, first)
    return None
