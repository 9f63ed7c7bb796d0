"""Stretches of a sequence that repeat back to back."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

_MAX_PERIOD = 400


class Repeat(NamedTuple):
    """The items from `start` to `stop` repeat with this period. The last repeat may be incomplete."""

    start: int
    stop: int
    period: int

    @property
    def times(self) -> int:
        return (self.stop - self.start) // self.period


def repeats(tokens: Sequence[int], min_times: int, min_length: int) -> Iterator[Repeat]:
    """Yield those with `min_times` repeats, or with two that have `min_length` items. The longest come first."""
    items, found = np.array(tokens, dtype=np.int64), []
    for period in range(1, min(_MAX_PERIOD, len(items) // 2) + 1):
        same = np.concatenate([[False], items[period:] == items[:-period], [False]])
        start, stop = np.flatnonzero(same[1:] != same[:-1]).reshape(-1, 2).T
        times = (stop - start) // period + 1
        wanted = (times >= min_times) | ((times >= 2) & (times * period >= min_length))
        for low, high in zip(start[wanted].tolist(), stop[wanted].tolist(), strict=True):
            found.append(Repeat(low, high + period, period))
    yield from sorted(found, key=lambda repeat: (repeat.start - repeat.stop, repeat.period))
