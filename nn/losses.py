"""Losses. Each takes raw scores and targets, and gives the "mean", the "sum" or (with "none") every loss."""

import re
from numbers import Integral
from typing import Any, Literal

import numpy as np

from autograd_lite import Op, as_array, log_softmax, relu, require
from autograd_lite.extend import OPS, Array, Operand, as_floats, astype, finite_peak, squared_size

from .modules.module import Module

sigmoid_op, softmax_op, softplus_op, keep, mean, total = map(
    OPS.__getitem__, ("sigmoid", "softmax", "softplus", "keep", "mean", "sum")
)

type Reduction = Literal["mean", "sum", "none"]


def _reduce(losses: Array, reduction: Reduction) -> Array:
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f'reduction must be "mean", "sum" or "none", but got {reduction!r}.')
    if reduction == "mean" and not losses.size:
        raise ValueError("The batch is empty, so it has no mean loss. Pass at least one example.")
    if reduction == "none":
        return losses
    return (mean if reduction == "mean" else total)(losses, tuple(range(losses.ndim)), False)


def _in_shape(targets: Array, shape: tuple[int, ...]) -> Array:
    """A column may stand for a row and the reverse. Broadcasting them would pair every two examples."""
    if targets.shape == shape:
        return targets
    if targets.shape == (*shape, 1) or (*targets.shape, 1) == shape:
        return targets.reshape(shape)
    raise ValueError(
        f"These scores need targets of shape {shape}, but got {targets.shape}. Targets are not broadcast: "
        "pass (scores, targets) in that order, with one row of each per example."
    )


def _paired(scores: Any, targets: Any) -> tuple[Array, Array]:
    """Scores as floats, and one target for each in the same dtype."""
    scores = as_floats(scores)
    targets = _in_shape(as_array(targets), scores.shape)
    return scores, targets if targets.dtype == scores.dtype else astype(targets, scores.dtype)


def _check_targets(targets: Array, valid: Array, rule: str) -> None:
    require(valid, lambda targets, valid: ValueError(f"Got {targets[~valid][0]}, but {rule}"), targets, valid)


def _labels(targets: Array, scores: Array) -> Array:
    """`targets`, checked to hold one class for each row of scores."""
    return _counted_labels(targets, scores, None)[0]


def _counted_labels(targets: Array, scores: Array, ignored: int | None) -> tuple[Array, Array]:
    """The checked labels, and which of them are not `ignored`: None if all are known to count."""
    labels, classes = _in_shape(targets, scores.shape[:-1]), scores.shape[-1]
    valid = (labels >= 0) & (labels < classes)
    if labels.dtype.kind == "f":
        valid = valid & (labels == np.floor(labels))
    counted = None
    if ignored is not None:
        # Under `jit` or `vmap` the labels cannot be looked at, so there the mask is always made.
        if not 0 <= ignored < classes and not isinstance(labels, Operand) and valid.all():
            return labels, None
        counted = labels != ignored
        valid = valid | ~counted
        if labels.dtype.kind == "f":  # a negative float has no place among unsigned integers
            labels = np.where(counted, labels, 0)
    _check_targets(
        labels,
        valid,
        f"the labels of {classes} classes are the integers 0 to {classes - 1}. "
        "Renumber them with np.unique(y, return_inverse=True).",
    )
    return labels, counted


def one_against_rest(scores: Array, targets: Any) -> Array:
    """A target for every score: labels become rows of 0 and 1, and such rows stay as they are."""
    targets = as_array(targets)
    if scores.shape[-1] == 1 or targets.shape == scores.shape:
        return targets
    return _one_hot(_labels(targets, scores), scores)


def _one_hot(labels: Array, scores: Array) -> Array:
    classes = scores.shape[-1]
    if type(scores) is type(labels) is np.ndarray:  # quickest in narrow integers and the scores' own layout
        narrow, hot = np.min_scalar_type(classes), np.empty_like(scores, bool)
        return np.equal(labels.astype(narrow)[..., None], np.arange(classes, dtype=narrow), out=hot)
    return labels[..., None] == np.arange(classes)


def _cross_entropy(scores: Array, labels: Array) -> Array:
    classes = (scores.ndim - 1,)
    shifted = scores - finite_peak(scores, classes)
    chosen = total(keep(shifted, _one_hot(labels, scores)), classes, False)
    return np.log(total(np.exp(shifted), classes, True))[..., 0] - chosen


