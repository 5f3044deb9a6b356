"""One forward run of a function, and the backward walks over it. Every transform is built on this."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import tree
from .graph import Node, ancestors, backpropagate, clock
from .modes import MODE, Mode
from .op import Array, as_array
from .ops.elementwise import astype, identity
from .tensor import Tensor, unwrap

type Argnums = int | Sequence[int]


class Pass:
    """One forward run of `function`, from which any number of gradients can be pulled back."""

    def __init__(self, function: Callable[..., Any], args: Any, kwargs: Any, argnums: Argnums, has_aux: bool):
        single = type(argnums) is int
        positions = _positions(argnums, len(args))
        leaves, self.structure = tree.flatten(
            args[positions[0]] if single else tuple([args[i] for i in positions])
        )
        mode = MODE.get()
        self.gives_tensors = _any_tensor(leaves, args, kwargs)
        # The result must have a graph of its own if somebody may differentiate it in turn.
        self.builds_graph = (mode.differentiating or self.gives_tensors) and mode.tracking
        start = next(clock)
        token = MODE.set(Mode((), True, mode.recorder, mode.watcher))
        try:
            variables = list(map(_variable, leaves))
            self.inputs = [(x._node, x._array.shape, x._array.dtype) for x in variables]
            fresh, args = tree.unflatten(self.structure, variables), list(args)
            for position, argument in zip(positions, (fresh,) if single else fresh):
                args[position] = argument
            result = function(*args, **kwargs)
            self.output, aux = _with_aux(result) if has_aux else (result, None)
            outputs, self.output_structure = tree.flatten(self.output)
            self.outputs = list(map(_as_output, outputs))
        except (
            ValueError
        ) as error:  # NumPy hides our advice behind "setting an array element with a sequence"
            if isinstance(error.__cause__, TypeError) and str(error).startswith("setting an array element"):
                raise error.__cause__.with_traceback(error.__traceback__) from None
            raise
        finally:
            MODE.reset(token)
        self.aux = (
            tree.map_leaves(lambda x: self.export(x) if isinstance(x, Tensor) else x, aux)
            if has_aux
            else None
        )
        self.roots: list[Node | None] = []  # None for an output that is a constant here
        for output in self.outputs:
            node = output._node if isinstance(output, Tensor) else None
            self.roots.append(node if node and node.order > start else None)
        self.nodes = ancestors(*filter(None, self.roots), since=start)
        self.wanted = {node for node, _, _ in self.inputs if node}

    def pull(self, cotangents: Sequence[Array], masks: Sequence[Array] = ()) -> list[Array]:
        """The gradient of each input, given that of each output (None for no gradient)."""
        seeds: dict[Node, Array] = {}
        for root, seed in zip(self.roots, cotangents):
            if root is not None and seed is not None:
                seeds[root] = seeds[root] + seed if root in seeds else seed
        selected = (
            {root: x for root, x in zip(self.roots, masks) if root and x is not None} if masks else None
        )
        found = backpropagate(
            self.nodes, seeds, self.wanted, _lift if self.builds_graph else None, None, selected
        )
        return [
            found[node] if node in found else np.zeros(shape, dtype) for node, shape, dtype in self.inputs
        ]

    def export(self, x: Array, dtype: Any = None) -> Array:
        """A result as the caller should get it: arrays in give fresh arrays out."""
        if self.builds_graph and isinstance(x, Tensor):
            return x.copy() if dtype in (None, x.dtype) else astype(x, dtype)
        x = np.array(x, dtype) if type(x) is np.ndarray else astype(unwrap(x), dtype or x.dtype)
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
    if type(argnums) is int and 0 <= argnums < count:
        return [argnums]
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


def _with_aux(result: Any) -> Any:
    if not isinstance(result, (tuple, list)) or len(result) != 2:
        raise TypeError("With has_aux=True the function must return a pair: (result, anything else).")
    return result


def _as_output(output: Any) -> Array:
    if output is None:
        raise TypeError("The function returned None, so there is nothing to differentiate.")
    return as_array(output)  # this stacks an object array or a Series of Tensors


def _any_tensor(leaves: list[Any], args: Any, kwargs: Any) -> bool:
    """Whether a Tensor is differentiated, or one that needs a gradient is among the other arguments."""
    for leaf in leaves:
        if isinstance(leaf, Tensor):
            return True
    others = tree.flatten([*args, *kwargs.values()])[0] if len(args) > 1 or kwargs else ()
    return bool([x for x in others if isinstance(x, Tensor) and x.requires_grad])


def _variable(leaf: Any) -> Tensor:
    """A fresh node for each input, so that nested derivatives of the same Tensor are not confused."""
    if isinstance(leaf, Tensor) and leaf.requires_grad:
        return identity(leaf)  # type: ignore[no-any-return]
    if type(leaf) is np.ndarray and leaf.dtype.char in "fd" and MODE.get().recorder is None:
        data = leaf.astype(leaf.dtype.char)
    else:
        data = Tensor(leaf, requires_grad=True)._array
        if not isinstance(leaf, (Tensor, np.ndarray)) and not data.ndim:
            data = data[()]  # a number stays a scalar, for speed and for `x += 1`
    return Tensor._wrap(data, Node(identity, (None,), (data,), data))  # a leaf could not be changed in place


def _lift(value: Array, node: Node | None) -> Array:
    if node is not None:
        return Tensor._wrap(value, node)
    return value
