"""What `fit` and `objective` minimise, as one batch estimates it.

Averaged over the batches of a pass, each counted by its rows, the estimates give the cost of all the data.
"""

import inspect
import math
from collections.abc import Callable, Mapping
from typing import Any

from autograd_lite import as_array
from autograd_lite.extend import Array, astype

from ..losses import l2_penalty, weighted_total
from ..modules.module import Module
from .batches import Rows, Stream

type Loss = Callable[..., Array]
type Cost = Callable[[Array, Array, Array], Array]  # of a batch: X, y, weights


def batch_cost(
    model: Module,
    loss: Loss | None,
    data: Rows | Stream,
    lam: float,
    options: Mapping[str, Any],
    stands_for: Rows | Stream | None = None,
) -> Cost:
    """The cost of one batch of `data`: by `loss`, or else by the model's own `.cost`.

    A sum over validation rows is scaled to the weight of the training rows, which it `stands_for`.
    """
    if not isinstance(model, Module):
        raise TypeError(f"The model must be an nn.Module, not {type(model).__name__}. Subclass nn.Module.")
    if not 0 <= lam < math.inf:
        raise ValueError(f"lam must be finite and 0 or more, but got {lam}.")
    own: Any = getattr(model, "cost", None)
    if not callable(own if loss is None else loss):
        raise TypeError(
            f"A loss is needed to train this {type(model).__name__}. Pass a function of (scores, targets), "
            "such as loss=nn.cross_entropy, or give the model a cost(X, y) method."
        )
    if loss is None and isinstance(data, Rows) and data.columns[1] is None:
        raise TypeError("y is missing. Pass the targets, or an iterable of (X, y) batches in place of X.")
    takes = inspect.signature(loss or own).parameters
    if not any(each.kind is each.VAR_KEYWORD for each in takes.values()):
        for name in options.keys() - takes.keys():
            raise TypeError(f"Unknown option {name!r}: the {'loss' if loss else 'cost'} does not take it.")
    is_sum = loss is None and "C" in takes
    if is_sum and lam:
        raise ValueError("This model's penalty is set by C, not lam. Pass C=1 / lam.")
    rows, m = data.totals() if lam or is_sum or isinstance(data, Rows) else (1, 1.0)
    lam, options = float(lam), dict(options)
    if loss is not None:
        return _penalised(_mean_loss(model, loss, options, m / rows), model, lam / m)
    if is_sum:
        scale = 1.0 if stands_for is None else stands_for.totals()[1] / m
        if "C" not in options and takes["C"].default is inspect.Parameter.empty:
            raise TypeError("This model's cost needs C. Pass it, as in C=1.0.")
        return _summed(own, scale * options.pop("C", takes["C"].default), rows, options)
    if "lam" in takes:
        return _averaged(own, lam / m, options, m / rows)
    return _penalised(_averaged(own, None, options, m / rows), model, lam / m)


def _weighing(weights: Array) -> dict[str, Array]:
    return {} if weights is None else {"sample_weight": weights}


def _by_weight(mean: Array, weights: Array, usual: float) -> Array:
    """A batch's weighted mean counts for more if its rows are heavier than the `usual` row."""
    return mean if weights is None else mean * astype(weights.mean() / usual, mean.dtype)


def _penalised(cost: Cost, model: Module, strength: float) -> Cost:
    if not strength:
        return cost
    return lambda X, y, weights: cost(X, y, weights) + strength / 2 * l2_penalty(model)


def _summed(own: Loss, C: float, rows: int, options: dict[str, Any]) -> Cost:
    """C times a sum over all rows, of which a batch has only its share."""
    return lambda X, y, weights: own(X, y, C=C * (rows / X.shape[0]), **_weighing(weights), **options)


def _averaged(own: Loss, strength: float | None, options: dict[str, Any], usual: float) -> Cost:
    def cost(X: Array, y: Array, weights: Array) -> Array:
        # `.cost` divides lam by the size of the batch, where that of all the data is meant.
        penalty = {} if strength is None else {"lam": strength * usual * X.shape[0]}
        return _by_weight(own(X, y, **penalty, **_weighing(weights), **options), weights, usual)

    return cost


def _mean_loss(model: Module, loss: Loss, options: dict[str, Any], usual: float) -> Cost:
    takes = inspect.signature(loss).parameters
    takes_weights = "sample_weight" in takes
    unreduced = {"reduction": "none"} if "reduction" in takes else {}

    def cost(X: Array, y: Array, weights: Array) -> Array:
        if weights is None or takes_weights:
            losses = as_array(loss(model(X), y, **_weighing(weights), **options))
            return _by_weight(losses.mean() if losses.ndim else losses, weights, usual)
        losses, rows = as_array(loss(model(X), y, **(options | unreduced))), X.shape[0]
        if losses.shape[:1] != (rows,):
            raise ValueError(
                f"sample_weight needs a loss for each row, but the loss has shape {losses.shape}. "
                "Leave out its final .mean() or .sum()."
            )
        return weighted_total(losses.reshape(rows, -1).mean(axis=1), weights)[0] / (rows * usual)

    return cost
