"""`checkpoint` changes the memory that a gradient takes, and nothing else."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd_lite as al
from autograd_lite import nn

X = np.random.default_rng(0).normal(size=(4, 3))


def block(x, scale):
    values, vectors = np.linalg.eigh(x.T @ x)
    y = np.tanh(x @ vectors) ** 2 * scale
    y[0] += values
    return {"y": y, "size": np.sum(y**2), "shape": x.shape, "same": x}


@pytest.mark.parametrize("wrap", [lambda f: f, al.jit])
@pytest.mark.parametrize("derivative", [al.grad, al.hessian, lambda f: lambda x: al.jvp(f, (x,), (X,))[1]])
def test_derivatives_are_unchanged(derivative, wrap):
    def loss(keep):
        def f(x):
            out = keep(block)(x, scale=x[0, 0])
            return keep(lambda y: np.sum(np.sin(y) * x))(out["y"]) * out["size"] + out["same"].sum()

        return f

    assert_allclose(wrap(derivative(loss(al.checkpoint)))(X), derivative(loss(lambda f: f))(X), 1e-9, 1e-9)


def test_what_the_function_captured_stays_as_it_was():
    def gradients(keep):
        layers, dropout, x = [nn.Linear(3, 3, rng=i) for i in range(3)], nn.Dropout(rng=0), X
        for layer in layers:
            x = keep(lambda x: dropout(np.tanh(layer(x))))(x)  # noqa: B023
        layers[0].weight.data *= 2
        x.sum().backward()
        return [layer.weight.grad for layer in layers]

    assert_allclose(gradients(al.checkpoint), gradients(lambda f: f))


def test_it_saves_memory():
    def stretch(x):
        for _ in range(10):
            x = np.sin(x) * 1.1
        return x

    def gradient(keep):
        def f(x):
            for _ in range(10):
                x = keep(stretch)(x)
            return x.sum()

        return al.grad(f)

    peaks, x = [], np.ones(20_000)
    for keep in (al.checkpoint, lambda f: f):
        tracemalloc.start()
        gradient(keep)(x)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[0] < peaks[1] / 4
