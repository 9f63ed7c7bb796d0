"""The checkpoint file: a zip of `.npy` arrays with a manifest. `docs/formats.md` describes it."""

from __future__ import annotations

import json
import time
import warnings
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from flowscope.graph import FlowscopeError, FlowscopeWarning
from flowscope.graph.files import whole_file

from .dtypes import STRING, dtype_name, numpy_dtype
from .errors import DataLossError, InvalidArgumentError, NotFoundError
from .specs import Spec, fits, shown

SUFFIX = ".checkpoint"
_FORMAT, _VERSION, _MANIFEST = "flowscope-checkpoint", 1, "manifest.json"


def write(prefix: str, tensors: Mapping[str, Any]) -> None:
    """Write one file, whole or not at all."""
    entries: dict[str, dict[str, Any]] = {}
    with whole_file(prefix + SUFFIX) as file, zipfile.ZipFile(file, "w") as archive:
        for index, (name, value) in enumerate(tensors.items()):
            array = np.asarray(value)
            entry = entries[name] = {"file": f"{index}.npy", "dtype": dtype_name(array.dtype), "shape": array.shape}
            if array.dtype == STRING:
                entry["lengths"] = [len(item) for item in array.flat]
                array = np.frombuffer(b"".join(array.flat), np.uint8)
            elif array.dtype.isbuiltin == 2:  # bfloat16 and the like, which `.npy` cannot name
                array = array.view(f"u{array.itemsize}")
            with archive.open(entry["file"], "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
        manifest = {"format": _FORMAT, "version": _VERSION, "saved": time.time_ns(), "variables": entries}
        archive.writestr(_MANIFEST, json.dumps(manifest, indent=1))


@contextmanager
def _opened(prefix: str) -> Iterator[tuple[zipfile.ZipFile, dict[str, Any]]]:
    path = Path(prefix if prefix.endswith(SUFFIX) and Path(prefix).is_file() else prefix + SUFFIX)
    if not path.is_file():
        if Path(f"{prefix}.index").is_file():
            raise NotFoundError(f"{prefix} is a TensorFlow checkpoint; the executor reads only those that it wrote")
        raise NotFoundError(f"there is no checkpoint {path}")
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = json.loads(archive.read(_MANIFEST))
            if manifest["format"] != _FORMAT:
                raise DataLossError(f"{path} is not a flowscope checkpoint")
            if manifest["version"] > _VERSION:
                raise DataLossError(f"{path} has format version {manifest['version']}; upgrade flowscope to read it")
            yield archive, manifest
    except FlowscopeError:
        raise
    except (EOFError, KeyError, OSError, RuntimeError, TypeError, ValueError, zipfile.BadZipFile) as error:
        raise DataLossError(f"cannot read the checkpoint {path}; it may be damaged: {error}") from error


def check(prefix: str, wanted: Mapping[str, Spec]) -> None:
    """Raise unless the checkpoint has each of these variables, with its dtype and shape."""
    with _opened(prefix) as (_, manifest):
        for name, spec in wanted.items():
            entry = manifest["variables"].get(name)
            if entry is None:
                raise NotFoundError(f"the checkpoint {prefix} has no variable {name!r}")
            if entry["dtype"] != dtype_name(spec.dtype) or not fits(tuple(entry["shape"]), spec.shape):
                stored = f"{entry['dtype']} {shown(entry['shape'])}"
                needed = f"{dtype_name(spec.dtype)} {shown(spec.shape)}"
                raise InvalidArgumentError(
                    f"{name!r} is {stored} in the checkpoint {prefix}, but {needed} in the graph"
                )


def read(prefix: str, wanted: Mapping[str, Spec]) -> list[Any]:
    check(prefix, wanted)
    with _opened(prefix) as (archive, manifest):
        return [_array(archive, manifest["variables"][name]) for name in wanted]


def _array(archive: zipfile.ZipFile, entry: Mapping[str, Any]) -> Any:
    with archive.open(entry["file"]) as member:
        array = np.lib.format.read_array(member, allow_pickle=False)
    if entry["dtype"] == "string":
        bounds = pairwise(accumulate(entry["lengths"], initial=0))
        return np.array([array[start:end].tobytes() for start, end in bounds], STRING).reshape(entry["shape"])
    return (
        array.astype(array.dtype.newbyteorder("="), copy=False)
        .view(numpy_dtype(entry["dtype"]))
        .reshape(entry["shape"])
    )


def in_folder(folder: Path) -> list[str]:
    """The prefixes of the checkpoints in a folder, oldest first. A damaged one is left out, with a warning."""
    found = []
    for path in folder.glob(f"*{SUFFIX}"):
        prefix = str(path).removesuffix(SUFFIX)
        try:
            with _opened(prefix) as (_, manifest):
                found.append((int(manifest["saved"]), prefix))
        except FlowscopeError as error:
            warnings.warn(str(error), FlowscopeWarning, stacklevel=3)
    return [prefix for _, prefix in sorted(found)]
