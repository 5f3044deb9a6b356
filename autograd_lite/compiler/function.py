"""`jit` itself: find the recording that fits a call, or make one."""

from __future__ import annotations

import functools
import os
import threading
import types
import warnings
import weakref
from collections import Counter
from collections.abc import Callable
from typing import Any, Generic, ParamSpec, TypeVar

import numpy as np

from .. import tree
from ..modes import MODE, PLAIN
from ..tensor import Tensor
from .guards import ATOMS
from .listing import describe
from .recording import MISS, Recording
from .traced import JitError
from .variant import Variant

P = ParamSpec("P")
R = TypeVar("R")
MOST_VARIANTS = 32  # per function; the one least recently used is dropped
_TOO_MANY = 8  # recompilations for one reason, before a warning says what it is


class Compiled(Generic[P, R]):
    """A function under `jit`."""

    def __init__(self, function: Callable[P, R]) -> None:
        if not callable(function):
            raise TypeError(
                f"jit needs a function, not {type(function).__name__}. Write al.jit(f), not al.jit(f(x))."
            )
        functools.update_wrapper(self, function, updated=())
        self.function = function
        self._variants: dict[Any, list[Variant]] = {}
        self._lock = threading.RLock()  # a program has one working memory, so calls take turns
        self._calls = 0
        self._last: Variant | None = None
        self._reasons: Counter[str] = Counter()
        _ALL.add(self)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        mode = MODE.get()
        if mode is not PLAIN and (mode.recorder or mode.differentiating or mode.watcher):
            return self.function(*args, **kwargs)  # whoever is outside needs to see each operation
        tracking = mode is PLAIN or mode.tracking
        with self._lock:
            last = self._last
            if last is not None and last.tracking is tracking and not kwargs:
                result = last.shortcut(args)
                if result is not MISS:
                    return result  # type: ignore[no-any-return]
            result = self._dispatch(args, kwargs, tracking)
        return self.function(*args, **kwargs) if result is MISS else result

    def _dispatch(self, args: Any, kwargs: Any, tracking: bool) -> Any:
        leaves, structure = tree.flatten((args, kwargs))
        kinds = _kinds(leaves, tracking)
        if kinds is None:
            return MISS
        key = (tracking, structure, kinds)
        variants = self._variants.get(key, [])
        self._calls += 1
        for variant in variants:
            if variant.fits(leaves):
                if variant.program is not None and not variant.confirmed:
                    variant.confirm(Recording(self.function, args, kwargs))
                break
        else:
            self._note_recompiling(variants, leaves, key)
            variant = Variant(Recording(self.function, args, kwargs), key)
            self._remember(variant, leaves)
        variant.used = self._calls
        if variant.program is None:
            return MISS
        self._last = variant if variant.confirmed else None
        result = variant.call(leaves)
        if result is MISS:  # a check failed, and nothing has changed. Recording raises the eager error.
            Recording(self.function, args, kwargs)
            raise JitError(
                "A check failed in compiled code, but not eagerly. Did another thread change the input?"
            )
        return result

    def _remember(self, variant: Variant, leaves: list[Any]) -> None:
        everyone = [each for variants in self._variants.values() for each in variants]
        if len(everyone) >= MOST_VARIANTS:
            oldest = min(everyone, key=lambda each: each.used)
            self._variants[oldest.key] = [each for each in self._variants[oldest.key] if each is not oldest]
            if not self._variants[oldest.key]:
                del self._variants[oldest.key]
        self._variants[variant.key] = [variant, *self._variants.get(variant.key, [])]
        forget = functools.partial(_forget, weakref.ref(self), variant.key)
        # An object is known by its id, so it must be kept alive unless we hear of its end.
        variant.watched = [
            weakref.ref(leaf, forget) if type(leaf).__weakrefoffset__ else leaf
            for leaf, kind in zip(leaves, variant.key[2])
            if kind[0] is object
        ]

    def _note_recompiling(self, stale: list[Variant], leaves: list[Any], key: Any) -> None:
        if stale:
            reason = f"`{stale[0].what_changed(leaves)}` keeps changing"
            advice = "Pass it as an array or float argument, or keep it in a Tensor."
        else:
            previous = next(reversed(self._variants), key)
            changed = [i for i, (a, b) in enumerate(zip(previous[2], key[2])) if a != b]
            if not changed or key[2][changed[0]][0] is object and type(leaves[changed[0]]).__weakrefoffset__:
                return
            what = "shape or dtype" if key[2][changed[0]][0] in (np.ndarray, Tensor) else "value"
            reason = f"the {what} of argument {changed[0]} keeps changing"
            advice = "Keep shapes fixed, and pass a changing number as a float or an array."
        self._reasons[reason] += 1
        if self._reasons[reason] == _TOO_MANY:
            name = getattr(self.function, "__name__", "a function")
            warnings.warn(f"jit has compiled {name} {_TOO_MANY} times, as {reason}. {advice}", stacklevel=4)

    def kernels(self) -> str:
        """What the latest call ran, as a readable list."""
        with self._lock:
            latest = max(
                (v for each in self._variants.values() for v in each), key=lambda v: v.used, default=None
            )
        if latest is None:
            return "Nothing has been compiled yet."
        if latest.program is None:
            return "It runs eagerly, because its result needs a graph. Call it under no_grad to compile it."
        return describe(latest.program, latest.slot_names)

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> Any:
        """Code is not pickled: a decorated function is found again by name, and compiled anew."""
        name = getattr(self, "__qualname__", "")
        is_decorated = getattr(self.function, "__globals__", {}).get(name) is self
        return name if is_decorated else (Compiled, (self.function,))


