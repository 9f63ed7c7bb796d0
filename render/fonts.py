"""Find the installed fonts that have a picture's characters."""

from __future__ import annotations

import warnings
from contextlib import suppress

from matplotlib import font_manager

from flowscope.graph import FlowscopeWarning

_DEFAULT = "DejaVu Sans"  # it comes with matplotlib, and layout measures with its widths
_LISTED = 8


def families_for(characters: set[str]) -> list[str]:
    """Return the font families to try in turn, and warn of characters that none has."""
    families, missing = [_DEFAULT], _lacking(_DEFAULT, characters)
    for family in _installed() if missing else ():
        if len(still := _lacking(family, missing)) < len(missing):
            families.append(family)
            missing = still
        if not missing:
            break
    if missing:
        shown = " ".join(sorted(missing)[:_LISTED]) + " …" * (len(missing) > _LISTED)
        message = f"no installed font has {shown}, so boxes stand in; install one such as Noto Sans, or save as SVG"
        warnings.warn(message, FlowscopeWarning, stacklevel=2)
    return families


def _lacking(family: str, characters: set[str]) -> set[str]:
    font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties(family=[family])))
    return {character for character in characters if not font.get_char_index(ord(character))}


def _installed() -> list[str]:
    """The system's upright families, sans-serif ones first. matplotlib's own list may be older than a font."""
    manager, paths = font_manager.fontManager, set(font_manager.findSystemFonts())
    for path in sorted(paths - {entry.fname for entry in manager.ttflist}):
        with suppress(NotImplementedError, OSError, RuntimeError):  # a bitmap font or a damaged one
            manager.addfont(path)
    names = {e.name for e in manager.ttflist if e.fname in paths and e.style == "normal" and e.weight in (400, 500)}
    return sorted(names, key=lambda name: ("Sans" not in name, name))
