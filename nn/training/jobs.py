"""Telling one training job from another, so that `fit` resumes only its own checkpoint."""

import hashlib
import math
from collections.abc import Mapping
from functools import partial
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from autograd_lite import Tensor
from autograd_lite.extend import Sparse

from ..checkpoints import packed
from ..layers.basic import Seed
from ..modules.module import Module
from ..optimizers import Optimizer
from .storage import is_dask
lazy from .chunks import as_dask, combined, each_chunk

type Job = dict[str, str]

_ENTRIES_AT_ONCE = 2**20  # so that a memory map is never copied whole
_LONGEST_SHOWN = 40  # characters. A longer description is kept as its hash


def describe_job(model: Module, optimizer: Optimizer, seed: Seed, arguments: Mapping[str, Any]) -> Job:
    """All that decides a run, each as a short text. Not the weights, which the checkpoint replaces."""
    tensors = [(name, t.shape, t.dtype.name, t.requires_grad) for name, t in model.named_tensors().items()]
    saved = packed(model, optimizer)[1]["optimizer"]
    # An integer attribute of the user's own optimiser may count its steps, and then is no setting.
    saved["settings"] = {name: x for name, x in saved["settings"].items() if type(x) is not int}
    # A generator moves on as it is used, so only its kind is compared.
    source = getattr(seed, "bit_generator", seed)
    parts = {**arguments, "model": [repr(model), tensors], "optimizer": saved, "seed": source}
    texts = {name: _described(part) for name, part in parts.items()}
    return {name: x if len(x) <= _LONGEST_SHOWN else "#" + _hash(x.encode()) for name, x in texts.items()}


def differences(saved: Job, ours: Job) -> list[str]:
    """In words, each way in which the saved job is another."""
    pairs = {name: (saved.get(name, "not given"), ours.get(name, "not given")) for name in saved | ours}
    return [
        f"{name} differs" if "#" in old + new else f"{name} was {old}, and is now {new}"
        for name, (old, new) in pairs.items()
        if old != new
    ]


def _described(x: Any) -> str:
    """A text that is the same in every process, and so holds no address."""
    if isinstance(x, np.generic):
        x = x.item()
    if x is None or isinstance(x, (int, float, str)):
        return repr(x)
    if isinstance(x, (list, tuple)):
        return f"[{', '.join(map(_described, x))}]"
    if isinstance(x, Mapping):
        return _described(sorted(x.items(), key=lambda item: str(item[0])))
    if isinstance(x, partial):
        return _described([x.func, x.args, x.keywords])
    if hasattr(x, "shape"):
        return "#" + fingerprint(x)
    if isinstance(x, FunctionType):  # one that was edited keeps its name
        return f"{x.__qualname__} (code {_hash(_described(x.__code__).encode())[:12]})"
    if isinstance(x, CodeType):
        return _described([x.co_code.hex(), x.co_names, x.co_consts])
    return str(getattr(x, "__qualname__", type(x).__qualname__))


def fingerprint(data: Any) -> str:
    """A hash of an array's shape and all its numbers, which costs one pass over them."""
    if type(data) is Sparse:
        return _hash(_described([data.entries.matrix, data.less]).encode())
    if is_dask(data):
        hashes = each_chunk(fingerprint, as_dask(data))
        return str(combined(lambda some: _hash(*map(str.encode, some)), hashes)) if hashes else ""
    shape = repr(tuple(map(int, data.shape))).encode()
    if hasattr(data, "tocsr"):
        rows = data.tocsr().sorted_indices()
        return _hash(shape, _described([rows.data, rows.indices, rows.indptr]).encode())
    data = data.data if isinstance(data, Tensor) else data
    if not data.shape:
        return _hash(_contents(data))
    step = max(1, _ENTRIES_AT_ONCE // max(1, math.prod(data.shape[1:])))
    pieces = (getattr(data, "iloc", data)[start : start + step] for start in range(0, data.shape[0], step))
    return _hash(shape, *(_hash(_contents(piece)).encode() for piece in pieces))


def _contents(data: Any) -> bytes:
    array = np.asarray(data)
    # The bytes of an array of objects are addresses.
    return repr(array.tolist()).encode() if array.dtype.kind in "OUT" else array.tobytes()


def _hash(*contents: bytes) -> str:
    return hashlib.sha256(b"".join(contents)).hexdigest()
