"""Guards: all that a function can reach besides its arguments, as a flat list of cheap checks.

A recording is only right while these hold. They are Python expressions, so one function can test them all.
"""

from __future__ import annotations

import dis
import functools
import io
import keyword
import operator
import random
import sys
import types
import weakref
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping, MutableSequence, Set
from typing import Any, NamedTuple

import numpy as np

from ..op import Op, Operand
from ..tensor import Tensor

ATOMS = (type(None), bool, int, float, complex, str, bytes, np.number, np.bool_, np.dtype, range, type(...))
_LIBRARIES = sys.stdlib_module_names | {"numpy", "scipy", "pandas", "sklearn", "matplotlib", "tqdm", "pytest"}
_LAYERS = "autograd_lite.nn"
_LOOKS_UP_ANYTHING = {"getattr", "vars", "__dict__", "attrgetter", "asdict", "astuple", "globals", "eval"}
# Libraries are taken to stay as they are, but these lead on to generators, clocks and our layers.
_LEAD_ON = ("numpy", "numpy.random", "random", "time", "os", "autograd_lite", _LAYERS)
_NEVER_REPEATS = {"time", "time_ns", "perf_counter", "perf_counter_ns", "monotonic", "urandom", "input"}
_NOT_RUN_BY_CALLS = {"__init__", "__repr__", "__str__", "__getstate__", "__setstate__", "__post_init__"}


class Guard(NamedTuple):
    path: str  # how the function gets there, such as "model.layers[0].weight"
    test: str


