"""The operations that the core itself needs. Each rule is the incoming gradient `g` times a derivative.

A rule is written with operators and operations, so it works on whatever it is fed.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from .op import NUMPY, Array, Op, Operand, Rule, Shape, define, operand


def ufunc(function: np.ufunc, *rules: Rule | None, forward: Callable[..., Array] | None = None) -> Op:
    """Define what a NumPy ufunc does to an Operand. An operator as `forward` is quicker on scalars."""
    NUMPY[function] = op = define(function.__name__, forward or function, *rules, family="elementwise")
    return op


add = ufunc(np.add, lambda g, out, a, b: g, lambda g, out, a, b: g, forward=operator.add)
subtract = ufunc(np.subtract, lambda g, out, a, b: g, lambda g, out, a, b: -g, forward=operator.sub)
multiply = ufunc(np.multiply, lambda g, out, a, b: g * b, lambda g, out, a, b: g * a, forward=operator.mul)
divide = ufunc(
    np.divide, lambda g, out, a, b: g / b, lambda g, out, a, b: -g * out / b, forward=operator.truediv
)
negative = ufunc(np.negative, lambda g, out, x: -g, forward=operator.neg)
exp = ufunc(np.exp, lambda g, out, x: g * out)
log = ufunc(np.log, lambda g, out, x: g / x)
conjugate = ufunc(np.conjugate, lambda g, out, z: conj(g))

# The backward walk gives each gradient the shape and dtype of its input, so these have nothing to undo.
real = define("real", np.real, lambda g, out, z: g, family="elementwise")
identity = define("identity", lambda x: x, lambda g, out, x: g, family="moves")
cast = define("cast", lambda x, dtype: np.asarray(x).astype(dtype), lambda g, *_: g, family="moves")
broadcast = define("broadcast", np.broadcast_to, lambda g, out, x, shape: g, family="moves")

reshape: Op = define(
    "reshape", lambda x, shape: x.reshape(shape), lambda g, out, x, shape: reshape(g, x.shape), family="moves"
)
total = define(
    "sum",
    lambda x, axes, keepdims: np.sum(x, axes, keepdims=keepdims),
    lambda g, out, x, axes, keepdims: broadcast(unsqueeze(g, x, axes), x.shape),
    family="reduces",
)


def conj(x: Array) -> Array:
    """The conjugate, which for real numbers is `x` itself.

    For a complex `z`, rules pass on the `g` for which the loss changes by `real(g * dz)`, so each stays `g`
    times a derivative. The gradient that points uphill, which users give and get, is the conjugate of that.
    """
    return conjugate(x) if x.dtype.kind == "c" else x


def converted(x: Array, dtype: np.dtype[Any]) -> Array:
    """`cast`, but where NumPy would only warn that it drops an imaginary part, this raises."""
    if x.dtype.kind == "c" and dtype.kind not in "cb":
        raise TypeError(
            f"This needs real numbers, and turning {x.dtype} into {dtype} would drop the imaginary part. "
            "Take z.real or abs(z), or start from an array with dtype=complex."
        )
    return cast(x, dtype)


def unsqueeze(reduced: Array, x: Array, axes: Shape) -> Array:
    """A reduction's result, or its gradient, in a shape that broadcasts against `x`."""
    if len(reduced.shape) in (0, len(x.shape)):
        return reduced
    return reshape(reduced, tuple([1 if axis in axes else n for axis, n in enumerate(x.shape)]))


def operators(op: Op) -> tuple[Callable[[Any, Any], Any], Callable[[Any, Any], Any]]:
    """The two methods behind an operator: for `x + other`, and for `other + x`."""

    def left(x: Operand, other: Any) -> Array:
        kind = type(other)
        if kind is float or kind is int or kind is type(x):  # nobody else could claim it
            return x.apply(op, (x, other))
        return op(x, operand(other))

    def right(x: Operand, other: Any) -> Array:
        return x.apply(op, (other, x)) if type(other) in (float, int) else op(operand(other), x)

    return left, right


_operand: Any = Operand
_operand.__add__, _operand.__radd__ = operators(add)
_operand.__sub__, _operand.__rsub__ = operators(subtract)
_operand.__mul__, _operand.__rmul__ = operators(multiply)
_operand.__truediv__, _operand.__rtruediv__ = operators(divide)
_operand.__neg__ = lambda x: x.apply(negative, (x,))
