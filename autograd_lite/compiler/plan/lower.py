"""Lowering: each recorded operation becomes expressions. One with no native form stays a call to Python."""

import contextlib
import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...core.op import NUMPY, OPS, Op
from ..capture.tape import Instruction, Loop, Var, item, repeat
from ..native import arithmetic, machine
from ..native.types import BOOL, FLOAT, INT, DType, Shape
from . import factors, indexing, sequences
from .ir import Builder, Expr, NotNative, stored_form, uniform
from .sparse import lower_sparse


class HostCall(NamedTuple):
    op: Op
    inputs: tuple[Any, ...]  # each Var among them has an expression, in order
    results: tuple[Var, ...]


class Scan(NamedTuple):
    loop: Loop
    body: Lowering  # its inputs are the carries, the rows and the frees


class Lowering(Builder):
    def __init__(self, inputs: list[Var], tape: list[Instruction]) -> None:
        super().__init__()
        self.inputs = [self.unique("input", None, (), *stored_form(var)) for var in inputs]
        self.checks: list[Expr] = []
        self.factors: dict[Expr, factors.Factors] = {}
        self.triangles: set[Expr] = set()  # matrices that are known to be lower triangular
        self._exprs = dict(zip(inputs, self.inputs))
        for op, arguments, out in tape:
            if type(out) is tuple:
                self._exprs.update(zip(out, self._lower_several(op, arguments, out)))
                continue
            self._exprs[out] = result = self._lower(op, arguments, out)
            if out.kind is float and op.name in ("divide", "floor_divide", "remainder", "power"):
                # Where NumPy gives infinity or NaN, Python's own floats raise or turn complex.
                self.fail_unless(self.map("isfinite", BOOL, result))

    def expr(self, x: Any, dtype: DType | None = None) -> Expr:
        """The expression for a Var or a number."""
        if type(x) is not Var:
            return self.constant(x, dtype)
        if x not in self._exprs:
            self._exprs[x] = self.constant(x.constant)
        expr = self._exprs[x]
        if dtype is None or dtype == x.dtype:
            return expr
        if not arithmetic.can_cast(x.dtype, dtype) or (x.kind is int and dtype.kind in "iu"):
            raise NotNative  # NumPy checks that a Python int fits
        return self.cast(expr, dtype)

    def carried(self, x: Any, carry: Var) -> Expr:
        return self.cast(self.expr(x), carry.dtype)

    def call(self, function: np.ufunc, dtype: DType, *inputs: Expr, is_exact: bool = False) -> Expr:
        """A ufunc of inputs of one type: as arithmetic if there is a recipe, or else by NumPy's own loop."""
        name, given = function.__name__, inputs[0].dtype
        has_recipe = arithmetic.has(name, given) or (not is_exact and arithmetic.has_series(name, given))
        if has_recipe and function is getattr(np, name, None):
            return self.map(name, dtype, *inputs)
        loop = machine.inner_loop(function, (*[given] * len(inputs), dtype))
        # A power of integers may raise from inside its loop.
        if loop is None or (function is np.power and dtype.kind != "f"):
            raise NotNative
        shape = np.broadcast_shapes(*[x.shape for x in inputs])
        return self.make("ufunc", loop, tuple([self.broadcast(x, shape) for x in inputs]), shape, dtype)

    def fail_unless(self, holds: Expr) -> None:
        self.fail_if(self.map("logical_not", BOOL, holds))

    def fail_if(self, wrong: Expr) -> None:
        any_wrong = self.reduce("logical_or", wrong, tuple(range(len(wrong.shape))))
        self.checks.append(self.make("check", None, (any_wrong,), (), BOOL))

    def _lower(self, op: Op, arguments: tuple[Any, ...], out: Var) -> Expr:
        if 0 in out.shape:
            return self.broadcast(self.constant(0, out.dtype), out.shape)
        variables = [x for x in arguments if type(x) is Var]
        try:
            if all(x.dtype in arithmetic.TYPES for x in (out, *variables)):
                if out.kind is int and not (op is item and np.can_cast(variables[0].dtype, out.dtype)):
                    return _on_python_ints(op, self, out, *arguments)
                if op.is_built_in and op.name in LOWERINGS:
                    return LOWERINGS[op.name](self, out, *arguments)
                if (function := _ufunc_of(op)) is not None:
                    return _ufunc(function, self, out, *arguments, is_exact=op is not NUMPY.get(function))
        except NotNative, OverflowError:
            pass
        return self._lower_several(op, arguments, (out,))[0]

    def _lower_several(self, op: Op, arguments: tuple[Any, ...], outs: tuple[Var, ...]) -> list[Expr]:
        if op is OPS["slogdet"]:
            with contextlib.suppress(NotNative):
                return factors.slogdet(self, outs, *arguments)
        if op is repeat:
            loop, *inputs = arguments
            body = type(self)([*loop.carries, *loop.rows, *loop.frees], loop.body)
            starts = [self.carried(x, carry) for x, carry in zip(inputs, loop.carries)]
            exprs = (*starts, *map(self.expr, inputs[len(starts) :]))
            call, may_fail = self.unique("scan", Scan(loop, body), exprs, (), BOOL), bool(body.checks)
        else:
            exprs = tuple([self.expr(x) for x in arguments if type(x) is Var])
            call = self.unique("host", HostCall(op, arguments, outs), exprs, (), BOOL)
            # It may exist only to raise.
            may_fail = not (op.rules or op.joint_rule) or outs[0].dtype.kind not in "fc"
        self.checks += [call] * may_fail
        return [self.make("result", i, (call,), *stored_form(out)) for i, out in enumerate(outs)]


