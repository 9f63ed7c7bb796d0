"""How ops, groups, series and their icons look."""

from __future__ import annotations

import numpy as np

from flowscope.layout import SceneIcon, SceneNode, metrics
from flowscope.layout.metrics import DETAIL_TEXT, GROUP_TEXT, ICON_TEXT, OP_TEXT

from . import palette
from .edges import edge_paint
from .shapes import Ellipse, Line, Paint, Rect, Shape, Text

_RADIUS = 6.0
_OP = Paint(palette.PAPER, palette.OUTLINE, 0.9)
_GLYPH = (10.0, 5.5)
_ARROW = 2.8
_TAG_SIZE = 5.5
MIDLINE = 0.35  # from the middle of a line of text to its baseline, in ems


def template_of(node: SceneNode) -> int | None:
    return node.member_template if node.kind == "series" else node.template


def _dashes(node: SceneNode) -> tuple[float, ...]:
    return (2.2, 1.6) if node.inferred else ()


def open_shapes(node: SceneNode, template: int | None, depth: int) -> list[Shape]:
    fill = palette.mix(palette.group_fill(template), palette.PAPER, 0.9 if depth % 2 else 0.76)
    paint = Paint(fill, palette.group_outline(template), 1.0, (5.0, 3.0) if node.kind == "series" else _dashes(node))
    baseline = node.y + metrics.TITLE_HEIGHT / 2 + 1 + MIDLINE * GROUP_TEXT.size
    title = Text(
        GROUP_TEXT.fit(node.label)[0], node.x + node.title_offset, baseline, GROUP_TEXT.size, palette.INK, "start"
    )
    return [Rect(node.x, node.y, node.width, node.height, _RADIUS + 2, paint), title]


def closed_shapes(node: SceneNode, template: int | None, fill: str | None = None) -> list[Shape]:
    x, y, width, height = node.x, node.y, node.width, node.height
    shapes: list[Shape] = []
    if node.kind == "op":
        shapes.append(Ellipse(x, y, width, height, _OP._replace(fill=fill) if fill else _OP))
    else:
        paint = Paint(fill or palette.group_fill(template), palette.group_outline(template), 1.0, _dashes(node))
        if node.kind == "series":
            stack = metrics.STACK_OFFSET
            y, width, height = y + stack, width - stack, height - stack
            shapes += [Rect(x + back, y - back, width, height, _RADIUS, paint) for back in (stack, stack / 2)]
        shapes.append(Rect(x, y, width, height, _RADIUS, paint))
    font = OP_TEXT if node.kind == "op" else GROUP_TEXT
    middle, baseline = x + width / 2, y + height / 2 + (-0.4 if node.detail else MIDLINE * font.size - 0.3)
    shapes.append(Text(font.fit(node.label)[0], middle, baseline, font.size, palette.INK))
    if node.detail:
        colour = palette.FAINT_INK if template is None and not fill else palette.INK
        shapes.append(Text(DETAIL_TEXT.fit(node.detail)[0], middle, baseline + 8.4, DETAIL_TEXT.size, colour))
    if tag := palette.template_tag(template):
        shapes.append(Text(tag, x + width - 3.5, y + height - 3.0, _TAG_SIZE, palette.INK, "end"))
    return shapes


def icon_shapes(icon: SceneIcon, host: SceneNode, stands_for: SceneNode | None, template: int | None) -> list[Shape]:
    """A glyph on the host's side, a label beyond it, and a short link. An "N more" icon has dots for a glyph."""
    middle = icon.y + icon.height / 2
    on_left, on_right = icon.x + icon.width <= host.x, icon.x >= host.x + host.width
    x = icon.x + icon.width - _GLYPH[0] if on_left else icon.x
    shapes = glyph(icon, x, middle, stands_for, template)
    if on_left or on_right:
        # The links fan out from the host's side, where an ellipse has room for them.
        side = host.x if on_left else host.x + host.width
        centre = host.y + host.height / 2
        meets = centre + (0.0 if host.kind == "op" else min(0.5, host.height / 120) * (middle - centre))
        near, toward = (x + _GLYPH[0], 1.0) if on_left else (x, -1.0)
        reach = _ARROW if icon.kind == "proxy" else -2.0
        shapes.insert(0, Line(np.array([(near + toward * reach, middle), (side, meets)]), edge_paint(icon.link, 0.6)))
    else:
        near, toward = x - 0.5, -1.0
    if icon.kind == "proxy":  # constants and log ops have only one direction
        base, tip = (near, near + toward * (_ARROW + 0.6)) if icon.incoming else (near + toward * (_ARROW + 0.4), near)
        head = np.array([(tip, middle), (base, middle - 1.6), (base, middle + 1.6)])
        shapes.append(Line(head, Paint(palette.EDGES[icon.link])))
    start = icon.x + icon.width - metrics.GLYPH_WIDTH if on_left else icon.x + metrics.GLYPH_WIDTH
    baseline = middle + MIDLINE * ICON_TEXT.size
    text = ICON_TEXT.fit(icon.label)[0]
    return [*shapes, Text(text, start, baseline, ICON_TEXT.size, palette.FAINT_INK, "end" if on_left else "start")]


def glyph(icon: SceneIcon, x: float, middle: float, stands_for: SceneNode | None, template: int | None) -> list[Shape]:
    width, height = _GLYPH
    if len(icon.refers) > 1:
        return [Ellipse(x + at, middle - 0.75, 1.5, 1.5, Paint(palette.OUTLINE)) for at in (1.75, 4.25, 6.75)]
    if icon.kind == "constant":
        return [Ellipse(x + 2.25, middle - height / 2, height, height, Paint(palette.PAPER, palette.OUTLINE, 0.7))]
    if icon.kind == "log":
        bars = ((2.7, 2.2), (4.45, 4.4), (6.2, 3.2))
        return [
            Rect(x + 1.5, middle - 3.5, 7.0, 7.0, 1.2, Paint(palette.FAINT_INK)),
            *(Rect(x + at, middle + 2.3 - tall, 1.1, tall, 0.0, Paint(palette.PAPER)) for at, tall in bars),
        ]
    is_op = stands_for is not None and stands_for.kind == "op"
    paint = Paint(
        palette.PAPER if is_op else palette.group_fill(template), palette.group_outline(template), 0.6, (1.0, 0.9)
    )
    box = (x, middle - height / 2, width, height)
    return [Ellipse(*box, paint) if is_op else Rect(*box, 1.8, paint)]
