"""Functions that turn a function into its derivative."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import tree
from .graph import Node, ancestors, backpropagate, clock
from .modes import MODE, switched
from .op import Array, as_array
from .ops.elementwise import astype, identity
from .tensor import Tensor, track, unwrap

Argnums = int | Sequence[int]


class Pass:
    """One forward run of `function`, from which any number of gradients can be pulled back."""

    def __init__(self, function: Callable[..., Any], args: Any, kwargs: Any, argnums: Argnums, has_aux: bool):
        positions = _positions(argnums, len(args))
        chosen = args[positions[0]] if isinstance(argnums, int) else tuple(args[i] for i in positions)
        leaves, self.structure = tree.flatten(chosen)
        mode = MODE.get()
        self.gives_tensors = any(isinstance(leaf, Tensor) for leaf in leaves) or any(
            isinstance(leaf, Tensor) and leaf.requires_grad for leaf in tree.flatten((args, kwargs))[0]
        )
        # The result must have a graph of its own if somebody may differentiate it in turn.
        self.builds_graph = mode.tracking and (mode.differentiating or self.gives_tensors)
        self.start = next(clock)
        with switched(pauses=(), differentiating=True):
            variables = [_variable(leaf) for leaf in leaves]
            self.inputs = [(variable._node, variable.shape, variable.dtype) for variable in variables]
            fresh = tree.unflatten(self.structure, variables)
            args = list(args)
            for position, argument in zip(positions, [fresh] if isinstance(argnums, int) else fresh):
                args[position] = argument
            self.output = function(*args, **kwargs)
        self.aux = None
        if has_aux:
            if not isinstance(self.output, (tuple, list)) or len(self.output) != 2:
                raise TypeError("With has_aux=True the function must return a pair: (result, anything else).")
            self.output, aux = self.output
            self.aux = tree.map_leaves(lambda x: self.export(x) if isinstance(x, Tensor) else x, aux)
        outputs, self.output_structure = tree.flatten(self.output)
        if any(output is None for output in outputs):
            raise TypeError(
                "The function returned None, so there is nothing to differentiate. Add a `return`."
            )
        self.outputs = [as_array(output) for output in outputs]
        self.roots = [output._node if isinstance(output, Tensor) else None for output in self.outputs]
        self.nodes = ancestors(
            *(root for root in self.roots if root and root.order > self.start), since=self.start
        )
        self.wanted = {node for node, _, _ in self.inputs if node}

    def pull(self, cotangents: Sequence[Array], masks: Sequence[Array] = ()) -> list[Array]:
        """The gradient of each input, given that of each output (None for no gradient)."""
        seeds: dict[Node, Array] = {}
        for root, seed in zip(self.roots, cotangents):
            if root is not None and seed is not None:
                seeds[root] = seeds[root] + seed if root in seeds else seed
        selected = {root: mask for root, mask in zip(self.roots, masks) if root and mask is not None}
        lift = _lift if self.builds_graph else None
        found = backpropagate(self.nodes, seeds, self.wanted, lift, masks=selected)
        return [
            found[node] if node in found else np.zeros(shape, dtype) for node, shape, dtype in self.inputs
        ]

    def export(self, x: Array) -> Array:
        """A result as the caller should get it: arrays in give fresh arrays out."""
        if self.builds_graph and isinstance(x, Tensor):
            return x.copy()
        x = unwrap(x)
        if self.gives_tensors:
            return Tensor(x)
        return astype(x, x.dtype) if x.ndim else x[()]


def _positions(argnums: Argnums, count: int) -> list[int]:
    numbers = [argnums] if isinstance(argnums, int) else list(argnums)
    if not all(-count <= number < count for number in numbers):
        raise TypeError(
            f"argnums={argnums} needs more than the {count} positional arguments given. "
            "Pass the arguments to differentiate by position, not by keyword."
        )
    positions = [number % count for number in numbers]
    if len(set(positions)) != len(positions):
        raise ValueError(f"argnums={argnums} names one argument twice. List each once.")
    return positions


def _variable(leaf: Any) -> Tensor:
    """A fresh node for each input, so that nested derivatives of the same Tensor are not confused."""
    variable = track(leaf)
    if not isinstance(leaf, (Tensor, np.ndarray)) and not variable.ndim:
        variable._data = variable._data[()]  # a number stays a scalar, for speed and for `x += 1`
    return identity(variable) if variable.is_leaf else variable  # a leaf could not be changed in place


def _lift(value: Array, node: Node | None) -> Array:
    if node is not None:
        return Tensor._wrap(value, node)
    return value


def value_and_grad(
    function: Callable[..., Any], argnums: Argnums = 0, has_aux: bool = False
) -> Callable[..., Any]:
    """Like `grad`, but the new function returns `(value, gradient)`, or `((value, aux), gradient)`."""

    @functools.wraps(function, updated=())
    def evaluate(*args: Any, **kwargs: Any) -> Any:
        run, gradient = _gradient(function, args, kwargs, argnums, has_aux)
        value = run.export(run.outputs[0])
        return ((value, run.aux) if has_aux else value), gradient

    return evaluate


def grad(function: Callable[..., Any], argnums: Argnums = 0, has_aux: bool = False) -> Callable[..., Any]:
    """The gradient of a function that returns one number, as a function of the same arguments.

    `argnums` picks the argument to differentiate, or a tuple of them. Each may be a number, an array, or
    nested lists, tuples and dicts of those, and its gradient has the same form. With `has_aux` the function
    returns `(number, aux)`, and the new one `(gradient, aux)`.
    """

    @functools.wraps(function, updated=())
    def evaluate(*args: Any, **kwargs: Any) -> Any:
        run, gradient = _gradient(function, args, kwargs, argnums, has_aux)
        return (gradient, run.aux) if has_aux else gradient

    return evaluate


def _gradient(
    function: Callable[..., Any], args: Any, kwargs: Any, argnums: Argnums, has_aux: bool
) -> tuple[Pass, Any]:
    run = Pass(function, args, kwargs, argnums, has_aux)
    if run.output_structure is not None:
        raise TypeError(
            f"grad needs a function that returns one number, but this returned a "
            f"{type(run.output).__name__}. To return (number, anything else), pass has_aux=True."
        )
    (output,) = run.outputs
    if output.size != 1:
        raise TypeError(
            f"grad needs a function that returns one number, but this returned shape {output.shape}. "
            "Sum the result, or use al.jacobian."
        )
    seed = np.ones(output.shape, output.dtype) if output.ndim else output.dtype.type(1)
    return run, tree.unflatten(run.structure, map(run.export, run.pull([seed])))
