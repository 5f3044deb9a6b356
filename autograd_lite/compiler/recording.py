"""One recorded call: run the function on stand-ins, and make sure that it could be repeated faithfully."""

import weakref
from collections import Counter
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from ..arrays import records, tree
from ..arrays.labelled import Labelled
from ..arrays.views import Step, steps_of
from ..core.buffer import Buffer
from ..core.hooks import under
from ..core.op import Operand
from ..core.tensor import Tensor
from ..ops.shape import transpose
from ..transforms.scan import RECORD_LOOP
from .capture.errors import ERROR_STATE
from .capture.recorder import Recorder
from .capture.tape import Var
from .capture.traced import JitError, Traced, users_line
from .guards.arguments import Key
from .guards.comparing import ATOMS, state_of
from .guards.purity import GENERATOR_ADVICE, Impure, Watch
from .guards.reach import Guards, first_failure
from .plan.program import LoopFailed
from .scanning import Scans, Unroll


class NeedsValues(Exception):
    """Python must know the numbers at these positions, as in `range(n)` or `math.log(rate)`."""


def record(function: Callable[..., Any], leaves: list[Any], key: Key) -> Recording:
    """Record a call, and again if it shows that the guards must know more, or a scan must be unrolled."""
    objects = {i: x for i, x in enumerate(leaves) if key.kinds[i].role in ("object", "tensor")}
    unrolled: set[int] = set()
    everything = has_filled = False
    while True:
        guards = Guards(function, objects, everything)
        try:
            recording = Recording(function, leaves, key, guards, unrolled)
        except Unroll as unroll:
            unrolled.update(unroll.args)
            continue
        except JitError:
            if not guards.missed_an_import:
                raise
            continue
        is_filling = guards.filled_a_cache and not has_filled
        if not (guards.missed_an_import or guards.missed_a_read or is_filling):
            return recording
        has_filled |= is_filling
        everything |= guards.missed_a_read


