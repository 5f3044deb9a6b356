"""The user's own model and loss, with scikit-learn's interface."""

import copy
import inspect
from typing import Any

import numpy as np

from autograd_lite import no_grad
from autograd_lite.extend import Array

from ..losses import cross_entropy, logistic_loss
from ..modules.module import Module
from ..training.costs import Loss
from ..training.storage import first_rows
from .base import ProbabilisticClassifier, Regressor, half_squared_error
from .networks import Trained
from .scaling import mean_and_scale

_EASY_TARGETS = 0.1, 3.0  # sizes that a new model reaches, and resolves, in steps of the default `lr`


class _OwnModule(Trained):
    module: Any
    loss: Loss | None

    def _new_model(self, X: Array, outputs: int, rng: np.random.Generator) -> tuple[Module, tuple[int, ...]]:
        """A model that shares nothing with the user's, and the shape of its scores for one row."""
        model = original = self.module
        if not isinstance(original, Module):
            seeded = {"rng": rng} if "rng" in inspect.signature(self.module).parameters else {}
            model, original = (self.module(X.shape[1], outputs, **seeded) for _ in range(2))
            if not isinstance(model, Module):
                raise TypeError(f"The factory must return an nn.Module, not {type(model).__name__}.")
        if model is original or not set(map(id, model.parameters())).isdisjoint(
            map(id, original.parameters())
        ):
            model = copy.deepcopy(model)
            _check_detached(model, original, first_rows(X))
        with no_grad():
            return model, _trial_copy(model)(first_rows(X)).shape[1:]

    def _trained(
        self, model: Module, X: Array, y: Array, weights: Array, loss: Loss | None, rng: np.random.Generator
    ) -> tuple[Module, float]:
        self._train(model, X, y, weights, loss=loss, seed=rng)
        return model, self._cost(model, X, y, weights, loss)


def _trial_copy(model: Module) -> Module:
    """A copy for trying out, so that the model's running statistics and random draws stay as they are."""
    return copy.deepcopy(model).eval()


def _check_detached(model: Module, original: Module, X: Array) -> None:
    """Copying a module does not copy its lambdas, which may still lead to the original's parameters."""
    gradients = [(p, p.grad) for p in original.parameters()]
    original.zero_grad()
    try:
        _trial_copy(model)(X).sum().backward()
        is_attached = any(p.grad is not None and np.any(p.grad) for p, _ in gradients)
    finally:
        for p, gradient in gradients:
            p.grad = gradient
    if is_attached:
        raise ValueError(
            "This module cannot be copied, as a function inside it holds on to its parameters. "
            "Pass a factory that builds a new one: lambda n_features, n_outputs: MyModule(...)."
        )


class ModuleClassifier(ProbabilisticClassifier, _OwnModule):
    """Trains a copy of `module`, or what `module(n_features, n_classes)` builds, given `rng` if it takes one.

    The model gives a score for each class, or a single one for two classes. `loss(scores, labels)` gets
    labels that index `classes_`. It defaults to the model's `.cost`, or else to the cross-entropy.
    `predict_proba` reads the scores as log-odds.
    """

    def __init__(
        self,
        module: Any,
        loss: Loss | None = None,
        *,
        epochs: int = 200,
        batch_size: int | None = 64,
        lr: float = 0.01,
        lam: float = 0.0,
        random_state: Any = None,
        standardize: bool = True,
        class_weight: Any = None,
    ) -> None:
        self.module, self.loss, self.random_state = module, loss, random_state
        self.epochs, self.batch_size, self.lr, self.lam = epochs, batch_size, lr, lam
        self.standardize, self.class_weight = standardize, class_weight

    def _fit(self, X: Array, y: Array, weights: Array) -> tuple[Module, float]:
        classes, rng, loss = len(self.classes_), self._rng(), self.loss
        model, shape = self._new_model(X, classes, rng)
        is_single = classes == 2 and shape in ((), (1,))
        if not is_single and shape != (classes,):
            raise ValueError(
                f"y has {classes} classes, but a row's scores have shape {shape}. Give one each."
            )
        if loss is None and not hasattr(model, "cost"):
            loss = logistic_loss if is_single else cross_entropy
        labels = (
            y.reshape(-1, *shape) if is_single else y
        )  # or a loss could broadcast them against the scores
        return self._trained(model, X, labels, weights, loss, rng)


class ModuleRegressor(Regressor, _OwnModule):
    """Trains a copy of `module`, or what `module(n_features, n_targets)` builds, given `rng` if it takes one.

    `loss(scores, targets)` gets the targets in their own units, shaped like the scores. It defaults to half
    the squared error. With that and no `lam`, very large or small targets are also fitted standardised, and
    the better fit is kept: `predict` is the scores of `model_` times `target_scale_`, plus `target_mean_`.
    """

    def __init__(
        self,
        module: Any,
        loss: Loss | None = None,
        *,
        epochs: int = 200,
        batch_size: int | None = 64,
        lr: float = 0.01,
        lam: float = 0.0,
        random_state: Any = None,
        standardize: bool = True,
    ) -> None:
        self.module, self.loss, self.random_state = module, loss, random_state
        self.epochs, self.batch_size, self.lr, self.lam = epochs, batch_size, lr, lam
        self.standardize = standardize

    def _fit(self, X: Array, y: Array, weights: Array) -> tuple[Module, float]:
        self.target_mean_, self.target_scale_ = np.zeros(y.shape[1]), np.ones(y.shape[1])
        model, cost = self._fit_to(X, y, weights)
        mean, scale = mean_and_scale(y, weights)
        is_easy = _EASY_TARGETS[0] <= scale.min() and np.hypot(mean, scale).max() <= _EASY_TARGETS[1]
        if is_easy or self.loss is not None or self.lam:  # a loss or a penalty is meant in the user's units
            return model, cost

        # Both are tried, as the module may have been built or trained for the targets' own units.
        def in_own_units(scores: Array, targets: Array) -> Array:
            return half_squared_error(scores.reshape(targets.shape) * scale + mean, targets)

        history = self.history_
        other, _ = self._fit_to(X, (y - mean) / scale, weights)
        other_cost = self._cost(other, X, y, weights, in_own_units)
        if other_cost < cost:
            self.target_mean_, self.target_scale_ = mean, scale
            return other, other_cost
        self.history_ = history
        return model, cost

    def _scores(self, X: Any) -> Array:
        return super()._scores(X) * self.target_scale_ + self.target_mean_

    def _fit_to(self, X: Array, y: Array, weights: Array) -> tuple[Module, float]:
        targets, rng = y.shape[1], self._rng()
        model, shape = self._new_model(X, targets, rng)
        if (shape or (1,)) != (targets,):
            raise ValueError(
                f"y has {targets} columns, but a row's scores have shape {shape}. Give one each."
            )
        return self._trained(model, X, y.reshape(-1, *shape), weights, self.loss or half_squared_error, rng)
