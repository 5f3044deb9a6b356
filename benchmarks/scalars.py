"""Time a network of single numbers in micrograd, and with autograd-lite's `Value`, eager and compiled.

The task is that of micrograd's demo: a 2-16-16-1 network on 100 points of two moons, with hinge loss and an
L2 penalty. Needs the `bench` extra. Prints Markdown, and fails if the engines' results disagree.
"""

import argparse
import random
import statistics
import sys
from collections.abc import Callable
from importlib import import_module
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from harness import best_time, in_own_process, table, timed

ENGINES = ("micrograd", "eager", "compiled")
SIZES = (2, 16, 16, 1)


class Measurement(NamedTuple):
    results: list[float]  # every loss, then the final parameters
    first_call: float  # seconds
    second_call: float  # seconds: the first to meet gradients left by an earlier step
    step: float  # seconds


def moons(count: int = 100) -> list[tuple[list[float], int]]:
    """Points on two noisy half circles, each with its label, -1 or +1."""
    rng = np.random.default_rng(0)
    angles, labels = rng.uniform(0, np.pi, count), np.resize([-1, 1], count)
    arcs = np.column_stack([np.cos(angles) - 0.5, np.sin(angles) - 0.25]) * -labels[:, None]
    return list(zip(rng.normal(arcs, 0.1).tolist(), labels.tolist()))


def training(Value: Any) -> tuple[Callable[[], Any], list[Any]]:
    """The training step and the parameters, for any class with micrograd's interface."""
    rng, data = random.Random(0), moons()
    layers = [
        [([Value(rng.uniform(-1, 1)) for _ in range(n_in)], Value(0.0)) for _ in range(n_out)]
        for n_in, n_out in pairwise(SIZES)
    ]
    params = [p for layer in layers for weights, bias in layer for p in (*weights, bias)]

    def score(point: list[float]) -> Any:
        xs = [Value(x) for x in point]
        for layer in layers:
            xs = [sum((w * x for w, x in zip(weights, xs)), bias) for weights, bias in layer]
            if layer is not layers[-1]:
                xs = [x.relu() for x in xs]
        return xs[0]

    def step() -> Any:
        hinge = sum((1 - label * score(point)).relu() for point, label in data) / len(data)
        loss = hinge + 1e-4 * sum(p * p for p in params)
        for p in params:
            p.grad = 0
        loss.backward()
        for p in params:
            p.data -= 0.1 * p.grad
        return loss

    return step, params


def measure(engine: str, steps: int) -> Measurement:
    """Train with one engine. The time is a mean, so that it includes the garbage collector's pauses."""
    if engine == "micrograd":
        from micrograd.engine import Value

        step, params = training(Value)
    else:
        import autograd_lite as al

        step, params = training(al.Value)
        if engine == "compiled":
            step = al.jit(step)
    losses, times = zip(*(timed(lambda: step().data) for _ in range(2 + steps)))
    return Measurement([*losses, *(p.data for p in params)], times[0], times[1], statistics.mean(times[2:]))


def lesson(engine: str) -> float:
    """Microseconds to build a graph of ten nodes, go backward and read the gradients, as a mean."""
    Value = import_module("micrograd.engine" if engine == "micrograd" else "autograd_lite").Value

    def run() -> None:
        for _ in range(2000):
            a, b, c = Value(5.0), Value(3.0), Value(2.0)
            ((3 * (a + b * c) + a * b).relu() ** 2).backward()
            assert a.grad + b.grad + c.grad

    return best_time(run, 1.0) / 2000 * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=ENGINES)
    parser.add_argument("--steps", type=int, default=8, help="how many steps to time after the first two")
    args = parser.parse_args()
    row = {engine: in_own_process(measure, engine, args.steps) for engine in args.engines}
    first = args.engines[0]
    figures = {
        "milliseconds per step": {engine: found.step * 1e3 for engine, found in row.items()},
        f"times as fast as {first}": {engine: row[first].step / found.step for engine, found in row.items()},
        "seconds for the first call": {engine: found.first_call for engine, found in row.items()},
        "seconds for the second call": {engine: found.second_call for engine, found in row.items()},
    }
    print(table("A network of single numbers", figures))
    small = {engine: in_own_process(lesson, engine) for engine in ("micrograd", "eager")}
    print(table("A graph of ten nodes", {"microseconds": small}))
    for engine, found in row.items():
        if not np.allclose(found.results, row[first].results, rtol=1e-9, atol=1e-12):
            sys.exit(f"{engine} and {first} gave different losses or parameters.")
    if len(row) > 1:
        print(f"The engines' losses and parameters agree over {2 + args.steps} steps.")


if __name__ == "__main__":
    main()
