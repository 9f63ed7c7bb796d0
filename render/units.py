"""Amounts in few characters."""

from __future__ import annotations


def _scaled(value: float, digits: int, units: tuple[str, ...]) -> str:
    for unit in units:
        text = f"{value:.{digits}g}"
        if abs(float(text)) < 1000 or unit == units[-1]:
            break
        value /= 1000
    return text + unit


def number(value: float, digits: int = 3) -> str:
    return _scaled(value, digits, ("", "k", "M", "G", "T", "P") if abs(value) < 1e18 else ("",))


def size(count: float, digits: int = 3) -> str:
    return _scaled(count, digits, (" B", " kB", " MB", " GB", " TB"))


def duration(seconds: float, digits: int = 3) -> str:
    return _scaled(seconds * 1e6, digits, (" µs", " ms", " s")) if seconds else "0"