class Guards:
    """Follows closures, globals and containers, and the attributes that reachable code names."""

    def __init__(self, function: Any, arguments: dict[int, Any]) -> None:
        self.guards: list[Guard] = []
        self.names: dict[str, Any] = dict(_HELPERS)  # what the tests' variables stand for
        self.tensors: dict[Tensor, str] = {}
        self.unrepeatable: str | None = None  # the path of an iterator or a clock
        self.generators: list[tuple[str, Any, str]] = []
        self.reached: dict[int, Any] = {}
        self._done: set[Any] = set()
        self._codes: list[types.CodeType] = []
        self._mentioned: set[str] = set()
        self._everything = False
        self._waiting: defaultdict[str, list[Callable[[], None]]] = defaultdict(list)
        self._unnamed: defaultdict[str, list[tuple[Any, str]]] = defaultdict(list)
        # An argument is spelled as one, not held, so that its cache entry can go when it does.
        self._spelling = {id(x): f"leaves[{position}]" for position, x in arguments.items()}
        self._queue = deque([(function, getattr(function, "__name__", "the function"))])
        self._queue += [(x, type(x).__name__) for x in arguments.values()]
        while self._queue:
            x, path = self._queue.popleft()
            if not isinstance(x, ATOMS) and id(x) not in self.reached:
                self.reached[id(x)] = x
                self._explore(x, path)
        self._waiting.clear()

    def spell(self, x: Any) -> str:
        """A name for `x` in the tests."""
        if id(x) not in self._spelling:
            self._spelling[id(x)] = name = f"_{len(self.names)}"
            self.names[name] = x
        return self._spelling[id(x)]

    def add(self, path: str, test: str) -> None:
        self.guards.append(Guard(path, test))

    def line_naming(self, path: str) -> str:
        """The user's line that most likely touches `path`."""
        words = path.replace("[", ".").split(".")[::-1]
        hits = [
            (
                words.index(step.argval),
                not step.opname.startswith("STORE"),
                code.co_filename,
                step.positions.lineno,
            )
            for code in self._codes
            for step in dis.get_instructions(code)
            if step.argval in words and step.positions and step.positions.lineno
        ]
        return "{2}, line {3}".format(*min(hits)) if hits else "A compiled function"

    def _watch(self, expression: str, value: Any, path: str) -> None:
        test = f"{expression} is {self.spell(value)}"
        if isinstance(value, (*ATOMS, tuple)) and not isinstance(value, (bool, type(None))):
            test = f"({test} or same({expression}, {self.spell(value)}))"
        self.add(path, test)
        self._queue.append((value, path))

    def _when_mentioned(self, name: str, action: Callable[..., None], *arguments: Any) -> None:
        if name in self._mentioned or self._everything:
            action(*arguments)
        else:
            self._waiting[name].append(functools.partial(action, *arguments))

    def _when_named(self, name: str, entry: tuple[Any, str]) -> None:
        """Like `_when_mentioned`, but a `getattr` somewhere is no reason to explore a whole library."""
        (self._queue if name in self._mentioned else self._unnamed[name]).append(entry)

    def _mention(self, names: Set[str], everything: bool) -> None:
        self._mentioned |= names
        self._everything |= everything
        self._queue += [entry for name in sorted(names) for entry in self._unnamed.pop(name, ())]
        for name in list(self._waiting) if self._everything else sorted(names):
            for action in self._waiting.pop(name, ()):
                action()

    def _explore(self, x: Any, path: str) -> None:
        if isinstance(x, Tensor):
            self.tensors[x] = path
        elif isinstance(x, types.FunctionType):
            self._function(x, path)
        elif isinstance(x, types.ModuleType):
            self._module(x, path)
        elif isinstance(x, type):
            self._class(x, path, constructed=True)
        elif isinstance(
            x, (np.random.Generator, np.random.RandomState, np.random.BitGenerator, random.Random)
        ):
            self.generators.append((path, x, state_of(x)))
        elif isinstance(x, types.BuiltinFunctionType) and isinstance(x.__self__, types.ModuleType):
            self.unrepeatable = path if x.__name__ in _NEVER_REPEATS else self.unrepeatable
        elif isinstance(x, Iterator):
            self.unrepeatable = self.unrepeatable if isinstance(x, io.IOBase) else path
        elif hasattr(type(x), "__array__"):
            self._array(x, path)
        elif isinstance(x, Op):
            self._queue += [(part, path) for part in (x.forward, *x.rules) if not _is_ours(part)]
        elif isinstance(x, weakref.ref):
            self._queue.append((x(), path))
        elif (parts := _parts(x)) is not None:
            self._queue += [(part, path) for part in parts]
        else:
            self._container(x, path)
            self._object(x, path)

    def _function(self, function: types.FunctionType, path: str) -> None:
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
            if name == "__class__" or cell == _EMPTY_CELL:
                continue
            if _is_ours(function):
                self._queue.append((cell.cell_contents, name))
            else:
                self._watch(f"{self.spell(cell)}.cell_contents", cell.cell_contents, name)
        if _is_library(function):
            return
        codes = _nested(function.__code__)
        names = {name for code in codes for name in code.co_names}
        if _is_ours(function):  # it does not change, but it may name attributes that do
            if function.__module__.startswith(_LAYERS):
                self._queue += [(x, name) for name in names if callable(x := function.__globals__.get(name))]
                self._mention(names, False)
            return
        self._codes += codes
        self._queue += [(function.__defaults__, path), (function.__kwdefaults__, path)]
        self._attributes(function, path, True)
        for step in (step for code in codes for step in dis.get_instructions(code)):
            name = step.argval
            if step.opname == "IMPORT_NAME":
                self._queue.append((sys.modules.get(name), name))
            elif step.opname in ("LOAD_GLOBAL", "STORE_GLOBAL"):
                self._global(function.__globals__, name, name)
        if "globals" in names:
            self._queue.append((function.__globals__, "globals()"))
        self._mention(names, not names.isdisjoint(_LOOKS_UP_ANYTHING))

    def _global(self, namespace: dict[str, Any], name: str, path: str) -> None:
        if (id(namespace), name) not in self._done:
            self._done.add((id(namespace), name))
            if name in namespace:
                self._watch(f"{self.spell(namespace)}[{name!r}]", namespace[name], path)
            else:
                self.add(path, f"{name!r} not in {self.spell(namespace)}")

    def _module(self, module: types.ModuleType, path: str) -> None:
        for name, value in list(vars(module).items()):
            if not (_is_library(module) or _is_ours(module)):
                if not name.startswith("__"):
                    self._when_mentioned(name, self._global, vars(module), name, f"{path}.{name}")
            elif module.__name__ in _LEAD_ON:
                self._when_named(name, (value, f"{path}.{name}"))

    def _class(self, kind: type, path: str, constructed: bool) -> None:
        for base in kind.__mro__:
            if _is_library(base) or issubclass(base, (Operand, Op)) or (base, constructed) in self._done:
                continue
            self._done.add((base, constructed))
            for name, value in list(vars(base).items()):
                if not name.startswith("__"):
                    self._when_mentioned(name, self._member, base, name, value, f"{path}.{name}")
                elif callable(value) and (constructed or name not in _NOT_RUN_BY_CALLS):
                    self._member(base, name, value, f"{path}.{name}")

    def _member(self, kind: type, name: str, value: Any, path: str) -> None:
        if _is_ours(kind):
            self._queue.append((value, path))
        elif not name.startswith("_abc"):
            self._watch(f"{self.spell(vars(kind))}[{name!r}]", value, path)

    def _array(self, x: Any, path: str) -> None:
        array = np.asarray(x)
        if array.dtype.hasobject:
            items = tuple(array.flat)
            self.add(path, f"all_same(asarray({self.spell(x)}).ravel(), {self.spell(items)})")
            self._queue.append((items, path))
        else:
            snapshot = (array.shape, array.dtype, bytearray(_bytes_of(array)))
            self.add(path, f"unchanged({self.spell(x)}, {self.spell(snapshot)})")

    def _container(self, x: Any, path: str) -> None:
        if isinstance(x, Mapping):
            items = list(x.items())
            self.add(path, f"list({self.spell(x)}) == {self.spell([key for key, _ in items])}")
            self._queue += [(key, path) for key, _ in items]
        elif isinstance(x, (tuple, frozenset, MutableSequence, Set)):
            items = list(enumerate(x))
        else:
            return
        if isinstance(x, (tuple, frozenset)):
            pass
        elif len(items) <= 32 and type(x) in (list, dict):
            if type(x) is list:
                self.add(path, f"len({self.spell(x)}) == {len(items)}")
            for key, value in items:
                self._watch(f"{self.spell(x)}[{self.spell(key)}]", value, f"{path}[{key!r}]")
            return
        else:
            values = self.spell(x) + (".values()" if isinstance(x, Mapping) else "")
            self.add(path, f"all_same({values}, {self.spell([value for _, value in items])})")
        self._queue += [(value, f"{path}[{key!r}]") for key, value in items if not isinstance(value, ATOMS)]

    def _object(self, x: Any, path: str) -> None:
        self._class(type(x), path, constructed=False)
        self._attributes(x, path, _is_library(type(x)))

    def _attributes(self, x: Any, path: str, all_count: bool) -> None:
        attributes = dict(getattr(x, "__dict__", ()))
        if hasattr(x, "__dict__") and not isinstance(x, types.FunctionType):
            self.add(path, f"len({self.spell(x)}.__dict__) == {len(attributes)}")
        for base in type(x).__mro__:
            for name, member in vars(base).items() if "__slots__" in vars(base) else ():
                if isinstance(member, types.MemberDescriptorType) and hasattr(x, name):
                    attributes[name] = getattr(x, name)
        finds_parameters = any(map(_is_ours, type(x).__mro__))  # a Module looks through all of its attributes
        for name, value in attributes.items():
            plain = name.isidentifier() and not keyword.iskeyword(name) and getattr(x, name, None) is value
            expression = f"{self.spell(x)}.{name}" if plain else f"{self.spell(x)}.__dict__[{name!r}]"
            if all_count or (finds_parameters and not _is_plain_data(value)):
                self._watch(expression, value, f"{path}.{name}")
            else:
                self._when_mentioned(name, self._watch, expression, value, f"{path}.{name}")


