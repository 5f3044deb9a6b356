"""A function under test, seen as a map from float64 arrays to one flat vector of outputs."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ..arrays import records, tree
from ..core.graph import ancestors
from ..core.hooks import HOOKS, under
from ..core.op import Array, as_array
from ..core.rules import conj, identity
from ..core.tensor import Tensor, unwrap
from ..ops.complexes import from_parts
from ..transforms.masks import selected_walk
from ..transforms.refusals import differentiating


class Probe:
    """Evaluates `function(*args)` and its gradient at any point, and leaves every Tensor as it was."""

    def __init__(
        self, function: Callable[..., Any], args: Any, positions: Sequence[int], models: Any
    ) -> None:
        self.function = function
        self.variables: dict[int, tuple[str, Tensor]] = {}
        self.made: set[int] = set()  # the variables that stand for arrays and numbers
        for model in models:
            for name, parameter in _named_parameters(model):
                if parameter.requires_grad:
                    self.variables.setdefault(id(parameter), (name, parameter))
        self.args = list(args)
        code = getattr(getattr(function, "__wrapped__", function), "__code__", None)
        names = code.co_varnames[hasattr(function, "__self__") : code.co_argcount] if code else ()
        for i in positions:
            self.args[i] = self._adopt(args[i], names[i] if i < len(names) else f"argument {i}")
        self.names = [name for name, _ in self.variables.values()]
        self.tensors = [tensor for _, tensor in self.variables.values()]
        self.point = [np.array(_in_parts(unwrap(tensor)), float) for tensor in self.tensors]
        self.state = [x for _, x in tree.walk(enumerate([models, self.args, self.tensors]), _inside)]
        self.state = [x for x in self.state if isinstance(x, Tensor) and not x._link]

    def _adopt(self, x: Any, name: str) -> Any:
        """`x`, with a variable in place of each array or number."""
        x = _list_as_array(x)
        if tree.flatten(x)[1] is not None:
            keys = list(x) if isinstance(x, Mapping) else range(len(x))
            structure = (type(x), tuple(keys) if isinstance(x, Mapping) else None, (None,) * len(x))
            return tree.unflatten(structure, [self._adopt(x[key], f"{name}[{key!r}]") for key in keys])
        if (opened := records.flatten(x))[1] is not None:
            return tree.unflatten(
                opened[1], [self._adopt(y, f"{name}, leaf {i}") for i, y in enumerate(opened[0])]
            )
        if not is_numeric(x):
            return x
        if not (isinstance(x, Tensor) and x.requires_grad and x.is_leaf):
            x = Tensor(unwrap(x), requires_grad=True, dtype=complex if np.iscomplexobj(x) else float)
            self.made.add(id(x))
        self.variables.setdefault(id(x), (name, x))
        return x

    def _at(self, point: list[Array], plain: bool, run: Callable[[list[Any]], Any]) -> Any:
        """`run(arguments)` at `point`. Running statistics and random streams are rewound afterwards."""
        saved = [(t, t._array, t._node, t._node and t._node.grad) for t in self.state]

        def hand_over(x: Any) -> Any:
            return x if id(x) not in self.made else x.numpy()[()] if plain else identity(x)

        @np.errstate(all="ignore")
        def call() -> Any:
            return run(records.map_operands(hand_over, self.args))

        try:
            for tensor in self.state:
                tensor._array, tensor.grad = tensor._read(), None
            for tensor, data in zip(self.tensors, point):
                data = from_parts(data[..., 0], data[..., 1]) if tensor.dtype.kind == "c" else data
                tensor._array = data if data.ndim else data[()]
            return under(HOOKS.get().adding(tracks=None), call) if plain else differentiating(call)
        finally:
            for tensor, data, node, gradient in saved:
                tensor._array, tensor._node = data, node
                if node is not None:
                    node.grad = gradient

    def _run(self, args: list[Any]) -> Array:
        outputs = records.flatten(self.function(*args))[0]
        if not outputs or any(output is None for output in outputs):
            raise TypeError("The function returned nothing, so there is nothing to check. Add a `return`.")
        flat = np.concatenate([_in_parts(as_array(output)).reshape(-1) for output in outputs])
        return flat if flat.dtype.kind == "f" else flat.astype(float)

    def outputs(self, point: list[Array], plain: bool) -> Array:
        return unwrap(self._at(point, plain, self._run))

    def gradients(self, point: list[Array], weights: Array) -> list[Array]:
        """For each variable, the gradient of each row of `weights @ outputs`, by the backward pass."""
        flat, nodes = self._at(point, False, self._run), [x.node for x in self.tensors if x.node]
        root = flat.node if isinstance(flat, Tensor) else None
        rows: list[Any] = [
            selected_walk(ancestors(root), {root: row.astype(flat.dtype)}, set(nodes), None) if root else {}
            for row in weights
        ]
        rows = [{node: _in_parts(conj(unwrap(g))).ravel() for node, g in row.items()} for row in rows]
        return [
            np.array([row[node] if node in row else np.zeros(x.size) for row in rows])
            for node, x in zip(nodes, point)
        ]

    def by_hand(self, gradient: Callable[..., Any], point: list[Array], weights: Array) -> list[Array]:
        """The same from a function that gives the gradient, or the Jacobian of several outputs."""
        given = self._at(point, True, lambda args: _arrays_in(gradient(*args), len(point)))
        if len(given) != len(point):
            raise ValueError(
                f"`gradient` returned {len(given)} arrays, but {len(point)} are checked: "
                f"{', '.join(self.names)}. Return one for each, or choose the arguments with argnums."
            )
        count, given = weights.shape[1], list(map(_in_parts, given))
        for name, x, g in zip(self.names, point, given):
            axes = x.squeeze().shape
            if g.size != count * x.size or (axes and g.squeeze().shape[-len(axes) :] != axes):
                raise ValueError(
                    f"`gradient` returned shape {g.shape} for {name}, which has shape {x.shape}. "
                    f"Return that shape{f' for each of the {count} outputs' if count > 1 else ''}."
                )
        return [weights @ g.reshape(count, x.size) for x, g in zip(point, given)]


def _in_parts(x: Array) -> Array:
    """Complex numbers as real ones, along a new last axis."""
    return np.stack([x.real, x.imag], -1) if x.dtype.kind == "c" else x


def is_model(x: Any) -> bool:
    return callable(getattr(x, "named_parameters", None) or getattr(x, "parameters", None))


def is_numeric(x: Any) -> bool:
    return isinstance(x, (float, int, complex)) or hasattr(x, "__array__") and not isinstance(x, (type, str))


def _named_parameters(model: Any) -> list[tuple[str, Tensor]]:
    if hasattr(model, "named_parameters"):
        return list(model.named_parameters())
    return [(p.name or f"parameters()[{i}]", p) for i, p in enumerate(model.parameters())]


def _list_as_array(x: Any) -> Any:
    if isinstance(x, list) and all(isinstance(leaf, (int, float, complex)) for leaf in tree.flatten(x)[0]):
        rectangular = not any(isinstance(item, (list, tuple, Mapping)) for item in np.array(x, object).flat)
        return np.array(x) * 1.0 if rectangular else x
    return x


def _arrays_in(given: Any, expected: int) -> list[Array]:
    if tree.flatten(given)[1] is None or (expected == 1 and not isinstance(given, Mapping)):
        leaves = tree.flatten(given)[0]
        return [unwrap(leaves[0] if len(leaves) == 1 else given)]
    return [unwrap(leaf) for leaf in tree.flatten(given)[0]]


def _inside(x: Any) -> tree.Members:
    return getattr(x, "__dict__", {}).items() if is_model(x) else tree.members(x)
