"""Linear systems as factorisations. Each is made once, and serves the matrix's transpose too.

Tiny ones are written out entry by entry, and then a whole stack goes through the vector lanes at once.
LAPACK factorises the others. Like NumPy, both compute in float64.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..capture.tape import Var
from ..native.lapack import Operand, routine
from ..native.products import Triangle
from ..native.types import BOOL, FLOAT, INT, DType, Shape
from .ir import Expr, NotNative, identity
lazy from .lower import Lowering

type Rows = list[list[Expr]]  # each entry of a matrix, for the whole stack

_TINY = 4
_INT32 = np.dtype(np.int32)


class Factors(NamedTuple):
    solve: Callable[[Expr, bool], Expr]  # of the right-hand side, and whether for the transpose
    diagonal: Expr
    swaps: Expr  # for each row, whether it was swapped with a later one


def _flipped(build: Lowering, x: Expr) -> Expr:
    """LAPACK reads by columns what lies here by rows."""
    return build.transpose(x, (*range(len(x.shape) - 2), len(x.shape) - 1, len(x.shape) - 2))


def _diagonal(build: Lowering, x: Expr) -> Expr:
    return build.view(x, (*identity(x.shape[:-1]), (len(x.shape) - 2, 1, 0)), x.shape[:-1])


def _lapack(
    build: Lowering, call: tuple[Any, ...], inputs: list[Expr], *outputs: tuple[Shape, DType]
) -> list[Expr]:
    """The operands are the other inputs, a copy of the first one to overwrite, and the outputs."""
    stack = np.broadcast_shapes(*(x.shape[:-2] for x in inputs))
    inputs = [build.broadcast(x, stack + x.shape[-2:]) for x in inputs]
    forms = [(inputs[0].shape, FLOAT), *((stack + shape, dtype) for shape, dtype in outputs)]
    try:
        called = build.make("lapack", (routine(*call), tuple(forms)), tuple(inputs), stack, BOOL)
    except ImportError:
        raise NotNative from None
    return [build.make("result", i, (called,), *form) for i, form in enumerate(forms)]


def _by_lapack(build: Lowering, a: Expr) -> Factors:
    n = a.shape[-1]
    call = "dgetrf", n, n, Operand(0), n, Operand(1), Operand(2)
    lu, pivots, _ = _lapack(build, call, [_flipped(build, a)], ((1, n), _INT32), ((), _INT32))

    swapping = "dlaswp", 1, Operand(1), n, 1, n, Operand(0), 1
    order = build.cast(_lapack(build, swapping, [build.constant(np.arange(n)[None], FLOAT), pivots])[0], INT)

    def solve(b: Expr, is_transposed: bool) -> Expr:
        shape = b.shape
        stack = [build.constant(x) for x in np.indices(shape[:-1], sparse=True)[:-1]]
        rows = [build.broadcast(x, shape[:-1]) for x in (*stack, build.reshape(order, a.shape[:-1]))]
        if is_transposed:
            x = _triangular(build, lu, _triangular(build, lu, b, True, False), False, True)
            return build.update(
                build.unique("empty", None, (), shape, FLOAT), x, identity(shape), shape, False, *rows
            )
        b, by_rows = (
            build.make("take", None, (b, *rows), shape, FLOAT),
            _flipped(build, lu),
        )
        return _triangular(build, by_rows, _triangular(build, by_rows, b, True, True), False, False)

    unmoved = build.constant(np.arange(1, n + 1), _INT32)
    return Factors(
        solve,
        _diagonal(build, lu),
        build.map("not_equal", BOOL, build.reshape(pivots, a.shape[:-1]), unmoved),
    )


def _by_entries(build: Lowering, a: Expr) -> Factors:
    """Gaussian elimination. A row moves up past the best so far if it leads with a larger entry."""
    do = functools.partial(_arithmetic, build)
    n, rows = a.shape[-1], [_columns(build, row) for row in _rows(build, a)]
    moves: list[tuple[int, int, Expr]] = []
    sizes = _columns(build, build.reduce("maximum", do("absolute", a), (len(a.shape) - 2,)))
    for k in range(n):
        for i in range(k + 1, n):
            moves.append((k, i, build.map("greater", BOOL, *(do("absolute", rows[j][k]) for j in (i, k)))))
            for j in range(n):
                rows[k][j], rows[i][j] = _swapped(build, moves[-1][2], rows[k][j], rows[i][j])
        rows[k][k] = _unless_noise(build, rows[k][k], sizes[k])
        for row in rows[k + 1 :]:
            row[k] = do("divide", row[k], rows[k][k])
            row[k + 1 :] = [
                do("subtract", x, do("multiply", row[k], y)) for x, y in zip(row[k + 1 :], rows[k][k + 1 :])
            ]

    def solve(b: Expr, is_transposed: bool) -> Expr:
        x, table = _rows(build, b), list(map(list, zip(*rows))) if is_transposed else rows
        for k, i, swap in () if is_transposed else moves:
            x[k], x[i] = _swapped(build, swap, x[k], x[i])
        x = _substituted(
            build, table, _substituted(build, table, x, True, not is_transposed), False, is_transposed
        )
        for k, i, swap in reversed(moves) if is_transposed else ():
            x[k], x[i] = _swapped(build, swap, x[k], x[i])
        return build.joined(x, -2)

    swaps = [swap for _, _, swap in moves] or [build.broadcast(build.constant(False), rows[0][0].shape)]
    diagonal, swapped = (build.joined(each, -1) for each in ([rows[k][k] for k in range(n)], swaps))
    return Factors(solve, *(build.reshape(x, (*a.shape[:-2], x.shape[-1])) for x in (diagonal, swapped)))


def _arithmetic(build: Lowering, name: str, *inputs: Expr) -> Expr:
    return build.map(name, FLOAT, *inputs)


def _unless_noise(build: Lowering, pivot: Expr, size: Expr) -> Expr:
    """0 if it is only rounding error. LAPACK rounds in another way, so NumPy must say if that is singular."""
    noise = build.map("multiply", FLOAT, size, build.filled(16 * np.finfo(FLOAT).eps, size))
    is_noise = build.map("less_equal", BOOL, build.map("absolute", FLOAT, pivot), noise)
    return build.map("where", FLOAT, is_noise, build.filled(0, pivot), pivot)


def _swapped(build: Lowering, condition: Expr, a: Expr, b: Expr) -> tuple[Expr, Expr]:
    return build.map("where", FLOAT, condition, b, a), build.map("where", FLOAT, condition, a, b)


def _rows(build: Lowering, x: Expr) -> list[Expr]:
    *stack, _, across = identity(x.shape)
    shape = (*x.shape[:-2], 1, x.shape[-1])
    return [build.view(x, (*stack, (None, 0, i), across), shape) for i in range(x.shape[-2])]


def _columns(build: Lowering, row: Expr) -> list[Expr]:
    return _rows(build, _flipped(build, row))


def _substituted(build: Lowering, table: Rows, b: list[Expr], is_lower: bool, is_unit: bool) -> list[Expr]:
    """The rows of the solution for one triangle of `table`."""
    x, order = list(b), range(len(b))[:: 1 if is_lower else -1]
    for count, i in enumerate(order):
        for j in order[:count]:
            x[i] = build.map("subtract", FLOAT, x[i], build.map("multiply", FLOAT, table[i][j], x[j]))
        x[i] = x[i] if is_unit else build.map("divide", FLOAT, x[i], table[i][i])
    return x


def _triangular(build: Lowering, a: Expr, b: Expr, is_lower: bool, is_unit: bool) -> Expr:
    n, stack = a.shape[-1], np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    a, b = build.cast(a, FLOAT), build.broadcast(build.cast(b, FLOAT), (*stack, *b.shape[-2:]))
    if n <= _TINY:
        table = [_columns(build, row) for row in _rows(build, a)]
        return build.joined(_substituted(build, table, _rows(build, b), is_lower, is_unit), -2)
    inputs = build.broadcast(a, (*stack, n, n)), b
    return build.make("substitute", Triangle(is_lower, is_unit), inputs, b.shape, FLOAT)


def _matrices(build: Lowering, out: Var, *arrays: Any) -> list[Expr]:
    if out.dtype.kind != "f" or not all(
        type(x) is Var and x.dtype.kind != "c" and math.prod(x.shape) for x in arrays
    ):
        raise NotNative
    return list(map(build.expr, arrays))


def _factors(build: Lowering, a: Expr) -> tuple[Factors, bool]:
    """Those of `a`, or else those of its transpose, if they have been made."""
    if a not in build.factors and (flipped := _flipped(build, a)) in build.factors:
        return build.factors[flipped], True
    if a not in build.factors:
        build.factors[a] = (_by_entries if a.shape[-1] <= _TINY else _by_lapack)(build, build.cast(a, FLOAT))
    return build.factors[a], False


def _solved(build: Lowering, a: Expr, b: Expr) -> Expr:
    if a in build.triangles or _flipped(build, a) in build.triangles:
        return _triangular(build, a, b, a in build.triangles, False)
    factors, is_transposed = _factors(build, a)
    b = build.broadcast(b, (*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), *b.shape[-2:]))
    _fail_at_zero(build, factors.diagonal)
    return factors.solve(build.cast(b, FLOAT), is_transposed)


def _fail_at_zero(build: Lowering, diagonal: Expr) -> None:
    """Eager code then raises NumPy's error, or gives its NaN."""
    size = build.map("absolute", FLOAT, build.cast(diagonal, FLOAT))
    build.fail_unless(build.map("greater", BOOL, size, build.filled(0, size)))


