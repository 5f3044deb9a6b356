"""Guards: all that a function can reach besides its arguments, as a flat list of cheap checks.

A recording is only right while these hold. They are Python expressions, so one function can test them all.
"""

import contextvars
import copy
import dis
import functools
import inspect
import io
import keyword
import logging
import operator
import random
import re
import sys
import types
import weakref
from collections import defaultdict, deque
from collections.abc import Buffer, Callable, Iterable, Iterator, Mapping, MutableSequence, Set, ValuesView
from typing import Any, NamedTuple

import numpy as np

from ...core.op import Op, Operand
from ...core.tensor import Tensor
from ...ops.sparse import Sparse
from ...transforms.batched import Batched
from ..capture.traced import JitError, Traced
from .arguments import own_attributes
from .comparing import ATOMS, all_same, same, snapshot_of, state_of, unchanged
from .origins import holds_parameters, is_library, is_ours, native_class, nested_code, package_of, parts_of

_LAYERS = "autograd_lite.nn"
_LOOKS_UP_ANYTHING = {"getattr", "vars", "__dict__", "attrgetter", "globals", "__getattribute__"}
_NAMES_IN_TEXT = {"hasattr", "format", "format_map", "vformat"}
_READS_IN_C = ("__getitem__", "__iter__", "__len__", "__contains__", "__bool__", "__float__", "__index__")
# Libraries are taken to stay as they are, but these lead on to generators, the environment and our layers.
_LEAD_ON = ("numpy", "numpy.random", "random", "os", "autograd_lite", "autograd_lite.numpy", _LAYERS)
_NAMESPACES = ("SimpleNamespace", "Namespace")  # library classes that only hold what the user put in
_CONTAINERS = (Mapping, tuple, frozenset, MutableSequence, Set, ValuesView)
_MOST_FUNCTIONS = 2000
_NOT_RUN_BY_CALLS = {"__init__", "__repr__", "__str__", "__getstate__", "__setstate__", "__post_init__"}
# What Python itself adds to a class when somebody reads its annotations or copies an instance.
_BOOKKEEPING = {
    "__annotate__",
    "__annotate_func__",
    "__annotations__",
    "__annotations_cache__",
    "__slotnames__",
}


class Guard(NamedTuple):
    path: str  # how the function gets there, such as "model.layers[0].weight"
    test: str


