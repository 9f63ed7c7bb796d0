"""GraphDef messages to graphs, and back."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ..errors import GraphError, LimitError
from ..limits import MAX_OPS
from ..model import Graph, Op, Source
from ..roles import BOUNDARY, TENSORFLOW
from ..values import TensorSpec
from .tf_attrs import TfAttrs, encode_attrs
from .tf_outputs import TfOutputs
from .tf_protos import FunctionDef, GraphDef
from .tf_tensors import decode_dtype

_MAX_PORT_DIGITS = 9


def decode_graph(proto: Any, name: str, op_defs: Iterable[Any] = ()) -> Graph:
    """Convert a GraphDef. `op_defs` are op signatures, which tell the dtypes of outputs."""
    if len(proto.node) > MAX_OPS:
        raise LimitError(f"the graph has {len(proto.node):,} ops; the limit is {MAX_OPS:,}")
    signatures = {op_def.name: op_def for op_def in op_defs}
    functions = {function.signature.name: _decode_function(function, signatures) for function in proto.library.function}
    extras = GraphDef(version=proto.version)
    if proto.HasField("versions"):
        extras.versions.CopyFrom(proto.versions)
    if proto.HasField("library"):
        extras.library.SetInParent()
        extras.library.gradient.extend(proto.library.gradient)
        extras.library.registered_gradients.extend(proto.library.registered_gradients)
    ops = _decode_nodes(proto.node, signatures)
    return Graph(tuple(ops), name, functions=functions, extras=extras.SerializeToString())


def encode_graph(graph: Graph) -> Any:
    proto = GraphDef.FromString(graph.extras)
    _encode_nodes(graph.ops, proto.node)
    for function in graph.functions.values():
        body = proto.library.function.add()
        body.MergeFromString(function.extras)
        _encode_nodes((op for op in function.ops if op.name not in function.parameters), body.node_def)
    return proto


def _decode_nodes(nodes: Iterable[Any], signatures: Mapping[str, Any]) -> list[Op]:
    ops = []
    shared: dict[str, str] = {}  # a million ops have a few dozen types and devices between them
    sources: dict[str, Source] = {}
    for index, node in enumerate(nodes):
        inputs, controls = [], []
        for text in node.input:
            if text.startswith("^"):
                controls.append(text[1:])
            else:
                source = sources.get(text)
                if source is None:
                    source = sources[text] = _parse_source(text) if ":" in text else Source(text)
                inputs.append(source)
        op_type, device = node.op, node.device
        ops.append(
            Op(
                node.name or f"{op_type}_{index}",
                shared.setdefault(op_type, op_type),
                tuple(inputs),
                tuple(controls),
                TfAttrs(node),
                TfOutputs(node, signatures),
                shared.setdefault(device, device),
            )
        )
    return ops


def _parse_source(text: str) -> Source:
    """Parse `op:port`, or a function body's `op:argument:port`."""
    head, _, port = text.rpartition(":")
    if not port.isdecimal() or len(port) > _MAX_PORT_DIGITS:
        return Source(text)
    op, _, argument = head.partition(":")
    return Source(op, int(port), argument)


def _decode_function(proto: Any, signatures: Mapping[str, Any]) -> Graph:
    parameters = [
        Op(
            arg.name,
            "Input",
            outputs=(TensorSpec(decode_dtype(arg.type).name if arg.type else None),),
            dialect=BOUNDARY,
        )
        for arg in proto.signature.input_arg
    ]
    extras = FunctionDef()
    extras.CopyFrom(proto)
    extras.ClearField("node_def")
    return Graph(
        (*parameters, *_decode_nodes(proto.node_def, signatures)),
        proto.signature.name,
        parameters=tuple(op.name for op in parameters),
        results=tuple(
            _parse_source(proto.ret[arg.name]) for arg in proto.signature.output_arg if arg.name in proto.ret
        ),
        extras=extras.SerializeToString(deterministic=True),
    )


def _encode_nodes(ops: Iterable[Op], nodes: Any) -> None:
    for op in ops:
        if op.dialect != TENSORFLOW or None in op.inputs:
            raise GraphError(f"{op.name!r} is not a TensorFlow op, so a GraphDef cannot hold it")
        inputs = [_format_source(source) for source in op.inputs if source] + [f"^{name}" for name in op.controls]
        node = nodes.add(name=op.name, op=op.type, input=inputs, device=op.device)
        encode_attrs(op.attrs, node)
        if isinstance(op.attrs, TfAttrs):
            op.attrs.copy_annotations(node)


def _format_source(source: Source) -> str:
    if source.argument:
        return f"{source.op}:{source.argument}:{source.port}"
    return source.text
