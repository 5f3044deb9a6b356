"""Finding out what the user calls things: `name=` first, then parameter paths, then variables."""

import inspect
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from autograd_lite import Tensor
from autograd_lite.extend import Array, Node, tree, unwrap

MOST_OBJECTS = 50_000  # looked at in one search, so that a large data set in a variable costs little
MOST_ITEMS = 200  # looked at in one list, dict or object
LONGEST = 48  # characters in a name
_PARAMETERS = frozendict(weight="W", bias="b")
_LOWERED = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


class Names:
    """A distinct name for each node of one graph."""

    def __init__(self, nodes: list[Node]) -> None:
        self._known: dict[Node, str] = {}
        self._arrays: list[tuple[str, Array]] = []
        self._taken: set[str] = set()
        self._invented = 0
        modules = [
            ("", module)
            for node in nodes
            if node.notes
            for layer, _ in node.notes.get("layers", ())
            if (module := layer()) is not None
        ]
        for path, x in _reachable(list(_callers_variables())):
            if _is_tensor(x) and x.node is not None:
                self._known.setdefault(x.node, path)
            elif _is_tensor(x):
                self._arrays.append((x.name or path, unwrap(x)))
            elif type(x) is np.ndarray:
                self._arrays.append((path, x))
            elif _is_module(x):
                modules.append((path, x))
        paths = _parameter_paths(modules, set(nodes))
        self._known |= paths
        for node in nodes:  # "0.weight" says more than the name "weight"
            if node.name and not paths.get(node, "").endswith(f".{node.name}"):
                self._known[node] = str(node.name)
        self._reserved = {self._known[node] for node in nodes if node in self._known}

    def follow_textbook(self, nodes: list[Node]) -> bool:
        """Call the parts of layers that have only a position W₁, b₁, Z₁ and A₁. Say if there are any."""
        layers: dict[str, str] = {}  # a path such as "2." -> a subscript
        scores: dict[Node | None, str] = {}
        known = self._known
        for node in reversed(nodes):
            weight = node.inputs[1] if node.op and node.op.name == "linear" and node.op.is_built_in else None
            if weight and (layer := re.fullmatch(r"((?:\d+\.)+)weight", known.get(weight, ""))):
                scores[node] = layers.setdefault(layer[1], str(len(layers) + 1).translate(_LOWERED))
        usual = {
            f"{path}{part}": letter + n for path, n in layers.items() for part, letter in _PARAMETERS.items()
        }
        for node in reversed(nodes):
            name = usual.get(known.get(node, ""))
            if node not in known and node is not nodes[0]:
                if node in scores:
                    name = f"Z{scores[node]}"
                elif len(node.inputs) == 1 and node.inputs[0] in scores:
                    name = f"A{scores[node.inputs[0]]}"
            if name and name not in self._reserved:
                known[node] = name
        return bool(layers)

    def knows(self, node: Node) -> bool:
        """Whether the user has a name for a node."""
        return node in self._known

    def share(self, node: Node, twin: Node) -> None:
        """Let `twin` go by the name of `node`."""
        if node in self._known:
            self._known[twin] = self._known[node]

    def of_parameter(self, node: Node) -> str:
        """The name of a parameter, which several layers may list."""
        return self._known.get(node, "parameter")[-LONGEST:]

    def of_node(self, node: Node, otherwise: str | None = None) -> str:
        """The user's name for a node, or else `otherwise`, or else the next of t₁, t₂, ..."""
        return self._distinct(self._known.get(node) or otherwise or self._invent("t"))

    def of_array(self, array: Array) -> str | None:
        """The user's name for a constant. A graph holds copies of ndarrays, so contents are compared too."""
        found = [name for name, x in self._arrays if x is array]
        if not found and np.ndim(array):
            alike = (
                (name, x) for name, x in self._arrays if (x.shape, x.dtype) == (array.shape, array.dtype)
            )
            found = [name for name, x in alike if np.array_equal(x, array, equal_nan=True)]
        return found[0] if found else None

    def for_constant(self, name: str | None) -> str:
        """`name` made distinct, or the next of c₁, c₂, ..."""
        return self._distinct(name or self._invent("c"))

    def _invent(self, letter: str) -> str:
        self._invented += 1
        name = letter + str(self._invented).translate(_LOWERED)
        return self._invent(letter) if name in self._reserved else name

    def _distinct(self, name: str) -> str:
        if len(name) > LONGEST:
            name = f"{name[: LONGEST // 2]}…{name[-LONGEST // 2 + 1 :]}"
        candidate, copies = name, 1
        while candidate in self._taken:
            copies += 1
            candidate = f"{name}#{copies}"
        self._taken.add(candidate)
        return candidate


def _is_tensor(x: Any) -> bool:
    return issubclass(type(x), Tensor)  # isinstance would ask a proxy for its class, which can fail


def _is_module(x: Any) -> bool:
    return hasattr(type(x), "named_parameters")


def _parameter_paths(modules: list[tuple[str, Any]], nodes: set[Node]) -> dict[Node, str]:
    """Each parameter's path in the outermost module. With several models, it starts with their variable."""
    listed = [
        (variable, {p.node: path for path, p in module.named_parameters() if isinstance(p, Tensor)})
        for variable, module in {id(module): (variable, module) for variable, module in modules}.values()
    ]
    owners: dict[Node, tuple[str, str]] = {}
    for variable, paths in sorted(listed, key=lambda entry: -len(entry[1])):
        for node, path in paths.items():
            if node is not None and node in nodes:
                owners.setdefault(node, (variable, path))
    several = len({variable for variable, _ in owners.values()}) > 1
    return {node: f"{owner}.{path}" if several and owner else path for node, (owner, path) in owners.items()}


def _callers_variables() -> Iterator[tuple[str, Any]]:
    """The variables of the code that asked for a picture, then the Tensors and models of its callers."""
    frame, nearest = inspect.currentframe(), True
    while frame is not None:
        if frame.f_globals.get("__package__") != __package__:
            for name, x in [*frame.f_locals.items(), *(frame.f_globals.items() if nearest else ())]:
                # A notebook keeps its results in `_`, `_3` and `Out`, which are nobody's names for them.
                chosen = str(name).isidentifier() and not name.startswith("_") and name != "Out"
                if chosen and (nearest or _is_tensor(x) or _is_module(x)):
                    yield name, x
            nearest = False
        frame = frame.f_back


def _reachable(variables: list[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    """The variables and what they hold, such as `w[0]` and `neuron.b`, shortest paths first."""
    for keys, x in islice(tree.walk(variables, _contents, wide=True), MOST_OBJECTS):
        if len("".join(keys[:-1])) < LONGEST:
            yield "".join(keys), x


def _contents(x: Any) -> tree.Members:
    kind = type(x)
    found: tree.Members = ()
    if kind in (list, tuple):
        found = ((f"[{i}]", item) for i, item in enumerate(x))
    elif issubclass(kind, dict):
        found = ((f"[{key!r}]", item) for key, item in dict.items(x) if type(key) in (str, int))
    elif kind.__dictoffset__ and not issubclass(kind, (type, ModuleType, FunctionType, Tensor)):
        with suppress(AttributeError):  # not vars(x), which could run the user's own __getattribute__
            attributes = object.__getattribute__(x, "__dict__")
            found = ((f".{key}", item) for key, item in attributes.items() if str(key)[:1] != "_")
    return islice(found, MOST_ITEMS)
