"""Find the children of a group whose degree is an outlier and which the drawing can spare."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence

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
        for node in self._upstream_first():
            reached = [other for other in self.before[node] if other in best]
            previous[node] = prior = max(reached, key=best.__getitem__, default=None)
            best[node] = weight[node] + (0.0 if prior is None else best[prior])
        path = set()
        step: int | None = max(best, key=best.__getitem__)
        while step is not None:
            path.add(step)
            step = previous[step]
        return path

    def _upstream_first(self) -> Iterator[int]:
        seen = set()
        for root in sorted(self.after, key=lambda node: bool(self.after[node])):
            stack = [] if root in seen else [(root, iter(self.before[root]))]
            seen.add(root)
            while stack:
                other = next((other for other in stack[-1][1] if other not in seen), None)
                if other is None:
                    yield stack.pop()[0]
                else:
                    seen.add(other)
                    stack.append((other, iter(self.before[other])))

    def parts_without(self, removed: Iterable[int]) -> dict[int, int]:
        """Map each remaining node to one node of its connected part."""
        part = dict.fromkeys(removed, -1)
        for root in self.after:
            frontier = [] if root in part else [root]
            while frontier:
                node = frontier.pop()
                if node not in part:
                    part[node] = root
                    frontier += self.after[node] + self.before[node]
        return {node: root for node, root in part.items() if root >= 0}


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
