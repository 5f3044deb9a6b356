"""A search in progress: the guards so far, what is still to be explored, and the names that code mentions.

An attribute matters only if some reachable code names it, so work on it waits until that name turns up.
"""

import sys
import types
from collections import defaultdict, deque
from collections.abc import Callable, Mapping, Set
from typing import Any, NamedTuple

from ...core.tensor import Tensor
from .comparing import HELPERS, is_atom

type _Waiting = defaultdict[str, list[tuple[Callable[..., object], Any]]]  # actions and their arguments


class Guard(NamedTuple):
    path: str  # how the function gets there, such as "model.layers[0].weight"
    test: str
    cycles: float  # roughly what the test costs
    undo: str  # a statement that may make the test hold again


class Mentions:
    """The attribute names that reachable code uses."""

    def __init__(self, everything: bool) -> None:
        self.names: set[str] = set()
        self.by_user: set[str] = set()
        self.everything = everything  # names are computed, as for `getattr`

    def __contains__(self, name: str) -> bool:
        return self.everything or name in self.names

    def may_ask_for(self, name: str) -> bool:
        """Whether it could matter that an attribute of this name exists."""
        return name in self or "hasattr" in self.by_user


class Search:
    def __init__(self, arguments: dict[int, Any], everything: bool) -> None:
        self.guards: list[Guard] = []
        self.names: dict[str, Any] = dict(HELPERS)  # what the tests' variables stand for
        self.mentions = Mentions(everything)
        self.queue: deque[tuple[Any, str]] = deque()
        self.reached: dict[int, Any] = {}
        self.codes: set[types.CodeType] = set()
        self.tensors: dict[Tensor, str] = {}
        self.opaque: str | None = None  # the path of an object whose state is out of sight
        self.attribute_names: dict[int, set[str]] = {}  # of the objects that are watched only in part
        self.may_import = False
        self._lazy: list[tuple[Mapping[str, Any], str]] = []  # names that are not resolved yet
        self._modules = len(sys.modules)
        self._done: set[Any] = set()
        self._waiting: _Waiting = defaultdict(list)
        self._unnamed: _Waiting = defaultdict(list)
        # An argument is spelled as one, not held, so that its cache entry can go when it does.
        self._spelling = {
            id(x): f"leaves[{position}]" for position, x in arguments.items() if not isinstance(x, Tensor)
        }

    def spell(self, x: Any) -> str:
        """A name for `x` in the tests."""
        if id(x) not in self._spelling:
            self._spelling[id(x)] = name = f"_{len(self.names)}"
            self.names[name] = x
        return self._spelling[id(x)]

    def add(self, path: str, test: str, cycles: float = 0, undo: str = "") -> None:
        """`cycles` is what the test costs beyond a look at an attribute."""
        self.guards.append(Guard(path, test, 50 + cycles, undo))

    def explore(self, x: Any, path: str) -> None:
        self.queue.append((x, path))

    def watch(self, expression: str, value: Any, path: str) -> None:
        """Guard that `expression` still gives `value`, and explore that."""
        test = f"{expression} is {self.spell(value)}"
        if isinstance(value, tuple) or (is_atom(value) and not isinstance(value, (bool, type(None)))):
            test = f"({test} or same({expression}, {self.spell(value)}))"
        self.add(path, test, undo=f"{expression} = {self.spell(value)}")
        self.explore(value, path)

    def watch_names(self, expression: str, names: Any, path: str, all_count: bool = True) -> None:
        """Guard that a namespace gains and loses no name. A new one may hide an inherited attribute."""
        before = self.spell(list(names))
        is_as_before = f"[*{expression}] == {before}" if names else f"not {expression}"
        mentions = "None" if all_count else self.spell(self.mentions)
        test = f"({is_as_before} or same_names({expression}, {before}, {mentions}))"
        undo = f"for name in {expression}.keys() - {before}: del {expression}[name]" if all_count else ""
        self.add(path, test, 20 * len(names), undo)

    def is_first(self, *task: Any) -> bool:
        """Whether this task comes up for the first time."""
        is_new = task not in self._done
        self._done.add(task)
        return is_new

    def when_mentioned(self, name: str, action: Callable[..., object], *arguments: Any) -> None:
        """Call `action(self, *arguments)` once some code names `name`."""
        if name in self.mentions:
            action(self, *arguments)
        else:
            self._waiting[name].append((action, arguments))

    def when_user_names(self, name: str, action: Callable[..., object], *arguments: Any) -> None:
        """Like `when_mentioned`, but a `getattr` somewhere is no reason to explore a whole library."""
        if name in self.mentions.by_user:
            action(self, *arguments)
        else:
            self._unnamed[name].append((action, arguments))

    def mention(self, names: Set[str], everything: bool = False, by_user: bool = True) -> None:
        self.mentions.names |= names
        self.mentions.everything |= everything
        if by_user:
            self.mentions.by_user |= names
            self._release(self._unnamed, sorted(names))
        self._release(self._waiting, list(self._waiting) if self.mentions.everything else sorted(names))

    def _release(self, waiting: _Waiting, names: list[str]) -> None:
        for name in names:
            for action, arguments in waiting.pop(name, ()):
                action(self, *arguments)

    def is_lazy(self, namespace: Mapping[str, Any], name: str) -> bool:
        """A name that is still lazy after a run played no part in it, so it needs no guard."""
        if type(namespace.get(name)) is not types.LazyImportType:
            return False
        self.may_import = True
        self._lazy.append((namespace, name))
        return True

    @property
    def missed_an_import(self) -> bool:
        """Whether an import has since given the function more to reach than was explored."""
        resolved = any(type(space.get(name)) is not types.LazyImportType for space, name in self._lazy)
        return resolved or (self.may_import and len(sys.modules) > self._modules)
