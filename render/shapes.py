"""The few shapes that every picture is made of. Each writer draws these and knows nothing of graphs."""

from __future__ import annotations

from typing import Literal, NamedTuple

from flowscope.layout.scene import Points


class Paint(NamedTuple):
    """Colours are `#rrggbb`, or None for no fill or no stroke."""

    fill: str | None = None
    stroke: str | None = None
    width: float = 1.0
    dashes: tuple[float, ...] = ()


class Rect(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    radius: float
    paint: Paint


class Ellipse(NamedTuple):
    """The ellipse within a box."""

    x: float
    y: float
    width: float
    height: float
    paint: Paint


class Line(NamedTuple):
    """Straight lines through rows of x, y. It is closed if it is filled."""

    points: Points
    paint: Paint


class Text(NamedTuple):
    """`y` is the baseline."""

    text: str
    x: float
    y: float
    size: float
    colour: str
    anchor: Literal["start", "middle", "end"] = "middle"


Shape = Rect | Ellipse | Line | Text


class Element(NamedTuple):
    """The shapes of one thing. `data` and `title` are for writers that can say what it is."""

    role: str
    shapes: list[Shape]
    data: tuple[tuple[str, str], ...] = ()
    title: str = ""


class Picture(NamedTuple):
    """Elements in painting order."""

    width: float
    height: float
    elements: list[Element]
