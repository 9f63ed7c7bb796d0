"""The corpus's runnable cases. There are none unless FLOWSCOPE_SHARED names the folder that holds the corpus."""

import json
import os
from pathlib import Path

import numpy as np

import flowscope as fs
from flowscope import executor as tf

RUNS = sorted(Path(os.environ.get("FLOWSCOPE_SHARED", "absent")).glob("corpus/run/*/case.json"))


def assert_case(path, **options):
    """Values, shapes and dtypes are those that the model's own framework computed."""
    case = json.loads(path.read_text(encoding="utf-8"))
    given, expected = (dict(np.load(path.with_name(name))) for name in ("feeds.npz", "expected.npz"))
    feeds = {name: given[key] for key, name in case["feeds"].items()}
    with tf.Session(graph=fs.load(path.with_name(case["model"])), **options) as session:
        session.run(case["init"] or [])
        for _ in range(case["train"]["steps"] if case["train"] else 0):
            session.run(case["train"]["op"], feeds)
        found = session.run(case["fetches"], feeds)
    assert found.keys() == expected.keys()
    for key, value in found.items():
        np.testing.assert_allclose(value, expected[key], case["rtol"], case["atol"], strict=True)
