"""A function under test, seen as a map from float64 arrays to one flat vector of outputs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from . import tree
from .graph import ancestors, backpropagate
from .modes import switched
from .op import Array, as_array
from .ops.elementwise import identity
from .tensor import Tensor, unwrap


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
        self.point = [np.array(unwrap(tensor), float) for tensor in self.tensors]
        self.state = list(_tensors_in([models, self.args, self.tensors], set()))

    def _adopt(self, x: Any, name: str) -> Any:
        """`x`, with a variable in place of each array or number."""
        x = _list_as_array(x)
        if tree.flatten(x)[1] is not None:
            keys = list(x) if isinstance(x, Mapping) else range(len(x))
            structure = (type(x), tuple(keys) if isinstance(x, Mapping) else None, (None,) * len(x))
            return tree.unflatten(structure, [self._adopt(x[key], f"{name}[{key!r}]") for key in keys])
        if not is_numeric(x):
            return x
        if not (isinstance(x, Tensor) and x.requires_grad and x.is_leaf):
            x = Tensor(unwrap(x), requires_grad=True, dtype=float)
            self.made.add(id(x))
        self.variables.setdefault(id(x), (name, x))
        return x

    @contextmanager
    def _at(self, point: list[Array], plain: bool) -> Iterator[list[Any]]:
        """The arguments at `point`. Running statistics and random streams are rewound afterwards."""
        saved = [(t, t._array, t._lent, t._node, t._node and t._node.grad) for t in self.state]

        def hand_over(x: Any) -> Any:
            return x if id(x) not in self.made else x.numpy()[()] if plain else identity(x)

        try:
            for tensor in self.state:
                tensor._lent, tensor.grad = False, None
            for tensor, data in zip(self.tensors, point):
                tensor._array = data if data.ndim else data[()]
            with switched(pauses=(), differentiating=not plain), np.errstate(all="ignore"):
                yield tree.map_leaves(hand_over, self.args)
        finally:
            for tensor, data, lent, node, gradient in saved:
                tensor._array, tensor._lent, tensor._node = data, lent, node
                if node is not None:
                    node.grad = gradient

    def _run(self, args: list[Any]) -> Array:
        outputs = tree.flatten(self.function(*args))[0]
        if not outputs or any(output is None for output in outputs):
            raise TypeError("The function returned nothing, so there is nothing to check. Add a `return`.")
        flat = np.concatenate([as_array(output).reshape(-1) for output in outputs])
        return flat if flat.dtype.kind == "f" else flat.astype(float)

    def outputs(self, point: list[Array], plain: bool) -> Array:
        with self._at(point, plain) as args:
            return unwrap(self._run(args))

    def gradients(self, point: list[Array], weights: Array) -> list[Array]:
        """For each variable, the gradient of each row of `weights @ outputs`, by the backward pass."""
        with self._at(point, plain=False) as args:
            flat, nodes = self._run(args), [tensor.node for tensor in self.tensors if tensor.node]
            root = flat.node if isinstance(flat, Tensor) else None
            rows = [
                backpropagate(
                    ancestors(root), {root: row.astype(flat.dtype)}, set(nodes), masks={root: row != 0}
                )
                if root
                else {}
                for row in weights
            ]
        return [
            np.array([unwrap(row[node]).ravel() if node in row else np.zeros(x.size) for row in rows])
            for node, x in zip(nodes, point)
        ]

    def by_hand(self, gradient: Callable[..., Any], point: list[Array], weights: Array) -> list[Array]:
        """The same from a function that gives the gradient, or the Jacobian of several outputs."""
        with self._at(point, plain=True) as args:
            given = _arrays_in(gradient(*args), len(point))
        if len(given) != len(point):
            raise ValueError(
                f"`gradient` returned {len(given)} arrays, but {len(point)} are checked: "
                f"{', '.join(self.names)}. Return one for each, or choose the arguments with argnums."
            )
        count = weights.shape[1]
        for name, x, g in zip(self.names, point, given):
            axes = x.squeeze().shape
            if g.size != count * x.size or (axes and g.squeeze().shape[-len(axes) :] != axes):
                raise ValueError(
                    f"`gradient` returned shape {g.shape} for {name}, which has shape {x.shape}. "
                    f"Return that shape{f' for each of the {count} outputs' if count > 1 else ''}."
                )
        return [weights @ g.reshape(count, x.size) for x, g in zip(point, given)]


def is_model(x: Any) -> bool:
    return callable(getattr(x, "named_parameters", None) or getattr(x, "parameters", None))


def is_numeric(x: Any) -> bool:
    return isinstance(x, (float, int)) or hasattr(x, "__array__") and not isinstance(x, (type, str))


def _named_parameters(model: Any) -> list[tuple[str, Tensor]]:
    if hasattr(model, "named_parameters"):
        return list(model.named_parameters())
    return [(p.name or f"parameters()[{i}]", p) for i, p in enumerate(model.parameters())]


def _list_as_array(x: Any) -> Any:
    if isinstance(x, list) and all(isinstance(leaf, (int, float)) for leaf in tree.flatten(x)[0]):
        rectangular = not any(isinstance(item, (list, tuple, Mapping)) for item in np.array(x, object).flat)
        return np.array(x, float) if rectangular else x
    return x


def _arrays_in(given: Any, expected: int) -> list[Array]:
    if tree.flatten(given)[1] is None or (expected == 1 and not isinstance(given, Mapping)):
        leaves = tree.flatten(given)[0]
        return [unwrap(leaves[0] if len(leaves) == 1 else given)]
    return [unwrap(leaf) for leaf in tree.flatten(given)[0]]


def _tensors_in(x: Any, seen: set[int]) -> Iterator[Tensor]:
    for leaf in tree.flatten(x)[0]:
        if id(leaf) not in seen:
            seen.add(id(leaf))
            if isinstance(leaf, Tensor):
                yield leaf
            elif is_model(leaf):
                yield from _tensors_in(getattr(leaf, "__dict__", {}), seen)
