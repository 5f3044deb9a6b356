"""Batched: looks like one example, and holds them all along a first axis.

It lies above Tensors, so an operation on it becomes an ordinary one on whole batches. Graphs, masks and the
compiler never know of it, and the gradient of a shared parameter is summed as for any broadcast.
"""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, NamedTuple, NoReturn

import numpy as np

from ..arrays import boxes
from ..arrays.methods import fit_in_place
from ..arrays.views import Link
from ..core.buffer import read
from ..core.graph import clock
from ..core.op import Array, Op, Operand, Shape
from ..core.rules import broadcast
from ..ops.indexing import with_item
from ..ops.shape import transpose
lazy from .batching import run_batched


class Batch(NamedTuple):
    size: int
    level: int  # an inner vmap has a higher one


def new_batch(size: int) -> Batch:
    return Batch(size, 1000 + next(clock))


# Those of the running vmaps, outermost first.
BATCHES: ContextVar[tuple[Batch, ...]] = ContextVar("batches", default=())
# While `per_example` runs, the values of these batches stand for one example.
_PINNED: ContextVar[frozendict[Batch, int]] = ContextVar("pinned", default=frozendict())


class Batched(Operand):
    __slots__ = ("batch", "level", "shape", "dtype", "_value", "_link", "_root_value")

    def __init__(self, value: Array, batch: Batch) -> None:
        self.batch, self.level, self._value = batch, batch.level, value
        self.shape: Shape = value.shape[1:]
        self.dtype = value.dtype
        self._link: Link | None = None
        self._root_value: Array = None  # for a view, the state of its root that it shows

    @property
    def value(self) -> Array:
        if self._link and (root := self._link.root)._value is not self._root_value:
            self._value, self._root_value = self._link.follow(root).value, root._value
        return self._value

    def apply(self, op: Op, inputs: tuple[Any, ...]) -> Array:
        if type(last := inputs[-1]) is Batched and last.level > self.level:  # `x * y` asks x, unlike an Op
            return last.apply(op, inputs)
        if (i := _PINNED.get().get(self.batch)) is not None:
            return op(*_example(inputs, self.batch, i))
        out = run_batched(op, self.batch, inputs)
        if type(out) is tuple:
            return tuple([Batched(x, self.batch) for x in out])
        return Batched(out, self.batch)

    def _view(self, op: Callable[..., Array], settings: tuple[Any, ...], writeable: bool = True) -> Any:
        view = op(self, *settings)
        if self.shape and type(view) is Batched and view.batch is self.batch:
            view = Batched(view.value, self.batch)
            view._link = Link(self, self._link, (op, settings, writeable))
            view._root_value = view._link.root._value
        return view

    def _layout(self, order: str = "C") -> Array:
        if self._link:
            return self._link.layout(self._link.root._layout(order))
        whole = self._value._layout(order) if isinstance(self._value, Operand) else self._value
        return whole[0, ...] if len(whole) else np.empty(self.shape, bool)

    def _change(self, change: Callable[[Batched], Array]) -> None:
        if not self.shape:  # it may lie in an array of objects, where NumPy would have made a copy
            raise TypeError("Inside vmap a single number cannot be changed in place. Write `x = new`.")
        if link := self._link:
            return link.root._change(lambda whole: link.write_back(whole, change))  # type: ignore[no-any-return]
        if (new := change(self)).batch is not self.batch:
            raise TypeError(WRITES_TO_SHARED)
        self._value = new.value

    def _update(self, op: Op, other: Array) -> Any:
        if not self.shape:  # as for a scalar, `s += v` leaves other names for `s` alone
            return op(self, other)
        self._change(lambda entries: fit_in_place(op(entries, other), entries))
        return self

    def __setitem__(self, key: Any, new: Any) -> None:
        self._change(lambda entries: with_item(entries, key, new))

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError(
            "Inside vmap this stands for all examples at once, so it cannot be one number, one truth value "
            "or a plain ndarray. Use np.where in place of `if`, np.* in place of math.*, np.zeros_like(x) to "
            "fill, and al.Tensor(table)[i] to look it up."
        )

    __bool__ = __float__ = __int__ = __index__ = __complex__ = item = tolist = backward = _refuse

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if not (boxes.is_sparse_product(self) or boxes.fits_in_box(self, dtype)):
            self._refuse()
        return boxes.box(self)

    def detach(self) -> Batched:
        return inside(lambda x: x.detach() if hasattr(x, "detach") else x, self)  # type: ignore[no-any-return]

    def __repr__(self) -> str:
        return f"<{self.dtype}{list(self.shape)} for each of {self.batch.size} examples>"


