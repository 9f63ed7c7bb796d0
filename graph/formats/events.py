"""The graph in a TensorBoard event file or log directory."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError

from ..errors import ReadError
from ..model import Graph
from .graphdef import decode_graph
from .records import read_records
from .tf_files import decode_metagraph
from .tf_protos import Event, GraphDef, MetaGraphDef, RunMetadata

_NO_GRAPH = (
    "no op graph was logged, or its record is truncated; log one with FileWriter(dir, graph) or tf.summary.graph"
)
_TRACE_PLUGINS = ("graph_run_metadata_graph", "graph_run_metadata")


class _Logged(NamedTuple):
    wall_time: float
    data: bytes
    message_type: Any


def read_event_file(path: Path) -> Graph:
    """Return the last graph in the file."""
    return _decode(_last_graph([path]), path.name)


def read_log_directory(folder: Path) -> Graph:
    """Return the newest graph of any run. Each folder that holds event files is a run."""
    files = [path for path in folder.rglob("*tfevents*") if path.is_file() and path.suffix != ".profile-empty"]
    if not files:
        raise ReadError("this folder holds no event files (*tfevents*); name a model file or a log directory")
    runs = groupby(sorted(files, key=lambda path: (path.parent, path.name)), key=lambda path: path.parent)
    logged = [graph for _, paths in runs if (graph := _last_graph(paths))]
    return _decode(max(logged, key=lambda graph: graph.wall_time, default=None), folder.resolve().name)


def _last_graph(paths: Iterable[Path]) -> _Logged | None:
    """As in TensorBoard, a run's last GraphDef wins. A MetaGraphDef or a trace serves only if there is none."""
    plain = other = None
    for path in paths:
        for record in read_records(path):
            try:
                event = Event.FromString(record)
            except DecodeError as error:
                raise ReadError(f"the records of {path.name} are not TensorBoard events") from error
            if event.graph_def:
                plain = _Logged(event.wall_time, event.graph_def, GraphDef)
            elif event.meta_graph_def:
                other = _Logged(event.wall_time, event.meta_graph_def, MetaGraphDef)
            for value in event.summary.value:
                if value.metadata.plugin_data.plugin_name in _TRACE_PLUGINS and value.tensor.string_val:
                    other = _Logged(event.wall_time, value.tensor.string_val[0], RunMetadata)
    return plain or other


def _decode(logged: _Logged | None, name: str) -> Graph:
    if logged is None:
        raise ReadError(_NO_GRAPH)
    try:
        message = logged.message_type.FromString(logged.data)
    except DecodeError as error:
        raise ReadError("the logged graph is damaged") from error
    if logged.message_type is MetaGraphDef:
        return decode_metagraph(message, name)
    if logged.message_type is RunMetadata:
        traced = [function.pre_optimization_graph for function in message.function_graphs]
        if not traced:
            raise ReadError("the logged trace holds no graph; call a tf.function between trace_on and trace_export")
        message = max(traced, key=lambda graph: len(graph.node))
    return decode_graph(message, name)
