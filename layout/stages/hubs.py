"""Find the children of a group whose degree is an outlier and which the drawing can spare."""

from __future__ import annotations

import math
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence

from flowscope.graph.analysis.parts import connected_parts, finishing_order

from ..hierarchy import Reason


class Siblings:
    """The data links between the children of one group."""

    def __init__(self, nodes: Iterable[int], links: Iterable[tuple[int, int]]) -> None:
        self.after: dict[int, list[int]] = {node: [] for node in nodes}
        self.before: dict[int, list[int]] = {node: [] for node in self.after}
        for source, target in links:
            self.after[source].append(target)
            self.before[target].append(source)

    def outliers(self, in_spread: float, out_spread: float, min_degree: int) -> Iterator[tuple[int, Reason]]:
        """Nodes beyond Tukey's fence. Fan-out has its own: one tensor feeding many branches is ordinary structure."""
        for links, spread, reason in (
            (self.before, in_spread, Reason.HIGH_IN_DEGREE),
            (self.after, out_spread, Reason.HIGH_OUT_DEGREE),
        ):
            degrees = sorted(map(len, links.values()))
            low, high = degrees[len(degrees) // 4], degrees[3 * len(degrees) // 4]
            fence = max(high + spread * (high - low), min_degree)
            yield from ((node, reason) for node, others in links.items() if len(others) > fence)

    def backbone(self, weight: Mapping[int, float]) -> set[int]:
        """The heaviest path. A link that closes a cycle is not followed."""
        best: dict[int, float] = {}
        previous: dict[int, int | None] = {}
        ends_first = sorted(self.after, key=lambda node: bool(self.after[node]))
        for node in finishing_order(ends_first, self.before.__getitem__):
            reached = [other for other in self.before[node] if other in best]
            previous[node] = prior = max(reached, key=best.__getitem__, default=None)
            best[node] = weight[node] + (0.0 if prior is None else best[prior])
        path = set()
        step: int | None = max(best, key=best.__getitem__)
        while step is not None:
            path.add(step)
            step = previous[step]
        return path

    def parts_without(self, removed: Container[int]) -> dict[int, int]:
        """Number each remaining node's connected part."""
        places = {node: at for at, node in enumerate(node for node in self.after if node not in removed)}
        links = ((at, places[other]) for node, at in places.items() for other in self.after[node] if other in places)
        return dict(zip(places, connected_parts(len(places), links), strict=True))


def spare_hubs(siblings: Siblings, hubs: Mapping[int, Reason], weight: Mapping[int, float]) -> dict[int, Reason]:
    """Keep the hubs that are off the backbone, and without which their many neighbours stay joined."""
    backbone = siblings.backbone(weight)
    candidates = {node: reason for node, reason in hubs.items() if node not in backbone}
    part = siblings.parts_without(candidates)

    def stay_joined(nodes: Sequence[int]) -> bool:
        return len({part[node] for node in nodes if node in part}) == 1

    def is_spare(node: int, reason: Reason) -> bool:
        if reason is Reason.HIGH_OUT_DEGREE:
            return stay_joined(siblings.after[node])
        return stay_joined(siblings.before[node] + [other for other in siblings.after[node] if siblings.after[other]])

    return {node: reason for node, reason in candidates.items() if is_spare(node, reason)}


def path_weight(op_count: int, holds_input: bool) -> float:
    """How much a node adds to a path. Among paths of one length, the backbone is the one that starts at an input."""
    return math.sqrt(op_count) + 0.5 * holds_input
