"""`jit`: record one eager run, and turn it into one native call.

    capture/   the run, on stand-ins, as a tape of operations
    guards/    what must not have changed for that tape to hold
    plan/      tape -> expressions -> fused steps -> a table of calls
    native/    steps -> machine code, and the loop that runs the table

The files here join them: `function` finds the `variant` that fits a call, or makes one from a `recording`.
`handover` gives it arrays that it can write to, and `results` and `deferred` give back what eager code would.

The compiler knows no calculus: by the time it looks, the backward pass is just more operations.
"""

from .capture.traced import JitError
from .function import Compiled, jit

__all__ = ["Compiled", "JitError", "jit"]
