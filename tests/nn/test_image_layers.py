"""AvgPool2d and BatchNorm2d against their definitions."""

import numpy as np
import pytest

import autograd_lite as al
from autograd_lite import nn

X = np.random.default_rng(0).normal(size=(3, 2, 5, 6))


def test_average_pooling_is_the_mean_of_each_window():
    padded = np.pad(X, [(0, 0), (0, 0), (1, 1), (1, 1)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 2), (2, 3))[:, :, ::2, ::2]
    np.testing.assert_allclose(nn.AvgPool2d((3, 2), 2, 1)(X), windows.mean((4, 5)))


def test_batch_norm_standardises_each_channel():
    layer, axes = nn.BatchNorm2d(2), (0, 2, 3)
    expected = (X - X.mean(axes, keepdims=True)) / np.sqrt(X.var(axes, keepdims=True) + 1e-5)
    np.testing.assert_allclose(layer(X).data, expected)
    np.testing.assert_allclose(layer.running_var.data, 0.9 + 0.1 * X.var(axes, ddof=1))


def test_gradients_eager_and_compiled():
    model = nn.Sequential(nn.BatchNorm2d(2), np.tanh, nn.AvgPool2d(2))
    assert al.gradcheck(lambda x: model(x).sum(), X)
    slope = al.grad(lambda x: model(x).sum())
    with al.no_grad():
        np.testing.assert_allclose(al.jit(slope)(X), slope(X), atol=1e-12)


def test_pytorch_names_say_how_they_are_written_here():
    with pytest.raises(AttributeError, match="cross_entropy"):
        nn.CrossEntropyLoss()


@pytest.mark.parametrize("wrap", [lambda f: f, al.jit])
def test_padding_never_wins_a_tie(wrap):
    pool = nn.MaxPool2d(2, padding=1)
    slope = wrap(lambda x: al.vjp(pool, x)[1](np.ones((1, 2, 2))))
    np.testing.assert_array_equal(np.ravel(slope(np.full((1, 2, 2), -np.inf))), [1, 1, 1, 1])


@pytest.mark.parametrize("wrap", [lambda f: f, al.jit])
@pytest.mark.parametrize("window", [(2, 2, 1), (3, 1, 1), ((5, 4), (1, 3), 2), ((2, 3), 1, (0, 1))])
def test_max_pooling_of_infinities_and_nan_matches_pytorch(wrap, window):
    torch = pytest.importorskip("torch")
    rng, pool = np.random.default_rng(0), nn.MaxPool2d(*window)
    images = rng.choice([-np.inf, 0, np.inf, np.nan], (20, 2, 4, 5), p=[0.85, 0.07, 0.04, 0.04])
    x, twin = nn.Parameter(images), torch.tensor(images, requires_grad=True)
    expected = torch.nn.MaxPool2d(*window)(twin)
    seed = rng.integers(1, 100, expected.shape).astype(float)
    expected.backward(torch.tensor(seed))
    wrap(lambda: pool(x).backward(seed))()
    np.testing.assert_array_equal(pool(images), expected.detach().numpy())
    np.testing.assert_array_equal(x.grad, twin.grad.numpy())
