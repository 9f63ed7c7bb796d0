"""The corpus's models, against the values that their own frameworks computed."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

import flowscope as fs
from flowscope import executor as tf
from flowscope.executor.ops.onnx.reference import Reference

if "FLOWSCOPE_SHARED" not in os.environ:
    pytest.skip("set FLOWSCOPE_SHARED to the folder that holds the corpus", allow_module_level=True)

CASES = sorted(Path(os.environ["FLOWSCOPE_SHARED"]).glob("corpus/run/*/case.json"))


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize("path", CASES, ids=lambda path: path.parent.name)
def test_values_shapes_and_dtypes_match_with_no_reference_fallback(path, optimize, monkeypatch):
    monkeypatch.setattr(Reference, "accepts", lambda op: False)
    case = json.loads(path.read_text(encoding="utf-8"))
    given, expected = (dict(np.load(path.with_name(name))) for name in ("feeds.npz", "expected.npz"))
    feeds = {name: given[key] for key, name in case["feeds"].items()}
    with tf.Session(fs.load(path.with_name(case["model"])), optimize=optimize) as session:
        session.run(case["init"] or [])
        for _ in range(case["train"]["steps"] if case["train"] else 0):
            session.run(case["train"]["op"], feeds)
        found = session.run(case["fetches"], feeds)
    assert found.keys() == expected.keys()
    for key, value in found.items():
        np.testing.assert_allclose(value, expected[key], case["rtol"], case["atol"], strict=True)
