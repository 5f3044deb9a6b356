"""Saving and loading: what a checkpoint holds of a model and its optimiser."""

import os
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from autograd_lite import Tensor
from autograd_lite.extend import Array, RandomStream, tree, unwrap

from .checkpoint_files import Arrays, Header, damaged, read, write
from .modules.module import Module, contents
from .modules.state import Writes, assign, matched
from .optimizers import Optimizer

_OPTIMIZER, FIT = "optimizer/", "fit/"  # start the names of the optimiser's tensors, and of those of `fit`
type Settings = dict[str, Any]


def save(model: Module, path: str | os.PathLike[str], optimizer: Optimizer | None = None) -> None:
    """Write the model's state, and the optimiser's if given. `path` is never left half written."""
    _check_arguments("save", model, optimizer)
    write(path, *packed(model, optimizer))


def load(model: Module, path: str | os.PathLike[str], optimizer: Optimizer | None = None) -> None:
    """Read a file from `save`, or PyTorch's safetensors, in place. On any error, nothing changes."""
    _check_arguments("load", model, optimizer)
    assign(*unpacked(model, optimizer, *read(path)))


def _check_arguments(verb: str, model: Any, optimizer: Any) -> None:
    if not isinstance(model, Module) or not isinstance(optimizer, Optimizer | None):
        raise TypeError(f"Write nn.{verb}(model, path, optimizer=None), with a Module and an Optimizer.")


def packed(
    model: Module, optimizer: Optimizer | None, numbers: Callable[[Tensor], Array] = unwrap
) -> tuple[Arrays, Header]:
    """What to write. `numbers` gives the array to save for each Tensor."""
    tensors = model.state_tensors()
    streams = {name: numbers(stream).tolist() for name, stream in _streams(model).items()}
    header: Header = {"streams": streams, "containers": "all"}
    if model.classes_ is not None:
        header["classes"] = list(map(str, model.classes_))
    if optimizer is not None:
        tensors |= optimizer_tensors(optimizer, model)
        header["optimizer"] = _identity(optimizer, model) | {
            "settings": plain_numbers(vars(optimizer)),
            "groups": [plain_numbers(group.settings) for group in optimizer.param_groups],
        }
    if name := next((name for name, x in tensors.items() if x.dtype.kind == "c"), None):
        raise TypeError(
            f"{name!r} is complex, and these files hold only real numbers. Keep its real and imaginary parts "
            "as two parameters, or write np.savez(path, **model.state_dict())."
        )
    return {name: numbers(tensor) for name, tensor in tensors.items()}, header


def unpacked(
    model: Module, optimizer: Optimizer | None, arrays: Arrays, header: Header
) -> tuple[Writes, Callable[[], None]]:
    """The arguments of `assign` that put a file's contents in place. All is checked, and nothing changed."""
    others = (_OPTIMIZER, FIT) if "fit" in header else _OPTIMIZER
    weights = {name: array for name, array in arrays.items() if not name.startswith(others)}
    writes = matched(_saved_tensors(model, header), weights)
    writes += _stream_writes(model, header.get("streams", {}))
    attributes: Settings = {}
    groups: list[Settings] = []
    if optimizer is not None:
        attributes, groups = _saved_settings(optimizer, model, header.get("optimizer"))
        moments = {name: array for name, array in arrays.items() if name.startswith(_OPTIMIZER)}
        writes += matched(optimizer_tensors(optimizer, model), moments, "optimiser")
        for name in _rates(optimizer):
            if not 0 <= (lr := moments[_OPTIMIZER + name]) < np.inf:
                raise damaged(f"lr is {lr}")
    classes = tuple(header.get("classes", ())) or None

    def finish() -> None:
        if classes != model.classes_:
            model.classes_ = classes
        if optimizer is not None:
            vars(optimizer).update(attributes)
            for group, settings in zip(optimizer.param_groups, groups):
                group.update(settings)

    return writes, finish


# The model


