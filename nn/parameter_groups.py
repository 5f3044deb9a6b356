"""Parameter groups: the parts into which an optimiser's parameters fall, each with settings of its own."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from difflib import get_close_matches
from typing import Any

import numpy as np

from autograd_lite import Tensor, require

type Params = Iterable[Tensor] | Iterable[Mapping[str, Any]]
type Checks = Mapping[str, Callable[[Any], Any]]  # each gives a setting in its usual form, or raises

# A group may carry notes such as a "name", but these would look like settings and do nothing.
_NOT_SETTINGS = frozenset({"learning_rate", "dampening", "amsgrad", "maximize", "decoupled_weight_decay"})


class ParameterGroup:
    """Reads like PyTorch's dict of "params", "lr" and other settings, and checks what is written to it.

    It is not a Mapping, since `jit` compiles again when any value of one changes, and "lr" must be free to.
    """

    def __init__(self, params: Iterable[Tensor], settings: Mapping[str, Any], checks: Checks) -> None:
        self.params = tuple(params)
        self.checks = tuple(checks.items())  # `jit` would look through a mapping on every call
        self.rate = Tensor(0.0)  # an input of compiled code, so that a new rate compiles nothing
        self.settings: dict[str, Any] = {}
        self.update(settings)

    def __getitem__(self, name: str) -> Any:
        if name == "lr":
            return self.rate.item()
        return self.params if name == "params" else self.settings[name]

    def __setitem__(self, name: str, value: Any) -> None:
        self.update({name: value})

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def keys(self) -> list[str]:
        """The names of the entries."""
        return ["params", "lr", *self.settings]

    def items(self) -> list[tuple[str, Any]]:
        """Each name with its entry."""
        return [(name, self[name]) for name in self]

    def get(self, name: str, default: Any = None) -> Any:
        """The entry, or `default` if there is none."""
        return self[name] if name in self else default

    def setdefault(self, name: str, default: Any = None) -> Any:
        """The entry, after setting it to `default` if there was none."""
        if name not in self:
            self[name] = default
        return self[name]

    def update(self, settings: Mapping[str, Any] = frozendict(), **more: Any) -> None:
        """Set several entries. If one is refused, none changes."""
        new = {name: self._checked(name, value) for name, value in {**settings, **more}.items()}
        if "lr" in new:
            self.rate.data = new.pop("lr")
        for name, value in new.items():
            self.settings[name] = value

    def _checked(self, name: str, value: Any) -> Any:
        if name == "params":
            raise TypeError("A group's parameters are fixed, as each has its moments. Make a new optimiser.")
        if name == "lr":
            check_rate(value)
        check = dict(self.checks).get(name)
        return value if check is None else check(value)

    def __repr__(self) -> str:
        settings = "".join(f", {name}={value!r}" for name, value in self.items() if name != "params")
        return f"ParameterGroup({len(self.params)} parameters{settings})"


def check_rate(lr: Any) -> None:
    """Refuse a learning rate that is negative or not finite."""
    require(
        (lr >= 0) & (lr < np.inf), lambda lr: ValueError(f"lr must be finite and 0 or more, not {lr}."), lr
    )


def shared(name: str) -> Any:
    """An attribute of an optimiser that reads or sets one setting of all its groups, if they agree on it."""

    def differs() -> ValueError:
        return ValueError(
            f"This optimiser's groups differ in {name}, so it has no single one. "
            f"Read or set optimizer.param_groups[i][{name!r}]."
        )

    def read(optimizer: Any) -> Any:
        first, *others = [group[name] for group in optimizer.param_groups]
        for other in others:
            require(other == first, differs)
        return first

    def write(optimizer: Any, value: Any) -> None:
        read(optimizer)  # or rates that differ on purpose would silently become one
        for group in optimizer.param_groups:
            group[name] = value

    return property(read, write, doc=f"The {name} of every group.")


def as_groups(params: Params, defaults: Mapping[str, Any], checks: Checks) -> tuple[ParameterGroup, ...]:
    """One group for a list of Tensors, or one for each dict in a list of dicts."""
    if isinstance(params, (Tensor, Mapping)) or callable(params):
        raise TypeError(
            "An optimiser takes a list of Tensors, or of groups. Pass `model.parameters()`, `[w, b]` or "
            '`[{"params": [w], "lr": 0.1}, {"params": [b]}]`.'
        )
    given: list[Any] = [dict(each.items()) if isinstance(each, ParameterGroup) else each for each in params]
    if not any(isinstance(each, Mapping) for each in given):
        given = [{"params": given}]
    groups = tuple(_as_group(each, defaults, checks) for each in given)
    owners: dict[int, int] = {}
    for number, group in enumerate(groups):
        for p in group.params:
            if (owner := owners.setdefault(id(p), number)) != number:
                raise ValueError(
                    f"A parameter of shape {p.shape} is in groups {owner} and {number}, so it would be "
                    "stepped twice. Keep it in one. A tied weight is one parameter."
                )
    return groups


def _as_group(given: Any, defaults: Mapping[str, Any], checks: Checks) -> ParameterGroup:
    if not isinstance(given, Mapping) or "params" not in given or callable(given["params"]):
        raise TypeError('Each group is a dict that lists its Tensors, as in {"params": layer.parameters()}.')
    settings = {**defaults, **given}
    params = settings.pop("params")
    for name in settings.keys() - defaults.keys():
        if name in _NOT_SETTINGS or get_close_matches(str(name), defaults, cutoff=0.8):
            raise ValueError(f"This optimiser has no setting {name!r}. It has {', '.join(defaults)}.")
    # A tied weight is stepped once.
    unique = {id(p): p for p in ([params] if isinstance(params, Tensor) else params)}
    for p in unique.values():
        if not isinstance(p, Tensor):
            raise TypeError(f"Only Tensors can be optimised, not {type(p).__name__}. Use nn.Parameter.")
        if not p.is_leaf:
            raise ValueError(
                "This Tensor was computed from others, so updating it would change nothing. "
                "Pass the Tensors that it came from, or make it a leaf with nn.Parameter(...)."
            )
    return ParameterGroup(unique.values(), settings, checks)
