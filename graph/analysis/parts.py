"""Walks over numbered nodes, for layout, where importing networkx would take longer than the work."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator


def connected_parts(count: int, pairs: Iterable[tuple[int, int]]) -> list[int]:
    """For each node, the lowest node that it is joined to."""
    leader = list(range(count))
    for one, other in pairs:
        while leader[one] != one:
            leader[one] = one = leader[leader[one]]  # assigns left to right, halving the path
        while leader[other] != other:
            leader[other] = other = leader[leader[other]]
        if one < other:
            leader[other] = one
        else:
            leader[one] = other
    for node in range(count):
        leader[node] = leader[leader[node]]
    return leader


def finishing_order(roots: Iterable[int], onward: Callable[[int], Iterable[int]]) -> Iterator[int]:
    """Walk depth first from each root in turn. A node comes after all that it leads to, cycles apart."""
    seen = set()
    for root in roots:
        stack = [] if root in seen else [(root, iter(onward(root)))]
        seen.add(root)
        while stack:
            for other in stack[-1][1]:
                if other not in seen:
                    seen.add(other)
                    stack.append((other, iter(onward(other))))
                    break
            else:
                yield stack.pop()[0]
