"""Putting saved numbers back into Tensors: all are checked before any is written."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from autograd_lite import Tensor
from autograd_lite.extend import Array, constant, unwrap

type Writes = list[tuple[Tensor, Array]]


def snapshot(tensors: Mapping[str, Tensor]) -> dict[str, Array]:
    """A copy of each Tensor's numbers, in the row-major order that files need."""
    return {name: np.array(unwrap(tensor), order="C") for name, tensor in tensors.items()}


def matched(tensors: Mapping[str, Tensor], arrays: Mapping[str, Any], owner: str = "model") -> Writes:
    """Each Tensor with the array of its name, in its dtype. A tied weight needs only one of its names."""
    faults = [f"the {owner} has no {name!r}" for name in arrays if name not in tensors]
    named = {id(tensor) for name, tensor in tensors.items() if name in arrays}
    faults += [f"{name!r} is missing" for name, tensor in tensors.items() if id(tensor) not in named]
    writes: dict[int, tuple[Tensor, Array]] = {}
    for name in filter(tensors.__contains__, arrays):
        tensor, saved = tensors[name], constant(arrays[name], is_parameter=True)
        if saved.shape != tensor.shape:
            faults.append(f"{name!r} has shape {saved.shape}, but {tensor.shape} in the {owner}")
            continue
        new = np.empty_like(unwrap(tensor))  # in the same layout, which decides how products round
        with np.errstate(all="ignore"):
            new[...] = saved
        kept = np.isfinite(new) == np.isfinite(saved) if new.dtype.kind == "f" else new == saved
        if not kept.all():
            faults.append(f"{name!r} holds numbers that {tensor.dtype} cannot")
        elif id(tensor) in writes and not np.array_equal(writes[id(tensor)][1], new, equal_nan=True):
            faults.append(f"{name!r} differs from the weight that it is tied to in the {owner}")
        writes[id(tensor)] = tensor, new
    if faults:
        shown = "; ".join(faults[:6]) + (f"; and {len(faults) - 6} more" if faults[6:] else "")
        raise ValueError(
            f"The saved state does not fit this {owner}: {shown}. Nothing was changed. "
            f"Build the {owner} as it was when it was saved."
        )
    return list(writes.values())


def assign(writes: Iterable[tuple[Tensor, Array]], finish: Callable[[], None] = lambda: None) -> None:
    """Write into the Tensors themselves, so that optimisers and compiled functions see the new numbers.

    Ctrl-C takes effect only once all are written, and `finish()` has made any other changes.
    """
    writes, interrupt = list(writes), None
    while True:
        try:
            for tensor, new in writes:
                tensor.data = new
            finish()
            break
        except KeyboardInterrupt as error:
            interrupt = error
    if interrupt is not None:
        raise interrupt