_EMPTY_CELL = types.CellType()


def _parts(x: Any) -> tuple[Any, ...] | None:
    """What is inside a wrapper that cannot itself change."""
    if isinstance(x, (types.MethodType, types.BuiltinMethodType, types.MethodWrapperType)):
        return x.__self__, getattr(x, "__func__", None)
    if isinstance(x, functools.partial):
        return x.func, x.args, x.keywords
    if isinstance(x, property):
        return x.fget, x.fset
    if isinstance(x, (staticmethod, classmethod)):
        return (x.__func__,)
    if type(x).__module__ == f"{__package__}.function":
        return (x.function,)
    if isinstance(x, np.ufunc) or _is_library(type(x)) and callable(x) and _is_library(x):
        return ()
    return None


def _package(x: Any) -> str:
    if isinstance(x, types.FunctionType):
        name = x.__globals__.get("__name__")  # not `__module__`, which functools.wraps rewrites
    else:
        name = x.__name__ if isinstance(x, types.ModuleType) else getattr(x, "__module__", None)
    return str(name).partition(".")[0]


def _is_library(x: Any) -> bool:
    return _package(x) in _LIBRARIES


def _is_ours(x: Any) -> bool:
    return _package(x) == "autograd_lite"


def _is_plain_data(x: Any) -> bool:
    if isinstance(x, (list, tuple, dict)):
        return all(isinstance(item, ATOMS) for item in (x.values() if isinstance(x, dict) else x))
    return isinstance(x, (*ATOMS, np.ndarray))


def _nested(code: types.CodeType) -> list[types.CodeType]:
    return [code] + [
        c for inner in code.co_consts if isinstance(inner, types.CodeType) for c in _nested(inner)
    ]


def state_of(generator: Any) -> str:
    if isinstance(generator, random.Random):
        return "" if isinstance(generator, random.SystemRandom) else repr(generator.getstate())
    if isinstance(generator, np.random.RandomState):
        return repr(generator.get_state(legacy=False))
    return repr(getattr(generator, "bit_generator", generator).state)


def same(a: Any, b: Any) -> bool:
    """Whether two objects are one, or equal numbers or text. 1 and 1.0 differ, as do 0.0 and -0.0."""
    if a is b or type(a) is not type(b):
        return a is b
    return all_same(a, b) if isinstance(a, tuple) else isinstance(a, ATOMS) and repr(a) == repr(b)


def all_same(items: Any, before: Any) -> bool:
    return len(items) == len(before) and (
        all(map(operator.is_, items, before)) or all(map(same, items, before))
    )


def _bytes_of(array: Any) -> Any:
    return np.ascontiguousarray(array.T if array.flags.f_contiguous else array).view(np.uint8).data


def unchanged(x: Any, snapshot: tuple[Any, Any, bytearray]) -> bool:
    array = np.asarray(x)
    return (array.shape, array.dtype) == snapshot[:2] and snapshot[2] == _bytes_of(array)


_HELPERS = {"same": same, "all_same": all_same, "unchanged": unchanged, "asarray": np.asarray}
