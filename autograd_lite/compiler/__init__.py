"""`jit`: record one eager run, and turn it into one native call.

    function.py   the decorator and its cache      variant.py   one compiled form, and the way in
    arguments.py  what is assumed of arguments     results.py   the way out
    guards.py     what must not have changed       careful.py   running with shared or strided arrays
    origins.py    whose an object is               comparing.py whether it is as it was
    recording.py  one recorded call, and refusals  effects.py   printing, logging and clocks
    record.py     the run as a list of operations  traced.py    the stand-in for arrays meanwhile
    deferred.py   a forward pass's graph, on demand
    lower.py      operations -> expressions        ir.py        expressions, simplified as they are built
    fuse.py       expressions -> steps             steps.py     loops over buffers
    memory.py     where each buffer lives          emit.py      steps -> LLVM IR
    program.py    the table of calls               native.py    LLVM, and NumPy's inner loops

The compiler knows no calculus: by the time it looks, the backward pass is just more operations.
"""

from .function import Compiled, jit
from .traced import JitError

__all__ = ["Compiled", "JitError", "jit"]
