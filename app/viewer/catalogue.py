"""What the front end knows of a graph beside its picture, for searching, tracing and the info card."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from ..graph import AttrRef, DType, FlowscopeError, FunctionRef, Graph, Op, Role, Shape, Tensor, TensorSpec
from ..graph.values import shown
from ..layout import Hierarchy
from ..render import palette
from ..render.colouring import BY_OP, colouring
from ..render.legend import every_mark
from ..render.svg import svg_text

_LONGEST_VALUE = 300  # characters
_MOST_ELEMENTS = 12


class Numbering(dict[Any, int]):
    """Gives each distinct key the next number. Listing it gives the keys in that order."""

    def __missing__(self, key: Any) -> int:
        return self.setdefault(key, len(self))


def catalogue(hierarchy: Hierarchy) -> dict[str, Any]:
    """Columns for the nodes in depth-first order, for the ops, and for the edges between ops."""
    tree, graph, words = hierarchy.tree, hierarchy.tree.stripped.graph, Numbering()
    nodes, ops, edges = tree.nodes, graph.ops, graph.edges
    reasons, colours = hierarchy.auxiliary, {}
    for mode in BY_OP:
        key, fills = colouring(tree, mode) or ((), {})
        colours[mode] = {"key": key, "fills": [words[fills.get(node.id, "")] for node in nodes]}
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
        "colours": colours,
        "palette": {
            "group": palette.UNIQUE,
            "outline": palette.OUTLINE,
            "paper": palette.PAPER,
            "open": palette.mix(palette.UNIQUE, palette.PAPER, 0.76),
        },
        "marks": svg_text(every_mark()),
        "words": list(words),
    }


def details(graph: Graph, index: int) -> dict[str, Any]:
    """An op's attributes, the types of its operands and outputs, and for a log op the tags that it may write."""
    op = graph.ops[index]
    sources = [source for source in op.inputs if source and not source.outer and source.op in graph]
    read = [graph[source.op] for source in sources]
    return {
        "attributes": [(name, _cut(_shown(op.attrs[name]))) for name in sorted(op.attrs) if name != "_output_shapes"],
        "inputs": [_spec(other.output(source.port)) for other, source in zip(read, sources, strict=True)],
        "outputs": list(map(_spec, op.outputs[:_MOST_ELEMENTS])),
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


def _spec(spec: TensorSpec) -> str:
    return " ".join(filter(None, [spec.dtype, None if spec.shape is None else shown(spec.shape)]))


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
            return _spec(value)
        case Tensor():
            return " = ".join(filter(None, [_spec(value.spec), ", ".join(map(_text, _elements(value)))]))
        case Graph():
            return f"a graph of {len(value):,} ops"
        case list() | tuple():
            return f"[{', '.join(map(_shown, value[:_LONGEST_VALUE]))}]"
        case float():
            return f"{value:.7g}"
    return _text(value[: _LONGEST_VALUE + 1] if isinstance(value, bytes) else value)


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_VALUE else text[:_LONGEST_VALUE] + "…"
