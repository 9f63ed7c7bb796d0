"""Groups from the course of the data: blocks between narrow cuts, repeated layers, stages, a stem and a head."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import groupby

from .labels import BLOCKS, BRANCH, LAYER, STAGE, is_activation, is_heavy, noun, stem_noun
from .motifs import Repeat, repeats
from .parts import MIN_REPEATS, Flow, Hold, Part, gather

_MIN_BLOCK = 3


def by_cuts(flow: Flow) -> Flow:
    flow = flow.with_groups(list(_blocks(flow)))
    flow = flow.with_groups(list(_layers(flow)))
    return flow.with_groups(list(_stages(flow)))


def _blocks(flow: Flow) -> Iterator[Part]:
    """A block lies between two gaps that only one tensor passes. It takes along an activation that follows it.

    What holds most of the level is no block, since it would only hide the level's own structure.
    """
    free = sum(part.hold is Hold.FREE for part in flow.parts)
    start = 0
    for at, width in enumerate(flow.widths):
        if width > 1 or at < start:
            continue
        stop = at + 1
        parts = [part for part in flow.parts[start:stop] if part.hold is not Hold.END]
        if _MIN_BLOCK <= len(parts) <= free * 2 // 3 and all(part.hold is Hold.FREE for part in parts):
            if flow.after[at] == [stop] and flow.parts[stop].hold is Hold.FREE and is_activation(flow.parts[stop]):
                parts.append(flow.parts[stop])
                stop += 1
            yield gather(parts, noun(parts))
        start = stop


def _layers(flow: Flow) -> Iterator[Part]:
    """Each turn of a repeating stretch is a layer. Two turns are enough if they make up most of the level."""
    places = [at for at, part in enumerate(flow.parts) if part.hold is not Hold.END]
    parts = [flow.parts[at] for at in places]
    tokens = [part.token if part.hold is Hold.FREE else -at for at, part in enumerate(parts)]
    taken = bytearray(len(parts))

    def awkwardness(start: int) -> tuple[int, bool]:
        return flow.widths[places[start] + repeat.period - 1] if start else 1, not is_heavy(parts[start])

    for repeat in repeats(tokens, MIN_REPEATS, len(parts) * 2 // 3):
        if taken.find(1, repeat.start + repeat.period, repeat.stop - repeat.period + 1) >= 0:
            continue
        repeat = _untaken(repeat, taken)
        slack = (repeat.stop - repeat.start) % repeat.period
        only_blocks = all(part.kind in BLOCKS for part in parts[repeat.start : repeat.start + repeat.period])
        if repeat.times < (MIN_REPEATS if only_blocks else 2):  # a few turns of unlike blocks are stages
            continue
        start = min(range(repeat.start, repeat.start + slack + 1), key=awkwardness)
        stop = start + repeat.times * repeat.period
        taken[start:stop] = b"\1" * (stop - start)
        if repeat.period > 1:
            first, second = (places[at : at + repeat.period] for at in (start, start + repeat.period))
            in_line = any(first[0] <= other <= first[-1] for at in second for other in flow.before[at])
            for at in range(start, stop, repeat.period):
                yield gather(parts[at : at + repeat.period], LAYER if in_line else BRANCH)


def _untaken(repeat: Repeat, taken: bytearray) -> Repeat:
    """Give up what longer repeats have taken of either end."""
    start = max(taken.find(0, repeat.start), repeat.start)
    stop = taken.find(1, start, repeat.stop)
    return Repeat(start, repeat.stop if stop < 0 else stop, repeat.period)


def _stages(flow: Flow) -> Iterator[Part]:
    """A stage is a run of like blocks, perhaps after one that differs, as one that changes the resolution does."""
    runs: list[list[Part]] = []
    for is_block, adjacent in groupby(flow.parts, lambda part: part.kind in BLOCKS and not part.name):
        may_lead = False
        for _, alike in groupby(adjacent, lambda part: part.token) if is_block else ():
            blocks = list(alike)
            if may_lead:
                runs[-1] += blocks
            else:
                runs.append(blocks)
            may_lead = not may_lead and len(blocks) == 1
    stages = [run for run in runs if len(run) > 1]
    yield from (gather(run, STAGE) for run in stages if len(stages) > 1)


def _family(part: Part) -> str:
    """A named group's name up to its first number. A plain chain has none, so `conv1` can still be a stem."""
    numbered = re.match(r"(\D+)\d", part.name)
    return numbered[1] if numbered and any(leaf.merges for leaf in part.leaves()) else ""


def name_ends(flow: Flow) -> Flow:
    """Where a whole model has stages or layers, what comes before them is its stem and what follows is its head."""
    core = [at for at, part in enumerate(flow.parts) if part.children and part.kind in (*BLOCKS, LAYER, STAGE)]
    if len(core) < 2 or not any(part.hold is Hold.END for part in flow.parts[: core[0]]):
        return flow
    # What the author numbered along with the core belongs to it, as `block1a` does beside `block2b`.
    families = list(map(_family, flow.parts))
    of_core = {families[at] for at in core} - {""}
    core = sorted({*core, *(at for at, family in enumerate(families) if family in of_core)})
    stem = [part for part in flow.parts[: core[0]] if part.hold is not Hold.END]
    head = [
        part
        for part, before in list(zip(flow.parts, flow.before, strict=True))[core[-1] + 1 :]
        if part.hold is not Hold.END or (before and part.kind != "Output")
    ]
    return flow.with_groups(
        [
            gather(parts, kind)
            for parts, kind in ((stem, stem_noun(stem)), (head if any(map(is_heavy, head)) else [], "head"))
            if len(parts) > 1 and all(part.hold is not Hold.FIXED for part in parts)
        ]
    )
