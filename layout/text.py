"""Measure text with fixed font metrics, so that a layout does not depend on the fonts that are installed."""

from __future__ import annotations

import unicodedata
from functools import cache, lru_cache

ELLIPSIS = "…"

# Advance widths of DejaVu Sans in thousandths of an em, from the space to the tilde. It ships with matplotlib,
# and it is wider than the sans-serif fonts that a viewer of the SVG may fall back on.
_ASCII = (
    318, 401, 460, 838, 637, 951, 780, 275, 391, 391, 500, 838, 318, 361, 318, 337, 637, 637, 637, 637, 637, 637, 637,
    637, 637, 637, 337, 337, 838, 838, 838, 531, 1000, 685, 687, 699, 771, 632, 576, 775, 752, 295, 295, 656, 558, 863,
    749, 788, 604, 788, 695, 635, 611, 732, 685, 989, 686, 611, 686, 391, 337, 391, 838, 500, 500, 613, 635, 550, 635,
    616, 353, 635, 634, 278, 278, 580, 278, 975, 634, 612, 635, 635, 412, 521, 393, 634, 592, 818, 592, 592, 525, 637,
    337, 637, 838,
)  # fmt: skip
_KNOWN = {chr(32 + code): width for code, width in enumerate(_ASCII)} | {"×": 838, ELLIPSIS: 1000}
_WIDE, _LOWER_CASE = 1100, 850
_UNPRINTABLE = ("Cc", "Cs", "Cn", "Zl", "Zp")


def printable(text: str) -> str:
    """Replace what has no glyph, or may not appear in XML, by the replacement character."""
    if text.isprintable():
        return text
    return "".join("\ufffd" if unicodedata.category(char) in _UNPRINTABLE else char for char in text)


@cache
def _advance(char: str) -> int:
    if unicodedata.combining(char):
        return 0
    base = unicodedata.normalize("NFD", char)[0]
    return _KNOWN.get(base) or (_LOWER_CASE if char.islower() else _WIDE)


def text_width(text: str, size: float) -> float:
    """The width of one line. Characters outside the table are taken to be wide."""
    return sum(map(_advance, text)) * size / 1000


@lru_cache(maxsize=1 << 16)
def fit(text: str, size: float, room: float) -> tuple[str, float]:
    """Return the text as it is drawn, cut in the middle if it is wider than `room`, and its width."""
    text = printable(text)
    width = text_width(text, size)
    if width <= room:
        return text, width
    left = room - text_width(ELLIPSIS, size)
    head = tail = 0
    while True:  # the end of a name tells it from its siblings, so it gets the larger share
        from_tail = tail <= 1.5 * head
        left -= text_width(text[-1 - tail] if from_tail else text[head], size)
        if left < 0:
            break
        head, tail = head + (not from_tail), tail + from_tail
    text = text[:head] + ELLIPSIS + text[len(text) - tail :]
    return text, text_width(text, size)
