"""One forward run of a function, and the backward walks over it. Every transform is built on this."""

import copy
from collections.abc import Callable, Sequence
from operator import call
from typing import Any

import numpy as np

from ..arrays import records, tree
from ..arrays.labelled import with_labels_of
from ..core.graph import Node, ancestors, backpropagate, clock
from ..core.hooks import HOOKS, tracking
from ..core.op import Array, as_array
from ..core.rules import conj, identity
from ..core.tensor import Tensor, several_results, unwrap
from ..ops.elementwise import astype
from .batched import BATCHES, Batched, all_closed, all_opened, among, innermost, inside
from .masks import selected_walk
from .refusals import differentiating

type Argnums = int | Sequence[int]


class Pass:
    """One forward run of `function`, from which any number of gradients can be pulled back."""

    def __init__(self, function: Callable[..., Any], args: Any, kwargs: Any, argnums: Argnums, has_aux: bool):
        single = type(argnums) is int
        positions = _positions(argnums, len(args))
        leaves, self.structure = records.flatten(
            args[positions[0]] if single else tuple([args[i] for i in positions])
        )
        # Under vmap, each example gets its own copy of the inputs, so one walk finds the gradient of each.
        start, self.batches = next(clock), BATCHES.get()
        aux = differentiating(self._run, function, list(args), kwargs, leaves, positions, single, has_aux)
        ends = [x.node if isinstance(x, Tensor) else None for x in self._whole_outputs]
        self.roots = [node if node and node.order > start else None for node in ends]  # None for a constant
        self.nodes = used = ancestors(*filter(None, self.roots), since=start)
        self.wanted = {node for node, _, _ in self.inputs}
        if has_aux:
            ends += _tracked([x for _, x in tree.walk([("", aux)]) if isinstance(x, Tensor)])
            used = ancestors(*[node for node in ends if node and node.order > start], since=start)

        # What the function took from a graph outside, whose own gradient must not be lost.
        outer = {x for node in used for x in node.inputs if x and x.order < start and node not in self.wanted}
        if ends != self.roots:
            outer.update(node for node in ends if node and node.order < start)
        others = []
        if len(args) > 1 or kwargs:
            others = _tracked([kwargs, *[x for i, x in enumerate(args) if i not in positions]])
        if outer:
            _check_not_bypassed(set(map(_root_of, outer)).intersection(_tracked(leaves)).difference(others))
        self.gives_tensors = bool(others or [leaf for leaf in leaves if is_tensor(leaf)])
        # Somebody may differentiate the result in turn.
        self.is_nested = self.gives_tensors or (bool(outer) and _is_alive(outer))
        self.builds_graph = self.is_nested and tracking()
        self.aux = records.map_operands(self._export_tensor, aux) if has_aux else None

    def _run(
        self, function: Any, args: Any, kwargs: Any, leaves: Any, positions: Any, single: bool, has_aux: bool
    ) -> Any:
        variables = list(map(_variable, self._opened(leaves)))
        nodes, variables = [x._node for x in variables], self._closed(variables)
        self.inputs: list[Any] = [(node, x.shape, x.dtype) for node, x in zip(nodes, variables)]
        fresh = tree.unflatten(self.structure, variables)
        for position, argument in zip(positions, (fresh,) if single else fresh):
            args[position] = argument
        result = function(*args, **kwargs)
        self.output, aux = _with_aux(result) if has_aux else (result, None)
        aux = records.map_operands(lambda x: x, aux) if has_aux else None  # this stacks object arrays
        outputs, self.output_structure = records.flatten(self.output)
        self.outputs = list(map(_as_output, outputs))
        self._whole_outputs = self._opened(self.outputs)
        return aux

    def _opened(self, values: list[Any]) -> list[Any]:
        return [all_opened(as_array(x), self.batches) for x in values] if self.batches else values

    def _closed(self, values: list[Any]) -> list[Any]:
        return [all_closed(x, self.batches) for x in values] if self.batches else values

    def _export_tensor(self, x: Any) -> Any:
        return self.export(x) if is_tensor(x) else x

    def pull(self, cotangents: Sequence[Array], selects: bool = False) -> list[Array]:
        """The gradient of each input, given that of each output (None for no gradient).

        With `selects`, the zeros of the cotangents stand for entries that are left out.
        """
        seeds: dict[Node, Array] = {}
        for root, seed in zip(self.roots, cotangents):
            if root is not None and seed is not None:
                seed = conj(all_opened(seed, self.batches) if self.batches else seed)
                seeds[root] = seeds[root] + seed if root in seeds else seed
        walk = selected_walk if selects else backpropagate
        how = (lift if self.is_nested else as_constant) if self.builds_graph else None
        if BATCHES.get() or self.batches:  # the graph is one of whole batches
            of_seeds = tuple([batch for batch in BATCHES.get() if batch not in self.batches])
            found = among(of_seeds, walk, self.nodes, seeds, self.wanted, how)
            found = dict(zip(found, self._closed(list(found.values()))))
        else:
            found = walk(self.nodes, seeds, self.wanted, how)
        return [
            conj(found[node]) if node in found else np.zeros(shape, dtype)
            for node, shape, dtype in self.inputs
        ]

    def export(self, x: Array, dtype: Any = None) -> Array:
        """A result as the caller should get it: arrays in give fresh arrays out."""
        if type(x) is Batched:
            return inside(lambda whole: self.export(whole, dtype), x)
        if self.builds_graph and isinstance(x, Tensor):
            return x.copy() if dtype in (None, x.dtype) else astype(x, dtype)
        x = np.array(x, dtype) if type(x) is np.ndarray else astype(unwrap(x), dtype or x.dtype)
        return Tensor(x) if self.gives_tensors or self.builds_graph else x if x.ndim else x[()]

    def as_of_now(self, seeds: list[Array]) -> Pass:
        """This run for a later pull, which may be differentiated even if the run itself was not."""
        now = copy.copy(self)
        now.gives_tensors = self.gives_tensors or any(map(is_tensor, seeds))
        now.builds_graph = (self.is_nested or now.gives_tensors) and tracking()
        return now

    def admit(self, seeds: list[Array]) -> list[Array]:
        return seeds if self.builds_graph else [inside(unwrap, x) for x in seeds]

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


