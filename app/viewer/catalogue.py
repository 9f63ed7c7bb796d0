"""What the front end knows of a graph beside its picture, for searching, tracing and the info card."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from ..graph import AttrRef, DType, FlowscopeError, FunctionRef, Graph, Op, Role, Shape, Tensor, TensorSpec
from ..graph.values import described, shown
from ..layout import Hierarchy
from ..layout.tree import Tree
from ..render import palette
from ..render.colouring import Colouring
from ..render.legend import every_mark
from ..render.svg import svg_text

_LONGEST_VALUE = 300  # characters
_MOST_ELEMENTS = 12


class Numbering(dict[Any, int]):
    """Gives each distinct key the next number. Listing it gives the keys in that order."""

    def __missing__(self, key: Any) -> int:
        return self.setdefault(key, len(self))


def catalogue(hierarchy: Hierarchy, modes: Mapping[str, str]) -> dict[str, Any]:
    """Columns for the nodes in depth-first order, for the ops, and for the edges between ops."""
    tree, graph, words = hierarchy.tree, hierarchy.tree.stripped.graph, Numbering()
    nodes, ops, edges = tree.nodes, graph.ops, graph.edges
    reasons = hierarchy.auxiliary
    return {
        "name": graph.name,
        "nodes": {
            "id": [None if node.op >= 0 and node.id == ops[node.op].name else node.id for node in nodes],
            "label": [words[node.label] for node in nodes],
            "kind": [words[node.kind] for node in nodes],
            "parent": tree.parent.tolist(),
            "end": tree.end.tolist(),
            "op": tree.op.tolist(),
            "template": [hierarchy.templates.get(node.id, -1) for node in nodes],
            "reason": [words[reasons[node.id].value if node.id in reasons else ""] for node in nodes],
        },
        "ops": {
            "name": [op.name for op in ops],
            "type": [words[op.type] for op in ops],
            "device": [words[op.device] for op in ops],
        },
        "edges": {name: getattr(edges, name).tolist() for name in ("source", "port", "target", "kind")},
        "modes": list(modes.items()),
        "palette": {
            "group": palette.UNIQUE,
            "ink": palette.INK,
            "outline": palette.OUTLINE,
            "paper": palette.PAPER,
            "open": palette.mix(palette.UNIQUE, palette.PAPER, 0.76),
        },
        "marks": svg_text(every_mark()),
        "words": list(words),
    }


def colours(tree: Tree, colouring: Colouring | None) -> dict[str, Any]:
    """One mode's fills and notes for the nodes, and its strokes between ops."""
    found, words, index = colouring or Colouring(), Numbering(), tree.stripped.graph.index
    return {
        **{name: getattr(found, name) for name in ("key", "title", "lines", "scale")},
        "fills": [words[found.fills.get(node.id, "")] for node in tree.nodes],
        "notes": [words[found.notes.get(node.id, "")] for node in tree.nodes],
        "strokes": [(index[tail], index[head], words[colour]) for tail, head, colour in found.strokes],
        "words": list(words),
    }


def details(graph: Graph, index: int) -> dict[str, Any]:
    """An op's attributes, the types of its operands and outputs, and for a log op the tags that it may write."""
    op = graph.ops[index]
    sources = [source for source in op.inputs if source and not source.outer and source.op in graph]
    read = [graph[source.op] for source in sources]
    return {
        "attributes": [(name, _cut(_shown(op.attrs[name]))) for name in sorted(op.attrs) if name != "_output_shapes"],
        "inputs": [described(other.output(source.port)) for other, source in zip(read, sources, strict=True)],
        "outputs": list(map(described, op.outputs[:_MOST_ELEMENTS])),
        "tags": _strings(read) if op.role is Role.LOG else None,
    }


def _strings(ops: Iterable[Op]) -> list[str]:
    tensors = (op.attrs.get("value") for op in ops)
    small = (_elements(tensor) for tensor in tensors if isinstance(tensor, Tensor) and tensor.spec.dtype == "string")
    return [_text(item) for items in small for item in items]


def _elements(tensor: Tensor) -> list[Any]:
    with suppress(FlowscopeError):  # the values may be in a file that is not there
        return list(tensor.numpy().flat) if tensor.spec.size <= _MOST_ELEMENTS else []
    return []


def _text(value: Any) -> str:
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def _shown(value: Any) -> str:
    match value:
        case DType() | FunctionRef():
            return value.name
        case AttrRef():
            return f"the caller's {value.name}"
        case Shape(dims):
            return shown(dims)
        case TensorSpec():
            return described(value)
        case Tensor():
            return " = ".join(filter(None, [described(value.spec), ", ".join(map(_text, _elements(value)))]))
        case Graph():
            return f"a graph of {len(value):,} ops"
        case list() | tuple():
            return f"[{', '.join(map(_shown, value[:_LONGEST_VALUE]))}]"
        case float():
            return f"{value:.7g}"
    return _text(value[: _LONGEST_VALUE + 1] if isinstance(value, bytes) else value)


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_VALUE else text[:_LONGEST_VALUE] + "…"
