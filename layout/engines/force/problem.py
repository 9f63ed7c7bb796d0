"""The wiring of one level, free of names and sizes, so that identical levels are arranged once."""

from __future__ import annotations

from typing import NamedTuple

from flowscope.graph.analysis.parts import connected_parts


class Link(NamedTuple):
    """A bundle of edges between two nodes of a level.

    `weight` is how much it matters that the link follows the flow; one that closes a loop has 0. Links that take the
    same tensors from one node have the same `tensors`, and those that go to the same ops of one the same `consumers`.
    """

    source: int
    target: int
    weight: int
    tensors: int
    consumers: int


class Problem(NamedTuple):
    """The nodes are numbered: boxes, then the ports on the low side from left to right, then those on the high side.

    A port is where a bundle of edges crosses the group's border.
    """

    boxes: int
    low_ports: int
    high_ports: int
    links: tuple[Link, ...]

    @property
    def size(self) -> int:
        return self.boxes + self.low_ports + self.high_ports


def split(problem: Problem) -> list[tuple[Problem, list[int], list[int]]]:
    """Return each connected part with its nodes and links. All ports belong to one part, which comes first."""
    ports = range(problem.boxes, problem.size)
    pairs = [(link.source, link.target) for link in problem.links] + [(ports[0], port) for port in ports[1:]]
    leader = connected_parts(problem.size, pairs)
    if not any(leader):
        return [(problem, list(range(problem.size)), list(range(len(problem.links))))]
    parts: dict[int, tuple[list[int], list[int]]] = {leader[port]: ([], []) for port in ports[:1]}
    local = []
    for node, part in enumerate(leader):
        nodes = parts.setdefault(part, ([], []))[0]
        local.append(len(nodes))
        nodes.append(node)
    for index, link in enumerate(problem.links):
        parts[leader[link.source]][1].append(index)
    found = []
    for nodes, indices in parts.values():
        tensors: dict[int, int] = {}
        consumers: dict[int, int] = {}
        links = [
            Link(
                local[s], local[t], weight, tensors.setdefault(k, len(tensors)), consumers.setdefault(c, len(consumers))
            )
            for s, t, weight, k, c in map(problem.links.__getitem__, indices)
        ]
        low, high = (problem.low_ports, problem.high_ports) if nodes[-1] in ports else (0, 0)
        found.append((Problem(len(nodes) - low - high, low, high, tuple(links)), nodes, indices))
    return found
