"""What a bundle of edges carries: its label and its size."""

from __future__ import annotations

from collections.abc import Iterable

from flowscope.graph import TensorSpec

from .stages.stripping import Stripped

_PORTS = 1 << 32
_LONGEST_NAME = 16  # of a symbolic dimension; exporters make up longer ones that say nothing
_MAX_ELEMENTS = 1 << 62


class Tensors:
    """Numbers the tensors on a graph's edges, and describes each at most once."""

    def __init__(self, stripped: Stripped) -> None:
        edges = stripped.edges
        self._ops = stripped.graph.ops
        self._on_edge: list[int] = (edges.source * _PORTS + edges.port % _PORTS).tolist()
        self._known: dict[int, tuple[str, int]] = {}

    def on(self, edges: Iterable[int]) -> frozenset[int]:
        """The distinct tensors on these edges. An op's control edges count as one, of no size."""
        return frozenset(map(self._on_edge.__getitem__, edges))

    def describe(self, tensors: frozenset[int]) -> tuple[str, int]:
        """Return a label such as `?×28×28` or `3 tensors`, and the number of elements."""
        found = [self._one(tensor) for tensor in tensors if tensor % _PORTS != _PORTS - 1]
        if len(found) == 1:
            return found[0]
        return f"{len(found)} tensors" if found else "", sum(size for _, size in found)

    def _one(self, tensor: int) -> tuple[str, int]:
        if tensor not in self._known:
            op, port = divmod(tensor, _PORTS)
            spec = self._ops[op].output(port)
            self._known[tensor] = shape_label(spec), min(max(spec.size, 0), _MAX_ELEMENTS)
        return self._known[tensor]


def shape_label(spec: TensorSpec) -> str:
    if spec.shape is None:
        return ""
    known = (dim if isinstance(dim, int) or (dim and len(dim) <= _LONGEST_NAME) else "?" for dim in spec.shape)
    return "×".join(map(str, known)) or "scalar"
