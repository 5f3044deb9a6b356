"""Complex numbers as pairs of real ones, so that their arithmetic fuses like any other.

In memory, a complex array is a real one with a last axis of 2. That form is computed only if something asks
for it: a result of the program, or an operation that is left to NumPy, such as an FFT.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ...core.op import OPS, Array, Op, Operand
from ...transforms.checkpoint import recall
from ..capture.tape import Instruction, Var, item
from ..native.types import DType, Shape
from .ir import Expr, NotNative, identity, stored_form
from .lower import Lowering

type Pair = tuple[Array, Array]

_WORTH_BLAS = 4096  # multiplications in a matrix product


class Part(Operand):
    """A real array that is being compiled. Plain NumPy code on it adds to the expressions."""

    def __init__(self, build: PairLowering, expr: Expr) -> None:
        self.build, self.expr, self.shape, self.dtype = build, expr, expr.shape, expr.dtype

    def apply(self, op: Op, inputs: tuple[Any, ...]) -> Part:
        dtype = op.forward(*[np.ones((), x.dtype) if type(x) is Part else x for x in inputs]).dtype
        return self.build.on_parts(op, inputs, np.broadcast_shapes(*map(np.shape, inputs)), dtype)


class PairLowering(Lowering):
    """A Lowering in which the expression of a complex Var is its form in memory."""

    def __init__(self, inputs: list[Var], tape: list[Instruction]) -> None:
        self._pairs: dict[Expr, tuple[Expr, Expr]] = {}
        self._joined: dict[tuple[Expr, Expr], Expr] = {}
        super().__init__(inputs, tape)

    def expr(self, x: Any, dtype: DType | None = None) -> Expr:
        if not _is_complex(x) or (type(x) is Var and x in self._exprs):
            return super().expr(x, dtype)
        numbers = np.asarray(x.constant if type(x) is Var else x)
        in_memory = np.stack([numbers.real, numbers.imag], -1).copy("C")
        whole = self.unique("constant", in_memory, (), in_memory.shape, in_memory.dtype)
        self._pairs[whole] = self.constant(numbers.real), self.constant(numbers.imag)
        if type(x) is Var:
            self._exprs[x] = whole
        return whole

    def carried(self, x: Any, carry: Var) -> Expr:
        if not _is_complex(carry):
            return super().carried(x, carry)
        if type(x) is Var and x.dtype == carry.dtype:
            return self.expr(x)
        return self._join(self._split(x, stored_form(carry)[1]), carry.shape)

    def on_parts(self, op: Op, inputs: Any, shape: Shape, dtype: DType) -> Part:
        """Lower an operation on real numbers, some of which are Parts."""

        def var(shape: Shape, dtype: DType) -> Var:
            return Var(np.broadcast_to(dtype.type(0), shape))

        arguments = [var(x.shape, x.dtype) if type(x) is Part else x for x in inputs]
        self._exprs.update({new: x.expr for new, x in zip(arguments, inputs) if type(x) is Part})
        return Part(self, super()._lower(op, tuple(arguments), var(shape, dtype)))

    def _split(self, x: Any, dtype: DType) -> Pair:
        """The two parts of any Var or number."""
        if not _is_complex(x):
            real = self.expr(x, dtype)
            return Part(self, real), Part(self, self.filled(0, real))
        if (whole := self.expr(x)) not in self._pairs:
            shape = whole.shape[:-1]
            real, imag = (self.view(whole, (*identity(shape), (None, 0, i)), shape) for i in range(2))
            self._pairs[whole], self._joined[real, imag] = (real, imag), whole
        real, imag = self._pairs[whole]
        return Part(self, self.cast(real, dtype)), Part(self, self.cast(imag, dtype))

    def _join(self, pair: Pair, shape: Shape) -> Expr:
        parts = self.broadcast(pair[0].expr, shape), self.broadcast(pair[1].expr, shape)
        if parts not in self._joined:
            whole = self.unique("empty", None, (), (*shape, 2), parts[0].dtype)
            for i, part in enumerate(parts):
                whole = self.update(whole, part, (*identity(shape), (None, 0, i)), shape, False)
            self._pairs[whole], self._joined[parts] = parts, whole
        return self._joined[parts]

    def _lower(self, op: Op, arguments: tuple[Any, ...], out: Var) -> Expr:
        if not any(map(_is_complex, (out, *arguments))):
            return super()._lower(op, arguments, out)
        if 0 in out.shape:
            shape, dtype = stored_form(out)
            return self.broadcast(self.constant(0, dtype), shape)
        try:
            result = self._compute(op, arguments, out)
        except NotNative, OverflowError:
            return self._lower_several(op, arguments, (out,))[0]
        return self._join(result, out.shape) if type(result) is tuple else result.expr

    def _compute(self, op: Op, arguments: tuple[Any, ...], out: Var) -> Any:
        """The result as a pair of Parts, or as one if it is real."""
        if any(type(x) is Var and x.dtype.char in "gG" for x in (out, *arguments)):
            raise NotNative
        if op in _LINEAR and _is_complex(out):
            return self._each_part(op, arguments, out)
        if op is OPS["power"] and type(arguments[1]) in (int, float) and arguments[1] == 2:
            op, arguments = OPS["square"], arguments[:1]
        if op is OPS["matmul"]:
            return self._product(out, *arguments)
        if op not in _FORMULAS or (out.kind is complex and op is OPS["divide"]):  # Python's own may raise
            raise NotNative
        numbers = [x.from_array(np.ones((), x.dtype)) if type(x) is Var else x for x in arguments]
        dtype = np.finfo(np.result_type(*numbers, 1j)).dtype
        return _FORMULAS[op](*[part for x in arguments for part in self._split(x, dtype)])

    def _each_part(self, op: Op, arguments: tuple[Any, ...], out: Var) -> Pair:
        if op is OPS["sparse_matvec"] and arguments[1].matrix.dtype.kind == "c":
            raise NotNative
        dtype, data = stored_form(out)[1], range(len(arguments))[_LINEAR[op]]
        pairs = [self._split(x, dtype) if i in data else (x, x) for i, x in enumerate(arguments)]
        real, imag = (self.on_parts(op, inputs, out.shape, dtype) for inputs in zip(*pairs))
        if real.expr.kind == "result":  # it has no native form, and NumPy does both parts in one call
            raise NotNative
        return real, imag

    def _product(self, out: Var, left: Var, right: Var) -> Pair:
        if math.prod(out.shape) * left.shape[-1] > _WORTH_BLAS:
            raise NotNative
        dtype = stored_form(out)[1]
        (a, b), (c, d) = self._split(left, dtype), self._split(right, dtype)

        def times(x: Part, y: Part) -> Array:
            return self.on_parts(OPS["matmul"], (x, y), out.shape, dtype)

        return times(a, c) - times(b, d), times(a, d) + times(b, c)


def _is_complex(x: Any) -> bool:
    return x.dtype.char in "FD" if type(x) is Var else isinstance(x, (complex, np.complex64))


# The operations that treat both parts alike, and which of their inputs are the numbers.
_LINEAR: frozendict[Op, slice] = frozendict(
    dict.fromkeys((item, recall), slice(1))
    | {OPS[name]: slice(1) for name in ("identity", "copy", "reshape", "broadcast", "transpose", "keep")}
    | {OPS[name]: slice(1) for name in ("cast", "sum", "index", "scatter", "sparse_matvec")}
    | {OPS["assign"]: slice(2), OPS["where"]: slice(1, 3), OPS["concatenate"]: slice(2, None)}
)


# Arithmetic on a + bi and c + di, by the methods that NumPy uses


def _divide(a: Array, b: Array, c: Array, d: Array) -> Pair:
    """Smith's method, which divides by the larger part first so that no square overflows."""
    is_wide = abs(c) >= abs(d)
    large, small = np.where(is_wide, c, d), np.where(is_wide, d, c)
    ratio, by_zero = small / large, (c == 0) & (d == 0)
    scale = np.where(by_zero, np.inf, 1 / (large + small * ratio))
    real = np.where(is_wide, a + b * ratio, a * ratio + b)
    imag = np.where(is_wide, b - a * ratio, b * ratio - a)
    return np.where(by_zero, a, real) * scale, np.where(by_zero, b, imag) * scale


