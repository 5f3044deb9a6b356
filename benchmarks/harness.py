"""What the benchmark scripts share: a process for each measurement, a timer, and Markdown tables."""

import ctypes
import gc
import multiprocessing
import statistics
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

Result = TypeVar("Result")


def in_own_process[Result](function: Callable[..., Result], *args: Any) -> Result:
    """`function(*args)` in a fresh interpreter, so that no engine meets another's threads or caches."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def timed[Result](call: Callable[[], Result]) -> tuple[Result, float]:
    """The result of one call, and the seconds that it took."""
    start = time.perf_counter()
    return call(), time.perf_counter() - start


def best_time(call: Callable[[], Any], seconds: float, wait: Callable[[Any], Any] = lambda _: None) -> float:
    """Seconds per call, in the fastest of the runs that fit in `seconds` (at least five).

    `wait` gets each run's last result, and must block until an asynchronous engine has computed it.
    """
    calls, times = 1, []
    deadline = time.perf_counter() + seconds
    while len(times) < 5 or time.perf_counter() < deadline:
        start = time.perf_counter()
        for _ in range(calls):
            result = call()
        wait(result)
        elapsed = time.perf_counter() - start
        times.append(elapsed / calls)
        if elapsed < 0.005:  # too short for the clock and the wait not to count
            calls *= 2
    return min(times)


def reset_peak() -> float:
    """Forget the peak of memory so far, and give the megabytes that are in use now. Linux only."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)  # or memory that was freed earlier would be reused unseen
    Path("/proc/self/clear_refs").write_text("5")
    return peak_megabytes()


def peak_megabytes() -> float:
    """The most memory that this process has held since `reset_peak`."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 2**10


def number(x: float) -> str:
    """About three significant digits, with no exponent."""
    return f"{x:,.0f}" if x >= 100 else f"{x:.1f}" if x >= 10 else f"{x:.2f}"


def table(title: str, rows: dict[str, dict[str, float]], geometric_mean: bool = False) -> str:
    """A Markdown table of `rows[workload][column]`, with the mean of each column if asked."""
    columns = list(next(iter(rows.values())))
    if geometric_mean:
        means = {c: statistics.geometric_mean(row[c] for row in rows.values()) for c in columns}
        rows = {**rows, "geometric mean": means}
    lines: list[Sequence[str]] = [["Workload", *columns], ["---", *["--:"] * len(columns)]]
    lines += [[name, *(number(row[c]) for c in columns)] for name, row in rows.items()]
    return f"### {title}\n\n" + "".join(map(_line, lines))


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |\n"
