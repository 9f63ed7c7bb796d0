"""Stage 2: nest the ops by namespace."""

from __future__ import annotations

from dataclasses import dataclass
from types import MappingProxyType

from flowscope.graph import LimitError
from flowscope.graph.limits import MAX_SCOPE_DEPTH
from flowscope.graph.names import Namer

from ..hierarchy import Hierarchy
from ..tree import ROOT, Node, Tree
from .stripping import Stripped

Path = tuple[str, ...]


@dataclass(frozen=True)
class GroupOptions:
    """With `scopes` off every op is at the top level. With `dissolve` off a scope of one child stays a group."""

    scopes: bool = True
    dissolve: bool = True


def group(stripped: Stripped, options: GroupOptions = GroupOptions()) -> Hierarchy:
    """Make a group of each scope.

    An op that is named like a scope moves inside it, as `conv1/(conv1)`. A scope with a single child merges with
    that child and shows their joined path.

    Raises:
        LimitError: if scopes nest too deep.
    """
    if options.scopes:
        drafts = _nest(stripped)
    else:
        ops = stripped.graph.ops
        leaves = [Node(ops[op].name, "op", "/".join(ops[op].segments[-2:]), (), op) for op in stripped.kept]
        drafts = [Node("", "group", "", range(1, len(leaves) + 1)), *leaves]
    aliases = _dissolve(drafts) if options.dissolve else {}
    return Hierarchy(Tree.build(stripped, drafts, MappingProxyType(aliases)))


def _nest(stripped: Stripped) -> list[Node]:
    ops = stripped.graph.ops
    paths = [ops[op].segments for op in stripped.kept]
    scopes: set[Path] = {()}
    for scope in {path[:-1] for path in paths}:
        if len(scope) > MAX_SCOPE_DEPTH:
            raise LimitError(f"scope {scope[0]!r} nests {len(scope):,} deep; the limit is {MAX_SCOPE_DEPTH:,}")
        while scope not in scopes:
            scopes.add(scope)
            scope = scope[:-1]
    names = [ops[op].name for op in stripped.kept]
    heads = [path in scopes and path[-1] == name.rpartition("/")[2] for path, name in zip(paths, names, strict=True)]
    namer = Namer(name for name, head in zip(names, heads, strict=True) if not head)

    children: dict[Path, list[int]] = {(): []}
    drafts = [Node("", "group", "", children[()])]
    for op, name, path, head in zip(stripped.kept, names, paths, heads, strict=True):
        scope = path if head else path[:-1]
        if scope not in children:
            for inner in (scope[:depth] for depth in range(1, len(scope) + 1)):
                if inner not in children:
                    children[inner[:-1]].append(len(drafts))
                    children[inner] = []
                    drafts.append(Node(namer.claim("/".join(inner)), "group", inner[-1], children[inner]))
        label = f"({path[-1]})" if head else path[-1]
        children[scope].append(len(drafts))
        drafts.append(Node(namer.claim("/".join((*path, label))) if head else name, "op", label, (), op))
    return drafts


def _dissolve(drafts: list[Node]) -> dict[str, str]:
    """Merge in place, and return the ids that were given up, each with the id that replaces it."""
    aliases = {}
    merged = {ROOT}
    for index, node in enumerate(drafts):
        if len(node.children) != 1 or index in merged:
            continue
        chain = [node]
        while len(chain[-1].children) == 1:
            merged.add(chain[-1].children[0])
            chain.append(drafts[chain[-1].children[0]])
        last = chain[-1]
        node_id = last.id if last.kind == "op" else node.id
        drafts[index] = last._replace(id=node_id, label="/".join(link.label for link in chain))
        aliases.update({link.id: node_id for link in chain if link.id != node_id})
    return aliases
