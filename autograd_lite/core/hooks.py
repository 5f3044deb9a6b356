"""The seam through which code outside the core changes what the core does."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from operator import call
from typing import Any

type Function = Callable[..., Any]


@dataclass(slots=True)
class Hooks:
    """Each hook is called as `hook(proceed, *arguments)`, where `proceed(*arguments)` is the usual step."""

    apply: Function = call  # (op, inputs) -> result: an operation on Tensors
    walk: Function = call  # (nodes, seeds, wanted, lift) -> gradients: a whole backward walk
    pull: Function = call  # (node, g, out, values, wanted) -> a gradient for each input: one step of it
    read: Function = call  # (holder, field) -> what a Tensor's "_array" or a node's "grad" holds
    lend: Function = call  # (holder, field) -> the same, as an array to write to: `.data` and `.grad`
    write: Function = call  # (holder, field, new): one of those, or a Tensor's "_node", is replaced
    drop: Function = call  # (tensor): its numbers are wanted for something that would lose its gradient

    tracks: Callable[[], bool] | None = None  # whether operations leave nodes behind. None means that they do

    def adding(self, **hooks: Any) -> Hooks:
        """These hooks with others in front of them. `tracks` is replaced."""
        new = Hooks(
            self.apply, self.walk, self.pull, self.read, self.lend, self.write, self.drop, self.tracks
        )
        for name, hook in hooks.items():
            old = getattr(self, name)
            setattr(new, name, hook if name == "tracks" or old is call else _chain(hook, old))
        return new


def _chain(first: Function, second: Function) -> Function:
    return lambda proceed, *arguments: first(partial(second, proceed), *arguments)


PLAIN = Hooks()
HOOKS = ContextVar("hooks", default=PLAIN)  # each thread and each asyncio task has its own


def under(hooks: Hooks, function: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Call `function` with these hooks in force, as in `under(HOOKS.get().adding(apply=mine), f, x)`."""
    outer = HOOKS.get()
    try:  # set inside the `try`, so that Ctrl-C cannot leave them in force
        HOOKS.set(hooks)
        return function(*args, **kwargs)
    finally:
        HOOKS.set(outer)


def tracking() -> bool:
    """Whether operations leave nodes behind."""
    tracks = HOOKS.get().tracks
    return tracks is None or tracks()
