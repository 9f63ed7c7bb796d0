"""The corpus's models, against the values that their own frameworks computed."""

import os

import pytest

from flowscope.executor.ops.onnx.reference import Reference
from support.runs import RUNS, assert_case

if "FLOWSCOPE_SHARED" not in os.environ:
    pytest.skip("set FLOWSCOPE_SHARED to the folder that holds the corpus", allow_module_level=True)


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize("path", RUNS, ids=lambda path: path.parent.name)
def test_values_shapes_and_dtypes_match_with_no_reference_fallback(path, optimize, monkeypatch):
    monkeypatch.setattr(Reference, "accepts", lambda op: False)
    assert_case(path, optimize=optimize)
