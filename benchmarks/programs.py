"""Time the compiled gradients of whole programs, at two sizes, beside JAX and PyTorch.

JAX has `jit`, `lax.scan` and `lax.conv`, and its data stays on its side. PyTorch has its fused GRU,
attention and convolution. Needs the `bench` extra. Prints Markdown, and fails if the results disagree.
"""

import argparse
import inspect
import math
import re
import sys
from collections.abc import Callable
from copy import copy
from functools import partial
from importlib import import_module
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import program_cases
from harness import best_time, in_own_process, peak_megabytes, reset_peak, table, timed
from program_cases import PROGRAMS, Array, Maker


def namespace(*modules: Any, **own: Any) -> SimpleNamespace:
    """What the programs use of these modules. Given more, jit would watch it all."""
    used = {"grad", *re.findall(r"xp\.(\w+)", inspect.getsource(program_cases))}
    names = {name: x for module in modules for name, x in vars(module).items() if name in used}
    return SimpleNamespace(**names | own)


def plain_layer_norm(x: Array) -> Array:
    centred = x - x.mean(-1, keepdims=True)
    return centred / ((centred**2).mean(-1, keepdims=True) + 1e-5) ** 0.5


def ours() -> SimpleNamespace:
    al, nn = import_module("autograd_lite"), import_module("autograd_lite.nn")
    layers = {size: nn.Conv2d(1, 1, size, bias=False) for size in (3, 4)}

    def conv(x: Array, filters: Array) -> Array:
        twin = copy(layers[filters.shape[-1]])
        twin.weight = filters
        return twin(x)

    def segment_sum(x: Array, places: Array, like: Array) -> Array:
        np.add.at(sums := np.zeros_like(x, shape=like.shape), places, x)
        return sums

    return namespace(
        np, al,
        convert=np.asarray, inner_grad=al.grad, plain_grad=al.grad, jit=al.jit,
        layer_norm=plain_layer_norm, conv=conv, max_pool=nn.MaxPool2d(2), segment_sum=segment_sum,
        attention=lambda q, k, v: al.softmax(q @ k.mT / math.sqrt(q.shape[-1]), -1) @ v,
    )  # fmt: skip


def xla() -> SimpleNamespace:
    jax, xp = import_module("jax"), import_module("jax.numpy")
    jax.config.update("jax_enable_x64", True)
    return namespace(
        jax.nn, xp,
        convert=xp.asarray, grad=jax.grad, inner_grad=jax.grad, plain_grad=jax.grad, jit=jax.jit,
        scan=jax.lax.scan, layer_norm=plain_layer_norm,
        conv=lambda x, filters: jax.lax.conv(x, filters, (1, 1), "VALID"),
        max_pool=lambda x: x.reshape(*x.shape[:2], -1, 2, x.shape[3] // 2, 2).max((3, 5)),
        segment_sum=lambda x, places, like: jax.ops.segment_sum(x, places, len(like)),
        attention=lambda q, k, v: jax.nn.softmax(q @ k.mT / math.sqrt(q.shape[-1]), -1) @ v,
    )  # fmt: skip


def pytorch() -> SimpleNamespace:
    torch = import_module("torch")
    F = torch.nn.functional

    def grad(f: Callable[..., Array], nested: bool = False) -> Callable[..., Any]:
        def gradient(p: Any, *data: Array) -> Any:
            inputs = [x.requires_grad_() for x in leaves(p)]
            return torch.autograd.grad(f(p, *data), inputs, create_graph=nested)

        return gradient

    def scan(f: Callable[..., Any], carry: Any, xs: Array) -> Any:
        ys = []
        for x in xs.unbind():
            carry, y = f(carry, x)
            ys.append(y)
        return carry, torch.stack(ys)

    return namespace(
        F, torch,
        convert=torch.as_tensor, grad=grad, jit=lambda f: f, scan=scan,
        inner_grad=lambda f: lambda x: grad(f, nested=True)(x)[0],
        plain_grad=lambda f: lambda x: grad(f)(x.detach())[0],
        layer_norm=lambda x: F.layer_norm(x, x.shape[-1:]),
        conv=F.conv2d, max_pool=partial(F.max_pool2d, kernel_size=2),
        segment_sum=lambda x, places, like: torch.zeros_like(like).index_add(0, places, x),
        attention=F.scaled_dot_product_attention,
        fused_gru=lambda xs, h, *p: torch.gru(xs, h[None], p, False, 1, 0.0, True, False, False)[0],
    )  # fmt: skip


ENGINES = {"compiled": ours, "JAX": xla, "PyTorch": pytorch}


def leaves(nested: Any) -> list[Array]:
    return [x for part in nested for x in leaves(part)] if type(nested) in (list, tuple) else [nested]


def converted(convert: Callable[[Array], Array], nested: Any) -> Any:
    return [converted(convert, x) for x in nested] if type(nested) is list else convert(nested)


def prepare(engine: str, name: str, size: tuple[int, ...]) -> tuple[Any, list[Any]]:
    """The function to time, and its arguments."""
    xp, program = ENGINES[engine](), PROGRAMS[name]
    xp.jit(xp.grad(lambda x: xp.sum(x * x)))(xp.convert(np.ones(2)))  # loading is no part of any one program
    function = partial(program.function, xp)
    arguments = converted(xp.convert, program.arguments(Maker(program.dtype), *size))
    return xp.jit(xp.grad(function) if program.is_differentiated else function), arguments


class Measured(NamedTuple):
    result: Array
    start: float  # seconds for the first three calls
    seconds: float
    megabytes: float  # at the peak, in later calls, above the level before the first


def measure(engine: str, name: str, size: tuple[int, ...], seconds: float) -> Measured:
    function, arguments = prepare(engine, name, size)

    def wait(result: Any) -> list[Array]:
        return list(map(np.asarray, leaves(result)))

    level = reset_peak()
    results, start = timed(lambda: [wait(function(*arguments)) for _ in range(3)][-1])
    reset_peak()
    later = best_time(partial(function, *arguments), seconds, wait)
    return Measured(np.concatenate([x.ravel() for x in results]), start, later, peak_megabytes() - level)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=[""], help="programs whose names contain one of these")
    parser.add_argument("--seconds", type=float, default=0.5, help="how long to time each")
    parser.add_argument("--memory", action="store_true", help="also print each engine's peak")
    args = parser.parse_args()
    rows, memory = {}, {}
    for name, program in PROGRAMS.items():
        for size in program.sizes if any(part in name for part in args.only) else ():
            runs = {engine: in_own_process(measure, engine, name, size, args.seconds) for engine in ENGINES}
            mine, label = runs["compiled"], f"{name}, {' x '.join(f'{n:,}' for n in size)}"
            tolerance = (2e-3 if program.dtype == "f4" else 1e-8) * np.abs(mine.result).max()
            if not all(np.allclose(run.result, mine.result, 0, tolerance) for run in runs.values()):
                sys.exit(f"{label}: the results differ.")
            rows[label] = {f"{engine}, µs": run.seconds * 1e6 for engine, run in runs.items()} | {
                "against the fastest peer": min(runs[x].seconds for x in ("JAX", "PyTorch")) / mine.seconds,
                "first three calls, ms": mine.start * 1e3,
                "against JAX's": runs["JAX"].start / mine.start,
            }
            memory[label] = {engine: run.megabytes for engine, run in runs.items()}
    if not rows:
        parser.error(f"no such program. Choose from: {'; '.join(PROGRAMS)}")
    print(table("Whole programs", rows, geometric_mean=True))
    if args.memory:
        print(table("Peak megabytes", memory))


if __name__ == "__main__":
    main()