def jit(function: Callable[P, R]) -> Compiled[P, R]:
    """Compile `function`, such as a whole training step, to machine code. The results stay the same.

    It is recorded again whenever shapes, or anything else that it can reach, have changed. What cannot be
    repeated faithfully, such as a branch on a computed value, raises a JitError that says what to write.
    """
    return Compiled(function)


def _kinds(leaves: list[Any], tracking: bool) -> tuple[Any, ...] | None:
    """What a recording may assume of each argument, or None if this call has to be eager."""
    kinds: list[Any] = []
    tensors: dict[int, int] = {}
    for position, leaf in enumerate(leaves):
        kind = type(leaf)
        if (kind is np.ndarray or kind is np.memmap) and leaf.dtype.kind in "biuf":
            kinds.append((np.ndarray, leaf.shape, leaf.dtype))
        elif kind is float or isinstance(leaf, np.floating):
            kinds.append((float, kind))
        elif isinstance(leaf, Tensor):
            if tracking and not leaf.is_leaf:
                return None  # gradients must flow on into the caller's graph
            first = tensors.setdefault(id(leaf), position)
            kinds.append((Tensor, kind, leaf.shape, leaf.dtype, leaf.requires_grad, first))
        elif isinstance(leaf, ATOMS):
            kinds.append((str, kind, leaf))
        elif hasattr(kind, "__array__") or hasattr(kind, "__array_ufunc__"):
            return None  # a DataFrame, say, whose methods mean something else than an ndarray's
        else:
            kinds.append((object, id(leaf)))
    return tuple(kinds)


def _forget(compiled: weakref.ref[Compiled[..., Any]], key: Any, _: object) -> None:
    if (alive := compiled()) is not None:
        alive._variants = {other: variants for other, variants in alive._variants.items() if other != key}
        alive._last = None


def _unlock_all() -> None:
    for compiled in _ALL:
        compiled._lock = threading.RLock()


_ALL: weakref.WeakSet[Compiled[..., Any]] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):  # a thread that held a lock does not exist in the child
    os.register_at_fork(after_in_child=_unlock_all)
