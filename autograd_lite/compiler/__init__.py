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
    loops.py      loop order and layouts           blocks.py    chains of steps, cut into blocks of rows
    memory.py     where each buffer lives          emit.py      steps -> LLVM IR, written with assembly.py
    arithmetic.py each ufunc as instructions       products.py  small and thin matrix products
    program.py    the table of calls               runtime.py   the native loop that runs it, and threads
    native.py     LLVM, and NumPy's inner loops    listing.py   a program as text

The compiler knows no calculus: by the time it looks, the backward pass is just more operations.
"""

from .function import Compiled, jit
from .traced import JitError

__all__ = ["Compiled", "JitError", "jit"]