def is_tensor(x: Any) -> bool:
    return isinstance(x, Tensor) or (type(x) is Batched and is_tensor(x.value))


def _tracked(nested: Any) -> list[Node]:
    return [
        node for x in map(innermost, tree.flatten(nested)[0]) if isinstance(x, Tensor) and (node := x.node)
    ]


def _root_of(node: Node) -> Any:
    """The node of the Tensor that this one is a view of, or else itself."""
    tensor = node.holder() if node.holder else None
    return tensor._link.root._node if tensor is not None and tensor._link else node


def _is_alive(nodes: set[Node]) -> bool:
    """Whether a gradient could matter here. What an earlier transform left behind leads to no leaf."""
    if HOOKS.get().drop is not call or any(node.op is None for node in nodes):
        return True
    return any(node.op is None for node in ancestors(*nodes))


def _check_not_bypassed(passed_and_read: set[Node]) -> None:
    if any(node.op is None for node in passed_and_read):
        raise TypeError(
            "The function reads a parameter directly that is also the argument to differentiate, so that use "
            "would be missing from the gradient. Compute with the argument; or call loss.backward() and read "
            "`.grad`; or, to hold that use constant, pass `p.copy()`."
        )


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


def _variable(leaf: Any) -> Tensor:
    """A fresh node for each input, so that nested derivatives of the same Tensor are not confused."""
    if isinstance(leaf, Tensor) and leaf.requires_grad:
        return identity(leaf)  # type: ignore[no-any-return]
    if type(leaf) is np.ndarray and leaf.dtype.char in "fd" and HOOKS.get().write is call:
        data = leaf.astype(leaf.dtype.char)
    elif not records.is_numbers(leaf) and not isinstance(leaf, Sequence) or isinstance(leaf, str):
        raise TypeError(
            f"The argument to differentiate holds a {type(leaf).__name__}, where only numbers and arrays can "
            "have a gradient. Pass it as another argument, or as a field of a dataclass. For a Module, call "
            "loss.backward()."
        )
    else:
        data = Tensor(leaf, requires_grad=True)._array
        if not isinstance(leaf, (Tensor, np.ndarray)) and not data.ndim:
            data = data[()]  # a number stays a scalar, for speed and for `x += 1`
    variable = Tensor._wrap(data, Node(identity, (None,), (data,), data))  # a leaf could not be written to
    return variable if type(leaf) is np.ndarray else with_labels_of(leaf, variable)


def lift(value: Array, node: Node | None) -> Array:
    if node is None:
        return value
    return several_results(value, node) if type(value) is tuple else Tensor._wrap(value, node)


def as_constant(value: Array, node: Node | None) -> Array:
    return value