class Guards:
    """Follows closures, globals and containers, and the attributes that reachable code names."""

    def __init__(self, function: Any, arguments: dict[int, Any], everything: bool = False) -> None:
        self.guards: list[Guard] = []
        self.names: dict[str, Any] = dict(_HELPERS)  # what the tests' variables stand for
        self.tensors: dict[Tensor, str] = {}
        self.iterator: str | None = None  # the path of one, which would give something new on each call
        self.opaque: str | None = None  # the path of an object whose state lies in C, out of sight
        self.missed_a_read = False  # a library has read attributes that no guard covers
        self.may_import = False
        self._lazy: list[tuple[Mapping[str, Any], str]] = []  # names that are not resolved yet
        self._modules = len(sys.modules)
        self.generators: list[tuple[str, Any, str]] = []
        self.reached: dict[int, Any] = {}
        self._done: set[Any] = set()
        self.codes: set[types.CodeType] = set()
        self.mentioned: set[str] = set()
        self._everything = everything
        self._attribute_names: dict[int, set[str]] = {}  # of the objects that are watched only in part
        self._waiting: defaultdict[str, list[Callable[[], object]]] = defaultdict(list)
        self._unnamed: defaultdict[str, list[tuple[Any, str]]] = defaultdict(list)
        # An argument is spelled as one, not held, so that its cache entry can go when it does.
        self._spelling = {
            id(x): f"leaves[{position}]" for position, x in arguments.items() if not isinstance(x, Tensor)
        }
        self._queue = deque([(function, getattr(function, "__name__", "the function"))])
        for x in arguments.values():  # a Tensor is an input, and only its class is part of the program
            self._queue.append((type(x) if isinstance(x, Tensor) else x, type(x).__name__))
        while self._queue:
            x, path = self._queue.popleft()
            if not issubclass(type(x), (*ATOMS, types.LazyImportType, Sparse)) and id(x) not in self.reached:
                self.reached[id(x)] = x
                self._explore(x, path)
        self._waiting.clear()

    @property
    def missed_an_import(self) -> bool:
        """Whether an import has since given the function more to reach than was explored."""
        resolved = any(type(space.get(name)) is not types.LazyImportType for space, name in self._lazy)
        return resolved or (self.may_import and len(sys.modules) > self._modules)

    def note_read(self, x: Any, names: Iterable[str] | None) -> None:
        """Code that was not explored may read these attributes of `x`, or any."""
        if not self._everything and (unwatched := self._attribute_names.get(id(x), set()) - self.mentioned):
            self.missed_a_read |= names is None or not unwatched.isdisjoint(names)

    def note_unseen_code(self) -> None:
        """Code has run that was not explored. A search that leaves nothing out may yet find it."""
        self.missed_a_read = not self._everything

    def _is_lazy(self, namespace: Mapping[str, Any], name: str) -> bool:
        """A name that is still lazy after a run played no part in it, so it needs no guard."""
        if type(namespace.get(name)) is not types.LazyImportType:
            return False
        self.may_import = True
        self._lazy.append((namespace, name))
        return True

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
            for code in self.codes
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

    def _when_mentioned(self, name: str, action: Callable[..., object], *arguments: Any) -> None:
        if name in self.mentioned or self._everything:
            action(*arguments)
        else:
            self._waiting[name].append(functools.partial(action, *arguments))

    def _when_named(self, name: str, entry: tuple[Any, str]) -> None:
        """Like `_when_mentioned`, but a `getattr` somewhere is no reason to explore a whole library."""
        (self._queue if name in self.mentioned else self._unnamed[name]).append(entry)

    def _mention(self, names: Set[str], everything: bool) -> None:
        self.mentioned |= names
        self._everything |= everything
        self._queue += [entry for name in sorted(names) for entry in self._unnamed.pop(name, ())]
        for name in list(self._waiting) if self._everything else sorted(names):
            for action in self._waiting.pop(name, ()):
                action()

    def _explore(self, x: Any, path: str) -> None:
        if type(x) is Traced:  # the body of a scan can reach these
            self.add(path, f"{self.spell(x)}.now()[1] is {self.spell(x.now()[1])}")
        elif type(x) is Batched:
            self._watch(f"{self.spell(x)}.value", x.value, path)
        elif isinstance(x, Tensor):
            self.tensors[x] = path
            self._queue.append((x._link and x._link.root, path))
            self._class(type(x), path, constructed=False)
            self._attribute_names[id(x)] = set(own_attributes(x))
            for name in own_attributes(x):  # such as a Parameter's own `decay`
                self._when_mentioned(
                    name, self._watch, f"{self.spell(x)}.{name}", vars(x)[name], f"{path}.{name}"
                )
        elif type(x) in (operator.attrgetter, operator.methodcaller) or x is operator.attrgetter:
            self._mention(set(), everything=True)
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
        elif isinstance(x, logging.Logger):
            self.add(path, f"{self.spell(x)}.getEffectiveLevel() == {x.getEffectiveLevel()}")
        elif isinstance(x, io.IOBase) or package_of(type(x)) == "tqdm":
            self.opaque = path if isinstance(x, io.IOBase) and not x.closed and x.readable() else self.opaque
        elif isinstance(x, types.BuiltinFunctionType) and isinstance(x.__self__, types.ModuleType):
            self._mention({x.__name__}, False)  # whatever name it was imported under
        elif isinstance(x, dict) and hasattr(type(x), "tocsr"):  # SciPy's DOK, which only passes for a dict
            self.opaque = path
        elif isinstance(x, Iterator):
            self.iterator = path
        elif hasattr(type(x), "__array__"):
            self._array(x, path)
        elif isinstance(x, Op):
            for name in () if x.is_built_in else ("forward", "rules", "joint_rule"):
                self._watch(f"{self.spell(x)}.{name}", getattr(x, name), path)
        elif isinstance(x, weakref.ref):
            self._queue.append((x(), path))
        elif isinstance(x, contextvars.ContextVar):
            self._watch(f"{self.spell(x)}.get(None)", x.get(None), path)
        elif (parts := parts_of(x)) is not None:
            self._queue += [(part, path) for part in parts]
        else:
            self._container(x, path)
            self._object(x, path)

    def _function(self, function: types.FunctionType, path: str) -> None:
        if is_library(function) and hasattr(function, "registry"):  # functools.singledispatch, with its cache
            return self._watch(f"{self.spell(function)}.registry", function.registry, path)
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
            if name == "__class__" or cell == _EMPTY_CELL:
                continue
            if is_ours(function):
                self._queue.append((cell.cell_contents, name))
            else:
                self._watch(f"{self.spell(cell)}.cell_contents", cell.cell_contents, name)
        if is_library(function):
            return
        codes = nested_code(function.__code__)
        names = {name for code in codes for name in code.co_names}
        if is_ours(function):  # it does not change, but it may name attributes that do
            if str(function.__module__).startswith(_LAYERS):
                space = function.__globals__
                loaded = [name for name in names if not self._is_lazy(space, name)]
                self._queue += [(x, name) for name in loaded if callable(x := space.get(name))]
                self._mention(names, False)
            return
        self.codes.update(codes)
        if len(self.codes) > _MOST_FUNCTIONS:
            raise JitError(
                f"The function can reach over {_MOST_FUNCTIONS:,} others, such as `{path}`: too many to "
                "check on each call. Pass it just the values that it needs, not globals() or a framework."
            )
        self.add(path, f"{self.spell(function)}.__code__ is {self.spell(function.__code__)}")  # autoreload
        for name in ("__defaults__", "__kwdefaults__"):
            if defaults := getattr(function, name):
                self._watch(f"{self.spell(function)}.{name}", defaults, f"{path}.{name}")
        self._attributes(function, path, True)
        for step in (step for code in codes for step in dis.get_instructions(code)):
            name = step.argval
            if step.opname == "IMPORT_NAME":
                self.may_import = True
                package = str(function.__globals__.get("__package__") or "").split(".")
                for level in range(len(package) + 1):  # the name may be relative
                    full = ".".join(filter(None, [*package[:level], name]))
                    self._queue.append((sys.modules.get(full), full))
            elif step.opname in ("LOAD_GLOBAL", "STORE_GLOBAL", "LOAD_NAME"):
                self._global(function.__globals__, name, name)
        if "globals" in names:
            self._queue.append((function.__globals__, "globals()"))
        for code in codes:  # text names attributes too, as in "{0.rate}".format(x) or `case Config(rate=r)`
            texts = code.co_consts[bool(code.co_flags & inspect.CO_HAS_DOCSTRING) :]
            if not names.isdisjoint(_NAMES_IN_TEXT) or dis.opmap["MATCH_CLASS"] in code.co_code[::2]:
                names.update(re.findall(r"\w+", str([x for x in texts if isinstance(x, (str, tuple))])))
        if "getenv" in names:
            names.add("environ")
        self._mention(names, not names.isdisjoint(_LOOKS_UP_ANYTHING))

    def _global(self, namespace: dict[str, Any], name: str, path: str) -> None:
        if (id(namespace), name) not in self._done and not self._is_lazy(namespace, name):
            self._done.add((id(namespace), name))
            if name in namespace:
                self._watch(f"{self.spell(namespace)}[{name!r}]", namespace[name], path)
            else:
                self.add(path, f"{name!r} not in {self.spell(namespace)}")

    def _module(self, module: types.ModuleType, path: str) -> None:
        # After `lazy import package.part`, the package does not show that it has such a part.
        self.may_import |= "__path__" in vars(module) and not (is_library(module) or is_ours(module))
        for name, value in list(vars(module).items()):
            if not (is_library(module) or is_ours(module)):
                if not name.startswith("__"):
                    self._when_mentioned(name, self._global, vars(module), name, f"{path}.{name}")
                elif name == "__getattr__":
                    self._global(vars(module), name, path)
            elif module.__name__ in _LEAD_ON and type(value) is types.LazyImportType:
                self._when_mentioned(name, self._is_lazy, vars(module), name)
            elif module.__name__ in _LEAD_ON:
                self._when_named(name, (value, f"{path}.{name}"))
            elif (
                module is sys and isinstance(value, (*ATOMS, list)) and not name.startswith("_")
            ):  # such as argv
                self._when_mentioned(name, self._global, vars(module), name, f"{path}.{name}")

    def _class(self, kind: type, path: str, constructed: bool) -> None:
        for base in kind.__mro__:
            if (
                is_library(base)
                or (is_ours(base) and issubclass(base, (Operand, Op)))
                or (base, constructed) in self._done
            ):
                continue
            self._done.add((base, constructed))
            if not is_ours(base):  # a new attribute may hide an inherited one
                members, allowed = self.spell(vars(base)), self.spell(vars(base).keys() | _BOOKKEEPING)
                self.add(path, f"(len({members}) == {len(vars(base))} or {allowed}.issuperset({members}))")
            for name, value in list(vars(base).items()):
                if name == "__match_args__":
                    self._mention(set(value), False)
                elif not name.startswith("__"):
                    self._when_mentioned(name, self._member, base, name, value, f"{path}.{name}")
                elif (
                    callable(value)
                    and name not in _BOOKKEEPING
                    and (constructed or self._everything or name not in _NOT_RUN_BY_CALLS)
                ):
                    self._member(base, name, value, f"{path}.{name}")

    def _member(self, kind: type, name: str, value: Any, path: str) -> None:
        if is_ours(kind):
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
            self.add(path, f"unchanged({self.spell(x)}, {self.spell(snapshot_of(array))})")
        for name in ("columns", "index") if package_of(type(x)) == "pandas" else ("mask",):
            if (labels := getattr(x, name, None)) is not None and not callable(labels):
                kept = self.spell(np.array(labels))
                self.add(f"{path}.{name}", f"array_equal({self.spell(x)}.{name}, {kept})")

    def _container(self, x: Any, path: str) -> None:
        if isinstance(x, Mapping):
            items = list(x.items())
            self.add(path, f"list({self.spell(x)}) == {self.spell([key for key, _ in items])}")
            self._queue += [(key, path) for key, _ in items]
            lazy = [key for key, _ in items if type(x) is dict and self._is_lazy(x, key)]  # as in globals()
        elif isinstance(x, _CONTAINERS):
            items, lazy = list(enumerate(x)), []
        else:
            return
        if isinstance(x, (tuple, frozenset)):
            pass
        elif len(items) <= 32 and type(x) in (list, dict) and not lazy:
            if type(x) is list:
                self.add(path, f"len({self.spell(x)}) == {len(items)}")
            for key, value in items:
                self._watch(
                    f"{self.spell(x)}[{key if type(key) is int else self.spell(key)}]",
                    value,
                    f"{path}[{key!r}]",
                )
            return
        elif type(x) in (list, set) and all(type(value) is str for _, value in items):
            self.add(path, f"{self.spell(x)} == {self.spell(copy.copy(x))}")  # a vocabulary, at C speed
        else:
            values = self.spell(x) + (".values()" if isinstance(x, Mapping) else "")
            self.add(path, f"all_same({values}, {self.spell([value for _, value in items])})")
        self._queue += [(value, f"{path}[{key!r}]") for key, value in items if not isinstance(value, ATOMS)]

    def _object(self, x: Any, path: str) -> None:
        if not (is_library(type(x)) or is_ours(type(x))):
            self.add(path, f"type({self.spell(x)}) is {self.spell(type(x))}")
        self._class(type(x), path, constructed=False)
        self._attributes(x, path, is_library(type(x)) and type(x).__name__ not in _NAMESPACES)
        if (base := native_class(type(x))) is not object and not isinstance(x, _CONTAINERS):
            self._native(x, base, path)

    def _native(self, x: Any, base: type, path: str) -> None:
        """An object of a C class. Calls of its methods are judged, but it can be read without any."""
        if isinstance(x, Buffer):
            self.add(path, f"bytes(memoryview({self.spell(x)})) == {self.spell(bytes(memoryview(x)))}")
        elif vars(base).get("__hash__") is None and any(hasattr(base, name) for name in _READS_IN_C):
            self.opaque = path
        for name in dir(base):
            is_field = type(getattr(base, name, None)) in (
                types.GetSetDescriptorType,
                types.MemberDescriptorType,
            )
            if is_field and name[0] != "_" and isinstance(value := getattr(x, name, None), ATOMS):
                self._when_mentioned(name, self._watch, f"{self.spell(x)}.{name}", value, f"{path}.{name}")

    def _attributes(self, x: Any, path: str, all_count: bool) -> None:
        attributes = dict(getattr(x, "__dict__", ()))
        if hasattr(x, "__dict__") and not isinstance(x, types.FunctionType):
            self.add(path, f"len({self.spell(x)}.__dict__) == {len(attributes)}")
        for base in type(x).__mro__:
            for name, member in vars(base).items() if "__slots__" in vars(base) else ():
                if isinstance(member, types.MemberDescriptorType) and hasattr(x, name):
                    attributes[name] = getattr(x, name)
        finds_parameters = any(map(is_ours, type(x).__mro__))  # a Module looks through all of its attributes
        self._attribute_names[id(x)] = set() if all_count else set(attributes)
        for name, value in attributes.items():
            plain = name.isidentifier() and not keyword.iskeyword(name) and getattr(x, name, None) is value
            expression = f"{self.spell(x)}.{name}" if plain else f"{self.spell(x)}.__dict__[{name!r}]"
            if all_count or (finds_parameters and holds_parameters(value)):
                self._watch(expression, value, f"{path}.{name}")
            else:
                self._when_mentioned(name, self._watch, expression, value, f"{path}.{name}")


_EMPTY_CELL = types.CellType()


def first_failure(guards: list[Guard], names: dict[str, Any], leaves: Any) -> str | None:
    """The path of the first guard that does not hold."""
    for path, test in guards:
        try:
            if not eval(test, names, {"leaves": leaves}):
                return path
        except LookupError, AttributeError, ValueError:
            return path
    return None


_HELPERS = {
    "same": same,
    "all_same": all_same,
    "unchanged": unchanged,
    "asarray": np.asarray,
    "array_equal": np.array_equal,
}
