"""Fusion: each expression that gets memory becomes a step, and loops over the same entries become one."""

import math
from typing import NamedTuple

from ..capture.tape import Loop
from ..native import loops, products
from ..native.steps import Access, Buffer, Step, Store, copy_step, dense_strides
from .bodies import LoopBody, absorb
from .ir import Expr, identity, reachable
from .storing import INLINE, LONGEST, choose_stored, rescued_parts


class Body(NamedTuple):
    """What a "scan" step repeats. For each operand, `slots` has what it holds before a turn, and after."""

    loop: Loop
    checks: list[Expr]
    slots: list[tuple[Expr | None, Expr | None]]


class Fusion:
    """The steps that compute `outputs`, each in a buffer of its own in C order, after all `checks`."""

    def __init__(self, inputs: list[Expr], outputs: list[Expr], checks: list[Expr]) -> None:
        self.steps: list[Step] = []
        self.inputs = [Buffer(x.size, x.dtype) for x in inputs]
        self._places = {
            x: Access(buffer, 0, dense_strides(x.shape)) for x, buffer in zip(inputs, self.inputs)
        }
        self._layouts: dict[Expr, tuple[int, ...]] = {}
        self._writer: dict[Buffer, int] = {}
        early = reachable(checks)
        exprs = list(dict.fromkeys(early + reachable(outputs)))
        self._results: dict[Expr, dict[int, Expr]] = {}  # those that are needed, of each host call and scan
        for x in exprs:
            if x.kind == "result":
                self._results.setdefault(x.inputs[0], {})[x.detail] = x
            for dense in {"reshape": x.inputs, "scan": x.inputs, "result": (x,), "substitute": (x,)}.get(
                x.kind, ()
            ):
                self._layouts[dense] = dense_strides(dense.shape)
        claimed: set[Expr] = set()
        sources = [self._claim(x, claimed) for x in outputs]
        rescued = rescued_parts(exprs)
        self._stored = choose_stored(reachable(outputs + checks), claimed.union(*rescued.values()))
        for expr in exprs:
            for x in (expr, *rescued.get(expr, ())):
                if x in self._stored and x not in self._places and x.kind != "result":
                    self._schedule(x)
        self.outputs = [
            self._compute(x, dense_strides(x.shape)).buffer if source is None else self._places[source].buffer
            for x, source in zip(outputs, sources)
        ]

    def _claim(self, output: Expr, claimed: set[Expr]) -> Expr | None:
        """The expression whose buffer can be laid out to hold `output`, so that no copy is needed."""
        x, strides = output, dense_strides(output.shape)
        if x.kind == "reshape":
            x, strides = x.inputs[0], dense_strides(x.inputs[0].shape)
        elif x.kind == "view":
            x, index = x.inputs[0], x.detail
            if any((step, start) != (1, 0) for (_, step, start), n in zip(index, x.shape) if n > 1):
                return None
            strides = tuple(0 if axis is None else strides[axis] for axis, _, _ in index)
        if x.size != output.size or x in claimed or x.kind in ("input", "constant", "reshape"):
            return None
        if self._layouts.setdefault(x, strides) != strides:
            return None
        claimed.add(x)
        return x

    def _access(self, x: Expr) -> Access:
        """Where a stored expression, or a view of one, lies."""
        return self._places.get(x) or self._places[x.inputs[0]].at(x.detail, len(x.shape))

    def _schedule(self, x: Expr) -> None:
        if x.kind == "lapack":
            return self._lapack(x)
        if x.kind in ("host", "scan"):
            results = self._results.get(x, {})
            places = {i: _fresh(result, dense_strides(result.shape)) for i, result in results.items()}
            self._append(self._scan(x, places) if x.kind == "scan" else self._host(x, places))
            self._places.update({results[i]: places[i] for i in results})
            return
        layout, ndim = self._layouts.get(x), len(x.shape)
        if x.kind == "constant":
            place = Access(Buffer(x.size, x.dtype, constant=x.detail), 0, dense_strides(x.shape))
        elif x.kind == "reshape":
            place = self._places[x.inputs[0]]._replace(strides=dense_strides(x.shape))
        elif x.kind in INLINE:
            place = self._compute(x, layout)
        elif x.kind == "reduce":
            place = self._compute(x.inputs[0], layout, x)
        elif x.kind == "update":
            place = self._update(x, layout)
        elif x.kind == "substitute":
            place = self._substitute(x)
        elif x.kind == "matmul":
            place = self._product(x, layout or dense_strides(x.shape, loops.product_order(x.shape, x.dtype)))
        else:
            reads = list(map(self._access, x.inputs))
            order = loops.axis_order(ndim, reads) if x.kind in ("ufunc", "running") else None
            place = _fresh(x, layout or dense_strides(x.shape, order))
            if x.kind != "empty":
                self._append(
                    Step(x.kind, x.shape, reads, [] if x.kind == "check" else [place], detail=x.detail)
                )
        self._places[x] = place

    def _host(self, x: Expr, places: dict[int, Access]) -> Step:
        reads = list(map(self._access, x.inputs))
        return Step("host", (), reads, list(places.values()), detail=(x.detail, list(places)))

    def _lapack(self, x: Expr) -> None:
        (routine, forms), count = x.detail, len(x.shape)
        places = [Access(Buffer(math.prod(shape), dtype), 0, dense_strides(shape)) for shape, dtype in forms]
        first, *others = x.inputs
        self._append(copy_step(self._matrix(first, (-1,)), places[0], first.shape))
        reads = [self._dense(y, count) for y in others]
        reads, writes = ([y._replace(strides=y.strides[:count]) for y in side] for side in (reads, places))
        self._append(Step("lapack", x.shape, reads, writes, detail=routine, partial=True))
        self._places.update({result: places[i] for i, result in self._results[x].items()})

    def _scan(self, x: Expr, places: dict[int, Access]) -> Step:
        """A step that runs the program of a loop's body, with each of its slots on one of the operands."""
        loop, body = x.detail
        count, stacked = len(loop.carries), len(loop.carries) + len(loop.rows)
        new = [body.carried(var, carry) for var, carry in zip(loop.next_carries, loop.carries)]
        new += map(body.expr, loop.outputs)
        wanted, used = set(places), set[Expr]()
        while not used or any(i not in wanted and body.inputs[i] in used for i in range(count)):
            wanted.update(i for i in range(count) if body.inputs[i] in used)
            used = {x, *reachable([*body.checks, *(new[i] for i in wanted)])}
        step = Step("scan", (), detail=(program := Body(loop, body.checks, [])), partial=True)
        for i, (outer, inner) in enumerate(zip(x.inputs, body.inputs)):
            if i < count and i in wanted:  # it is updated where it lies
                places[i] = self._compute(outer, dense_strides(outer.shape))
                step.reads.append(places[i])
                program.slots.append((inner, new[i]))
            elif inner in used:
                place = self._dense(outer, is_row := count <= i < stacked)
                step.reads.append(_by_rows(place, loop) if is_row else place)
                program.slots.append((inner, None))
        for i in sorted(places):
            step.writes.append(places[i] if i < count else _by_rows(places[i], loop))
            program.slots.append((None, None if i < count else new[i]))
        return step

    def _dense(self, x: Expr, outer_axes: int) -> Access:
        """`x` with no gaps, except along its outer axes."""
        place = self._access(x)
        is_dense = place.strides[outer_axes:] == dense_strides(x.shape)[outer_axes:]
        return place if is_dense else self._compute(x, dense_strides(x.shape))

    def _product(self, x: Expr, layout: tuple[int, ...]) -> Access:
        left, right = x.inputs
        shape, place = (*x.shape, left.shape[-1]), _fresh(x, layout)
        strides = self._access(left).strides[-2:], self._access(right).strides[-2:], layout[-2:]
        form = products.choose_form(shape[-3:], *strides, x.dtype)
        a, b = (self._matrix(*each) for each in zip(x.inputs, products.CONTIGUOUS[form]))
        reads = [
            a._replace(strides=(*a.strides[:-1], 0, a.strides[-1])),
            b._replace(strides=(*b.strides[:-2], 0, b.strides[-1], b.strides[-2])),
        ]
        self._append(Step("matmul", shape, reads, [place._replace(strides=(*layout, 0))], detail=form))
        return place

    def _substitute(self, x: Expr) -> Access:
        a = self._matrix(x.inputs[0], (-1,) if x.shape[-1] > 8 else ())  # many columns pay for a copy
        b, place = self._matrix(x.inputs[1], (-1,)), _fresh(x, dense_strides(x.shape))
        left = a._replace(strides=(*a.strides[:-1], 0, a.strides[-1]))
        right, out = (each._replace(strides=(*each.strides, 0)) for each in (b, place))
        self._append(Step("substitute", (*x.shape, x.shape[-2]), [left, right], [out], detail=x.detail))
        return place

    def _matrix(self, x: Expr, axes: tuple[int, ...]) -> Access:
        """`x` contiguous along one of these axes, by a copy if need be."""
        place, ndim = self._access(x), len(x.shape)
        dense = [
            axis
            for axis in (-1, -2)
            if place.strides[axis] == 1 and place.strides[-3 - axis] >= x.shape[axis]
        ]
        if not axes or set(dense) & set(axes) or any(x.shape[axis] == 1 for axis in axes):
            return place
        layout = dense_strides(x.shape, [*range(ndim - 2), ndim - 3 - axes[0], ndim + axes[0]])
        if not dense or min(x.shape[-2:]) < 4:
            return self._compute(x, layout)
        copy = _fresh(x, layout)
        self._append(Step("transpose", x.shape, [place], [copy]))
        return copy

    def _compute(self, x: Expr, layout: tuple[int, ...] | None, reduction: Expr | None = None) -> Access:
        """A loop that evaluates `x` into a new buffer."""
        result = reduction or x
        body = LoopBody(self._places, x.shape)
        body.step.stores.append(
            Store(body.evaluate(x, identity(x.shape)), reduction.detail[0] if reduction else None)
        )
        if layout is None:
            order = loops.result_order(body.step, reduction.detail[1] if reduction else ())
            layout = dense_strides(result.shape, order)
        place = _fresh(result, layout)
        body.step.writes.append(place)
        if x.size and not self._merge(body.step):
            self._append(body.step)
        return place

    def _update(self, x: Expr, layout: tuple[int, ...] | None) -> Access:
        (base, part, *positions), (region, shape, adds) = x.inputs, x.detail
        layout = layout or dense_strides(x.shape)
        if base.kind == "empty":
            place = _fresh(x, layout)
        elif base in self._places:  # a plain copy, which is dropped later if the base is not read again
            place = _fresh(x, layout)
            self._append(copy_step(self._places[base], place, x.shape))
        else:
            place = self._compute(base, layout)
        body = LoopBody(self._places, part.shape)
        index = identity(part.shape)
        target, lines, axes = body.locate(place.at(region, len(shape)), shape, positions, index)
        body.step.stores.append(Store(body.evaluate(part, index), None, adds, lines, axes))
        body.step.writes.append(target)
        body.step.partial = True
        self._append(body.step)
        return place

    def _append(self, step: Step) -> None:
        self._writer.update((write.buffer, len(self.steps)) for write in step.writes)
        self.steps.append(step)

    def _merge(self, step: Step) -> bool:
        """Do this loop's work inside a recent loop over the same entries, while they are in registers."""
        if step.size == 1 or step.takes:
            return False
        ready = max([self._writer.get(read.buffer, 0) for read in step.reads], default=0)
        buffers = {read.buffer for read in step.reads if read.buffer.size > 1}
        for position in reversed(range(max(ready, len(self.steps) - 4), len(self.steps))):
            host = self.steps[position]
            if host.kind != "loop" or host.shape != step.shape or host.partial or host.takes:
                continue
            known = {write: store.line for write, store in zip(host.writes, host.stores) if not store.reducer}
            written = {write.buffer for write in host.writes}
            if (
                len(host.body) + len(step.body) <= 2 * LONGEST
                and buffers & (written | {read.buffer for read in host.reads})
                and all(read in known for read in step.reads if read.buffer in written)
                and (not host.reduced or not step.reduced or host.reduced == step.reduced)
                and loops.vector_axis(host) == loops.vector_axis(step)
            ):
                absorb(host, step, known)
                self._writer[step.writes[0].buffer] = position
                return True
        return False


def _fresh(x: Expr, strides: tuple[int, ...]) -> Access:
    return Access(Buffer(x.size, x.dtype), 0, strides)


def _by_rows(place: Access, loop: Loop) -> Access:
    stride = place.strides[0]
    if loop.reverse:
        return place._replace(start=place.start + (loop.length - 1) * stride, per_block=-stride)
    return place._replace(per_block=stride)
