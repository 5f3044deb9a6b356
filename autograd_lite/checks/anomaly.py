"""Find the operation and the line that first made a NaN or an infinity.

Many are harmless: `where` drops a branch, or softmax turns -inf into 0. So each is followed from its origin,
and reported only once it reaches a result or a leaf's gradient.
"""

import linecache
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from ..core.buffer import read
from ..core.graph import Node, clock, pick
from ..core.hooks import HOOKS, Function
from ..core.op import Array, Op
from ..core.tensor import Tensor, unwrap
from .places import users_place

_REMEMBERED = 64  # arrays that were used already and may be used again; a limit keeps long runs small


class AnomalyError(FloatingPointError):
    """An operation made a NaN or an infinity under `detect_anomaly`."""


class Origin(NamedTuple):
    order: int
    message: str


@contextmanager
def detect_anomaly(strict: bool = False) -> Iterator[None]:
    """Raise `AnomalyError`, naming the operation and line that first made a NaN or infinity in a Tensor.

    Write `with detect_anomaly():`, or `@detect_anomaly()` on a function. The error comes in the backward
    pass or at the end of the block, and not at all if a later operation dropped the entry, as `where` does.
    With `strict`, it comes at once. An infinity that you wrote yourself, such as a mask, is no anomaly.
    """
    watcher, outer = Watcher(strict), HOOKS.get()
    try:
        HOOKS.set(outer.adding(apply=watcher.apply, pull=watcher.pull))
        yield
    except Exception as error:
        if not isinstance(error, AnomalyError) and (origin := watcher.outstanding()):
            error.add_note(f"Before this error: {origin.message}")
        raise
    finally:
        HOOKS.set(outer)
        watcher.is_on = False
    if origin := watcher.outstanding():
        raise AnomalyError(origin.message)


class Watcher:
    """Is told of each operation, forward and backward."""

    def __init__(self, strict: bool) -> None:
        self.strict = strict
        self.is_on = True  # a view that was made in the block goes on calling its hooks
        # Results that are not finite, by id. Holding the array keeps its id from being reused.
        self.unused: dict[int, tuple[Array, Origin]] = {}
        self.used: dict[int, tuple[Array, Origin]] = {}
        self.gradients: dict[Node, Origin] = {}  # nodes whose gradient is not finite

    def outstanding(self) -> Origin | None:
        return min([*(origin for _, origin in self.unused.values()), *self.gradients.values()], default=None)

    def apply(self, proceed: Function, op: Op, inputs: tuple[Any, ...]) -> Array:
        results = proceed(op, inputs)
        for result in results if type(results) is tuple else (results,):
            if self.is_on and isinstance(result, Tensor):
                values = [unwrap(x) if isinstance(x, Tensor) else x for x in inputs]
                self._forward(op, values, unwrap(result), result.node)
        return results

    def pull(
        self, proceed: Function, node: Node, g: Array, out: Array, values: Any, wanted: list[bool]
    ) -> Any:
        if id(result := read(node.out)) in self.unused:  # the result being differentiated
            raise AnomalyError(self.unused[id(result)][1].message)
        origin = self.gradients.pop(node, None) if any(wanted) else None
        gradients = proceed(node, g, out, values, wanted)
        for position, (parent, gradient) in enumerate(zip(node.inputs, gradients)):
            if node.op is pick and parent and origin:
                self.gradients.setdefault(parent, origin)
            elif node.op is not pick and wanted[position]:
                self._backward(node, position, unwrap(gradient), origin)
        return gradients

    def _forward(self, op: Op, values: list[Any], out: Array, node: Node | None) -> None:
        line = users_place()
        node = node.inputs[0] if node and node.op is pick else node
        if node is not None:
            node.notes = (node.notes or {}) | {"line": line}
        origins = [self._use(value) for value in values]
        bad = ~np.isfinite(out)
        if not bad.any():
            return
        given_nan, explained = False, np.False_
        inherited: list[Origin] = []
        for position, value in enumerate(values):
            if _is_float(value) and not np.isfinite(value).all():
                reached = bad & _reach(op, position, ~np.isfinite(value), bad, out, values)
                if reached.any():
                    explained = explained | reached
                    given_nan = given_nan or bool(np.isnan(value).any())
                    inherited += filter(None, [origins[position]])
        fresh = bad & (np.isnan(out) | ~explained)  # the user's own infinity may stay one
        if inherited:
            origin = min(inherited)
        elif fresh.any():
            verb = "was given" if given_nan else "made"
            origin = self._origin(f"{op.name} {verb} {{}} in the forward pass", out, fresh, op, values, line)
        else:
            return
        self.unused[id(out)] = out, origin

    def _backward(self, node: Node, position: int, outgoing: Array, origin: Origin | None) -> None:
        outgoing, op, parent = read(outgoing), node.op, node.inputs[position]
        bad = ~np.isfinite(outgoing)
        if not bad.any() or op is None or parent is None:
            return
        if origin is None:
            what = f"{op.name} made {{}} in the backward pass, in the gradient of its input {position}"
            origin = self._origin(what, outgoing, bad, op, node.values, (node.notes or {}).get("line"))
        if id(outgoing) in self.unused:  # at higher order, the rule was itself seen as a forward pass
            self.unused[id(outgoing)] = outgoing, origin
        if parent.op is None:
            raise AnomalyError(origin.message)
        self.gradients.setdefault(parent, origin)

    def _use(self, value: Any) -> Origin | None:
        entry = self.unused.pop(id(value), None) or self.used.pop(id(value), None)
        if entry is None:
            return None
        self.used[id(value)] = entry
        if len(self.used) > _REMEMBERED:
            del self.used[next(iter(self.used))]
        return entry[1]

    def _origin(
        self, what: str, array: Array, bad: Array, op: Op, values: Any, line: tuple[str, int] | None
    ) -> Origin:
        index = tuple(int(i) for i in np.unravel_index(np.argmax(bad), bad.shape))
        first = np.asarray(array)[index]
        lines = [what.replace("{}", "NaN" if np.isnan(first) else str(first)) + "."]
        if line is None:
            lines.append("  To see its line, run the forward pass under detect_anomaly too.")
        else:
            lines += [f'  File "{line[0]}", line {line[1]}', f"    {linecache.getline(*line).strip()}"]
        if index:
            lines.append(f"  Entries affected: {bad.sum()} of {bad.size}, the first at {list(index)}.")
        numbers = [x for x in values if isinstance(x, (np.ndarray, np.generic, float, int, complex))]
        if op.family == "elementwise" and np.broadcast_shapes(*map(np.shape, numbers)) == bad.shape:
            there = ", ".join(f"{np.broadcast_to(x, bad.shape)[index]:g}" for x in numbers)
            lines.append(f"  The operation there was {op.name}({there}).")
        if self.strict:
            raise AnomalyError("\n".join(lines))
        return Origin(next(clock), "\n".join(lines))


def _reach(op: Op, position: int, source: Array, bad: Array, out: Array, values: list[Any]) -> Array:
    """The entries of the result that the `source` entries of one input may have spoiled."""
    if op.family == "elementwise" and np.ndim(source) <= out.ndim:
        return source
    rule = op.rules[position] if position < len(op.rules) else None
    if op.family in ("moves", "selects") and rule is not None:
        return np.any((read(rule(bad.astype(out.dtype), out, *values)) != 0) & source)
    return np.True_


def _is_float(x: Any) -> bool:
    return isinstance(x, (float, complex, np.inexact)) or (isinstance(x, np.ndarray) and x.dtype.kind in "fc")
