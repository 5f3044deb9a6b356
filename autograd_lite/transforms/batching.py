"""How an operation runs on all examples at once: a rule for each family, and for the ways to rearrange.

A rule is `(op, batch, *inputs)`, and gives the result with the examples along its first axis.
"""

import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..core.graph import conform
from ..core.op import OPS, Array, Op, Operand, Rule, Shape
from ..core.rules import broadcast, cast, reshape
from ..ops.elementwise import where
from ..ops.indexing import ARRAY, Pattern
from ..ops.shape import hollow, transpose
from .batched import BATCHES, Batch, Batched, among, closed, one_by_one, opened

BATCHING: dict[Op | str, Callable[..., Array]] = {}  # by operation, or else by family


def run_batched(op: Op, batch: Batch, inputs: tuple[Any, ...]) -> Array:
    rule = BATCHING.get(op) or BATCHING.get(op.family) or (_with_its_own_rules if op.composite else looped)
    if op.is_built_in or not BATCHES.get():
        return rule(op, batch, *inputs)
    return among((), rule, op, batch, *inputs)  # a user's code is handed plain arrays, outside any vmap


def batches[F: Callable[..., Any]](*keys: Op | str) -> Callable[[F], F]:
    """Make the decorated function the rule for these operations or families."""

    def register(rule: F) -> F:
        BATCHING.update(dict.fromkeys(keys, rule))
        return rule

    return register


def _ops(*names: str) -> list[Op]:
    return [OPS[name] for name in names]


def _is_mine(x: Any, batch: Batch) -> bool:
    return type(x) is Batched and x.batch is batch


def _aligned(x: Any, batch: Batch, ndim: int) -> Array:
    """`x` such that the examples lie before `ndim` axes, where NumPy's broadcasting leaves them alone."""
    if type(x) is not Batched or x.batch is not batch:
        return x
    missing = ndim - len(x.shape)
    return reshape(x.value, (batch.size, *(1,) * missing, *x.shape)) if missing else x.value


def _moved(x: Array, source: range, target: int) -> Array:
    """`x` with the axes in `source` moved, so that the first of them is axis `target`."""
    axes = [axis for axis in range(len(x.shape)) if axis not in source]
    axes[target:target] = source
    return x if axes == sorted(axes) else transpose(x, tuple(axes))


def looped(op: Op, batch: Batch, *inputs: Any) -> Array:
    return one_by_one(op, batch, inputs)


def _with_its_own_rules(op: Op, batch: Batch, *inputs: Any) -> Array:
    """For an operation that is written in NumPy: its forward function and its rules are each mapped."""
    is_mine = [_is_mine(x, batch) for x in inputs]

    def mapped(function: Rule, leading: int) -> Rule:
        def run(*values: Any) -> Any:
            wrapped = [_close(x, batch) if mine else x for x, mine in zip(values, [True] * leading + is_mine)]
            result = function(*wrapped)
            if isinstance(result, (tuple, list)):
                return tuple([x if x is None else opened(x, batch) for x in result])
            return opened(result, batch)

        return run

    def fitted(position: int, rule: Rule) -> Rule:  # what was broadcast within an example is summed there
        return lambda g, out, *values: conform(rule(g, out, *values), values[position], op)

    rules = tuple([rule and mapped(fitted(i, rule), 2) for i, rule in enumerate(op.rules)])
    joint = op.joint_rule and mapped(op.joint_rule, 2)
    whole = Op(op.name, mapped(op.forward, 0), rules, joint_rule=joint, composite=True)
    return whole(*[x.value if mine else x for x, mine in zip(inputs, is_mine)])


def _close(x: Any, batch: Batch) -> Any:
    return tuple([closed(part, batch) for part in x]) if type(x) is tuple else closed(x, batch)


def decomposed(op: Op, batch: Batch, *inputs: Any) -> Array:
    """For an operation that is no more than its forward function, which is written in NumPy."""
    return opened(op.forward(*inputs), batch)


@batches("elementwise", *_ops("where", "keep"))
def broadcasting(op: Op, batch: Batch, *inputs: Any) -> Array:
    """For any operation whose inputs broadcast against each other, such as those on stacks of matrices."""
    ndim = max([len(x.shape) for x in inputs if isinstance(x, (Operand, np.ndarray))])
    return op(*[_aligned(x, batch, ndim) for x in inputs])


