"""The .html page, played in a real browser."""

import numpy as np
import pytest

from autograd_lite import Tensor, Value, nn, viz


def example(mode="both"):
    a, b, c = Value(5.0, name="a"), Value(3.0, name="b"), Value(2.0, name="c")
    u = b * c
    v = a + u
    J = 3 * v
    return viz.draw(J, mode)


def shown(page):
    texts = "[...document.querySelectorAll('svg text')]"
    return page.evaluate(
        f"{texts}.filter(t => getComputedStyle(t).visibility == 'visible').map(t => t.textContent)"
    )


def steps(page):
    for _ in range(int(page.get_attribute("#scrubber", "max"))):
        page.keyboard.press("ArrowRight")
        yield page.text_content("#line")


def test_numbers_appear_as_they_are_computed(visit):
    page = visit(example())
    seen = {line: shown(page) for line in steps(page)}
    endings = [(line.split(" = ")[0], line.split(" = ")[-1]) for line in seen]
    assert endings[5:9] == [("J", "33"), ("∂J/∂J", "1"), ("∂J/∂v", "3"), ("∂J/∂a", "3")]
    assert ["33" in texts for texts in seen.values()] == [False] * 5 + [True] * 7
    assert "∂J/∂b = 3 × c = 6" in seen["∂J/∂b = 3 × c = 6"]
    assert "∂J/∂c = 3 × b = 9" not in seen["∂J/∂b = 3 × c = 6"]
    assert page.locator(".pending").count() == 0
    assert page.locator(".edge.current").count() == 1
    page.keyboard.press("Home")
    assert not {"33", "∂J/∂b = 3 × c = 6"} & set(shown(page))


def test_contributions_add_up(visit):
    x = Value(3.0, name="x")
    J = x * x
    page = visit(viz.draw(J))
    seen = [" ".join(shown(page)) for _ in steps(page)]
    assert "∂J/∂x = 3" not in seen[-4] and "∂J/∂x = 3 + …" in seen[-3] and "∂J/∂x = 3 + 3" in seen[-2]
    assert "∂J/∂x = 2 × x = 3 + 3 = 6" in seen[-1]


@pytest.mark.parametrize("mode", ["forward", "backward"])
def test_a_mode_plays_its_own_pass(visit, mode):
    page = visit(example(mode))
    assert ("33" in shown(page)) == (mode == "backward")
    assert [page.get_attribute("body", "data-phase") for _ in steps(page)] == [mode] * 6


def test_buttons_scrubber_and_play(visit):
    page = visit(example())
    page.clock.install()
    for button, position in [
        ("back", 0),
        ("last", 12),
        ("next", 12),
        ("back", 11),
        ("first", 0),
        ("next", 1),
    ]:
        page.press(f"#{button}", "Space")
        assert page.input_value("#scrubber") == str(position)
    page.fill("#scrubber", "5")
    page.press("#scrubber", "ArrowRight")
    assert page.text_content("#line").endswith("= 33")
    page.click("#play")
    page.click("#play")
    page.clock.run_for(60_000)
    assert page.input_value("#scrubber") == "7"
    page.click("#play")
    page.clock.run_for(60_000)
    assert (page.input_value("#scrubber"), page.text_content("#play")) == ("12", "Play")


def test_pan_and_zoom(visit):
    page = visit(example())
    box = page.locator("svg").bounding_box
    fitted = box()
    page.mouse.move(300, 200)
    page.mouse.down()
    page.mouse.move(350, 200)
    page.mouse.up()
    assert box()["x"] == pytest.approx(fitted["x"] + 50, abs=0.1)
    page.mouse.wheel(0, -100)
    page.wait_for_function(
        f"document.querySelector('svg').getBoundingClientRect().width > {fitted['width'] + 9}"
    )
    page.click("#fit")
    assert box() == fitted
    touch = page.context.new_cdp_session(page)
    for kind, x in [("touchStart", 400), ("touchMove", 500)]:
        points = [{"x": 300, "y": 200}, {"x": x, "y": 200}]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    assert box()["width"] == pytest.approx(2 * fitted["width"], rel=0.01)


def chain():
    x = y = Value(0.5, name="x")
    for _ in range(2000):
        y = y * 0.999 + x
    return viz.draw(y)


def network():
    model = nn.Sequential(*(layer for _ in range(12) for layer in (nn.Linear(8, 8), nn.Tanh())))
    rng = np.random.default_rng(0)
    for parameter in model.parameters():
        parameter.data[...] = rng.normal(0, 0.3, parameter.shape)
    loss = (model(Tensor(np.ones((5, 8)))) ** 2).mean()
    return viz.draw(loss)


@pytest.mark.parametrize("picture", [chain, network])
def test_a_large_graph_is_followed_on_a_phone(visit, picture):
    page = visit(picture(), 390, 760)
    for line in steps(page):
        box = page.evaluate("document.querySelector('.chief').getBoundingClientRect().toJSON()")
        assert box["left"] >= -1 and box["right"] <= 391 and box["top"] >= -1, line
    assert page.locator(".pending").count() == 0


def test_folded_layers_hide_their_gradients_until_the_backward_pass(visit):
    page = visit(network())
    assert "Tanh" in shown(page) and not any("W₁" in text for text in shown(page))
    page.keyboard.press("End")
    assert any("W₁" in text for text in shown(page))


@pytest.mark.parametrize("name", ["</script><!--", "\"'<b>&amp;|", r"$svg\N\nabla", "기울기"])
def test_names_stay_text(visit, name):
    page = visit(viz.draw(Value(2.0, name=name) * 3))
    assert next(steps(page)) == f"{name} = 2"
    assert name in shown(page) and name in page.title()
