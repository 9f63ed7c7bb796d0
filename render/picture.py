"""Turn a scene into the one list of shapes that every writer draws."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import get_args

import numpy as np

from flowscope.graph.errors import OptionError, check_choice
from flowscope.layout import Scene, SceneLabel, SceneNode
from flowscope.layout.metrics import DETAIL_TEXT, EDGE_TEXT, HEADING_TEXT
from flowscope.layout.text import fit

from . import palette
from .colouring import Colouring
from .edges import edge_shapes, look_of
from .legend import with_legend
from .nodes import MIDLINE, closed_shapes, icon_shapes, open_shapes, template_of
from .shapes import Element, Line, Paint, Picture, Text


@dataclass(frozen=True)
class Style:
    """What the groups' colours show, and whether a legend is drawn. None draws just the key to the colours."""

    color: palette.ColorMode = "structure"
    legend: bool | None = False
    _colouring: Colouring | None = field(default=None, repr=False, compare=False)

    def __post_init__(self) -> None:
        check_choice("color mode", self.color, get_args(palette.ColorMode))


def paint(scene: Scene, style: Style) -> Picture:
    if style.color not in ("structure", "none") and style._colouring is None:
        raise OptionError(f"a scene does not tell each op's {style.color}; pass color= to flowscope.draw")
    coloured, colouring = style.color == "structure", style._colouring or Colouring()
    fills, notes, strokes = colouring.fills, colouring.notes, _strokes(scene, colouring)
    nodes = {node.id: node for node in scene.nodes}

    def template(node: SceneNode | None) -> int | None:
        return template_of(node) if node and coloured else None

    depths: dict[str | None, int] = {None: -1}
    elements = []
    for node in scene.nodes:
        if node.open:
            depths[node.id] = depths[node.parent] + 1
            shapes = open_shapes(node, template(node), depths[node.id])
            elements.append(Element(f"{node.kind} open", shapes, (("id", node.id),), node.id))
    # Where edges share a trunk, the solid ones cover the dashed, and the marked ones cover all.
    ranks: dict[str | None, int] = {stroke[2]: rank for rank, stroke in enumerate(reversed(colouring.strokes), 1)}
    for edge in sorted(
        scene.edges, key=lambda e: (ranks.get(strokes.get(e[:2]), 0), e.kind != "control", e.kind == "data")
    ):
        ends = (("source", edge.source), ("target", edge.target))
        title = f"{edge.source} → {edge.target}" + (edge.label and f": {edge.label}")
        shapes = edge_shapes(edge.points, edge.tip, look_of(edge), edge.width, strokes.get((edge.source, edge.target)))
        elements.append(Element(f"edge {edge.kind}", shapes, ends, title))
    for icon in scene.icons:
        other = nodes.get(icon.refers[0]) if icon.kind == "proxy" else None
        shapes = icon_shapes(icon, nodes[icon.host], other, template(other))
        elements.append(Element(f"icon {icon.kind}", shapes, (("host", icon.host),), ", ".join(icon.refers[:20])))
    for node in scene.nodes:
        if not node.open:
            note = notes.get(node.id)
            shown = (
                node._replace(detail=fit(note, DETAIL_TEXT.size, node.width - 8)[0])
                if note and node.kind != "op"
                else node
            )
            shapes = closed_shapes(shown, template(node), fills.get(node.id))
            elements.append(Element(node.kind, shapes, (("id", node.id),), f"{node.id}: {note}" if note else node.id))
    elements += map(_label, scene.labels)
    picture = Picture(scene.width, scene.height, elements)
    used = {fills.get(node.id, palette.UNIQUE) for node in scene.nodes if not node.open}
    key = tuple(entry for rank, entry in enumerate(colouring.key) if rank < colouring.scale or entry[1] in used)
    colouring = colouring._replace(key=key, lines=colouring.lines if strokes else ())
    if style.legend or (style.legend is None and key):
        return with_legend(picture, scene if style.legend else None, coloured, colouring)
    return picture


def _strokes(scene: Scene, colouring: Colouring) -> dict[tuple[str | None, str | None], str]:
    shown_as = {name: node.id for node in scene.nodes for name in node.members} if colouring.strokes else {}
    found = {(shown_as.get(tail), shown_as.get(head)): colour for tail, head, colour in reversed(colouring.strokes)}
    return {ends: found[ends] for edge in scene.edges if (ends := (edge.source, edge.target)) in found} if found else {}


def _label(label: SceneLabel) -> Element:
    if label.kind == "shape":
        baseline = label.y + label.height / 2 + MIDLINE * EDGE_TEXT.size
        text = Text(
            EDGE_TEXT.fit(label.text)[0], label.x + label.width / 2, baseline, EDGE_TEXT.size, palette.FAINT_INK
        )
        return Element("label", [text])
    bottom = label.y + label.height
    rule = Line(np.array([(label.x, bottom), (label.x + label.width, bottom)]), Paint(None, palette.RULE, 0.6))
    text = Text(HEADING_TEXT.fit(label.text)[0], label.x, bottom - 4, HEADING_TEXT.size, palette.FAINT_INK, "start")
    return Element("heading", [rule, text])