def _cross_entropy_rule(g: Array, out: Array, scores: Array, labels: Array) -> Array:
    return g[..., None] * (softmax_op(scores, (scores.ndim - 1,)) - _one_hot(labels, scores))


cross_entropy_op = Op("cross_entropy", _cross_entropy, (_cross_entropy_rule, None), composite=True)


def _weigh(x: Array, weights: Array) -> Array:
    """Their product, in which a weight of 0 cancels even an infinity."""
    return np.where(weights != 0, x, 0) * weights


# With `keep`, a compiled step would carry its mask back through every layer, which doubles the work.
weigh_op: Op = Op(
    "weigh",
    _weigh,
    (lambda g, out, x, weights: weigh_op(g, weights), lambda g, out, x, weights: g * x),
    family="elementwise",
    composite=True,
)


def cross_entropy(
    scores: Any,
    targets: Any,
    reduction: Reduction = "mean",
    *,
    weight: Any = None,
    ignore_index: int = -100,
    label_smoothing: float = 0.0,
) -> Array:
    """-log softmax(scores)[label], with the k classes along the last axis of `scores`.

    `targets` holds labels from 0 to k - 1, or probabilities (such as one-hot rows) in the shape of `scores`.
    weight: a factor for each class. The mean over labels divides by the sum of their weights.
    ignore_index: a label, such as that of padding, whose rows have no loss and do not count in the mean.
    label_smoothing: the share of each target that is spread evenly over all classes.
    """
    scores, targets = as_floats(scores), as_array(targets)
    if not scores.ndim or scores.shape[-1] < 2:
        raise ValueError(
            f"cross_entropy needs a score for each of two or more classes, but got shape {scores.shape}. "
            "For one score per example, use logistic_loss."
        )
    if not 0 <= label_smoothing <= 1:
        raise ValueError(f"label_smoothing is a share from 0 to 1, as in 0.1, but got {label_smoothing}.")
    if type(ignore_index) is not int and not isinstance(ignore_index, (Integral, Operand)):
        raise TypeError(f"ignore_index is one label, so it must be an integer, but got {ignore_index!r}.")
    if weight is not None:
        weight = _class_weights(weight, scores)
    if targets.shape == scores.shape:
        if ignore_index >= 0:
            raise ValueError("ignore_index names a label, but these targets are probabilities. Pass labels.")
        return _reduce(_against_probabilities(scores, targets, weight, label_smoothing), reduction)
    labels, counted = _counted_labels(targets, scores, ignore_index)
    shares = counted = None if counted is None else astype(counted, scores.dtype)
    if weight is not None:
        label_weights = np.where(_one_hot(labels, scores), weight, 0).sum(axis=-1)
        shares = label_weights if counted is None else label_weights * counted
    # Found before the losses, so that a compiled step can give them and their gradients in one pass.
    usual_share = _reduce(shares, "mean") if shares is not None and reduction == "mean" else None
    losses = cross_entropy_op(scores, labels)
    if weight is not None:
        losses = weigh_op(losses, label_weights)
    if label_smoothing:
        logs = log_softmax(scores)
        spread = -(logs if weight is None else weigh_op(logs, weight)).mean(axis=-1)
        losses = (1 - label_smoothing) * losses + label_smoothing * spread
    result = _reduce(losses if counted is None else weigh_op(losses, counted), reduction)
    return result if usual_share is None else result / usual_share


def _against_probabilities(scores: Array, targets: Array, weight: Array, smoothing: float) -> Array:
    scores, targets = _paired(scores, targets)
    _check_targets(
        targets,
        (targets >= 0) & (targets <= 1),
        "targets in the shape of the scores are probabilities. For one score each, use logistic_loss.",
    )
    if smoothing:
        targets = (1 - smoothing) * targets + smoothing / scores.shape[-1]
    if weight is not None:
        targets = weight * targets
    logs = log_softmax(scores)
    return -(targets * keep(logs, (targets != 0) | (logs != -np.inf))).sum(axis=-1)


