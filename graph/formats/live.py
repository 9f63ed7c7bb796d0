"""Graphs from a framework's live objects. They are told by their classes' names, so no framework is imported here."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

from ..errors import OptionError, ReadError
from ..model import Graph
from ..roles import KERAS, TORCH, WEIGHT_COUNT, Dialect


def _classes(source: Any) -> set[tuple[str, str]]:
    return {(kind.__module__.partition(".")[0], kind.__name__) for kind in type(source).__mro__}


def model_dialect(source: Any) -> Dialect | None:
    """Whether this is a Keras or a PyTorch model. One of Keras on the PyTorch backend is also a Module."""
    classes = _classes(source)
    if not classes.isdisjoint({("keras", "Model"), ("tf_keras", "Model")}):
        return KERAS
    return None if classes.isdisjoint({("torch", "Module"), ("torch", "ExportedProgram")}) else TORCH


def from_object(source: Any, example_inputs: Any = None) -> Graph:
    classes, dialect = _classes(source), model_dialect(source)
    names, message = {name for _, name in classes}, getattr(getattr(source, "DESCRIPTOR", None), "name", None)
    if dialect == TORCH:
        from .torch_fx import from_torch

        return from_torch(source, example_inputs)
    if example_inputs is not None:
        raise OptionError("example_inputs are only for a PyTorch module")
    if ("flowscope", "Graph") in classes:  # one that is being built
        frozen: Graph = source.frozen()
        return frozen
    if ("flowscope", "Session") in classes:
        placed: Graph = source._placed()
        return placed
    if dialect == KERAS:
        from .archives import read_json

        try:
            text = source.to_json()
        except (NotImplementedError, TypeError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise ReadError(f"Keras cannot describe {source.name} ({cause}); export it as a SavedModel") from error
        return _with_weight_counts(read_json(text, source.name), source)
    if ("networkx", "Graph") in classes or ("igraph", "Graph") in classes:
        from .generic import from_igraph, from_networkx

        return from_networkx(source, str(source.name)) if ("networkx", "Graph") in classes else from_igraph(source)
    if ("torch", "ONNXProgram") in classes:
        source, message = source.model_proto, "ModelProto"
    if message == "ModelProto":
        from .onnx_model import decode_model

        return decode_model(source, source.graph.name)
    if "ConcreteFunction" in names:
        source = source.graph
    elif "PolymorphicFunction" in names or hasattr(source, "get_concrete_function"):
        raise ReadError("a tf.function has no graph until it is traced; pass its get_concrete_function(...)")
    if hasattr(source, "as_graph_def"):
        source, message = source.as_graph_def(add_shapes=True), "GraphDef"
    if message in ("GraphDef", "MetaGraphDef"):
        from .tf_files import read_binary

        # TensorFlow's message classes are not TensorBoard's, so the graph crosses over as bytes.
        return read_binary(source.SerializeToString(), "graph", None) or Graph(())
    raise ReadError(f"cannot read a graph from a {type(source).__name__}; give a model file's path or a live model")


def _with_weight_counts(graph: Graph, model: Any) -> Graph:
    """No formula tells how many weights a custom layer has. One that several layers share counts for the first."""
    counts, seen = {}, set[int]()
    pending = [("", layer) for layer in reversed(model.layers)]
    while pending:
        scope, layer = pending.pop()
        if scope + layer.name in graph:
            own = [weight for weight in layer.weights if id(weight) not in seen]
            seen.update(map(id, own))
            counts[scope + layer.name] = sum(math.prod(map(int, weight.shape)) for weight in own)
        else:
            pending += [(f"{scope}{layer.name}/", inner) for inner in reversed(getattr(layer, "layers", []))]
    ops = (op._replace(attrs={**op.attrs, WEIGHT_COUNT: counts.get(op.name, 0)}) for op in graph.ops)
    return replace(graph, ops=tuple(ops))
