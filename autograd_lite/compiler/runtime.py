"""Loads the native loop that runs a program's table of calls (runtime.ll), and its threads (threads.ll)."""

import ctypes
import functools
import os
import re
from pathlib import Path

from . import native

DONE, CHECK_FAILED, UNFIT = range(3)
MOST_OPERANDS = 512
_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_ASKED = re.match(r"[1-9]\d*", os.environ.get("OMP_NUM_THREADS", "8"))
THREADS = min(_CORES, int(_ASKED[0]) if _ASKED else 1)

_python = ctypes.pythonapi
for _name in (
    "List_GetItem",
    "Eval_SaveThread",
    "Eval_RestoreThread",
    "Thread_acquire_lock",
    "Thread_release_lock",
):
    native.link(f"Py{_name}", _python[f"Py{_name}"])
native.link(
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
_library = native.Library(re.sub("|".join(_NUMBERS), lambda name: str(_NUMBERS[name[0]]), _source))
_python.Py_IncRef(ctypes.py_object(_library))  # a worker may still be in this code while Python exits
run = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.py_object)(_library.address("run"))
_threads = (ctypes.c_int64 * 16 * THREADS).from_address(_library.address("threads"))


@functools.cache
def start_workers() -> None:
    """The workers never run Python, so they need no GIL and do not hold up the exit."""
    allocate_lock = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThread_allocate_lock", _python))
    for thread in range(1, THREADS):
        _threads[thread][3] = lock = allocate_lock()
        _python.PyThread_acquire_lock(ctypes.c_void_p(lock), 1)
        _python.PyThread_start_new_thread(
            ctypes.c_void_p(_library.address("worker")), ctypes.c_void_p(thread)
        )


def _forget_workers() -> None:
    start_workers.cache_clear()
    ctypes.memset(_threads, 0, ctypes.sizeof(_threads))
    for name in ("busy", "open", "helping"):
        ctypes.c_int64.from_address(_library.address(name)).value = 0


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_workers)
