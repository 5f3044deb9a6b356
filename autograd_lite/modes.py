"""What is switched on for the code that is running: `no_grad`, a transform, or a `jit` recording."""

import functools
import inspect
import sys
from collections.abc import Callable
from contextvars import ContextVar
from types import FrameType
from typing import Any, NamedTuple


class Mode(NamedTuple):
    pauses: tuple[Pause, ...] = ()  # the open `no_grad` blocks
    differentiating: bool = False  # inside `grad` or another transform
    recorder: Any = None  # the `jit` recording under way
    watcher: Any = None  # `detect_anomaly`

    @property
    def tracking(self) -> bool:
        """Whether operations build a graph."""
        return not self.pauses or not any(pause.applies() for pause in self.pauses)


PLAIN = Mode()
MODE = ContextVar("mode", default=PLAIN)  # each thread and each asyncio task has its own


class switched:
    """Change some fields of the mode for the length of a `with` block."""

    def __init__(self, **changes: Any) -> None:
        self.changes = changes

    def __enter__(self) -> None:
        self.token = MODE.set(MODE.get()._replace(**self.changes))

    def __exit__(self, *exception: object) -> None:
        MODE.reset(self.token)


class Pause:
    """One open `no_grad` block. A generator's block must not leak to its caller at a `yield`."""

    def __init__(self, owner: no_grad, frame: FrameType) -> None:
        suspends = frame.f_code.co_flags & (inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR)
        means_to_leak = frame.f_back is not None and frame.f_back.f_globals.get("__name__") == "contextlib"
        self.owner = owner
        self.generator = frame if suspends and not means_to_leak else None

    def applies(self) -> bool:
        if self.generator is None:
            return True
        frame: FrameType | None = sys._getframe()
        while frame is not None and frame is not self.generator:
            frame = frame.f_back
        return frame is not None


class no_grad:
    """Compute without building a graph: `with no_grad():`, or `@no_grad()` on a function."""

    def __enter__(self) -> None:
        mode = MODE.get()
        MODE.set(mode._replace(pauses=(*mode.pauses, Pause(self, sys._getframe(1)))))

    def __exit__(self, *exception: object) -> None:
        mode = MODE.get()
        mine = [pause for pause in mode.pauses if pause.owner is self][-1:]  # generators close in any order
        mode = mode._replace(pauses=tuple(pause for pause in mode.pauses if pause not in mine))
        MODE.set(PLAIN if mode == PLAIN else mode)

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            with no_grad():
                return function(*args, **kwargs)

        def generate(*args: Any, **kwargs: Any) -> Any:
            with no_grad():
                return (yield from function(*args, **kwargs))

        async def wait(*args: Any, **kwargs: Any) -> Any:
            with no_grad():
                return await function(*args, **kwargs)

        waits, generates = inspect.iscoroutinefunction(function), inspect.isgeneratorfunction(function)
        return functools.wraps(function)(wait if waits else generate if generates else call)


def users_place() -> tuple[str, int]:
    """The file and number of the innermost line on the stack that is not ours or NumPy's."""
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(("autograd_lite.", "numpy.")):
        frame = frame.f_back
    return frame.f_code.co_filename, frame.f_lineno
