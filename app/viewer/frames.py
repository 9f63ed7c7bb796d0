"""A scene as the front end takes it: markup, and each node's box."""

from __future__ import annotations

import json
from typing import Any

from ..layout import Scene
from ..render import Style
from ..render.picture import paint
from ..render.svg import svg_text


def frame_of(scene: Scene) -> dict[str, Any]:
    """The front end makes tooltips as they are needed, and colours the nodes by other modes than structure."""
    picture, icons, elements = paint(scene, Style()), iter(scene.icons), []
    for element in picture.elements:
        refers = (("refers", json.dumps(next(icons).refers)),) if element.role.startswith("icon") else ()
        elements.append(element._replace(title="", data=element.data + refers))
    return {
        "width": scene.width,
        "height": scene.height,
        "svg": svg_text(picture._replace(elements=elements)),
        "nodes": [(node.id, node.x, node.y, node.width, node.height, node.open) for node in scene.nodes],
    }
