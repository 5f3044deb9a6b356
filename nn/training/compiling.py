"""Running a function of batches: compiled where that pays and is possible, and eagerly otherwise."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

from autograd_lite import jit
from autograd_lite.extend import Array

from ..modules.module import Module
from .python_state import python_state

# Rough costs in microseconds. A clock would be more exact, but a seeded run must choose alike every time.
_COMPILING = 80_000
_SAVED_PER_CALL, _SAVED_PER_TENSOR, _SAVED_PER_NUMBER = 100, 50, 0.004
_MOST_SHAPES = 6

type Shape = tuple[int, ...]
type Choices = tuple[list[tuple[Shape, int]], list[Shape], str | None]


class Runner:
    """Calls `function(X, ...)`. `expected` says how many calls to expect for each number of rows."""

    def __init__(
        self, function: Callable[..., Any], model: Module, expected: Mapping[int, int], compile: bool = True
    ) -> None:
        self.function, self.compiled, self.expected = function, jit(function), expected
        self.may_compile = compile
        self.refusal: str | None = None  # why jit could not record the function
        self._calls: Counter[Shape] = Counter()
        self._ready: set[Shape] = set()
        sizes = [p.size for p in model.parameters()]
        self._saved = _SAVED_PER_CALL + _SAVED_PER_TENSOR * len(sizes) + _SAVED_PER_NUMBER * sum(sizes)

    @property
    def is_compiled(self) -> bool:
        """Whether batches of some shape run compiled."""
        return self.may_compile and bool(self._ready)

    def choices(self) -> Choices:
        """What was decided so far. Compiled code rounds differently, so a resumed run must go on alike."""
        return list(self._calls.items()), list(self._ready), self.refusal

    def adopt(self, choices: Choices) -> None:
        """Go on from another Runner's `choices`, which may have been through JSON."""
        calls, ready, self.refusal = choices
        self._calls = Counter({tuple(shape): count for shape, count in calls})
        self._ready = set(map(tuple, ready))
        self.may_compile = self.may_compile and self.refusal is None

    def __call__(self, X: Array, *rest: Any) -> Any:
        undo = []
        if X.shape not in self._ready:
            if not (self.may_compile and self._pays(X)):
                return self.function(X, *rest)
            undo = python_state(self.function)
            self._ready.add(X.shape)
        try:
            return self.compiled(X, *rest)
        except (TypeError, ValueError) as error:  # a JitError, which NumPy may have reworded
            refusal = str(error)
        # The failed call changed no Tensor. If the fault lies in the data, the eager call raises it.
        for restore, state in undo:
            restore(state)
        result = self.function(X, *rest)
        self.may_compile, self.refusal = False, refusal
        self._ready.clear()
        return result

    def _pays(self, X: Array) -> bool:
        self._calls[X.shape] += 1
        calls = max(self._calls[X.shape], self.expected.get(len(X), 0))
        has_room = len(self._ready) < _MOST_SHAPES
        return bool(has_room and calls * (self._saved + _SAVED_PER_NUMBER * X.size) > _COMPILING)
