"""A gradient that passes into or out of a transform is kept, or there is an error."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd_lite as al
from autograd_lite import nn

DERIVATIVES = {
    "grad": lambda f: al.grad(f)(1.0),
    "value_and_grad": lambda f: al.value_and_grad(f)(1.0)[1],
    "value": lambda f: al.value_and_grad(f)(1.0)[0],
    "jacobian": lambda f: al.jacobian(f)(1.0),
    "hessian": lambda f: al.hessian(lambda x: f(x) * x / 2)(1.0),
    "hvp": lambda f: al.hvp(lambda x: f(x) * x / 2)(1.0, 1.0),
    "jvp": lambda f: al.jvp(f, (1.0,), (1.0,))[1],
    "vjp": lambda f: al.vjp(f, 1.0)[1](1.0)[0],
    "aux": lambda f: al.grad(lambda x: (x, f(x)), has_aux=True)(1.0)[1],
}


@pytest.mark.parametrize("wrap", [lambda f: f, al.jit])
@pytest.mark.parametrize("name", DERIVATIVES)
def test_a_derivative_inside_a_loss(name, wrap):
    w = nn.Parameter(3.0)

    @wrap
    def step():
        w.grad = None
        (w + DERIVATIVES[name](lambda x: w * x) ** 2).backward()

    for _ in range(3):
        step()
        assert w.grad == 7
    with al.no_grad():
        assert type(DERIVATIVES[name](lambda x: w * x)) is np.float64


@pytest.mark.parametrize(
    "put",
    [
        lambda model, q: model.load_state_dict({"weight": q}),
        lambda model, q: setattr(model.weight, "data", q),
        lambda model, q: model.weight.data.__setitem__(..., q),
        al.no_grad()(lambda model, q: model.load_state_dict({"weight": q})),
        al.no_grad()(lambda model, q: model.weight.__setitem__(..., q)),
        lambda model, q: setattr(model, "weight", nn.Parameter(q)),
    ],
)
def test_weights_cannot_go_in_by_assignment(put):
    model = nn.Linear(2, 1, bias=False, rng=0)
    before = model.weight.numpy()

    def loss(q):
        put(model, q)
        return model(np.ones(2)).sum()

    with pytest.raises(TypeError, match="drop"):
        al.grad(loss)(np.ones((1, 2)))
    assert_allclose(model.weight.numpy(), before)


def test_parameters_that_are_passed_but_read_elsewhere():
    model = nn.Linear(2, 1, rng=0)
    with pytest.raises(TypeError, match="reads a parameter directly"):
        al.grad(lambda _: model(np.ones(2)).sum())(model.parameters())
    w, tied = model.bias, model.weight.T
    with pytest.raises(TypeError, match="reads a parameter directly"):
        al.grad(lambda _: tied.sum())(model.weight)
    assert_allclose(al.grad(lambda a, b: (a * b).sum())(w, w).numpy(), w.numpy())
    assert_allclose(al.grad(lambda a: (a * w).sum())(w.copy()).numpy(), w.numpy())


@pytest.mark.parametrize(
    "refused", [math.exp, lambda x: np.asarray(x, float), np.unique, lambda x: x.tolist()]
)
@pytest.mark.parametrize("transform", [al.grad, al.jacobian, lambda f: lambda x: al.gradcheck(f, x)])
def test_a_refusal_cannot_be_swallowed(refused, transform):
    def f(x):
        try:
            return refused(x)
        except Exception:
            return 0.0

    with pytest.raises(TypeError, match="drop|not supported"):
        transform(f)(1.0)


def test_what_an_earlier_call_left_behind_is_no_outer_graph():
    scratch = al.Tensor(np.zeros(2))

    def f(x):
        scratch[0] = x * 2
        return scratch.sum()

    assert [type(al.grad(f)(1.0)) for _ in range(2)] == [np.float64] * 2
