"""Linear and logistic regression on sparse rows, which are only ever multiplied by vectors."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, lsmr

from autograd_lite.extend import Array, Sparse

from .conjugate import conjugate_gradients
from .newton import LogisticProblem, Outcome
from .scaling import matrix_and_centre, squares_about

_MOST_STEPS = 10_000
_LSMR_RAN_OUT = 7


class Centred:
    """The counterpart of `Whitened`: the columns are centred and scaled, but stay correlated."""

    def __init__(self, X: Sparse, weights: Array, lam: float) -> None:
        matrix, shift = matrix_and_centre(X)
        centre = weights @ matrix / weights.sum()
        squares = squares_about(centre, matrix, weights[:, None])[:, 0]
        # Words that never occur keep a weight of 0, and need not slow each step.
        self.varies = squares > 1e-28 * weights.sum() * centre**2
        self.lengths = np.sqrt(squares[self.varies] + lam)
        self.centre, self.height = centre - shift, weights.sum() ** -0.5
        columns = matrix[:, self.varies] @ sparse.diags_array(1 / self.lengths)
        self.Z = Sparse.of_rows(
            sparse.hstack([sparse.csr_array(np.full((len(X), 1), self.height)), columns], "csr"),
            np.append(0.0, centre[self.varies] / self.lengths),
        )
        self.penalty = np.append(0.0, lam / self.lengths**2)

    def weight_and_bias(self, u: Array) -> tuple[Array, Array]:
        """The parameters of the Linear layer that gives the scores `Z @ u` from X."""
        weight = np.zeros((u.shape[1], len(self.varies)))
        weight[:, self.varies] = u[1:].T / self.lengths
        return weight, self.height * u[0] - weight @ self.centre


def least_squares(problem: Centred, y: Array, weights: Array) -> tuple[Array, int, Outcome]:
    """The best u by LSMR, the number of steps, and why they ended."""
    Z, root, ridge = problem.Z, np.sqrt(weights), np.sqrt(problem.penalty)
    rows, columns = Z.shape
    stacked = LinearOperator(  # the penalty is one more row for each weight, with a target of 0
        (rows + columns, columns),
        lambda u: np.append(root * (Z @ u), ridge * u),
        lambda errors: (root * errors[:rows]) @ Z + ridge * errors[rows:],
        dtype=float,
    )
    level = weights @ y / weights.sum()  # taken out, or it would count towards the accuracy
    targets = (np.append(root * target, np.zeros(columns)) for target in (y - level).T)
    found = [
        lsmr(stacked, target, atol=1e-13, btol=1e-13, conlim=0, maxiter=_MOST_STEPS) for target in targets
    ]
    solutions, reasons, steps, *_ = zip(*found)
    u = np.column_stack(solutions)
    u[0] += level / problem.height
    return u, max(1, *steps), "unfinished" if _LSMR_RAN_OUT in reasons else "converged"


class SparseLogisticProblem(LogisticProblem):
    """Newton's method with every step by conjugate gradients."""

    def _step(self, p: Array, gradient: Array, accuracy: float) -> Array:
        weighted = self.weights[:, None] * p

        def hessian_times(v: Array) -> Array:
            change = self.Z @ v
            change -= np.vecdot(p, change)[:, None]
            return self.Z.T @ (weighted * change) + self.penalty * v

        matrix, centre = matrix_and_centre(self.Z)
        diagonal = squares_about(centre, matrix, weighted * (1 - p)) + self.penalty
        diagonal += 1e-12 * diagonal.max()
        return conjugate_gradients(
            hessian_times, lambda r: self._level(r / diagonal), -gradient, accuracy**2, 500
        )
