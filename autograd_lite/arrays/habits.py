"""Errors that tell PyTorch's users how something is written here."""

from typing import NoReturn

from ..core.tensor import Tensor
from .extending import extends

# What PyTorch's users reach for, and how it is written here.
_SPELLINGS = {
    "view": "t.reshape(...)",
    "unsqueeze": "np.expand_dims(t, axis) or t[:, None]",
    "permute": "t.transpose(...)",
    "expand": "np.broadcast_to(t, shape)",
    "contiguous": "t itself",
    "clone": "t.copy()",
    "clamp": "t.clip(low, high)",
    "dim": "t.ndim",
    "numel": "t.size",
    "pow": "t ** p",
    "norm": "np.linalg.norm(t)",
    "gather": "np.take_along_axis(t, indices, axis)",
    "masked_fill": "np.where(mask, value, t)",
    "requires_grad_": "t.requires_grad = True",
    "retain_grad": "t.grad, which every Tensor that you hold keeps",
    "zero_grad": "t.grad = None",
    "grad_fn": "viz.draw(t) or viz.explain(t) to see the graph",
    **dict.fromkeys(("mm", "bmm", "matmul"), "a @ b"),
    **dict.fromkeys(("float", "double", "long", "to"), "t.astype(dtype)"),
    **dict.fromkeys(("cpu", "cuda", "device"), "t itself, since everything runs on the CPU"),
}


class _Missing:
    """An attribute that says what to write instead. A `__getattr__` would slow down every other one."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __get__(self, tensor: Tensor | None, kind: type) -> NoReturn:
        raise AttributeError(
            f"A {kind.__name__} has no .{self.name}: it follows NumPy's names. Use {_SPELLINGS[self.name]}."
        )


for _spelling in _SPELLINGS:
    setattr(Tensor, _spelling, _Missing(_spelling))


@extends(Tensor)
class Habits(Tensor):
    def __dir__(self) -> list[str]:
        return [name for name in object.__dir__(self) if name not in _SPELLINGS or hasattr(self, name)]
