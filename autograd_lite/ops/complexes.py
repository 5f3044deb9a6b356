"""The parts of complex numbers. `conj` in core/rules.py says what a complex `g` means."""

import math

import numpy as np

from ..core.op import Array, Op, Operand, define
from ..core.rules import conjugate, real
from .operands import implements


def _from_parts(x: Array, y: Array) -> Array:
    z = np.empty(np.broadcast_shapes(np.shape(x), np.shape(y)), np.result_type(x, y, 1j))
    z.real, z.imag = x, y
    return z[()]


imag: Op = define("imag", np.imag, lambda g, out, z: from_parts(0, -g), family="elementwise")
# `x + 1j * y`, except that an infinite `y` does not make the real part NaN.
from_parts: Op = define(
    "complex", _from_parts, lambda g, out, x, y: real(g), lambda g, out, x, y: -imag(g), family="elementwise"
)


def squared_size(x: Array) -> Array:
    """`abs(x) ** 2`, without the kink that abs has at 0."""
    return real(x) ** 2 + imag(x) ** 2 if x.dtype.kind == "c" else x**2


implements(np.conjugate)(lambda x: conjugate(x) if np.iscomplexobj(x) else np.positive(x))
implements(np.real)(lambda val: val._view(real, ()) if val.dtype.kind == "c" else val)
implements(np.imag)(lambda val: val._view(imag, ()) if val.dtype.kind == "c" else np.zeros_like(val))
implements(np.iscomplexobj)(lambda x: x.dtype.kind == "c")
implements(np.isrealobj)(lambda x: x.dtype.kind != "c")
implements(np.iscomplex)(lambda x: x.imag != 0)
implements(np.isreal)(lambda x: x.imag == 0)


@implements(np.angle)
def _angle(z: Operand, deg: bool = False) -> Array:
    return np.arctan2(z.imag if z.dtype.kind == "c" else 0, z.real) * (180 / math.pi if deg else 1)


@implements(np.real_if_close)
def _real_if_close(a: Operand, tol: float = 100) -> Array:
    if a.dtype.kind != "c":
        return a
    return a.real if np.all(abs(a.imag) < (tol * np.finfo(a.dtype).eps if tol > 1 else tol)) else a
