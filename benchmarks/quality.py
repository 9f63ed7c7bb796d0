"""The force engine against Graphviz dot on the same boxes and edges: quality by judge.py, and warm speed.

Our time is all of `draw`, loading excluded. dot's is its layout call, and counts as its limit if it needs longer.
Pass -v to list each view.
"""

import sys
import time
from statistics import mean
from typing import NamedTuple

from common import FLAT, as_dict, best_time, geometric_mean, graphs, judge

import flowscope as fs

VIEWS = {"nested": [{"depth": 1}, {"depth": 2}, {"depth": 3}], "flat": [FLAT], "open": [{"depth": "all"}]}


class Result(NamedTuple):
    kind: str
    tuned: bool
    seconds: float
    dot_seconds: float
    ours: object
    dots: object
    clipped_length: float


def clipped_length(scene):
    """dot's edges end at a box around a node and its icons, where ours go on to the node. Leave that part out."""
    rooms, routes = judge.main_graph(scene)
    for icon in scene["icons"]:
        if icon["host"] in rooms:
            rooms[icon["host"]] = rooms[icon["host"]].union(judge.box(icon)).envelope
    return sum(line.difference(rooms[source] | rooms[target]).length for source, target, line in routes)


def measure():
    for name, graph, tuned in graphs():
        seen = set()
        for kind, options in ((kind, options) for kind, each in VIEWS.items() for options in each):
            seconds, diagram = best_time(lambda: fs.draw(graph, **options))  # noqa: B023
            scene = as_dict(diagram.scene)
            if (boxes := tuple(judge.main_graph(scene)[0])) in seen and kind != "flat":
                continue
            seen.add(boxes)
            start = time.perf_counter()
            dots = judge.score_dot(scene)
            if dots is None and time.perf_counter() - start < judge.DOT_SECONDS:
                continue  # dot refused the graph, which says nothing of its speed
            ours = judge.score(scene) if dots and kind != "open" else None
            dot_seconds = dots.seconds if dots else judge.DOT_SECONDS
            result = Result(kind, tuned, seconds, dot_seconds, ours, dots, clipped_length(scene) if ours else 0.0)
            if "-v" in sys.argv:
                print(name, options, len(boxes), result, flush=True)
            yield result


def quality_row(title, results):
    pairs = [(result.ours, result.dots) for result in results if result.ours]
    crossings, dot_crossings = (sum(score.crossings for score in side) for side in zip(*pairs, strict=True))
    close = mean(ours.crossings <= max(1.1 * dots.crossings, dots.crossings + 2) for ours, dots in pairs)
    area = geometric_mean(ours.area / dots.area for ours, dots in pairs)
    length = geometric_mean(ours.length / dots.length for ours, dots in pairs if dots.length)
    clipped = geometric_mean(r.clipped_length / r.dots.length for r in results if r.ours and r.dots.length)
    flow, dot_flow = (mean(score.with_flow for score in side) for side in zip(*pairs, strict=True))
    through = sum(ours.through for ours, _ in pairs)
    return (
        f"| {title} | {len(pairs)} | {crossings:,} / {dot_crossings:,} = {crossings / dot_crossings:.2f} | {close:.0%}"
        f" | {area:.2f} | {length:.2f} ({clipped:.2f}) | {flow:.1%} / {dot_flow:.1%} | {through} |"
    )


def main():
    results = list(measure())
    print(
        "| Views | Number | Crossings, ours / dot | Close or better | Area | Length (clipped) | With flow | Through |"
    )
    print("|" + "---|" * 8)
    for kind in ("flat", "nested"):
        for title, halves in (("all", (True, False)), ("tuning half", (True,)), ("other half", (False,))):
            print(quality_row(f"{kind}, {title}", [r for r in results if r.kind == kind and r.tuned in halves]))
    slow = [result for result in results if result.kind != "nested" and result.dot_seconds >= 1]
    ratios = [result.dot_seconds / result.seconds for result in slow]
    capped = sum(result.dots is None for result in slow)
    print(
        f"\nOn the {len(slow)} flat and fully open views where dot needs a second or more ({capped} at its limit),"
        f" flowscope is {geometric_mean(ratios):.1f} times as fast (from {min(ratios):.1f} to {max(ratios):.0f})."
    )


if __name__ == "__main__":
    main()
