"""Groups from the starts of names: `conv2_block1_bn` lies in `conv2_block1`, which lies in `conv2`."""

from __future__ import annotations

import re
from itertools import islice

from flowscope.graph.analysis.parts import connected_parts

from .labels import noun
from .parts import Flow, Hold, Part, gather

# A bare number belongs to the word before it, unless that has one: `block_1`, but `block1` and `1`.
_WORD = re.compile(r"[^_.:\- ]*[^_.:\- \d](?:[_.:\- ]\d+)?(?![^_.:\- ])|[^_.:\- ]+")
_MAX_WORDS = 8
_MAX_UNDIVIDED = 12


def by_prefix(flow: Flow, words: int = 1) -> Flow:
    """Gather connected parts whose names start alike, if that accounts for half of the level."""
    named: dict[str, list[int]] = {}
    for at, part in enumerate(flow.parts):
        last = next(islice(_WORD.finditer(part.name), words - 1, None), None)
        if last and part.hold is Hold.FREE:
            named.setdefault(part.name[: last.end()], []).append(at)
    free = sum(part.hold is Hold.FREE for part in flow.parts)
    if words >= _MAX_WORDS or not named:
        return flow
    if max(map(len, named.values())) == free:
        return by_prefix(flow, words + 1)
    found = _sound(flow, {prefix: members for prefix, members in named.items() if len(members) > 1})
    if 2 * sum(map(len, found.values())) < free:
        return flow
    groups: list[Part] = []
    for prefix, members in found.items():
        parts = [flow.parts[at] for at in members]
        inner = by_prefix(flow.of(parts), words + 1).parts if len(parts) > _MAX_UNDIVIDED else parts
        groups.append(gather(inner, noun(inner), prefix))
    return flow.with_groups(groups)


def _sound(flow: Flow, named: dict[str, list[int]]) -> dict[str, list[int]]:
    """The groups that hang together, and that data does not leave only to come back."""
    import networkx

    links = [(other, at) for at, others in enumerate(flow.before) for other in others]
    prefix_of = {at: prefix for prefix, members in named.items() for at in members}
    inner = (link for link in links if link[0] in prefix_of and prefix_of[link[0]] == prefix_of.get(link[1]))
    piece = connected_parts(len(flow.parts), inner)
    named = {prefix: members for prefix, members in named.items() if len({piece[at] for at in members}) == 1}
    lead = {at: members[0] for members in named.values() for at in members}
    merged = networkx.DiGraph([(lead.get(source, source), lead.get(target, target)) for source, target in links])
    cyclic = {at for cycle in networkx.strongly_connected_components(merged) if len(cycle) > 1 for at in cycle}
    return {prefix: members for prefix, members in named.items() if members[0] not in cyclic}
