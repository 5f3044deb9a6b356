"""A small writer of LLVM's text form: values, memory and counted loops. Every number is a vector."""

import struct
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from .types import BOOL, INT, DType

_BYTE = np.dtype(np.uint8)
_RARELY = '!{!"branch_weights", i32 1, i32 10000}'


def scalar_type(dtype: DType) -> str:
    """A float type that LLVM cannot compute with is only ever copied, so an integer of its size will do."""
    return {"f": "float", "d": "double", "?": "i1"}.get(dtype.char) or f"i{8 * dtype.itemsize}"


class Vector(NamedTuple):
    name: str
    dtype: DType
    lanes: int

    @property
    def type(self) -> str:
        return f"<{self.lanes} x {scalar_type(self.dtype)}>"

    @property
    def suffix(self) -> str:
        return f"v{self.lanes}{'f' if self.dtype.char in 'fd' else 'i'}{8 * self.dtype.itemsize}"

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    @staticmethod
    def of(number: float, dtype: DType, lanes: int) -> Vector:
        if dtype.kind == "f":
            text = "0x" + struct.pack(">d", dtype.type(number)).hex()
        else:
            text = str(bool(number)).lower() if dtype == BOOL else str(int(number))
        return Vector(f"splat ({scalar_type(dtype)} {text})", dtype, lanes)

    @staticmethod
    def listing(numbers: Sequence[int], dtype: DType) -> Vector:
        kind = scalar_type(dtype)
        entries = ", ".join([f"{kind} {number:d}" for number in numbers])
        return Vector(f"<{entries}>", dtype, len(numbers))

    def like(self, number: float) -> Vector:
        return Vector.of(number, self.dtype, self.lanes)


