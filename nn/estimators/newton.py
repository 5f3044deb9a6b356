"""Newton's method for logistic regression. It uses NumPy alone: SciPy's BLAS threads would fight NumPy's."""

from functools import cached_property
from typing import Literal

import numpy as np

from autograd_lite import sigmoid, softmax
from autograd_lite.extend import Array

from ..losses import cross_entropy, logistic_loss
from .conjugate import conjugate_gradients

type Outcome = Literal["converged", "separable", "unfinished"]

TOLERANCE = 1e-10  # the share of the cost that a further step may still promise to save
SMALL = 300  # up to this many parameters, the Hessian is written out
_ROWS_AT_ONCE = 1024


class LogisticProblem:
    """Minimise the weighted sum of the losses of the scores `Z @ u`, plus `penalty @ u² / 2`."""

    def __init__(self, Z: Array, penalty: Array, labels: Array, weights: Array) -> None:
        self.Z, self.penalty, self.labels, self.weights = Z, penalty[:, None], labels, weights
        self.outputs = 1 if labels.max() == 1 else labels.max() + 1
        self.targets = labels[:, None] == ([1] if self.outputs == 1 else np.arange(self.outputs))

    def solve(self, max_iter: int) -> tuple[Array, int, Outcome]:
        """The best u found, the number of steps, and why they ended."""
        u, scores = np.zeros((self.Z.shape[1], self.outputs)), np.zeros((len(self.Z), self.outputs))
        penalised, flat_steps, accuracy = self.penalty.any(), 0, 0.25
        loss = self._loss(scores)
        for iteration in range(1, max_iter + 1):
            cost = loss + self._penalty(u)
            if not penalised and loss < 1e-3 * self.weights.min():  # every row is on its own side
                return u, iteration, "separable"
            p = sigmoid(scores) if self.outputs == 1 else softmax(scores, axis=1)
            slopes = self.weights[:, None] * (p - self.targets)  # of the loss, in the scores
            gradient = self._level((slopes.T @ self.Z).T + self.penalty * u)
            step = self._step(p, gradient, accuracy)
            change, promise = self.Z @ step, -float(np.vdot(gradient, step))
            if promise <= TOLERANCE * cost:
                if penalised or abs(change).max() < 0.1:
                    return u + step, iteration, "converged"
                flat_steps += 1  # scores still move while the cost does not: the optimum may be at infinity
                if flat_steps == 3:
                    return u, iteration, "separable"
            for size in 0.5 ** np.arange(50):
                loss = self._loss(scores + size * change)
                if loss + self._penalty(u + size * step) <= cost - 1e-4 * size * promise:
                    break
            else:
                break
            u, scores = u + size * step, scores + size * change
            accuracy = min(max(promise / cost, 1e-3), 0.25)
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

    def _step(self, p: Array, gradient: Array, accuracy: float) -> Array:
        return (
            self._exact_step(p, gradient) if gradient.size <= SMALL else self._cg_step(p, gradient, accuracy)
        )

    def _exact_step(self, p: Array, gradient: Array) -> Array:
        """The step from the whole Hessian. A row's share is (diag(p) - p pᵀ) ⊗ z zᵀ, times its weight."""
        n, k = gradient.shape
        blocks = np.zeros((k, n, k, n))
        for start in range(0, len(p), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            Z, shares = self._weighted_columns[:, rows], np.ascontiguousarray(p[rows].T)[:, None]
            spread = shares * Z
            # The diagonal blocks come from p (1 - p), since p - p² would cancel where a class is nearly sure.
            own = (spread * (1 - shares)) @ Z.T
            if k > 1:
                spread = spread.reshape(k * n, -1)
                between = (spread @ spread.T).reshape(blocks.shape)
                np.einsum("aiaj->aij", between)[...] = 0
                blocks -= between
            np.einsum("aiaj->aij", blocks)[...] += own
        np.einsum("aiai->ai", blocks)[...] += self.penalty.T
        hessian = blocks.reshape(k * n, k * n)
        # Levelling takes out the direction that has no curvature. This only keeps the matrix invertible.
        np.einsum("ii->i", hessian)[...] += 1e-14 * hessian.max() + np.finfo(float).tiny
        return self._level(np.linalg.solve(hessian, -gradient.T.ravel()).reshape(k, n).T)

    @cached_property
    def _weighted_columns(self) -> Array:
        return np.multiply(self.Z.T, np.sqrt(self.weights), order="C")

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
        return conjugate_gradients(
            hessian_times, lambda r: self._level(r / diagonal), -gradient, accuracy, 500
        )
