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
    np.testing.assert_allclose(al.jit(slope)(X), slope(X), atol=1e-12)


def test_pytorch_names_say_how_they_are_written_here():
    with pytest.raises(AttributeError, match="cross_entropy"):
        nn.CrossEntropyLoss()
