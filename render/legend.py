"""A key to the marks that a scene uses."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from flowscope.layout import Scene, SceneIcon, SceneNode
from flowscope.layout.engines.frame import MARGIN
from flowscope.layout.text import text_width

from . import palette
from .edges import Look, edge_shapes, look_of
from .nodes import MIDLINE, closed_shapes, glyph, template_of
from .shapes import Element, Line, Paint, Picture, Shape, Text

_SIZE = 8.0
_SAMPLE, _ROW, _GAP = 26.0, 20.0, 16.0
_NARROWEST = 330.0
_ICONS = {"constant": "constant", "log": "log op", "proxy": "proxy for a node drawn elsewhere"}
_EDGES: dict[Look, str] = {
    "data": "data; wider is larger",
    "loop": "data that loops back",
    "control": "control dependency",
    "reference": "changes a variable",
}


def with_legend(picture: Picture, scene: Scene, coloured: bool) -> Picture:
    """Add the legend below the picture."""
    width = max(picture.width, _NARROWEST)
    shapes: list[Shape] = [
        Line(np.array([(MARGIN, picture.height), (width - MARGIN, picture.height)]), Paint(None, palette.RULE, 0.6))
    ]
    x, y = MARGIN, picture.height + _ROW * 0.75
    for text, sample in _entries(scene, coloured):
        room = _SAMPLE + 6 + text_width(text, _SIZE)
        if x + room > width - MARGIN:
            x, y = MARGIN, y + _ROW
        shapes += _sample(sample, x, y)
        shapes.append(Text(text, x + _SAMPLE + 6, y + MIDLINE * _SIZE, _SIZE, palette.INK, "start"))
        x += room + _GAP
    return Picture(width, y + _ROW * 0.75, [*picture.elements, Element("legend", shapes)])


def _entries(scene: Scene, coloured: bool) -> Iterator[tuple[str, SceneNode | SceneIcon | Look]]:
    blank = SceneNode("", "op", "", None, 0, 0, _SAMPLE, 12, False, False, None, ())
    kinds = {node.kind for node in scene.nodes}
    twins = [template for node in scene.nodes if coloured and (template := template_of(node)) is not None]
    if "op" in kinds:
        yield "op", blank
    if "group" in kinds:
        yield "group; taller holds more ops", blank._replace(kind="group")
    if any(node.inferred for node in scene.nodes):
        yield "inferred group", blank._replace(kind="group", inferred=True)
    if twins:
        yield "same colour, same structure", blank._replace(kind="group", template=min(twins) % len(palette.TEMPLATES))
    if "series" in kinds:
        yield "series of like nodes", blank._replace(kind="series", height=15)
    for icon in {icon.kind: icon for icon in scene.icons}.values():
        yield _ICONS[icon.kind], icon._replace(refers=())
    used = set(map(look_of, scene.edges)) | {icon.link for icon in scene.icons}
    yield from ((text, kind) for kind, text in _EDGES.items() if kind in used)


def _sample(sample: SceneNode | SceneIcon | Look, x: float, middle: float) -> list[Shape]:
    if isinstance(sample, SceneNode):
        shapes = closed_shapes(sample._replace(x=x, y=middle - sample.height / 2), sample.template)
        return [shape for shape in shapes if not isinstance(shape, Text)]
    if isinstance(sample, SceneIcon):
        return glyph(sample, x + _SAMPLE - 12, middle, None, None)
    if sample == "reference":
        return edge_shapes(np.array([(x + 7, middle), (x + _SAMPLE, middle)]), (x, middle), sample, 0.9)
    tip, width = (x + _SAMPLE, middle), 2.0 if sample == "data" else 0.9
    return edge_shapes(np.array([(x, middle), (x + _SAMPLE - 7, middle)]), tip, sample, width)
