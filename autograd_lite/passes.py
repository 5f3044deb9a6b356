"""One forward run of a function, and the backward walks over it. Every transform is built on this."""

from __future__ import annotations

import copy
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

    def export(self, x: Array, dtype: Any = None) -> Array:
        """A result as the caller should get it: arrays in give fresh arrays out."""
        if self.builds_graph and isinstance(x, Tensor):
            return x.copy() if dtype in (None, x.dtype) else astype(x, dtype)
        x = unwrap(x)
        x = astype(x, dtype or x.dtype)
        return Tensor(x) if self.gives_tensors else x if x.ndim else x[()]

    def as_of_now(self, seeds: list[Array]) -> Pass:
        """This run for a later pull, which may be differentiated even if the run itself was not."""
        now, mode = copy.copy(self), MODE.get()
        now.gives_tensors = self.gives_tensors or any(isinstance(seed, Tensor) for seed in seeds)
        now.builds_graph = mode.tracking and (mode.differentiating or now.gives_tensors)
        return now

    def admit(self, seeds: list[Array]) -> list[Array]:
        return seeds if self.builds_graph else list(map(unwrap, seeds))

    def transposed(self) -> Pass:
        """A run whose `pull` pushes changes of the inputs forward to the outputs.

        Pulling back is linear in the gradient that arrives, so its own gradient is forward mode.
        """
        zeros = [np.zeros(x.shape, x.dtype) for x in self.outputs]
        forward = Pass(lambda seeds: self.as_of_now(seeds).pull(seeds), [zeros], {}, 0, False)
        forward.builds_graph = self.builds_graph
        forward.prune()
        return forward

    def prune(self) -> None:
        """Leave out the nodes that do not depend on the inputs, which pays if there are many pulls."""
        needed: set[Node | None] = set(self.wanted)
        for node in reversed(self.nodes):
            if not needed.isdisjoint(node.inputs):
                needed.add(node)
        self.nodes = [node for node in self.nodes if node in needed]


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
