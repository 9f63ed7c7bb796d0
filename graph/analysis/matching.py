"""Pair the ops of two versions of a graph by structure. Ops are positions in `graph.ops`.

Pairs spread from those that are known to their neighbours, always by the strictest evidence that is left.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import islice

from ..model import Graph

Link = tuple[int, Hashable]  # the op at an edge's far end, and what tells the edge from its fellows
Keys = Sequence[Hashable]

_CONTEXT = 3  # hops
_LONGEST_GAP = 200  # ops that were inserted or removed in one place


class Side:
    """One version. `labels` are numbers, equal for ops that are alike in themselves."""

    def __init__(self, graph: Graph, labels: list[int]) -> None:
        self.graph, self.labels = graph, labels

    @cached_property
    def links(self) -> tuple[list[list[Link]], list[list[Link]]]:
        """Each op's links upstream, and downstream."""
        edges = self.graph.edges
        up, down = ([list[Link]() for _ in self.labels] for _ in range(2))
        columns = (column.tolist() for column in (edges.source, edges.target, edges.port, edges.operand))
        for source, target, port, operand in zip(*columns, strict=True):
            up[target].append((source, (0, port, operand)))
            down[source].append((target, (1, port, operand)))
        return up, down

    def _with_neighbours(self, op: int, way: int, hashes: list[int]) -> int:
        return hash((self.labels[op], *sorted([hash((hashes[other], how)) for other, how in self.links[way][op]])))

    @cached_property
    def near(self) -> list[list[int]]:
        """For both ways, a hash of what lies within a few hops of each op."""
        found = [self.labels, self.labels]
        for _ in range(_CONTEXT):
            found = [[self._with_neighbours(op, way, found[way]) for op in range(len(self.labels))] for way in (0, 1)]
        return found

    @cached_property
    def far(self) -> list[list[int]]:
        """For both ways, a hash of all that lies there. It goes by the file's order, which is mostly that of flow."""
        found = [self.labels.copy(), self.labels.copy()]
        for way, order in enumerate((range(len(self.labels)), reversed(range(len(self.labels))))):
            for op in order:
                found[way][op] = self._with_neighbours(op, way, found[way])
        return found

    def context(self) -> Keys:
        return list(zip(*self.near, strict=True))

    def telling(self, hashes: list[list[int]], way: int) -> Keys:
        """An op with nothing on that side has no such evidence."""
        return [key if links else None for key, links in zip(hashes[way], self.links[way], strict=True)]


