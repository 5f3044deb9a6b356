"""Kernels: each step as a function of machine code, with its shapes and strides built in."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from . import arithmetic, lapack, loops, machine, products
from .assembly import Assembly, Vector
from .products import Matrix
from .steps import Line, Step, Store
from .types import BOOL, INT, DType, Shape

Position = str | int
_RUN = 64  # a sum is made of runs this long, then runs of runs, so it is as accurate as NumPy's


class Kernel(NamedTuple):
    """A step without its buffers. Steps with equal kernels share their code."""

    kind: str
    shape: Shape
    dtypes: tuple[DType, ...]  # of the operands: the reads, then the writes
    strides: tuple[Shape, ...]
    body: tuple[Line, ...] = ()
    stores: tuple[Store, ...] = ()
    detail: Any = None  # for a loop, (the vector axis, its lanes)

    def assemble(self) -> Assembly:
        code = Assembly()
        pointers = [code.operand(number) for number in range(len(self.dtypes))]
        _EMITTERS[self.kind](code, self, pointers)
        return code


def kernel_of(step: Step) -> Kernel:
    accesses = step.reads + step.writes
    shape, strides, detail = step.shape, [x.strides for x in accesses], step.detail
    if step.kind == "ufunc":
        shape, strides = loops.coalesce(shape, loops.axis_order(len(shape), step.writes), strides)
    elif step.kind == "running":
        name, along = detail
        others = [axis for axis in loops.axis_order(len(shape), step.writes) if axis != along]
        outer, steps = loops.coalesce(shape, others, strides)
        shape, detail = (*(outer or (1,)), shape[along]), name
        strides = [(*(each or (0,)), whole[along]) for each, whole in zip(steps, strides)]
    elif step.kind == "loop" and step.size == 1:
        shape, strides, detail = (), [()] * len(strides), (None, 1)
    elif step.kind == "loop":
        inner, reduced = loops.vector_axis(step), step.reduced
        order = loops.axis_order(len(shape), accesses)
        if any(store.positions for store in step.stores):
            order.sort()  # where a position repeats, the last write must win
        # Reduced axes go inside the others, so that totals stay in registers.
        order.sort(key=lambda axis: (axis in reduced, axis == inner))
        shape, strides = loops.coalesce(shape, order, strides)
        if inner is None:
            detail = (None, 1)
        else:
            kept = _kept_axes(shape, strides, step.stores)
            axis = len(shape) - 1 if inner in reduced else kept - 1
            lanes = loops.lanes(step) * (
                4 if reduced and len(step.body) < 16 else 1
            )  # hides an add's latency
            while lanes > loops.lanes(step) and shape[axis] % lanes and shape[axis] < 4 * lanes:
                lanes //= 2
            detail = (axis, min(lanes, 1 << (shape[axis] - 1).bit_length()))
    dtypes = tuple([x.buffer.dtype for x in accesses])
    return Kernel(step.kind, shape, dtypes, tuple(strides), tuple(step.body), tuple(step.stores), detail)


def _kept_axes(shape: Shape, strides: Any, stores: Any) -> int:
    """How many leading axes are not reduced."""
    for store, write in zip(stores, strides[-len(stores) :]):
        if store.reducer:
            return sum(map(bool, write))
    return len(shape)


class _Loop:
    """A nest of loops around fused arithmetic, with one axis in the lanes of vectors."""

    def __init__(self, code: Assembly, kernel: Kernel, pointers: list[str]) -> None:
        self.code, self.kernel, self.pointers = code, kernel, pointers
        self.axis, self.lanes = kernel.detail
        self.kept = _kept_axes(kernel.shape, kernel.strides, kernel.stores)
        self.writes = list(enumerate(kernel.stores, len(pointers) - len(kernel.stores)))
        self.reductions = [(operand, store) for operand, store in self.writes if store.reducer]
        self.neutral = [
            Vector.of(arithmetic.neutral(store.reducer or "", kernel.dtypes[i]), kernel.dtypes[i], self.lanes)
            for i, store in self.reductions
        ]
        self.fixed = {  # numbers that are loaded once, before the loops
            number: self._load(line, (), self.lanes, {})
            for number, line in enumerate(kernel.body)
            if line.name == "load" and not line.inputs and not any(kernel.strides[line.detail[0]])
        }
        self._outer((), self.lanes)

    def _spans(self, axis: int, active: int) -> list[tuple[int, int, int, int]]:
        """(start, stop, step, active lanes) for the whole vectors along an axis, and for what is left."""
        length = self.kernel.shape[axis]
        if axis != self.axis:
            return [(0, length, 1, active)]
        whole = length - length % self.lanes
        spans = [(0, whole, self.lanes, self.lanes), (whole, length, self.lanes, length - whole)]
        return [span for span in spans if span[0] < span[1]]

    def _outer(self, at: tuple[Position, ...], active: int) -> None:
        if len(at) < self.kept:
            for start, stop, step, lanes in self._spans(len(at), active):
                self.code.loop(start, stop, step, lambda i, _, lanes=lanes: self._outer((*at, i), lanes))  # type: ignore[misc]
            return
        for (operand, store), total in zip(self.reductions, self._inner(at, active)):
            if self.axis is not None and self.axis >= self.kept:
                while total.lanes > 1:
                    half = total.lanes // 2
                    low, high = (self.code.shuffle(total, range(i, i + half)) for i in (0, half))
                    total = arithmetic.apply(self.code, store.reducer or "", low, high)
            self.code.store(
                total, self._address(operand, at), self._stride(operand), min(active, total.lanes)
            )

    def _inner(self, at: tuple[Position, ...], active: int) -> list[Vector]:
        """The totals over the remaining axes."""
        if len(at) == len(self.kernel.shape):
            return self._entry(at, active)
        parts = [
            self._runs(start, stop, stop - start, step, lambda i, lanes=lanes: self._inner((*at, i), lanes))  # type: ignore[misc]
            for start, stop, step, lanes in self._spans(len(at), active)
        ]
        return parts[0] if len(parts) == 1 else self._combine(*parts)

    def _runs(
        self, start: Position, stop: Position, most: int, step: int, body: Callable[[Position], list[Vector]]
    ) -> list[Vector]:
        span = step
        while span * _RUN * 2 < most:
            span *= _RUN

        def run(i: Position, totals: list[Vector]) -> list[Vector]:
            if span == step:
                return self._combine(totals, body(i))
            end = self.code.least(self.code.emit(f"add i64 {i}, {span}"), stop)
            return self._combine(totals, self._runs(i, end, span, step, body))

        return self.code.loop(start, stop, span, run, self.neutral)

    def _combine(self, left: list[Vector], right: list[Vector]) -> list[Vector]:
        reducers = [store.reducer or "" for _, store in self.reductions]
        return [arithmetic.apply(self.code, *each) for each in zip(reducers, left, right)]

    def _entry(self, at: tuple[Position, ...], active: int) -> list[Vector]:
        """The body itself: all loads come before all stores, so a buffer may be updated in place."""
        code, values = self.code, dict(self.fixed)
        for number, line in enumerate(self.kernel.body):
            if number in values:
                continue
            if line.name == "load":
                values[number] = self._load(line, at, active, values)
            elif line.name == "literal":
                values[number] = Vector.of(line.detail, line.dtype, self.lanes)
            else:
                values[number] = arithmetic.line(
                    code, line.name, line.dtype, *(values[i] for i in line.inputs)
                )
        for operand, store in self.writes:
            if not store.reducer:
                x, address, stride = values[store.line], self._address(operand, at), self._stride(operand)
                if store.positions:
                    address = self._move(address, x.dtype, self._offsets(store.positions, store.axes, values))
                if store.adds:
                    x = arithmetic.apply(code, "add", code.load(address, x.dtype, stride, x.lanes, active), x)
                code.store(x, address, stride, active)
        terms = [values[store.line] for _, store in self.reductions]
        if active < self.lanes and self.axis >= self.kept:
            mask = Vector.listing([lane < active for lane in range(self.lanes)], BOOL)
            terms = [arithmetic.where(code, mask, *pair) for pair in zip(terms, self.neutral)]
        return terms

    def _load(self, line: Line, at: tuple[Position, ...], active: int, values: dict[int, Vector]) -> Vector:
        (operand, axes), offsets = line.detail, None
        address = self._address(operand, at)
        if line.inputs:
            offsets = self._offsets(line.inputs, axes, values)
            if not any(map(self._varies, line.inputs)):
                address, offsets = self._move(address, line.dtype, offsets), None
        return self.code.load(address, line.dtype, self._stride(operand), self.lanes, active, offsets)

    def _varies(self, number: int) -> bool:
        """Whether a line's value differs between lanes."""
        line = self.kernel.body[number]
        return (line.name == "load" and self._stride(line.detail[0]) != 0) or any(
            map(self._varies, line.inputs)
        )

    def _offsets(self, lines: tuple[int, ...], axes: Any, values: dict[int, Vector]) -> Vector:
        """Positions were checked earlier. They are clamped too, as another thread could have changed them."""
        total = Vector.of(0, INT, self.lanes)
        for line, (length, stride) in zip(lines, axes):
            safe = self.code.intrinsic("umin", values[line], total.like(length - 1))
            offset = arithmetic.apply(self.code, "multiply", safe, total.like(stride))
            total = arithmetic.apply(self.code, "add", total, offset)
        return total

    def _move(self, address: str, dtype: DType, offsets: Vector) -> str:
        return self.code.address(address, dtype, [(self.code.emit(f"extractelement {offsets}, i32 0"), 1)])

    def _address(self, operand: int, at: tuple[Position, ...]) -> str:
        kernel = self.kernel
        return self.code.address(
            self.pointers[operand], kernel.dtypes[operand], zip(at, kernel.strides[operand])
        )

    def _stride(self, operand: int) -> int:
        return 0 if self.axis is None else self.kernel.strides[operand][self.axis]