class Assembly:
    """One function, `i32 (ptr %operands)`. It returns 0 unless the program must stop."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.declarations: set[str] = set()
        self.status = "0"
        self._block = "entry"
        self._rooms: list[str] = []

    def text(self, name: str) -> str:
        body = "\n".join(self._rooms + self.lines)
        return f"define i32 @{name}(ptr %operands) #0 {{\nentry:\n{body}\nret i32 {self.status}\n}}\n"

    def emit(self, instruction: str) -> str:
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {instruction}")
        return name

    def vector(self, dtype: DType, lanes: int, instruction: str) -> Vector:
        return Vector(self.emit(instruction), dtype, lanes)

    def call(self, result: str, function: str, *arguments: str) -> str:
        types = [a[: a.index(">") + 1] if a.startswith("<") else a.split()[0] for a in arguments]
        self.declarations.add(f"declare {result} @{function}({', '.join(types)})")
        instruction = f"call {result} @{function}({', '.join(arguments)})"
        if result != "void":
            return self.emit(instruction)
        self.lines.append(instruction)
        return ""

    def intrinsic(self, name: str, *inputs: Vector) -> Vector:
        first = inputs[0]
        return first._replace(name=self.call(first.type, f"llvm.{name}.{first.suffix}", *map(str, inputs)))

    def least(self, a: str | int, b: str | int) -> str:
        return self.call("i64", "llvm.smin.i64", f"i64 {a}", f"i64 {b}")

    def shuffle(self, x: Vector, lanes: Iterable[int], other: Vector | None = None) -> Vector:
        picks = Vector.listing(list(lanes), np.dtype(np.int32))
        second = other or x._replace(name="poison")
        return self.vector(x.dtype, picks.lanes, f"shufflevector {x}, {second}, {picks}")

    def splat(self, x: Vector, lanes: int) -> Vector:
        return self.vector(
            x.dtype, lanes, f"shufflevector {x}, {x.type} poison, <{lanes} x i32> zeroinitializer"
        )

    # Memory. Strides are in entries, and only the first `active` lanes touch memory.

    def room(self, size: int) -> str:
        """So many bytes on the stack. They are set aside once, even if this is inside a loop."""
        self._rooms.append(f"%room{len(self._rooms)} = alloca [{size} x i8], align 64")
        return f"%room{len(self._rooms) - 1}"

    def operand(self, number: int) -> str:
        return self.emit(f"load ptr, ptr {self.emit(f'getelementptr ptr, ptr %operands, i64 {number}')}")

    def address(self, pointer: str, dtype: DType, terms: Iterable[tuple[str | int, int]]) -> str:
        """`pointer` moved on by the sum of position * stride."""
        for position, stride in terms:
            if stride and position != 0:
                size = stride * dtype.itemsize
                offset = (
                    position * size if type(position) is int else self.emit(f"mul nsw i64 {position}, {size}")
                )
                pointer = self.emit(f"getelementptr i8, ptr {pointer}, i64 {offset}")
        return pointer

    def _scattered(self, pointer: str, dtype: DType, stride: int, lanes: int, offsets: Vector | None) -> str:
        steps = Vector.listing([lane * stride for lane in range(lanes)], INT)
        if offsets is not None:
            steps = self.vector(INT, lanes, f"add {steps}, {offsets.name}")
        return f"<{lanes} x ptr> " + self.emit(f"getelementptr {scalar_type(dtype)}, ptr {pointer}, {steps}")

    def load(
        self, pointer: str, dtype: DType, stride: int, lanes: int, active: int, offsets: Vector | None = None
    ) -> Vector:
        if dtype == BOOL:
            byte = self.load(pointer, _BYTE, stride, lanes, active, offsets)
            return self.vector(BOOL, lanes, f"icmp ne {byte}, zeroinitializer")
        zeros, align = Vector("zeroinitializer", dtype, lanes), min(dtype.itemsize, 8)
        mask = [lane < active for lane in range(lanes)]
        if offsets is not None or (abs(stride) > 1 and lanes > 1):
            where = self._scattered(pointer, dtype, stride, lanes, offsets)
            function = f"llvm.masked.gather.{zeros.suffix}.v{lanes}p0"
        elif stride == 0 and lanes > 1:
            return self.splat(self.load(pointer, dtype, 1, 1, 1), lanes)
        else:
            where, function = f"ptr {pointer}", f"llvm.masked.load.{zeros.suffix}.p0"
            if stride == -1:
                where, mask = f"ptr {self.address(pointer, dtype, [(lanes - 1, -1)])}", mask[::-1]
        if active == lanes and where.startswith("ptr"):
            x = self.vector(dtype, lanes, f"load {zeros.type}, {where}, align {align}")
        else:
            name = self.call(
                zeros.type, function, where, f"i32 {align}", str(Vector.listing(mask, BOOL)), str(zeros)
            )
            x = zeros._replace(name=name)
        return self.shuffle(x, reversed(range(lanes))) if stride == -1 and offsets is None else x

    def store(self, x: Vector, pointer: str, stride: int, active: int) -> None:
        if x.dtype == BOOL:
            x = self.vector(_BYTE, x.lanes, f"zext {x} to <{x.lanes} x i8>")
        align, contiguous = min(x.dtype.itemsize, 8), stride == 1 or x.lanes == 1
        if contiguous and active == x.lanes:
            self.lines.append(f"store {x}, ptr {pointer}, align {align}")
            return
        if contiguous:
            where, function = f"ptr {pointer}", f"llvm.masked.store.{x.suffix}.p0"
        else:
            where = self._scattered(pointer, x.dtype, stride, x.lanes, None)
            function = f"llvm.masked.scatter.{x.suffix}.v{x.lanes}p0"
        mask = Vector.listing([lane < active for lane in range(x.lanes)], BOOL)
        self.call("void", function, str(x), where, f"i32 {align}", str(mask))

    def if_any(self, condition: Vector, compute: Callable[[], Vector], otherwise: Vector) -> Vector:
        """`compute()` if the condition holds in some lane, which should be rare."""
        holds = self.call("i1", f"llvm.vector.reduce.or.v{condition.lanes}i1", str(condition))
        label, before = f"if{len(self.lines)}", self._block
        self.lines += [f"br i1 {holds}, label %{label}, label %after{label}, !prof {_RARELY}", f"{label}:"]
        computed, self._block = compute(), f"after{label}"
        self.lines += [f"br label %{self._block}", f"{self._block}:"]
        sources = f"[{computed.name}, %{label}], [{otherwise.name}, %{before}]"
        return self.vector(computed.dtype, computed.lanes, f"phi {computed.type} {sources}")

    def loop(
        self,
        start: str | int,
        stop: str | int,
        step: int,
        body: Callable[[str | int, list[Vector]], list[Vector] | None],
        carried: Sequence[Vector] = (),
    ) -> list[Vector]:
        """`for i in range(start, stop, step): carried = body(i, carried)`, which must run at least once."""
        if isinstance(start, int) and isinstance(stop, int) and stop - start <= step:
            return body(start, list(carried)) or []
        label, before = f"loop{len(self.lines)}", self._block
        self.lines += [f"br label %{label}", f"{label}:"]
        self._block, first = label, len(self.lines)
        position = self.emit("")  # filled in below, once the loop's last block is known
        current = [x._replace(name=self.emit("")) for x in carried]
        results = body(position, current) or []
        following = self.emit(f"add nsw i64 {position}, {step}")
        more = self.emit(f"icmp slt i64 {following}, {stop}")
        phis = [("i64", start, following)] + [(a.type, a.name, b.name) for a, b in zip(carried, results)]
        for line, (kind, initial, later) in enumerate(phis, first):
            self.lines[line] += f"phi {kind} [{initial}, %{before}], [{later}, %{self._block}]"
        self._block = f"after{label}"
        self.lines += [f"br i1 {more}, label %{label}, label %{self._block}", f"{self._block}:"]
        return results
