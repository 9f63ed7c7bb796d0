"""A key to the marks that a scene uses."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from flowscope.layout import Scene, SceneEdge, SceneIcon, SceneNode
from flowscope.layout.engines.frame import MARGIN
from flowscope.layout.scene import EDGE_NAMES
from flowscope.layout.text import fit, text_width

from . import palette
from .colouring import Colouring
from .edges import Look, edge_shapes, look_of
from .nodes import MIDLINE, closed_shapes, glyph, template_of
from .shapes import Element, Line, Paint, Picture, Rect, Shape, Text

_SIZE = 8.0
_SAMPLE, _ROW, _GAP = 26.0, 20.0, 16.0
_NARROWEST = 330.0
_STEP = 42.0  # of a scale
_BLANK = SceneNode("", "op", "", None, 0, 0, _SAMPLE, 12, False, False, None, ())
_ICONS: dict[Any, str] = {"constant": "constant", "log": "log op", "proxy": "proxy for a node drawn elsewhere"}
_EDGES: dict[Look, str] = {
    "data": "data; wider is larger",
    "loop": "data that loops back",
    "control": "control dependency",
    "reference": "changes a variable",
}


def with_legend(
    picture: Picture,
    scene: Scene | None,
    coloured: bool,
    colouring: Colouring = Colouring(),
    narrowest: float = _NARROWEST,
) -> Picture:
    """Add the legend below the picture. Without a scene it explains only the colours."""
    width = max(picture.width, narrowest)
    shapes: list[Shape] = [
        Line(np.array([(MARGIN, picture.height), (width - MARGIN, picture.height)]), Paint(None, palette.RULE, 0.6))
    ]
    x, y = MARGIN, picture.height + _ROW * 0.75
    if colouring.title:
        title = fit(colouring.title, _SIZE + 1, width - 2 * MARGIN)[0]
        shapes.append(Text(title, x, y + MIDLINE * _SIZE, _SIZE + 1, palette.INK, "start"))
        y += _ROW * 0.9
    key = [(fit(label, _SIZE, _NARROWEST / 2)[0], Paint(fill, palette.OUTLINE)) for label, fill in colouring.key]
    if colouring.scale > 1:
        shapes += _scale(key[: colouring.scale][::-1], y)
        key, x = key[colouring.scale :], x + colouring.scale * _STEP + _GAP / 2
    lines = [(label, Paint(None, colour, 2.0)) for label, colour in colouring.lines]
    for text, sample in (*key, *lines, *(_entries(scene, coloured) if scene else ())):
        room = _SAMPLE + 6 + text_width(text, _SIZE)
        if x + room > width - MARGIN:
            x, y = MARGIN, y + _ROW
        shapes += _sample(sample, x, y)
        shapes.append(Text(text, x + _SAMPLE + 6, y + MIDLINE * _SIZE, _SIZE, palette.INK, "start"))
        x += room + _GAP
    return Picture(width, y + _ROW * 0.75, [*picture.elements, Element("legend", shapes)])


def _scale(steps: list[tuple[str, Paint]], middle: float) -> Iterator[Shape]:
    for place, (label, paint) in enumerate(steps):
        left, text = MARGIN + place * _STEP, fit(label, _SIZE - 1.5, _STEP)[0]
        yield Rect(left, middle - 7, _STEP, 14, 0, paint._replace(width=0.5))
        yield Text(text, left + _STEP / 2, middle + MIDLINE * (_SIZE - 1.5), _SIZE - 1.5, palette.INK)


def every_mark() -> Picture:
    """A legend by itself, of all that any scene may show."""
    nodes = [_BLANK, _BLANK._replace(kind="group", inferred=True), _BLANK._replace(kind="series")]
    icons = [SceneIcon(kind, "", (), 0, 0, 0, 0) for kind in _ICONS]
    edges = [SceneEdge("", "", kind, b"", backward=backward) for kind in EDGE_NAMES for backward in (False, True)]
    return with_legend(
        Picture(0, 0, []), Scene(0, 0, tuple(nodes), tuple(icons), tuple(edges), ()), coloured=False, narrowest=190
    )


def _entries(scene: Scene, coloured: bool) -> Iterator[tuple[str, SceneNode | SceneIcon | Look]]:
    kinds = {node.kind for node in scene.nodes}
    twins = [template for node in scene.nodes if coloured and (template := template_of(node)) is not None]
    if "op" in kinds:
        yield "op", _BLANK
    if "group" in kinds:
        yield "group; taller holds more ops", _BLANK._replace(kind="group")
    if any(node.inferred for node in scene.nodes):
        yield "inferred group", _BLANK._replace(kind="group", inferred=True)
    if twins:
        yield "same colour, same structure", _BLANK._replace(kind="group", template=min(twins) % len(palette.TEMPLATES))
    if "series" in kinds:
        yield "series of like nodes", _BLANK._replace(kind="series", height=15)
    for icon in {icon.kind: icon for icon in scene.icons}.values():
        yield _ICONS[icon.kind], icon._replace(refers=())
    used = set(map(look_of, scene.edges)) | {icon.link for icon in scene.icons}
    yield from ((text, kind) for kind, text in _EDGES.items() if kind in used)


def _sample(sample: SceneNode | SceneIcon | Look | Paint, x: float, middle: float) -> list[Shape]:
    if isinstance(sample, Paint) and sample.fill is None:
        return [Line(np.array([(x, middle), (x + _SAMPLE, middle)]), sample)]
    if isinstance(sample, Paint):
        return [Rect(x + _SAMPLE - 12, middle - 6, 12, 12, 2, sample)]
    if isinstance(sample, SceneNode):
        shapes = closed_shapes(sample._replace(x=x, y=middle - sample.height / 2), sample.template)
        return [shape for shape in shapes if not isinstance(shape, Text)]
    if isinstance(sample, SceneIcon):
        return glyph(sample, x + _SAMPLE - 12, middle, None, None)
    if sample == "reference":
        return edge_shapes(np.array([(x + 7, middle), (x + _SAMPLE, middle)]), (x, middle), sample, 0.9)
    tip, width = (x + _SAMPLE, middle), 2.0 if sample == "data" else 0.9
    return edge_shapes(np.array([(x, middle), (x + _SAMPLE - 7, middle)]), tip, sample, width)
