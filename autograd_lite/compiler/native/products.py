"""Matrix products that BLAS is not made for: small ones, thin ones, and blocks of a chain of row-wise work.

With the shapes built in, a tile of the result stays in registers and nothing has to be packed first.

    "rows"      each entry of `a` times a row of `b`, which must be contiguous
    "columns"   the same with the roles swapped, for a result that is stored by columns
    "dots"      rows of `a` against columns of `b`, both contiguous
    "blas"      NumPy's own loop, which is best for large products
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import product
from typing import NamedTuple

from . import arithmetic, machine
from .assembly import Assembly, Vector
from .types import DType, Shape

Position = str | int
LARGE = 1 << 28  # multiplications from which BLAS's packing pays, unless the product is thin
# For each form, the axes of `a` and of `b` of which one must be contiguous.
CONTIGUOUS = {"rows": ((), (-1,)), "columns": ((-2,), ()), "dots": ((-1,), (-2,)), "blas": ((-1, -2),) * 2}
_THIN = 48
_PANEL = 1 << 16  # bytes of a matrix that are copied side by side
_REUSES = 4  # tiles that must read a panel, for that to pay
_DEPTH = 512  # terms added up before a tile is stored: a panel of `b` stays in cache, and rounding small


class Matrix(NamedTuple):
    pointer: str
    down: int
    across: int

    @property
    def T(self) -> Matrix:
        return Matrix(self.pointer, self.across, self.down)


class Triangle(NamedTuple):
    is_lower: bool
    is_unit: bool  # its diagonal counts as ones


def choose_form(shape: Shape, a: Shape, b: Shape, out: Shape, dtype: DType) -> str:
    """The cheapest form, in cycles, given (m, n, k) and each matrix's strides."""
    m, n, k = shape
    if m * n * k >= LARGE and min(shape) > _THIN:
        return "blas"
    lanes = machine.vector_bytes() // dtype.itemsize

    def vectors(length: int) -> int:
        return -(-length // lanes)

    def transposing(stride: int, rows: int, columns: int) -> float:
        return 0 if stride == 1 else 3 * lanes * vectors(rows) * vectors(columns)

    costs = {
        "rows": m * k * vectors(n) / 2 + transposing(b[1], k, n) + (out[1] != 1) * 2 * m * n,
        "columns": n * k * vectors(m) / 2 + transposing(a[0], m, k) + (out[0] != 1) * 2 * m * n,
        "dots": m * n * (vectors(k) / 2 + 1.2) + transposing(a[1], m, k) + transposing(b[0], k, n),
    }
    return min(costs, key=costs.__getitem__)


def multiply(
    code: Assembly, form: str, shape: Shape, dtype: DType, a: Matrix, b: Matrix, out: Matrix
) -> None:
    m, n, k = shape
    if form == "columns" or (form == "dots" and n > m):
        m, n, a, b, out = n, m, b.T, a.T, out.T
    tiles = _Tiles(code, dtype)
    (tiles.dots if form == "dots" else tiles.rows)(m, n, k, a, b, out)


def substitute(
    code: Assembly, triangle: Triangle, shape: Shape, dtype: DType, a: Matrix, b: Matrix, out: Matrix
) -> None:
    """Solve `a @ out = b`. It is a product whose rows depend on the earlier ones."""
    (m, n, _), tiles = shape, _Tiles(code, dtype)
    if not triangle.is_lower:  # read from the last corner, an upper triangle is a lower one
        a = Matrix(tiles.at(a, m - 1, m - 1).pointer, -a.down, -a.across)
        b, out = (Matrix(tiles.at(x, m - 1, 0).pointer, -x.down, x.across) for x in (b, out))
    tiles.substitute(m, n, triangle.is_unit, a, b, out)


def transpose(code: Assembly, shape: Shape, dtype: DType, source: Matrix, target: Matrix) -> None:
    """Copy contiguous rows to contiguous columns, a square of registers at a time."""
    _Tiles(code, dtype).transpose(shape[0], shape[1], source, target)


def _spans(length: int, step: int) -> Iterator[tuple[int, int, int]]:
    """(start, stop, step) for the whole tiles along an axis, and for what is left."""
    whole = length - length % step
    return (
        (start, stop, min(step, stop - start))
        for start, stop in [(0, whole), (whole, length)]
        if start < stop
    )


def each(code: Assembly, length: int, step: int, body: Callable[[Position, int], None]) -> None:
    """`body(start, size)` for each tile along an axis."""
    for start, stop, size in _spans(length, step):
        code.loop(start, stop, size, lambda i, _, size=size: body(i, size))  # type: ignore[misc]


def _best_tile(m: int, n: int) -> tuple[int, int]:
    """The tile that takes the fewest cycles: for its multiplications, its loads, or an addition's latency."""

    def cycles(tile: tuple[int, int]) -> float:
        pieces = product(_spans(m, tile[0]), _spans(n, tile[1]))
        return sum(
            (stop - start)
            // rows
            * (end - first)
            // columns
            * (max(rows * columns, rows + 2 * columns, 8) + 1)
            + m * n / 100  # each kind of tile is more code to compile
            for (start, stop, rows), (first, end, columns) in pieces
        )

    tiles = product(range(1, min(m, 12) + 1), range(1, min(n, 8) + 1))
    return min(((r, c) for r, c in tiles if (r + 1) * c + 2 <= machine.vector_registers()), key=cycles)


class _Tiles:
    """Writes the loops over tiles of registers."""

    def __init__(self, code: Assembly, dtype: DType) -> None:
        self.code, self.dtype = code, dtype
        self.lanes = machine.vector_bytes() // dtype.itemsize
        self.zero = Vector.of(0, dtype, self.lanes)

    def at(self, matrix: Matrix, row: Position, column: Position) -> Matrix:
        moved = self.code.address(matrix.pointer, self.dtype, [(row, matrix.down), (column, matrix.across)])
        return matrix._replace(pointer=moved)

    def load(self, matrix: Matrix, row: int, column: int, stride: int, active: int) -> Vector:
        pointer = self.at(matrix, row, column).pointer
        return self.code.load(pointer, self.dtype, stride, self.lanes, min(active, self.lanes))

    def store(self, x: Vector, matrix: Matrix, row: Position, column: int, active: int) -> None:
        self.code.store(x, self.at(matrix, row, column).pointer, matrix.across, min(active, x.lanes))

    def add_products(self, left: Iterable[Vector], right: list[Vector], sums: list[Vector]) -> list[Vector]:
        """`left` is lazy, so that only one of its vectors needs a register at a time."""
        totals = iter(sums)
        return [self.code.intrinsic("fmuladd", x, y, next(totals)) for x in left for y in right]

    def tile(self, a: Matrix, b: Matrix, rows: int, columns: int, depth: Position) -> list[Vector]:
        """The first rows and columns of a product, with the vectors of each row in turn."""
        offsets = range(0, columns, self.lanes)

        def term(p: Position, sums: list[Vector]) -> list[Vector]:
            column, row = self.at(a, 0, p), self.at(b, p, 0)
            right = [self.load(row, 0, c, 1, columns - c) for c in offsets]
            return self.add_products(
                (self.load(column, r, 0, 0, self.lanes) for r in range(rows)), right, sums
            )

        zeros = [self.zero] * (rows * len(offsets))
        return zeros if depth == 0 else self.code.loop(0, depth, 1, term, zeros)

    def substitute(self, m: int, n: int, is_unit: bool, a: Matrix, b: Matrix, out: Matrix) -> None:
        code, height = self.code, min(m, 6)

        def tile(i: Position, rows: int, j: Position, columns: int) -> None:
            sums = iter(self.tile(self.at(a, i, 0), self.at(out, 0, j), rows, columns, i))
            corner, source, target = self.at(a, i, i), self.at(b, i, j), self.at(out, i, j)
            found: dict[tuple[int, int], Vector] = {}
            for r, c in product(range(rows), range(0, columns, self.lanes)):
                total = next(sums)
                for p in range(r):
                    total = code.intrinsic(
                        "fmuladd", self.load(corner, r, p, 0, self.lanes), found[p, c], total
                    )
                x = arithmetic.apply(code, "subtract", self.load(source, r, c, b.across, columns - c), total)
                if not is_unit:
                    x = arithmetic.apply(code, "divide", x, self.load(corner, r, r, 0, self.lanes))
                found[r, c] = x
                self.store(x, target, r, c, columns - c)

        def band(i: Position, rows: int) -> None:
            each(code, n, machine.vector_registers() // 8 * self.lanes, partial(tile, i, rows))

        band(0, first := m % height or height)
        if first < m:
            code.loop(first, m, height, lambda i, _: band(i, height))

    def padded(self, length: int) -> int:
        return -(-length // self.lanes) * self.lanes

    def packed(self, source: Matrix, count: Position, columns: int, room: str) -> Matrix:
        """A copy of the start of each row, side by side. Rows that lie far apart crowd out each other."""
        target = Matrix(room, self.padded(columns), 1)

        def copy(p: Position, _: object) -> None:
            for c in range(0, columns, self.lanes):
                self.store(self.load(self.at(source, p, 0), 0, c, 1, columns - c), target, p, c, self.lanes)

        self.code.loop(0, count, 1, copy)
        return target

    def rows(self, m: int, n: int, k: int, a: Matrix, b: Matrix, out: Matrix) -> None:
        code, lanes, size = self.code, self.lanes, self.dtype.itemsize
        height, width = _best_tile(m, -(-n // lanes))
        step = width * lanes
        packs_a = n >= 2 * step and a.down == 1 and min(k, _DEPTH) * abs(a.across) * size > 4 * _PANEL
        packs_b = m >= _REUSES * height and k * abs(b.down) * size > _PANEL / 2
        band = min(m, 12 * height) if packs_a else m
        widths = [self.padded(band) * size * packs_a, step * size * packs_b]
        depth = -(-k // -(-k // min(_DEPTH, _PANEL // max(*widths, 1))))
        room_a, room_b = (code.room(depth * row) for row in widths)

        def part(start: Position, first: Position, count: int) -> None:
            """Some of the terms, for a band of the result's rows."""
            terms = k if depth == k else code.least(code.emit(f"sub i64 {k}, {start}"), depth)
            left = self.at(a, first, start)
            left = self.packed(left.T, terms, count, room_a).T if packs_a else left

            def panel(j: Position, columns: int) -> None:
                right = self.at(b, start, j)
                right = self.packed(right, terms, columns, room_b) if packs_b else right
                each(code, count, height, partial(tile, right, self.at(out, first, j), columns))

            def tile(right: Matrix, corner: Matrix, columns: int, i: Position, rows: int) -> None:
                sums, target = (
                    self.tile(self.at(left, i, 0), right, rows, columns, terms),
                    self.at(corner, i, 0),
                )
                is_first = code.emit(f"icmp eq i64 {start}, 0")
                for (r, c), total in zip(product(range(rows), range(0, columns, lanes)), sums):
                    if depth < k:
                        earlier = self.load(target, r, c, out.across, columns - c)
                        added = arithmetic.apply(code, "add", earlier, total)
                        total = code.vector(self.dtype, lanes, f"select i1 {is_first}, {total}, {added}")
                    self.store(total, target, r, c, columns - c)

            each(code, n, step, panel)

        code.loop(0, k, depth, lambda start, _: each(code, m, band, partial(part, start)))

    def dots(self, m: int, n: int, k: int, a: Matrix, b: Matrix, out: Matrix) -> None:
        height, width = _best_tile(m, n)

        def tile(i: Position, rows: int, j: Position, columns: int) -> None:
            def term(active: int, p: Position, sums: list[Vector]) -> list[Vector]:
                left, right = self.at(a, i, p), self.at(b, p, j)
                vectors = [self.load(right, 0, c, 1, active) for c in range(columns)]
                return self.add_products(
                    (self.load(left, r, 0, 1, active) for r in range(rows)), vectors, sums
                )

            sums = [self.zero] * (rows * columns)
            for start, stop, active in _spans(k, self.lanes):
                sums = self.code.loop(start, stop, self.lanes, partial(term, active), sums)
            target, lines = self.at(out, i, j), [sums[r * columns : (r + 1) * columns] for r in range(rows)]
            if out.across != 1:
                target, lines = target.T, [list(line) for line in zip(*lines)]
            self._store_totals(target, lines)

        each(self.code, m, height, lambda i, rows: each(self.code, n, width, partial(tile, i, rows)))

    def _store_totals(self, out: Matrix, lines: list[list[Vector]]) -> None:
        """Add up the lanes of each vector, many vectors at a time, and store each line's totals in a row."""
        code, lanes = self.code, self.lanes
        for column in range(0, len(lines[0]), lanes):
            length = min(lanes, len(lines[0]) - column)
            for row in range(0, len(lines), lanes // length):
                batch = lines[row : row + lanes // length]
                vectors = [x for line in batch for x in line[column : column + length]]
                for _ in range(lanes.bit_length() - 1):
                    pairs = zip(vectors[::2], [*vectors[1::2], self.zero])
                    vectors = [arithmetic.apply(code, "add", *self._unzip(x, y)) for x, y in pairs]
                for r in range(len(batch)):
                    picks = [min(r * length + c, lanes - 1) for c in range(1 << (length - 1).bit_length())]
                    self.store(code.shuffle(vectors[0], picks), out, row + r, column, length)

    def _unzip(self, x: Vector, y: Vector) -> list[Vector]:
        """The even lanes of two vectors, and the odd ones."""
        return [self.code.shuffle(x, range(first, 2 * self.lanes, 2), y) for first in (0, 1)]

    def transpose(self, m: int, n: int, source: Matrix, target: Matrix) -> None:
        def square(i: Position, rows: int, j: Position, columns: int) -> None:
            here, there = self.at(source, i, j), self.at(target, i, j)
            vectors = [
                self.load(here, r, 0, 1, columns) if r < rows else self.zero for r in range(self.lanes)
            ]
            for _ in range(self.lanes.bit_length() - 1):
                evens, odds = zip(*map(self._unzip, vectors[::2], vectors[1::2], strict=False))
                vectors = [*evens, *odds]
            for c in range(columns):
                self.store(vectors[c], there.T, c, 0, rows)

        each(
            self.code, m, self.lanes, lambda i, rows: each(self.code, n, self.lanes, partial(square, i, rows))
        )