# Elementwise operations


@functools.lru_cache(256)
def _ufunc_of(op: Op) -> np.ufunc | None:
    named: Any = getattr(np, op.name, None)  # the forward function of np.add, say, is the operator
    function = named if NUMPY.get(named) is op else op.forward
    return (
        function if isinstance(function, np.ufunc) and function.nout == 1 and not function.signature else None
    )


@functools.cache
def _loop_types(function: np.ufunc, *types: Any) -> tuple[DType, ...]:
    return function.resolve_dtypes((*types, None))


def _type_of(x: Any) -> Any:
    kind = x.kind if type(x) is Var else type(x)
    if kind is float or kind is int:  # these take on the type of what they meet
        return kind
    return x.dtype if type(x) is Var else np.asarray(x).dtype


def _ufunc(function: np.ufunc, build: Lowering, out: Var, *arguments: Any, is_exact: bool = False) -> Expr:
    *types, result = _loop_types(function, *map(_type_of, arguments))
    if result != out.dtype or any(dtype != types[0] for dtype in types) or types[0] not in arithmetic.TYPES:
        raise NotNative
    inputs = [build.expr(x, types[0]) for x in arguments]
    if function is np.power and (power := _small_power(build, *inputs)) is not None:
        return build.broadcast(power, out.shape)
    # A single log is often cut to a whole number, as in log(1000) / log(10), where its last digit shows.
    return build.call(function, result, *inputs, is_exact=is_exact or (function is np.log and not out.shape))


def _on_python_ints(op: Op, build: Lowering, out: Var, *arguments: Any) -> Expr:
    """These never wrap round, and raise on a division by zero. Eager code gets the calls where that shows."""
    if op.name not in ("add", "subtract", "multiply", "negative", "floor_divide", "remainder"):
        raise NotNative
    inputs = [build.expr(x, INT) for x in arguments]
    if op.name in ("floor_divide", "remainder"):
        wrong = build.map("equal", BOOL, inputs[1], build.filled(0, inputs[1]))
        size = build.cast(inputs[0], FLOAT)
    else:
        wrong = build.constant(False)
        size = build.map(op.name, FLOAT, *[build.cast(x, FLOAT) for x in inputs])
    is_huge = build.map("greater", BOOL, build.map("absolute", FLOAT, size), build.filled(2.0**62, size))
    build.fail_if(build.map("logical_or", BOOL, wrong, is_huge))
    return _ufunc(getattr(np, op.name), build, out, *arguments)


