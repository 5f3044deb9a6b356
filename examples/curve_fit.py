"""Fit a damped oscillation with an exact Jacobian, and put error bars on the parameters and the curve."""

import matplotlib.pyplot as plt
import numpy as np
from scipy.optimize import least_squares

import autograd_lite as al


def model(p: np.ndarray, t: np.ndarray) -> np.ndarray:
    amplitude, decay, frequency, phase = p
    return amplitude * np.exp(-decay * t) * np.cos(frequency * t + phase)


truth, noise = np.array([2.0, 0.3, 2.5, 0.4]), 0.2
t = np.linspace(0, 8, 40)
y = model(truth, t) + np.random.default_rng(0).normal(0, noise, len(t))


def residuals(p: np.ndarray) -> np.ndarray:
    return (model(p, t) - y) / noise


fit = least_squares(residuals, [1, 0.1, 2.3, 0], jac=al.jacobian(residuals))
covariance = np.linalg.inv(fit.jac.T @ fit.jac)
names = ["amplitude", "decay", "frequency", "phase"]
for name, value, error, true in zip(names, fit.x, np.sqrt(np.diag(covariance)), truth):
    print(f"{name:<10} {value:.3f} +/- {error:.3f}   (true value {true})")

# The Jacobian of the curve carries the parameters' uncertainty over to each of its points.
grid = np.linspace(0, 8, 400)
curve, J = model(fit.x, grid), al.jacobian(model)(fit.x, grid)
band = 1.96 * np.sqrt(np.sum(J @ covariance * J, axis=1))

figure, axes = plt.subplots(figsize=(7, 4), layout="constrained")
axes.errorbar(t, y, noise, fmt="o", color="0.3", markersize=3, linewidth=1, label="measurements")
axes.plot(grid, curve, label="fit")
axes.fill_between(grid, curve - band, curve + band, alpha=0.25, label="95% confidence band")
axes.set(xlabel="time", ylabel="displacement")
axes.legend()
figure.savefig("curve_fit.png", dpi=120)
print("The plot is in curve_fit.png.")
