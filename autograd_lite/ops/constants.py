"""Operations whose results carry no gradient: comparisons, logic, positions and shapes."""

import math
import operator
import os
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ..core.op import Array, Op, Operand, as_array, define
from ..core.rules import ufunc
from .operands import implements

less = ufunc(np.less, forward=operator.lt)
less_equal = ufunc(np.less_equal, forward=operator.le)
greater = ufunc(np.greater, forward=operator.gt)
greater_equal = ufunc(np.greater_equal, forward=operator.ge)
equal = ufunc(np.equal, forward=operator.eq)
not_equal = ufunc(np.not_equal, forward=operator.ne)
bitwise_and = ufunc(np.bitwise_and, forward=operator.and_)
bitwise_or = ufunc(np.bitwise_or, forward=operator.or_)
bitwise_xor = ufunc(np.bitwise_xor, forward=operator.xor)
invert = ufunc(np.invert, forward=operator.invert)
left_shift = ufunc(np.left_shift, forward=operator.lshift)
right_shift = ufunc(np.right_shift, forward=operator.rshift)
for _function in (np.logical_and, np.logical_or, np.logical_xor, np.logical_not):
    ufunc(_function)
for _test in (np.isnan, np.isinf, np.isfinite, np.signbit):
    ufunc(_test)


def constant(function: Callable[..., Any]) -> Op:
    """Let a NumPy function take Tensors, and give its plain result."""

    def forward(names: tuple[str, ...], *values: Any) -> Array:
        split = len(values) - len(names)
        return function(*values[:split], **dict(zip(names, values[split:])))

    op = define(function.__name__, forward)
    implements(function)(lambda *args, **kwargs: op(tuple(kwargs), *args, *kwargs.values()))
    return op


for _question in (
    *(np.argmax, np.argmin, np.nanargmax, np.nanargmin, np.argsort, np.argpartition),
    *(np.nonzero, np.flatnonzero, np.argwhere, np.count_nonzero, np.searchsorted, np.digitize),
    *(np.isclose, np.allclose, np.array_equal, np.array_equiv, np.isin),
):
    constant(_question)

implements(np.isposinf)(lambda x: x == np.inf)
implements(np.isneginf)(lambda x: x == -np.inf)
implements(np.shape)(lambda a: a.shape)
implements(np.ndim)(lambda a: a.ndim)


@implements(np.size)
def _size(a: Array, axis: Any = None) -> Any:
    return a.size if axis is None else math.prod(a.shape[i] for i in normalize_axis_tuple(axis, a.ndim))


@implements(np.result_type)
def _result_type(*items: Any) -> Any:
    return np.result_type(*(x.dtype if isinstance(x, Operand) else x for x in items))


def _require(holds: Array, complain: Callable[..., Exception], *evidence: Array) -> Array:
    if not holds.all():
        raise complain(*evidence)
    return np.True_


check = define("check", _require)


def require(holds: Any, complain: Callable[..., BaseException], *evidence: Array) -> None:
    """Raise `complain(*evidence)` unless all of `holds` is true. Unlike an `if`, this works under `jit`."""
    check(as_array(holds), complain, *evidence)


def deprecated(message: str, category: type[Warning] = DeprecationWarning) -> None:
    """Warn at the user's line, as NumPy would have for a plain array."""
    engine = os.path.dirname(os.path.dirname(__file__)) + os.sep
    warnings.warn(message, category, skip_file_prefixes=(engine,))
