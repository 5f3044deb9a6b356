"""A model as a function of its parameters, and the ways to fill those."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd_lite as al
from autograd_lite import nn

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(4, 5, 2)), RNG.normal(size=4)


class Reader(nn.Module):
    def __init__(self):
        self.rnn = nn.GRU(2, 4, rng=0)
        self.block = nn.TransformerEncoderLayer(4, 2, 3, dropout=0, rng=1)
        self.head = nn.Sequential(nn.Conv1d(5, 1, 4, rng=2), np.tanh)

    def forward(self, x):
        return self.head(self.block(self.rnn(x)[0]))[0, 0] + 0.01 * nn.l2_penalty(self)


@pytest.mark.parametrize("wrap", [lambda f: f, al.jit])
def test_gradients_of_each_example(wrap):
    model = Reader()
    before = model.state_dict()

    def loss(state, x, y):
        return (nn.functional_call(model, state, x) - y) ** 2

    each = wrap(al.vmap(al.grad(loss), (None, 0, 0)))
    found = each(before, X, Y)
    assert wrap is not al.jit or "eager" not in each.kernels()
    for i in range(len(X)):
        model.zero_grad()
        ((model(X[i]) - Y[i]) ** 2).backward()
        for name, parameter in model.named_parameters():
            assert_allclose(found[name][i], parameter.grad, 1e-8, 1e-12)
            assert (parameter.data == before[name]).all()


def test_a_hessian_and_an_ensemble():
    model, rows = nn.Linear(2, 1, bias=False), X[0]
    curvature = al.hessian(lambda w: np.sum(nn.functional_call(model, {"weight": w}, rows) ** 2))
    assert_allclose(curvature(np.ones((1, 2))).reshape(2, 2), 2 * rows.T @ rows)
    scores = al.vmap(lambda w: nn.functional_call(model, {"weight": w}, rows))(X[:, :1])
    assert_allclose(al.Tensor(scores).numpy(), rows @ X[:, :1].mT)


def test_meta_learning_reaches_the_parameters():
    model = nn.MLP([2, 3, 1], "tanh", rng=0)

    def loss(state, x):
        return np.mean(nn.functional_call(model, state, x) ** 2)

    def after_a_step():
        state = dict(model.named_parameters())
        slopes = al.grad(loss)(state, X[0])
        return loss({name: p - 0.5 * slopes[name] for name, p in state.items()}, X[1])

    assert al.gradcheck(model, after_a_step)


def test_tied_weights_and_buffers():
    model = nn.Sequential(nn.Linear(2, 2, bias=False), nn.Linear(2, 2, bias=False), nn.BatchNorm1d(2))
    model[1].weight = model[0].weight
    nn.functional_call(model, {"1.weight": 2 * np.eye(2)}, X[0])
    assert_allclose(model[2].running_mean.data, 0.4 * X[0].mean(0))
    assert_allclose(nn.functional_call(model, model.state_dict(), X[0]).numpy(), model(X[0]).numpy())
    for state, strict, message in [
        ({"0.weight": np.eye(2), "1.weight": -np.eye(2)}, False, "tied"),
        ({"weight": np.eye(2)}, False, "has no 'weight'"),
        ({"0.weight": np.eye(3)}, False, "shape"),
        ({"0.weight": np.eye(2)}, True, "missing"),
    ]:
        with pytest.raises(ValueError, match=message):
            nn.functional_call(model, state, X[0], strict=strict)


def test_a_parameter_in_a_closure_is_refused():
    layer = nn.Linear(2, 2)
    model = nn.Sequential(layer, lambda x: x @ layer.weight)
    with pytest.raises(TypeError, match="closure"):
        al.grad(lambda state: nn.functional_call(model, state, X[0]).sum())(model.state_dict())


@pytest.mark.parametrize(
    ("fill", "options", "variance"),
    [
        ("uniform_", {"a": -1}, 1 / 3),
        ("normal_", {"std": 2}, 4),
        ("trunc_normal_", {"a": -1, "b": 1}, 0.2911),
        ("xavier_uniform_", {"gain": 2}, 8 / 700),
        ("xavier_normal_", {}, 2 / 700),
        ("kaiming_uniform_", {"a": 1}, 1 / 200),
        ("kaiming_normal_", {"mode": "fan_out", "nonlinearity": "relu"}, 2 / 500),
        ("orthogonal_", {}, 1 / 200),
    ],
)
def test_each_filling_has_its_variance(fill, options, variance):
    weight = nn.Parameter(np.ones((100, 40, 5), "f4"))
    assert getattr(nn.init, fill)(weight, **options, rng=0) is weight
    assert weight.dtype == "f4" and weight.is_leaf
    assert_allclose(np.mean(weight.data**2), variance, 0.03)


def test_fillings_reach_every_layer_and_parts_of_one():
    model = nn.MLP([3, 5, 2]).apply(lambda x: isinstance(x, nn.Linear) and nn.init.orthogonal_(x.weight))
    assert_allclose(model[0].weight.data.T @ model[0].weight.data, np.eye(3), atol=1e-12)
    assert_allclose(model[2].weight.data @ model[2].weight.data.T, np.eye(2), atol=1e-12)
    nn.init.ones_(nn.init.zeros_(model[0].bias)[1:3])
    assert model[0].bias.data.tolist() == [0, 1, 1, 0, 0]
    assert nn.init.eye_(model[2].weight).data.tolist() == np.eye(2, 5).tolist()
    assert nn.gelu(1.0) == pytest.approx(0.8413447460685429)
