"""The free layout's cooling steps on a GPU. The points stay there from the first step to the last."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from ..barnes_hut import SOFTENING
from ..basics import Floats, Ints
from . import Array, launch

MACROS: dict[str, Any] = {"LEAF": 8, "SOFTENING": SOFTENING}
_CAUTION = 0.8  # of theta. Cells of equal counts are less round than the host's, which halve space.
_CELL = 8  # doubles


def _run(xp: Any, kernel: str, count: int, *arguments: Any) -> None:
    launch(xp, "forces", kernel, count, *arguments, **MACROS)


def repulsion(xp: Any, xy: Array, mass: Array, theta: float) -> Array:
    """By Barnes and Hut's method, for rows of x, y."""
    count = len(xy)
    keys, leaves = xp.empty(count, np.int64), 1 << ((count - 1) // MACROS["LEAF"]).bit_length()
    _run(xp, "hilbert_keys", count, xy, _corner(xp, xy, "min"), _corner(xp, xy, "max"), keys)
    order = xp.argsort(keys)
    xy, mass, tree, force = xy[order], mass[order], xp.empty((2 * leaves, _CELL)), xp.empty((count, 2))
    for level in reversed(range(leaves.bit_length())):
        _run(xp, "fill_cells", 1 << level, leaves, count, xy, mass, tree)
    _run(xp, "repel", count, leaves, _CAUTION * theta, xy, mass, tree, order, force)
    return force


def _corner(xp: Any, xy: Array, which: str) -> Array:
    """CuPy reduces a whole contiguous array far faster than one axis of it."""
    return xp.stack([getattr(xy[:, axis].copy(), which)() for axis in range(2)])


def settle(
    xp: Any,
    xy: Floats,
    home: Floats,
    mass: Floats,
    neighbours: tuple[Ints, Ints],
    strengths: tuple[float, float, float],
    steps: Iterable[float],
) -> Floats:
    """`xy` and `home` are a row of x and one of y. `strengths` are the attraction, the tether and theta."""
    points, homes, masses, start, near = (
        xp.asarray(np.ascontiguousarray(x)) for x in (xy.T, home.T, mass, *neighbours)
    )
    (attraction, tether, theta), drift = strengths, xp.zeros(points.shape)
    for step in steps:
        force, moved = repulsion(xp, points, masses, theta), xp.empty(points.shape)
        arrays = start, near, masses, homes, force, points, drift, moved
        _run(xp, "move", len(mass), attraction, tether, step, *arrays)
        points = moved
    return np.ascontiguousarray(points.get().T)