def _fail_unless_finite(build: Lowering, x: Expr) -> None:
    build.fail_unless(build.map("isfinite", BOOL, build.cast(x, FLOAT)))


def solve(build: Lowering, out: Var, a: Any, b: Any) -> Expr:
    return build.cast(_solved(build, *_matrices(build, out, a, b)), out.dtype)


def inv(build: Lowering, out: Var, a: Any) -> Expr:
    ones = build.constant(np.eye(out.shape[-1]))
    return build.cast(_solved(build, _matrices(build, out, a)[0], ones), out.dtype)


def solve_triangular(
    build: Lowering, out: Var, a: Any, b: Any, is_lower: bool, is_unit: bool, checks: bool
) -> Expr:
    a, b = _matrices(build, out, a, b)
    for x in (a, b) if checks else ():
        _fail_unless_finite(build, x)
    if not is_unit:
        _fail_at_zero(build, _diagonal(build, a))
    return build.cast(_triangular(build, a, b, bool(is_lower), bool(is_unit)), out.dtype)


def slogdet(build: Lowering, outs: tuple[Var, ...], a: Any) -> list[Expr]:
    _, diagonal, swaps = _factors(build, *_matrices(build, outs[0], a))[0]
    _fail_at_zero(build, diagonal)
    last = (len(diagonal.shape) - 1,)
    turns = build.map("where", FLOAT, swaps, build.constant(-1.0), build.constant(1.0))
    signs = [build.reduce("multiply", x, last) for x in (turns, build.map("sign", FLOAT, diagonal))]
    logs = build.call(np.log, FLOAT, build.map("absolute", FLOAT, diagonal))
    results = build.map("multiply", FLOAT, *signs), build.reduce("add", logs, last)
    return [build.cast(build.reshape(x, out.shape), out.dtype) for x, out in zip(results, outs)]


