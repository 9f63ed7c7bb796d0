"""The widget in a real JupyterLab, with a real kernel."""

import json
import os
import secrets
import subprocess
import sys
import time
from contextlib import suppress

import pytest

CELLS = [
    "import flowscope as fs\nexplorer = fs.explore(fs.example('cifar10'), height=420)\nexplorer",
    "print('python sees', explorer.selection, explorer.expanded, len(explorer.diagram.scene.nodes))",
    "explorer.expanded = []\nexplorer.selection = 'fully3/MatMul'",
]


@pytest.fixture
def lab(browser, tmp_path):
    pytest.importorskip("jupyterlab", reason="needs JupyterLab")
    import nbformat

    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, CELLS)))
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, tmp_path / "a.ipynb")
    folders = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    environment = os.environ | {name: str(tmp_path / f".{name}") for name in folders}
    options = [
        *(
            "--no-browser",
            "--allow-root",
            "--ip=127.0.0.1",
            "--port=0",
            f"--IdentityProvider.token=t{secrets.token_hex()}",
        ),
        *("--LabApp.news_url=None", "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"),
        "--LabApp.extension_manager=readonly",
    ]
    with subprocess.Popen([sys.executable, "-m", "jupyterlab", *options], cwd=tmp_path, env=environment) as server:
        try:
            while not (
                found := [path for path in tmp_path.glob(".JUPYTER_RUNTIME_DIR/jpserver-*.json") if path.read_bytes()]
            ):
                assert server.poll() is None
                time.sleep(0.2)
            info = json.loads(found[0].read_bytes())
            yield lambda name: f"{info['url']}doc/tree/{name}?token={info['token']}"
        finally:
            server.terminate()
            with suppress(subprocess.TimeoutExpired):  # it stops its kernels, but may then wait forever for a thread
                server.wait(5)
            server.kill()


def test_the_widget_live_and_saved(lab, page, viewer, expect, tmp_path):
    def run(index):
        page.locator(".jp-Cell .cm-content").nth(index).click()
        page.keyboard.press("Control+Enter")

    page.set_viewport_size({"width": 1280, "height": 1000})
    page.goto(lab("a.ipynb"))
    expect(page.get_by_text("Python 3 (ipykernel) | Idle")).to_be_visible(timeout=90_000)
    run(0)
    viewer.settled().click("conv1", count=2)
    expect(viewer.node("conv1/Conv2D")).to_be_visible()
    still = page.locator(".jp-OutputArea img")
    expect(still).to_be_hidden()
    viewer.press("d")  # twice over, the notebook would delete the cell
    viewer.press("d")
    run(1)
    expect(page.locator(".jp-Notebook")).to_contain_text(f"python sees conv1 ('conv1',) {len(viewer.ids())}")
    run(2)
    expect(viewer.card.locator("h3")).to_have_text("fully3/MatMul")
    assert viewer.settled().ids(".open") == {"fully3"}
    assert viewer.is_in_sight("fully3/MatMul")
    if folder := os.environ.get("FLOWSCOPE_SCREENSHOTS"):
        page.screenshot(path=f"{folder}/jupyterlab.png")

    with page.expect_response(lambda response: response.request.method == "PUT" and "contents/a.ipynb" in response.url):
        page.keyboard.press("Control+s")
    notebook = json.loads((tmp_path / "a.ipynb").read_bytes())
    assert 'data-id="fully3/MatMul"' in "".join(notebook["cells"][0]["outputs"][1]["data"]["image/svg+xml"])
    notebook["cells"].pop()  # another's notebook is not trusted, and has no kernel that knows the widget
    (tmp_path / "b.ipynb").write_text(json.dumps(notebook), encoding="utf-8")
    page.goto(lab("b.ipynb"))
    expect(still).to_be_visible(timeout=60_000)
    assert still.evaluate("image => image.naturalWidth") > 300
