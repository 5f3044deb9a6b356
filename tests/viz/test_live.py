"""The live page: its numbers are the engine's, and where they cannot be, it shows none."""

import math

import numpy as np
import pytest
from autograd_lite.viz.formula import evaluate
from autograd_lite.viz.numerals import number

import autograd_lite as al
from autograd_lite import Tensor, Value, nn, viz
from tests.viz.test_lessons import GIVEN, LESSON, lesson, small_network
from tests.viz.test_player import shown


def enter(page, name, value):
    page.get_by_role("textbox", name=name, exact=True).fill(str(value))


def everything(page):
    return " ".join(shown(page))


FORMULAS = [
    (LESSON, GIVEN),
    ("u = relu(x*y) + max(x, y)**3; J = softplus(u)*tanh(x/9) + abs(y)", {"x": 1, "y": 2}),
    ("J = sin(x)*cos(y) + atan(x/y) + sqrt(exp(x)) + hypot(x, y)**x + log10(y*y)", {"x": 1, "y": 2}),
]


@pytest.mark.parametrize(("formula", "given"), FORMULAS)
def test_a_changed_page_shows_the_engines_numbers(visit, formula, given):
    page = visit(viz.draw(evaluate(formula, given)))
    for values in np.random.default_rng(0).normal(size=(2, len(given))).tolist():
        for name, value in zip(given, values):
            enter(page, name, value)
        expected = viz.draw(evaluate(formula, dict(zip(given, values))))._derivation.steps
        named = [step for step in expected if step.is_named]
        assert {number(step.value) for step in named} <= set(shown(page))
        assert {number(step.gradient) for step in named} <= set(everything(page).split())


def test_nudge_step_and_reset(visit):
    page = visit(viz.draw(lesson()))
    page.click("#nudge")
    assert "by −0.0008506.  ∂L/∂w1 × 0.001 = −0.0008511" in page.text_content("#message")
    page.click("#reset")
    page.click("#descend")
    slope = 1 / (1 + math.exp(-0.3)) - 1
    moved = {"w1": 0.5 - 0.2 * slope, "w2": -1 - 0.1 * slope, "b": 0.3 - 0.1 * slope}
    assert f"0.5543552 → {evaluate(LESSON, GIVEN | moved).item():.7g}" in page.text_content("#message")


def test_a_small_network_learns_as_in_the_engine(visit):
    picture, _, model, (X, y) = small_network()
    page, optimizer = visit(picture), nn.SGD(model.parameters(), lr=0.1)
    for _ in range(3):
        page.click("#descend")
        optimizer.zero_grad()
        nn.cross_entropy(model(X), y).backward()
        optimizer.step()
    assert f"→ {nn.cross_entropy(model(X), y).item():.7g}" in page.text_content("#message")


def test_bad_input_gets_a_message_and_no_stale_number(visit):
    page = visit(viz.draw(lesson()))
    for text, message in [
        ("", "finite number"),
        ("2x", "finite number"),
        ("1e999", "finite"),
        ("900", "NaN"),
    ]:
        enter(page, "w1", text)
        assert message in page.text_content("#message") and page.is_disabled("#descend")
        assert "0.5544" not in everything(page) and "?" in shown(page)
    page.click("#reset")
    assert "0.5544" in shown(page)
    page.fill("#rate", "-1")
    page.click("#descend")
    assert "rate needs" in page.text_content("#message")


def test_a_constant_has_no_field_since_python_may_have_computed_with_it(visit):
    w, y = Value(2), Tensor(1.0)
    page = visit(viz.draw(y * w + (1 - y) * w**2))
    assert page.locator("#fields span").all_text_contents() == ["w"]


def test_a_python_branch(visit):
    def f(x):
        return x * x if 2 * x > 1 else -x

    x = Value(3, name="x")
    page = visit(viz.draw(viz.watch(f, x)))
    enter(page, "x", 4)
    assert "16" in shown(page) and page.is_hidden("#caveat")
    enter(page, "x", 0.25)
    assert "another branch" in page.text_content("#message") and "?" in shown(page)
    page = visit(viz.draw(f(x)))
    assert "viz.watch" in page.text_content("#message") and page.is_hidden("#controls")
    enter(page := visit(viz.draw(Value(3, name="x") ** 2)), "x", 4)
    assert page.is_visible("#caveat")


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x: (x * Tensor(np.ones(100))).sum(), "100 entries"),
        (al.primitive(math.sin, lambda g, out, x: g * math.cos(x)), "sin is Python code"),
        (lambda x: np.where(x > 0, x, -x), "condition"),
    ],
)
def test_a_page_that_cannot_be_live_says_why(visit, function, reason):
    page = visit(viz.draw(function(Value(2))))
    assert reason in page.text_content("#message") and page.is_hidden("#controls")


def test_a_click_opens_a_card_with_the_present_numbers(visit):
    page = visit(viz.draw(lesson()))
    enter(page, "w1", 3.5)
    page.get_by_role("button", name="Open the steps of z").click()
    assert {"t₁ = w1 × x1", "7"} <= set(shown(page))
    page.get_by_role("button", name="Fold the steps of z").press("Enter")
    assert "t₁" not in everything(page)


def test_a_zoomed_page_follows_the_steps_and_the_theme(visit):
    page = visit(viz.draw(lesson()))
    for key in "+++++" + "." * 17:
        page.keyboard.press("ArrowRight" if key == "." else key)
        if key == ".":
            box = page.evaluate("document.querySelector('.chief').getBoundingClientRect().toJSON()")
            assert box["left"] >= -1 and box["right"] <= 1281 and box["top"] >= -1
    page.emulate_media(color_scheme="dark")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(20, 20, 20)"
