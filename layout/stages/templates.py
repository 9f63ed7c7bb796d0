"""Stage 3: find the groups that have the same structure."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import Any

import numpy as np

from flowscope.graph import FunctionRef, Graph, Op, Tensor
from flowscope.graph.analysis.isomorphism import Labelled, isomorphic

from ..hierarchy import Hierarchy
from ..tree import ROOT, Tree

_GROUP_LABEL = -1
_CONTAINS = -1  # the kind of the edge from a group to its child


@dataclass(frozen=True)
class TemplateOptions:
    """Whether twins must also agree in their ops' output shapes and dtypes, and in their attributes."""

    shapes: bool = False
    attributes: bool = False


def find_templates(hierarchy: Hierarchy, options: TemplateOptions = TemplateOptions()) -> Hierarchy:
    """Give identical groups a shared number, starting at the top level.

    Two groups are identical if their ops correspond one to one in type, nesting and wiring: which output goes to
    which operand, by which kind of edge. Names, node order and what feeds a group from outside do not count.
    """
    tree = hierarchy.tree
    classes = structure_classes(tree, options)
    counts = Counter(classes.values())
    numbers: dict[int, int] = {}
    templates = {
        tree.nodes[group].id: numbers.setdefault(classes[group], len(numbers))
        for group in sorted(classes, key=lambda group: (tree.depth[group], group))
        if counts[classes[group]] > 1
    }
    return replace(hierarchy, templates=MappingProxyType(templates))


def structure_classes(tree: Tree, options: TemplateOptions = TemplateOptions()) -> dict[int, int]:
    """Map each group to one group that stands for all that are identical to it."""
    if len(tree.groups) == 1:
        return {}
    shapes = _Shapes(tree, options)
    classes: dict[int, int] = {}
    literal = shapes.labels.tolist()  # equal for subtrees that match in the order in which they are listed
    hashes = list(literal)
    first_listed: dict[Hashable, int] = {}
    by_hash: dict[int, list[int]] = {}
    for group in reversed(tree.groups[ROOT + 1 :]):
        children = tree.nodes[group].children
        # Most twins are listed alike, which makes them identical without a search.
        twin = first_listed.setdefault((tuple([literal[child] for child in children]), shapes.wiring(group)), group)
        literal[group] = -twin
        if twin != group:
            hashes[group], classes[group] = hashes[twin], classes[twin]
            continue
        hashes[group] = shapes.order_free_hash(group, hashes)
        known = by_hash.setdefault(hashes[group], [])
        matches = (other for other in known if isomorphic(shapes.flattened(group), shapes.flattened(other)))
        classes[group] = next(matches, group)
        if classes[group] == group:
            known.append(group)
    return classes


class _Shapes:
    """The tree's ops as labels and its edges as rows, sorted so that a subtree's rows are adjacent."""

    def __init__(self, tree: Tree, options: TemplateOptions) -> None:
        self.tree = tree
        graph, edges, homes = tree.stripped.graph, tree.stripped.edges, tree.homes
        numbers: dict[Hashable, int] = {}
        self.labels = np.array(
            [
                numbers.setdefault(_label(graph.ops[op], options), len(numbers)) if op >= 0 else _GROUP_LABEL
                for op in tree.op.tolist()
            ]
        )
        order = np.lexsort((homes.source, edges.operand, homes.target, homes.home))
        self.rows = np.column_stack([homes.source, homes.target, edges.port, edges.operand, edges.kind])[order]
        self.ends = np.column_stack([homes.source_child, homes.target_child])[order]
        self.start: list[int] = np.searchsorted(homes.home[order], np.arange(len(tree.nodes) + 1)).tolist()
        self.relative = self.rows.copy()
        self.relative[:, :2] -= homes.home[order, None]

    def wiring(self, group: int) -> bytes:
        return self.relative[self.start[group] : self.start[group + 1]].tobytes()

    def order_free_hash(self, group: int, hashes: list[int]) -> int:
        here = slice(self.start[group], self.start[group + 1])
        edges = [
            (hashes[source], hashes[target], hashes[source_child], hashes[target_child], *labels)
            for (source, target, *labels), (source_child, target_child) in zip(
                self.rows[here].tolist(), self.ends[here].tolist(), strict=True
            )
        ]
        return hash((*sorted(hashes[child] for child in self.tree.nodes[group].children), *sorted(edges)))

    def flattened(self, group: int) -> Labelled:
        end = self.tree.end[group]
        nesting = np.full((end - group - 1, self.rows.shape[1]), _CONTAINS)
        nesting[:, 0], nesting[:, 1] = self.tree.parent[group + 1 : end], np.arange(group + 1, end)
        edges = np.vstack([self.rows[self.start[group] : self.start[end]], nesting])
        edges[:, :2] -= group
        return Labelled(self.labels[group:end], edges)


def _label(op: Op, options: TemplateOptions) -> Hashable:
    operands = [source and source.argument for source in op.inputs]
    label: tuple[Hashable, ...] = (op.dialect.framework, op.dialect.domain, op.type, *operands)
    if options.shapes:
        label += (tuple(op.outputs),)
    if options.attributes:
        label += (_comparable(op.attrs),)
    return label


def _comparable(value: Any) -> Hashable:
    """Leave out what differs between any two ops: bookkeeping attributes, variables' names and tensors' values."""
    if isinstance(value, Mapping):
        names = sorted(name for name in value if not name.startswith("_") and name not in ("shared_name", "debug_name"))
        return tuple((name, _comparable(value[name])) for name in names)
    if isinstance(value, tuple | list):
        return tuple(map(_comparable, value))
    if isinstance(value, Tensor):
        return value.spec
    return None if isinstance(value, Graph | FunctionRef) else repr(value)  # bodies are compared where inlined
