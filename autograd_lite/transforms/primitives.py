"""A user's own operation: any code as the forward function, and one rule per input."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..arrays import tree
from ..arrays.boxes import unboxed
from ..core.hooks import tracking
from ..core.op import Array, Op, Operand, Rule, as_array
from ..core.tensor import Tensor, unwrap
from ..ops.operands import as_operand
from .batched import Batched, innermost


def primitive(
    forward: Callable[..., Array], *rules: Rule | None, name: str | None = None, elementwise: bool = False
) -> Callable[..., Array]:
    """Make `forward`, which may be any code on ndarrays, differentiable by the rules given.

    Rule i is `(g, out, *inputs, **settings) -> g times the derivative in input i`, or None if that input has
    no gradient. Write rules with np.* functions and primitives, and they serve at every order, in pictures
    and under `jit`. `elementwise` promises that each entry of the result depends only on the same entry of
    the inputs, so that entries which `where` or an index leaves out cannot spread NaN.
    """
    if not callable(forward) or not all(rule is None or callable(rule) for rule in rules):
        raise TypeError("Write primitive(forward, rule, ...): a function, then a function or None per input.")
    name = name or getattr(forward, "__name__", "").strip("<>") or "primitive"
    op = Op(name, forward, rules, family="elementwise" if elementwise else "mixes")
    call = functools.update_wrapper(functools.partial(_call, op), forward, updated=())
    vars(call)["__name__"] = name
    return call


def _call(op: Op, /, *args: Any, **settings: Any) -> Array:
    """Apply `op` with every array as an input of its own, wherever in the arguments it lies."""
    arguments: list[Any] = []
    rules: list[Rule | None] = []
    for position, (key, x) in enumerate((*enumerate(args), *settings.items())):
        has_place = position < min(len(args), len(op.rules))
        rule = op.rules[position] if has_place else None
        if rule or (has_place and (isinstance(x, list) or hasattr(x, "__array__"))):
            x = as_operand(x)
        leaves = tree.flatten(x)[0]
        if rule is None and any(_is_tracked(unboxed(leaf)) for leaf in leaves):
            raise TypeError(
                f"Argument {key!r} of {op.name} needs a gradient, but has no rule. Pass it by position and "
                "give al.primitive a rule for it, or pass `.detach()` to hold it constant."
            )
        arguments.append(x)
        rules += [rule] * len(leaves)
    inputs, structure = tree.flatten((arguments[: len(args)], dict(zip(settings, arguments[len(args) :]))))

    def run(function: Callable[..., Array], *values: Any, first: tuple[Array, ...] = ()) -> Array:
        args, settings = tree.unflatten(structure, map(_private, values))
        return _private(function(*map(_private, first), *args, **settings))

    def forward(*values: Any) -> Array:
        return _checked(run(op.forward, *values), values, op)

    def protect(rule: Rule) -> Rule:
        return lambda g, out, *values: run(rule, *values, first=(g, out))

    # A ufunc keeps no arrays and writes to none, and `jit` can call its loop directly.
    bare = isinstance(op.forward, np.ufunc) and not settings and len(inputs) == op.forward.nin
    protected = tuple(rule and protect(rule) for rule in rules)
    return Op(op.name, op.forward if bare else forward, protected, family=op.family)(*inputs)


def _is_tracked(x: Any) -> bool:
    return isinstance(x := innermost(x), Tensor) and x.requires_grad and tracking()


def _private(x: Any) -> Any:
    """A copy, so that the user's code may write to its inputs and reuse its output buffer."""
    return x.copy("K") if isinstance(x, (np.ndarray, Tensor, Batched)) else x


def _checked(out: Any, values: tuple[Any, ...], op: Op) -> Array:
    """What a forward function returned, as a float array or scalar."""
    if out is None or isinstance(out, (tuple, Mapping)):
        raise TypeError(
            f"{op.name} returned {type(out).__name__}, but a primitive returns one array or number. "
            "Stack several results, or make a primitive for each."
        )
    result = as_array(out)
    if _is_tracked(result) or isinstance(result := unwrap(result), Operand):
        raise TypeError(
            f"The forward function of {op.name} uses a Tensor that is not among its arguments, so no rule "
            "covers it. Pass that Tensor as an argument, with a rule of its own."
        )
    if result.dtype.kind not in "fc" or type(out) is float:  # `return 0` must not end the graph
        arrays = [x for x in values if isinstance(x, (np.ndarray, np.generic))]
        floats = [x.real.dtype for x in arrays if x.dtype.kind in "fc"]
        result = result.astype(np.result_type(*floats or [float]))
    return result if result.ndim else result[()]
