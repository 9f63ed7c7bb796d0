"""Logged series, reduced to what a chart shows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from flowscope.graph import OptionError

Floats = NDArray[np.float64]

_NEGLIGIBLE = 1e-17
_BINS = 40
MOST_RIDGES = 40


def smoothed(values: Floats, weight: float) -> Floats:
    """The exponential moving average, without its bias towards zero at the start. NaN and Inf stay out of it."""
    if not (isinstance(weight, int | float) and 0 <= weight < 1):
        raise OptionError(f"smoothing must be from 0 up to but not including 1, not {weight!r}")
    is_finite = np.isfinite(values)
    sums, reach = values[is_finite] * (1 - weight), 1
    while reach < len(sums) and weight**reach > _NEGLIGIBLE:  # each pass doubles how far back the sums reach
        sums[reach:] += weight**reach * sums[:-reach]
        reach *= 2
    sums[:reach] /= 1 - weight ** np.arange(1, min(reach, len(sums)) + 1)
    result = values.copy()
    result[is_finite] = sums
    return result


def outline(columns: int, *curves: Floats) -> NDArray[np.intp]:
    """The points that draw these curves at this width: the ends, and each column's extremes and first NaN or Inf."""
    length = len(curves[0])
    if length <= 2 * columns:
        return np.arange(length)
    width = -(-length // columns)
    found: list[Any] = [[0, length - 1]]
    for curve in curves:
        rows = np.pad(curve, (0, -length % width), "edge").reshape(-1, width)
        starts, is_finite = np.arange(len(rows)) * width, np.isfinite(rows)
        lows, highs = np.where(is_finite, rows, np.inf).argmin(1), np.where(is_finite, rows, -np.inf).argmax(1)
        found += [starts + lows, starts + highs, (starts + is_finite.argmin(1))[~is_finite.all(1)]]
    return np.unique(np.concatenate(found))


class Ridges(NamedTuple):
    """Histograms on the same bins. `counts` has a row for each."""

    edges: Floats
    counts: Floats


def spread(length: int, most: int) -> list[int]:
    """Evenly spaced indices, with the first and the last."""
    return list(np.linspace(0, length - 1, min(length, most)).round().astype(int).tolist())


def ridges(histograms: Sequence[Floats]) -> Ridges:
    """Share each bucket's count among the bins that it overlaps."""
    histograms = [rows[np.isfinite(rows).all(1) & (rows[:, 2] > 0)] for rows in histograms]
    ends = np.concatenate([rows[:, :2].ravel() for rows in histograms] or [np.zeros(0)])
    low, high = (ends.min(), ends.max()) if len(ends) else (0.0, 0.0)
    margin = 0 if high > low else max(abs(low) / 2, 0.5)
    edges, counts = np.linspace(low - margin, high + margin, _BINS + 1), []
    for left, right, count in (rows.T for rows in histograms):
        with np.errstate(all="ignore"):
            below = np.where(right > left, (edges[:, None] - left) / (right - left), edges[:, None] > left).clip(0, 1)
        below[0], below[-1] = 0, 1
        counts.append(np.diff(below @ count))
    return Ridges(edges, np.array(counts).reshape(-1, _BINS))
