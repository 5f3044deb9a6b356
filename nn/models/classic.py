"""Ready-made models. Calling one gives raw scores; `.cost` is what to minimise; `.predict` gives labels."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from autograd_lite import as_array, no_grad, require, sigmoid, softmax
from autograd_lite.extend import Array

from ..layers.basic import Layer, Linear, ReLU, Seed, Sequential, Sigmoid, Tanh
from ..layers.gelu import GELU
from ..losses import (
    cross_entropy,
    hinge_loss,
    l2_penalty,
    logistic_loss,
    mse_loss,
    one_against_rest,
    weighted_total,
)
from ..modules.module import Module
from ..training.labels import named, numbered

ACTIVATIONS: frozendict[str, type[Module]] = frozendict(relu=ReLU, tanh=Tanh, sigmoid=Sigmoid, gelu=GELU)
# A hidden layer's weights start with variance gain / n_in, which makes up for what its activation takes away.
_GAINS: frozendict[Any, float] = frozendict({Tanh: 1.0, np.tanh: 1.0, Sigmoid: 4.0, sigmoid: 4.0})
_RECTIFIER_GAIN = 2.0  # ReLU and its relatives drop half of the signal


def _check_strength(name: str, strength: Any) -> None:
    require(strength >= 0, lambda got: ValueError(f"{name} must be 0 or more, but got {got}."), strength)


def _mean_cost(losses: Array, model: Module, lam: float, sample_weight: Any) -> Array:
    """The mean of the m rows' losses, plus lam / (2m) times the squared weights."""
    total, m = weighted_total(losses, sample_weight)
    require(
        m > 0, lambda: ValueError("The batch is empty, or its weights are all 0, so it has no mean loss.")
    )
    if isinstance(lam, (int, float)) and lam == 0:  # spares a pass over the weights
        return total / m
    _check_strength("lam", lam)
    return (total + lam / 2 * l2_penalty(model)) / m


def _labels(scores: Array) -> Array:
    """The class with the highest score along the last axis. A lone score competes against 0."""
    require(
        ~np.isnan(scores),
        lambda: ValueError("A score is NaN, so it has no label. Check X for gaps, or train at a lower rate."),
    )
    return np.argmax(scores, axis=-1) if scores.shape[-1] > 1 else (scores[..., 0] > 0).astype(int)


def _probabilities(scores: Array) -> Array:
    """A column for each class. A lone score is the log-odds of class 1."""
    return (
        softmax(scores, axis=-1) if scores.shape[-1] > 1 else sigmoid(np.concatenate([-scores, scores], -1))
    )


def _scores(model: Module, X: Any) -> Array:
    """The model's scores as a plain array."""
    with no_grad():
        return as_array(model(X).data)


class _Hyperplanes(Linear):
    """X @ w + b: one score for two classes, or one for each of more. Convex, so it can start from zero."""

    def __init__(self, n_features: int, n_classes: int = 2, *, dtype: Any = float) -> None:
        if not isinstance(n_classes, (int, np.integer)) or n_classes < 2:
            raise ValueError(f"n_classes must be an integer, 2 or more, but got {n_classes!r}.")
        super().__init__(n_features, 1 if n_classes == 2 else n_classes, dtype=dtype)
        self.n_classes: int = int(n_classes)
        for parameter in self.parameters():
            parameter.data[...] = 0

    def forward(self, x: Any) -> Array:
        scores = super().forward(x)
        return scores.reshape(scores.shape[:-1]) if self.n_classes == 2 else scores

    def predict(self, X: Any) -> Array:
        """The class of each row, from 0 to n_classes - 1, or one of `classes_`."""
        return named(_labels(self._columns(X)), self.classes_)

    def extra_repr(self) -> str:
        return f"{self.weight.shape[1]}, n_classes={self.n_classes}"

    def _columns(self, X: Any) -> Array:
        scores = _scores(self, X)
        return scores[..., None] if self.n_classes == 2 else scores


class LogisticRegression(_Hyperplanes):
    """A linear classifier. Two classes share one score, the log-odds of class 1; more use a softmax."""

    def cost(self, X: Any, y: Any, lam: float = 0.0, sample_weight: Any = None) -> Array:
        """The mean cross-entropy of the m rows, plus lam / (2m) |w|². With weights, m is their sum."""
        loss = logistic_loss if self.n_classes == 2 else cross_entropy
        return _mean_cost(loss(self(X), numbered(y, self.classes_), "none"), self, lam, sample_weight)

    def predict_proba(self, X: Any) -> Array:
        """The probability of each class: shape (m, n_classes)."""
        return _probabilities(self._columns(X))


