"""Sum per-op values over the groups that a diagram shows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..graph import Graph
from ..layout import ExtractOptions, Hierarchy, Options
from ..layout.opening import open_to_depth
from ..layout.pipeline import organise, set_aside
from ..layout.tree import ROOT, Tree

_DEEPEST = 2


def hierarchy_of(graph: Graph) -> Hierarchy:
    return set_aside(organise(graph, Options(), (), lambda stage: None), ExtractOptions(), ())


def sums(tree: Tree, columns: Sequence[Sequence[Any]]) -> dict[str, tuple[Any, ...]]:
    """By group id, with "" for the whole graph. Each column has a number for each op."""
    totals = []
    for column in columns:
        own = np.zeros(len(tree.nodes), dtype=object)  # Python's integers do not overflow
        np.add.at(own, tree.node_of, np.array(column, dtype=object))
        totals.append(tree.rolled(own, np.add))
    return {tree.nodes[group].id: tuple(total[group] for total in totals) for group in tree.groups}


def outline(hierarchy: Hierarchy, most: int) -> dict[str, str]:
    """Groups by id with their indented labels, down to the depth at which at most `most` are in sight."""
    tree, found = hierarchy.tree, dict[str, str]()
    for depth in range(1, _DEEPEST + 1):
        opened = open_to_depth(hierarchy, depth)
        shown = [group for group in tree.groups[ROOT + 1 :] if tree.parent[group] in opened]
        if found and len(shown) > most:
            break
        found = {tree.nodes[group].id: "  " * (tree.depth[group] - 1) + tree.nodes[group].label for group in shown}
    return found
