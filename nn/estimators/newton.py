"""Newton's method for logistic regression. It uses NumPy alone: SciPy's BLAS threads would fight NumPy's."""

from functools import cached_property
from itertools import combinations_with_replacement
from typing import Literal

import numpy as np

from autograd_lite import sigmoid, softmax, value_and_grad
from autograd_lite.extend import Array

from ..losses import cross_entropy, logistic_loss

type Outcome = Literal["converged", "separable", "unfinished"]

TOLERANCE = 1e-10  # the share of the cost that a further step may still promise to save
SMALL = 300  # up to this many parameters, the Hessian is written out


class LogisticProblem:
    """Minimise the weighted sum of the losses of the scores `Z @ u`, plus `penalty @ u² / 2`."""

    def __init__(self, Z: Array, penalty: Array, labels: Array, weights: Array) -> None:
        self.Z, self.penalty, self.labels, self.weights = Z, penalty[:, None], labels, weights
        self.outputs = 1 if labels.max() == 1 else labels.max() + 1

    def solve(self, max_iter: int) -> tuple[Array, int, Outcome]:
        """The best u found, the number of steps, and why they ended."""
        u, scores = np.zeros((self.Z.shape[1], self.outputs)), np.zeros((len(self.Z), self.outputs))
        penalised, flat_steps, accuracy = self.penalty.any(), 0, 0.25
        for iteration in range(1, max_iter + 1):
            loss, slopes = value_and_grad(self._loss)(scores)
            cost = loss + self._penalty(u)
            if not penalised and loss < 1e-3 * self.weights.min():  # every row is on its own side
                return u, iteration, "separable"
            gradient = self._level((slopes.T @ self.Z).T + self.penalty * u)
            p = sigmoid(scores) if self.outputs == 1 else softmax(scores, axis=1)
            step = self._exact_step(p, gradient) if u.size <= SMALL else self._cg_step(p, gradient, accuracy)
            change, promise = self.Z @ step, -float(np.vdot(gradient, step))
            if promise <= TOLERANCE * cost:
                if penalised or abs(change).max() < 0.1:
                    return u + step, iteration, "converged"
                flat_steps += 1  # scores still move while the cost does not: the optimum may be at infinity
                if flat_steps == 3:
                    return u, iteration, "separable"
            for size in 0.5 ** np.arange(50):
                new_cost = self._loss(scores + size * change) + self._penalty(u + size * step)
                if new_cost <= cost - 1e-4 * size * promise:
                    break
            else:
                break
            u, scores = u + size * step, scores + size * change
            accuracy = np.clip(promise / cost, 1e-3, 0.25)
        return u, iteration, "unfinished"

    def _loss(self, scores: Array) -> Array:
        if self.outputs == 1:
            return (self.weights * logistic_loss(scores[:, 0], self.labels, "none")).sum()
        return (self.weights * cross_entropy(scores, self.labels, "none")).sum()

    def _penalty(self, u: Array) -> Array:
        return np.vdot(u, self.penalty * u) / 2

    def _level(self, u: Array) -> Array:
        """Raising all classes' scores together changes no softmax, so that direction is taken out."""
        return u if self.outputs == 1 else u - u.mean(axis=1, keepdims=True)

    def _exact_step(self, p: Array, gradient: Array) -> Array:
        n, k = gradient.shape
        blocks = np.empty((n, k, n, k))
        for a, b in combinations_with_replacement(range(k), 2):
            curvature = self.weights * p[:, a] * ((a == b) - p[:, b])
            blocks[:, a, :, b] = blocks[:, b, :, a] = (self.Z.T * curvature) @ self.Z
        hessian = blocks.reshape(n * k, n * k) + np.diag(self.penalty.repeat(k))
        step = np.linalg.lstsq(hessian, -gradient.ravel(), rcond=1e-15)[0]
        return self._level(step.reshape(n, k))

    @cached_property
    def _single(self) -> tuple[Array, Array]:
        """Z and its square in float32, which halves the work. Only the step is rough, never the gradient."""
        Z = self.Z.astype(np.float32)
        return Z, Z * Z

    def _cg_step(self, p: Array, gradient: Array, accuracy: float) -> Array:
        """The step by conjugate gradients, preconditioned by the Hessian's diagonal."""
        Z, squares = self._single
        weighted = self.weights[:, None] * p

        def summed(columns: Array, rows: Array) -> Array:
            peak = abs(rows).max() or 1.0
            rows = np.where(abs(rows) > 1e-20 * peak, rows / peak, 0)  # denormals are slow
            return (rows.astype(np.float32).T @ columns).T.astype(float) * peak

        def hessian_times(v: Array) -> Array:
            change = (Z @ v.astype(np.float32)).astype(float)
            change -= np.einsum("ij,ij->i", p, change)[:, None]
            return summed(Z, weighted * change) + self.penalty * v

        diagonal = summed(squares, weighted * (1 - p)) + self.penalty
        diagonal += 1e-12 * diagonal.max()
        step, residual = np.zeros_like(gradient), -gradient
        direction = self._level(residual / diagonal)
        error = first_error = np.vdot(residual, direction)
        for _ in range(500):
            product = hessian_times(direction)
            curvature = np.vdot(direction, product)
            if curvature <= 0:
                return step if step.any() else direction
            step, residual = step + error / curvature * direction, residual - error / curvature * product
            scaled = self._level(residual / diagonal)
            previous, error = error, np.vdot(residual, scaled)
            if error <= accuracy * first_error:
                break
            direction = scaled + error / previous * direction
        return step
