"""A model as a function of its parameters, so that `grad`, `vmap` and `hessian` can work on them."""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from autograd_lite import Op, Tensor, as_array
from autograd_lite.extend import HOOKS, Array, tree, under

from .module import Module, contents

type State = Mapping[str, Any]


def functional_call(
    model: Module,
    state: State | Sequence[State],
    args: Any = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    strict: bool = False,
) -> Any:
    """`model(*args, **kwargs)`, with the arrays in `state` in place of the Tensors of those names.

    The model keeps its own. Any that `state` leaves out are used as they are, or with `strict` are an error.
    """
    args, kwargs = args if type(args) is tuple else (args,), kwargs or {}
    parts = [state] if isinstance(state, Mapping) else state
    new = _replacements(model, {name: x for part in parts for name, x in part.items()}, strict)
    # `deepcopy` takes what it finds in its memo to be the copy, so the twin shares or swaps every Tensor.
    memo = {id(x): x for _, x in contents(model) if isinstance(x, Tensor)} | new
    twin = copy.deepcopy(model, memo)
    for module in model.modules():
        memo[id(module)].named_parameters = _finder(module, memo)
    replaced = new.keys() - {*map(id, new.values()), *map(id, tree.flatten((args, kwargs))[0])}

    def refuse_originals(proceed: Callable[..., Array], op: Op, inputs: tuple[Any, ...]) -> Array:
        if not replaced.isdisjoint(map(id, inputs)):
            raise TypeError(
                "The model reaches a replaced parameter through a closure or a global, so that use would be "
                "missing from the gradient. Reach it through `self`, as a method does."
            )
        return proceed(op, inputs)

    return under(HOOKS.get().adding(apply=refuse_originals), twin, *args, **kwargs)


def _replacements(model: Module, state: State, strict: bool) -> dict[int, Any]:
    """By the id of the Tensor that each stands for. A tied weight needs only one of its names."""
    tensors, given = model.state_tensors(), dict[int, Any]()
    faults = [f"the model has no {name!r}" for name in state if name not in tensors]
    for name in filter(tensors.__contains__, state):
        if np.shape(x := state[name]) != tensors[name].shape:
            faults.append(f"{name!r} has shape {np.shape(x)}, but {tensors[name].shape} in the model")
        first = given.setdefault(id(tensors[name]), x)
        if first is not x and not (type(first) is type(x) is np.ndarray and np.array_equal(first, x)):
            faults.append(f"{name!r} is tied to a weight that is given too: pass only one of them")
    faults += [f"{name!r} is missing" for name, x in tensors.items() if strict and id(x) not in given]
    if faults:
        raise ValueError(f"The state does not fit this model: {'; '.join(faults[:6])}.")
    return {
        key: Tensor(x) if isinstance(x := as_array(value), np.ndarray) else x for key, value in given.items()
    }


def _finder(module: Module, memo: dict[int, Any]) -> Callable[[], list[tuple[str, Any]]]:
    """The twin's parameters are no longer leaves, so only the original knows which they are."""
    return lambda: [(name, memo[id(parameter)]) for name, parameter in module.named_parameters()]
