"""`info`: what a model file holds."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import Any

from .graph.roles import BOUNDARY
from .loading import load

_LISTED_TYPES = 8


@dataclass(frozen=True, kw_only=True)
class Info:
    """`nodes`, `edges` and `control_edges` are those of the top-level graph, as the file states them."""

    name: str
    nodes: int
    edges: int
    control_edges: int | None
    functions: int
    op_types: dict[str, int]
    choices: tuple[str, ...]

    def __str__(self) -> str:
        common = [f"{name or 'untyped'} ×{count:,}" for name, count in self.op_types.items()]
        rows = {
            "nodes": f"{self.nodes:,}",
            "edges": f"{self.edges:,}" + (f", of which {self.control_edges:,} control" if self.control_edges else ""),
            "functions": f"{self.functions:,}" if self.functions else "",
            "op types": ", ".join(common[:_LISTED_TYPES] + ["…"] * (len(common) > _LISTED_TYPES)),
            "select from": ", ".join(self.choices) if len(self.choices) > 1 else "",
        }
        return "\n".join([self.name, *(f"  {key:<12} {value}" for key, value in rows.items() if value)])


def info(graph: Any, *, select: str | None = None, example_inputs: Any = None) -> Info:
    """Describe a graph, or whatever `load` takes."""
    loaded = load(graph, select=select, example_inputs=example_inputs)
    types = Counter(op.type for op in loaded.ops if op.dialect != BOUNDARY)
    return Info(
        name=loaded.name,
        **loaded.counts._asdict(),
        functions=len(loaded.functions),
        op_types=dict(types.most_common()),
        choices=loaded.choices,
    )