class Recording:
    def __init__(
        self, function: Callable[..., Any], leaves: list[Any], key: Key, guards: Guards, unrolled: set[int]
    ):
        self.leaves, self.guards, self.recorder = leaves, guards, Recorder()
        for held in (self.recorder.cells, self.recorder.lent):  # their stand-ins refer back to the recorder
            weakref.finalize(self, held.clear)
        self.arguments: dict[int, Var] = {}  # the arrays and numbers among the leaves
        self.impurity: str | None = None  # what stopped the run, if it was stopped
        roles = [kind.role for kind in key.kinds]
        self.stand_ins = [
            self._stand_in(i, x) if roles[i] in ("array", "number") else x for i, x in enumerate(leaves)
        ]
        numbers = {var: i for i, var in self.arguments.items() if roles[i] == "number"}
        self.recorder.settable = set(numbers)
        if guards.iterator:
            self._refuse(guards.iterator, "gives something new on each call", "Pass its result in")
        handed, scans = tree.unflatten(key.structure, self.stand_ins), Scans(self.recorder, unrolled)
        try:
            self._run(function, handed[0], handed[1], scans)
        except LoopFailed:
            raise Unroll(*range(scans.count)) from None
        except Exception as error:  # NumPy may have reworded the JitError
            self._ask_for_values(numbers)
            for var in self.recorder.boxed:  # NumPy can do less with objects than with floats
                if (sources := self.recorder.sources_of(var)) <= numbers.keys():
                    raise NeedsValues(*(numbers[source] for source in sources)) from None
            if ints := [i for var, i in numbers.items() if var.dtype.kind in "iu"]:  # they may be the cause
                raise NeedsValues(*ints) from None
            if isinstance(error.__cause__, JitError):
                raise error.__cause__.with_traceback(error.__traceback__) from None
            raise
        self._ask_for_values(numbers)
        after, structure = tree.flatten(handed)
        if structure != key.structure or not all(a is b for a, b in zip(after, self.stand_ins)):
            raise JitError(
                f"{users_line()}: the function changes a list or dict that it was passed, which jit "
                "would not repeat. Return the new values instead."
            )
        self._check_nothing_changed()

    def _ask_for_values(self, numbers: dict[Var, int]) -> None:
        needed = self.recorder.needed
        if needed and (sources := self.recorder.sources_of(needed)) <= numbers.keys():
            raise NeedsValues(*(numbers[var] for var in sources)) from None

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

    def _run(self, function: Callable[..., Any], args: Any, kwargs: Any, scans: Scans) -> None:
        watch, errors, outer = Watch(self.guards), ERROR_STATE.get(), RECORD_LOOP.get()

        def run() -> None:
            result = watch.run(function, *args, **kwargs)
            self.returned, self.structure = records.flatten(result, self._stays_whole)
            cells = self.recorder.cells
            self.lent = {id(x): cells[key] for key, x in self.recorder.lent.items() if key in cells}
            self.views = self._shared_views()
            wholes = [self.views[id(x)][0] if id(x) in self.views else x for x in self.returned]
            self.results = list(map(self._settle, wholes))
            held = [x._read() if isinstance(x, Tensor) else x for x, var in self.results if var]
            self.transposes = {  # a result lies in C order, so one in Fortran order is made as its transpose
                x.now()[1]: x.T.now()[1]
                for x in held
                if type(x) is Traced and x.ndim > 1 and x.now()[0].flags.fnc
            }

        try:
            RECORD_LOOP.set(scans)
            under(self.recorder.hooks(), run)
        except Impure as impure:
            watch.objection = watch.objection or impure
        except Exception:
            if watch.objection is None:
                raise
        finally:
            RECORD_LOOP.set(outer)
            self.recorder.is_open = False
        self.recorder.raises_errors |= ERROR_STATE.get() is not errors
        if isinstance(watch.objection, JitError):
            raise watch.objection
        if watch.stops > 1:  # an exit may not have got as far as undoing what its entry did
            self.guards.undo_changes(self.leaves)
            ERROR_STATE.set(errors)
        self.python_calls, self.has_scans = watch.call_count, scans.count > 0
        self.impurity = None if watch.objection is None else str(watch.objection)

    def _stays_whole(self, x: Any) -> bool:
        """Whether a returned Mapping or dataclass is an older one, or has a setting that we cannot make."""
        settings = tree.flatten(records.split(x)[1])[0] if tree.is_record(x) else []
        return id(x) in self.guards.reached or not all(
            issubclass(type(y), (*ATOMS, type)) or id(y) in self.guards.reached for y in settings
        )

    def _shared_views(self) -> dict[int, tuple[Any, list[Step], bool]]:
        """The root and route of each returned view whose root the caller can also get at."""
        links = {id(x): x._link for x in self.returned if isinstance(x, (Tensor, Traced)) and x._link}
        known = Counter(map(id, [*self.returned, *self.stand_ins, *(link.root for link in links.values())]))
        known.update([*self.lent, *(id(cell.holder) for cell in self.recorder.cells.values())])
        return {
            key: (link.root, steps_of(link), getattr(link, "is_tracked", True))
            for key, link in links.items()
            if known[id(link.root)] > 1
            and key not in self.guards.reached
            and not any(key == id(x) for x in self.stand_ins)
        }

    @property
    def went_backward(self) -> bool:
        """Whether this is a training step, and not a forward pass that only clears gradients."""
        nodes = [leaf._node for leaf, var in self.results if var and isinstance(leaf, Tensor)]
        updates = any(cell.written and cell.current is not None for cell in self.recorder.cells.values())
        return updates or any(node and node.grad is not None for node in nodes)

    @property
    def why_eager(self) -> str | None:
        """Why this recording would not be right for other numbers, if it would not."""
        if self.impurity:
            return self.impurity
        if self.guards.opaque:
            return f"it can reach `{self.guards.opaque}`, whose state jit cannot see"
        if self.recorder.raises_errors:
            return "it changes how NumPy treats floating-point errors, which compiled code does not notice"
        if self.recorder.needed or self.recorder.failed:
            return "it catches an error that depends on its numbers"
        has_graph = any(isinstance(leaf, Tensor) and not leaf.is_leaf for leaf in self.leaves)
        if has_graph and any(cell.field == "grad" and cell.written for cell in self.recorder.cells.values()):
            return "it goes backward through the caller's graph"
        if self.recorder.has_labels or any(type(x) is Labelled for x in self.returned):
            return "pandas or xarray decides what it returns"
        settings = [x for _, steps, _ in self.views.values() for step in steps for x in step[1]]
        if any(isinstance(x, Operand) for x in settings):
            return "it returns a view at a computed position"
        written = {id(cell.holder): cell for cell in self.recorder.cells.values() if cell.written}
        views = [x for x in (*self.guards.tensors, *self.leaves) if isinstance(x, Tensor) and x._link]
        if any(id(x) in written or id(x._link.root) in written for x in views):
            return "it updates a Tensor of which a view was made outside"
        captured = [x for x in self.guards.reached.values() if isinstance(x, np.ndarray)]
        for cell in written.values() if captured else ():
            content = getattr(cell.holder, cell.field)
            is_lent = cell.in_place and type(content) is Buffer and content.is_lent()
            if is_lent and any(np.may_share_memory(x, content.memory) for x in captured):
                return "it captures the array of a Tensor that it updates"
        return None

    def _settle(self, leaf: Any) -> tuple[Any, Var | None]:
        """One result, and the Var that holds its numbers unless it is the same object on each call."""
        if isinstance(leaf, Tensor):
            return leaf, leaf._read().now()[1] if type(leaf._array) is Traced else None
        if id(leaf) in self.guards.reached or id(leaf) in self.lent:
            return leaf, None
        if type(leaf) is Traced or (type(leaf) is np.ndarray and leaf.dtype.kind in "biufc"):
            return leaf, self.recorder.hold(leaf).now()[1]
        if isinstance(leaf, (*ATOMS, type)):
            return leaf, None
        raise JitError(
            f"{users_line()}: the function returns a new {type(leaf).__name__}, which compiled code cannot "
            "make. Return numbers, arrays and Tensors, in tuples, lists, dicts or dataclasses."
        )

    def _check_nothing_changed(self) -> None:
        if self.guards.filled_a_cache:
            self.impurity = self.impurity or "it adds to the cache of a function on every call"
            return
        for path, generator, state in self.guards.generators:
            if state_of(generator) != state:
                self._refuse(path, "is drawn from", GENERATOR_ADVICE)
        if changed := first_failure(self.guards.guards, self.guards.names, self.leaves):
            self._refuse(changed, "is changed by the function", "Keep such state in a Tensor, or return it")

    def _refuse(self, path: str, what: str, advice: str) -> NoReturn:
        raise JitError(
            f"{self.guards.line_naming(path)}: `{path}` {what}, but jit runs Python only while it records: "
            f"that would not happen again. {advice}, or do this outside the compiled function."
        )


def _refuse_write(argument: Traced, new: Traced) -> None:
    raise JitError(
        f"{users_line()}: this writes into an array argument, which compiled code only reads. "
        "Write `x = x + v` or copy it first, and return the result; or pass a Tensor."
    )
