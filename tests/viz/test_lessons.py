"""What a teacher projects: closed forms, the user's own lines, textbook names and LaTeX."""

import re
import subprocess
import sys

import numpy as np
import pytest
from autograd_lite.viz import algebra
from autograd_lite.viz.formula import evaluate

import autograd_lite as al
from autograd_lite import Value, nn, viz
from tests.viz.test_cli import run
from tests.viz.test_draw import texts

LESSON = "z = w1*x1 + w2*x2 + b; a = sigmoid(z); L = -(y*log(a) + (1-y)*log(1-a))"
GIVEN = {"w1": 0.5, "w2": -1, "x1": 2, "x2": 1, "b": 0.3, "y": 1}


def lesson():
    return evaluate(LESSON, GIVEN)


def small_network():
    X, y = np.random.default_rng(0).normal(size=(4, 2)).round(1), np.array([0, 1, 1, 0])
    model = nn.MLP([2, 3, 2], "tanh", rng=0)
    L = nn.cross_entropy(model(X), y)
    return viz.draw(L), viz.explain(L), model, (X, y)


def test_the_lesson_says_its_result_in_the_users_own_lines():
    text, shown = viz.explain(lesson()), " ".join(texts(viz.draw(lesson())))
    assert "= a − y = −0.4256" in text and "= x1 × (a − y) = −0.8511" in text
    assert "∂L/∂z = a − y" in shown and "∂L/∂w1 = x1 × (a − y)" in shown
    assert not re.search("t[₁-₉]|∂L/∂L ×", text + shown)
    assert "t₁ = w1 × x1" in viz.explain(lesson(), every_step=True)
    assert "t₁ = x × x" in run("y = x*x + 1", "x=1", "--every-step")[1]


def test_the_lesson_and_a_small_network_are_legible_on_a_slide():
    for picture in viz.draw(lesson()), small_network()[0]:
        width, height = map(int, re.search(r'width="(\d+)pt" height="(\d+)pt"', picture.svg).groups())
        smallest = min(map(float, re.findall(r'font-size="([\d.]+)"', picture.svg)))
        assert smallest * min(1280 / width, 720 / height) >= 13


def test_a_network_has_a_textbooks_names_and_formulas():
    text = small_network()[1]
    for line in "Z₁ = X @ W₁ᵀ + b₁", "A₁ = tanh(Z₁)", "(softmax(Z₂) − onehot(y)) / 4", "(∂L/∂Z₁)ᵀ @ X":
        assert line in text


def test_gradients_that_cancel_are_zero_and_small_ones_are_not():
    text = viz.explain(evaluate("u = 2*x; y = 0.1*u + 0.2*u - 0.3*u", {"x": 1}), every_step=True)
    backward = text.partition("Backward")[2]
    assert "e−1" not in backward and "∂y/∂x = ∂y/∂u × ∂u/∂x = 0\n" in backward
    assert "1e−20" in viz.explain(evaluate("y = 1e-20*x", {"x": 1}))


def test_a_form_that_disagrees_with_the_number_is_not_shown():
    x = Value(1)
    two_faced = al.Op("f", np.sin, (lambda g, out, x: g * x if isinstance(x, float) else g * x * 7,))
    u = two_faced(x)
    y = u * u
    assert "14" not in viz.explain(y)


@pytest.mark.parametrize("formula", ["(x+y+1)**100000", "(((x+y+2)**9+x)**9+y)**9", "2**(x*1e5)*y"])
def test_what_is_too_large_to_simplify_still_has_its_numbers(formula):
    assert "∂J/∂x = " in viz.explain(evaluate(f"J = {formula}", {"x": -0.5, "y": -0.5}))


def test_simplifying_stops_at_the_time_limit(monkeypatch):
    monkeypatch.setattr(algebra, "TIME_LIMIT", -1)
    assert "∂L/∂z = ∂L/∂a × ∂a/∂z = −0.4256" in viz.explain(lesson())


def test_sympy_is_loaded_on_first_use():
    code = "import sys; from autograd_lite.viz import draw; assert 'sympy' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_latex():
    text = viz.explain(lesson())
    assert r"\frac{\partial L}{\partial a} &= \frac{a - y}{a \times{} \left(1 - a\right)}" in text.latex
    assert text._repr_latex_() == f"$${text.latex}$$"
    assert run("y = x**2", "x=3", "--latex")[1].startswith(r"\begin{aligned}")


@pytest.mark.parametrize("name", [r"\input{x}", "$$ % #&", "}^^5cinput", "a)b", "__import__('os')"])
def test_names_stay_text_in_latex(name):
    latex = viz.explain(Value(2, name=name) ** 3).latex
    bare = re.sub(r"\\[\\{}$%#_&]", "", latex)
    assert not re.search(r"\\input|[$%#]|\^\^", bare) and bare.count("{") == bare.count("}")
    assert latex.count(r"\left") == latex.count(r"\right")
