import numpy as np
import pytest

import autograd_lite as al
from autograd_lite import nn

X = np.random.default_rng(0).normal(size=(60, 2))
y = (X @ [1, -2] > 0.5).astype(np.uint8)


def train(model, wrap):
    optimizer = nn.Adam(model.parameters(), lr=0.1)

    @wrap
    def step(X, y):
        optimizer.zero_grad()
        cost = model.cost(X, y, 0.5)
        cost.backward()
        optimizer.step()
        return cost

    return [step(X, y).item() for _ in range(60)]


@pytest.mark.parametrize(
    "make",
    [
        lambda: nn.LogisticRegression(2),
        lambda: nn.SVM(2),
        lambda: nn.MLP([2, 8, 2], rng=0),
        lambda: nn.MLP([2, 8, 1], np.tanh, rng=0),
    ],
)
def test_models_learn_alike_compiled_and_eager(make):
    model = make()
    np.testing.assert_allclose(train(model, al.jit), train(make(), lambda step: step), rtol=1e-8)
    assert np.mean(model.predict(X) == y) >= 0.95
    assert model.predict(X[0]) == model.predict(X)[0]


def test_costs_follow_the_textbook():
    logistic, svm = nn.LogisticRegression(2), nn.SVM(2)
    for model in (logistic, svm):
        model.weight.data, model.bias.data = [[1.0, 2.0]], [3.0]
    z = X @ [1, 2] + 3
    assert logistic.cost(X, y, lam=4).item() == pytest.approx(np.mean(np.logaddexp(0, z) - y * z) + 20 / 120)
    assert svm.cost(X, y, C=4).item() == pytest.approx(2.5 + 4 * np.maximum(0, 1 - (2.0 * y - 1) * z).sum())