def _absolute(a: Array, b: Array) -> Array:
    large, small = np.maximum(abs(a), abs(b)), np.minimum(abs(a), abs(b))
    ratio = np.where(large == 0, 0, small / large)
    return np.where(np.isinf(a) | np.isinf(b), np.inf, large * np.sqrt(1 + ratio * ratio))


def _exp(a: Array, b: Array) -> Pair:
    size = np.exp(a)
    return size * np.cos(b), np.where(b == 0, b, size * np.sin(b))


_FORMULAS: frozendict[Op, Callable[..., Any]] = frozendict(
    {
        OPS["real"]: lambda a, b: a,
        OPS["imag"]: lambda a, b: b,
        OPS["complex"]: lambda a, b, c, d: (a, c),
        OPS["conjugate"]: lambda a, b: (a, -b),
        OPS["negative"]: lambda a, b: (-a, -b),
        OPS["add"]: lambda a, b, c, d: (a + c, b + d),
        OPS["subtract"]: lambda a, b, c, d: (a - c, b - d),
        OPS["multiply"]: lambda a, b, c, d: (a * c - b * d, a * d + b * c),
        OPS["square"]: lambda a, b: (a * a - b * b, a * b + b * a),
        OPS["divide"]: _divide,
        OPS["absolute"]: _absolute,
        OPS["exp"]: _exp,
        OPS["equal"]: lambda a, b, c, d: (a == c) & (b == d),
        OPS["not_equal"]: lambda a, b, c, d: (a != c) | (b != d),
        OPS["isnan"]: lambda a, b: np.isnan(a) | np.isnan(b),
        OPS["isfinite"]: lambda a, b: np.isfinite(a) & np.isfinite(b),
    }
)
