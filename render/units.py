"""Amounts in few characters."""

from __future__ import annotations


def _scaled(value: float, units: tuple[str, ...]) -> str:
    for unit in units[:-1]:
        if abs(value) < 999.5:
            return f"{value:.3g}{unit}"
        value /= 1000
    return f"{value:,.0f}{units[-1]}" if abs(value) >= 999.5 else f"{value:.3g}{units[-1]}"


def number(value: float) -> str:
    return _scaled(value, ("", "k", "M", "G", "T", "P")) if abs(value) < 1e18 else f"{value:.3g}"


def size(count: float) -> str:
    return _scaled(count, (" B", " kB", " MB", " GB", " TB"))


def duration(seconds: float) -> str:
    return _scaled(seconds * 1e6, (" µs", " ms", " s")) if seconds else "0"
