"""Nine pictures of the chain rule: `python examples/pictures.py [folder] [svg|png|pdf|html]`."""

import sys
from pathlib import Path

import numpy as np

import autograd_lite as al
from autograd_lite import Tensor, Value, nn, viz


def chain_rule() -> viz.Picture:
    """J = 3(a + bc)."""
    a, b, c = Value(5), Value(3), Value(2)
    u = b * c
    v = a + u
    J = 3 * v
    return viz.draw(J)


def logistic_regression() -> viz.Picture:
    """The loss's a(1 - a) cancels the sigmoid's, which leaves dL/dz = a - y."""
    w, b = Value(0.5), Value(-0.6)
    x, y = Value(2), Value(1)
    z = w * x + b
    a = al.sigmoid(z)
    L = -(y * np.log(a) + (1 - y) * np.log(1 - a))
    return viz.draw(L)


def square() -> viz.Picture:
    """An input that is used twice."""
    x = Value(3)
    y = x * x
    return viz.draw(y)


def hinge() -> viz.Picture:
    """An example inside the margin, which therefore moves the weight."""
    w, x, y = Value(0.2), Tensor(3.0), Tensor(-1.0)
    score = w * x
    margin = y * score
    L = al.relu(1 - margin)
    return viz.draw(L)


def two_layers() -> viz.Picture:
    """A small network, with every layer open."""
    X, y = np.random.default_rng(0).normal(size=(4, 2)).round(1), np.array([0, 1, 1, 0])
    model = nn.MLP([2, 3, 2], "tanh", rng=0)
    scores = model(X)
    L = nn.cross_entropy(scores, y)
    return viz.draw(L)


def tensors() -> viz.Picture:
    """Arrays that are too large to show are summarised."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20, 3))
    W = Tensor(rng.normal(size=(3, 2)), requires_grad=True)
    b = Tensor([0.1, 0.2], requires_grad=True)
    h = al.relu(X @ W + b)
    L = (h**2).mean()
    return viz.draw(L)


def twelve_layers() -> viz.Picture:
    """Sigmoids make the gradient vanish."""
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(64, 16)), rng.integers(3, size=64)
    model = nn.MLP([16] * 12 + [3], "sigmoid", rng=0)
    scores = model(X)
    L = nn.cross_entropy(scores, y)
    return viz.draw(L)


def second_derivative() -> viz.Picture:
    """The slope of x³ has a graph too, and its gradient is the second derivative."""
    x = Value(5)
    slope = al.grad(lambda x: x**3)(x)
    return viz.draw(slope)


def nan() -> viz.Picture:
    """The logarithm of a negative number."""
    x = Value(2)
    u = x - 3
    with np.errstate(invalid="ignore"):
        v = np.log(u)
    y = v * x
    return viz.draw(y)


PICTURES = [
    chain_rule,
    logistic_regression,
    square,
    hinge,
    tensors,
    two_layers,
    twelve_layers,
    second_derivative,
    nan,
]

if __name__ == "__main__":
    folder = Path(sys.argv[1] if sys.argv[1:] else "pictures")
    ending = sys.argv[2] if sys.argv[2:] else "svg"
    folder.mkdir(parents=True, exist_ok=True)
    for picture in PICTURES:
        path = folder / f"{picture.__name__.replace('_', '-')}.{ending}"
        picture().save(path)
        print(path)
