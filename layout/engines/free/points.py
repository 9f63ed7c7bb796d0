"""Lay out a connected graph as points."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from flowscope.kernels.barnes_hut import add_attraction, make_cells, pair_up, set_repulsion
from flowscope.kernels.basics import Floats, Ints, random_state
from flowscope.kernels.jit import sized
from flowscope.kernels.stress import pivot_distances, pivot_mds, relax_stress
from flowscope.kernels.threads import thread_count, thread_map

PIVOTS = 48
EPOCHS = 12
COARSEST = 400  # nodes
ITERATIONS = 30
THETA = 1.0
ATTRACTION = 30.0
TETHER = 1.0
STEP = 1.0
_THREADED = 4_000  # nodes


class _Scale(NamedTuple):
    """The graph at one level of coarseness. `home` is where the stress start put each node."""

    tail: Ints
    head: Ints
    mass: Floats
    home: Floats


def lay_out_points(count: int, tail: Ints, head: Ints, seed: int) -> Floats:
    """Return rows of x and of y. The stress start gives the overall shape, and the forces then sort neighbourhoods."""
    tail, head = _simple(count, tail, head)
    state, pivots = random_state(seed), np.zeros(min(PIVOTS, count), dtype=np.int64)
    steps = len(pivots) * count
    hops = sized(pivot_distances, 3 * steps)(*_neighbours(count, tail, head), pivots, state)
    home = np.zeros((2, count))
    sized(pivot_mds, len(pivots) * steps // 4)(hops, home[0], home[1], state)
    sized(relax_stress, EPOCHS * steps)(hops, pivots, tail, head, home[0], home[1], EPOCHS)

    scales, joins = [_Scale(tail, head, np.ones(count), home)], []
    while len(scales[-1].mass) > COARSEST:
        fine = scales[-1]
        joins.append(sized(pair_up, 4 * len(fine.tail))(*_neighbours(len(fine.mass), fine.tail, fine.head), fine.mass))
        scales.append(_coarser(fine, joins[-1]))
    xy = _balance(scales[-1], scales[-1].home.copy())
    for fine, coarse, joined in zip(scales[-2::-1], scales[:0:-1], joins[::-1], strict=True):
        xy = _balance(fine, xy[:, joined] + (fine.home - coarse.home[:, joined]) / 2)
    return xy


def _simple(count: int, tail: Ints, head: Ints) -> tuple[Ints, Ints]:
    """Drop directions, loops and repeats."""
    pairs = np.unique((np.minimum(tail, head) * count + np.maximum(tail, head))[tail != head])
    return pairs // count, pairs % count


def _neighbours(count: int, tail: Ints, head: Ints) -> tuple[Ints, Ints]:
    own = np.concatenate([tail, head])
    start = np.concatenate([[0], np.cumsum(np.bincount(own, minlength=count))])
    return start, np.concatenate([head, tail])[np.argsort(own, kind="stable")]


def _coarser(fine: _Scale, joined: Ints) -> _Scale:
    mass = np.bincount(joined, fine.mass).astype(np.float64)
    home = np.array([np.bincount(joined, fine.mass * axis) for axis in fine.home]) / mass
    return _Scale(*_simple(len(mass), joined[fine.tail], joined[fine.head]), mass, home)


def _balance(scale: _Scale, xy: Floats) -> Floats:
    """Each node takes cooling steps along the sum of repulsion, attraction and a tether to its home."""
    tail, head, mass, home = scale
    count, xy = len(mass), np.ascontiguousarray(xy)
    bodies, force, drift = np.arange(count), np.zeros_like(xy), np.zeros_like(xy)
    cells_of, repel = sized(make_cells, 4 * ITERATIONS * count), sized(set_repulsion, 40 * ITERATIONS * count)
    attract = sized(add_attraction, ITERATIONS * len(tail))
    shares = thread_count() if count > _THREADED else 1
    total = float(np.cumsum(mass)[-1])
    spread = float(np.cumsum(mass * (np.square(home - (np.cumsum(home * mass, axis=1)[:, -1:] / total)).sum(axis=0)))[-1]) / total
    tether = TETHER * total / max(spread, 1e-9)
    for iteration in range(ITERATIONS):
        cells = cells_of(bodies, xy[0], xy[1], mass)
        cuts = [len(cells.skip) * share // shares for share in range(shares + 1)]

        def repel_share(share: int, cells=cells, cuts=cuts) -> None:
            repel(cells, cuts[share], cuts[share + 1], xy[0], xy[1], mass, THETA, force[0], force[1])

        thread_map(repel_share, range(shares), lambda _: True)
        attract(tail, head, ATTRACTION, xy[0], xy[1], mass, force[0], force[1])
        force += tether * (home - xy)
        step = STEP * np.sqrt(total / count) * (1.0 - 0.95 * iteration / (ITERATIONS - 1))
        drift = 0.5 * drift + force / (np.sqrt(force[0] * force[0] + force[1] * force[1]) + 1e-9)
        xy += step * drift / 2
    return xy
