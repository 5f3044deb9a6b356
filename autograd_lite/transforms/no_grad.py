"""`no_grad`: compute without leaving nodes behind."""

import functools
import inspect
import sys
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any, NamedTuple

from ..core.hooks import HOOKS, PLAIN


class Block:
    """One `with no_grad():`. It counts while its lock is held.

    Ctrl-C can strike an `__exit__` that is written in Python before its first line, but not a lock's own.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.thread = threading.get_ident()  # a new thread may inherit the hooks, but not the block
        self.generator: FrameType | None = None  # whose block must not leak to its caller at a `yield`

    def applies(self) -> bool:
        if not self.lock.locked() or self.thread != threading.get_ident():
            return False
        frame: FrameType | None = self.generator and sys._getframe()
        while frame is not None and frame is not self.generator:
            frame = frame.f_back
        return frame is self.generator


class Outside(NamedTuple):
    """The hook `tracks`: true outside all of these blocks. Once they have ended, it takes itself away."""

    blocks: list[Block]

    def __call__(self) -> bool:
        for block in self.blocks:
            if block.applies():
                return False
        hooks: Any = HOOKS.get()
        if hooks.tracks is self and not [block for block in self.blocks if block.lock.locked()]:
            hooks = hooks.adding(tracks=None)
            HOOKS.set(PLAIN if hooks == PLAIN else hooks)
        return True


class no_grad(threading.local):
    """Compute without building a graph: `with no_grad():`, or `@no_grad()` on a function."""

    def __init__(self) -> None:
        self._waiting: dict[str, list[Block]] = {"enter": [], "exit": []}

    def __reduce__(self) -> Any:
        return no_grad, ()

    def _block(self, step: str, other: str) -> Block:
        """`with` looks up `__exit__` before it calls `__enter__`, and other callers may do so after."""
        if self._waiting[step]:
            return self._waiting[step].pop()
        self._waiting[other].append(block := Block())
        return block

    def __enter__(self) -> None:
        block, frame, hooks = self._block("enter", "exit"), sys._getframe(1), HOOKS.get()
        suspends = frame.f_code.co_flags & (inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR)
        means_to_leak = frame.f_back is not None and frame.f_back.f_globals.get("__name__") == "contextlib"
        block.generator = frame if suspends and not means_to_leak else None
        earlier: list[Block] = getattr(hooks.tracks, "blocks", [])
        still_open = [each for each in earlier if each.lock.locked()]
        HOOKS.set(hooks.adding(tracks=Outside([block, *still_open])))
        try:
            block.lock.acquire()
        except BaseException:
            block.lock = threading.Lock()  # `with` will not call `__exit__` now
            raise

    @property
    def __exit__(self) -> Callable[..., None]:
        return self._block("exit", "enter").lock.__exit__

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