def cholesky(build: Lowering, out: Var, matrix: Any, checks: bool = False) -> Expr:
    a, n = build.cast(_matrices(build, out, matrix)[0], FLOAT), out.shape[-1]
    if checks:
        _fail_unless_finite(build, a)
    if n <= _TINY:
        rows, zero = [_columns(build, row) for row in _rows(build, a)], build.constant(0.0)
        for i, row in enumerate(rows):
            row[:i] = _substituted(build, rows, row[:i], True, False)
            rest = row[i]
            for x in row[:i]:
                rest = build.map("subtract", FLOAT, rest, build.map("multiply", FLOAT, x, x))
            row[i] = build.map("sqrt", FLOAT, _unless_noise(build, rest, row[i]))
            row[i + 1 :] = [build.broadcast(zero, rest.shape)] * (n - i - 1)
        root = build.joined([build.joined(row, -1) for row in rows], -2)
    else:
        whole, status = _lapack(build, ("dpotrf", "U", n, Operand(0), n, Operand(1)), [a], ((), _INT32))
        build.fail_if(build.cast(status, BOOL))
        root = build.map("where", FLOAT, build.constant(np.tri(n, dtype=bool)), whole, build.constant(0.0))
    _fail_at_zero(build, _diagonal(build, root))
    build.triangles.add(result := build.cast(root, out.dtype))
    return result
