"""Save a scene in the format that a file's name asks for."""

from __future__ import annotations

import os
from pathlib import Path

from flowscope.graph import OptionError
from flowscope.graph.files import whole_file
from flowscope.layout import Scene

from .networks import to_dot
from .picture import Style, paint
from .svg import svg_text

SUFFIXES = (".svg", ".png", ".pdf", ".json", ".dot")


def to_svg(scene: Scene, style: Style = Style()) -> str:
    """Return the scene as a standalone SVG document."""
    return svg_text(paint(scene, style))


def save(scene: Scene, path: str | os.PathLike[str], style: Style = Style(), *, dpi: float | None = None) -> None:
    """Write `.svg`, `.png`, `.pdf`, `.json` or `.dot`, whole or not at all. `dpi` is for PNG.

    Raises:
        OptionError: if the name has another ending.
        LimitError: if a PNG would be too large at this `dpi`.
        WriteError: if the file cannot be written.
    """
    suffix = output_suffix(path)
    if suffix == ".json":
        data = scene.to_json().encode()
    elif suffix == ".dot":
        data = to_dot(scene).encode()
    elif suffix == ".svg":
        data = to_svg(scene, style).encode()
    else:
        from . import mpl

        data = mpl.png_bytes(paint(scene, style), dpi) if suffix == ".png" else mpl.pdf_bytes(paint(scene, style))
    with whole_file(path) as file:
        file.write(data)


def output_suffix(path: str | os.PathLike[str], suffixes: tuple[str, ...] = SUFFIXES) -> str:
    if not isinstance(path, str | os.PathLike):
        raise OptionError(f"the output must be a path, not a {type(path).__name__}")
    suffix = Path(path).suffix.lower()
    if suffix not in suffixes:
        raise OptionError(f"cannot tell what to write to {path}; end the name in {', '.join(suffixes)}")
    return suffix
