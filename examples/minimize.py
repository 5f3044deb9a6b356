"""Minimise the Rosenbrock function with SciPy, with and without exact derivatives."""

import numpy as np
from scipy.optimize import minimize

import autograd_lite as al


def rosenbrock(x: np.ndarray) -> float:
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


start, gradient = np.zeros(20), al.grad(rosenbrock)
print(al.gradcheck(rosenbrock, start), end="\n\n")

runs = {
    "BFGS, finite differences": minimize(rosenbrock, start, method="BFGS"),
    "BFGS, al.grad": minimize(rosenbrock, start, method="BFGS", jac=gradient),
    "trust-ncg, al.hvp": minimize(
        rosenbrock, start, method="trust-ncg", jac=gradient, hessp=al.hvp(rosenbrock)
    ),
    "trust-exact, al.hessian": minimize(
        rosenbrock, start, method="trust-exact", jac=gradient, hess=al.hessian(rosenbrock)
    ),
}
for name, result in runs.items():
    print(f"{name:<25} {result.nfev:5} evaluations, {np.abs(result.x - 1).max():.0e} from the minimum")
