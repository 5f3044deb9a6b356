"""A sparse product as expressions: take from the columns, multiply, and add up at the rows."""

from ...ops.sparse import Entries
from ..capture.tape import Var
from .ir import Expr
lazy from .lower import Lowering


def lower_sparse(build: Lowering, out: Var, x: Var, entries: Entries) -> Expr:
    """SciPy made the positions, so unlike those of an index they need no check."""
    matrix, stack = entries.matrix, x.shape[:-1]
    zeros = build.broadcast(build.constant(0, out.dtype), (matrix.shape[0], *stack))
    if not matrix.nnz:
        return build.reshape(zeros, out.shape)
    rows, columns = map(build.constant, entries.places)
    vectors = build.transpose(build.expr(x, out.dtype), (len(stack), *range(len(stack))))
    taken = build.make("take", None, (vectors, columns), (matrix.nnz, *stack), out.dtype)
    numbers = build.constant(matrix.data[: matrix.nnz].reshape(-1, *[1] * len(stack)), out.dtype)
    terms = build.map("multiply", out.dtype, taken, numbers)
    everywhere = tuple((axis, 1, 0) for axis in range(len(out.shape)))
    sums = build.update(zeros, terms, everywhere, zeros.shape, True, rows)
    return build.transpose(sums, (*range(1, len(out.shape)), 0))
