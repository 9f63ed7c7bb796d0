"""Compare a diagram with its golden scene and image, and explain a difference."""

from pathlib import Path

import numpy as np
from PIL import Image

from flowscope import Scene, render

DPI = 72
_LISTED = 8


def changes(old, new):
    """Say what was added, removed, moved or otherwise changed."""
    lines = []
    if (old.width, old.height) != (new.width, new.height):
        lines.append(f"the canvas went from {old.width:g}×{old.height:g} to {new.width:g}×{new.height:g}")
    for field, name in (
        ("nodes", lambda node: f"node {node.id}"),
        ("edges", lambda edge: f"edge {edge.source} -> {edge.target}"),
        ("icons", lambda icon: f"{icon.kind} {icon.refers[0]} on {icon.host}"),
    ):
        was, now = ({name(item): item for item in getattr(scene, field)} for scene in (old, new))
        found = [f"{key} is gone" for key in was if key not in now] + [f"{key} is new" for key in now if key not in was]
        found += [f"{key} {_change(was[key], now[key])}" for key in was if key in now and was[key] != now[key]]
        lines += found[:_LISTED] + [f"and {len(found) - _LISTED} more {field}"] * (len(found) > _LISTED)
    return lines + [f"the {key} differ" for key in ("labels", "stripped") if getattr(old, key) != getattr(new, key)]


def _change(was, now):
    fields = [field for field in was._fields if getattr(was, field) != getattr(now, field)]
    if "x" in fields or "y" in fields:
        return f"moved by ({now.x - was.x:+g}, {now.y - was.y:+g})"
    return f"changed its {', '.join(fields)}"


def check(scene, golden: Path, failures: Path, update=False):
    """`golden` is the path without an ending. Scenes must be equal, and images may differ by antialiasing only."""
    text, image = golden.with_suffix(".json"), golden.with_suffix(".png")
    if update:
        render.save(scene, text)
        render.save(scene, image, dpi=DPI)
    failures.mkdir(exist_ok=True)
    picture = failures / image.name
    render.save(scene, picture, dpi=DPI)
    before, after = Image.open(image).convert("RGB"), Image.open(picture).convert("RGB")
    picture.unlink()
    lines = changes(Scene.from_json(text.read_bytes()), scene)
    if not lines and text.read_text(encoding="utf-8") != scene.to_json():
        lines = ["the scene is the same, but its file is written differently"]
    if not lines and not looks_alike(before, after):
        lines = ["the scene is the same, but it is drawn differently"]
    if lines:
        pair = Image.new("RGB", (before.width + 20 + after.width, max(before.height, after.height)), "grey")
        pair.paste(before, (0, 0))
        pair.paste(after, (before.width + 20, 0))
        pair.save(picture)
        advice = f"Before and after: {picture}\nIf the change is right, run `make golden`."
        raise AssertionError("\n  ".join([f"{golden.name} changed:", *lines]) + f"\n{advice}")


def looks_alike(one, other, tolerance=48):
    """Compare means of 6×6 pixels, which forgives how glyphs are rastered but not a missing mark or another colour."""
    if abs(one.width - other.width) > 1 or abs(one.height - other.height) > 1:
        return False
    area = (0, 0, min(one.width, other.width), min(one.height, other.height))
    ours, theirs = (np.asarray(image.convert("RGB").crop(area).reduce(6), dtype=int) for image in (one, other))
    return np.abs(ours - theirs).max() <= tolerance and np.abs(ours - theirs).mean() < 1.5
