"""Models that are described in JSON, bare or in a zip archive: Keras and torch.export."""

from __future__ import annotations

import io
import json
import re
import zipfile
import zlib

from ..errors import FlowscopeError, LimitError, ReadError
from ..limits import MAX_JSON_BYTES
from ..model import Graph
from .keras_json import decode_keras
from .refusals import FROM_TORCH
from .torch_json import decode_exported

_DESCRIPTION = re.compile(r"config\.json|(?:[^/]*/)?(?:models/[^/]+|serialized_exported_program)\.json")
_WEIGHTS = re.compile(r"[^/]*/data/weights/[^/]+_weights_config\.json")


def read_archive(file: io.BufferedIOBase, name: str) -> Graph:
    """Only the JSON members that describe the model are read. Weights and pickles are never touched."""
    try:
        with zipfile.ZipFile(file) as archive:
            member = next((info for info in archive.infolist() if _DESCRIPTION.fullmatch(info.filename)), None)
            if member is None and any(path.endswith("data.pkl") for path in archive.namelist()):
                raise ReadError(
                    f"this is a PyTorch checkpoint or TorchScript file, and is never unpickled; {FROM_TORCH}"
                )
            if member is None:
                raise ReadError("this archive is neither a .keras nor a .pt2 model; export the model, not only weights")
            weights = next((info for info in archive.infolist() if _WEIGHTS.fullmatch(info.filename)), None)
            return read_json(_text(archive, member), name, _text(archive, weights) if weights else b"{}")
    except FlowscopeError:
        raise
    except (EOFError, NotImplementedError, OSError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise ReadError(f"the zip archive is truncated or damaged: {error}") from error


def _text(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    if member.file_size > MAX_JSON_BYTES:
        raise LimitError(f"{member.filename} unpacks to {member.file_size:,} bytes; the limit is 256 MiB")
    with archive.open(member) as opened:
        return opened.read(member.file_size)


def read_json(text: str | bytes, name: str, weights: bytes = b"{}") -> Graph:
    try:
        data, stored = json.loads(text), json.loads(weights)
    except (RecursionError, ValueError) as error:
        raise ReadError(f"the JSON is truncated or malformed: {error}") from error
    keys = data.keys() if isinstance(data, dict) else ()
    if "class_name" not in keys and "graph_module" not in keys:
        raise ReadError("no graph found: this JSON describes neither a Keras model nor a torch.export program")
    try:
        return (
            decode_keras(data, name) if "class_name" in keys else decode_exported(data, name, stored.get("config", {}))
        )
    except (AttributeError, LookupError, OverflowError, RecursionError, TypeError, ValueError) as error:
        # The decoders index into whatever the file holds, and these are the ways in which that goes wrong.
        raise ReadError(f"the model's description is damaged ({type(error).__name__}: {error})") from error
