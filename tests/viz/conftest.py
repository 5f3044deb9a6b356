"""A real browser for the pages. Without one, the tests that need it skip."""

import shutil

import pytest


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    if not shutil.which("chromium"):
        pytest.skip("needs Chromium")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(browser, tmp_path):
    path, trouble = tmp_path / "graph.html", []
    page = browser.new_page(reduced_motion="reduce", has_touch=True, offline=True)
    page.on("request", lambda request: request.url == path.as_uri() or trouble.append(request.url))
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(error))

    def visit(picture, width=1280, height=720):
        picture.save(path)
        page.set_viewport_size({"width": width, "height": height})
        page.goto(path.as_uri())
        return page

    yield visit
    page.close()
    assert trouble == []
