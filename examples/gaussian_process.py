"""Choose a Gaussian process's length scale, amplitude and noise by maximising its marginal likelihood."""

import numpy as np
from scipy.optimize import minimize

import autograd_lite as al
from autograd_lite.scipy.linalg import cho_factor, cho_solve
from autograd_lite.scipy.spatial.distance import cdist

rng = np.random.default_rng(0)
X = rng.uniform(-3, 3, (80, 2))
y = np.sin(X[:, 0]) * np.cos(X[:, 1] / 2) + rng.normal(0, 0.1, len(X))


def negative_log_likelihood(logs: np.ndarray) -> float:
    lengths, amplitude, noise = np.exp(logs[:2]), np.exp(logs[2]), np.exp(logs[3])
    kernel = amplitude**2 * np.exp(-cdist(X / lengths, X / lengths, "sqeuclidean") / 2)
    factor, lower = cho_factor(kernel + noise**2 * np.eye(len(X)))
    misfit = y @ cho_solve((factor, lower), y) / 2
    return misfit + np.sum(np.log(np.diag(factor))) + len(X) * np.log(2 * np.pi) / 2


fit = minimize(al.value_and_grad(negative_log_likelihood), np.zeros(4), jac=True)
errors = np.sqrt(np.diag(np.linalg.inv(al.hessian(negative_log_likelihood)(fit.x))))
print(f"log marginal likelihood {-fit.fun:.2f}; the true noise is 0.1")
for name, value, error in zip(["length 1", "length 2", "amplitude", "noise"], np.exp(fit.x), errors):
    print(f"{name:<10} {value:.3f} +/- {error:.0%}")
