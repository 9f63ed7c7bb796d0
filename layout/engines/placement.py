"""What an engine is asked for, and what it gives back."""

from __future__ import annotations

from typing import NamedTuple, Protocol

from flowscope.kernels.basics import Floats, Ints

from ..figures import Box, Figures
from ..scene import SceneLabel
from ..view import View


class Placement(NamedTuple):
    """Wire w of the view runs through the points `xy[start[w]:start[w + 1]]`.

    `titles` are open nodes' label offsets, and `sides` say where a node has room for its icons, if that matters.
    """

    width: float
    height: float
    boxes: dict[int, Box]
    titles: dict[int, float]
    sides: dict[int, int]
    xy: Floats
    start: Ints
    backward: list[bool]
    labels: list[SceneLabel]


class Engine(Protocol):
    """Places the views of one hierarchy, and may keep what it can use again."""

    def place(self, view: View, figures: Figures) -> Placement: ...
