"""Fit the rates and the starting populations of a predator and its prey to noisy counts."""

import numpy as np
from scipy.optimize import minimize

import autograd_lite as al
from autograd_lite.scipy.integrate import solve_ivp

t = np.linspace(0, 6, 13)


def populations(p: np.ndarray) -> np.ndarray:
    birth, predation, death, growth = p[:4]

    def rate(t: float, y: np.ndarray) -> list[float]:
        prey, predators = y
        return [(birth - predation * predators) * prey, (growth * prey - death) * predators]

    return solve_ivp(rate, (0, 6), p[4:], t_eval=t, rtol=1e-6, atol=1e-8).y


truth = np.array([1.1, 0.4, 0.9, 0.3, 5.0, 1.5])
counts = populations(truth) * np.random.default_rng(0).lognormal(0, 0.03, (2, len(t)))


def loss(logs: np.ndarray) -> float:
    return np.mean(np.log(populations(np.exp(logs)) / counts) ** 2)


guess = np.log([1, 0.5, 1, 0.5, *counts[:, 0]])
fit = minimize(al.value_and_grad(loss), guess, jac=True, method="L-BFGS-B")
names = ["birth", "predation", "death", "growth", "prey", "predators"]
for name, value, true in zip(names, np.exp(fit.x), truth):
    print(f"{name:<10} {value:.3f}   (true value {true})")
