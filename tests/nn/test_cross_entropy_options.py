from itertools import product

import numpy as np
import pytest

import autograd_lite as al
from autograd_lite import nn

either_way = pytest.mark.parametrize("wrap", [lambda f: f, al.jit], ids=["eager", "jit"])
SCORES = np.random.default_rng(0).normal(size=(2, 3, 4))
LABELS = np.array([[0, 3, 1], [1, 2, 3]])
WEIGHT = np.array([0.5, 2.0, 0.0, 1.0])


@either_way
@pytest.mark.parametrize(
    ("targets", "ignored"),
    [(LABELS, 1), (np.where(LABELS == 3, -100, LABELS), -100), (al.softmax(SCORES[::-1]), -100)],
)
def test_values_and_gradients_match_pytorch(wrap, targets, ignored):
    torch = pytest.importorskip("torch")
    for reduction, weight, smoothing in product(["mean", "sum", "none"], [None, WEIGHT], [0.0, 0.2]):
        options = {"reduction": reduction, "ignore_index": ignored, "label_smoothing": smoothing}

        def squared(scores, targets, weight=weight, options=options):
            return (nn.cross_entropy(scores, targets, weight=weight, **options) ** 2).sum()

        value, gradient = wrap(al.value_and_grad(squared))(SCORES, targets)
        scores, flat = torch.tensor(SCORES, requires_grad=True), torch.tensor(targets).flatten(0, 1)
        weight = None if weight is None else torch.tensor(weight)
        expected = (
            torch.nn.functional.cross_entropy(scores.flatten(0, 1), flat, weight, **options) ** 2
        ).sum()
        expected.backward()
        np.testing.assert_allclose(value, expected.item(), rtol=1e-13)
        np.testing.assert_allclose(gradient, scores.grad, atol=1e-12, rtol=0)


@either_way
def test_by_hand(wrap):
    scores = np.log(np.array([[0.5, 0.5], [0.25, 0.75], [0.9, 0.1]], np.float32))
    loss = wrap(lambda x, y: nn.cross_entropy(x, y, weight=[3, 1], label_smoothing=0.2))
    first = 0.9 * 3 * np.log(0.5) + 0.1 * np.log(0.5)
    second = 0.1 * 3 * np.log(0.25) + 0.9 * np.log(0.75)
    result = loss(scores, np.array([0, 1, -100]))
    assert result == pytest.approx(-(first + second) / 4) and result.dtype == np.float32
    with pytest.raises(ValueError, match="Got -1"):
        loss(scores, np.array([0, -100, -1]))


@either_way
def test_with_every_row_ignored_the_mean_is_nan_and_the_gradient_zero(wrap):
    with np.errstate(all="ignore"):
        value, gradient = wrap(al.value_and_grad(nn.cross_entropy))(SCORES, np.full((2, 3), -100))
    assert np.isnan(value) and not gradient.any()


def test_under_vmap_and_numerically():
    def loss(scores, labels):
        return nn.cross_entropy(scores, labels, weight=WEIGHT, ignore_index=3, label_smoothing=0.1)

    np.testing.assert_allclose(al.vmap(loss)(SCORES, LABELS), list(map(loss, SCORES, LABELS, strict=True)))
    assert al.gradcheck(lambda scores: loss(scores, LABELS), SCORES)


@pytest.mark.parametrize(
    ("targets", "options", "message"),
    [
        (LABELS, {"weight": [1, 2]}, "each of 4 classes"),
        (LABELS, {"weight": -WEIGHT}, "0 or more"),
        (LABELS, {"label_smoothing": 1.5}, "from 0 to 1"),
        (LABELS, {"ignore_index": None}, "must be an integer"),
        (LABELS, {"ignore_index": 0, "reduction": "all"}, "reduction must"),
        (al.softmax(SCORES), {"ignore_index": 0}, "are probabilities"),
    ],
)
def test_bad_options_are_named(targets, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        nn.cross_entropy(SCORES, targets, **options)
