"""The one graph model that every reader produces and everything else consumes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from types import MappingProxyType
from typing import Any, NamedTuple

from .edges import Edges, index_edges
from .errors import GraphError, LimitError
from .limits import MAX_OPS
from .roles import BOUNDARY, TENSORFLOW, Dialect, Role, role_of
from .values import TensorSpec

_UNKNOWN = TensorSpec()


class Source(NamedTuple):
    """One output of an op, as seen by a consumer.

    In a TensorFlow function body `port` counts within the output argument named `argument`.
    In a subgraph `outer` says how many enclosing graphs to go up to find `op`.
    """

    op: str
    port: int = 0
    argument: str = ""
    outer: int = 0

    @property
    def text(self) -> str:
        """As a GraphDef's input: the op's name, and the port unless it is the first."""
        return f"{self.op}:{self.port}" if self.port else self.op


class Op(NamedTuple):
    """One operation.

    `inputs` are in operand order, with None for an omitted optional one. `controls` name ops that must run first.
    `path` is the op's scopes followed by its short name, where splitting `name` at slashes would not give them.
    """

    name: str
    type: str
    inputs: tuple[Source | None, ...] = ()
    controls: tuple[str, ...] = ()
    attrs: Mapping[str, Any] = MappingProxyType({})
    outputs: Sequence[TensorSpec] = ()
    device: str = ""
    dialect: Dialect = TENSORFLOW
    path: tuple[str, ...] = ()

    @property
    def role(self) -> Role:
        """Whether this is an ordinary operation, a constant or a log op."""
        return role_of(self.dialect, self.type)

    @property
    def segments(self) -> tuple[str, ...]:
        """The enclosing scopes, outermost first, and then the short name."""
        return self.path or split_name(self.name)

    def output(self, port: int) -> TensorSpec:
        """What is known of one output."""
        return self.outputs[port] if port < len(self.outputs) else _UNKNOWN


def split_name(name: str) -> tuple[str, ...]:
    """Split at slashes. Leading, trailing and doubled slashes make no nameless scope."""
    parts = name.split("/")
    return tuple(parts) if all(parts) else tuple(filter(None, parts)) or (name,)


class Counts(NamedTuple):
    """A top-level graph's size as its file states it. `control_edges` is None where the format has no such thing."""

    nodes: int
    edges: int
    control_edges: int | None


class Inlined(NamedTuple):
    """A call whose bodies were copied in: how many inputs are its own, and each body with its ops' new names."""

    operands: int
    bodies: tuple[tuple[Graph, Mapping[str, str]], ...]


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """An immutable dataflow graph: a whole model, a function body or a subgraph.

    `parameters` name the ops that stand for a body's arguments and `results` are what it returns.
    `functions` is the library that calls refer to; subgraphs are attributes of their ops.
    `extras` is what the file held beside ops and functions, kept encoded so that it can be written back.
    `choices` name all the graphs of a source that can have several. `stated` is set where the ops are not one for
    one the file's nodes. `tensors` are the outputs that have names of their own, as ONNX's values do.
    `defaults` are the attributes that a function has where its caller gives none.
    `calls` are the ops whose bodies `inline` has copied in.
    """

    ops: tuple[Op, ...]
    name: str = ""
    parameters: tuple[str, ...] = ()
    results: tuple[Source, ...] = ()
    functions: Mapping[str, Graph] = field(default_factory=dict)
    extras: bytes = b""
    choices: tuple[str, ...] = ()
    stated: Counts | None = None
    tensors: Mapping[str, Source] = field(default_factory=dict)
    defaults: Mapping[str, Any] = field(default_factory=dict)
    calls: Mapping[str, Inlined] = field(default_factory=dict)

    def __post_init__(self) -> None:
        object.__setattr__(self, "ops", tuple(self.ops))
        object.__setattr__(self, "functions", MappingProxyType(dict(self.functions)))
        if len(self.ops) > MAX_OPS:
            raise LimitError(f"the graph has {len(self.ops):,} ops; the limit is {MAX_OPS:,}")
        if len(self.index) != len(self.ops):
            name, count = Counter(op.name for op in self.ops).most_common(1)[0]
            raise GraphError(f"{count} ops are named {name!r}, but names must be unique")

    @cached_property
    def index(self) -> Mapping[str, int]:
        """Each op's position in `ops`, by name."""
        return MappingProxyType({op.name: position for position, op in enumerate(self.ops)})

    @cached_property
    def edges(self) -> Edges:
        """Every edge between two ops of this graph, parallel ones included."""
        return index_edges(self.ops, self.index)

    @cached_property
    def tensor_names(self) -> Mapping[Source, str]:
        """`tensors` the other way round."""
        return MappingProxyType({source: name for name, source in self.tensors.items()})

    @property
    def counts(self) -> Counts:
        """Edges count with repeats and control edges. Inputs, outputs and weights that are not nodes do not count."""
        if self.stated:
            return self.stated
        ops = [op for op in self.ops if op.dialect != BOUNDARY]
        controls = sum(len(op.controls) for op in ops)
        edges = controls + sum(len(op.inputs) - op.inputs.count(None) for op in ops)
        return Counts(len(ops), edges, controls if controls or any(op.dialect == TENSORFLOW for op in ops) else None)

    def op_named(self, name: str) -> str | None:
        """The op that has this name, or that gives the tensor that has it."""
        if not isinstance(name, str):
            return None
        head, _, port = name.rpartition(":")
        giver = self.tensors[name].op if name in self.tensors else head if port.isdecimal() else None
        return next((found for found in (name, giver) if found in self), None)

    def spec(self, source: Source | None) -> TensorSpec:
        """What is known of the tensor that an op reads."""
        return self[source.op].output(source.port) if source and not source.outer and source.op in self else _UNKNOWN

    def to_networkx(self) -> Any:
        """A `MultiDiGraph` by op name.

        Nodes have `type`, `label`, `scope` and `device`. Edges have `kind`, `port` and `operand`.
        """
        from .formats.generic import to_networkx

        return to_networkx(self)

    def to_igraph(self) -> Any:
        """The same as an `igraph.Graph`, with each op's name in `name`."""
        from .formats.generic import networkx_to_igraph

        return networkx_to_igraph(self.to_networkx())

    def to_dot(self) -> str:
        """The graph in Graphviz's DOT language, with a cluster for each scope."""
        from .formats.dot_writer import dot_text

        return dot_text(self.to_networkx(), {op.name: op.segments[:-1] for op in self.ops})

    def __getitem__(self, name: str) -> Op:
        return self.ops[self.index[name]]

    def __contains__(self, name: object) -> bool:
        return name in self.index

    def __len__(self) -> int:
        return len(self.ops)

    def __repr__(self) -> str:
        return f"<Graph {self.name!r}: {len(self.ops):,} ops, {len(self.functions):,} functions>"
