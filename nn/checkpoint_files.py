"""The file that holds a checkpoint: safetensors, with our metadata and a checksum. See docs/models.md."""

import hashlib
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

from autograd_lite.extend import Array

type Arrays = dict[str, Array]
type Header = dict[str, Any]

VERSION = 2
_HEADER, _CHECKSUM = "autograd_lite", "autograd_lite.sha256"  # our entries in the file's metadata
_DTYPES = frozenset({"BOOL", "F16", "F32", "F64", "I8", "I16", "I32", "I64", "U8", "U16", "U32", "U64"})


def write(path: str | os.PathLike[str], arrays: Arrays, header: Header) -> None:
    """Replace the file in one step, so that it is never seen half written."""
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    text = json.dumps({"version": VERSION, **header})
    content = serialize(arrays, {_HEADER: text, _CHECKSUM: _checksum(arrays, text)})
    check_folder(path := Path(path).resolve())
    with tempfile.TemporaryDirectory(prefix=".saving-", dir=path.parent) as folder:
        draft = Path(folder, "draft")
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())  # or a power cut could keep the new name and lose its bytes
        if path.is_file():
            shutil.copymode(path, draft)
        draft.replace(path)


def check_folder(path: Path) -> None:
    """Refuse a path at which no file can be made."""
    if not path.parent.is_dir():
        raise FileNotFoundError(f"There is no folder {path.parent} to save in. Create it first.")
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder. Name a file, such as {path / 'run.safetensors'}.")


def read(path: str | os.PathLike[str]) -> tuple[Arrays, Header]:
    """The tensors of a sound file, and our metadata, which is empty if the file is not ours."""
    arrays, metadata = _read_safetensors(path)
    # Each of our two entries calls for the other, so damage to one name cannot switch the check off.
    text, checksum = metadata.get(_HEADER), metadata.get(_CHECKSUM)
    if checksum is not None and (text is None or checksum != _checksum(arrays, text)):
        raise damaged("its contents do not match its checksum")
    header = {} if text is None else _parsed(text)
    if checksum is None and header.get("version", 1) > 1:
        raise damaged("its checksum is missing")
    return arrays, header


def _checksum(arrays: Arrays, text: str) -> str:
    names = sorted(arrays)
    layout = [[name, arrays[name].dtype.name, arrays[name].shape] for name in names]
    digest = hashlib.sha256(json.dumps([text, layout]).encode())
    for name in names:
        digest.update(arrays[name].reshape(-1).data)
    return digest.hexdigest()


def _read_safetensors(path: str | os.PathLike[str]) -> tuple[Arrays, dict[str, str]]:
    try:
        with safe_open(path, "numpy") as file:
            names = file.keys()
            for name in names:
                if (dtype := file.get_slice(name).get_dtype()) not in _DTYPES:
                    raise ValueError(
                        f"{path} holds {name!r} as {dtype}, which is not one of NumPy's real types. "
                        "Nothing was changed. From PyTorch, save `model.float()` instead."
                    )
            return {name: file.get_tensor(name) for name in names}, file.metadata() or {}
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
        raise damaged(f"its metadata is not JSON ({error})") from error
    if not isinstance(header, dict) or type(version := header.get("version")) is not int or version < 1:
        raise damaged("its metadata gives no version")
    if version > VERSION:
        raise ValueError(
            f"The file is in format version {version}, but this autograd-lite reads up to "
            f"version {VERSION}. Upgrade it. Nothing was changed."
        )
    for name, is_sound in ("streams", _are_streams), ("classes", _are_classes), ("optimizer", _is_optimizer):
        if name in header and not is_sound(header[name]):
            raise damaged(f"its metadata has {name!r} as {reprlib.repr(header[name])}")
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


def _are_settings(x: Any) -> bool:
    return isinstance(x, dict) and all(_is_number(each) or _is_list(each, _is_number) for each in x.values())


def _is_optimizer(x: Any) -> bool:
    match x:
        case {"kind": str(), "parameters": names, "settings": settings}:
            return (
                _is_list(names, lambda name: isinstance(name, str | None))
                and _are_settings(settings)
                and _is_list(x.get("groups", []), _are_settings)
            )
    return False


def damaged(fault: str) -> ValueError:
    """The error for a file that no `save` could have written."""
    return ValueError(f"The checkpoint is damaged: {fault}. Nothing was changed. Load another copy of it.")
