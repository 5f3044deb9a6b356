"""A graph and its backward pass as plain data, which says nothing of how they will be shown."""

from dataclasses import dataclass, field
from typing import Literal

from autograd_lite.extend import Array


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
