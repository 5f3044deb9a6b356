"""The report, opened in a real browser."""

import base64
import re
import shutil

import numpy as np
import pytest
from autograd_lite.nn.diagnostics import report, split
from autograd_lite.nn.estimators import LogisticClassifier
from sklearn.datasets import make_moons
from sklearn.pipeline import make_pipeline


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    api = pytest.importorskip("playwright.sync_api")
    if not shutil.which("chromium"):
        pytest.skip("needs Chromium")
    X, y = make_moons(200, noise=0.5, random_state=0)
    names = np.array(["renewed_the_subscription_within_thirty_days", '<b id="x">Left after a complaint</b>'])
    grid = {"logisticclassifier__degree": [1, 3], "logisticclassifier__lam": [0.001, 1]}
    path = tmp_path_factory.mktemp("report") / "report.html"
    report(make_pipeline(LogisticClassifier()), split(X, names[y]), grid=grid, path=path)
    with api.sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(offline=True)
        page.goto(path.as_uri())
        yield page


@pytest.mark.parametrize("width", [390, 1280])
def test_nothing_is_cut_off_or_tiny(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.reload()
    assert set(
        page.locator("html, section").evaluate_all("xs => xs.map(x => x.scrollWidth - x.clientWidth)")
    ) == {0}
    assert page.locator("#x").count() == 0
    plots = page.locator("img").evaluate_all("xs => xs.map(x => [x.currentSrc, x.width])")
    assert len(plots) == 4
    for address, shown_width in plots:
        svg = base64.b64decode(address.partition(",")[2]).decode()
        smallest = min(map(float, re.findall(r"font(?:-size)?: ([\d.]+)px", svg)))
        assert smallest * shown_width / float(re.search(r'viewBox="0 0 ([\d.]+)', svg)[1]) >= 12


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_it_follows_the_systems_theme(page, theme):
    page.emulate_media(color_scheme=theme)

    def style(selector, name):
        return page.locator(selector).first.evaluate(f"x => getComputedStyle(x).{name}")

    colours = style("section", "backgroundColor"), style("td", "color")
    paper, ink = (np.mean([int(x) for x in re.findall(r"\d+", colour)]) for colour in colours)
    assert (ink - paper if theme == "dark" else paper - ink) > 150
    assert ("invert" in style("img", "filter")) == (theme == "dark")
