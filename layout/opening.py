"""Which groups are open."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal

import numpy as np

from flowscope.graph import OptionError

from .hierarchy import Hierarchy
from .tree import ROOT, Tree

Depth = int | Literal["all"]
WRAPPER_SHARE = 0.9


def open_to_depth(hierarchy: Hierarchy, depth: Depth) -> frozenset[int]:
    """Open this many levels. Wrappers open without counting, and auxiliary groups open only for `all`."""
    tree = hierarchy.tree
    if depth == "all":
        return frozenset(tree.groups)
    if isinstance(depth, bool) or not isinstance(depth, int | np.integer) or depth < 1:
        raise OptionError(f"depth must be 'all' or a whole number from 1 up, not {depth!r}")
    main_ops = tree.totals((tree.op >= 0) & (hierarchy.aside == ROOT))
    opened = set()
    pending = [(ROOT, 1)]
    while pending:
        group, level = pending.pop()
        opened.add(group)
        for child in tree.nodes[group].children:
            kind = tree.nodes[child].kind
            if kind == "op" or hierarchy.aside[child] == child:
                continue
            if kind == "group" and main_ops[child] > WRAPPER_SHARE * main_ops[ROOT]:
                pending.append((child, level))
            elif level < depth:
                pending.append((child, level + 1))
    return frozenset(opened)


def expanded(tree: Tree, opened: frozenset[int], ids: Iterable[str]) -> frozenset[int]:
    """Also open these nodes, and the groups around them. For an op, that brings it into view."""
    more = set(opened)
    for node in map(tree.find, ids):
        while node not in more:
            if tree.nodes[node].kind != "op":
                more.add(node)
            node = int(tree.parent[node])
    return frozenset(more)


def revealing(tree: Tree, opened: frozenset[int], names: Iterable[str], most: int) -> frozenset[int]:
    """Also open the way to these ops and nodes, outermost groups first, for as long as at most `most` nodes show."""
    index = tree.stripped.graph.index
    nodes = (
        tree.node_of[index[name]] if name in index else tree.find(name)
        for name in names
        if name in index or name in tree
    )
    wanted = expanded(tree, opened, (tree.nodes[node].id for node in set(nodes) if node != ROOT)) - opened
    more, room = set(opened), most - sum(len(tree.nodes[group].children) for group in opened)
    for group in sorted(wanted, key=lambda group: (tree.depth[group], group)):
        if tree.parent[group] in more and len(tree.nodes[group].children) <= room:
            more.add(group)
            room -= len(tree.nodes[group].children)
    return frozenset(more)


def collapsed(tree: Tree, opened: frozenset[int], node_id: str) -> frozenset[int]:
    """Close a node and all within it."""
    node = tree.find(node_id)
    end = tree.end[node]
    return frozenset(group for group in opened if not node <= group < end)


def ids_of(tree: Tree, opened: frozenset[int]) -> tuple[str, ...]:
    """The open groups, each before those within it."""
    return tuple(tree.nodes[group].id for group in sorted(opened - {ROOT}))
