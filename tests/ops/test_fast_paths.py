"""Shapes for which the eager engine takes a quicker route give what plain NumPy gives."""

import numpy as np
import pytest

import autograd_lite as al
from autograd_lite import nn


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    "m, k, n", [(200, 300, 2), (3, 300, 200), (20_000, 3, 1), (2, 30_000, 2), (0, 30_000, 2)]
)
def test_thin_products(m, k, n, order):
    rng = np.random.default_rng(0)
    a, b, g = (np.asarray(rng.normal(size=shape), order=order) for shape in [(m, k), (k, n), (m, n)])
    left, right = al.Tensor(a, requires_grad=True), al.Tensor(b, requires_grad=True)
    product = left @ right
    product.backward(g)
    for found, expected in [(product.data, a @ b), (left.grad, g @ b.T), (right.grad, a.T @ g)]:
        np.testing.assert_allclose(found, expected, atol=1e-10, strict=True)


def test_relu_of_a_large_array():
    x = np.resize(np.float32([-1, 2, np.nan, np.inf, -np.inf, 0]), (100, 60))
    np.testing.assert_array_equal(al.relu(x), np.maximum(x, 0), strict=True)


@pytest.mark.parametrize("classes", [2, 12, 13, 256, 257])
@pytest.mark.parametrize("dtype", [int, float])
def test_a_classifier_in_either_layout(classes, dtype):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, 5)), np.arange(300) % classes
    layer = nn.Linear(5, classes, rng=0)
    loss = nn.cross_entropy(layer(X), y.astype(dtype))
    loss.backward()
    p = np.exp(X @ layer.weight.data.T + layer.bias.data)
    p /= p.sum(axis=1, keepdims=True)
    error = (p - np.eye(classes)[y]) / len(X)
    assert loss.item() == pytest.approx(-np.log(p[np.arange(300), y]).mean())
    np.testing.assert_allclose(layer.weight.grad, error.T @ X, atol=1e-12)
    np.testing.assert_allclose(layer.bias.grad, error.sum(axis=0), atol=1e-12)
