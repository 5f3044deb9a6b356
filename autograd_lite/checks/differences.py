"""The slope of a function along one entry, by central differences, with an estimate of its error."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..core.op import Array


class Slope(NamedTuple):
    value: float
    truncation: float  # the error from a step that is too long
    rounding: float  # the error from a step that is too short
    left: float
    right: float
    kink: bool = False

    @property
    def error(self) -> float:
        return self.truncation + self.rounding

    @property
    def flat(self) -> bool:
        return self.value == self.left == self.right == 0


def measure(function: Callable[[float], Array], x: float, weights: Array, step: float) -> Slope:
    """The slope of `weights @ function(x)`, from two central differences and two one-sided ones."""
    step = 2.0 ** round(np.log2(step))  # so that adding it to x is exact
    counted = weights != 0
    centre, weights = function(x)[counted], weights[counted]
    # Subtracting before summing keeps a large output from swamping the others.
    changes = np.array([function(x + k * step)[counted] - centre for k in (-2, -1, 1, 2)], float)
    far_left, left, right, far_right = changes @ weights / step
    near, far = (right - left) / 2, (far_right - far_left) / 4
    left, right = far_left / 2 - 2 * left, 2 * right - far_right / 2
    moved = changes.any(0) if changes.any() else slice(None)
    rounding = 2 * np.finfo(centre.dtype).eps * np.abs(centre * weights)[moved].sum() / step
    truncation = abs(near - far) + abs(right - left)
    return Slope(
        (4 * near - far) / 3, truncation if np.isfinite(truncation) else np.inf, rounding, left, right
    )


def slope(
    function: Callable[[float], Array], x: float, weights: Array, precision: float
) -> tuple[Slope, float]:
    """The best estimate over many steps, and how steep the function gets nearby."""
    scale = max(abs(x), 1.0)
    start = step = 1e-5 * scale

    def steepness(step: float) -> float:
        rise = abs((function(x + step) - function(x))[weights != 0] @ weights[weights != 0]) / step
        return float(rise) if np.isfinite(rise) else 0.0

    best = last = measure(function, x, weights, step)
    steep = steepness(2.0 ** round(np.log2(step)))
    # Shorten the step until the function looks straight, or shows the same corner twice.
    while np.isinf(last.truncation) or (
        last.truncation > precision * max(abs(last.value), steep) + 4 * last.rounding
    ):
        step /= 8
        if step < 1e-14 * (abs(x) or 1e-10):
            break
        new = measure(function, x, weights, step)
        gap = new.right - new.left
        if abs(gap) > 100 * new.rounding and abs(gap - (last.right - last.left)) < 0.01 * abs(gap):
            return new._replace(
                kink=True, truncation=abs(new.left - last.left) + abs(new.right - last.right)
            ), 0
        if new.flat:  # beside a corner, or the step is lost in rounding
            if 0 in (last.left, last.right):
                return last._replace(kink=True, truncation=0), 0
            break
        last = new
        best = new if new.error < best.error or new.error < precision * abs(new.value) else best
    # Lengthen it while rounding is what limits the estimate.
    step = start
    while best.error > precision * abs(best.value) and (step := step * 4) < scale:
        try:
            new = measure(function, x, weights, step)
        except ArithmeticError, ValueError:  # a long step left the function's domain
            break
        if not abs(new.value - best.value) <= 4 * best.error or new.error > 100 * best.error:
            break
        steep = max(steep, steepness(2.0 ** round(np.log2(step))))
        best = new if new.error < best.error else best
    return best, steep
