"""Write a picture as standalone SVG: real text, presentation attributes only, no script and no link."""

from __future__ import annotations

import re
from functools import cache
from html import escape

import numpy as np

from . import palette
from .shapes import Element, Ellipse, Line, Paint, Picture, Rect, Shape

_FONTS = "'DejaVu Sans', Verdana, Helvetica, Arial, sans-serif"
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_WHITESPACE = str.maketrans({"\t": "&#9;", "\n": "&#10;", "\r": "&#13;"})


def svg_text(picture: Picture) -> str:
    width, height = _number(picture.width), _number(picture.height)
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}pt" height="{height}pt" viewBox="0 0 {width} {height}"'
        f' font-family="{_FONTS}" stroke-linejoin="round">\n'
        f'<rect width="{width}" height="{height}" fill="{palette.PAPER}"/>'
    )
    return "\n".join([head, *map(_element, picture.elements), "</svg>\n"])


def _element(element: Element) -> str:
    data = "".join([f' data-{key}="{_escaped(value)}"' for key, value in element.data])
    title = element.title and f"<title>{_escaped(element.title)}</title>"
    return f'<g class="{element.role}"{data}>{title}{"".join(map(_shape, element.shapes))}</g>'


def _shape(shape: Shape) -> str:
    if isinstance(shape, Line):
        points = " ".join(map(repr, np.round(shape.points, 2).ravel().tolist()))
        return f'<{"polygon" if shape.paint.fill else "polyline"} points="{points}"{_paint(shape.paint)}/>'
    if isinstance(shape, Rect):
        x, y, width, height, radius = map(_number, shape[:5])
        return f'<rect x="{x}" y="{y}" width="{width}" height="{height}" rx="{radius}"{_paint(shape.paint)}/>'
    if isinstance(shape, Ellipse):
        half_width, half_height = shape.width / 2, shape.height / 2
        x, y, rx, ry = map(_number, (shape.x + half_width, shape.y + half_height, half_width, half_height))
        return f'<ellipse cx="{x}" cy="{y}" rx="{rx}" ry="{ry}"{_paint(shape.paint)}/>'
    place = f'x="{_number(shape.x)}" y="{_number(shape.y)}" text-anchor="{shape.anchor}"'
    return f'<text {place} font-size="{shape.size:g}" fill="{shape.colour}">{_escaped(shape.text)}</text>'


@cache
def _paint(paint: Paint) -> str:
    text = f' fill="{paint.fill or "none"}"'
    if paint.stroke:
        text += f' stroke="{paint.stroke}" stroke-width="{_number(paint.width)}"'
    if paint.dashes:
        text += f' stroke-dasharray="{" ".join(map(_number, paint.dashes))}"'
    return text


def _number(value: float) -> str:
    return f"{value:.2f}".rstrip("0").rstrip(".")


def _escaped(text: str) -> str:
    return escape(text) if text.isprintable() else escape(_NOT_XML.sub("\ufffd", text)).translate(_WHITESPACE)
