"""Arrange one connected part: directions, rows, beads, and the order within each row."""

from __future__ import annotations

import numpy as np

from flowscope.kernels.basics import Ints, random_state
from flowscope.kernels.jit import sized
from flowscope.kernels.layers import Layers, make_layers
from flowscope.kernels.order import Effort, untangle
from flowscope.kernels.spines import find_spines

from .arrangement import Arrangement
from .beads import thread
from .cycles import backward_links
from .problem import Link, Problem
from .rows import find_rows

_GLANCE = Effort(starts=2, sweeps=2, cold=0, hot=0, reach=0, noise=0.0)


def arrange_connected(problem: Problem, seed: int) -> Arrangement:
    links = np.array(problem.links, dtype=np.int64).reshape(-1, len(Link._fields))
    backward = np.array(backward_links(problem), dtype=bool)
    source, target = links[:, 0], links[:, 1]
    row = find_rows(problem, np.where(backward, target, source), np.where(backward, source, target))
    row, lower, upper, runs = thread(row, links, backward)
    bodies = np.arange(len(row))
    is_bead = bodies >= problem.size
    pinned = (bodies >= problem.boxes) & ~is_bead
    steps = len(row) + len(lower)
    layers, order = sized(make_layers, 2 * steps)(row, lower, upper, is_bead, pinned)
    if len(layers.row_start) <= len(row):
        _order_rows(layers, order, seed)
    is_spine = np.zeros(len(lower), dtype=bool)
    sized(find_spines, 4 * steps)(layers, order, lower, upper, is_spine)
    return Arrangement(
        body=bodies[: problem.size],
        row=row,
        piece=np.zeros(len(row), dtype=np.int64),
        is_bead=is_bead,
        order=order,
        lane_start=layers.row_start,
        column=np.zeros(1, dtype=np.int64),
        lower=lower,
        upper=upper,
        is_spine=is_spine,
        lead_in=np.full(len(lower), -1),
        runs=runs,
        backward=backward,
    )


def _order_rows(layers: Layers, order: Ints, seed: int) -> None:
    """Most levels come out of a glance with no crossing, which is cheap enough to interpret."""
    steps = len(order) + len(layers.up)
    if sized(untangle, 12 * steps)(layers, order, _GLANCE, random_state(seed)):
        effort = _effort(len(order))
        passes = effort.starts * effort.cold + effort.hot
        sized(untangle, steps * (3 * effort.starts * effort.sweeps + 25 * passes))(layers, order, effort, random_state(seed))


def _effort(bodies: int) -> Effort:
    if bodies < 5_000:
        return Effort(starts=4, sweeps=8, cold=2, hot=8, reach=8, noise=3.0)
    return Effort(starts=2, sweeps=6, cold=0, hot=6, reach=8, noise=0.0)
