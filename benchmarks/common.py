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
sys.path.insert(0, str(SHARED))
warnings.simplefilter("ignore", fs.FlowscopeWarning)

import judge  # noqa: E402

__all__ = ["CORPUS", "FLAT", "as_dict", "best_time", "geometric_mean", "graphs", "judge"]


def graphs():
    """Yield the name and graph of each corpus file that flowscope reads, and whether parameters were tuned on it."""
    seen, count = set(), 0
    for entry in json.loads((CORPUS / "manifest.json").read_text(encoding="utf-8")):
        try:
            graph = fs.load(CORPUS / entry["file"])
        except fs.FlowscopeError:
            continue
        if (names := tuple(graph.index)) not in seen:
            yield entry["file"], graph, count % 2 == 0
        seen.add(names)
        count += 1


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
