"""Colour nodes by values that come from elsewhere: amounts on a scale, or marks of a few kinds.

Values go by op name, or by node id. That of a constant or a log op counts for the node that has its icon.
"""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np

from flowscope.layout.opening import WRAPPER_SHARE
from flowscope.layout.tree import ROOT, Tree

from . import palette, units
from .colouring import Colouring, Stroke

Combine = Literal["sum", "mean", "max", "min"]

_WIDE = 50  # the ratio of the largest to the smallest, from which a scale goes by powers


@dataclass(frozen=True)
class Amounts:
    """None is unknown. A group that holds such an op shows what is known, as a lower bound."""

    title: str
    values: Mapping[str, float | None]
    text: Callable[..., str] = units.number
    combine: Combine = "sum"
    strokes: Sequence[Stroke] = ()
    stroked: str = ""  # what the strokes mean

    def colouring(self, tree: Tree) -> Colouring:
        placed = list(_placed(tree, self.values))
        nodes = np.array([node for node, value in placed if value is not None], dtype=np.int64)
        known, unknown = (
            tree.totals(np.bincount(at, minlength=len(tree.nodes)))
            for at in (nodes, np.array([node for node, value in placed if value is None], dtype=np.int64))
        )
        how, blank = {"max": (np.maximum, -np.inf), "min": (np.minimum, np.inf)}.get(self.combine, (np.add, 0.0))
        own = np.full(len(tree.nodes), blank)
        how.at(own, nodes, np.array([value for _, value in placed if value is not None], dtype=np.float64))
        totals = tree.rolled(own, how) / (np.maximum(known, 1) if self.combine == "mean" else 1)
        is_shown = (known > 0) & ((totals != 0) | ((unknown == 0) & (self.combine != "sum" or totals.min() < 0)))
        is_shown[ROOT] = False
        is_wrapper = (tree.op < 0) & (tree.op_count > WRAPPER_SHARE * tree.op_count[ROOT]) & (own == blank)
        steps = _steps(totals[is_shown & ~is_wrapper] if (is_shown & ~is_wrapper).any() else totals[is_shown])
        ramp = palette.ramp(len(steps) + 1)
        digits = next(n for n in range(3, 18) if all(float(f"{step:.{n}g}") == step for step in steps))
        text = self.text if digits == 3 else partial(self.text, digits=digits)
        fills, notes = {}, {}
        for node in np.flatnonzero((known + unknown)[1:]) + 1:
            name, total = tree.nodes[node].id, float(totals[node])
            if unknown[node] and not is_shown[node]:
                fills[name], notes[name] = palette.UNKNOWN, "unknown"
            else:
                fills |= {name: ramp[bisect_right(steps, total)]} if is_shown[node] else {}
                notes[name] = ("≥ " if unknown[node] else "") + text(total)
        labels = [f"< {text(step)}" for step in steps[:1]] + [f"≥ {text(step)}" for step in steps]
        labels = labels or [text(float(total)) for total in totals[is_shown][:1]]
        key = [*zip(labels[::-1], ramp[::-1], strict=False), ("unknown", palette.UNKNOWN)]
        lines = tuple((self.stroked, colour) for *_, colour in self.strokes[:1])
        return Colouring(tuple(key), fills, self.title, notes, self.strokes, lines, scale=len(labels))


def _steps(values: Any) -> list[float]:
    """Round numbers that part the values into classes."""
    low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 0.0)
    if low >= high:
        return []
    most = len(palette.RAMP) - 1
    if low > 0 and high > _WIDE * low:
        powers = range(math.floor(math.log10(high)) - most, math.floor(math.log10(high)) + 1)
        steps = [float(f"{digit}e{power}") for power in powers for digit in (1, 3)]
    else:
        power = math.floor(math.log10(high / most - low / most))
        width = next(w for digit in (1, 2, 5, 10) if (w := float(f"{digit}e{power}")) >= high / most - low / most)
        steps = [float(f"{(math.floor(low / width) + count) * width:.12g}") for count in range(1, most + 2)]
    return [step for step in steps if low < step <= high][-most:]


@dataclass(frozen=True)
class Marks:
    """`kinds` are labels with their colours. A group that holds several kinds has the first, or the colour `mixed`."""

    title: str
    kinds: Mapping[str, str]
    values: Mapping[str, str]
    strokes: Sequence[Stroke] = ()
    mixed: tuple[str, str] | None = None

    def colouring(self, tree: Tree) -> Colouring:
        key, ranks = list(self.kinds.items()), {label: rank for rank, label in enumerate(self.kinds)}
        own = np.full(len(tree.nodes), -1)
        ops = tree.stripped.graph.ops
        kept = {name: self.values[name] for at in tree.stripped.kept if (name := ops[at].name) in self.values}
        for node, label in (*_placed(tree, self.values), *_placed(tree, kept)):  # an op's own mark comes last
            own[node] = ranks[label]
        first, last = tree.rolled(np.where(own < 0, len(key), own), np.minimum), tree.rolled(own, np.maximum)
        is_mixed = (first != last) & (own < 0) & (self.mixed is not None)
        ranks_shown, held = np.where(own < 0, first, own), np.where(tree.op >= 0, own, -1)
        fills, notes = {}, {}
        for node in (np.flatnonzero(last[1:] >= 0) + 1).tolist():
            name, within = tree.nodes[node].id, held[node : tree.end[node]]
            label, fills[name] = self.mixed if self.mixed and is_mixed[node] else key[ranks_shown[node]]
            count = np.count_nonzero(within >= 0 if is_mixed[node] else within == first[node])
            notes[name] = label if own[node] >= 0 or not count else f"{count:,} of {tree.op_count[node]:,}"
        return Colouring((*key, *filter(None, [self.mixed])), fills, self.title, notes, self.strokes)


def _placed(tree: Tree, values: Mapping[str, Any]) -> Iterator[tuple[int, Any]]:
    index, nodes = tree.stripped.graph.index, tree.node_of.tolist()
    for name, value in values.items():
        if name in index or name in tree:
            yield nodes[index[name]] if name in index else tree.find(name), value


def strokes_along(pairs: Iterable[tuple[str, str]], fill: str) -> list[Stroke]:
    """Lines in a darker shade of a fill."""
    return [(source, target, palette.mix(fill, palette.INK, 0.3)) for source, target in pairs]
