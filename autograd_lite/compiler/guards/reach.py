"""Guards: all that a function can reach besides its arguments, as a flat list of cheap checks.

A recording is only right while these hold. They are Python expressions, so one function can test them all.
"""

import contextlib
import contextvars
import decimal
import dis
import functools
import gc
import io
import logging
import operator
import os
import sys
import types
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ...core.op import Op
from ...core.tensor import Tensor
from ...ops.sparse import Sparse
from ...transforms.batched import Batched
from ..capture.traced import Traced
from .comparing import GENERATORS, decimal_settings, is_atom, state_of
from .contents import explore_object, explore_tensor, watch_for_parameters
from .definitions import explore_class, explore_function, explore_module
from .origins import is_library, is_ours, package_of, parts_of
from .search import Guard, Search

CACHE = type(functools.cache(abs))
_NOTHING_TO_EXPLORE = (
    types.LazyImportType,
    Sparse,
    type(os.environ),
)  # a variable is guarded when it is read


class Guards(Search):
    """Follows closures, globals and containers, and the attributes that reachable code names.

    What shows only while the function runs is added then, through the `note_` methods.
    """

    def __init__(self, function: Any, arguments: dict[int, Any], everything: bool = False) -> None:
        super().__init__(arguments, everything)
        self.iterator: str | None = None  # the path of one, which would give something new on each call
        self.generators: list[tuple[str, Any, str]] = []
        self._misses: dict[Any, int] = {}  # of each of the user's cached functions
        self.missed_a_read = False  # a library has read attributes that no guard covers
        self.explore(function, getattr(function, "__name__", "the function"))
        for x in arguments.values():  # a Tensor is an input, and only its class is part of the program
            self.explore(type(x) if isinstance(x, Tensor) else x, type(x).__name__)
        self._finish()

    @property
    def filled_a_cache(self) -> bool:
        """Whether a cached function holds more than was explored."""
        return any(cached.cache_info().misses != misses for cached, misses in self._misses.items())

    def note_read(self, x: Any, names: Iterable[str] | None) -> None:
        """Code that was not explored may read these attributes of `x`, or any."""
        if unwatched := {name for name in self.attribute_names.get(id(x), ()) if name not in self.mentions}:
            self.missed_a_read |= names is None or not unwatched.isdisjoint(names)

    def note_unseen_code(self) -> None:
        """Code has run that was not explored. A search that leaves nothing out may yet find it."""
        self.missed_a_read = not self.mentions.everything

    def note_names(self, names: Iterable[str]) -> None:
        """Attributes of these names are about to be read."""
        self.mention(set(names), by_user=False)
        self._finish()

    def note_parameter_search(self, layer: Any) -> None:
        if id(layer) in self.reached and self.is_first("parameters", id(layer)):
            watch_for_parameters(self, layer)
            self._finish()

    def note_question(self, path: str, question: Callable[..., Any], *arguments: Any) -> None:
        """The function relies on `question(*arguments)`, which each call can ask again."""
        self._ask(path, question, *arguments)
        self._finish()

    def _ask(self, path: str, question: Callable[..., Any], *arguments: Any) -> None:
        if self.is_first(question, *(repr(x) if is_atom(x) else id(x) for x in arguments)):
            expression = f"{self.spell(question)}({', '.join(map(self.spell, arguments))})"
            self.watch(expression, question(*arguments), path)

    def undo_changes(self, leaves: Any) -> None:
        """Put back the variables, attributes and short lists that a run has changed, if possible."""
        for guard in self.guards:
            if first_failure([guard], self.names, leaves):
                with contextlib.suppress(SyntaxError, TypeError, AttributeError):  # not all are assignable
                    exec(guard.undo, self.names, {"leaves": leaves})

    def line_naming(self, path: str) -> str:
        """The user's line that most likely touches `path`."""
        words = path.replace("[", ".").split(".")[::-1]
        hits = [
            (
                words.index(step.argval),
                not step.opname.startswith("STORE"),
                code.co_filename,
                step.line_number,
            )
            for code in self.codes
            for step in dis.get_instructions(code)
            if step.argval in words and step.line_number
        ]
        return "{2}, line {3}".format(*min(hits)) if hits else "A compiled function"

    def _finish(self) -> None:
        while self.queue:
            x, path = self.queue.popleft()
            if not (is_atom(x) or issubclass(type(x), _NOTHING_TO_EXPLORE) or id(x) in self.reached):
                self.reached[id(x)] = x
                self._explore(x, path)

    def _explore(self, x: Any, path: str) -> None:
        if type(x) is Traced:  # the body of a scan can reach these
            self.add(path, f"{self.spell(x)}.now()[1] is {self.spell(x.now()[1])}")
        elif type(x) is Batched:
            self.watch(f"{self.spell(x)}.value", x.value, path)
        elif isinstance(x, Tensor):
            explore_tensor(self, x, path)
        elif type(x) in (operator.attrgetter, operator.methodcaller) or x is operator.attrgetter:
            self.mention(set(), everything=True)
        elif isinstance(x, types.FunctionType):
            explore_function(self, x, path)
        elif isinstance(x, types.ModuleType):
            explore_module(self, x, path)
        elif isinstance(x, type):
            explore_class(self, x, path, constructed=True)
        elif isinstance(x, GENERATORS):
            self.generators.append((path, x, state_of(x)))
        elif isinstance(x, logging.Logger):
            self._ask(path, logging.Logger.getEffectiveLevel, x)
        elif isinstance(x, io.IOBase) or package_of(type(x)) == "tqdm":
            self.opaque = path if isinstance(x, io.IOBase) and not x.closed and x.readable() else self.opaque
        elif isinstance(x, types.BuiltinFunctionType) and isinstance(x.__self__, types.ModuleType):
            self.mention({x.__name__})  # whatever name it was imported under
        elif x is sys.modules or (isinstance(x, dict) and hasattr(type(x), "tocsr")):
            self.opaque = path  # the one leads to everything, and SciPy's DOK only passes for a dict
        elif isinstance(x, Iterator):
            self.iterator = path
        elif isinstance(x, Op):
            for name in () if x.is_built_in else ("forward", "rules", "joint_rule"):
                self.watch(f"{self.spell(x)}.{name}", getattr(x, name), path)
        elif isinstance(x, weakref.ref):
            self.explore(x(), path)
        elif isinstance(x, contextvars.ContextVar):
            self.watch(f"{self.spell(x)}.get(None)", x.get(None), path)
        elif type(x) is decimal.Decimal:
            self._ask("the decimal context", decimal_settings)
        elif type(x) is CACHE and not (is_library(x.__wrapped__) or is_ours(x.__wrapped__)):
            self._explore_cache(x, path)
        elif (parts := parts_of(x)) is not None:
            self.queue += [(part, path) for part in parts]
        else:
            explore_object(self, x, path)

    def _explore_cache(self, cached: Any, path: str) -> None:
        """Its entries may be cleared or edited. It shows them only to the garbage collector."""
        self._misses[cached], held = cached.cache_info().misses, gc.get_referents(cached)
        self.spell(held)  # so that their ids stay theirs
        now = f"set(map(id, {self.spell(gc.get_referents)}({self.spell(cached)})))"
        self.add(path, f"{now} == {self.spell(set(map(id, held)))}", 100 * len(held))
        for x in held:
            is_index = type(x) is dict and any(type(y).__name__ == "_lru_list_elem" for y in x.values())
            self.explore(None if is_index or isinstance(x, type) or x is vars(cached) else x, path)


def first_failure(guards: list[Guard], names: dict[str, Any], leaves: Any) -> str | None:
    """The path of the first guard that does not hold."""
    for path, test, *_ in guards:
        try:
            if not eval(test, names, {"leaves": leaves}):
                return path
        except LookupError, AttributeError, ValueError:
            return path
    return None