WRITES_TO_SHARED = (
    "Each example of vmap would write something else into this one array. Return the value, write "
    "`t = t + v`, or start from np.zeros_like of a mapped argument."
)


def _swapped(x: Array) -> Array:
    return transpose(x, (1, 0, *range(2, len(x.shape))))


def opened(x: Array, batch: Batch) -> Array:
    """`x` with the examples of `batch` along a first axis, even if they share it."""
    if type(x) is not Batched or x.level < batch.level:
        return broadcast(x, (batch.size, *getattr(x, "shape", ())))
    return x.value if x.batch is batch else Batched(_swapped(opened(x.value, batch)), x.batch)


def closed(x: Array, batch: Batch) -> Array:
    """The inverse of `opened`."""
    if type(x) is Batched and x.level > batch.level:
        return Batched(closed(_swapped(x.value), batch), x.batch)
    return Batched(x, batch)


def all_opened(x: Array, batches: tuple[Batch, ...]) -> Array:
    for batch in reversed(batches):
        x = opened(x, batch)
    return x


def all_closed(x: Array, batches: tuple[Batch, ...]) -> Array:
    for batch in batches:
        x = closed(x, batch)
    return x


def innermost(x: Any) -> Any:
    """The ndarray or Tensor that holds all examples of all batches."""
    return innermost(x.value) if type(x) is Batched else x


def inside(function: Callable[[Array], Array], x: Array) -> Array:
    """`x`, with `function` applied to what is innermost."""
    return Batched(inside(function, read(x.value)), x.batch) if type(x) is Batched else function(x)


def among(batches: tuple[Batch, ...], function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Call `function` with these as the running vmaps."""
    outer = BATCHES.get()
    try:
        BATCHES.set(batches)
        return function(*args, **kwargs)
    finally:
        BATCHES.set(outer)


def _example(inputs: Any, batch: Batch, i: int) -> list[Any]:
    return [x.value[i] if type(x) is Batched and x.batch is batch else x for x in inputs]


def per_example(function: Callable[[], Any]) -> Any:
    """For code that cannot run on a whole batch: call it for each example of the innermost vmap."""
    *outer, batch = BATCHES.get()

    def run(i: int) -> Any:
        before = _PINNED.get()
        try:
            _PINNED.set(before | {batch: int(i)})
            return among(tuple(outer), function)
        finally:
            _PINNED.set(before)

    stacked = one_by_one(run, batch, [Batched(np.arange(batch.size), batch)])
    return tuple([closed(x, batch) for x in stacked]) if type(stacked) is tuple else closed(stacked, batch)


def one_by_one(function: Callable[..., Any], batch: Batch, inputs: Any) -> Any:
    """`function` of each example in turn, stacked. It may return several results, and None for some."""
    if not batch.size:
        raise ValueError("vmap got no examples, so it cannot find the shape of this operation's result.")
    results = [function(*_example(inputs, batch, i)) for i in range(batch.size)]
    if not isinstance(results[0], (tuple, list)):
        return np.stack(list(map(read, results)))
    return tuple(
        [None if column[0] is None else np.stack(list(map(read, column))) for column in zip(*results)]
    )
