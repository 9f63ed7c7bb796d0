"""What the benchmarks share: the corpus, its judge, and a little arithmetic."""

import json
import math
import os
import sys
import time
import warnings
from pathlib import Path

import flowscope as fs

SHARED = Path(os.environ.get("FLOWSCOPE_SHARED", Path(__file__).resolve().parents[2] / "shared"))
CORPUS = SHARED / "corpus"
FLAT = {"without": ["group", "series"]}

if not CORPUS.is_dir():
    sys.exit(f"The benchmarks need the corpus and judge.py in {SHARED}. Set FLOWSCOPE_SHARED to their folder.")
sys.path[:0] = [str(SHARED), str(Path(__file__).resolve().parents[1] / "tests")]
warnings.simplefilter("ignore", fs.FlowscopeWarning)

import judge  # noqa: E402

__all__ = ["CORPUS", "FLAT", "as_dict", "best_time", "geometric_mean", "graphs", "judge"]


def graphs():
    """Yield the name and graph of each distinct TensorFlow and ONNX op graph, and whether it is in the tuning half."""
    entries = json.loads((CORPUS / "manifest.json").read_text(encoding="utf-8"))
    files = [
        entry["file"]
        for entry in entries
        if entry["format"] == "onnx" or (entry["control_edges"] is not None and entry["format"] != "savedmodel")
    ]
    seen = set()
    for index, name in enumerate(files):
        graph = fs.load(CORPUS / name)
        if (names := tuple(graph.index)) not in seen:
            yield name, graph, index % 2 == 0
        seen.add(names)


def as_dict(scene):
    return json.loads(scene.to_json())


def best_time(work, repeats=3):
    """Return the least wall time of a few runs, and the last result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def geometric_mean(values):
    logs = [math.log(value) for value in values]
    return math.exp(sum(logs) / len(logs))
