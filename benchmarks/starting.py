"""How long the first three compiled calls take, in seconds and in eager calls.

python benchmarks/starting.py
"""

import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

import autograd_lite as al

RNG = np.random.default_rng(0)


def runge_kutta(p: Any, steps: int = 600) -> Any:
    def slope(s: Any) -> Any:
        x, y, z = s
        return np.stack([p[0] * (y - x), x * (p[1] - z) - y, x * y - p[2] * z])

    s, path = np.ones(3), []
    for _ in range(steps):
        a = slope(s)
        b = slope(s + 0.001 * a)
        c = slope(s + 0.001 * b)
        s = s + 0.002 / 6 * (a + 2 * b + 2 * c + slope(s + 0.002 * c))
        path.append(s)
    return np.mean(np.stack(path) ** 2)


def lstm(w: Any, xs: Any) -> Any:
    h = c = np.zeros((16, 32))
    for x in xs:
        i, f, g, o = np.split(np.concatenate([x, h], 1) @ w, 4, 1)
        c = al.sigmoid(f) * c + al.sigmoid(i) * np.tanh(g)
        h = al.sigmoid(o) * np.tanh(c)
    return np.sum(h**2)


def recurrence(w: Any, xs: Any) -> Any:
    h = np.zeros(4)
    for x in xs:
        h = np.tanh(w @ h + x)
    return np.sum(h**2)


def scanned(w: Any, xs: Any) -> Any:
    return np.sum(al.scan(lambda h, x: (np.tanh(w @ h + x), None), np.zeros(4), xs)[0] ** 2)


CASES: dict[str, tuple[Callable[..., Any], list[Any]]] = {
    "Runge-Kutta, 600 steps": (runge_kutta, [np.array([10.0, 28.0, 8 / 3])]),
    "LSTM, 100 steps": (lstm, [RNG.normal(size=(40, 128)) / 6, RNG.normal(size=(100, 16, 8))]),
    "recurrence, 3,000 steps": (recurrence, [RNG.normal(size=(4, 4)) / 2, RNG.normal(size=(3000, 4))]),
    "the same by scan, 100,000 steps": (
        scanned,
        [RNG.normal(size=(4, 4)) / 2, RNG.normal(size=(100_000, 4))],
    ),
}


def seconds(function: Callable[..., Any], *args: Any, calls: int = 1) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        function(*args)
    return time.perf_counter() - start


def sample(wrap: Callable[..., Any]) -> None:
    """A loop whose every call has a longer prefix."""
    w = np.eye(32)
    step = wrap(lambda prefix, position: np.tanh(al.softmax(prefix @ prefix[-1]) @ prefix @ w + position))
    tokens = np.ones((1, 32))
    for position in range(2000):
        tokens = np.vstack([tokens, step(tokens, position)])


def main() -> None:
    al.jit(np.sin)(1.0)  # loading LLVM is no part of any one function
    print("| Gradient of | eager, s | first three compiled calls, s | in eager calls | later calls, ms |")
    print("| --- | --: | --: | --: | --: |")
    for name, (function, args) in CASES.items():
        eager = min(seconds(al.grad(function), *args) for _ in range(2))
        first = seconds(compiled := al.jit(al.grad(function)), *args, calls=3)
        later = min(seconds(compiled, *args) for _ in range(5))
        print(f"| {name} | {eager:.2f} | {first:.2f} | {first / eager:.1f} | {later * 1000:.2f} |")
    with warnings.catch_warnings(action="ignore"):
        ratio = seconds(sample, al.jit) / seconds(sample, lambda f: f)
    print(f"\nA sampling loop with a growing prefix takes {ratio:.1f} times as long as without jit.")


if __name__ == "__main__":
    main()