def for_each(
    code: Assembly,
    kernel: Kernel,
    pointers: list[str],
    axes: int,
    body: Callable[[list[str]], None],
    axis: int = 0,
) -> None:
    """Loop over the leading axes, handing `body` the pointers at each position."""

    def advance(i: Position, _: Any) -> None:
        moves = zip(pointers, kernel.dtypes, kernel.strides)
        moved = [code.address(pointer, dtype, [(i, strides[axis])]) for pointer, dtype, strides in moves]
        for_each(code, kernel, moved, axes, body, axis + 1)

    if axis >= axes:
        body(pointers)
    else:
        code.loop(0, kernel.shape[axis], 1, advance)


def _call_numpy(
    code: Assembly,
    kernel: Kernel,
    pointers: list[str],
    outer: int,
    loop: machine.InnerLoop,
    sizes: Any,
    steps: Any,
) -> None:
    """Call one of NumPy's inner loops: `loop(pointers, sizes, steps in bytes, data)`."""
    tables = [code.room(8 * len(table)) for table in (pointers, sizes, steps)]

    def call(pointers: list[str]) -> None:
        for table, entries, kind in zip(tables, (pointers, sizes, steps), ("ptr", "i64", "i64")):
            for i, entry in enumerate(entries):
                code.lines.append(f"store {kind} {entry}, ptr {code.address(table, INT, [(i, 1)])}")
        function, data = (
            code.emit(f"inttoptr i64 {address} to ptr") for address in (loop.function, loop.data)
        )
        code.lines.append(f"call void {function}({', '.join(f'ptr {x}' for x in (*tables, data))})")

    for_each(code, kernel, pointers, outer, call)


