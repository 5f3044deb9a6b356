"""Guards for code: functions with their closures and globals, modules, and classes."""

import dis
import enum
import inspect
import re
import sys
import types
from typing import Any

from ...core.op import Op, Operand
from ..capture.traced import JitError
from .comparing import ATOMS, BOOKKEEPING
from .origins import is_installed, is_library, is_ours, nested_code
from .search import Search

_LAYERS = "autograd_lite.nn"
_LOOKS_UP_ANYTHING = {"getattr", "vars", "__dict__", "attrgetter", "globals", "__getattribute__"}
_FINDS_ANY_MODULE = {"import_module", "__import__", "getmodule", "f_globals", "__globals__"}
# Libraries are taken to stay as they are, but these lead on to generators and our layers.
_LEAD_ON = ("numpy", "numpy.random", "random", "autograd_lite", "autograd_lite.numpy", _LAYERS)
_MOST_FUNCTIONS = 2000
_NOT_RUN_BY_CALLS = {"__init__", "__repr__", "__str__", "__getstate__", "__setstate__", "__post_init__"}
_EMPTY_CELL = types.CellType()


def explore_function(search: Search, function: types.FunctionType, path: str) -> None:
    if is_library(function) and hasattr(function, "registry"):  # functools.singledispatch, with its cache
        return search.watch(f"{search.spell(function)}.registry", function.registry, path)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        if name == "__class__" or cell == _EMPTY_CELL:
            continue
        if is_ours(function):
            search.explore(cell.cell_contents, name)
        else:
            search.watch(f"{search.spell(cell)}.cell_contents", cell.cell_contents, name)
    if is_ours(function):
        if str(function.__module__).startswith(_LAYERS):
            _layers_function(search, function)
    elif not is_library(function):
        _users_function(search, function, path)


def _layers_function(search: Search, function: types.FunctionType) -> None:
    """It does not change, but it may name attributes that do."""
    names, space = {*code.co_names for code in nested_code(function.__code__)}, function.__globals__
    loaded = [name for name in names if not search.is_lazy(space, name)]
    search.queue += [(x, name) for name in loaded if callable(x := space.get(name))]
    search.mention(names, by_user=False)


def _users_function(search: Search, function: types.FunctionType, path: str) -> None:
    codes, spelled = nested_code(function.__code__), search.spell(function)
    search.codes.update(codes)
    if len(search.codes) > _MOST_FUNCTIONS:
        raise JitError(
            f"The function can reach over {_MOST_FUNCTIONS:,} others, such as `{path}`: too many to "
            "check on each call. Pass it just the values that it needs, not globals() or a framework."
        )
    search.add(path, f"{spelled}.__code__ is {search.spell(function.__code__)}")  # autoreload
    for name in ("__defaults__", "__kwdefaults__"):
        if defaults := getattr(function, name):
            search.watch(f"{spelled}.{name}", defaults, f"{path}.{name}")
    search.watch_names(f"{spelled}.__dict__", vars(function), path)
    for name, value in vars(function).items():
        search.watch(f"{spelled}.__dict__[{name!r}]", value, f"{path}.{name}")
    for step in (step for code in codes for step in dis.get_instructions(code)):
        if step.opname == "IMPORT_NAME":
            _import(search, function.__globals__, step.argval)
        elif step.opname in ("LOAD_GLOBAL", "STORE_GLOBAL", "LOAD_NAME"):
            _global(search, function.__globals__, step.argval, step.argval)
    names = {*code.co_names for code in codes}
    if "globals" in names:
        search.explore(function.__globals__, "globals()")
    if not is_installed(function.__code__.co_filename):
        search.opaque = min(names & _FINDS_ANY_MODULE, default=search.opaque)
    for code in codes:  # text names attributes too, as in hasattr(x, "rate") or `case Config(rate=r)`
        if "hasattr" in names or dis.opmap["MATCH_CLASS"] in code.co_code[::2]:
            texts = code.co_consts[bool(code.co_flags & inspect.CO_HAS_DOCSTRING) :]
            names.update(re.findall(r"\w+", str([x for x in texts if isinstance(x, (str, tuple))])))
    search.mention(names, everything=not names.isdisjoint(_LOOKS_UP_ANYTHING))


def _import(search: Search, namespace: dict[str, Any], name: str) -> None:
    search.may_import = True
    package = str(namespace.get("__package__") or "").split(".")
    for level in range(len(package) + 1):  # the name may be relative
        full = ".".join(filter(None, [*package[:level], name]))
        search.explore(sys.modules.get(full), full)


def _global(search: Search, namespace: dict[str, Any], name: str, path: str) -> None:
    if not search.is_lazy(namespace, name) and search.is_first(id(namespace), name):
        if name in namespace:
            search.watch(f"{search.spell(namespace)}[{name!r}]", namespace[name], path)
        else:
            search.add(path, f"{name!r} not in {search.spell(namespace)}")


def explore_module(search: Search, module: types.ModuleType, path: str) -> None:
    space = vars(module)
    if is_users := not (is_library(module) or is_ours(module)):
        # After `lazy import package.part`, the package does not show that it has such a part.
        search.may_import |= "__path__" in space
        search.watch_names(search.spell(space), space, path, all_count=False)
        explore_class(search, type(module), path, constructed=False)
    for name, value in list(space.items()):
        inner = f"{path}.{name}"
        if is_users:
            if name == "__getattr__":
                _global(search, space, name, path)
            elif name != "__builtins__" and (not name.startswith("__") or isinstance(value, ATOMS)):
                search.when_mentioned(name, _global, space, name, inner)
        elif module.__name__ in _LEAD_ON and type(value) is types.LazyImportType:
            search.when_mentioned(name, Search.is_lazy, space, name)
        elif module.__name__ in _LEAD_ON or value is sys.modules:
            search.when_user_names(name, Search.explore, value, inner)
        elif module is sys and isinstance(value, (*ATOMS, list)) and not name.startswith("_"):  # such as argv
            search.when_mentioned(name, _global, space, name, inner)


def explore_class(search: Search, kind: type, path: str, constructed: bool) -> None:
    """`constructed` says whether the code has the class itself, and not only an instance."""
    if constructed and isinstance(kind, enum.EnumType) and not is_library(kind):
        members: list[Any] = list(
            kind.__members__.values()
        )  # a call or a loop finds them without their names
        search.queue += [(member, f"{path}.{member.name}") for member in members]
    metaclass: type = type(kind)
    for base in (*kind.__mro__, *metaclass.__mro__):
        is_fixed = is_library(base) or (is_ours(base) and issubclass(base, (Operand, Op)))
        if is_fixed or not search.is_first(base, constructed):
            continue
        if not is_ours(base) and search.is_first(base):
            search.watch_names(search.spell(vars(base)), vars(base), path)
        for name, value in list(vars(base).items()):
            if name in BOOKKEEPING:
                continue
            if name == "__match_args__":
                search.mention(set(value))
            elif not name.startswith("__"):
                search.when_mentioned(name, _member, base, name, value, f"{path}.{name}")
            elif callable(value) and (
                constructed or search.mentions.everything or name not in _NOT_RUN_BY_CALLS
            ):
                _member(search, base, name, value, f"{path}.{name}")


def _member(search: Search, kind: type, name: str, value: Any, path: str) -> None:
    if is_ours(kind):
        search.explore(value, path)
    elif not name.startswith("_abc"):
        search.watch(f"{search.spell(vars(kind))}[{name!r}]", value, path)
