"""A graph's edges as parallel arrays, for algorithms that sweep all of them."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .errors import FlowscopeWarning
from .roles import mutated_operands

if TYPE_CHECKING:
    from .model import Op

Ints = NDArray[np.int64]


def as_ints(array: NDArray[Any]) -> Sequence[int]:
    """The array as Python loops read it quickly, without the memory of a list."""
    return np.ascontiguousarray(array).data


class EdgeKind(IntEnum):
    """The paper's three kinds of edge. A bundle of edges has the lowest kind among them."""

    DATA = 0
    REFERENCE = 1
    CONTROL = 2


@dataclass(frozen=True, eq=False)
class Edges:
    """Edge i goes from output `port[i]` of op `source[i]` to operand `operand[i]` of op `target[i]`.

    Ops are positions in `Graph.ops` and `kind` holds `EdgeKind` values. A control edge has port and operand -1.
    """

    source: Ints
    port: Ints
    target: Ints
    operand: Ints
    kind: Ints

    def __post_init__(self) -> None:
        for column in vars(self).values():
            column.flags.writeable = False

    def __len__(self) -> int:
        return len(self.source)

    def select(self, which: NDArray[Any]) -> Edges:
        """The edges picked by a mask or by indices."""
        return Edges(*(column[which] for column in vars(self).values()))


def index_edges(ops: Sequence[Op], index: Mapping[str, int]) -> Edges:
    """Resolve the ops' inputs. One that names no op makes no edge, and is warned of."""
    data, reference, control = (kind.value for kind in EdgeKind)
    flat: list[int] = []
    for target, op in enumerate(ops):
        mutated = mutated_operands(op.dialect, op.type)
        for operand, source in enumerate(op.inputs):
            if source is not None and not source.outer:
                kind = reference if operand < mutated else data
                flat += (index.get(source.op, -1), source.port, target, operand, kind)
        for name in op.controls:
            flat += (index.get(name, -1), -1, target, -1, control)
    edges = Edges(*np.array(flat, dtype=np.int64).reshape(-1, 5).T)
    dangling = edges.target[edges.source < 0]
    if len(dangling):
        op = ops[dangling[0]]
        wanted = [source.op for source in op.inputs if source and not source.outer] + list(op.controls)
        missing = next(name for name in wanted if name not in index)
        more = f", nor are {len(dangling) - 1} more inputs" if len(dangling) > 1 else ""
        message = f"{op.name!r} reads {missing!r}, which is not in the graph{more}"
        warnings.warn(message, FlowscopeWarning, stacklevel=2)
    return edges.select(edges.source >= 0)
