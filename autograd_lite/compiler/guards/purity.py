"""Watching each call that a recording makes. It may be replayed only if all of them are known to be pure.

The user's Python is pure if the guards have read it, and a library's if its package is listed as such.
In the end all effects are calls into C, so those are judged wherever they come from.
"""

import functools
import gc
import importlib
import logging
import os
import random
import re
import sys
import threading
import types
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ...core.hooks import PLAIN, under
from ..capture.traced import JitError, Traced
from .allowed import ACT_ONCE, PURE_PYTHON, REFUSED, kind_of_effect, means_now, name_in_c
from .arguments import is_integer
from .comparing import decimal_settings
from .origins import is_installed, is_library, is_library_named, is_ours
from .reach import CACHE, Guards

GENERATOR_ADVICE = "Draw from al.default_rng(seed), which compiles, or pass the random numbers in"

_ENGINE = os.path.dirname(os.path.dirname(os.path.dirname(__file__))) + os.sep
_TRUSTED = (_ENGINE, os.path.dirname(np.__file__) + os.sep, "<frozen importlib")
_WATCHED = (_ENGINE + "nn", _ENGINE + "viz")
_NUMPYS_FILES = ("_npyio_impl.py", "_datasource.py", "_format_impl.py", "memmap.py")
_NOTHING = sys.monitoring.MISSING  # in place of the first argument of a call that has none
_MOST_STOPS = 100
# The code that reads a setting of the process, and how a guard asks for that setting again.
_QUESTIONS: Mapping[types.CodeType, Callable[..., Any]] = {
    type(os.environ).__getitem__.__code__: type(os.environ).get,
    logging.Logger.isEnabledFor.__code__: logging.Logger.isEnabledFor,
    logging.Logger.getEffectiveLevel.__code__: logging.Logger.getEffectiveLevel,
}


class Impure(BaseException):
    """Stops a recording before a call that it could not repeat. `except Exception` must not swallow it."""