class SVM(_Hyperplanes):
    """A linear support vector machine.

    Two classes, labelled 0 and 1 or -1 and +1, share one score. Of more, each is set against the rest.
    """

    def cost(self, X: Any, y: Any, C: float = 1.0, sample_weight: Any = None) -> Array:
        """|w|² / 2, plus C times the sum of the hinge losses. A row's weight scales its C."""
        _check_strength("C", C)
        scores, y = self(X), numbered(y, self.classes_)
        if self.n_classes == 2:
            losses = hinge_loss(scores, y, "none")
        else:
            losses = hinge_loss(scores, one_against_rest(scores, y), "none").sum(axis=-1)
        return self.squared_norm() / 2 + C * weighted_total(losses, sample_weight)[0]

    def squared_norm(self) -> Array:
        """|w|². The margin reaches 1 / |w| to each side of the boundary."""
        return l2_penalty(self)


class MLP(Sequential):
    """Linear layers of the given sizes, from features to outputs, with an activation between them.

    `activation` is "relu", "tanh", "sigmoid", "gelu", a layer or its class, or any function of a Tensor.
    `output` says what the raw scores mean: a "softmax" over classes (a single score is the log-odds of
    class 1), an independent "sigmoid" for each, or "linear" values to regress on.
    """

    def __init__(
        self,
        sizes: Sequence[int],
        activation: str | type[Module] | Layer = "relu",
        output: Literal["softmax", "sigmoid", "linear"] = "softmax",
        *,
        dtype: Any = float,
        rng: Seed = None,
    ) -> None:
        if len(sizes) < 2:
            raise ValueError(f"sizes needs the inputs and the outputs, as in [784, 10], but got {sizes}.")
        if output not in ("softmax", "sigmoid", "linear"):
            raise ValueError(f'output must be "softmax", "sigmoid" or "linear", but got {output!r}.')
        if isinstance(activation, str):
            if activation not in ACTIVATIONS:
                raise ValueError(f"No activation is called {activation!r}. Use one of {list(ACTIVATIONS)}.")
            activation = ACTIVATIONS[activation]
        gain = _GAINS.get(type(activation) if isinstance(activation, Module) else activation, _RECTIFIER_GAIN)
        rng = np.random.default_rng(rng)
        *hidden, last = (Linear(n_in, n_out, dtype=dtype, rng=rng) for n_in, n_out in pairwise(sizes))
        layers: list[Layer] = []
        for layer in hidden:
            layer.weight.data *= (3 * gain) ** 0.5  # Linear starts with variance 1 / (3 n_in)
            layers += [layer, activation() if isinstance(activation, type) else activation]
        super().__init__(*layers, last)
        self.output = output

    def extra_repr(self) -> str:
        return f"output={self.output!r}"

    def cost(self, X: Any, y: Any, lam: float = 0.0, sample_weight: Any = None) -> Array:
        """The mean loss of the m rows, plus lam / (2m) times the squared weights.

        A row's loss is its cross-entropy, or for linear outputs half its squared error, summed over outputs.
        With `sample_weight`, m is its sum.
        """
        scores, y = self(X), numbered(y, self.classes_)
        if self.output == "linear":
            losses = mse_loss(scores, y, "none").sum(axis=-1) / 2
        elif self.output == "sigmoid" or scores.shape[-1] == 1:
            losses = logistic_loss(scores, one_against_rest(scores, y), "none").sum(axis=-1)
        else:
            losses = cross_entropy(scores, y, "none")
        return _mean_cost(losses, self, lam, sample_weight)

    def predict(self, X: Any) -> Array:
        """The most likely class of each row. Linear outputs give their values: shape (m,) for just one."""
        scores = _scores(self, X)
        if self.output != "linear":
            return named(_labels(scores), self.classes_)
        return scores[..., 0] if scores.shape[-1] == 1 else scores

    def predict_proba(self, X: Any) -> Array:
        """The probability of each class, a column each. Independent sigmoids need not add up to 1."""
        if self.output == "linear":
            raise TypeError('Linear outputs are values, not probabilities. Use predict, or output="softmax".')
        scores = _scores(self, X)
        return (
            sigmoid(scores) if self.output == "sigmoid" and scores.shape[-1] > 1 else _probabilities(scores)
        )
