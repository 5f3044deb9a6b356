"""Real networks and large graphs: what is folded, what is left out, and what must still stand out."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from autograd_lite.viz.describe import describe
from hypothesis import given, settings
from hypothesis import strategies as st

import autograd_lite as al
from autograd_lite import Tensor, Value, nn, viz
from tests.ops.op_cases import CASES
from tests.viz.test_draw import texts

X = np.random.default_rng(0).normal(size=(8, 4))


@pytest.mark.parametrize("activation", ["sigmoid", np.tanh])
@pytest.mark.parametrize("lam", [0, 0.1])
def test_a_deep_network_folds_into_one_run_with_true_gradients(activation, lam):
    model = nn.MLP([4] * 13, activation, rng=0)
    loss = model.cost(X, np.arange(8) % 4, lam)
    (run,) = [step for step in describe(loss, 50).steps if step.layers]
    assert len(run.layers) == 23
    shown = {name: g for layer in run.layers for name, g in layer.parameters.items()}
    loss.backward()
    assert list(shown)[:3] == ["W₁", "b₁", "W₂"]
    for gradient, parameter in zip(shown.values(), model.parameters(), strict=True):
        np.testing.assert_allclose(gradient, parameter.grad)
    assert texts(viz.draw(loss)).count("Linear") == 12


def test_depth_chooses_the_level():
    model = nn.Sequential(nn.MLP([4, 3, 4], rng=0), nn.MLP([4, 3, 1], rng=1))
    x = Tensor(X, requires_grad=True)
    loss = model(x).sum()
    loss.backward()
    for depth, kinds in enumerate([["Sequential"], ["MLP"] * 2, ["Linear", "ReLU", "Linear"] * 2, []]):
        steps = describe(loss, 50, depth).steps
        assert [layer.kind for step in steps for layer in step.layers] == kinds
        (first,) = [step for step in steps if step.name == "x"]
        np.testing.assert_allclose(first.received[0].outgoing, x.grad)
        assert "Sequential" in texts(viz.draw(loss, depth=depth))
    assert "MLP, gradient norms: its result" in viz.explain(loss, depth=1)
    with pytest.raises(ValueError, match="depth counts"):
        viz.draw(loss, depth=-1)


def test_a_skip_connection_adds_to_what_a_folded_layer_sends():
    x, layer = Tensor(X, requires_grad=True), nn.Linear(4, 4, rng=0)
    first = describe((x + layer(x)).sum(), 50, 0).steps[0]
    assert len(first.received) == 2
    np.testing.assert_allclose(sum(flow.outgoing for flow in first.received), first.gradient)


def buried(function):
    y = Value(0)
    for i in range(400):
        y = function(y - y.data) if i == 200 else y + 1
    return y


@np.errstate(all="ignore")
def test_the_first_nan_is_shown_from_the_middle_of_a_large_graph():
    y = buried(np.log)
    assert [step.sign for step in describe(y, 50).steps if step.breaks] == ["log"]
    assert "NaN or infinity starts here" in texts(viz.draw(y))


def test_so_is_the_first_infinite_gradient():
    y = buried(np.sqrt)
    assert [step.sign for step in describe(y, 50).steps if step.breaks_backward] == ["sqrt"]
    assert "its rule makes the first NaN or infinite gradient" in texts(viz.draw(y))


def test_a_nan_inside_a_folded_layer():
    model = nn.MLP([4] * 13, "tanh", rng=0)
    dict(model.named_parameters())["6.bias"].data[0] = np.nan
    (run,) = [step for step in describe(model(X).sum(), 50).steps if step.layers]
    assert [i for i, layer in enumerate(run.layers) if layer.breaks] == [6]


def test_many_operands_or_consumers():
    x = Tensor([1.0, 2.0], requires_grad=True)
    for parts in (
        [x * i for i in range(64)],
        [x] * 3000,
        [Tensor([1.0], requires_grad=True) for _ in range(64)],
    ):
        shown = texts(viz.draw(np.concatenate(parts).sum()))
        assert len(shown) < 150 and any("left out" in text for text in shown)


def test_a_second_derivative_has_no_bookkeeping():
    x = Value(5)
    slope = al.grad(lambda x: x**3)(x)
    text = viz.explain(slope)
    assert text.startswith("slope = 3 × x²\n") and "identity" not in text
    assert describe(slope, 50).steps[0].gradient == 30


def test_a_compiled_forward_pass_is_drawn_like_the_plain_one():
    def f(x):
        return np.tanh(x * x).sum()

    x, compiled = Tensor([1.0, 2.0], requires_grad=True), al.jit(f)
    assert {viz.explain(compiled(x)) for _ in range(3)} == {viz.explain(f(x))}


@pytest.mark.parametrize("name", CASES)
@settings(deadline=None, max_examples=2, derandomize=True)
@given(data=st.data())
def test_every_operation_can_be_shown(name, data):
    function, arrays, _ = data.draw(CASES[name])
    tensors = [Tensor(array, requires_grad=True) for array in arrays]
    result = function(*tensors)
    for step in describe(result, 50).steps[:-1]:
        if step.received and step.unseen is None:
            np.testing.assert_allclose(sum(flow.outgoing for flow in step.received), step.gradient)
    assert viz.explain(result) and viz.draw(result).source


def test_the_examples_render():
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "pictures.py"))
    shown = {picture.__name__: texts(picture()) for picture in example["PICTURES"]}
    assert len(shown) == 9
    assert {"0.5987", "∂L/∂z = a − y = −0.4013", "−0.4013 × 2 = −0.8026"} <= set(shown["logistic_regression"])


def test_a_live_notebook_shows_the_picture():
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    pytest.importorskip("ipykernel")
    cells = ["from autograd_lite import Value, viz\nx = Value(3)\ny = x * x\ny", "viz.draw(y)"]
    cells.append("viz.explain(y)")
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    nbclient.execute(notebook)
    assert "∂y/∂x = 2 × x" in notebook.cells[1].outputs[0].data["image/svg+xml"]
    assert r"\frac{\partial y}{\partial x}" in notebook.cells[2].outputs[0].data["text/latex"]