def _small_power(build: Lowering, x: Expr, exponent: Expr) -> Expr | None:
    """Whole and half powers as products, each of which adds half a unit of rounding error."""
    if (
        (p := uniform(exponent)) is None
        or not abs(p) <= 16
        or (p % 1 and abs(p) not in (0.5, 1.5, 2.5))
        or (p < 0 and x.dtype.kind != "f")
    ):
        return None

    def do(name: str, *inputs: Expr) -> Expr:
        return build.map(name, x.dtype, *inputs)

    def whole(x: Expr, n: int) -> Expr:
        if n < 2:
            return x if n else build.filled(1, x)
        return do("multiply", whole(x, n - n // 2), whole(x, n // 2))

    if p == 0.5:
        return do("sqrt", x)
    if p % 1:  # unlike `sqrt`, `pow` takes -0.0 and -inf for their opposites
        x = do("where", build.map("isinf", BOOL, x), do("absolute", x), x)
        x, p = do("absolute", do("sqrt", x)), 2 * p
    return whole(x if p >= 0 else do("reciprocal", x), int(abs(p)))


def _where(build: Lowering, out: Var, condition: Any, a: Any, b: Any = 0) -> Expr:
    return build.map(
        "where", out.dtype, build.expr(condition, BOOL), build.expr(a, out.dtype), build.expr(b, out.dtype)
    )


def _check(build: Lowering, out: Var, holds: Var, *complaint: Any) -> Expr:
    build.fail_unless(build.expr(holds, BOOL))
    return build.constant(True)


# Reductions and products


def _reduce(name: str, build: Lowering, out: Var, x: Var, axes: tuple[int, ...], keepdims: bool) -> Expr:
    return build.reshape(build.reduce(name, build.expr(x, out.dtype), axes), out.shape)


def _position_of(
    name: str, build: Lowering, out: Var, names: tuple[str, ...], x: Any, *settings: Any
) -> Expr:
    """argmax or argmin: the first position that holds the extreme, or NaN."""
    positional = len(settings) - len(names)
    axis = dict(zip(("axis", "out")[:positional] + names, settings)).get("axis")
    if type(x) is not Var or positional < 0 or type(axis) is Var:
        raise NotNative
    values = (
        build.expr(x) if axis is not None and x.shape else build.reshape(build.expr(x), (math.prod(x.shape),))
    )
    axis = (axis or 0) % len(values.shape)
    length, extreme = values.shape[axis], build.reduce(name, values, (axis,))
    wins = build.map("equal", BOOL, values, extreme)
    if x.dtype.kind == "f":
        wins = build.map("logical_or", BOOL, wins, build.map("isnan", BOOL, values))
    counting = build.constant(
        np.arange(length).reshape(length, *[1] * (len(values.shape) - axis - 1)), out.dtype
    )
    positions = build.map("where", out.dtype, wins, counting, build.constant(length, out.dtype))
    return build.reshape(build.reduce("minimum", positions, (axis,)), out.shape)


def _matmul(build: Lowering, out: Var, left: Any, right: Any) -> Expr:
    a, b = build.expr(left, out.dtype), build.expr(right, out.dtype)
    a = build.reshape(a, (1, *a.shape)) if len(a.shape) == 1 else a
    b = build.reshape(b, (*b.shape, 1)) if len(b.shape) == 1 else b
    stack, (m, k), n = np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2:], b.shape[-1]
    if out.dtype.kind != "f" or k <= 1 or m == 1 or n == 1:  # nothing is used twice, so a fused loop is best
        a, b = build.reshape(a, (*a.shape, 1)), build.reshape(b, (*b.shape[:-2], 1, k, n))
        product = build.reduce("add", build.map("multiply", out.dtype, a, b), (len(stack) + 1,))
    else:
        inputs = build.broadcast(a, (*stack, m, k)), build.broadcast(b, (*stack, k, n))
        product = build.make("matmul", None, inputs, (*stack, m, n), out.dtype)
    return build.reshape(product, out.shape)


def _concatenate(build: Lowering, out: Var, axis: int, edges: Shape, *parts: Any) -> Expr:
    return build.joined([build.expr(part, out.dtype) for part in parts], axis)


def _same_entries(build: Lowering, out: Var, x: Any, *settings: Any) -> Expr:
    return build.reshape(build.expr(x, out.dtype), out.shape)


# By the name of a built-in operation. SciPy is optional, so some of these may never be defined.
LOWERINGS: dict[str, Callable[..., Expr]] = {
    "item": _same_entries,
    "identity": _same_entries,
    "copy": _same_entries,
    "cast": _same_entries,
    "reshape": _same_entries,
    "broadcast": lambda build, out, x, shape: build.broadcast(build.expr(x), shape),
    "transpose": lambda build, out, x, axes: build.transpose(build.expr(x), axes),
    "concatenate": _concatenate,
    "where": _where,
    "keep": lambda build, out, x, mask: _where(build, out, mask, x),
    "check": _check,
    "expect": _check,
    "recall": lambda build, out, x: build.unique("map", "cast", (build.expr(x),), out.shape, out.dtype),
    "sum": functools.partial(_reduce, "add"),
    "max": functools.partial(_reduce, "maximum"),
    "min": functools.partial(_reduce, "minimum"),
    "any": functools.partial(_reduce, "logical_or"),
    "all": functools.partial(_reduce, "logical_and"),
    "prod": functools.partial(_reduce, "multiply"),
    "argmax": functools.partial(_position_of, "maximum"),
    "argmin": functools.partial(_position_of, "minimum"),
    "matmul": _matmul,
    "solve": factors.solve,
    "solve_triangular": factors.solve_triangular,
    "inv": factors.inv,
    "cholesky": factors.cholesky,
    "sparse_matvec": lower_sparse,
    "convolve": sequences.convolve,
    "convolve2d": sequences.convolve,
    "cumsum": functools.partial(sequences.running, "add"),
    "cumprod": functools.partial(sequences.running, "multiply"),
    "searchsorted": sequences.searchsorted,
    "index": indexing.index,
    "scatter": indexing.scatter,
    "assign": indexing.assign,
}
