import doctest
import re
from pathlib import Path

import pytest

import flowscope as fs
from flowscope.executor.table import ONNX, TENSORFLOW
from support import op_table

ROOT = Path(__file__).parents[2]
PAGES = [path for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if b"```python" in path.read_bytes()]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_samples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    names = {}
    for sample in re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL):
        exec(sample, names)
    assert names["fs"] is fs


@pytest.mark.parametrize("module", [fs, fs.layout, fs.executor])
def test_the_docstring_examples_hold(module):
    failed, tried = doctest.testmod(module)
    assert tried > failed == 0


def test_the_op_table_is_current_and_whole():
    text = (ROOT / "docs/ops.md").read_text(encoding="utf-8")
    assert text == op_table.page(), "run `make docs`"
    assert {*TENSORFLOW, *ONNX} <= set(re.findall(r"\w+", text))


def test_the_readme_figure_is_current(cifar):
    expected = fs.draw(cifar, expand=["conv1"], legend=True)._repr_svg_()
    assert (ROOT / "figures/cifar10.svg").read_text(encoding="utf-8") == expected, "run `make figures`"