batches(*_ops("inv", "solve", "det", "slogdet", "cofactors", "cofactor_slope"))(broadcasting)
batches(*_ops("cholesky", "eig", "eigh", "svd", "qr"))(broadcasting)


@batches("reduces", *_ops("softmax", "log_softmax"))
def _along_axes(op: Op, batch: Batch, x: Array, axes: Shape, *settings: Any) -> Array:
    return op(opened(x, batch), tuple([axis + 1 for axis in axes]), *settings)


@batches(*_ops("cumsum", "cumprod", "fft", "rfft", "irfft"))
def along_an_axis(op: Op, batch: Batch, x: Array, axis: int, *settings: Any) -> Array:
    return op(x.value, axis % len(x.shape) + 1, *settings)


@batches(*_ops("identity", "cast", "sort", "pinv", "copy", "sparse_matvec"))
def on_the_last_axes(op: Op, batch: Batch, x: Array, *settings: Any) -> Array:
    """For an operation of one array, to which further axes at the front make no difference."""
    if any(type(setting) is Batched for setting in settings):
        return looped(op, batch, x, *settings)
    return op(x.value, *settings)


batches(OPS["reshape"])(
    lambda op, batch, x, shape: op(x.value, (batch.size, *hollow(x.shape).reshape(shape).shape))
)
batches(OPS["broadcast"])(
    lambda op, batch, x, shape: op(_aligned(x, batch, len(shape)), (batch.size, *shape))
)
batches(OPS["transpose"])(lambda op, batch, x, axes: op(x.value, (0, *[axis + 1 for axis in axes])))
batches(OPS["fill"])(
    lambda op, batch, x, number, shape, *rest: op(x.value, number, (batch.size, *shape), *rest)
)


@batches(OPS["concatenate"])
def _concatenate(op: Op, batch: Batch, axis: int, edges: Shape, *parts: Array) -> Array:
    return op(axis + 1, edges, *[opened(part, batch) for part in parts])


@batches(OPS["check"])
def _check(op: Op, batch: Batch, *inputs: Any) -> Array:
    return opened(op(*[x.value if _is_mine(x, batch) else x for x in inputs]), batch)


# Products


@batches(OPS["matmul"])
def _matmul(op: Op, batch: Batch, a: Array, b: Array) -> Array:
    if not (a.shape and b.shape):
        raise ValueError("matmul needs arrays, and got a single number. Use `*` to scale.")
    if not _is_mine(b, batch) and len(b.shape) <= 2:  # one tall product
        rows = (
            reshape(a.value, (batch.size * math.prod(a.shape[:-1]), a.shape[-1]))
            if len(a.shape) > 1
            else a.value
        )
        product = op(rows, b)
        return reshape(product, (batch.size, *a.shape[:-1], *b.shape[1:])) if len(a.shape) > 1 else product
    if not _is_mine(a, batch) and len(a.shape) <= 2 and len(b.shape) == 1:
        return op(b.value, transpose(a, (1, 0)) if len(a.shape) == 2 else a)
    left, right = a if len(a.shape) > 1 else a[None], b if len(b.shape) > 1 else b[:, None]
    product = broadcasting(op, batch, left, right)
    return reshape(product, (*product.shape[:-2], *a.shape[-2:-1], *b.shape[-1:][: len(b.shape) - 1]))


@batches(OPS["convolve"])
def _convolve(op: Op, batch: Batch, a: Array, v: Array, mode: str) -> Array:
    short, long = sorted((a, v), key=len)
    if len(short) > 32 and (mode == "full" or len(long) - len(short) > 32):  # the windows would be too many
        return looped(op, batch, a, v, mode)
    padded = np.pad(long, len(short) - 1) if mode == "full" else long
    return opened(np.lib.stride_tricks.sliding_window_view(padded, len(short)) @ short[::-1], batch)


# Indexing


