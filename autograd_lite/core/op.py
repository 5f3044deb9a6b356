"""What an operation is, and who gets to run it."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np

type Array = Any  # an ndarray, a number, or an Operand that stands for one
type Shape = tuple[int, ...]
type Rule = Callable[..., Array]

# How the entries of a result come from those of the inputs. A transform needs one rule for each family.
type Family = Literal[
    "elementwise",  # each from the same entry: x * y
    "reduces",  # by collapsing axes: sum(x, axes, keepdims)
    "moves",  # all of them, moved about or added up: reshape(x, shape), cumsum(x, axis)
    "selects",  # some of them, and the rest are left out: where(condition, x, y)
    "mixes",  # in any other way: x @ y
]

PLAIN_TYPES = frozenset((np.ndarray, np.float64, np.float32))  # the commonest, which need no unwrapping
OPS: dict[str, Op] = {}  # every built-in operation, by name
NUMPY: dict[Any, Callable[..., Any]] = {}  # a NumPy function -> what it does to an Operand
# How other data comes in. Outside the core, these learn about lists of Tensors, pandas and bad input.
CONVERT: dict[str, Callable[[Any], Array]] = {"array": np.asarray, "operand": np.asarray}


@dataclass(slots=True, eq=False, repr=False)
class Op:
    """A forward function, and for each input a rule `(g, out, *inputs) -> gradient`.

    Settings such as an axis are inputs too, with no rule. An operation with no rules, such as `<`, gives a
    constant. If `forward` returns a tuple, then `g` and `out` are tuples with one array for each result.
    """

    name: str
    forward: Callable[..., Array]
    rules: tuple[Rule | None, ...] = ()
    _: KW_ONLY
    family: Family = "mixes"
    joint_rule: Rule | None = None  # in place of `rules`: it returns a list with a gradient for each input
    composite: bool = False  # `forward` is itself made of operations, so a transform may look inside
    is_built_in: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.rules, (tuple, list)) or self.family not in get_args(Family.__value__):
            raise TypeError(
                f"Give {self.name} a tuple of rules, and as its family one of {Family.__value__}."
            )

    def __call__(self, *inputs: Any) -> Array:
        top = None
        for x in inputs:
            if isinstance(x, Operand) and (top is None or x.level > top.level):
                top = x
        return self.forward(*inputs) if top is None else top.apply(self, inputs)

    def __repr__(self) -> str:
        return f"<operation {self.name}>"


def define(name: str, forward: Callable[..., Array], *rules: Rule | None, **traits: Any) -> Op:
    """Make a built-in operation."""
    OPS[name] = Op(name, forward, rules, is_built_in=True, **traits)
    return OPS[name]


if TYPE_CHECKING:  # a type checker cannot see the operators and methods that other files add
    from typing import Any as Extensible
else:
    Extensible = object


class Operand(Extensible):  # type: ignore[misc]
    """Something that stands for an array. A subclass gives `level`, `shape`, `dtype` and `apply`."""

    __slots__ = ()
    level: float = 0  # among an operation's inputs, the highest goes first

    def apply(self, op: Op, inputs: tuple[Any, ...]) -> Array:
        """Unwrap the inputs of this kind, call `op` again on what was inside, and wrap the result."""
        raise NotImplementedError

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        """NumPy calls this for `np.exp(x)`, and for `ndarray * x`."""
        if method == "__call__" and not options and ufunc in NUMPY:
            return NUMPY[ufunc](*map(operand, inputs))
        return self._unusual_ufunc(ufunc, method, inputs, options)

    def _unusual_ufunc(self, ufunc: np.ufunc, method: str, inputs: Any, options: Any) -> Any:
        return NotImplemented


def as_array(x: Any) -> Array:
    """`x` as something with a `.shape` and a `.dtype`: a list or a DataFrame becomes an ndarray."""
    return x if isinstance(x, Operand) else CONVERT["array"](x)


def operand(x: Any) -> Array:
    """`x` as an input of arithmetic. A Python number stays one, or float32 would turn into float64."""
    return x if isinstance(x, (Operand, float, int, np.inexact, complex)) else CONVERT["operand"](x)
