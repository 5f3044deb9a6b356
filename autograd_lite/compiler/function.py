"""`jit` itself: find the recording that fits a call, or make one."""

import functools
import os
import sys
import sysconfig
import threading
import types
import warnings
import weakref
from collections import Counter, defaultdict
from collections.abc import Callable
from operator import call
from typing import Any

from ..arrays import tree
from ..core.hooks import HOOKS, PLAIN
from .capture.errors import ERROR_STATE, raises_errors
from .guards.arguments import Key, is_integer, kinds_of
from .patience import LINE, Patience
from .plan import program
from .plan.listing import describe
from .recording import NeedsValues, record
from .variant import EAGER, MISS, Variant

MOST_VARIANTS = 32  # per function; the one least recently used is dropped
_IS_FREE_THREADED = bool(sysconfig.get_config_var("Py_GIL_DISABLED"))
_TOO_MANY = 8  # calls that miss for one reason, before a warning says what it is
_RECENT = 4  # variants that are tried directly, before the arguments are taken apart
_TRY = 15_000  # cycles of Python for trying a program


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
        self._recent: list[Variant] = []  # the latest first
        self._enter: Callable[[Any, Any, bool], Any] = _miss  # the way into the latest
        self._why_eager: str | None = None
        # For each nesting of arguments: the numbers that must be settings, and the ints that have changed.
        self._fixed: defaultdict[Any, set[int]] = defaultdict(set)
        self._changing: defaultdict[Any, set[int]] = defaultdict(set)
        self._patience, self._hits = Patience(), 0
        self._errors = ERROR_STATE.get() if not raises_errors() else None  # a state that was found harmless
        self._reasons: Counter[str] = Counter()
        _ALL.add(self)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        hooks = HOOKS.get()
        if hooks is not PLAIN and not (
            hooks.apply is hooks.pull is hooks.drop is hooks.read is hooks.write is call
        ):
            return self.function(*args, **kwargs)  # whoever is outside needs to see each operation
        tracking = hooks.tracks is None or hooks.tracks()
        if ERROR_STATE.get() is not self._errors:
            if raises_errors():
                self._be_eager(
                    "NumPy is set to raise at floating-point errors, which compiled code does not notice"
                )
                return self.function(*args, **kwargs)
            self._errors = ERROR_STATE.get()
        with self._lock:
            if (result := self._enter(args, kwargs, tracking)) is MISS:
                result = self._dispatch(args, kwargs, tracking)
            elif result is not EAGER:
                self._hits += 1
                return result  # type: ignore[no-any-return]
        return self.function(*args, **kwargs) if result is MISS or result is EAGER else result

    def _dispatch(self, args: Any, kwargs: Any, tracking: bool) -> Any:
        """The result of a call that the latest variant does not fit, or MISS if it has to be eager."""
        if _IS_FREE_THREADED:
            return self._be_eager("compiled code relies on the GIL, and this Python is free-threaded")
        if self._hits and self._last and not self._last.is_reused:
            self._last.is_reused = True
            self._patience.note_reuse()
        self._patience.earn(self._hits)
        self._hits, tried = 0, self._enter
        for variant in self._recent:
            if variant.enter is not tried and (result := variant.enter(args, kwargs, tracking)) is not MISS:
                return self._use(variant, result)
        if not self._patience.looks():
            return MISS
        leaves, structure = tree.flatten((args, kwargs))
        while True:
            kinds = kinds_of(leaves, tracking, self._fixed[structure], self._changing[structure])
            if isinstance(kinds, str):
                return self._be_eager(kinds)
            key = Key(tracking, structure, kinds)
            try:
                if key in self._variants or not self._note_changing_ints(key, leaves):
                    return self._find(key, leaves, (args, kwargs, tracking), tried)
            except NeedsValues as needs:
                self._fixed[structure].update(needs.args)

    def _find(self, key: Key, leaves: list[Any], call: tuple[Any, Any, bool], tried: Any) -> Any:
        variants = self._variants.get(key, [])
        effort, failed = 0.0, None
        for variant in sorted(variants, key=lambda x: -x.used):
            if not variant.fits(leaves):
                continue
            if variant.program is None:
                return self._be_eager(str(variant.why_eager), variant)
            if variant.enter is not tried and (result := variant.enter(*call)) is not MISS:
                return self._use(variant, result)
            failed, cycles = variant, variant.program.plan.cycles
            if (
                not variant.has_branches
                or (effort := effort + cycles + _TRY) > 2 * cycles + LINE * variant.lines + 2 * _TRY
            ):
                break
        self._patience.misses += 1
        if failed is None:
            self._note_miss(variants, leaves, key)
        if not self._patience.allows(key):
            return self._be_eager(
                "its branches keep changing" if failed else "something changes on every call"
            )
        try:
            recording = record(self.function, leaves, key)  # it raises eager's errors, but changes no state
        except BaseException:
            self._patience.refund()
            raise
        if failed is None or failed.has_branches:
            self._remember(variant := Variant(recording, key), leaves)
            if variant.why_eager:
                return self._be_eager(variant.why_eager, variant)
            if (result := variant.enter(*call)) is not MISS:
                return self._use(variant, result, is_first=True)
        return self._be_eager("an input shares memory with a Tensor that is updated, or a check failed")

    def _note_changing_ints(self, key: Key, leaves: list[Any]) -> bool:
        """Whether an earlier call differed only in some ints, which then become inputs."""
        for other in self._variants:
            if other[:2] == key[:2]:
                changed = {i for i, (a, b) in enumerate(zip(other.kinds, key.kinds)) if a != b}
                is_settled = not changed.isdisjoint(
                    self._fixed[key.structure] | self._changing[key.structure]
                )
                if not is_settled and all(is_integer(leaves[i]) for i in changed):
                    self._changing[key.structure] |= changed
                    return True
        return False

    def _use(self, variant: Variant, result: Any, is_first: bool = False) -> Any:
        self._calls += 1
        self._hits = int(not is_first)
        variant.used, self._last, self._enter, self._why_eager = self._calls, variant, variant.enter, None
        if not variant.has_branches and variant not in self._recent:
            self._recent = [variant, *self._recent[: _RECENT - 1]]
        return result

    def _be_eager(self, why: str, variant: Variant | None = None) -> Any:
        self._why_eager, self._enter = why, variant.enter if variant else _miss
        return MISS

    def _drop(self, key: Key, variant: Variant | None = None) -> None:
        """Forget one variant, or all with this key. Nothing is changed in place, as a loop may be running."""
        kept = [each for each in self._variants.get(key, ()) if variant not in (None, each)]
        self._variants = {k: v for k, v in (self._variants | {key: kept}).items() if v}
        self._recent = [each for each in self._recent if each.key != key]
        self._enter = _miss
        if self._last is not None and self._last.key == key:
            self._last = None

    def _remember(self, variant: Variant, leaves: list[Any]) -> None:
        everyone = [*variants for variants in self._variants.values()]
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

    def _note_miss(self, stale: list[Variant], leaves: list[Any], key: Key) -> None:
        if stale:
            reason = f"`{stale[0].what_changed(leaves)}` keeps changing"
            advice = "Pass it as an array or float argument, or keep it in a Tensor."
        else:
            previous = next(reversed(self._variants), key)
            changed = [i for i, (a, b) in enumerate(zip(previous.kinds, key.kinds)) if a != b]
            role = key.kinds[changed[0]].role if changed else None
            if role is None or (role == "object" and self._patience.misses < _TOO_MANY * 2):
                return  # each new model or optimiser needs a recording of its own
            what = "shape or dtype" if role in ("array", "tensor") else "value"
            reason = f"the {what} of argument {changed[0]} keeps changing"
            advice = "Keep shapes fixed, and pass a changing number as a float or an array."
        self._reasons[reason] += 1
        if self._reasons[reason] == _TOO_MANY:
            name = getattr(self.function, "__name__", "a function")
            warnings.warn(f"jit has compiled {name} again and again, as {reason}. {advice}", stacklevel=5)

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
    repeated faithfully runs eagerly, or raises a JitError that says what to write.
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
