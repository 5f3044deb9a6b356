"""Telling one training job from another, so that `fit` resumes only its own checkpoint."""

import hashlib
import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from autograd_lite import Tensor
from autograd_lite.extend import Sparse

from ..checkpoints import packed
from ..layers.basic import Seed
from ..modules.module import Module
from ..optimizers import Optimizer
from .storage import is_dask
lazy from .chunks import as_dask

type Job = dict[str, str]

_MOST_ENTRIES = 2**23  # of one array that are read
_MOST_ROWS = 1024  # of a larger one, where each may cost a read from disk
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


def _described(x: Any, entries: int = _MOST_ENTRIES) -> str:
    """A text that is the same in every process, and so holds no address."""
    if isinstance(x, np.generic):
        x = x.item()
    if x is None or isinstance(x, (int, float, str)):
        return repr(x)
    if isinstance(x, (list, tuple)):
        return f"[{', '.join(_described(each, entries // len(x)) for each in x)}]"
    if isinstance(x, Mapping):
        return _described(sorted(x.items(), key=lambda item: str(item[0])), entries)
    if isinstance(x, partial):
        return _described([x.func, x.args, x.keywords], entries)
    if hasattr(x, "shape"):
        return "#" + fingerprint(x, entries)
    if getattr(x, "__name__", None) == "<lambda>":  # which has only its code to go by
        return "#" + _described([x.__code__.co_code.hex(), x.__code__.co_names, x.__code__.co_consts])
    return str(getattr(x, "__qualname__", type(x).__qualname__))


def fingerprint(data: Any, entries: int = _MOST_ENTRIES) -> str:
    """A hash of an array's shape and numbers. Of more than `entries` numbers, it reads only some rows."""
    if type(data) is Sparse:
        return _hash(_described([data.entries.matrix, data.less], 2 * entries).encode())
    data = as_dask(data) if is_dask(data) else data
    shape, is_sparse = tuple(data.shape), hasattr(data, "tocsr")
    data = data.data if isinstance(data, Tensor) else data
    data = data.tocsr() if is_sparse else getattr(data, "iloc", data)
    size = data.nnz if is_sparse else math.prod(shape)
    if is_dask(data):  # rows from all over would compute every chunk
        data = data.blocks[0][:_MOST_ROWS].compute()
        is_sparse = hasattr(data, "tocsr")
    elif shape:
        rows = shape[0] if size <= entries else min(_MOST_ROWS, shape[0] * entries // size)
        data = data[:: math.ceil(shape[0] / rows) if rows else max(1, shape[0])]
    if is_sparse:
        data = data.tocsr().sorted_indices()
    parts = map(np.asarray, (data.data, data.indices, data.indptr) if is_sparse else (data,))
    # The bytes of an array of objects are addresses.
    contents = [repr(x.tolist()).encode() if x.dtype.kind in "OUT" else x.tobytes() for x in parts]
    return _hash(repr(tuple(map(float, shape))).encode(), *contents)


def _hash(*contents: bytes) -> str:
    digest = hashlib.sha256()
    for content in contents:
        digest.update(content)
    return digest.hexdigest()
