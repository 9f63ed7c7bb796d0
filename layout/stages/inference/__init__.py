"""Stage 2, continued: give groups to the levels whose names make none."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from flowscope.graph.names import Namer

from ...hierarchy import Hierarchy
from ...tree import Node, Tree
from .labels import contents, numbered
from .levels import Levels
from .parts import Flow, Part
from .prefixes import by_prefix
from .regions import by_cuts, name_ends
from .remainders import by_exits, by_sections
from .weights import join_weights

_MAX_NESTING = 8


@dataclass(frozen=True)
class InferOptions:
    """Which levels are crowded. Training machinery and long series do not count.

    Attributes:
        max_loose: a level with more single ops than this gets inferred groups.
        max_boxes: a level with more scopes than this has them gathered too. One that keeps more boxes than this after
            all other rules is cut into sections.
    """

    max_loose: int = 40
    max_boxes: int = 60


def infer(hierarchy: Hierarchy, options: InferOptions = InferOptions()) -> Hierarchy:
    """Find groups from names and wiring. No scope is split or renamed, and no cycle is made.

    Infer straight after `group`, since the findings of later stages do not carry over.
    """
    tree = hierarchy.tree
    crowded = [group for group in tree.groups if len(tree.nodes[group].children) > options.max_loose]
    if not crowded:
        return hierarchy
    levels, drafts = Levels(tree, options.max_loose, options.max_boxes), _Drafts(tree)
    for group in crowded:
        flow, machinery = levels.read(group)
        parts = flow.parts
        if flow.crowd > options.max_loose:
            parts = name_ends(_divide(join_weights(flow), options, _MAX_NESTING)).parts
        drafts.replace_children(group, parts + machinery)
    if len(drafts.nodes) == len(tree.nodes):
        return hierarchy
    return Hierarchy(Tree.build(tree.stripped, drafts.nodes, tree.aliases))


def _divide(flow: Flow, options: InferOptions, nesting: int) -> Flow:
    for rule in (by_prefix, by_cuts, lambda flow: by_exits(flow, options.max_loose)):
        if flow.crowd > options.max_loose and nesting > 0:
            flow = rule(flow)
    if flow.crowd > options.max_boxes:
        flow = by_sections(flow)
    pending = list(flow.parts)
    while pending:
        part = pending.pop()
        inner = flow.of(part.children) if len(part.children) > options.max_loose else None
        if inner and inner.crowd > options.max_loose:
            part.children = _divide(inner, options, nesting - 1).parts
        else:
            pending += part.children
    return flow


class _Drafts:
    def __init__(self, tree: Tree) -> None:
        self.tree, self.nodes = tree, list(tree.nodes)
        self.namer = Namer(node.id for node in tree.nodes if node.id.endswith("}"))
        self.op = np.where(tree.op < 0, len(tree.stripped.graph), tree.op)

    def replace_children(self, group: int, parts: list[Part]) -> None:
        if any(part.children for part in parts):
            scope = self.nodes[group].id
            self.nodes[group] = self.nodes[group]._replace(children=self.add(parts, scope, scope))

    def add(self, parts: list[Part], parent: str, scope: str) -> list[int]:
        """Recursion is safe, as inferred groups nest only a few deep."""
        added = []
        for part, label in zip(parts, numbered(parts), strict=True):
            if not part.children:
                added.append(part.nodes[0])
                continue
            first = min(int(self.op[node : self.tree.end[node]].min()) for node in part.nodes)
            name = self.tree.stripped.graph.ops[first].name.lstrip("/").removeprefix(f"{scope}/")
            node_id = self.namer.claim(f"{parent}/{{{name}}}" if parent else f"{{{name}}}")
            children = self.add(part.children, node_id, scope)
            added.append(len(self.nodes))
            self.nodes.append(Node(node_id, "group", label, children, inferred=True, contents=contents(part)))
        return added
