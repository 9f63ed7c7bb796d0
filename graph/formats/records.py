"""TFRecord framing: a length, its checksum, the data and its checksum."""

from __future__ import annotations

import io
import struct
import warnings
from collections.abc import Iterator

import google_crc32c

from ..errors import FlowscopeWarning

_HEADER = struct.Struct("<QI")
_FOOTER = struct.Struct("<I")


def masked_crc(data: bytes) -> int:
    crc = int(google_crc32c.value(data))  # type: ignore[no-untyped-call, unused-ignore]
    return (((crc >> 15) | (crc << 17)) + 0xA282EAD8) & 0xFFFFFFFF


def starts_with_record(head: bytes) -> bool:
    return len(head) >= _HEADER.size and bool(_HEADER.unpack_from(head)[1] == masked_crc(head[:8]))


def framed(data: bytes) -> bytes:
    header = _HEADER.pack(len(data), masked_crc(struct.pack("<Q", len(data))))
    return header + data + _FOOTER.pack(masked_crc(data))


def read_records(file: io.BufferedIOBase, name: str) -> Iterator[bytes]:
    """Yield the whole records. A short last one is normal while a writer is live; damage is warned of."""
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    while len(header := file.read(_HEADER.size)) == _HEADER.size:
        start = file.tell() - _HEADER.size
        if starts_with_record(header):
            length = _HEADER.unpack(header)[0]
            if length + _FOOTER.size > size - file.tell():
                return
            data = file.read(length)
            if file.read(_FOOTER.size) == _FOOTER.pack(masked_crc(data)):
                yield data
                continue
        message = f"{name}: the record at byte {start:,} is damaged; only what comes before it was read"
        warnings.warn(message, FlowscopeWarning, stacklevel=2)
        return
