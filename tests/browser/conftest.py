import os
import shutil
from pathlib import Path

import pytest

from support.pages import Viewer


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api", reason="needs Playwright to drive a browser")
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None:
        pytest.skip("needs Chromium on the PATH")
    api.expect.set_options(timeout=20_000)
    with api.sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
        yield playwright.chromium.launch(executable_path=path, args=quiet)


@pytest.fixture
def expect(browser):
    from playwright.sync_api import expect

    return expect


@pytest.fixture
def page(browser, request):
    """A page that must raise no error, open no dialog, and ask nothing of the network."""
    page, faults = browser.new_page(viewport={"width": 1280, "height": 800}), []
    page.on("pageerror", lambda error: faults.append(error) if "lab" not in request.fixturenames else None)
    page.on("dialog", lambda dialog: (dialog.type == "beforeunload" or faults.append(dialog.message), dialog.accept()))
    own = ("http://127.0.0.1:", "file:", "blob:", "data:")
    page.route(lambda url: not url.startswith(own), lambda route: (faults.append(route.request.url), route.abort()))
    yield page
    if folder := os.environ.get("FLOWSCOPE_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{request.node.name}.png"))
    page.close()
    assert not faults


@pytest.fixture
def viewer(page, expect):
    return Viewer(page, expect)