class Key:
    """An index for all examples. In its result, the axes that arrays make may not lie where they belong."""

    def __init__(
        self, batch: Batch, ndim: int, pattern: Pattern, arrays: tuple[Array, ...], of_batched: bool
    ):
        self.source, self.target = range(0), 0
        self.key: tuple[Any, ...] = ((slice(None), *pattern), *arrays)
        if not arrays:
            return
        masks = [x for x in arrays if x.dtype == bool]
        count = max([1 if x.dtype == bool else len(x.shape) for x in arrays])
        picks = [i for i, part in enumerate(pattern) if part is ARRAY or type(part) is int]
        is_together = picks[-1] - picks[0] < len(picks)  # if not, NumPy moves their axes to the front
        taken = sum(part is not None and part is not ... for part in pattern) + sum(x.ndim - 1 for x in masks)
        before = sum(ndim - taken if part is ... else 1 for part in pattern[: picks[0]]) * is_together
        if not any(_is_mine(x, batch) for x in arrays):
            self.source, self.target = (range(0), 0) if is_together else (range(count, count + 1), 0)
            return
        if any(_is_mine(x, batch) for x in masks):
            raise TypeError(
                "Inside vmap, a mask would pick another number of entries for each example. In place of "
                "`x[mask].sum()`, write `np.where(mask, x, 0).sum()`."
            )
        aligned = [_aligned(x, batch, count) for x in arrays]
        if of_batched:
            examples = np.arange(batch.size).reshape(-1, *(1,) * count)
            self.key = ((ARRAY, *pattern), examples, *aligned)
            self.source, self.target = range(1, count + 1), 1 + before
        else:
            self.key, self.source, self.target = (pattern, *aligned), range(before, before + 1), 0

    def ordered(self, part: Array) -> Array:
        return _moved(part, self.source, self.target)

    def as_indexed(self, part: Array) -> Array:
        return _moved(part, range(self.target, self.target + len(self.source)), self.source.start)


@batches(OPS["index"])
def _index(op: Op, batch: Batch, x: Array, pattern: Pattern, *arrays: Array) -> Array:
    key = Key(batch, len(x.shape), pattern, arrays, _is_mine(x, batch))
    return key.ordered(op(x.value if _is_mine(x, batch) else x, *key.key))


@batches(OPS["scatter"])
def _scatter(op: Op, batch: Batch, part: Array, shape: Shape, pattern: Pattern, *arrays: Array) -> Array:
    key = Key(batch, len(shape), pattern, arrays, True)
    return op(key.as_indexed(opened(part, batch)), (batch.size, *shape), *key.key)


@batches(OPS["assign"])
def _assign(op: Op, batch: Batch, x: Array, new: Array, pattern: Pattern, *arrays: Array) -> Array:
    if pattern == (ARRAY,) and arrays[0].dtype == bool and not np.ndim(new):  # as in `x[x < 0] = 0`
        mask = arrays[0].reshape(arrays[0].shape + (1,) * (len(x.shape) - arrays[0].ndim))
        return opened(where(mask, cast(new, x.dtype), x), batch)
    key = Key(batch, len(x.shape), pattern, arrays, True)
    if np.ndim(new) or _is_mine(new, batch):
        shape = OPS["index"](hollow(x.shape), pattern, *[_any_index(y) for y in arrays]).shape
        new = reshape(new, new.shape[max(0, len(new.shape) - len(shape)) :])
        new = key.as_indexed(opened(broadcast(new, shape), batch))
    return op(opened(x, batch), new, *key.key)


def _any_index(x: Array) -> Array:
    return np.asarray(x) if x.dtype == bool else np.zeros(x.shape, int)


# Questions, whose keywords are named by their first input


@batches(*_ops("argmax", "argmin", "nanargmax", "nanargmin", "argsort", "count_nonzero"))
def _along_a_named_axis(op: Op, batch: Batch, names: tuple[str, ...], *values: Any) -> Array:
    function, split = getattr(np, op.name), len(values) - len(names)
    given = inspect.signature(function).bind(*values[:split], **dict(zip(names, values[split:]))).arguments
    x, axis = given.pop("a"), given.pop("axis", -1 if op.name == "argsort" else None)
    if type(axis) is not int and (axis is not None or given.get("keepdims")):
        return looped(op, batch, names, *values)
    if axis is None:
        x, axis = x.reshape(x.size), 0
    return function(x.value, axis=np.lib.array_utils.normalize_axis_index(axis, x.ndim) + 1, **given)


@batches(*_ops("searchsorted", "digitize", "isin"))
def _looking_up(op: Op, batch: Batch, names: tuple[str, ...], *values: Any) -> Array:
    """Each entry of one input is looked up in the others."""
    if [i for i, x in enumerate(values) if _is_mine(x, batch)] != [int(op.name == "searchsorted")]:
        return looped(op, batch, names, *values)
    return op(names, *[x.value if _is_mine(x, batch) else x for x in values])


batches(OPS["isclose"])(broadcasting)