class Watch:
    """Judges the calls that this thread makes in `run`."""

    def __init__(self, guards: Guards) -> None:
        self.guards = guards
        self.is_paused = False
        self.objection: BaseException | None = None
        self.call_count = 0
        self.stops = 0  # after the first, each has cut some cleaning up short
        self._seeded_at: tuple[types.CodeType, int] | None = None  # the latest call of RandomState(seed)

    def run(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        outer = _watches.get(thread := threading.get_ident())
        try:
            _switch(thread, self)
            self.calls(sys._getframe(), function, _NOTHING)
            return function(*args, **kwargs)
        finally:
            _switch(thread, outer)

    def starts(self, frame: types.FrameType) -> None:
        code, module = frame.f_code, _module_of(frame)
        if code in self.guards.codes or module.startswith("namedtuple_"):
            return
        package, is_users_call = module.partition(".")[0], self._is_users(frame.f_back)
        is_generated_or_installed = module == "None" or is_installed(code.co_filename)
        if not is_library_named(package) and (is_users_call or not is_generated_or_installed):
            self.guards.note_unseen_code()
            self._object(frame, package, f"runs {code.co_qualname}, whose variables jit cannot find")
        elif is_users_call and package not in PURE_PYTHON:
            self._object(frame, package, f"calls {module}.{code.co_qualname}, which is not known to be pure")
        elif package != "autograd_lite":
            self._reads(frame, list(frame.f_locals.values()))
            if is_users_call and package in ("pandas", "xarray"):
                self._reads_dates(frame, *frame.f_locals.values())

    def _reads(self, frame: types.FrameType, arguments: list[Any]) -> None:
        """A library's function starts. It may read its arguments, or a setting of the process."""
        code = frame.f_code
        for argument in arguments:
            self.guards.note_read(argument, None if "__dict__" in code.co_names else code.co_names)
        if question := _QUESTIONS.get(code):
            path = f"{type(arguments[0]).__name__}.{code.co_name}"
            self.guards.note_question(path, question, *arguments[: code.co_argcount])
        elif code.co_qualname.startswith("_Environ."):
            self._object(frame, "os", "goes through the whole environment, or changes it")

    def _reads_dates(self, frame: types.FrameType, *arguments: Any) -> None:
        if any(map(means_now, arguments)):
            self._object(frame, "", "passes a text that may stand for the present time")

    def calls(self, frame: types.FrameType, callee: Any, first: Any) -> None:
        self.call_count += 1
        while type(callee) in (functools.partial, types.MethodType):
            first = callee.__self__ if type(callee) is types.MethodType else [*callee.args, first][0]
            callee = callee.__func__ if type(callee) is types.MethodType else callee.func
        if type(callee) is types.FunctionType:
            return
        if any(callee is each for each in (map, filter, iter, functools.reduce)):  # they call it unseen
            if callable(first) and not hasattr(first, "__iter__"):
                self.calls(frame, first, _NOTHING)
        elif callee is type and type(first) is Traced and self._is_users(frame):
            self._object(frame, "", "asks for the type of a value, which a stand-in would get wrong")
        elif callee is getattr or callee is vars or getattr(callee, "__name__", "") == "__reduce_ex__":
            if not _module_of(frame).startswith("autograd_lite"):
                self.guards.note_read(callee.__self__ if first is _NOTHING else first, None)
            elif callee is vars:
                self.guards.note_parameter_search(first)
        elif type(callee) is CACHE:
            is_users = not (is_library(callee.__wrapped__) or is_ours(callee.__wrapped__))
            if is_users and id(callee) not in self.guards.reached:
                self.guards.note_unseen_code()
                self._object(frame, "", "calls a function whose cache jit cannot find")
            self.calls(frame, callee.__wrapped__, first)
        elif (name := name_in_c(callee)) is not None:
            if callee is np.random.RandomState:
                self._seeded_at = (frame.f_code, frame.f_lasti) if is_integer(first) else None
            if name.startswith(("numpy", "pandas", "datetime")):
                self._reads_dates(frame, first)
            self._judge(frame, name, getattr(callee, "__self__", first))

    def _judge(self, frame: types.FrameType, name: str, owner: Any) -> None:
        package, last = name.partition(".")[0], name.rpartition(".")[2]
        if package == "random" or name.startswith("numpy.random"):
            # A generator that the function seeds itself is pure. The guards see to those that it can reach.
            is_shared = owner is np.random.mtrand._rand or owner is random._inst
            if is_shared or (last == "Random" and owner is _NOTHING):
                self._object(frame, "generator", "")
        elif isinstance(owner, str) and last in ("format", "format_map"):  # as in "{0.rate}"
            self.guards.note_names(re.findall(r"\.(\w+)", owner))
        elif package == "decimal" and "Decimal" in (last, type(owner).__name__):
            self.guards.note_question("the decimal context", decimal_settings)
        elif last == "acquire" and self._is_users(frame):  # if the run were stopped, it might stay locked
            self._object(frame, package, "acquires a lock")
        elif (kind := kind_of_effect(name)) is not None:
            self._object(frame, kind, f"calls {name}, which is not known to be pure")

    def _is_users(self, frame: types.FrameType | None) -> bool:
        return frame is not None and frame.f_code in self.guards.codes

    def _object(self, frame: types.FrameType, kind: str, what: str) -> None:
        while frame.f_back and not self._is_users(frame) and frame.f_code is not Watch.run.__code__:
            package = _module_of(frame).partition(".")[0]
            if package in ACT_ONCE or frame.f_code.co_name == "__del__":
                return
            kind, frame = package if package in REFUSED else kind, frame.f_back
            if (frame.f_code, frame.f_lasti) == self._seeded_at:
                return  # RandomState first asks the system for a seed, and then overwrites it
        self.objection = self.objection or _objection(
            f"{frame.f_code.co_filename}, line {frame.f_lineno}", kind, what
        )
        # An eager call follows, so the effects in `finally` blocks and exits are stopped too, or they would
        # happen twice. None follows a refusal, and a loop that swallows every error must be let out.
        self.stops += 1
        self.is_paused = isinstance(self.objection, JitError) or self.stops > _MOST_STOPS
        raise Impure


def _objection(place: str, kind: str, what: str) -> BaseException:
    again = "but jit runs Python only while it records: that would not happen again"
    if kind == "generator":
        return JitError(f"{place}: a generator is drawn from, {again}. {GENERATOR_ADVICE}.")
    if kind in REFUSED:
        return JitError(f"{place}: this {REFUSED[kind]}, {again}. Do it outside the compiled function.")
    return Impure(f"{place} {what}")


def _module_of(frame: types.FrameType) -> str:
    """Whose code this is. What `dataclasses` writes or evaluates has the user's globals, but is its own."""
    caller = str(frame.f_back and frame.f_back.f_globals.get("__name__"))
    code = frame.f_code
    is_written = "__create_fn__" in (code.co_qualname.partition(".")[0], *code.co_names)
    if is_written or (code.co_name == "__annotate__" and caller == "annotationlib"):
        return "dataclasses"
    return str(frame.f_globals.get("__name__"))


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
