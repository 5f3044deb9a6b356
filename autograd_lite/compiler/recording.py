"""One recorded call: run the function on stand-ins, and make sure that it could be repeated faithfully."""

import weakref
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from .. import tree
from ..modes import switched
from ..ops.shape import transpose
from ..tensor import Tensor
from .arguments import Key
from .comparing import ATOMS, state_of
from .effects import refusing_effects
from .guards import Guards, first_failure
from .record import Recorder
from .traced import JitError, Traced, Var, users_line


class NeedsFloats(Exception):
    """Python must know the float arguments at these positions, as in `if rate > 0` or `math.log(rate)`."""


def record(function: Callable[..., Any], leaves: list[Any], key: Key) -> Recording:
    """Record a call, and again if it imported something: the guards must know what lies behind that."""
    objects = {i: x for i, x in enumerate(leaves) if key.kinds[i].role == "object"}
    while True:
        guards = Guards(function, objects)
        try:
            recording = Recording(function, leaves, key, guards)
        except JitError:
            if not guards.missed_an_import:
                raise
        else:
            if not guards.missed_an_import:
                return recording


class Recording:
    def __init__(self, function: Callable[..., Any], leaves: list[Any], key: Key, guards: Guards) -> None:
        self.leaves, self.guards, self.recorder = leaves, guards, Recorder()
        weakref.finalize(self, self.recorder.cells.clear)  # their stand-ins refer back to the recorder
        self.arguments: dict[int, Var] = {}  # the arrays and floats among the leaves
        roles = [kind.role for kind in key.kinds]
        self.stand_ins = [
            self._stand_in(i, x) if roles[i] in ("array", "float") else x for i, x in enumerate(leaves)
        ]
        if self.guards.iterator:
            self._refuse(self.guards.iterator, "gives something new on each call", "Pass its result in")
        handed = tree.unflatten(key.structure, self.stand_ins)
        try:
            self._run(function, *handed)
        except (TypeError, ValueError, IndexError) as error:  # NumPy may have reworded the JitError
            floats = {var: i for i, var in self.arguments.items() if roles[i] == "float"}
            needed = self.recorder.needed
            if needed and (sources := self.recorder.sources_of(needed)) <= floats.keys():
                raise NeedsFloats(*(floats[var] for var in sources)) from None
            if isinstance(error.__cause__, JitError):
                raise error.__cause__.with_traceback(error.__traceback__) from None
            raise
        after, structure = tree.flatten(handed)
        if structure != key.structure or not all(a is b for a, b in zip(after, self.stand_ins)):
            raise JitError(
                f"{users_line()}: the function changes a list or dict that it was passed, which jit "
                "would not repeat. Return the new values instead."
            )
        self._check_nothing_changed()

    def _stand_in(self, position: int, leaf: Any) -> Traced:
        is_array = isinstance(leaf, np.ndarray)
        value = np.asarray(leaf, leaf.dtype.newbyteorder("=")) if is_array else leaf
        is_fortran = is_array and leaf.flags.fnc  # its transpose can be read where it lies
        traced = self.recorder.input(value.T if is_fortran else value)
        self.arguments[position] = traced._var
        if is_fortran:
            traced = self.recorder.apply(transpose, [traced, tuple(range(leaf.ndim))[::-1]])
        traced.on_write = _refuse_write
        return traced

    def _run(self, function: Callable[..., Any], args: Any, kwargs: Any) -> None:
        effects = refusing_effects(self.guards.mentioned, self.guards.has_outlet or self.guards.may_import)
        try:
            with switched(recorder=self.recorder), effects:
                result = function(*args, **kwargs)
            leaves, self.structure = tree.flatten(result)
            self.results = [self._settle(leaf) for leaf in leaves]
        finally:
            self.recorder.is_open = False

    @property
    def went_backward(self) -> bool:
        """Whether this is a training step, and not a forward pass that only clears gradients."""
        nodes = [leaf._node for leaf, var in self.results if var and isinstance(leaf, Tensor)]
        updates = any(cell.written and cell.current is not None for cell in self.recorder.cells.values())
        return updates or any(node and node.grad is not None for node in nodes)

    @property
    def why_eager(self) -> str | None:
        """Why this recording would not be right for other numbers, if it would not."""
        if self.recorder.needed or self.recorder.failed:
            return "it catches an error that depends on its numbers"
        has_graph = any(isinstance(leaf, Tensor) and not leaf.is_leaf for leaf in self.leaves)
        if has_graph and any(cell.field == "grad" and cell.written for cell in self.recorder.cells.values()):
            return "it goes backward through the caller's graph"
        captured = [x for x in self.guards.reached.values() if isinstance(x, np.ndarray)]
        for cell in self.recorder.cells.values() if captured else ():
            array = getattr(cell.holder, cell.field)
            is_lent = cell.in_place and (cell.field == "grad" or cell.holder._lent)
            if is_lent and any(np.may_share_memory(x, array) for x in captured):
                return "it captures the array of a Tensor that it updates"
        return None

    def _settle(self, leaf: Any) -> tuple[Any, Var | None]:
        """One result, and the Var that holds its numbers unless it is the same object on each call."""
        if isinstance(leaf, Tensor):
            return leaf, leaf._array.now()[1] if type(leaf._array) is Traced else None
        if id(leaf) in self.guards.reached:
            return leaf, None
        if type(leaf) is Traced or (type(leaf) is np.ndarray and leaf.dtype.kind in "biuf"):
            return leaf, self.recorder.hold(leaf).now()[1]
        if isinstance(leaf, (*ATOMS, type)):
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


def _refuse_write(new: Traced) -> None:
    raise JitError(
        f"{users_line()}: this writes into an array argument, which compiled code only reads. "
        "Write `x = x + v` or copy it first, and return the result; or pass a Tensor."
    )
