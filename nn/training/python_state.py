"""Undoing what a refused recording did to Python's own state, so that the eager call does it only once."""

import random
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from types import CellType, FunctionType, MethodType
from typing import Any

import numpy as np

from autograd_lite.extend import tree

from ..modules.module import Module

type Undo = tuple[Callable[[Any], Any], Any]  # a function that restores a state, and that state


def python_state(function: Callable[..., Any]) -> list[Undo]:
    """How to put back the counters, lists and random generators of the models and losses in `function`."""
    undos = (*_undos(item) for _, item in tree.walk([("", function)], _inside))
    return [(np.random.set_state, np.random.get_state()), *undos]


def _inside(item: Any) -> tree.Members:
    if isinstance(item, Module):
        return enumerate([*item.modules(), vars(item)])
    if isinstance(item, MethodType):
        return [("self", item.__self__)]
    if isinstance(item, FunctionType):  # not the functions that it calls, or the walk would cover libraries
        named = [x for x in _globals(item).values() if not isinstance(x, FunctionType)]
        return enumerate([*(cell.cell_contents for cell in _cells(item)), *named])
    return tree.members(item)


def _undos(item: Any) -> Iterator[Undo]:
    if isinstance(item, np.random.Generator):
        yield partial(setattr, item.bit_generator, "state"), item.bit_generator.state
    elif isinstance(item, np.random.RandomState):
        yield item.set_state, item.get_state()
    elif type(item) is random.Random:
        yield item.setstate, item.getstate()
    elif type(item) is list:
        yield partial(item.__setitem__, slice(None)), item.copy()
    elif isinstance(item, (dict, set, deque)):
        yield partial(_refill, item), item.copy()
    elif tree.is_record(item) and not isinstance(item, Module):
        for name, member in tree.members(item):
            yield partial(object.__setattr__, item, name), member  # which a frozen dataclass allows too
    elif isinstance(item, FunctionType):
        for cell in _cells(item):
            yield partial(setattr, cell, "cell_contents"), cell.cell_contents
        yield item.__globals__.update, _globals(item)


def _cells(function: FunctionType) -> list[CellType]:
    return [cell for cell in function.__closure__ or () if cell != CellType()]  # without the empty ones


def _globals(function: FunctionType) -> dict[str, Any]:
    return {
        name: function.__globals__[name] for name in function.__globals__.keys() & function.__code__.co_names
    }


def _refill(container: Any, contents: Any) -> None:
    container.clear()
    (container.extend if isinstance(container, deque) else container.update)(contents)
