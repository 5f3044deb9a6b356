"""A graph and its backward pass as plain data, which says nothing of how they will be shown."""

from dataclasses import dataclass, field
from typing import Any, Literal

from autograd_lite import Op
from autograd_lite.extend import Array, Node


@dataclass(eq=False)
class Step:
    """One quantity: an input, a constant, or the result of an operation."""

    name: str
    role: Literal["input", "constant", "number", "result", "output"]  # a number is a constant with no name
    value: Array
    gradient: Array = None  # a constant has none
    sign: str | None = None  # the operation, as "×" or "tanh"; None if there is none, or it was left out
    formula: str | None = None  # in terms of the inputs' names
    inputs: list[Step] = field(default_factory=list, repr=False)
    sent: list[Flow] = field(default_factory=list, repr=False)  # back to the inputs
    received: list[Flow] = field(default_factory=list, repr=False)  # these add up to the gradient...
    unseen: Array = None  # ...together with this, which comes from steps that were left out
    breaks: bool = False  # it made a NaN or an infinity out of finite inputs
    breaks_backward: bool = False  # the output is finite, and its rule made the first gradient that is not
    layers: list[Layer] = field(default_factory=list, repr=False)  # folded into this step, first to last
    boxes: list[Box] = field(default_factory=list, repr=False)  # the open layers around it, outermost first
    is_named: bool = False  # by the user, or as a textbook would; t₁ is no name
    closed_form: str | None = None  # of the gradient, in the user's names
    node: Node | None = field(default=None, repr=False)  # a constant has none
    op: Op | None = None  # None unless the step is one operation, with all of its operands shown
    arguments: list[Any] = field(default_factory=list, repr=False)  # of `op`: Steps, and bare settings
    line: Line | None = field(default=None, repr=False)  # if unnamed steps lead to this one
    is_folded: bool = False  # its formula, inputs and flows are those of its line


@dataclass
class Line:
    """A step taken together with the unnamed ones that lead to it, as on one line of the user's code."""

    formula: str
    steps: list[Step]  # the last is the result
    inputs: list[Step]
    sent: list[Flow]


@dataclass(eq=False)
class Box:
    """A layer whose steps are shown."""

    kind: str


@dataclass
class Layer:
    """A folded layer."""

    kind: str
    gradient: Array  # of its result
    parameters: dict[str, Array]  # the gradient of each, by name
    breaks: bool  # the first NaN or infinity, value or gradient, arose inside it


@dataclass(eq=False)
class Flow:
    """One use of the chain rule: the gradient that `result` sends back to one of its inputs."""

    result: Step
    input: Step
    # The local derivative. It is None where it would be a whole Jacobian, as for a matrix product.
    local: Array
    # The formula of the local derivative, or else of the outgoing gradient. None if it cannot be read.
    formula: str | None
    outgoing: Array
    position: int = 0  # of `input` among the arguments of `result`
    holds_everywhere: bool = False  # the formula does not depend on which way a branch went


@dataclass
class Gap:
    """The part of a large graph that was left out."""

    operations: dict[str, int]  # how many of each, the commonest first
    inputs: int  # how many inputs are not shown
    before: list[Step]  # the steps that it uses
    after: list[Step]  # the steps that it computes


@dataclass
class Derivation:
    """The steps in the order of the forward pass. The last is the output."""

    steps: list[Step]
    title: str
    target: str  # what is differentiated: the output's name, or for an array the sum of its entries
    gap: Gap | None
