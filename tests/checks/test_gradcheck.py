"""gradcheck passes right gradients and no wrong ones, and changes nothing."""

import numpy as np
import pytest

import autograd_lite as al
from autograd_lite import nn

rng = np.random.default_rng(0)
X, y, w = rng.normal(size=(20, 3)), rng.integers(2, size=20), rng.normal(size=3)


def test_the_classic_slip():
    def cost(w, X, y):
        a = al.sigmoid(X @ w)
        return -np.mean(y * np.log(a) + (1 - y) * np.log(1 - a))

    def slip(w, X, y):
        a = al.sigmoid(X @ w)
        return X.T @ (a * (1 - a)) / len(y)

    assert al.gradcheck(cost, w, X, y, gradient=lambda w, X, y: X.T @ (al.sigmoid(X @ w) - y) / len(y))
    report = al.gradcheck(cost, w, X, y, gradient=slip)
    (i,) = report.worst.position
    assert not report and f"w[{i}]: gradient {slip(w, X, y)[i]:.8g}" in str(report)
    assert report.worst.numeric == pytest.approx(al.grad(cost)(w, X, y)[i])


SMOOTH = [
    (lambda x: 1e-30 * np.sin(x), 1.0),
    (lambda x: 1e30 * np.sin(x), 1.0),
    (lambda x: 1e8 + np.sin(x), 1.0),
    (lambda x: (1e8 + x) - 1e8, 0.3),
    (lambda x: 1 + 1e-9 * x, 1.0),
    (lambda x: np.sin(1e6 * x), 0.3),
    (np.sin, 1e7),
    (np.log, 1e-9),
    (lambda x: 1 / x, 1e-12),
    (np.exp, 200.0),
    (np.tanh, 9.0),
    (al.relu, 1e-7),
]


@pytest.mark.parametrize("function, x", SMOOTH)
def test_scale_hides_nothing(function, x):
    assert al.gradcheck(function, x)
    for factor in (0, 1.02, -1):
        assert not al.gradcheck(function, x, gradient=lambda x, k=factor: k * al.grad(function)(x))


def test_a_slope_lost_in_rounding_is_not_passed():
    assert al.gradcheck(lambda x: 1e20 + x, 1.0, gradient=lambda x: 2.0).worst.verdict == "unresolved"


@pytest.mark.parametrize("function", [np.cos, lambda x: x**2, lambda x: x**3, lambda x: al.relu(x - 1) + 5])
def test_a_slope_of_zero(function):
    assert al.gradcheck(function, 0.0)
    assert not al.gradcheck(function, 0.0, gradient=lambda x: 1e-4)


def test_kinks():
    report = al.gradcheck(al.relu, [-1, 0, 2, -1e-7])
    assert report and "kink" in str(report)
    assert al.gradcheck(np.max, [2.0, 2.0, 1.0])
    assert not al.gradcheck(al.relu, 0.0, gradient=lambda x: 3.0 if x == 0 else float(x > 0))
    assert not al.gradcheck(lambda x: abs(x) + x / 2, 0.0, gradient=np.sign)
    assert not al.gradcheck(lambda x: abs(x[0]) + x[1] ** 2, [0, 1], gradient=lambda x: [np.sign(x[0]), x[1]])


@pytest.mark.parametrize("size", [3, 40])
def test_a_large_output_hides_no_other(size):
    x = np.linspace(0.1, 1, size)
    wrong = al.primitive(np.sin, lambda g, out, x: g * np.sin(x))
    assert al.gradcheck(lambda x: (1e9 * x, np.sin(x)), x)
    assert not al.gradcheck(lambda x: (1e9 * x, wrong(x)), x)
    assert al.gradcheck(np.sin, x, gradient=lambda x: np.diag(np.cos(x)))


def test_nested_arguments_are_named():
    report = al.gradcheck(lambda p, k: (p["a"] * p["b"][1].detach()).sum() * k, {"a": w, "b": (1.0, 2.0)}, 3)
    assert report.worst.name == "p['b'][1]" and report.worst.analytic == 0


class Centre(nn.Module):
    def __init__(self):
        self.running_mean = al.Tensor(np.zeros(8))

    def forward(self, x):
        with al.no_grad():
            self.running_mean += x.mean(0)
        return x - x.mean(0)


def test_a_model_is_sampled_and_left_as_it_was():
    layers = nn.Linear(3, 8, dtype=np.float32, rng=0), Centre(), nn.ReLU()
    model = nn.Sequential(*layers, nn.Linear(8, 2, dtype=np.float32, rng=1))
    nn.cross_entropy(model(X), y).backward()
    before = [(p, p.data, p.data.copy(), p.grad) for p in model.parameters()]
    running, calls = layers[1].running_mean.numpy(), iter(range(9))
    report = al.gradcheck(model, lambda: nn.cross_entropy(model(X), y), samples=6)
    assert report and len(report.entries) < report.total
    with pytest.raises(StopIteration):
        al.gradcheck(model, lambda model: model(X).sum() + 0 * next(calls))
    assert all(p.data is data and (data == copy).all() and p.grad is grad for p, data, copy, grad in before)
    assert (layers[1].running_mean.numpy() == running).all()


def test_other_ways_to_name_a_model():
    model, a = nn.MLP([3, 4, 2], rng=0), al.Value(2)
    assert al.gradcheck(model.cost, X, y).total == al.gradcheck(lambda m: m.cost(X, y), model).total == 26
    assert al.gradcheck(model, X)
    assert al.gradcheck(lambda a: (a * a).tanh(), a) and (a.data, a.grad) == (2, 0)


def test_clear_errors():
    with pytest.raises(ValueError, match="two results"):
        al.gradcheck(lambda x: x * rng.random(), 1.0)
    with pytest.raises(ValueError, match="nothing to check"):
        al.gradcheck(lambda: 1.0)
    with pytest.raises(ValueError, match=r"shape \(3, 20\)"):
        al.gradcheck(np.sum, X, gradient=lambda X: np.ones((3, 20)))