def _ufunc(code: Assembly, kernel: Kernel, pointers: list[str]) -> None:
    steps = [(strides or (1,))[-1] * dtype.itemsize for strides, dtype in zip(kernel.strides, kernel.dtypes)]
    _call_numpy(
        code, kernel, pointers, len(kernel.shape) - 1, kernel.detail, kernel.shape[-1:] or (1,), steps
    )


def _running(code: Assembly, kernel: Kernel, pointers: list[str]) -> None:
    """Running totals along the last axis. The one before it goes in the lanes."""
    (count, length), dtype = kernel.shape[-2:], kernel.dtypes[0]
    (source_down, source_across), (down, across) = (strides[-2:] for strides in kernel.strides)
    start = -0.0 if kernel.detail == "add" else 1  # which leaves even the sign of a zero alone

    def rows(source: str, target: str, first: Position, active: int) -> None:
        def entry(i: Position, totals: list[Vector]) -> list[Vector]:
            place = code.address(source, dtype, [(first, source_down), (i, source_across)])
            x = code.load(place, dtype, source_down, totals[0].lanes, active)
            total = arithmetic.apply(code, kernel.detail, totals[0], x)
            code.store(total, code.address(target, dtype, [(first, down), (i, across)]), down, active)
            return [total]

        code.loop(0, length, 1, entry, [Vector.of(start, dtype, 1 << (active - 1).bit_length())])

    width = machine.vector_bytes() // max(4, dtype.itemsize) if source_down == down == 1 else 1

    def one(pointers: list[str]) -> None:
        products.each(code, count, width, partial(rows, pointers[0], pointers[1]))

    for_each(code, kernel, pointers, len(kernel.shape) - 2, one)


