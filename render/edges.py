"""How edges look."""

from __future__ import annotations

import math
from typing import Literal

import numpy as np

from flowscope.layout.scene import EdgeName, Points, SceneEdge

from . import palette
from .shapes import Line, Paint, Shape

Look = EdgeName | Literal["loop"]


def look_of(edge: SceneEdge) -> Look:
    return "loop" if edge.backward and edge.kind == "data" else edge.kind


def edge_paint(look: Look, width: float) -> Paint:
    return Paint(None, palette.EDGES[look], width, (3.0 * width, 2.5 * width) if look == "control" else ())


def edge_shapes(
    points: Points, tip: tuple[float, float] | None, look: Look, width: float, colour: str | None = None
) -> list[Shape]:
    """A line and its arrowhead, which on a reference edge is at the source."""
    paint = edge_paint(look, width)._replace(stroke=colour or palette.EDGES[look])
    if look == "reference":
        points = points[::-1]
    x, y = points[-1].tolist()
    tip_x, tip_y = tip or (x, y)
    along = math.sqrt((tip_x - x) * (tip_x - x) + (tip_y - y) * (tip_y - y))
    if not along:
        return [Line(points, paint)]
    dx, dy, half = (tip_x - x) / along, (tip_y - y) / along, 1.8 + 0.66 * width
    head = np.array([(tip_x, tip_y), (x - half * dy, y + half * dx), (x + half * dy, y - half * dx)])
    shaft = np.concatenate([points, [(x + dx, y + dy)]])  # a little way into the head, so that no seam shows
    return [Line(shaft, paint), Line(head, Paint(paint.stroke))]
