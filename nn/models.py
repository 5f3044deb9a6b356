"""Ready-made models. Calling one gives raw scores; `.cost` is what to minimise; `.predict` gives labels."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from autograd_lite import no_grad, require
from autograd_lite.op import Array

from .layers import Layer, Linear, ReLU, Seed, Sequential, Sigmoid, Tanh
from .losses import cross_entropy, hinge_loss, l2_penalty, logistic_loss
from .module import Module

ACTIVATIONS: dict[str, type[Module]] = {"relu": ReLU, "tanh": Tanh, "sigmoid": Sigmoid}


def _check_strength(name: str, strength: Any) -> None:
    require(strength >= 0, lambda got: ValueError(f"{name} must be 0 or more, but got {got}."), strength)


def _penalised(loss: Array, model: Module, lam: float, rows: int) -> Array:
    if isinstance(lam, (int, float)) and lam == 0:  # spares a pass over the weights
        return loss
    _check_strength("lam", lam)
    return loss + lam / (2 * rows) * l2_penalty(model)


def _labels(scores: Array) -> Array:
    """The class with the highest score along the last axis. A lone score competes against 0."""
    require(
        ~np.isnan(scores),
        lambda: ValueError("A score is NaN, so it has no label. Check X for gaps, or train at a lower rate."),
    )
    return np.argmax(scores, axis=-1) if scores.shape[-1] > 1 else (scores[..., 0] > 0).astype(int)


class _Hyperplane(Linear):
    """One score per example, X @ w + b. Its costs are convex, so it can start from zero."""

    def __init__(self, n_features: int, *, dtype: Any = float) -> None:
        super().__init__(n_features, 1, dtype=dtype)
        for parameter in self.parameters():
            parameter.data[...] = 0

    def forward(self, x: Any) -> Array:
        scores = super().forward(x)
        return scores.reshape(scores.shape[:-1])

    def predict(self, X: Any) -> Array:
        """1 for each row with a positive score, and 0 for the others."""
        with no_grad():
            return _labels(self(X)[..., None])


class LogisticRegression(_Hyperplane):
    """A linear classifier of two classes, whose score is the log-odds of class 1."""

    def cost(self, X: Any, y: Any, lam: float = 0.0) -> Array:
        """The mean logistic loss of the m rows, plus lam / (2m) |w|²."""
        scores = self(X)
        return _penalised(logistic_loss(scores, y), self, lam, scores.size)


class SVM(_Hyperplane):
    """A linear support vector machine of two classes, labelled 0 and 1 or -1 and +1."""

    def cost(self, X: Any, y: Any, C: float = 1.0) -> Array:
        """|w|² / 2, plus C times the sum of the hinge losses."""
        _check_strength("C", C)
        return l2_penalty(self) / 2 + C * hinge_loss(self(X), y, "sum")


class MLP(Sequential):
    """Linear layers of the given sizes, from features to outputs, with an activation between them.

    `activation` is "relu", "tanh", "sigmoid", a layer or its class, or any function of a Tensor.
    Several outputs are the scores of a softmax; a single one is the log-odds of class 1.
    """

    def __init__(
        self,
        sizes: Sequence[int],
        activation: str | type[Module] | Layer = "relu",
        *,
        dtype: Any = float,
        rng: Seed = None,
    ) -> None:
        if len(sizes) < 2:
            raise ValueError(f"sizes needs the inputs and the outputs, as in [784, 10], but got {sizes}.")
        if isinstance(activation, str):
            if activation not in ACTIVATIONS:
                raise ValueError(f"No activation is called {activation!r}. Use one of {list(ACTIVATIONS)}.")
            activation = ACTIVATIONS[activation]
        rng = np.random.default_rng(rng)
        layers: list[Layer] = []
        for n_in, n_out in pairwise(sizes):
            if layers:
                layers.append(activation() if isinstance(activation, type) else activation)
            layers.append(Linear(n_in, n_out, dtype=dtype, rng=rng))
        super().__init__(*layers)

    def cost(self, X: Any, y: Any, lam: float = 0.0) -> Array:
        """The mean cross-entropy of the m rows, plus lam / (2m) times the squared weights."""
        scores = self(X)
        loss = logistic_loss if scores.shape[-1] == 1 else cross_entropy
        return _penalised(loss(scores, y), self, lam, math.prod(scores.shape[:-1]))

    def predict(self, X: Any) -> Array:
        """The most likely class of each row."""
        with no_grad():
            return _labels(self(X))
