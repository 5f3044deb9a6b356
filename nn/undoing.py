"""Undoing what a refused recording did to Python's own state, so that the eager call does it only once."""

import random
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from .containers import ATOMS, is_record, members
from .module import Module

type Undo = tuple[Callable[[Any], Any], Any]  # a function that restores a state, and that state


def python_state(function: Callable[..., Any]) -> list[Undo]:
    """How to put back the counters, lists and random generators of the models and losses in `function`."""
    return [(np.random.set_state, np.random.get_state()), *_undos(function, {})]


def _undos(item: Any, seen: dict[int, Any]) -> Iterator[Undo]:
    if type(item) in ATOMS or id(item) in seen:
        return
    seen[id(item)] = item
    inside = [member for _, member in members(item)]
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
    elif isinstance(item, Module):
        inside = [*item.modules(), vars(item)]
    elif is_record(item):
        for name, member in members(item):
            yield partial(object.__setattr__, item, name), member  # which a frozen dataclass allows too
    elif isinstance(item, MethodType):
        inside = [item.__self__]
    elif isinstance(item, FunctionType):
        for cell in item.__closure__ or ():
            with suppress(ValueError):  # a variable that has no value yet
                inside.append(cell.cell_contents)
                yield partial(setattr, cell, "cell_contents"), cell.cell_contents
        for name in item.__globals__.keys() & item.__code__.co_names:
            yield partial(item.__globals__.__setitem__, name), item.__globals__[name]
            if not isinstance(
                item.__globals__[name], FunctionType
            ):  # or the walk would cover whole libraries
                inside.append(item.__globals__[name])
    for each in inside:
        yield from _undos(each, seen)


def _refill(container: Any, contents: Any) -> None:
    container.clear()
    (container.extend if isinstance(container, deque) else container.update)(contents)
