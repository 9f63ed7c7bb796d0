"""Connected parts."""

from __future__ import annotations

from collections.abc import Iterable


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
