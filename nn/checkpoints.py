"""Saving and loading, as safetensors files. docs/models.md describes the format."""

import json
import os
import reprlib
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save as serialize

from autograd_lite import Tensor
from autograd_lite.extend import Array, RandomStream, tree

from .modules.module import Module, contents
from .modules.state import Writes, assign, matched, snapshot
from .optimizers import Optimizer

VERSION = 1
_HEADER = "autograd_lite"  # our entry in the file's metadata
_OPTIMIZER = "optimizer/"  # starts the names of the optimiser's tensors
_DTYPES = frozenset({"BOOL", "F16", "F32", "F64", "I8", "I16", "I32", "I64", "U8", "U16", "U32", "U64"})


def save(model: Module, path: str | os.PathLike[str], optimizer: Optimizer | None = None) -> None:
    """Write the model's state, and the optimiser's if given. `path` is never left half written."""
    _check_arguments("save", model, optimizer)
    arrays = model.state_dict()
    if name := next((name for name, x in arrays.items() if x.dtype.kind == "c"), None):
        raise TypeError(
            f"{name!r} is complex, and these files hold only real numbers. Keep its real and imaginary parts "
            "as two parameters, or write np.savez(path, **model.state_dict())."
        )
    streams = {name: stream.numpy().tolist() for name, stream in _streams(model).items()}
    header: dict[str, Any] = {"version": VERSION, "streams": streams, "containers": "all"}
    if model.classes_ is not None:
        header["classes"] = list(map(str, model.classes_))
    if optimizer is not None:
        arrays |= snapshot(_optimizer_tensors(optimizer, model))
        header["optimizer"] = {**_identity(optimizer, model), "settings": _settings(optimizer)}
    _write_atomically(Path(path).resolve(), serialize(arrays, {_HEADER: json.dumps(header)}))


def load(model: Module, path: str | os.PathLike[str], optimizer: Optimizer | None = None) -> None:
    """Read a file from `save`, or PyTorch's safetensors, in place. On any error, nothing changes."""
    _check_arguments("load", model, optimizer)
    arrays, header = _read(path)
    optimizer_arrays = {name: arrays.pop(name) for name in list(arrays) if name.startswith(_OPTIMIZER)}
    writes = matched(_saved_tensors(model, header), arrays) + _stream_writes(model, header.get("streams", {}))
    settings = {}
    if optimizer is not None:
        settings = _changed_settings(optimizer, model, header.get("optimizer"))
        writes += matched(_optimizer_tensors(optimizer, model), optimizer_arrays, "optimiser")
        if not 0 <= (lr := optimizer_arrays[_OPTIMIZER + "lr"]) < np.inf:
            raise _damaged(f"lr is {lr}")
    classes = tuple(header.get("classes", ())) or None

    def finish() -> None:
        if classes != model.classes_:
            model.classes_ = classes
        for name, setting in settings.items():
            setattr(optimizer, name, tuple(setting) if isinstance(setting, list) else setting)

    assign(writes, finish)


def _check_arguments(verb: str, model: Any, optimizer: Any) -> None:
    if not isinstance(model, Module) or not isinstance(optimizer, Optimizer | None):
        raise TypeError(f"Write nn.{verb}(model, path, optimizer=None), with a Module and an Optimizer.")


# The file


def _write_atomically(path: Path, content: bytes) -> None:
    if not path.parent.is_dir():
        raise FileNotFoundError(f"There is no folder {path.parent} to save in. Create it first.")
    with tempfile.TemporaryDirectory(prefix=".saving-", dir=path.parent) as folder:
        draft = Path(folder, "draft")
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())  # or a power cut could keep the new name and lose its bytes
        if path.is_file():
            shutil.copymode(path, draft)
        draft.replace(path)


def _read(path: str | os.PathLike[str]) -> tuple[dict[str, Array], dict[str, Any]]:
    try:
        with safe_open(path, "numpy") as file:
            text = (file.metadata() or {}).get(_HEADER)
            header = {} if text is None else _parsed(text)
            names = file.keys()
            for name in names:
                if (dtype := file.get_slice(name).get_dtype()) not in _DTYPES:
                    raise ValueError(
                        f"{path} holds {name!r} as {dtype}, which is not one of NumPy's real types. "
                        "Nothing was changed. From PyTorch, save `model.float()` instead."
                    )
            return {name: file.get_tensor(name) for name in names}, header
    except SafetensorError as error:
        raise ValueError(
            f"{path} is truncated, damaged or not a safetensors file ({error}). Nothing was changed. "
            "From PyTorch, write it with safetensors.torch.save_file, not torch.save."
        ) from error


