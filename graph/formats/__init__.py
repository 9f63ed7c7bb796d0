"""Read a model file, whatever its format. Each format has a module, imported only when a file needs it."""

from __future__ import annotations

import os
from pathlib import Path

from ..errors import GraphError, LimitError, ReadError
from ..limits import MAX_FILE_BYTES
from ..model import Graph

_HEAD_BYTES = 4096
_LFS_POINTER = b"version https://git-lfs"
_TEXT_BYTES = bytes(range(32, 256)) + b"\t\n\r\f"
_KNOWN = "a GraphDef, MetaGraphDef, event file or ONNX model"


def read(path: str | os.PathLike[str]) -> Graph:
    """Read the graph in a file or a log directory. Every error starts with the path."""
    if "\0" in os.fspath(path):
        raise ReadError(f"{path!r}: a path cannot hold a null character")
    try:
        return _read(Path(path))
    except OSError as error:
        raise ReadError(f"{error.filename or path}: {error.strerror or error}") from error
    except (GraphError, LimitError, ReadError) as error:
        raise type(error)(f"{path}: {error}") from error


def to_graphdef(graph: Graph) -> bytes:
    """Serialise a graph of TensorFlow ops, with its attributes and functions, as a binary GraphDef.

    Raises:
        GraphError: if an op is of another dialect, or an attribute has no GraphDef form.
    """
    from .graphdef import encode_graph

    return bytes(encode_graph(graph).SerializeToString(deterministic=True))


def _read(path: Path) -> Graph:
    from . import records

    if path.is_dir():
        from .events import read_log_directory

        return read_log_directory(path)
    if path.exists() and not path.is_file():
        raise ReadError("this is a pipe or a device; save the model to a file first")
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if not head:
        raise ReadError("the file is empty")
    if head.startswith(_LFS_POINTER):
        raise ReadError("this is a Git LFS pointer, not the model; fetch the real file with `git lfs pull`")
    if records.starts_with_record(head):
        from .events import read_event_file

        return read_event_file(path)
    if path.stat().st_size > MAX_FILE_BYTES:
        raise LimitError("the file is larger than protobuf's limit of 2 GiB")
    return _read_message(path.read_bytes(), path, is_text=not head.translate(None, _TEXT_BYTES))


def _read_message(data: bytes, path: Path, is_text: bool) -> Graph:
    """None of these formats has a magic number, so try each, starting with the one that the name suggests."""
    suffix = path.suffix.lower()
    readers = [_text] if is_text else []
    readers += [_onnx, _binary] if suffix == ".onnx" else [_binary, _onnx]
    for reader in readers:
        graph = reader(data, path.stem)
        if graph is not None:
            return graph
    if suffix in _EXPECTED:
        raise ReadError(f"not a whole {_EXPECTED[suffix]}: it is truncated, damaged or in another format")
    raise ReadError(f"no graph found: this is not {_KNOWN}, or it is truncated")


_EXPECTED = {".onnx": "ONNX model", ".pb": "GraphDef", ".pbtxt": "text GraphDef", ".meta": "MetaGraphDef"}


def _text(data: bytes, name: str) -> Graph | None:
    from .tf_files import read_text

    return read_text(data, name)


def _binary(data: bytes, name: str) -> Graph | None:
    from .tf_files import read_binary

    return read_binary(data, name)


def _onnx(data: bytes, name: str) -> Graph | None:
    from .onnx_model import read_onnx

    return read_onnx(data, name)
