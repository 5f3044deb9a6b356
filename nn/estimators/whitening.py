"""Coordinates in which a penalised linear model is well conditioned, whatever the units of its features."""

from typing import NamedTuple

import numpy as np

from autograd_lite.extend import Array

RANK_TOLERANCE = 1e-13  # a direction this much weaker than the strongest is rounding


class Whitened(NamedTuple):
    """Scores are `Z @ u`, and lam |w|² is `penalty @ u²`. With row weights W, ZᵀWZ + diag(penalty) = I."""

    Z: Array
    penalty: Array
    basis: Array
    centre: Array
    height: float  # of Z's first column, which is constant and carries the bias

    def weight_and_bias(self, u: Array) -> tuple[Array, Array]:
        """The parameters of the Linear layer that gives the scores `Z @ u` from X."""
        weight = (self.basis @ u[1:]).T
        return weight, self.height * u[0] - weight @ self.centre


def whiten(X: Array, weights: Array, lam: float) -> Whitened:
    """The same problem in uncorrelated columns. Directions that change no score are left out."""
    centre, varies = weights @ X / weights.sum(), (X[0] != X).any(axis=0)
    centred = X.compress(varies, axis=1)
    centred -= centre[varies]
    directions, penalty = whitening_directions(centred * np.sqrt(weights)[:, None], lam, len(X))
    basis = np.zeros((X.shape[1], len(penalty)))
    basis[varies] = directions
    height = weights.sum() ** -0.5
    Z = np.full((len(X), 1 + len(penalty)), height)
    np.matmul(centred, directions, out=Z[:, 1:])
    return Whitened(Z, np.append(0.0, penalty), basis, centre, height)


def whitening_directions(A: Array, lam: float, rows: int) -> tuple[Array, Array]:
    """The directions and their penalties. A has the products of the centred columns of `rows` rows."""
    if not A.shape[1]:
        return np.zeros((0, 0)), np.zeros(0)
    return (_wide if A.shape[1] >= rows else _tall)(A, lam)


def _lengths(A: Array, lam: float) -> Array:
    """Of the columns of A, with √lam I stacked beneath it."""
    peak = np.maximum(A.max(axis=0), -A.min(axis=0))
    unit = A / peak  # or a square could overflow
    return np.hypot(peak * np.sqrt(np.einsum("ij,ij->j", unit, unit)), lam**0.5)


def _strong_directions(A: Array) -> tuple[Array, Array]:
    _, strengths, directions = np.linalg.svd(A, full_matrices=False)
    keep = strengths > RANK_TOLERANCE * strengths[0]
    return strengths[keep], directions[keep].T


def _wide(A: Array, lam: float) -> tuple[Array, Array]:
    """The best weights are a mix of the rows, so no matrix of features by features is needed."""
    lengths = np.ones(A.shape[1]) if lam else _lengths(A, 0)
    strengths, directions = _strong_directions(A / lengths)
    strengths = np.hypot(strengths, lam**0.5)
    return directions / strengths / lengths[:, None], lam / strengths**2


def _tall(A: Array, lam: float) -> tuple[Array, Array]:
    lengths = _lengths(A, lam)
    A /= lengths
    ridge = np.diag(lam**0.5 / lengths)
    squares, directions = np.linalg.eigh(A.T @ A + ridge**2)
    if squares[0] > 1e-8 * squares[-1]:
        strengths = np.sqrt(squares)
    else:  # squaring A lost its weak directions. This is slower, and keeps them
        strengths, directions = _strong_directions(np.vstack([np.linalg.qr(A, "r"), ridge]))
    directions = directions / strengths / lengths[:, None]
    root = lam**0.5 * directions
    penalty, rotation = np.linalg.eigh(root.T @ root)
    return directions @ rotation, np.maximum(penalty, 0)
