"""`jit`: record one eager run, and turn it into one native call.

    function.py   the decorator and its cache      guards.py    what must not have changed since
    record.py     the run as a list of operations  traced.py    the stand-in for arrays meanwhile
    lower.py      operations -> expressions        ir.py        expressions, simplified as they are built
    fuse.py       expressions -> steps             steps.py     loops over buffers
    memory.py     where each buffer lives          emit.py      steps -> LLVM IR
    program.py    the table of calls               native.py    LLVM, and NumPy's inner loops

The compiler knows no calculus: by the time it looks, the backward pass is just more operations.
"""

from .function import Compiled, jit
from .traced import JitError

__all__ = ["Compiled", "JitError", "jit"]