def _saved_tensors(model: Module, header: dict[str, Any]) -> dict[str, Tensor]:
    """Version 0.1.0 looked only into lists, tuples and dicts, so its files lack what lies anywhere else."""
    tensors = model.state_tensors()
    if not header or "containers" in header:
        return tensors

    def inside(x: Any) -> tree.Members:
        return (
            x._members()
            if isinstance(x, Module)
            else tree.members(x)
            if isinstance(x, (list, tuple, dict))
            else ()
        )

    found = {id(x) for _, x in tree.walk([("", model)], inside)}
    return {name: tensor for name, tensor in tensors.items() if id(tensor) in found}


def _streams(model: Module) -> dict[str, Tensor]:
    return {
        name: tensor for name, tensor in model.named_tensors().items() if isinstance(tensor, RandomStream)
    }


def _stream_writes(model: Module, saved: dict[str, list[int]]) -> Writes:
    """A layer that the file says nothing of, as in PyTorch's files, keeps its own random numbers."""
    streams = {name: stream for name, stream in _streams(model).items() if name in saved}
    return matched(streams, {name: np.array(saved[name], np.uint64) for name in streams})


# The optimiser


def optimizer_tensors(optimizer: Optimizer, model: Module) -> dict[str, Tensor]:
    """Its rates, its moments, and any parameter that it trains outside the model."""
    found = contents(vars(optimizer), [model, *model.parameters(), *optimizer.param_groups])
    held = {name.lstrip("_"): item for name, item in found if isinstance(item, Tensor)}
    return {_OPTIMIZER + name: tensor for name, tensor in (_rates(optimizer) | held).items()}


def _rates(optimizer: Optimizer) -> dict[str, Tensor]:
    return {f"lr.{i}" if i else "lr": group.rate for i, group in enumerate(optimizer.param_groups)}


def _identity(optimizer: Optimizer, model: Module) -> dict[str, Any]:
    names = {id(parameter): name for name, parameter in model.named_parameters()}
    return {
        "kind": type(optimizer).__name__,
        "parameters": [names.get(id(p)) for p in optimizer.params],
        "group sizes": [len(group.params) for group in optimizer.param_groups],
    }


def plain_numbers(entries: Mapping[str, Any]) -> Settings:
    """The entries that are plain numbers, or tuples of them such as `betas`, in the form of JSON."""
    return {
        name: np.asarray(value).tolist()
        for name, value in entries.items()
        if all(isinstance(x, (int, float, np.number)) for x in (value if type(value) is tuple else [value]))
    }


def _saved_settings(
    optimizer: Optimizer, model: Module, saved: dict[str, Any] | None
) -> tuple[Settings, list[Settings]]:
    """What to change among the optimiser's attributes, and in each of its groups."""
    if saved is None:
        raise ValueError("This file holds no optimiser. Load it without optimizer=. Nothing was changed.")
    # Format 1 knew one group, whose settings were attributes.
    one_group = {
        "group sizes": [len(saved["parameters"])],
        "groups": [optimizer._implied | saved["settings"]],
    }
    saved = one_group | saved
    for key, own in _identity(optimizer, model).items():
        if saved[key] != own:
            raise ValueError(
                f"The file's optimiser has {key} {saved[key]}, but this one has {own}. Nothing was changed. "
                "Build it as it was, from this model's parameters, or load without optimizer=."
            )
    if len(saved["groups"]) != len(optimizer.param_groups):
        raise damaged("the settings of the optimiser's groups are missing")
    pairs = list(zip(optimizer.param_groups, saved["groups"]))
    groups = [_changes(group.settings, settings) for group, settings in pairs]
    for group, settings in pairs:
        for name, check in group.checks:
            if name not in settings:
                raise damaged(f"the optimiser's {name} is missing")
            try:
                check(settings[name])
            except (ValueError, OverflowError) as error:
                raise damaged(str(error).rstrip(".")) from error
    return _changes(vars(optimizer), saved["settings"]), groups


def _changes(entries: Mapping[str, Any], saved: Mapping[str, Any]) -> Settings:
    """Only the settings that differ, since `jit` compiles again for a new one."""
    ours = plain_numbers(entries)
    changes = {name: value for name, value in saved.items() if ours.get(name, value) != value}
    for name, value in changes.items():
        if isinstance(ours[name], list) != isinstance(value, list):
            raise damaged(f"{name} is {value}, where this optimiser has {ours[name]}")
    return {name: tuple(value) if isinstance(value, list) else value for name, value in changes.items()}
