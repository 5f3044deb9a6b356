"""SciPy's sparse matrices, as constants in products. They are never made dense."""

import math
import weakref
from functools import cached_property
from typing import Any, NoReturn

import numpy as np

from ..core.op import Array, Op, Operand, define
from .linalg import matmul


class Entries:
    """A sparse matrix that nobody writes to. To an operation it is a setting, like an axis."""

    def __init__(self, matrix: Any, original: Entries | None = None) -> None:
        self.matrix, self._original = matrix, original

    def __repr__(self) -> str:
        return "<sparse {} x {}, with {} entries>".format(*self.matrix.shape, self.matrix.nnz)

    def transposed(self) -> Entries:
        return self._original or self._transpose

    @cached_property
    def _transpose(self) -> Entries:
        return Entries(self.matrix.T, self)  # it shares the memory

    @cached_property
    def places(self) -> tuple[Array, Array]:
        """The row and the column of each number in `matrix.data`."""
        if self._original:
            return self._original.places[::-1]
        rows = np.repeat(np.arange(self.matrix.shape[0]), np.diff(self.matrix.indptr))
        return rows, self.matrix.indices.astype(int)


def _product(x: Array, entries: Entries) -> Array:
    """The matrix times each vector along the last axis of `x`."""
    matrix, stack = entries.matrix, x.shape[:-1]
    if not stack:
        return (matrix @ x).reshape(matrix.shape[0])
    return (matrix @ x.reshape(math.prod(stack), x.shape[-1]).T).T.reshape(*stack, matrix.shape[0])


sparse_matvec: Op = define(
    "sparse_matvec", _product, lambda g, out, x, entries: sparse_matvec(g, entries.transposed())
)


class Sparse(Operand):
    """What `al.as_array` makes of a sparse matrix: a copy that has `@`, `.dot` and `.T`.

    With `less = (u, v)` it stands for the matrix minus outer(u, v), which is how columns are centred without
    filling in their zeros.
    """

    level = math.inf  # it goes first, so that nothing ever holds one

    def __init__(self, entries: Entries, less: tuple[Array, Array] | None = None) -> None:
        self.entries, self.shape, self.dtype = entries, entries.matrix.shape, entries.matrix.dtype
        self.less = less

    @staticmethod
    def of_rows(matrix: Any, centre: Array = None) -> Sparse:
        """A CSR matrix that nobody will write to, with `centre` taken from each row. It is not copied."""
        less = None if centre is None else (np.ones(matrix.shape[0], centre.dtype), centre)
        return Sparse(Entries(matrix), less)

    def take_rows(self, rows: Any) -> Sparse:
        """The rows at a slice, a mask or some positions."""
        less = None if self.less is None else (self.less[0][rows], self.less[1])
        return Sparse(Entries(self.entries.matrix[rows]), less)

    def __repr__(self) -> str:
        return repr(self.entries)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NoReturn:
        _refuse("Converting to an ndarray")

    def apply(self, op: Op, inputs: tuple[Any, ...]) -> Array:
        if op is not matmul:
            _refuse(f"`{op.name}`")
        a, b = inputs
        if type(a) is type(b):
            _refuse("A product with another sparse matrix")
        left, right = np.shape(a), np.shape(b)
        if not left or not right or left[-1] != right[-2:][0]:
            raise ValueError(f"Shapes {left} and {right} do not fit in a matrix product. Is a .T missing?")
        if b is self:
            return self._times(a, self.entries.transposed(), self.less and self.less[::-1])
        if b.ndim == 1:
            return self._times(b, self.entries, self.less)
        return self._times(b.mT, self.entries, self.less).mT

    @staticmethod
    def _times(x: Array, entries: Entries, less: tuple[Array, Array] | None) -> Array:
        product = sparse_matvec(x, entries)
        return product if less is None else product - (x @ less[1])[..., None] * less[0]

    def _view(self, op: Any, settings: tuple[Any, ...], writeable: bool = True) -> Any:
        if getattr(op, "name", None) != "transpose":
            _refuse("Indexing or reshaping")
        return self if settings[0] == (0, 1) else self._transpose

    @cached_property
    def _transpose(self) -> Sparse:
        """Kept, since `jit` knows a sparse argument by its identity."""
        return Sparse(self.entries.transposed(), self.less and self.less[::-1])

    def _layout(self, order: str = "C") -> Array:
        _refuse("Reshaping")


def _refuse(what: str) -> NoReturn:
    raise TypeError(
        f"{what} is not supported for a sparse matrix, which can only be a constant in `A @ x` or `x @ A`. "
        "Do other arithmetic on it in SciPy beforehand, or call .toarray() if it is small. In a network, the "
        "first layer must be nn.Linear."
    )


# The copies that a graph or a program still holds, by the id of their source: a loop needs only one.
_COPIES: weakref.WeakValueDictionary[int, Entries] = weakref.WeakValueDictionary()


def as_sparse(matrix: Any) -> Sparse:
    """A SciPy sparse matrix or array as it is now."""
    if matrix.ndim != 2:
        raise TypeError(f"A sparse matrix must have two axes, but this has shape {matrix.shape}. Reshape it.")
    if matrix.format == "csc":  # its transpose is in rows already
        return Sparse(_copy_of(matrix.T, id(matrix)).transposed())
    return Sparse(_copy_of(matrix.tocsr(), id(matrix)))


def _copy_of(rows: Any, source: int) -> Entries:
    entries = _COPIES.get(source)
    if entries is None or not _same(entries.matrix, rows):
        entries = _COPIES[source] = Entries(rows.copy())
    return entries


def _same(a: Any, b: Any) -> bool:
    pairs = (a.indptr, b.indptr), (a.indices, b.indices), (a.data, b.data)
    return (a.shape, a.dtype) == (b.shape, b.dtype) and all(np.array_equal(*pair) for pair in pairs)
