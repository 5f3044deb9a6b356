"""Time one training step of autograd-lite ("compiled" and "eager") beside JAX, PyTorch and HIPS autograd.

Needs the `bench` extra. Prints Markdown, and fails if the engines' losses disagree.
"""

import argparse
import sys
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from engines import ENGINES, PEERS
from harness import best_time, in_own_process, peak_megabytes, reset_peak, table, timed
from workloads import SETS, WORKLOADS, Workload

CHECKED_STEPS = 4


class Measurement(NamedTuple):
    losses: list[float]
    first_call: float  # seconds
    step: float  # microseconds


def measure(engine: str, work: Workload, seconds: float) -> Measurement:
    """Run one engine on one workload. Reading a loss with `.item()` waits for JAX to finish."""
    step = ENGINES[engine](work)
    first, first_call = timed(lambda: step().item())
    losses = [first, *(step().item() for _ in range(CHECKED_STEPS - 1))]
    best = best_time(step, seconds, wait=lambda loss: loss.item())
    return Measurement(losses, first_call, best * 1e6)


def measure_memory(engine: str, work: Workload) -> tuple[float, float]:
    """Megabytes on top of the imports, data, model and optimiser: in the first steps, and in later ones."""
    # A miniature goes first, to load whatever the engine loads on first use, such as its compiler.
    ENGINES[engine](replace(work, sizes=(3,) * len(work.sizes), batch=4))().item()
    step = ENGINES[engine](work)
    level, peaks = reset_peak(), []
    for _ in range(2):
        for _ in range(CHECKED_STEPS):
            step().item()
        peaks.append(peak_megabytes() - level)
        reset_peak()
    return peaks[0], peaks[1]


def disagreements(name: str, row: dict[str, Measurement]) -> list[str]:
    """Where an engine's first losses differ from the first engine's by more than rounding explains."""
    losses = {engine: result.losses for engine, result in row.items() if engine != "matmuls"}
    reference = next(iter(losses), "")
    return [
        f"{name}: {engine} gave the losses {found}, but {reference} gave {losses[reference]}"
        for engine, found in losses.items()
        if not np.allclose(found, losses[reference], rtol=1e-3, atol=1e-6)
    ]


def speedups(times: dict[str, float], ours: str) -> dict[str, float]:
    """Every other engine's time, and the fastest peer's, over ours."""
    ratios = {engine: time / times[ours] for engine, time in times.items() if engine != ours}
    peers = [ratios[peer] for peer in PEERS if peer in ratios]
    return {**ratios, "fastest peer": min(peers)} if peers else ratios


def report(results: dict[str, dict[str, Measurement]], engines: list[str]) -> None:
    """Print the tables."""

    def figures(field: str) -> dict[str, dict[str, float]]:
        return {name: {e: getattr(row[e], field) for e in engines} for name, row in results.items()}

    print(table("Microseconds per step", figures("step"), geometric_mean=True))
    for ours in ("compiled", "eager"):
        if ours in engines and len(engines) > 1:
            ratios = {name: speedups(times, ours) for name, times in figures("step").items()}
            print(table(f"Times as long as autograd-lite {ours}", ratios, geometric_mean=True))
    print(table("Seconds for the first call", figures("first_call")))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--set", choices=SETS, default="main", help="which set of workloads to run")
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, help="run these in place of a set")
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=list(ENGINES))
    parser.add_argument("--skip", nargs="+", choices=ENGINES, default=[], help="torch.compile takes longest")
    parser.add_argument("--seconds", type=float, default=0.5, help="how long to time each engine's step")
    parser.add_argument("--memory", action="store_true", help="also report peak memory (Linux only)")
    args = parser.parse_args()
    engines = [engine for engine in args.engines if engine not in args.skip]

    results: dict[str, dict[str, Measurement]] = {name: {} for name in args.workloads or SETS[args.set]}
    for name, row in results.items():
        for engine in engines:
            row[engine] = in_own_process(measure, engine, WORKLOADS[name], args.seconds)
            print(f"{name}, {engine}: {row[engine].step:,.1f} us", file=sys.stderr)
    report(results, engines)
    if args.memory:
        peaks = {
            name: {e: in_own_process(measure_memory, e, WORKLOADS[name]) for e in engines} for name in results
        }
        for i, when in enumerate(("the first steps, which record and compile", "a later step")):
            rows = {name: {engine: both[i] for engine, both in row.items()} for name, row in peaks.items()}
            print(table(f"Peak megabytes above the level after set-up, in {when}", rows))
    if faults := [fault for name, row in results.items() for fault in disagreements(name, row)]:
        sys.exit("\n".join(faults))
    if len(set(engines) - {"matmuls"}) > 1:
        print(f"The engines' losses agree over the first {CHECKED_STEPS} steps.")


if __name__ == "__main__":
    main()
