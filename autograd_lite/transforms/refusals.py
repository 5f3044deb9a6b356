"""Inside a transform, no gradient is dropped unawares: not by `.data =`, nor by catching our refusal."""

import math
from collections.abc import Callable
from typing import Any

from ..core.graph import clock
from ..core.hooks import HOOKS, Function, under
from ..core.tensor import Tensor


class Refusals:
    """The hook `drop`, for the Tensors that are newer than `start`."""

    __slots__ = ("start", "first")
    start: float
    first: TypeError | None

    def __call__(self, proceed: Function, tensor: Tensor) -> None:
        if tensor.node is None or tensor.node.order < self.start:
            return proceed(tensor)  # type: ignore[no-any-return]
        try:
            proceed(tensor)
            raise TypeError(
                "Copying these numbers into another Tensor, as `.data = ` and load_state_dict do, would drop "
                "their gradient. Compute with the argument itself, or call .detach() to drop it on purpose."
            )
        except TypeError as error:
            self.first = self.first or error
            raise


def differentiating(function: Callable[..., Any], *args: Any) -> Any:
    """Call `function` with tracking on, even inside `no_grad`."""
    refusals = Refusals()
    refusals.start, refusals.first = next(clock), None
    try:
        result = under(HOOKS.get().adding(tracks=None, drop=refusals), function, *args)
        if refusals.first:  # a library may catch it, and go on with a constant
            refusals.first.add_note("The function caught this and went on, so its gradient would be wrong.")
            raise refusals.first
        return result
    except ValueError as error:  # NumPy hides our advice behind "setting an array element with a sequence"
        if isinstance(error.__cause__, TypeError) and str(error).startswith("setting an array element"):
            raise error.__cause__.with_traceback(error.__traceback__) from None
        raise
    finally:  # a thread or a task that has inherited the hook may outlive the call
        refusals.start, refusals.first = math.inf, None