def _transpose(code: Assembly, kernel: Kernel, pointers: list[str]) -> None:
    def one(pointers: list[str]) -> None:
        shape = kernel.shape[-2:]
        source, target = (
            Matrix(pointer, *strides[-2:]) for pointer, strides in zip(pointers, kernel.strides)
        )
        if source.across != 1:
            shape, source, target = shape[::-1], source.T, target.T
        products.transpose(code, shape, kernel.dtypes[0], source, target)

    for_each(code, kernel, pointers, len(kernel.shape) - 2, one)


def _matmul(code: Assembly, kernel: Kernel, pointers: list[str]) -> None:
    if kernel.detail == "blas":
        return _blas(code, kernel, pointers)
    (a_m, _, a_k), (_, b_n, b_k), (out_m, out_n, _) = (strides[-3:] for strides in kernel.strides)

    def one(pointers: list[str]) -> None:
        matrices = map(Matrix, pointers, (a_m, b_k, out_m), (a_k, b_n, out_n), strict=False)
        products.multiply(code, kernel.detail, kernel.shape[-3:], kernel.dtypes[0], *matrices)

    for_each(code, kernel, pointers, len(kernel.shape) - 3, one)


def _substitute(code: Assembly, kernel: Kernel, pointers: list[str]) -> None:
    (a_m, _, a_k), *others = (strides[-3:] for strides in kernel.strides)

    def one(pointers: list[str]) -> None:
        b, out = (Matrix(pointer, *strides[:2]) for pointer, strides in zip(pointers[1:], others))
        a = Matrix(pointers[0], a_m, a_k)
        products.substitute(code, kernel.detail, kernel.shape[-3:], kernel.dtypes[0], a, b, out)

    for_each(code, kernel, pointers, len(kernel.shape) - 3, one)


def _blas(code: Assembly, kernel: Kernel, pointers: list[str]) -> None:
    loop = machine.inner_loop(np.matmul, kernel.dtypes)
    assert loop is not None
    m, n, k = kernel.shape[-3:]
    a, b, out = (strides[-3:] for strides in kernel.strides)
    steps = [
        stride * kernel.dtypes[0].itemsize for stride in (0, 0, 0, a[0], a[2], b[2], b[1], out[0], out[1])
    ]
    _call_numpy(code, kernel, pointers, len(kernel.shape) - 3, loop, (1, m, k, n), steps)


def _lapack(code: Assembly, kernel: Kernel, pointers: list[str]) -> None:
    for_each(code, kernel, pointers, len(kernel.shape), lapack.caller(code, kernel.detail))


def _scalars(code: Assembly, kernel: Kernel, pointers: list[str]) -> None:
    failed = code.room(1)
    code.store(Vector.of(False, BOOL, 1), failed, 1, 1)

    def turn(pointers: list[str]) -> None:
        values: list[Any] = []
        for name, dtype, inputs, detail in kernel.body:
            given, value = [values[i] for i in inputs], None
            if name == "load":
                value = code.load(code.address(pointers[detail[0]], dtype, [(detail[1], 1)]), dtype, 1, 1, 1)
            elif name == "store":
                code.store(given[0], code.address(pointers[detail[0]], dtype, [(detail[1], 1)]), 1, 1)
            elif name == "check":
                code.store(
                    arithmetic.apply(code, "add", code.load(failed, BOOL, 1, 1, 1), *given), failed, 1, 1
                )
            elif name == "bytes":
                value = Vector.of(np.frombuffer(detail, dtype).item(), dtype, 1)
            else:
                value = arithmetic.line(code, name, dtype, *given)
            values.append(value)

    for_each(code, kernel, pointers, len(kernel.shape), turn)
    _check(code, kernel, [failed])


def _check(code: Assembly, kernel: Kernel, pointers: list[str]) -> None:
    failed = code.emit(f"icmp ne i8 {code.emit(f'load i8, ptr {pointers[0]}')}, 0")
    code.status = code.emit(f"zext i1 {failed} to i32")


_EMITTERS: dict[str, Callable[[Assembly, Kernel, list[str]], object]] = {
    "loop": _Loop,
    "ufunc": _ufunc,
    "running": _running,
    "matmul": _matmul,
    "transpose": _transpose,
    "substitute": _substitute,
    "lapack": _lapack,
    "scalars": _scalars,
    "check": _check,
}
