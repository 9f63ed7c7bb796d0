"""Read a model file, whatever its format. Each format has a module, imported only when a file needs it."""

from __future__ import annotations

import os
from pathlib import Path

from ..errors import GraphError, LimitError, OptionError, ReadError, cause
from ..model import Graph


def read(path: str | os.PathLike[str], select: str | None = None) -> Graph:
    """Read the graph in a file or a folder, or the one of its `choices` named `select`. Errors start with the path."""
    from .recognise import read_path

    if "\0" in os.fspath(path):
        raise ReadError(f"{path!r}: a path cannot hold a null character")
    try:
        graph = read_path(Path(path), select)
        if select is not None and not graph.choices:
            raise OptionError(f"cannot select {select!r}, since there is only one graph")
    except OSError as error:
        raise ReadError(f"{error.filename or path}: {cause(error)}") from error
    except (GraphError, LimitError, OptionError, ReadError) as error:
        raise type(error)(f"{path}: {error}") from error
    return graph


def to_graphdef(graph: Graph) -> bytes:
    """Serialise a graph of TensorFlow ops, with its attributes and functions, as a binary GraphDef.

    Raises:
        GraphError: if an op is of another dialect, or an attribute has no GraphDef form.
    """
    from .graphdef import encode_graph

    return bytes(encode_graph(graph).SerializeToString(deterministic=True))
