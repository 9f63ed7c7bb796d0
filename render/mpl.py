"""Draw a picture through matplotlib: on a user's axes, or into PNG and PDF."""

from __future__ import annotations

import io
import math
import warnings
from numbers import Real
from typing import Any, cast

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import BoxStyle
from matplotlib.path import Path
from matplotlib.transforms import Affine2D, Transform

from flowscope.graph import FlowscopeWarning, LimitError, OptionError

from . import palette
from .fonts import families_for
from .shapes import Ellipse, Line, Picture, Rect, Text

DEFAULT_DPI = 150.0
MAX_PIXELS, MAX_SIDE = 200_000_000, 65_000
_DEFAULT_PIXELS = 80_000_000  # image libraries take much more than this for a decompression bomb
_MAX_PDF_SIDE = 14_400.0  # points; PDF readers show no larger page
_SMALLEST_TEXT = 1.0  # points or pixels; matplotlib has no smaller font
_ANCHORS = {"start": 0.0, "middle": 0.5, "end": 1.0}
_SETTINGS: Any = {
    "pdf.fonttype": 42,
    "text.hinting": "no_hinting",
    "savefig.bbox": None,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "path.simplify": False,
}


class _PictureArtist(Artist):
    """One artist for all shapes: it keeps their order, and scales lines and text with the axes."""

    def __init__(self, picture: Picture) -> None:
        super().__init__()
        self._picture = picture
        texts = (shape.text for element in picture.elements for shape in element.shapes if isinstance(shape, Text))
        self._families = families_for(set("".join(texts)))

    def draw(self, renderer: RendererBase) -> None:
        if self.get_visible():
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")  # said once
                self._draw(renderer)

    def _draw(self, renderer: RendererBase) -> None:
        transform = Affine2D(self.get_transform().get_matrix())
        origin, unit = transform.transform([(0, 0), (1, 0)])
        scale = abs(unit[0] - origin[0]) / renderer.points_to_pixels(1.0)
        context = renderer.new_gc()
        context.set_clip_rectangle(self.get_clip_box())
        context.set_joinstyle("round")
        context.set_capstyle("butt")
        context.set_snap(False)
        for element in self._picture.elements:
            for shape in element.shapes:
                if isinstance(shape, Text):
                    context.set_foreground(shape.colour)
                    _draw_text(renderer, context, shape, transform, scale, self._families)
                    continue
                fill, stroke, width, dashes = shape.paint
                context.set_foreground(stroke or palette.PAPER)
                context.set_linewidth(width * scale if stroke else 0.0)
                context.set_dashes(0, [dash * scale for dash in dashes] or None)
                renderer.draw_path(context, _path(shape), transform, to_rgba(fill) if fill else None)
        context.restore()


def _draw_text(
    renderer: RendererBase, context: Any, text: Text, transform: Transform, scale: float, families: list[str]
) -> None:
    size, pixels = text.size * scale, cast(float, renderer.points_to_pixels(1.0))
    if size * min(1.0, pixels) < _SMALLEST_TEXT:
        return
    font = FontProperties(family=families, size=size, weight="normal", style="normal")
    x, y = transform.transform((text.x, text.y))
    x -= _ANCHORS[text.anchor] * renderer.get_text_width_height_descent(text.text, font, ismath=False)[0]
    renderer.draw_text(
        context, x, renderer.get_canvas_width_height()[1] - y if renderer.flipy() else y, text.text, font, 0
    )


def _path(shape: Rect | Ellipse | Line) -> Path:
    if isinstance(shape, Line):
        return (
            Path(np.concatenate([shape.points, shape.points[:1]]), closed=True)
            if shape.paint.fill
            else Path(shape.points)
        )
    if isinstance(shape, Rect):
        style: Any = BoxStyle.Round(pad=0, rounding_size=shape.radius)
        path: Path = style(shape.x, shape.y, shape.width, shape.height, 1.0)
        return path
    return Path.unit_circle().transformed(
        Affine2D().translate(1, 1).scale(shape.width / 2, shape.height / 2).translate(shape.x, shape.y)
    )


def plot(picture: Picture, ax: Axes | None) -> Axes:
    """Fill the axes with the picture. Their data coordinates become the scene's."""
    if ax is None:
        from matplotlib import pyplot

        scale = min(1.0, 2000 / max(picture.width, picture.height))
        ax = pyplot.figure(figsize=(scale * picture.width / 72, scale * picture.height / 72)).add_axes((0, 0, 1, 1))
    ax.add_artist(_PictureArtist(picture))
    ax.set(xlim=(0, picture.width), ylim=(picture.height, 0), aspect="equal")
    ax.set_axis_off()
    return ax


def png_bytes(picture: Picture, dpi: float | None) -> bytes:
    """With no `dpi`, use the default or as much of it as the picture's size allows."""

    def most(pixels: int) -> float:
        return 72 * min(math.sqrt(pixels / picture.width / picture.height), MAX_SIDE / max(picture[:2]))

    if dpi is None:
        dpi = min(DEFAULT_DPI, most(_DEFAULT_PIXELS))
        if dpi < 72:
            message = f"the diagram is so large that the PNG has only {dpi:.2g} dpi; SVG keeps the labels legible"
            warnings.warn(message, FlowscopeWarning, stacklevel=2)
    elif not isinstance(dpi, Real) or not dpi >= 1:
        raise OptionError(f"dpi must be a number from 1 up, not {dpi!r}")
    elif dpi > most(MAX_PIXELS):
        raise LimitError(
            f"at {dpi:g} dpi the PNG would pass the limit of {MAX_PIXELS:,} pixels, or {MAX_SIDE:,} a side;"
            f" use at most {math.floor(most(MAX_PIXELS))} dpi, or SVG"
        )
    scale = max(1.0, 72 / dpi / min(picture[:2]) * 1.01)  # at least one pixel each way
    return _saved(picture, scale, format="png", dpi=dpi, metadata={"Software": None})


def pdf_bytes(picture: Picture) -> bytes:
    # Below a sixth of its size the smallest text would be lost, which is worse than a page that some readers clip.
    scale = min(1.0, max(_MAX_PDF_SIDE / max(picture[:2]), 1 / 5.5))
    return _saved(picture, scale, format="pdf", metadata={"CreationDate": None, "Creator": "flowscope"})


def _saved(picture: Picture, scale: float, **options: Any) -> bytes:
    buffer = io.BytesIO()
    with matplotlib.rc_context(_SETTINGS):
        figure = Figure(figsize=(scale * picture.width / 72, scale * picture.height / 72))
        plot(picture, figure.add_axes((0, 0, 1, 1)))
        figure.savefig(buffer, facecolor=palette.PAPER, transparent=False, **options)
    return buffer.getvalue()
