import json
import re

import pytest

from support.notebooks import NOTEBOOKS, executed

each = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def results(notebook):
    """For each code cell, the forms of what it shows."""
    return [
        [sorted(output.get("data", ["text"])) for output in cell["outputs"]]
        for cell in notebook["cells"]
        if cell["cell_type"] == "code"
    ]


@each
def test_a_notebook_runs_and_shows_what_it_was_saved_with(path):
    pytest.importorskip("nbclient", reason="needs Jupyter; install the `oracles` extra")
    notebook = executed(path)
    assert results(notebook) == results(json.loads(path.read_bytes())), "run `make notebooks`"
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert "False" not in [output.get("data", {}).get("text/plain") for output in outputs]


@each
def test_a_notebook_is_saved_small_and_clean(path):
    text = path.read_text(encoding="utf-8")
    counts = [cell["execution_count"] for cell in json.loads(text)["cells"] if cell["cell_type"] == "code"]
    assert counts == list(range(1, len(counts) + 1))
    assert len(text) < 200_000
    assert not re.findall(r'"stderr"|site-packages|(?<![\w/+])/(?:home|root|tmp|Users)/\w+', text)
