"""Colours."""

from __future__ import annotations

from functools import cache
from typing import Literal

ColorMode = Literal["structure", "device", "op_type", "parameters", "flops", "time", "memory", "custom", "none"]

PAPER = "#ffffff"
INK = "#1c2329"
FAINT_INK = "#57616b"
UNIQUE = "#e4e7ea"
OUTLINE = "#7b858f"
RULE = "#c5cbd1"
EDGES = {"data": "#98a2ac", "loop": "#3b6fb6", "control": "#7b858f", "reference": "#d98a00"}

# Paul Tol's "light" scheme, which was made for labelled cells and stays distinct under the common colour blindnesses.
TEMPLATES = ("#77aadd", "#ee8866", "#eedd88", "#44bb99", "#ffaabb", "#99ddff", "#bbcc33", "#aaaa00")
_TINTS = (0.18, 0.6, 0.4)  # for each further round of the scheme
# His "vibrant" scheme, for lines.
RUNS = ("#0077bb", "#ee7733", "#009988", "#ee3377", "#33bbee", "#cc3311", "#888888")

# From little to much. They darken evenly, and stay light enough for dark text.
RAMP = ("#fffbd9", "#fdf0b0", "#fcdc8a", "#fbc06d", "#f9a05c", "#f47d56", "#e85d5d")
UNKNOWN = "#b9c6d4"
# What analyses mark. These three differ in lightness too, for those who cannot tell red from green.
GOOD, BAD, CHANGED = "#8fdcc0", "#f4806c", "#fbe38a"
NOTED, STRESSED = "#bfe0fb", "#6fb0ee"


def ramp(count: int) -> list[str]:
    return [RAMP[round(step * (len(RAMP) - 1) / (count - 1))] for step in range(count)] if count > 1 else [RAMP[3]]


@cache
def mix(colour: str, other: str, share: float) -> str:
    """The colour with this share of the other."""
    channels = zip(bytes.fromhex(colour[1:]), bytes.fromhex(other[1:]), strict=True)
    return "#" + bytes(round(ours + share * (theirs - ours)) for ours, theirs in channels).hex()


def group_fill(template: int | None) -> str:
    if template is None:
        return UNIQUE
    turn, index = divmod(template, len(TEMPLATES))
    return mix(TEMPLATES[index], PAPER, _TINTS[turn % len(_TINTS)])


def group_outline(template: int | None) -> str:
    return OUTLINE if template is None else mix(TEMPLATES[template % len(TEMPLATES)], INK, 0.4)


def template_tag(template: int | None) -> str:
    """Once the colours repeat, a number tells the templates apart."""
    return "" if template is None or template < len(TEMPLATES) else str(template + 1)
