"""What a run showed of a graph's ops, as plain values. The executor and TensorFlow's logs both give these."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from .model import Graph
from .values import shown


class Measured(NamedTuple):
    """A tensor as it was. `low` and `high` are its finite extremes, and None if it has no finite number."""

    dtype: str
    shape: tuple[int, ...]
    low: float | None = None
    high: float | None = None
    nans: int = 0
    infs: int = 0

    @property
    def range(self) -> str:
        ends = "" if self.low is None else " to ".join(dict.fromkeys(f"{end:.4g}" for end in (self.low, self.high)))
        odd = [f"{count:,} {name}" for count, name in ((self.nans, "NaN"), (self.infs, "Inf")) if count]
        return ", ".join(filter(None, [ends, *odd]))

    def __str__(self) -> str:
        return f"{self.dtype} {shown(self.shape)} {self.range}".rstrip()


class OpProfile(NamedTuple):
    """One op. Read the fields by name: more may be added.

    `timing` says where `seconds` come from: `measured`, a `share` of a step that ran the `fused` ops together,
    or `no step` where the op was fed, folded or found to change nothing. An output that is no tensor is None.
    """

    type: str
    seconds: float
    timing: str
    calls: int
    bytes: int
    outputs: tuple[Measured | None, ...]
    fused: tuple[str, ...] = ()
    device: str = ""


class Span(NamedTuple):
    """One step on a timeline, in seconds."""

    ops: tuple[str, ...]
    start: float
    seconds: float
    thread: str = "CPU"


class Recording(NamedTuple):
    """`graph` is inlined, and `ops` are those of its ops that ran. `other_seconds` went to other steps."""

    graph: Graph
    ops: Mapping[str, OpProfile]
    spans: Sequence[Span]
    wall_seconds: float
    other_seconds: float = 0.0
