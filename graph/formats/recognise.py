"""Tell a file's format from its content, and hand it to the module for that."""

from __future__ import annotations

import gzip
import io
import json
import re
import zlib
from pathlib import Path

from ..errors import LimitError, ReadError
from ..limits import MAX_FILE_BYTES
from ..model import Graph
from . import records
from .refusals import refuse_weights

_HEAD_BYTES = 4096
_ALWAYS_UNPACKED = 1 << 26  # bytes
_MAX_GZIP_RATIO = 200  # text GraphDefs shrink about fifty times
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b\x0e-\x1f]")
_DOT = re.compile(r"(?:\s|#[^\n]*+|//[^\n]*+|/\*.*?\*/)*+(?:strict\s+)?(?:di)?graph\b", re.IGNORECASE | re.DOTALL)
_KNOWN = "TensorFlow, ONNX, Keras, torch.export, DOT or GraphML"
_EXPECTED = {".onnx": "ONNX model", ".pb": "GraphDef", ".pbtxt": "text GraphDef", ".meta": "MetaGraphDef"}


def read_path(path: Path, select: str | None) -> Graph:
    if path.is_dir():
        return _read_folder(path, select)
    if path.exists() and not path.is_file():
        raise ReadError("this is a pipe or a device; save the model to a file first")
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
        file.seek(0)
        # Event files and archives can be far larger than the graph in them, so they are not read whole.
        if records.starts_with_record(head) or head.startswith(b"PK\x03\x04"):
            return _read_container(file, head, path, select)
        refuse_weights(head, path.name)
        if path.stat().st_size > MAX_FILE_BYTES:
            raise LimitError("the file is larger than protobuf's limit of 2 GiB")
        data = file.read()
    if data.startswith(b"\x1f\x8b"):
        data, path = _gunzip(data), path.with_name(path.stem)
        if records.starts_with_record(data) or data.startswith(b"PK\x03\x04"):
            return _read_container(io.BytesIO(data), data, path, select)
        refuse_weights(data[:_HEAD_BYTES], path.name)
    return _read_bytes(data, path, select)


def _read_folder(folder: Path, select: str | None) -> Graph:
    for name in ("saved_model.pb", "saved_model.pbtxt", "config.json"):
        if (folder / name).is_file() and (name != "config.json" or (folder / "metadata.json").is_file()):
            return read_path(folder / name, select)
    if (folder / "saved_model.cpb").is_file():
        raise ReadError("this SavedModel is stored in chunks (saved_model.cpb), which flowscope cannot read")
    from .events import read_log_directory

    return read_log_directory(folder, select)


def _read_container(file: io.BufferedIOBase, head: bytes, path: Path, select: str | None) -> Graph:
    if head.startswith(b"PK\x03\x04"):
        from .archives import read_archive

        return read_archive(file, path.stem)
    from .events import read_event_file

    return read_event_file(file, path.name, select)


def _gunzip(data: bytes) -> bytes:
    limit = min(MAX_FILE_BYTES, max(_MAX_GZIP_RATIO * len(data), _ALWAYS_UNPACKED))
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as file:
            size = file.seek(limit + 1)  # this unpacks without keeping anything
            if size > limit:
                raise LimitError(
                    f"it unpacks to over {limit:,} bytes; the limit is 2 GiB, or {_MAX_GZIP_RATIO} times its size"
                )
            file.seek(0)
            return file.read(size)
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ReadError(f"the gzip data is truncated or damaged: {error}") from error


def _read_bytes(data: bytes, path: Path, select: str | None) -> Graph:
    if not data:
        raise ReadError("the file is empty")
    suffix, name = path.suffix.lower(), path.parent.resolve().name if path.stem == "saved_model" else path.stem
    encoding = json.detect_encoding(data)
    start = data[:_HEAD_BYTES].decode(encoding, errors="replace")
    graph = None if _CONTROL_CHARACTERS.search(start) else _read_text(data, encoding, start, name, select)
    # Protobuf has no magic number, so try each message, starting with the one that the name suggests.
    for is_onnx in (suffix == ".onnx", suffix != ".onnx"):
        if graph is None and is_onnx:
            from .onnx_model import read_onnx

            graph = read_onnx(data, name, path.absolute().parent)
        elif graph is None:
            from .tf_files import read_binary

            graph = read_binary(data, name, select)
    if graph is not None:
        return graph
    if suffix in _EXPECTED:
        raise ReadError(f"not a whole {_EXPECTED[suffix]}: it is truncated, damaged or in another format")
    raise ReadError(f"no graph found: this is not a {_KNOWN} file, or it is truncated")


def _read_text(data: bytes, encoding: str, start: str, name: str, select: str | None) -> Graph | None:
    is_graphml = start.lstrip().startswith("<") and "<graphml" in start
    # XML may declare an encoding of its own, but a program that saves it as UTF-16 leaves that line as it was.
    is_self_described = is_graphml and encoding == "utf-8"
    try:
        text = "" if is_self_described else io.TextIOWrapper(io.BytesIO(data), encoding).read()
    except UnicodeDecodeError as error:
        if "\ufffd" in start[:8]:  # binary after all
            return None
        raise ReadError(f"the text is not UTF-8 or UTF-16 (byte {error.start:,}); save it as UTF-8") from error
    if is_graphml:
        from .generic import read_graphml

        return read_graphml(data if is_self_described else text, name)
    if start.lstrip().startswith("{"):
        from .archives import read_json

        return read_json(text, name)
    if _DOT.match(text):
        from .dot_reader import read_dot

        return read_dot(text, name)
    from .tf_files import read_text

    return read_text(text, name, select)
