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


labels = np.digitize(np.arctan2(*X.T), [-1, 1])
MULTICLASS = [
    lambda: nn.LogisticRegression(2, 3),
    lambda: nn.SVM(2, 3),
    lambda: nn.MLP([2, 8, 3], "gelu", rng=0),
    lambda: nn.MLP([2, 8, 3], output="sigmoid", rng=0),
]


def descend(model, targets, steps, lr):
    optimizer = nn.Adam(model.parameters(), lr=lr)
    for _ in range(steps):
        optimizer.zero_grad()
        model.cost(X, targets).backward()
        optimizer.step()
    return model


@pytest.mark.parametrize("make", MULTICLASS)
def test_many_classes_are_learned_and_probabilities_agree(make):
    model = descend(make(), labels, 80, 0.1)
    assert np.mean(model.predict(X) == labels) > 0.9
    if hasattr(model, "predict_proba"):
        np.testing.assert_array_equal(model.predict_proba(X).argmax(axis=1), model.predict(X))
    with pytest.raises(ValueError, match="integers 0 to 2"):
        model.cost(X, labels + 1)


@pytest.mark.parametrize(
    "make",
    [
        *MULTICLASS,
        lambda: nn.SVM(2),
        lambda: nn.LogisticRegression(2),
        lambda: nn.MLP([2, 1], output="linear"),
    ],
)
def test_integer_weights_repeat_rows(make):
    model, weights = descend(make(), y, 2, 0.1), np.arange(60, dtype=np.uint8) % 4
    repeated = model.cost(X.repeat(weights, axis=0), y.repeat(weights), 2.0).item()
    assert model.cost(X, y, 2.0, sample_weight=weights).item() == pytest.approx(repeated)
    assert al.gradcheck(model, lambda: model.cost(X, y, 2.0, weights), samples=4)
    for bad in (-np.ones(60), np.full(60, np.nan), [1.0]):
        with pytest.raises(ValueError, match="weight"):
            model.cost(X, y, sample_weight=bad)


def test_outputs_have_their_own_costs():
    sigmoids, line = (nn.MLP([2, 3], output=output, rng=0) for output in ("sigmoid", "linear"))
    z, rows = line(X).data, np.eye(3)[labels]
    for targets in (labels, rows):
        assert sigmoids.cost(X, targets).item() == pytest.approx((np.logaddexp(0, z) - rows * z).sum() / 60)
    assert line.cost(X, rows).item() == pytest.approx(((z - rows) ** 2).sum() / 120)
    assert nn.hinge_loss(z, labels) == pytest.approx(np.maximum(0, 1 - (2 * rows - 1) * z).sum() / 60)
    np.testing.assert_array_equal(nn.LogisticRegression(2).predict_proba(X), np.full((60, 2), 0.5))


def test_twelve_relu_layers_train_by_plain_descent():
    model = nn.MLP([2, *[32] * 12, 3], rng=0)
    optimizer = nn.SGD(model.parameters(), lr=0.05)
    for _ in range(100):
        optimizer.zero_grad()
        model.cost(X, labels).backward()
        optimizer.step()
    assert np.mean(model.predict(X) == labels) > 0.9
