"""The graph in a TensorBoard event file or log directory."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from google.protobuf.message import DecodeError

from ..errors import ReadError
from ..model import Graph
from .graphdef import decode_graph
from .records import read_records
from .tf_files import decode_metagraph
from .tf_protos import Event, GraphDef, MetaGraphDef

_NO_GRAPH = "no GraphDef was logged, or its record is truncated; a TensorFlow 1 FileWriter logs one if given the graph"


class _Logged(NamedTuple):
    wall_time: float
    data: bytes
    is_meta: bool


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
    """As in TensorBoard, a run's last GraphDef wins, and a MetaGraphDef serves only if there is none."""
    plain = meta = None
    for path in paths:
        for record in read_records(path):
            try:
                event = Event.FromString(record)
            except DecodeError as error:
                raise ReadError(f"the records of {path.name} are not TensorBoard events") from error
            if event.graph_def:
                plain = _Logged(event.wall_time, event.graph_def, is_meta=False)
            elif event.meta_graph_def:
                meta = _Logged(event.wall_time, event.meta_graph_def, is_meta=True)
    return plain or meta


def _decode(logged: _Logged | None, name: str) -> Graph:
    if logged is None:
        raise ReadError(_NO_GRAPH)
    try:
        if logged.is_meta:
            return decode_metagraph(MetaGraphDef.FromString(logged.data), name)
        return decode_graph(GraphDef.FromString(logged.data), name)
    except DecodeError as error:
        raise ReadError("the logged graph is damaged") from error
