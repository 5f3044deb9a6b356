"""Time a long chain of operations on single numbers, forward and backward, beside PyTorch.

Memory is the growth of the process's peak, so it counts what either engine allocates in C. Linux only.
Needs the `bench` extra. Prints Markdown, and fails if the engines' results disagree.
"""

import argparse
import math
import sys
from typing import Any, NamedTuple

from harness import in_own_process, peak_megabytes, reset_peak, table, timed

ENGINES = ("PyTorch", "autograd-lite")


class Measurement(NamedTuple):
    results: tuple[float, float]  # the value and the gradient
    forward: float  # seconds
    backward: float  # seconds
    bytes: float  # per operation


def chain(x: Any, operations: int) -> Any:
    y = x
    for _ in range(operations // 2):
        y = y * 0.999999 + x
    return y


def measure(engine: str, operations: int) -> Measurement:
    x: Any
    if engine == "PyTorch":
        import torch

        x = torch.tensor(0.5, dtype=torch.float64, requires_grad=True)
    else:
        import autograd_lite as al

        x = al.Value(0.5)
    chain(x, 100).backward()  # what an engine sets up on first use is not counted
    x.grad = None
    before = reset_peak()
    y, forward = timed(lambda: chain(x, operations))
    _, backward = timed(y.backward)
    size = (peak_megabytes() - before) * 2**20 / operations
    return Measurement((y.item(), float(x.grad)), forward, backward, size)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--operations", type=int, default=1_000_000)
    operations = parser.parse_args().operations
    row = {engine: in_own_process(measure, engine, operations) for engine in ENGINES}
    seconds = {engine: found.forward + found.backward for engine, found in row.items()}
    figures = {
        "seconds forward": {engine: found.forward for engine, found in row.items()},
        "seconds backward": {engine: found.backward for engine, found in row.items()},
        "times as fast as PyTorch": {engine: seconds["PyTorch"] / each for engine, each in seconds.items()},
        "bytes per operation": {engine: found.bytes for engine, found in row.items()},
    }
    print(table(f"A chain of {operations:,} operations", figures))
    if not all(map(math.isclose, *(found.results for found in row.values()), strict=False)):
        sys.exit("The engines gave different values or gradients.")


if __name__ == "__main__":
    main()
