"""What an operation is, and how a call to `np.*` finds one."""

import inspect
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from numbers import Number
from typing import Any, ClassVar, Literal

import numpy as np

# Whatever a rule may be fed: an ndarray, a number, or an Operand that stands for one.
type Array = Any
type Rule = Callable[..., Array]

OPS: dict[str, Op] = {}  # every built-in operation, by name
NUMPY: dict[Any, Callable[..., Any]] = {}  # a NumPy function, or a SciPy ufunc's name -> our version of it


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Op:
    """A forward function, and for each input a rule `(g, out, *inputs) -> gradient`.

    Settings such as an axis are inputs too: they follow the arrays and have no rule.
    An operation with no rules at all, such as `<`, gives a constant.
    """

    name: str
    forward: Callable[..., Array]
    rules: tuple[Rule | None, ...] = ()
    _: KW_ONLY
    # How entries of the result relate to entries of the inputs: see selection.py.
    kind: Literal["elementwise", "reduces", "moves", "selects", "mixes"] = "mixes"
    # The forward function is itself plain `np.*` code, so `jit` can look inside it.
    composite: bool = False
    # `(total, g, *inputs)` adds a sparse gradient to `total` in place, without building it in full.
    add_into: Callable[..., None] | None = None

    def __call__(self, *inputs: Any) -> Array:
        handler = None
        for x in inputs:
            if isinstance(x, Operand) and (handler is None or x._priority > handler._priority):
                handler = x
        return self.forward(*inputs) if handler is None else handler._apply(self, inputs)

    def __repr__(self) -> str:
        return f"<operation {self.name}>"


def define(name: str, forward: Callable[..., Array], *rules: Rule | None, **traits: Any) -> Op:
    """Add an operation to the table."""
    OPS[name] = Op(name, forward, rules, **traits)
    return OPS[name]


def implements[F: Callable[..., Any]](*numpy_functions: Any) -> Callable[[F], F]:
    """Make the decorated function what these NumPy functions do to a Tensor."""

    def register(function: F) -> F:
        NUMPY.update(dict.fromkeys(numpy_functions, function))
        return function

    return register


class Operand:
    """Something that stands for an array, and decides what applying an operation to it means."""

    __slots__ = ()
    _priority: ClassVar[int] = 0  # among mixed inputs, the highest decides
    __pandas_priority__ = 5000  # above a DataFrame's, so that pandas leaves `frame * tensor` to us

    def _apply(self, op: Op, inputs: tuple[Any, ...]) -> Array:
        raise NotImplementedError

    def _is_scalar(self) -> bool:
        """Whether this stands for a number, which `+=` replaces, and not for an array, which it changes."""
        return False

    def _layout(self, order: str) -> Array:
        """An ndarray that lies in memory as this does, for a call with `order` "A" or "K"."""
        raise ValueError(f"order={order!r} depends on memory layout, which a Tensor hides. Use 'C' or 'F'.")

    def _shown_in(self, part: Any, view: Callable[[Array], Array]) -> None:
        """`part` was made as a copy, where NumPy's `view(array)` would go on showing these entries."""

    def _unsupported(self, what: str, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        raise TypeError(
            f"{what} is not supported: autograd-lite has no rule for it. Write it with the functions in "
            "docs/numpy.md, or give it a rule with al.primitive."
        )

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        ours = NUMPY.get(ufunc) or NUMPY.get(ufunc.__name__)
        if ours and method == "__call__" and not kwargs:
            return ours(*map(as_operand, inputs))
        if "out" in kwargs:
            return self._unsupported(_OUT.format(ufunc.__name__), getattr(ufunc, method), inputs, kwargs)
        if ours := NUMPY.get((ufunc, method)):
            return ours(*map(as_operand, inputs), **kwargs)
        name = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
        what = f"{name}({', '.join(f'{key}=' for key in kwargs)})"
        return self._unsupported(what, getattr(ufunc, method), inputs, kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        ours = NUMPY.get(function)
        if ours is None:
            return self._unsupported(f"{function.__module__}.{function.__name__}", function, args, kwargs)
        if kwargs.pop("out", None) is not None:
            raise TypeError(f"{function.__name__}(out=...) is not supported. Assign its result instead.")
        try:
            return ours(*args, **kwargs)
        except TypeError:
            if not (extra := _extra_arguments(function, ours, args, kwargs)):
                raise
        return self._unsupported(
            f"{function.__module__}.{function.__name__}({extra})", function, args, kwargs
        )


def _extra_arguments(theirs: Any, ours: Any, args: Any, kwargs: dict[str, Any]) -> str:
    """The arguments in a call of NumPy's function that our version does not take."""
    known = inspect.signature(ours).parameters
    if any(p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in known.values()):
        return ""
    positions = sum(p.kind is not p.KEYWORD_ONLY for p in known.values())
    surplus = list(inspect.signature(theirs).parameters)[positions : len(args)] if args[positions:] else []
    return ", ".join(
        [f"{name} by position" for name in surplus] + [f"{k}=" for k in kwargs if k not in known]
    )


_OUT = "{}(out=...), as in `ndarray += tensor` (write `a = a + tensor`, or start from np.zeros_like(tensor)),"
_READY = (Operand, float, int, np.floating)


def as_operand(x: Any) -> Array:
    """`x` as something to compute with: a list or a DataFrame becomes an array, and a number stays one."""
    if isinstance(x, _READY):  # a Python number is not wrapped, or float32 would turn into float64
        return x
    if isinstance(x, (list, tuple)) and holds_operand(x):
        return NUMPY[np.stack](x)
    given = x
    if type(x) is not np.ndarray:
        if hasattr(type(x), "filled") or hasattr(type(x), "getA"):
            raise TypeError(
                f"A {type(x).__name__} has arithmetic of its own, which would be lost here. "
                "Convert it to a plain ndarray, and apply any mask with np.where."
            )
        x = np.asarray(x)
    if x.dtype.kind == "O":  # such as a DataFrame with columns of floats and of bools
        items = x.ravel().tolist()
        x = (NUMPY[np.stack](items) if holds_operand(items) else np.array(items)).reshape(x.shape)
    if x.dtype.kind not in "biuf":
        refuse_text_columns(given)
        what = "Complex numbers are not supported" if x.dtype.kind == "c" else f"Got data of type {x.dtype}"
        labels = " Number labels with np.unique(y, return_inverse=True)." * (x.dtype.kind in "UST")
        raise TypeError(
            f"{what}: autograd-lite computes with real numbers. Convert the data to floats.{labels}"
        )
    return x


def refuse_text_columns(table: Any) -> None:
    """Name the first column of a DataFrame that holds anything but numbers, and say what to do with it."""
    if not hasattr(table, "select_dtypes"):
        return
    for name, column in table.select_dtypes(exclude=["number", "bool"]).items():
        for entry in column:
            if not isinstance(entry, (Number, np.bool_)):
                raise TypeError(
                    f"Column {name!r} holds {entry!r}, and autograd-lite computes with real numbers. Encode "
                    "text with pandas.get_dummies(X), fill gaps with X.fillna(...), or drop the column."
                )


def as_array(x: Any) -> Array:
    """Like `as_operand`, but the result always has a `.shape` and a `.dtype`."""
    return x if isinstance(x, Operand) or isinstance(x := as_operand(x), Operand) else np.asarray(x)


def holds_operand(items: list[Any] | tuple[Any, ...]) -> bool:
    return any(isinstance(x, Operand) or (isinstance(x, (list, tuple)) and holds_operand(x)) for x in items)
