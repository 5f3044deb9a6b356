"""Neural networks, trained by `nn.fit`."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from autograd_lite import no_grad
from autograd_lite.extend import Array

from ..models.classic import MLP
from ..modules.module import Module
from ..training.batches import Rows
from ..training.costs import Loss, batch_cost
from ..training.fitting import fit
from ..training.storage import in_memory, is_dask
from .base import Estimator, ProbabilisticClassifier, Regressor
from .scaling import in_float32, mean_and_scale
lazy from . import chunked


class Trained(Estimator):
    """The settings of `nn.fit`, and the one call to it."""

    epochs: int
    batch_size: int | None
    lr: float
    lam: float
    random_state: Any

    def _rng(self) -> np.random.Generator:
        return np.random.default_rng(check_random_state(self.random_state).randint(2**31))

    def _train(self, model: Module, X: Array, y: Array, weights: Array, **options: Any) -> None:
        self.history_ = fit(
            model,
            X,
            y,
            lr=self.lr,
            epochs=self.epochs,
            batch_size=self.batch_size,
            lam=self.lam,
            sample_weight=None if in_memory(np.all(weights == 1)) else weights,
            progress=False,
            **options,
        )
        if self.history_.stopped == "interrupted":  # or a grid search would go on, and score half a fit
            raise KeyboardInterrupt
        self.n_iter_ = len(self.history_)

    def _cost(self, model: Module, X: Array, y: Array, weights: Array, loss: Loss | None = None) -> float:
        if is_dask(X):
            return chunked.cost_of(model, X, y, weights, loss, self.lam)
        rows = Rows.of(X, y, None if np.all(weights == 1) else weights)
        with no_grad():
            return float(batch_cost(model, loss, rows, self.lam, {})(*rows.columns).item())


class _Network(Trained):
    hidden: int | Sequence[int]
    activation: Any

    def _network(self, X: Array, y: Array, weights: Array, outputs: int, output: Any) -> tuple[MLP, float]:
        """Trained in float32 for speed, and kept in float64, so that no score depends on its batch."""
        sizes, rng = [X.shape[1], *np.atleast_1d(self.hidden).tolist(), outputs], self._rng()
        quick = MLP(sizes, copy.deepcopy(self.activation), output, dtype=np.float32, rng=rng)
        if output == "softmax":  # a last layer that starts with variance 2 / n_in generalises a little better
            quick.parameters()[-2].data *= 6**0.5
        self._train(quick, in_float32(X), y, weights, seed=rng)
        model = MLP(sizes, copy.deepcopy(self.activation), output, rng=0).eval()
        model.load_state_dict({name: array.astype(float) for name, array in quick.state_dict().items()})
        return model, self._cost(model, X, y, weights)


class MLPClassifier(ProbabilisticClassifier, _Network):
    """A network with `hidden` units in each hidden layer, trained by Adam for `epochs` passes.

    The cost is the mean cross-entropy, plus lam / (2m) times the squared weights.
    """

    def __init__(
        self,
        hidden: int | Sequence[int] = (100,),
        epochs: int = 200,
        batch_size: int | None = 64,
        lr: float = 0.003,
        lam: float = 0.01,
        random_state: Any = None,
        *,
        activation: Any = "relu",
        standardize: bool = True,
        class_weight: Any = None,
    ) -> None:
        self.hidden, self.activation, self.random_state = hidden, activation, random_state
        self.epochs, self.batch_size, self.lr, self.lam = epochs, batch_size, lr, lam
        self.standardize, self.class_weight = standardize, class_weight

    def _fit(self, X: Array, y: Array, weights: Array) -> tuple[MLP, float]:
        return self._network(X, y, weights, 1 if len(self.classes_) == 2 else len(self.classes_), "softmax")


class MLPRegressor(Regressor, _Network):
    """MLPClassifier's network with linear outputs. A row's loss is half its squared error.

    `model_` and `cost_` are of the standardised targets, `(y - target_mean_) / target_scale_`, so that `lr`
    and `lam` suit targets of any scale. `predict` gives the units of y.
    """

    def __init__(
        self,
        hidden: int | Sequence[int] = (100,),
        epochs: int = 200,
        batch_size: int | None = 64,
        lr: float = 0.003,
        lam: float = 0.01,
        random_state: Any = None,
        *,
        activation: Any = "relu",
        standardize: bool = True,
    ) -> None:
        self.hidden, self.activation, self.random_state = hidden, activation, random_state
        self.epochs, self.batch_size, self.lr, self.lam = epochs, batch_size, lr, lam
        self.standardize = standardize

    def _fit(self, X: Array, y: Array, weights: Array) -> tuple[MLP, float]:
        self.target_mean_, self.target_scale_ = mean_and_scale(y, weights)
        y = (y - self.target_mean_) / self.target_scale_
        self.target_scale_ *= in_memory(y.any(axis=0))  # a constant target is then predicted exactly
        return self._network(X, y, weights, y.shape[1], "linear")

    def _scores(self, X: Any) -> Array:
        return super()._scores(X) * self.target_scale_ + self.target_mean_
