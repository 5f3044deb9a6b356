"""The derivation: its numbers, formulas and names."""

import math
import weakref
from types import SimpleNamespace

import numpy as np
import pytest
from autograd_lite.viz.describe import describe
from hypothesis import given, settings
from hypothesis import strategies as st

import autograd_lite as al
from autograd_lite import Tensor, Value, nn, viz


def test_the_worked_example_needs_no_backward_and_changes_no_grad():
    a, b, c = Value(5), Value(3), Value(2)
    u = b * c
    v = a + u
    J = 3 * v
    a.grad = 7
    text = viz.explain(J)
    assert text.startswith("J = 3 × (a + b × c)\n")
    for line in ("v = a + u = 11", "∂J/∂c = ∂J/∂u × ∂u/∂c = 3 × b = 9", "∂u/∂b = c = 2;  3 × 2 = 6"):
        assert line in text
    assert (a.grad, b.grad, u.grad, J.grad) == (7, 0, 0, 0)


@pytest.mark.parametrize(
    ("function", "formula", "local"),
    [
        (lambda x: x**3, "x³", "3 × x² = 12"),
        (lambda x: 1 / x, "1 / x", "−y / x = −0.25"),
        (lambda x: 5 - x, "5 − x", "−1"),
        (lambda x: x * -3, "x × (−3)", "−3"),
        (lambda x: 3**x, "3^x", "1.099 × y = 9.888"),
        (np.log, "log(x)", "1 / x = 0.5"),
        (np.tanh, "tanh(x)", "1 − y² = 0.07065"),
        (al.sigmoid, "sigmoid(x)", "y × (1 − y) = 0.105"),
        (al.relu, "relu(x)", "[x > 0] = 1"),
        (lambda x: np.maximum(x, 3), "maximum(x, 3)", "0"),
        (lambda x: np.maximum(x, 2), "maximum(x, 2)", "1 / 2 = 0.5"),
    ],
)
def test_formulas_are_read_from_the_rules(function, formula, local):
    x = Value(2)
    y = function(x)
    text = viz.explain(y)
    assert text.startswith(f"y = {formula}\n")
    assert text.endswith(f"∂y/∂x = {local}")


def test_brackets_keep_the_meaning():
    a, b, c = Value(1), Value(2), Value(4)
    assert viz.explain((-a) ** 2 - (b - c) / (b * c)).startswith("output = (−a)² − (b − c) / (b × c)\n")


@pytest.mark.parametrize(
    ("rule", "local"),
    [
        (lambda g, out, x: g * np.cos(x), "cos(x) = 0.5403"),
        (lambda g, out, x: g * np.cos(x) if x > 0 else g, "cos(x) = 0.5403"),
        (lambda g, out, x: g * math.cos(x), "0.5403"),
    ],
)
def test_a_users_operation(rule, local):
    x = Value(1)
    y = al.Op("wave", np.sin, (rule,))(x)
    assert "y = wave(x) = 0.8415" in viz.explain(y)
    assert viz.explain(y).endswith(f"∂y/∂x = {local}")


FUNCTIONS = [
    lambda x: x * x + x,
    lambda x: np.tanh(x @ x.T),
    lambda x: al.log_softmax(x)[[0, 0], -1],
    lambda x: al.softmax(x, 0) * x.mean(axis=1, keepdims=True),
    lambda x: np.concatenate([x, al.relu(x)]).reshape(-1)[1:],
    lambda x: np.where(x > 0, x, np.exp(x)).max(axis=0),
    lambda x: al.logsumexp(x) * abs(x).sum(),
]


@settings(deadline=None, max_examples=40, derandomize=True)
@given(st.sampled_from(FUNCTIONS), st.integers(1, 5), st.integers(1, 5))
def test_gradients_match_central_differences_and_their_parts_add_up(function, rows, columns):
    data, direction = np.random.default_rng(0).normal(size=(2, rows, columns))
    output = function(Tensor(data, requires_grad=True))
    steps = describe(output, 100).steps
    slope = (function(data + 1e-6 * direction) - function(data - 1e-6 * direction)).sum() / 2e-6
    assert np.vdot(steps[0].gradient, direction) == pytest.approx(slope, abs=1e-6)
    for step in steps[:-1]:
        if step.gradient is not None:
            np.testing.assert_allclose(sum(flow.outgoing for flow in step.received), step.gradient)
            assert all(flow.formula or flow.result.sign == "max" for flow in step.received)
    assert viz.explain(output) and viz.draw(output).source


def test_arrays_show_entries_or_a_summary():
    X = np.ones((20, 3))
    W = Tensor(np.ones((3, 2)), requires_grad=True)
    z = X @ W
    text = viz.explain(z)
    assert "z = X @ W = <shape (20, 2), 3 to 3, mean 3>" in text
    assert "∂Σz/∂W = Xᵀ @ ∂Σz/∂z = [[20, 20], [20, 20], [20, 20]]" in text


def test_a_rule_too_long_to_read_is_named_instead():
    x = Tensor(np.eye(2), requires_grad=True)
    peaks = x.max(axis=0)
    assert "the rule of max, given ∂Σpeaks/∂peaks" in viz.draw(peaks).source


def test_a_rule_that_leaves_summing_to_the_walk_shows_the_sum():
    b = Tensor([1.0, 2.0], requires_grad=True)
    y = np.broadcast_to(b, (3, 2))
    shift = al.Op("shift", np.add, (None, lambda g, out, x, b: g))
    z = shift(np.ones((3, 2)), b)
    assert "∂Σz/∂b = Σ(∂Σz/∂z) = [3, 3]" in viz.explain(z)
    assert "∂Σy/∂b = Σ(∂Σy/∂y) = [3, 3]" in viz.explain(y)


def test_parameters_of_a_model_that_no_variable_holds_directly():
    models = {nn.MLP([2, 3, 1], rng=0)}
    text = viz.explain(next(iter(models))(np.ones((1, 2))))
    assert all(f"∂output/∂{name} = " in text for name in ("W₁", "b₁", "W₂", "b₂"))


def test_a_vanishing_gradient_keeps_its_norm():
    x = Tensor(np.ones(100), requires_grad=True)
    assert "norm 1e−199" in viz.explain((x * 1e-200).sum())


def test_values_are_those_of_the_forward_pass():
    x = Value(3)
    y = x * x
    x.data = 100
    assert "  x = 3\n" in viz.explain(y)


def test_a_branch_not_taken_sends_nothing():
    x = Value(-1)
    with np.errstate(invalid="ignore"):
        root = np.sqrt(x)
    text = viz.explain(np.where(x > 0, root, 0))
    assert "root = sqrt(x) = NaN   ← NaN or infinity starts here" in text
    assert "not all selected, sends 0" in text


def test_where_names_come_from():
    class Model:
        def named_parameters(self):
            return [("layers.0.weight", p)]

    p, x, w, neuron = Value(1), Value(2, name="given"), [Value(3)], SimpleNamespace(b=Value(4))
    model, dead = Model(), weakref.proxy(Model())  # noqa: F841
    assert viz.explain(p + x + w[0] + neuron.b).startswith(
        "output = layers.0.weight + given + w[0] + neuron.b"
    )


def test_equal_names_are_told_apart():
    assert viz.explain(Value(1, name="w") * Value(2, name="w")).startswith("output = w × w#2")


def test_a_leaf_alone():
    x = Value(4)
    assert "∂x/∂x = 1" in viz.explain(x)
