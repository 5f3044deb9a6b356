"""Conjugate gradients: solving a linear system from nothing but products with its matrix."""

from collections.abc import Callable

import numpy as np

from autograd_lite.extend import Array

type Map = Callable[[Array], Array]


def conjugate_gradients(times: Map, guess: Map, residual: Array, accuracy: float, steps: int) -> Array:
    """The x for which `times(x)` is `residual`, to within `accuracy` of its squared size.

    `guess` is a rough inverse of `times`, the preconditioner. Unlike SciPy's `cg`, this measures the error
    through it, and stops where the curvature is not positive.
    """
    x, direction = np.zeros_like(residual), guess(residual)
    error = first_error = np.vdot(residual, direction)
    for _ in range(steps):
        product = times(direction)
        curvature = np.vdot(direction, product)
        if curvature <= 0:
            return x if x.any() else direction
        x, residual = x + error / curvature * direction, residual - error / curvature * product
        scaled = guess(residual)
        previous, error = error, np.vdot(residual, scaled)
        if error <= accuracy * first_error:
            break
        direction = scaled + error / previous * direction
    return x
