"""Imports go only the ways that the table of folders in the manual allows."""

import ast
import re
from importlib.util import resolve_name

import pytest

from support import ROOT

ALLOWED = {
    "graph": set(),
    "kernels": set(),
    "layout": {"graph", "kernels"},
    "executor": {"graph", "kernels"},
    "render": {"graph", "layout"},
}


def folders_imported(source, package):
    """Wherever the import stands, and also by a literal given to `import_module`. The rest of flowscope is `app`."""
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names += [f"{module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith("import_module"):
            names += [resolve_name(arg.value, package) for arg in node.args[:1] if isinstance(arg, ast.Constant)]
    paths = [[*name.split("."), ""] for name in names]
    return {second if second in ALLOWED else "app" for first, second, *_ in paths if first == "flowscope"}


@pytest.mark.parametrize(
    ("source", "folder"),
    [
        ("import flowscope.executor.nn", "executor"),
        ("from flowscope import render", "render"),
        ("from flowscope import draw", "app"),
        ("import flowscope", "app"),
        ("def f():\n    from ...executor import nn", "executor"),
        ("import_module('flowscope.render.svg')", "render"),
    ],
)
def test_every_form_of_import_is_seen(source, folder):
    assert folders_imported(source, "flowscope.layout.stages") == {folder}


@pytest.mark.parametrize("folder", ALLOWED)
def test_a_folder_imports_only_those_below_it(folder):
    found = {
        (path.relative_to(ROOT).as_posix(), other)
        for path in (ROOT / folder).rglob("*.py")
        for other in folders_imported(path.read_bytes(), ".".join(["flowscope", *path.parent.relative_to(ROOT).parts]))
    }
    assert found
    assert {pair for pair in found if pair[1] not in {folder, *ALLOWED[folder]}} == set()


def test_the_manual_states_the_same_rules():
    rows = re.findall(r"(?m)^\| `(\w+)/` \|.*\| (.*) \|$", (ROOT / "docs/architecture.md").read_text(encoding="utf-8"))
    assert {folder: set(rule.split(", ")) & set(ALLOWED) for folder, rule in rows if folder != "app"} == ALLOWED
