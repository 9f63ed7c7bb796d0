"""Choose the links that run against the flow, so that the others form no cycle."""

from __future__ import annotations

import heapq
from collections.abc import Sequence

from flowscope.graph.analysis.parts import finishing_order

from .problem import Link, Problem


def backward_links(problem: Problem, earlier: Sequence[int] = ()) -> list[bool]:
    """For each link, whether its target lies below its source. Ports are below or above every box.

    Within a cycle, the nodes that have an `earlier` row other than -1 stay in that order.
    """
    boxes = problem.boxes
    inner = [link for link in problem.links if link.source < boxes and link.target < boxes and link.weight]
    rank: Sequence[int] = range(boxes)
    if not all(link.weight and link.source < link.target for link in problem.links if max(link[:2]) < boxes):
        rank = _ranks(boxes, inner, earlier)
    rank = [*rank, *[-1] * problem.low_ports, *[boxes] * problem.high_ports]
    return [rank[link.source] > rank[link.target] for link in problem.links]


def _ranks(count: int, links: list[Link], earlier: Sequence[int]) -> list[int]:
    """Number the nodes so that only links on a cycle go down, and those are light."""
    after: list[list[int]] = [[] for _ in range(count)]
    before: list[list[int]] = [[] for _ in range(count)]
    for link in links:
        after[link.source].append(link.target)
        before[link.target].append(link.source)
    part = _strong_parts(after, before)
    within = _greedy_order(count, [link for link in links if part[link.source] == part[link.target]])
    level = [(row, 0) for row in earlier] or [(0, 0)] * count
    for node in sorted((node for node in range(count) if level[node][0] < 0), key=within.__getitem__):
        row, steps = max((level[other] for other in before[node] if part[other] == part[node]), default=(0, 0))
        level[node] = row, steps + 1  # a new node follows what feeds it
    rank = [0] * count
    for position, node in enumerate(sorted(range(count), key=lambda node: (part[node], level[node], within[node]))):
        rank[node] = position
    return rank


def _strong_parts(after: list[list[int]], before: list[list[int]]) -> list[int]:
    """Kosaraju's algorithm. The parts are numbered upstream first."""
    finished = list(finishing_order(reversed(range(len(after))), after.__getitem__))
    part = [-1] * len(after)
    for number, root in enumerate(reversed(finished)):
        frontier = [root]
        while frontier:
            node = frontier.pop()
            if part[node] < 0:
                part[node] = number
                frontier += before[node]
    return part


def _greedy_order(count: int, links: list[Link]) -> list[int]:
    """Eades, Lin and Smyth's heuristic: peel off sinks and sources, or else the node that most outweighs its inputs."""
    touching: dict[int, list[Link]] = {}
    out_weight, in_weight, position = [0] * count, [0] * count, [0] * count
    for link in links:
        touching.setdefault(link.source, []).append(link)
        touching.setdefault(link.target, []).append(link)
        out_weight[link.source] += link.weight
        in_weight[link.target] += link.weight

    def urgency(node: int) -> tuple[bool, int, int]:
        return bool(in_weight[node] and out_weight[node]), in_weight[node] - out_weight[node], node

    heap = sorted(map(urgency, touching))
    low, high = 0, count + 1
    while heap:
        entry = heapq.heappop(heap)
        node = entry[-1]
        if node not in touching or entry != urgency(node):
            continue
        if out_weight[node]:
            position[node] = low = low + 1
        else:
            position[node] = high = high - 1
        for link in touching.pop(node):
            other = link.source + link.target - node
            if other in touching:
                (in_weight if other == link.target else out_weight)[other] -= link.weight
                heapq.heappush(heap, urgency(other))
    return position
