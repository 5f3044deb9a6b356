"""`jit` itself: find the recording that fits a call, or make one."""

import functools
import os
import sys
import sysconfig
import threading
import types
import warnings
import weakref
from collections import Counter
from collections.abc import Callable
from operator import call
from typing import Any

from ..arrays import tree
from ..core.hooks import HOOKS, PLAIN
from .guards.arguments import Key, kinds_of
from .plan import program
from .plan.listing import describe
from .recording import NeedsFloats, record
from .variant import MISS, Variant

MOST_VARIANTS = 32  # per function; the one least recently used is dropped
_IS_FREE_THREADED = bool(sysconfig.get_config_var("Py_GIL_DISABLED"))
_TOO_MANY = 8  # recompilations for one reason, before a warning says what it is
_RECENT = 4  # variants that are tried directly, before the arguments are taken apart
_LONGEST_REST = 256  # eager calls between two tries, while no recording is ever used twice


class Compiled[**P, R]:
    """A function under `jit`."""

    def __init__(self, function: Callable[P, R]) -> None:
        if not callable(function):
            raise TypeError(
                f"jit needs a function, not {type(function).__name__}. Write al.jit(f), not al.jit(f(x))."
            )
        functools.update_wrapper(self, function, updated=())
        self.function = function
        self._variants: dict[Key, list[Variant]] = {}
        self._lock = threading.RLock()  # a program has one working memory, so calls take turns
        self._calls = 0
        self._last: Variant | None = None
        self._recent: list[Variant] = []  # confirmed ones, the latest first
        self._enter: Callable[[Any, Any, bool], Any] = _miss  # the way into the latest
        self._why_eager: str | None = None
        self._fixed: dict[Any, set[int]] = {}  # for each nesting of arguments, the floats that are settings
        self._wasted = self._rest = 0  # recordings since one was used again, and eager calls still to make
        self._reasons: Counter[str] = Counter()
        _ALL.add(self)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        hooks = HOOKS.get()
        if hooks is not PLAIN and not (
            hooks.apply is hooks.pull is hooks.drop is hooks.read is hooks.write is call
        ):
            return self.function(*args, **kwargs)  # whoever is outside needs to see each operation
        tracking = hooks.tracks is None or hooks.tracks()
        with self._lock:
            result = self._enter(args, kwargs, tracking)
            if result is MISS:
                result = self._dispatch(args, kwargs, tracking)
        return self.function(*args, **kwargs) if result is MISS else result

    def _dispatch(self, args: Any, kwargs: Any, tracking: bool) -> Any:
        """The result of a call that the latest variant does not fit, or MISS if it has to be eager."""
        if _IS_FREE_THREADED:
            return self._be_eager("compiled code relies on the GIL, and this Python is free-threaded")
        for variant in self._recent:
            result = MISS if variant.enter is self._enter else variant.enter(args, kwargs, tracking)
            if result is not MISS:
                self._use(variant)
                return result
        leaves, structure = tree.flatten((args, kwargs))
        while True:
            kinds = kinds_of(leaves, tracking, self._fixed.get(structure, ()))
            if isinstance(kinds, str):
                return self._be_eager(kinds)
            try:
                found = self._find(leaves, Key(tracking, structure, kinds))
                break
            except NeedsFloats as needs:
                self._fixed.setdefault(structure, set()).update(needs.args)
        if found is None:
            return self._be_eager("something changes on every call")
        self._use(found)
        if found.why_eager:
            return self._be_eager(found.why_eager)
        if (result := found.enter(args, kwargs, tracking)) is MISS:
            record(self.function, leaves, found.key)  # raises eager's error, but changes no state
            return self._be_eager("an input shares memory with a Tensor that is updated, or a check failed")
        return result

    def _find(self, leaves: list[Any], key: Key) -> Variant | None:
        variants = self._variants.get(key, [])
        for variant in variants:
            if variant.fits(leaves):
                if variant.program is not None and not variant.confirmed:
                    variant.confirm(record(self.function, leaves, key))
                    self._wasted = self._rest = 0
                return variant
        if self._rest:  # compiling for a single call is far slower than not compiling
            self._rest -= 1
            return None
        variant = Variant(record(self.function, leaves, key), key)
        self._note_recompiling(variants, leaves, key)
        self._remember(variant, leaves)
        self._wasted += 1
        if self._wasted > _TOO_MANY:
            self._rest = min(2 ** (self._wasted - _TOO_MANY), _LONGEST_REST)
        return variant

    def _use(self, variant: Variant) -> None:
        self._calls += 1
        variant.used, self._last, self._why_eager = self._calls, variant, None
        self._enter = variant.enter if variant.confirmed else _miss
        if variant.confirmed and variant not in self._recent:
            self._recent = [variant, *self._recent[: _RECENT - 1]]

    def _be_eager(self, why: str) -> Any:
        self._why_eager, self._enter = why, _miss
        return MISS

    def _drop(self, key: Key, variant: Variant | None = None) -> None:
        """Forget one variant, or all with this key. Nothing is changed in place, as a loop may be running."""
        kept = [each for each in self._variants.get(key, ()) if variant not in (None, each)]
        self._variants = {k: v for k, v in (self._variants | {key: kept}).items() if v}
        self._recent = [each for each in self._recent if each.key != key]
        if self._last is not None and self._last.key == key:
            self._last, self._enter = None, _miss

    def _remember(self, variant: Variant, leaves: list[Any]) -> None:
        everyone = [each for variants in self._variants.values() for each in variants]
        if len(everyone) >= MOST_VARIANTS:
            oldest = min(everyone, key=lambda each: each.used)
            self._drop(oldest.key, oldest)
        self._variants[variant.key] = [variant, *self._variants.get(variant.key, [])]
        forget = functools.partial(_forget, weakref.ref(self), variant.key)
        # An object is known by its id, so it must be kept alive unless we hear of its end.
        variant.watched = [
            weakref.ref(leaf, forget) if type(leaf).__weakrefoffset__ else leaf
            for leaf, kind in zip(leaves, variant.key.kinds)
            if kind.role == "object"
        ]

    def _note_recompiling(self, stale: list[Variant], leaves: list[Any], key: Key) -> None:
        if stale:
            reason = f"`{stale[0].what_changed(leaves)}` keeps changing"
            advice = "Pass it as an array or float argument, or keep it in a Tensor."
        else:
            previous = next(reversed(self._variants), key)
            changed = [i for i, (a, b) in enumerate(zip(previous.kinds, key.kinds)) if a != b]
            role = key.kinds[changed[0]].role if changed else None
            if role is None or (role == "object" and self._wasted < _TOO_MANY * 2):
                return  # each new model or optimiser needs a recording of its own
            what = "shape or dtype" if role in ("array", "tensor") else "value"
            reason = f"the {what} of argument {changed[0]} keeps changing"
            advice = "Keep shapes fixed, and pass a changing number as a float or an array."
        self._reasons[reason] += 1
        if self._reasons[reason] == _TOO_MANY:
            name = getattr(self.function, "__name__", "a function")
            warnings.warn(f"jit has compiled {name} {_TOO_MANY} times, as {reason}. {advice}", stacklevel=5)

    def kernels(self) -> str:
        """What the latest call ran, as a readable list."""
        with self._lock:
            latest, why_eager = self._last, self._why_eager
        if why_eager:
            return f"It runs eagerly, because {why_eager}."
        if latest is None or latest.program is None:
            return "Nothing has been compiled yet."
        return describe(latest.program, latest.slot_names)

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> Any:
        """Code is not pickled: a decorated function is found again by name, and compiled anew."""
        name = getattr(self, "__qualname__", "")
        found: Any = sys.modules.get(self.__module__)
        for part in name.split("."):
            found = getattr(found, part, None)
        return name if found is self else (Compiled, (self.function,))


def jit[**P, R](function: Callable[P, R]) -> Compiled[P, R]:
    """Compile `function`, such as a whole training step, to machine code. The results stay the same.

    It is recorded again whenever shapes, or anything else that it can reach, have changed. What cannot be
    repeated faithfully, such as a branch on a computed value, raises a JitError that says what to write.
    """
    return Compiled(function)


def _miss(args: Any, kwargs: Any, tracking: bool) -> Any:
    return MISS


def _forget(compiled: weakref.ref[Compiled[..., Any]], key: Key, _: object) -> None:
    if (alive := compiled()) is not None:
        alive._drop(key)


def _unlock_all() -> None:
    program._compiling = threading.Lock()
    for compiled in _ALL:
        compiled._lock = threading.RLock()


_ALL: weakref.WeakSet[Compiled[..., Any]] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):  # a thread that held a lock does not exist in the child
    os.register_at_fork(after_in_child=_unlock_all)
