"""Get a graph from whatever the user has."""

from __future__ import annotations

import os

from .graph import Graph, ReadError
from .graph.formats import read
from .progress import long_work

Model = str | os.PathLike[str] | Graph


def load(source: Model) -> Graph:
    """Read a GraphDef (binary or text), a MetaGraphDef, an event file, a log directory or an ONNX model.

    The format is told from the content. A `Graph` is returned as it is.

    Raises:
        FlowscopeError: if there is no readable graph. The message names the cause.
    """
    if isinstance(source, Graph):
        return source
    if isinstance(source, str | os.PathLike):
        with long_work("read"):
            return read(source)
    raise ReadError(f"cannot read a graph from a {type(source).__name__}; give the path of a model file")
