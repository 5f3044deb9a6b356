"""Recording a `scan`: one turn is recorded on placeholders, and stands for all of them.

The gradient of a loop is another loop, which runs the other way. Its turn is the backward walk over the
graph of the first one's, on the same placeholders, so it computes again what it needs. That works at any
order.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays.writes import overwrite
from ..core.graph import Node, ancestors, backpropagate, clock
from ..core.op import Array
from ..core.rules import broadcast, cast, identity
from ..core.tensor import Tensor
from ..ops.constants import require
from ..ops.linalg import matmul
from ..transforms.batched import Batched, one_by_one
from ..transforms.passes import as_constant, lift
from ..transforms.scan import Turn, is_number
from .capture.recorder import Cell, Recorded, Recorder
from .capture.tape import Instruction, Loop, Var, expect, repeat, split_by_use
from .capture.traced import Traced
from .guards.comparing import state_of
from .guards.purity import unwatched
from .guards.reach import Guards, first_failure
from .plan.program import LoopFailed

_TRACKED = sentinel("_TRACKED")  # stands for a tracked Tensor
_DEEP = 32  # terms in each entry of a product, from which it is quicker to keep than to compute again
_MOST_TRIES = 6  # to find placeholders of the form that the turn gives back


class Unroll(BaseException):
    """The turns of this scan may differ, so the function must be recorded again with all of them."""


@dataclass
class Body:
    """One turn. Each value is a stand-in, or a Tensor that holds one."""

    carries: list[Any]
    rows: list[Any]
    since: float  # its nodes are no older than this
    floor: int  # and those outside are no newer than this
    tape: list[Instruction]
    next_carries: Any = ()
    outputs: Any = ()


class Scans:
    """Records each scan of one recording, except those whose number is in `unrolled`."""

    def __init__(self, recorder: Recorder, unrolled: set[int]) -> None:
        self.recorder, self.unrolled, self.count = recorder, unrolled, 0

    def __call__(
        self, f: Any, turn: Turn, starts: list[Array], stacks: list[Array], length: int, reverse: bool
    ) -> Any:
        self.count = (number := self.count) + 1
        if number in self.unrolled or length < 2:
            return None
        recorder, guards = self.recorder, unwatched(Guards, f, {})
        arrays = {x: x._array for x in guards.tensors if type(x._array) is Traced}
        like: list[Array] = list(starts)
        state: list[Cell] = []  # Tensors that a turn changes, such as a random generator's, are carries too
        for _ in range(_MOST_TRIES):
            mark, written, lent = len(recorder.tape), len(recorder.journal), dict(recorder.lent)
            before = [cell.holder._read() for cell in state]
            body, changed, is_alike = self._trace(turn, starts, like, before, state, stacks, reverse)
            journal, recorder.journal[written:] = recorder.journal[written:], []
            rebound = {cell: cell.rebound for cell, *_ in journal}
            for cell, current, was_written, was_rebound in reversed(journal):
                cell.current, cell.written, cell.rebound = current, was_written, was_rebound
            recorder.lent.clear()
            recorder.lent.update(lent)
            changed |= any(x._array is not old for x, old in arrays.items())
            changed |= any(cell.field != "_array" or (id(cell.holder), "_array") in lent for cell in rebound)
            changed |= any(unwatched(state_of, x) != state for _, x, state in guards.generators)
            if changed or guards.iterator or unwatched(first_failure, guards.guards, guards.names, []):
                break
            if is_alike and list(rebound) == state:
                starts = [_converted(x, carry) for x, carry in zip(starts, body.carries)]
                carries, outputs = run(recorder, body, starts + before, stacks, length, reverse)
                for cell, final in zip(state, carries[len(starts) :]):
                    recorder.write(setattr if rebound[cell] else overwrite, cell.holder, "_array", final)
                return carries[: len(starts)], outputs
            like, state = (
                list(map(_wider, body.carries, body.next_carries, strict=True))[: len(starts)],
                list(rebound),
            )
            del recorder.tape[mark:]
            self.count = number + 1
        raise Unroll(number)

    def _trace(
        self, turn: Turn, starts: Any, like: Any, before: Any, state: list[Cell], stacks: Any, reverse: bool
    ) -> tuple[Body, bool, bool]:
        """One turn, whether it did what cannot be repeated, and whether the carries kept their form."""
        recorder = self.recorder
        floor, since = next(clock), next(clock)
        carries = [_placeholder(recorder, _number(_converted(x, y)), y) for x, y in zip(starts, like)]
        carries += [recorder.input(x.now()[0]) for x in before]
        rows = [_placeholder(recorder, _number(x)[-reverse], x) for x in stacks]
        body = Body(carries, rows, since, floor, [])
        given = [_twin(recorder, x) for x in rows]

        def one_turn() -> tuple[list[Array], list[Array]]:
            for cell, placeholder in zip(state, carries[len(starts) :]):
                recorder.write(overwrite, cell.holder, "_array", placeholder)
            news, ys = turn([_twin(recorder, x) for x in carries[: len(starts)]], given)
            return news + [cell.holder._read() for cell in state], ys

        oldest_graded, recorder.oldest_graded = recorder.oldest_graded, math.inf
        record(recorder, body, one_turn)
        changed = (
            recorder.oldest_graded < since
            or recorder.needed is not None
            or any(x.dtype.hasobject for x in carries)
            or any(op is expect for op, _, _ in body.tape)
            or any(_var(a) is not _var(b) for a, b in zip(given, rows))
        )
        recorder.oldest_graded = min(oldest_graded, recorder.oldest_graded)
        is_alike = all(_form(a) == _form(_wider(a, b)) for a, b in zip(carries, body.next_carries))
        return body, changed, is_alike


def record(recorder: Recorder, body: Body, turn: Callable[[], Any]) -> None:
    """Run a turn, and move the lines that depend on its placeholders from the tape to the body."""
    mark = len(recorder.tape)
    recorder.bodies += 1
    try:
        body.next_carries, body.outputs = [[_settled(recorder, x) for x in each] for each in turn()]
    finally:
        recorder.bodies -= 1
    changing = set(map(_var, body.carries + body.rows))
    split_by_use(body.tape, changing)
    recorder.tape[mark:], lines = split_by_use(recorder.tape[mark:], changing)
    body.tape = body.tape + lines


def run(recorder: Recorder, body: Body, starts: Any, stacks: Any, length: int, reverse: bool) -> Any:
    """The last carries and the stacked outputs, as the results of one operation that has a gradient."""
    count = len(body.carries)
    ends = [node for node in map(_node, body.next_carries + body.outputs + body.carries + body.rows) if node]
    nodes = ancestors(*ends, since=body.since)
    gates = _gates(nodes, body)
    history = body.carries if ends else []  # each turn's carries, from which its backward turn starts
    kept = [out for op, inputs, out in body.tape if ends and op is matmul and inputs[0].shape[-1] >= _DEEP]

    def forward(*inputs: Array) -> tuple[Traced, ...]:
        parts = (body.carries, body.rows, body.next_carries, body.outputs + history)
        carries, rows, next_carries, outputs = ([*map(_var, part)] for part in parts)
        loop = Loop(length, reverse, carries, rows, body.tape, next_carries, outputs + kept)
        frees = [Traced(recorder, recorder.numbers[var], var) for var in loop.frees]
        return unwatched(recorder.apply, repeat, [loop, *inputs[: count + len(rows)], *frees])  # type: ignore[no-any-return]

    def rule(g: Any, out: Any, *inputs: Array) -> list[Array]:
        if batched := [x for x in g if type(x) is Batched]:  # a Jacobian, with a backward loop for each row
            batch = max((x.batch for x in batched), key=lambda batch: batch.level)
            stacked = one_by_one(lambda *row: rule(row, out, *inputs), batch, g)
            return [x if x is None else Batched(x, batch) for x in stacked]
        end = len(out) - len(kept)
        remembered = [*out[end - count : end], *inputs[count : count + len(stacks)]]
        products = dict(zip(kept, map(_content, out[end:])))
        gradients = _backward(recorder, body, nodes, gates, g, remembered, products, length, not reverse)
        if not recorder.bodies:
            _rule_out_nan(gradients)
        return gradients

    inputs = [x if isinstance(x, Tensor) else Tensor._wrap(recorder.hold(x)) for x in (*starts, *stacks)]
    inputs += [Tensor._wrap(recorder.hold(gate.out), gate.inputs[0]) for gate in gates]
    results = Recorded("scan", forward, joint_rule=rule)(*inputs)
    results = [_as_like(x, y) for x, y in zip(results, body.next_carries + body.outputs)]
    return results[:count], results[count:]


def _gates(nodes: list[Node], body: Body) -> list[Node]:
    """Make each node from outside enter the turn through a node of its own, where its gradient collects."""
    gates: dict[Node, Node] = {}
    order: Any = (body.floor + body.since) / 2
    for node in nodes:
        for parent, value in zip(node.inputs, node.values):
            if parent is not None and parent.order < body.since and parent not in gates:
                # Another backward pass over the same turn may have made the gate already.
                gates[parent] = (
                    parent if parent.order == order else Node(identity, (parent,), (value,), value)
                )
                gates[parent].order = order
        node.inputs = tuple([gates.get(parent, parent) for parent in node.inputs])  # type: ignore[arg-type]
    return list(gates.values())


def _backward(
    recorder: Recorder,
    body: Body,
    nodes: list[Node],
    gates: list[Node],
    g: Any,
    stacks: list[Array],
    products: dict[Var, Array],
    length: int,
    reverse: bool,
) -> list[Array]:
    """The gradients of a loop's starts, stacks and gates. `stacks` has its history, and then its own.

    `products` has the values of the lines that are not to be computed again.
    """
    count = len(body.carries)
    is_lifted = any(isinstance(x, Tensor) for x in stacks)
    is_tracked = is_lifted or any(isinstance(x, Tensor) for x in g)
    live = [i for i, carry in enumerate(body.carries) if _node(carry)]
    seeded = [
        (_node(x), y)
        for x, y in zip(body.outputs + body.carries, g[count:])
        if _node(x) and not _is_absent(y)
    ]
    starts = [g[i] for i in live] + [_zeros(gate.out) for gate in gates]
    carries = [_placeholder(recorder, _number(x), _TRACKED if is_tracked else None) for x in starts]
    rows = [_placeholder(recorder, _number(x)[0], _TRACKED if is_tracked else None) for _, x in seeded]
    earlier = [x if is_lifted else _content(x) for x in body.carries + body.rows]
    earlier += [Traced(recorder, _number(stack)[0], var) for var, stack in products.items()]
    tape = [line for line in body.tape if type(line[2]) is tuple or line[2] not in products]
    back = Body(carries, earlier + rows, (body.floor + body.since) / 2, body.floor, tape)
    sources = [body.carries[i] for i in live] + [x for x in body.rows if _node(x)]

    def turn() -> tuple[list[Array], list[Array]]:
        seeds: dict[Any, Array] = {}
        targets = [_node(body.next_carries[i]) for i in live] + [node for node, _ in seeded]
        for node, seed in zip(targets, carries[: len(live)] + rows):
            if node is not None:
                seeds[node] = seeds[node] + seed if node in seeds else seed
        how = lift if is_lifted else as_constant if is_tracked else None
        found = backpropagate(nodes + gates, seeds, {*map(_node, sources), *gates}, how)
        gradients = [found[_node(x)] if _node(x) in found else _zeros(x) for x in sources]
        totals = [x + found[gate] if gate in found else x for x, gate in zip(carries[len(live) :], gates)]
        return gradients[: len(live)] + totals, gradients[len(live) :]

    record(recorder, back, turn)
    stacks = [*stacks, *products.values(), *(x for _, x in seeded)]
    finals, outputs = run(recorder, back, starts, stacks, length, reverse)
    of_starts, of_stacks = iter(finals), iter(outputs)
    gradients = [next(of_starts) if _node(x) else None for x in body.carries]
    return [*gradients, *[next(of_stacks) if _node(x) else None for x in body.rows], *of_starts]


def _rule_out_nan(gradients: list[Array]) -> None:
    """A loop gives zeros to what was not used, and 0 times infinity is NaN. Only all its turns can tell."""
    for gradient in gradients:
        if gradient is not None:
            require(_content(gradient) == _content(gradient), LoopFailed)


def _content(x: Any) -> Any:
    return x._read() if isinstance(x, Tensor) else x


def _number(x: Any) -> Array:
    return x.now()[0] if type(x := _content(x)) is Traced else x


def _var(x: Any) -> Any:
    return _content(x).now()[1]


def _node(x: Any) -> Any:
    return x.node if isinstance(x, Tensor) else None


def _zeros(x: Array) -> Array:
    return broadcast(x.dtype.type(0), x.shape)


def _is_absent(g: Array) -> bool:
    """Whether this is the gradient of a result that was not used."""
    return type(g) is np.ndarray and not any(g.strides) and not g.flat[:1].any()


def _placeholder(recorder: Recorder, number: Array, like: Any) -> Any:
    """A new input. It is a Tensor, and a tracked one, if `like` is."""
    stand_in = recorder.input(number)
    if like is _TRACKED or _node(like):
        return Tensor._wrap(stand_in, Node(identity, (None,), (stand_in,), stand_in))
    return Tensor._wrap(stand_in) if isinstance(like, Tensor) else stand_in


def _twin(recorder: Recorder, x: Any) -> Any:
    """The same value, in an object that the turn may write to."""
    return Tensor._wrap(x._array, x._node) if isinstance(x, Tensor) else recorder.hold(x)


def _settled(recorder: Recorder, x: Any) -> Any:
    """What a turn returns, as something of the turn's own."""
    x = identity(x) if isinstance(x, Tensor) else recorder.hold(x)
    recorder.numbers[_var(x)] = _number(x)
    return x


def _form(x: Any) -> Any:
    return isinstance(x, Tensor), _node(x) is not None, x.dtype, is_number(x)


def _wider(old: Any, new: Any) -> Any:
    """Whichever form a carry ends up in: a Python number gives way to an array, and that to a Tensor."""
    if is_number(old):
        return new if not is_number(new) or np.can_cast(old.dtype, new.dtype) else old
    return max(old, new, key=lambda x: _form(x)[:2])


def _converted(start: Any, like: Any) -> Any:
    """A Python number as the kind of number that the carry will be."""
    if not is_number(start) or start is like:
        return start
    number = cast(start, like.dtype)
    return number.item() if is_number(like) else number[()]


def _as_like(result: Any, like: Any) -> Any:
    if not isinstance(like, Tensor):
        return _content(result)
    return result if _node(like) else Tensor._wrap(_content(result))
