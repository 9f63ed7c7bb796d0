"""Groups for what has neither telling names nor a regular course."""

from __future__ import annotations

import math
from itertools import groupby, pairwise

from .labels import SECTION, principal
from .parts import Flow, Hold, Part, gather

_MIN_REGION = 4
_SECTION_SIZE = 20
_MAX_SECTIONS = 20


def by_exits(flow: Flow, max_size: int) -> Flow:
    """Gather the largest regions that data leaves by one op alone. A plain chain counts only as a parallel branch."""
    count = outside = len(flow.parts)
    exit_of = [outside] * (count + 1)  # the first part on all paths onward: the immediate post-dominator
    for at in reversed(range(count)):
        if flow.loose[at] and flow.after[at] and all(flow.loose[other] for other in flow.after[at]):
            meeting = flow.after[at][0]
            for other in flow.after[at]:
                while other != meeting:
                    meeting, other = exit_of[min(meeting, other)], max(meeting, other)
            exit_of[at] = meeting
    sizes, feeders = [1] * (count + 1), [0] * (count + 1)
    for at in range(count):
        sizes[exit_of[at]] += sizes[at]
        feeders[exit_of[at]] += 1
    region = list(range(count))
    for at in reversed(range(count)):
        if exit_of[at] != outside and sizes[exit_of[at]] <= max_size:
            region[at] = region[exit_of[at]]
    regions: dict[int, list[Part]] = {}
    for part, last in zip(flow.parts, region, strict=True):
        regions.setdefault(last, []).append(part)
    groups = []
    for last, parts in regions.items():
        is_branch = exit_of[last] != outside and feeders[exit_of[last]] > 1
        if len(parts) >= _MIN_REGION and (is_branch or any(part.merges for part in parts)):
            groups.append(gather(parts, principal(parts)))
    return flow.with_groups(groups)


def by_sections(flow: Flow) -> Flow:
    """Cut long stretches into sections of about one size, each at the narrowest gap nearby."""
    size = max(_SECTION_SIZE, math.ceil(sum(flow.loose) / _MAX_SECTIONS))
    places = [at for at, part in enumerate(flow.parts) if part.hold is not Hold.END]
    groups = []
    for is_loose, adjacent in groupby(places, flow.loose.__getitem__):
        run = list(adjacent)
        if not is_loose or len(run) < _SECTION_SIZE // 2:
            continue
        number, cuts = math.ceil(len(run) / size), [0]
        for even in (index * len(run) // number for index in range(1, number)):
            near = range(even - size // 5, even + size // 5)
            cuts.append(min(near, key=lambda cut: (flow.widths[run[cut - 1]], abs(cut - even))))
        sections = [[flow.parts[at] for at in run[start:stop]] for start, stop in pairwise([*cuts, len(run)])]
        groups += [gather(parts, SECTION) for parts in sections if len(parts) < len(flow.parts)]
    return flow.with_groups(groups)