def _parsed(text: str) -> dict[str, Any]:
    """Our metadata, with every field in the form that `save` gives it."""
    try:
        header = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise _damaged(f"its metadata is not JSON ({error})") from error
    if not isinstance(header, dict) or type(version := header.get("version")) is not int or version < 1:
        raise _damaged("its metadata gives no version")
    if version > VERSION:
        raise ValueError(
            f"The file is in format version {version}, but this autograd-lite reads up to "
            f"version {VERSION}. Upgrade it. Nothing was changed."
        )
    for name, is_sound in ("streams", _are_streams), ("classes", _are_classes), ("optimizer", _is_optimizer):
        if name in header and not is_sound(header[name]):
            raise _damaged(f"its metadata has {name!r} as {reprlib.repr(header[name])}")
    return header


def _is_list(x: Any, allows: Callable[[Any], bool]) -> bool:
    return isinstance(x, list) and all(map(allows, x))


def _is_number(x: Any) -> bool:
    return isinstance(x, (int, float))


def _are_streams(x: Any) -> bool:
    return isinstance(x, dict) and all(
        _is_list(stream, lambda n: type(n) is int and 0 <= n < 2**64) for stream in x.values()
    )


def _are_classes(x: Any) -> bool:
    return _is_list(x, lambda label: isinstance(label, str)) and len(set(x)) == len(x)


def _is_optimizer(x: Any) -> bool:
    match x:
        case {"kind": str(), "parameters": names, "settings": dict(settings)}:
            return _is_list(names, lambda name: isinstance(name, str | None)) and all(
                _is_number(setting) or _is_list(setting, _is_number) for setting in settings.values()
            )
    return False


def _damaged(fault: str) -> ValueError:
    return ValueError(f"The checkpoint is damaged: {fault}. Nothing was changed. Load another copy of it.")


# What a resumed run needs besides the weights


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


def _optimizer_tensors(optimizer: Optimizer, model: Module) -> dict[str, Tensor]:
    """Its rate, its moments, and any parameter that it trains outside the model."""
    found = contents(vars(optimizer), [model, *model.parameters()])
    return {_OPTIMIZER + name.lstrip("_"): item for name, item in found if isinstance(item, Tensor)}


def _identity(optimizer: Optimizer, model: Module) -> dict[str, Any]:
    names = {id(parameter): name for name, parameter in model.named_parameters()}
    return {"kind": type(optimizer).__name__, "parameters": [names.get(id(p)) for p in optimizer.params]}


def _settings(optimizer: Optimizer) -> dict[str, Any]:
    """The attributes that are plain numbers, or tuples of them, such as `betas`."""
    return {
        name: np.asarray(value).tolist()
        for name, value in vars(optimizer).items()
        if all(isinstance(x, (int, float, np.number)) for x in (value if type(value) is tuple else [value]))
    }


def _changed_settings(optimizer: Optimizer, model: Module, saved: dict[str, Any] | None) -> dict[str, Any]:
    if saved is None:
        raise ValueError("This file holds no optimiser. Load it without optimizer=. Nothing was changed.")
    for key, own in _identity(optimizer, model).items():
        if saved[key] != own:
            raise ValueError(
                f"The file's optimiser has {key} {saved[key]}, but this one has {own}. Nothing was changed. "
                "Build it as it was, from this model's parameters, or load without optimizer=."
            )
    ours, theirs = _settings(optimizer), saved["settings"]
    for name in ours.keys() & theirs.keys():
        if isinstance(ours[name], list) != isinstance(theirs[name], list):
            raise _damaged(f"{name} is {theirs[name]}, where this optimiser has {ours[name]}")
    for name in ours.keys() & optimizer._checks.keys():
        if name not in theirs:
            raise _damaged(f"the optimiser's {name} is missing")
        try:
            optimizer._checks[name](theirs[name])
        except (ValueError, OverflowError) as error:
            raise _damaged(str(error).rstrip(".")) from error
    return {name: value for name, value in theirs.items() if ours.get(name, value) != value}
