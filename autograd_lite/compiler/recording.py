"""One recorded call: run the function on stand-ins, and make sure that it could be repeated faithfully."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from .. import tree
from ..modes import switched
from ..tensor import Tensor
from .guards import ATOMS, Guards, state_of
from .record import Recorder
from .traced import JitError, Traced, Var, users_line

MISS = object()  # what a variant returns for a call that it does not fit


class Recording:
    def __init__(self, function: Callable[..., Any], args: Any, kwargs: Any) -> None:
        self.leaves, structure = tree.flatten((args, kwargs))
        self.recorder = recorder = Recorder()
        self.arguments: dict[int, Var] = {}  # the arrays and floats among the leaves
        stand_ins, objects = list(self.leaves), {}
        for position, leaf in enumerate(self.leaves):
            if isinstance(leaf, (np.ndarray, float, np.floating)):
                value = (
                    np.asarray(leaf, leaf.dtype.newbyteorder("=")) if isinstance(leaf, np.ndarray) else leaf
                )
                stand_ins[position] = traced = recorder.input(value)
                traced.on_write = _refuse_write
                self.arguments[position] = traced._var
            elif not isinstance(leaf, (Tensor, *ATOMS)):
                objects[position] = leaf
        self.guards = Guards(function, objects)
        if self.guards.unrepeatable:
            self._refuse(self.guards.unrepeatable, "gives something new on each call", "Pass its result in")
        handed = tree.unflatten(structure, stand_ins)
        try:
            with switched(recorder=recorder):
                result = function(*handed[0], **handed[1])
            leaves, self.structure = tree.flatten(result)
            self.results = [self._settle(leaf) for leaf in leaves]
        finally:
            recorder.is_open = False
        after, structure_after = tree.flatten(handed)
        if structure_after != structure or not all(a is b for a, b in zip(after, stand_ins)):
            raise JitError(
                f"{users_line()}: the function changes a list or dict that it was passed, which jit "
                "would not repeat. Return the new values instead."
            )
        self._check_nothing_changed()

    def _settle(self, leaf: Any) -> tuple[Any, Var | None]:
        """One result, and the Var that holds its numbers unless it is the same object on each call."""
        if isinstance(leaf, Tensor):
            return leaf, leaf._data.now()[1] if type(leaf._data) is Traced else None
        if type(leaf) is Traced or (type(leaf) is np.ndarray and leaf.dtype.kind in "biuf"):
            return None, self.recorder.hold(leaf).now()[1]
        if isinstance(leaf, (*ATOMS, type)) or id(leaf) in self.guards.reached:
            return leaf, None
        raise JitError(
            f"{users_line()}: the function returns a new {type(leaf).__name__}, which compiled code cannot "
            "make. Return numbers, arrays and Tensors, in tuples, lists or dicts."
        )

    def _check_nothing_changed(self) -> None:
        for path, generator, state in self.guards.generators:
            if state_of(generator) != state:
                self._refuse(path, "is drawn from", "Use nn.Dropout, or pass the random numbers in")
        if changed := first_failure(self.guards.guards, self.guards.names, self.leaves):
            self._refuse(changed, "is changed by the function", "Keep such state in a Tensor, or return it")

    def _refuse(self, path: str, what: str, advice: str) -> NoReturn:
        raise JitError(
            f"{self.guards.line_naming(path)}: `{path}` {what}, but jit runs Python only while it records: "
            f"that would not happen again. {advice}, or do this outside the compiled function."
        )

    def fingerprint(self) -> bytes:
        cells = self.recorder.cells.values()
        inputs = [*self.arguments.values(), *(cell.before for cell in cells if cell.before)]
        written = [cell.current._var for cell in cells if cell.written and cell.current is not None]
        results = [var or (leaf if isinstance(leaf, ATOMS) else None) for leaf, var in self.results]
        return self.recorder.fingerprint(inputs, [self.structure, *results, *written])


def first_failure(guards: Any, names: dict[str, Any], leaves: Any) -> str | None:
    """The path of the first guard that does not hold."""
    for path, test in guards:
        try:
            if not eval(test, names, {"leaves": leaves}):
                return path  # type: ignore[no-any-return]
        except (LookupError, AttributeError, ValueError):
            return path  # type: ignore[no-any-return]
    return None


def _refuse_write(new: Traced) -> None:
    raise JitError(
        f"{users_line()}: this writes into an array argument, which compiled code only reads. "
        "Write `x = x + v` or copy it first, and return the result; or pass a Tensor."
    )
