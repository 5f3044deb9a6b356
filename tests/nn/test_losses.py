import numpy as np
import pytest
from autograd_lite.nn.layers.basic import linear
from hypothesis import given, settings
from hypothesis import strategies as st

import autograd_lite as al
from autograd_lite import nn


def assert_two_derivatives(f, x, rng):
    """Along a random direction, against central differences."""
    direction, h = rng.normal(size=x.shape), 1e-6

    def slope(x):
        return np.sum(al.grad(f)(x) * direction)

    for function in (f, slope):
        numerical = (function(x + h * direction) - function(x - h * direction)) / (2 * h)
        assert np.sum(al.grad(function)(x) * direction) == pytest.approx(numerical, rel=1e-5, abs=1e-6)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.integers(1, 3), max_size=3), st.integers(2, 4), st.integers(0, 1000))
def test_gradients(batch, k, seed):
    rng = np.random.default_rng(seed)
    x, weight, bias = rng.normal(size=(*batch, k)), rng.normal(size=(3, k)), rng.normal(size=3)
    labels, soft = rng.integers(k, size=batch), al.softmax(rng.normal(size=x.shape))
    for f, at in [
        (lambda x: nn.cross_entropy(x, labels), x),
        (lambda x: nn.cross_entropy(x, soft), x),
        (lambda x: nn.logistic_loss(x, soft), x),
        (lambda y: nn.logistic_loss(x, y) ** 2, soft),
        (lambda x: nn.hinge_loss(x, soft > 0.3) ** 2, x),
        (lambda x: nn.mse_loss(x, soft), x),
        (lambda x: np.tanh(linear(x, weight, bias)).sum(), x),
        (lambda weight: np.tanh(linear(x, weight, None)).sum(), weight),
        (lambda bias: np.tanh(linear(x, weight, bias)).sum(), bias),
    ]:
        assert_two_derivatives(f, at, rng)


@pytest.mark.parametrize("labels", [[0, 1], [0.0, 1.0], [False, True], [[0], [1]], np.eye(3)[:2]])
def test_cross_entropy_takes_labels_in_any_form(labels):
    scores = np.array([[1000, 1000, -np.inf], [0, np.log(2), 0]], np.float32)
    losses = nn.cross_entropy(scores, labels, "none")
    assert losses.dtype == np.float32
    np.testing.assert_allclose(losses, np.log(2), rtol=1e-6)


@pytest.mark.parametrize(
    ("loss", "shape", "targets", "message"),
    [
        *[(nn.cross_entropy, (2, 3), [0, bad], "integers 0 to 2") for bad in (3, -1, 0.5, np.nan)],
        (nn.cross_entropy, (3,), 3, "integers 0 to 2"),
        (nn.cross_entropy, (2, 1), [0, 0], "logistic_loss"),
        (nn.logistic_loss, (2,), [-1, 1], "from 0 to 1"),
        (nn.hinge_loss, (3,), [-1, 0, 1], "two classes"),
        (nn.hinge_loss, (2,), np.uint8([255, 1]), "Got 255"),
        (nn.mse_loss, (2, 2), [1, 2], "not broadcast"),
        (nn.mse_loss, (0,), [], "empty"),
    ],
)
def test_bad_targets_raise(loss, shape, targets, message):
    with pytest.raises(ValueError, match=message):
        loss(al.Tensor(np.zeros(shape), requires_grad=True), targets)


def test_a_column_is_matched_with_a_row():
    y = np.arange(3.0)
    assert nn.mse_loss(y[:, None], y) == nn.mse_loss(y, y[:, None]) == 0
    assert nn.mse_loss(np.uint8([0]), np.uint8([200])) == 40000


@pytest.mark.parametrize("labels", [np.uint8([0, 1]), [False, True], [-1, 1]])
def test_hinge_labels(labels):
    assert nn.hinge_loss([0.5, 0.25], labels) == 1.125


@pytest.mark.parametrize(
    ("z", "y", "expected"),
    [
        (40.0, 0, (40, 1, np.exp(-40))),
        (40.0, 1, (np.exp(-40), -np.exp(-40), np.exp(-40))),
        (-40.0, 0, (np.exp(-40),) * 3),
        (0.0, 1, (np.log(2), -0.5, 0.25)),
        (np.inf, 1, (0, 0, 0)),
    ],
)
def test_logistic_loss_is_exact(z, y, expected):
    def f(z):
        return nn.logistic_loss(z, y)

    np.testing.assert_allclose([f(z), al.grad(f)(z), al.grad(al.grad(f))(z)], expected, rtol=1e-14)


def test_the_penalty_leaves_biases_out():
    model = nn.Module()
    model.w, model.b1, model.biases = nn.Parameter([1, 2]), nn.Parameter(3), [nn.Parameter([4])]
    model.layer = nn.Linear(2, 1, rng=0)
    assert nn.l2_penalty(model).item() == pytest.approx(5 + np.sum(model.layer.weight.data**2))