class Matching:
    """`partners` map each side's ops to the other's."""

    def __init__(self, old: Side, new: Side, known: Iterable[tuple[int, int]]) -> None:
        self.sides = old, new
        self.partners: tuple[dict[int, int], dict[int, int]] = ({}, {})
        for one, other in known:
            self.partners[0][one], self.partners[1][other] = other, one
        if any(len(paired) == len(side.labels) for paired, side in zip(self.partners, self.sides, strict=True)):
            return
        context, labels = self._keys(Side.context), self._keys(lambda side: side.labels)
        names = self._keys(lambda side: [(op.type, op.name) for op in side.graph.ops])
        types = self._keys(lambda side: [op.type for op in side.graph.ops])
        stems = self._keys(lambda side: [(op.type, op.segments[-1].rstrip("0123456789_")) for op in side.graph.ops])
        lineages = [(old.telling(old.far, way), new.telling(new.far, way)) for way in (0, 1)]
        near = [(old.near[way], new.near[way]) for way in (0, 1)]
        self._steps: list[Callable[[int, int], None]] = [
            *(self._by(keys) for keys in (context, *lineages, *near)),
            partial(self._across_gaps, [(old.telling(old.near, way), new.telling(new.near, way)) for way in (0, 1)]),
            *(self._by(keys) for keys in (labels, names, stems, types)),
            *(self._by(keys, ties=True) for keys in (context, labels)),
            *(partial(self._across_gaps, [keys, keys]) for keys in (labels, stems)),
        ]
        self._waiting = [deque[tuple[int, int]]() for _ in self._steps]
        for pair in list(self.partners[0].items()):
            self._queue(*pair)
            weights = (
                [link for link in self._free(*at, [0]) if not self.sides[at[0]].links[0][link[0]]]
                for at in enumerate(pair)
            )
            self._pair_alike(next(weights), next(weights), labels, ties=False)
        for keys in (context, *lineages):
            self._pair_alike(*self._unpaired(), keys, ties=False)
        self._spread()
        self._seed(_alike(*self._unpaired(), context, ties=True))  # parts that touch nothing paired
        self._seed(self._orphans())
        self._seed(_alike(*self._unpaired(), names, ties=False))

    def _seed(self, pairs: Iterable[tuple[int, int]]) -> None:
        for one, other in pairs:
            if one not in self.partners[0] and other not in self.partners[1]:
                self._pair(one, other)
                self._spread()

    def _keys(self, of: Callable[[Side], Keys]) -> tuple[Keys, Keys]:
        return of(self.sides[0]), of(self.sides[1])

    def _unpaired(self) -> tuple[list[Link], list[Link]]:
        ours, theirs = (
            [op for op in range(len(self.sides[at].labels)) if op not in self.partners[at]] for at in (0, 1)
        )
        return [(op, None) for op in ours], [(op, None) for op in theirs]

    def _free(self, which: int, op: int, ways: Iterable[int] = (0, 1)) -> list[Link]:
        links, paired = self.sides[which].links, self.partners[which]
        return [link for way in ways for link in links[way][op] if link[0] not in paired]

    def _queue(self, one: int, other: int) -> None:
        if self._free(0, one) and self._free(1, other):
            for waiting in self._waiting:
                waiting.append((one, other))

    def _pair(self, one: int, other: int) -> None:
        self.partners[0][one], self.partners[1][other] = other, one
        self._queue(one, other)

    def _spread(self) -> None:
        while (strictest := next((at for at, waiting in enumerate(self._waiting) if waiting), None)) is not None:
            self._steps[strictest](*self._waiting[strictest].popleft())

    def _by(self, keys: tuple[Keys, Keys], ties: bool = False) -> Callable[[int, int], None]:
        return lambda one, other: self._pair_alike(self._free(0, one), self._free(1, other), keys, ties)

    def _pair_alike(self, ours: list[Link], theirs: list[Link], keys: tuple[Keys, Keys], ties: bool) -> None:
        for one, other in _alike(ours, theirs, keys, ties) if ours and theirs else ():
            if one not in self.partners[0] and other not in self.partners[1]:
                self._pair(one, other)

    def _across_gaps(self, keys: Sequence[tuple[Keys, Keys]], one: int, other: int) -> None:
        """Ops were inserted or removed here. Look past them for the nearest alike, by each way's keys."""
        for way, (old, new) in enumerate(keys):
            if not (self._free(0, one, [way]) and self._free(1, other, [way])):
                continue
            ours, theirs = (list(islice(self._ahead(*at, way), _LONGEST_GAP)) for at in enumerate((one, other)))
            first = {new[op]: (hops, op) for op, hops in reversed(theirs)}
            found = [(hops, op, first.get(old[op])) for op, hops in ours if old[op] is not None]
            met = [
                (hops + there[0], op, there[1])
                for hops, op, there in found
                if there and min(hops, there[0]) == 1 < max(hops, there[0])
            ]
            if met:
                self._pair(*min(met)[1:])
                self._queue(one, other)
                return

    def _orphans(self) -> Iterator[tuple[int, int]]:
        """An op that nothing reads, and one like it whose readers have all gone or are all new."""
        for which in (0, 1):
            keys: list[list[Hashable]] = [[None] * len(side.labels) for side in self.sides]
            for at, (side, unpaired) in enumerate(zip(self.sides, self._unpaired(), strict=True)):
                for op, _ in unpaired:
                    readers = len(side.links[1][op])
                    if (not readers) if at == which else 0 < readers == len(self._free(at, op, [1])):
                        keys[at][op] = side.labels[op], *(self._known(at, source) for source, _ in side.links[0][op])
            yield from _alike(*self._unpaired(), (keys[0], keys[1]), ties=True)

    def _known(self, which: int, op: int) -> Hashable:
        """The same for partners, and for unpaired ops that are alike."""
        if op in self.partners[which]:
            return self.partners[0][op] if which == 0 else op
        return (self.sides[which].labels[op],)

    def _ahead(self, which: int, start: int, way: int) -> Iterator[tuple[int, int]]:
        hops = {start: 0}
        for op in (frontier := [start]):  # which grows on the way
            for other, _ in self._free(which, op, [way]):
                if other not in hops:
                    hops[other] = hops[op] + 1
                    frontier.append(other)
                    yield other, hops[other]


def _alike(ours: list[Link], theirs: list[Link], keys: tuple[Keys, Keys], ties: bool) -> Iterator[tuple[int, int]]:
    """The pairs whose key no other op has. With `ties`, also those that share one, in the files' order."""
    classes: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for which, links in enumerate((ours, theirs)):
        for op, how in links:
            if keys[which][op] is not None:
                classes[keys[which][op], how][which].append(op)
    for first, second in classes.values():
        if ties or len(first) == len(second) == 1:
            yield from zip(first, second, strict=False)
