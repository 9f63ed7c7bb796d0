"""How edges look."""

from __future__ import annotations

import math
from typing import Literal

import numpy as np

from flowscope.kernels.basics import Floats
from flowscope.layout.scene import EdgeName, SceneEdge

from . import palette
from .shapes import Line, Paint, Shape


Look = EdgeName | Literal["loop"]


def look_of(edge: SceneEdge) -> Look:
    return "loop" if edge.backward and edge.kind == "data" else edge.kind


def edge_paint(kind: Look, width: float) -> Paint:
    return Paint(None, palette.EDGES[kind], width, (3.0 * width, 2.5 * width) if kind == "control" else ())


def edge_shapes(points: Floats, kind: Look, width: float) -> list[Shape]:
    """A line and its arrowhead. A reference edge points back at the variable that its op changes."""
    if kind == "reference":
        points = points[::-1]
    length = 4.4 + 1.15 * width
    shaft = _shortened(points, length)
    (x, y), (tip_x, tip_y) = shaft[-1].tolist(), points[-1].tolist()
    along = math.sqrt((tip_x - x) * (tip_x - x) + (tip_y - y) * (tip_y - y))
    if not along:
        return [Line(points, edge_paint(kind, width))]
    dx, dy, half = (tip_x - x) / along, (tip_y - y) / along, 1.7 + 0.72 * width
    head = np.array([(tip_x, tip_y), (x - half * dy, y + half * dx), (x + half * dy, y - half * dx)])
    # The shaft runs a little way into the head, so that no seam shows.
    shaft = np.concatenate([shaft, [(x + dx, y + dy)]])
    return [Line(shaft, edge_paint(kind, width)), Line(head, Paint(palette.EDGES[kind]))]


def _shortened(points: Floats, length: float) -> Floats:
    """The route without its last `length` points of way."""
    x, y = points[-1].tolist()
    for index in range(len(points) - 2, -1, -1):
        back_x, back_y = points[index].tolist()
        step = math.sqrt((back_x - x) * (back_x - x) + (back_y - y) * (back_y - y))
        if step > length:
            share = length / step
            return np.concatenate([points[: index + 1], [(x + share * (back_x - x), y + share * (back_y - y))]])
        x, y, length = back_x, back_y, length - step
    return points[:1]
