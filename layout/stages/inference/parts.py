"""What the rules of inference work on: the parts of one level, in the order in which data passes them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from itertools import accumulate, groupby

from flowscope.graph.analysis.parts import finishing_order

MIN_REPEATS = 4  # this many like groups in a row will fold into a series


class Hold(Enum):
    """Whether a part may go into an inferred group."""

    FREE = auto()
    END = auto()  # an input or a result, which is worth seeing
    FIXED = auto()  # an author's scope, or a member of a long series


@dataclass(eq=False)
class Part:
    """A child of the level, or an inferred group of parts.

    Attributes:
        kind: an op's type, a scope's name without its number, or the noun for an inferred group.
        name: the author's name for it, if there is one.
        nodes: the children of the level that it holds.
        token: equal for parts that look alike.
        is_weight: whether it is small, and made from no input.
        merges: whether it is an op in which two flows of data meet.
        is_op: whether it is a group of just one op and its weights.
    """

    kind: str
    name: str
    nodes: list[int]
    token: int
    hold: Hold = Hold.FREE
    is_weight: bool = False
    merges: bool = False
    is_op: bool = False
    children: list[Part] = field(default_factory=list)

    def leaves(self) -> Iterator[Part]:
        """The level's children within it, weights aside."""
        if not self.children and not self.is_weight:
            yield self
        for child in self.children:
            yield from child.leaves()


def gather(parts: Sequence[Part], kind: str, name: str = "") -> Part:
    nodes = [node for part in parts for node in part.nodes]
    return Part(kind, name, nodes, hash(tuple([part.token for part in parts])), children=list(parts))


class Flow:
    """Parts in an order that puts each right after what only it needs. Links that close a cycle are left out.

    `before[i]` and `after[i]` are positions in `parts`. `producers` has the children of the level that each one reads.
    """

    def __init__(self, parts: Sequence[Part], producers: Mapping[int, Sequence[int]]) -> None:
        self.producers = producers
        owner = {node: at for at, part in enumerate(parts) for node in part.nodes}
        reads = [
            list(dict.fromkeys(owner[other] for node in part.nodes for other in producers[node] if other in owner))
            for part in parts
        ]
        order, reads = _renumbered(reads, range(len(parts)))
        depth, height = [0] * len(reads), [0] * len(reads)
        for at, others in enumerate(reads):
            depth[at] = max([depth[other] + 1 for other in others], default=0)
        read_at: list[list[int]] = [[] for _ in reads]
        for at in reversed(range(len(reads))):
            height[at] = max(read_at[at], default=-1) + 1
            for other in reads[at]:
                read_at[other].append(height[at])
        # A mask or a shared weight goes to every layer, and says nothing of where one layer ends.
        span = max(height, default=0) / 3
        shared = [len(heights) >= 3 and max(heights) - min(heights) > span for heights in read_at]
        roots = sorted((at for at in range(len(reads)) if shared[at] or not read_at[at]), key=depth.__getitem__)
        again, self.before = _renumbered([sorted(others, key=lambda at: -depth[at]) for others in reads], roots)
        self.parts = [parts[order[at]] for at in again]
        self.shared = [shared[at] for at in again]
        self.after: list[list[int]] = [[] for _ in again]
        for at, others in enumerate(self.before):
            for other in others:
                self.after[other].append(at)

    def of(self, parts: Sequence[Part]) -> Flow:
        return Flow(parts, self.producers)

    def with_groups(self, groups: Sequence[Part]) -> Flow:
        """The flow in which these groups stand in place of what they hold."""
        taken = {node for group in groups for node in group.nodes}
        kept = [part for part in self.parts if part.nodes[0] not in taken]
        return self.of(sorted([*kept, *groups], key=lambda part: min(part.nodes))) if groups else self

    @cached_property
    def widths(self) -> list[int]:
        """How many parts' results pass the gap after each part."""
        changes = [0] * len(self.parts)
        for at, others in enumerate(self.after):
            if others and not self.shared[at]:
                changes[at] += 1
                changes[others[-1]] -= 1
        return list(accumulate(changes))

    @cached_property
    def loose(self) -> list[bool]:
        """Which parts still crowd the level: the free ones, but for runs of like groups."""
        found = []
        for _, run in groupby(self.parts, lambda part: part.token):
            parts = list(run)
            folds = len(parts) >= MIN_REPEATS and bool(parts[0].children) and not parts[0].is_op
            found += [part.hold is Hold.FREE and not folds for part in parts]
        return found

    @property
    def crowd(self) -> int:
        return sum(self.loose) + sum(part.hold is Hold.END for part in self.parts)


def _renumbered(reads: Sequence[Sequence[int]], roots: Iterable[int]) -> tuple[list[int], list[list[int]]]:
    """Return a depth-first order with producers first, and `reads` by positions in that order."""
    order = list(finishing_order(roots, reads.__getitem__))
    position = {at: place for place, at in enumerate(order)}
    return order, [[position[other] for other in reads[at] if position[other] < position[at]] for at in order]
