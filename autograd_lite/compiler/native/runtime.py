"""Loads the native loop that runs a program's table of calls (runtime.ll), and its threads (threads.ll)."""

import ctypes
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from . import machine

DONE, CHECK_FAILED, UNFIT = range(3)
MOST_OPERANDS = 512
_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_ASKED = re.match(r"[1-9]\d*", os.environ.get("OMP_NUM_THREADS", "8"))
THREADS = min(_CORES, int(_ASKED[0]) if _ASKED else 1)

_python = ctypes.pythonapi
machine.link(
    "give_way", ctypes.CDLL("kernel32").SwitchToThread if os.name == "nt" else ctypes.CDLL(None).sched_yield
)

_NUMBERS = {
    "HEAD": object.__basicsize__,
    "TYPE_WORD": object.__basicsize__ // 8 - 1,
    "LETTERS_WORD": object.__basicsize__ // 8 + 1,
    "MOST_OPERANDS": MOST_OPERANDS,
    "THREADS": THREADS,
}
_source = "".join(Path(__file__).with_name(name).read_text() for name in ("runtime.ll", "threads.ll"))
for _name in re.findall(r"declare \w+ @(Py\w+)", _source):
    machine.link(_name, _python[_name])
_library = machine.Library(
    re.sub("|".join(_NUMBERS), lambda name: str(_NUMBERS[name[0]]), _source), inline=True
)
# A PyMethodDef: name, code, METH_O, doc. Calling it takes a tenth of the time of a call through ctypes.
_method = (ctypes.c_char_p * 4)(*map(ctypes.c_char_p, (b"run", _library.address("run"), 8, None)))
_python.Py_IncRef(ctypes.py_object((_library, _method)))  # both may still be in use while Python exits
_threads = (ctypes.c_int64 * 16 * THREADS).from_address(_library.address("threads"))

KERNELS = {kind: _library.address(f"run_{kind}") for kind in ("host", "scan", "poll")}


def runner(program: list[int]) -> Callable[[list[Any]], int]:
    """A function that runs a program on a list of arrays, and returns a status."""
    signature = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)
    return signature(("PyCFunction_NewEx", _python))(_method, np.array(program, np.int64), None)  # type: ignore[no-any-return]


_unstarted = list(range(1, THREADS))


def start_workers() -> None:
    """The workers never run Python, so they need no GIL and do not hold up the exit."""
    allocate_lock = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThread_allocate_lock", _python))
    while True:
        try:
            thread = _unstarted.pop()  # in one step: two workers with one number would share their memory
        except IndexError:
            return
        _threads[thread][3] = lock = allocate_lock()
        _python.PyThread_acquire_lock(ctypes.c_void_p(lock), 1)
        _python.PyThread_start_new_thread(
            ctypes.c_void_p(_library.address("worker")), ctypes.c_void_p(thread)
        )


def _forget_workers() -> None:
    _unstarted[:] = range(1, THREADS)
    ctypes.memset(_threads, 0, ctypes.sizeof(_threads))
    for name in ("busy", "open", "helping"):
        ctypes.c_int64.from_address(_library.address(name)).value = 0


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_workers)