def _class_weights(weight: Any, scores: Array) -> Array:
    weight = as_array(weight)
    if weight.shape != scores.shape[-1:]:
        raise ValueError(
            f"weight needs one number for each of {scores.shape[-1]} classes, but has shape {weight.shape}. "
            "To weigh rows, pass sample_weight to fit."
        )
    _check_targets(weight, (weight >= 0) & (weight < np.inf), "class weights are finite and 0 or more.")
    return astype(weight, scores.dtype)


# log(1 + e^z) - y z is a straight line on each side of 0, plus softplus(-|z|). Keeping the two apart
# means that nothing large cancels.


def _flip(x: Array, z: Array) -> Array:
    return np.where(z > 0, -x, x)  # `_flip(z, z)` is -|z|, but keeps a slope at 0, and so the curvature


def _logistic(z: Array, y: Array) -> Array:
    slope = (z > 0) - y
    return slope * keep(z, slope != 0) + softplus_op(_flip(z, z))


logistic_op = Op(
    "logistic_loss",
    _logistic,
    (lambda g, out, z, y: g * ((z > 0) - y + _flip(sigmoid_op(_flip(z, z)), z)), lambda g, out, z, y: -g * z),
    family="elementwise",
    composite=True,
)


def logistic_loss(scores: Any, targets: Any, reduction: Reduction = "mean") -> Array:
    """log(1 + exp(z)) - y z: the binary cross-entropy of sigmoid(z), for labels or probabilities y."""
    scores, targets = _paired(scores, targets)
    _check_targets(
        targets,
        (targets >= 0) & (targets <= 1),
        "logistic_loss takes targets from 0 to 1. Pass `y == positive_label`, or use cross_entropy.",
    )
    return _reduce(logistic_op(scores, targets), reduction)


def hinge_loss(scores: Any, targets: Any, reduction: Reduction = "mean") -> Array:
    """max(0, 1 - s * score), where s is +1 for the label 1, and -1 for the label 0 or -1.

    Scores of shape (m, k) with m labels from 0 to k - 1 set each class against the rest: a row's loss
    is the sum of its k hinges.
    """
    scores, targets = as_floats(scores), as_array(targets)
    if scores.ndim > 1 and scores.shape[-1] > 1 and targets.size != scores.size:
        return _reduce(hinge_loss(scores, one_against_rest(scores, targets), "none").sum(axis=-1), reduction)
    scores, targets = _paired(scores, targets)
    positive = targets == 1
    _check_targets(
        targets,
        positive | (targets == -1) | ((targets == 0) & ~np.any(targets == -1)),
        "hinge_loss takes two classes, labelled 0 and 1 or -1 and +1. Pass `y == positive_label`.",
    )
    return _reduce(relu(1 - (2 * astype(positive, scores.dtype) - 1) * scores), reduction)


def mse_loss(scores: Any, targets: Any, reduction: Reduction = "mean") -> Array:
    """(score - target) ** 2."""
    scores, targets = _paired(scores, targets)
    return _reduce((scores - targets) ** 2, reduction)


def weighted_total(losses: Array, sample_weight: Any = None) -> tuple[Array, Array]:
    """The sum of the rows' losses and the number of rows, where a row counts as often as its weight says."""
    if sample_weight is None:
        return _reduce(losses, "sum"), losses.size
    weights = as_array(sample_weight)
    if weights.shape not in (losses.shape, (*losses.shape, 1)):
        raise ValueError(f"sample_weight needs one number a row, shape {losses.shape}, not {weights.shape}.")
    weights = astype(weights.reshape(losses.shape), losses.dtype)
    _check_targets(weights, (weights >= 0) & (weights < np.inf), "sample weights are finite and 0 or more.")
    return (weights * keep(losses, (weights != 0) | np.isfinite(losses))).sum(), weights.sum()


_BIAS = re.compile(r"(^|\.)(b|(\w+_)?bias(es)?|intercept)[\d_.]*$")


def l2_penalty(model: Module) -> Array:
    """The sum of the model's squared weights.

    Biases are left out: parameters called `bias`, `biases`, `b` or `intercept`, with or without a number.
    So are the gains of normalisation layers, and whatever else a module with `penalised = False` holds.
    """
    free = {id(p) for module in model.modules() if not module.penalised for p in module.parameters()}
    squares = [
        squared_size(p).sum()
        for path, p in model.named_parameters()
        if not (id(p) in free or _BIAS.search(path))
    ]
    return sum(squares[1:], squares[0]) if squares else 0.0
