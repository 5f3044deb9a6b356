"""Loads runtime.ll, the native loop that runs a program's table of calls."""

import ctypes
from pathlib import Path

from . import native

MOST_OPERANDS = 512
DONE, CHECK_FAILED, UNFIT = range(3)

for _name in ("PyList_GetItem", "PyEval_SaveThread", "PyEval_RestoreThread"):
    native.link(_name, getattr(ctypes.pythonapi, _name))

_source = Path(__file__).with_suffix(".ll").read_text()
for _name, _number in {
    "HEAD": object.__basicsize__,
    "TYPE_WORD": object.__basicsize__ // 8 - 1,
    "LETTERS_WORD": object.__basicsize__ // 8 + 1,
    "MOST_OPERANDS": MOST_OPERANDS,
}.items():
    _source = _source.replace(_name, str(_number))
_library = native.Library(_source)
run = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.py_object)(_library.address("run"))
