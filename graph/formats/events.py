"""The graphs in a TensorBoard event file or log directory."""

from __future__ import annotations

import io
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from google.protobuf.message import DecodeError

from ..errors import ReadError, check_choice
from ..model import Graph
from ..names import Namer
from .archives import read_json
from .captures import with_captures_in_scope
from .graphdef import decode_graph
from .records import read_records
from .refusals import FROM_TENSORFLOW
from .tf_files import decode_metagraph
from .tf_protos import Event, GraphDef, MetaGraphDef, RunMetadata

_NO_GRAPH = "no graph was logged, or its record is truncated; log one with FileWriter(dir, graph) or tf.summary.graph"
_PLUGINS = {"graph_run_metadata_graph": "trace", "graph_run_metadata": "trace", "graph_keras_model": "keras"}
_MESSAGES = {"graph": GraphDef, "metagraph": MetaGraphDef, "trace": RunMetadata}


class _Logged(NamedTuple):
    run: str
    tag: str
    kind: str
    wall_time: float
    data: bytes


def read_event_file(file: io.BufferedIOBase, name: str, select: str | None) -> Graph:
    return _choose(list(_graphs(file, name, "", {})), name, select)


def read_log_directory(folder: Path, select: str | None) -> Graph:
    """Each folder that holds event files is a run."""
    root = folder.resolve()
    files = [path for path in root.rglob("*tfevents*") if path.is_file() and path.suffix != ".profile-empty"]
    if not files and any(folder.glob("*.index")):
        raise ReadError(f"this folder holds TensorFlow checkpoints, which are only weights; {FROM_TENSORFLOW}")
    if not files:
        raise ReadError("this folder holds no event files (*tfevents*) and no SavedModel; name a model file")
    logged: list[_Logged] = []
    plugins: dict[Path, dict[str, str]] = {}
    for path in sorted(files, key=lambda path: (path.parent, path.name)):
        run = "" if path.parent == root else path.parent.relative_to(root).as_posix()
        with path.open("rb") as file:
            logged += _graphs(file, path.name, run, plugins.setdefault(path.parent, {}))
    return _choose(logged, root.name, select)


def _graphs(file: io.BufferedIOBase, name: str, run: str, plugins: dict[str, str]) -> Iterator[_Logged]:
    """A writer may name a tag's plugin only the first time, so `plugins` remembers it."""
    for record in read_records(file, name):
        try:
            event = Event.FromString(record)
        except DecodeError as error:
            raise ReadError(f"the records of {name} are not TensorBoard events") from error
        for kind, data in (("graph", event.graph_def), ("metagraph", event.meta_graph_def)):
            if data:
                yield _Logged(run, kind, kind, event.wall_time, data)
        for value in event.summary.value:
            plugin = plugins[value.tag] = value.metadata.plugin_data.plugin_name or plugins.get(value.tag, "")
            if plugin in _PLUGINS and value.tensor.string_val:
                yield _Logged(run, value.tag or "trace", _PLUGINS[plugin], event.wall_time, value.tensor.string_val[0])


def _choose(logged: list[_Logged], name: str, select: str | None) -> Graph:
    """The default is the newest. As in TensorBoard, a MetaGraphDef counts only in a run that has no GraphDef."""
    if not logged:
        raise ReadError(_NO_GRAPH)
    plain = {graph.run for graph in logged if graph.kind == "graph"}
    logged = [graph for graph in logged if graph.kind != "metagraph" or graph.run not in plain]
    namer = Namer()
    named = {namer.claim(f"{graph.run}:{graph.tag}" if graph.run else graph.tag): graph for graph in logged}
    last_of_run = {graph.run: graph for graph in logged}
    if select is None:
        chosen = max(reversed(last_of_run.values()), key=lambda graph: graph.wall_time)
    elif select in last_of_run:
        chosen = last_of_run[select]
    else:
        check_choice("run or graph", select, tuple(named))
        chosen = named[select]
    return replace(_decode(chosen, name), choices=tuple(named))


def _decode(logged: _Logged, name: str) -> Graph:
    if logged.kind == "keras":
        return read_json(logged.data, name)
    try:
        message = _MESSAGES[logged.kind].FromString(logged.data)
    except DecodeError as error:
        raise ReadError("the logged graph is damaged") from error
    if logged.kind == "metagraph":
        return decode_metagraph(message, name)
    if logged.kind == "trace":
        traced = [function.pre_optimization_graph for function in message.function_graphs]
        if not traced:
            raise ReadError("the logged trace holds no graph; call a tf.function between trace_on and trace_export")
        message = max(traced, key=lambda graph: len(graph.node))
    return with_captures_in_scope(decode_graph(message, name))
