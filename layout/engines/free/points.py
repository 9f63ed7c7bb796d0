"""Lay out a connected graph as points."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from flowscope.kernels.barnes_hut import Cells, add_attraction, make_cells, pair_up, set_repulsion
from flowscope.kernels.basics import Floats, Ints, random_state
from flowscope.kernels.cuda.forces import settle
from flowscope.kernels.jit import sized
from flowscope.kernels.stress import pivot_distances, pivot_mds, relax_stress
from flowscope.kernels.threads import thread_count, thread_map

PIVOTS = 48
EPOCHS = 12
COARSEST = 400  # nodes
ITERATIONS = 30
THETA = 1.0
TETHER, FAIR_STRESS = 0.16, 0.095  # for a start of this stress, this share of the repulsion at the graph's own radius
STEP = 1.0  # the first, in median edge lengths
CROWDED = 0.3  # the share of the points that may be closer together than `spacing` says
_THREADED = 4_000  # nodes
ON_GPU = 1_000  # nodes; fewer take the host less time than the launches


class _Scale(NamedTuple):
    """The graph at one level of coarseness. `home` is where the stress start put each node."""

    tail: Ints
    head: Ints
    mass: Floats
    home: Floats


def lay_out_points(count: int, tail: Ints, head: Ints, seed: int, gpu: Any = None) -> Floats:
    """Return rows of x and of y. The stress start gives the overall shape, and the forces then sort neighbourhoods.

    `gpu` is CuPy, if it is to compute the forces.
    """
    tail, head = _simple(count, tail, head)
    state, pivots = random_state(seed), np.zeros(min(PIVOTS, count), dtype=np.int64)
    steps = len(pivots) * count
    hops = sized(pivot_distances, 3 * steps)(*_neighbours(count, tail, head), pivots, state)
    home = np.zeros((2, count))
    sized(pivot_mds, len(pivots) * steps // 4)(hops, home[0], home[1], state)
    sized(relax_stress, EPOCHS * steps)(hops, pivots, tail, head, home[0], home[1], EPOCHS)
    # A start that matches the distances well is worth holding on to. One around large hubs cannot, and is let go.
    fit = FAIR_STRESS / max(_stress(home, pivots[:8], hops.reshape(-1, count)[:8]), FAIR_STRESS / 2)
    trust = (fit * fit) * (fit * fit)

    scales, joins = [_Scale(tail, head, np.ones(count), home)], []
    while len(scales[-1].mass) > COARSEST:
        fine = scales[-1]
        joins.append(sized(pair_up, 4 * len(fine.tail))(*_neighbours(len(fine.mass), fine.tail, fine.head), fine.mass))
        scales.append(_coarser(fine, joins[-1]))
    xy = _balance(scales[-1], scales[-1].home.copy(), trust, gpu)
    for fine, coarse, joined in zip(scales[-2::-1], scales[:0:-1], joins[::-1], strict=True):
        xy = _balance(fine, xy[:, joined] + (fine.home - coarse.home[:, joined]) / 2, trust, gpu)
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


def _total(values: Floats) -> float:
    """A sum in a fixed order, which NumPy's own is not on every processor."""
    return float(np.cumsum(values)[-1])


def _lengths(vectors: Floats) -> Floats:
    return np.asarray(np.sqrt(vectors[0] * vectors[0] + vectors[1] * vectors[1]))


def _stress(xy: Floats, pivots: Ints, hops: Floats) -> float:
    """The mean squared relative error of the distances from the pivots, at the best scale."""
    ratio = _lengths(xy[:, None] - xy[:, pivots, None])[hops > 0] / hops[hops > 0]
    return 1.0 - _total(ratio) * _total(ratio) / (len(ratio) * _total(ratio * ratio) + 1e-9)


def _balance(scale: _Scale, xy: Floats, trust: float, gpu: Any) -> Floats:
    """Each node takes cooling steps along the sum of repulsion, attraction and a weak tether to its home."""
    tail, head, mass, home = scale
    count, total, xy = len(mass), _total(mass), np.ascontiguousarray(xy)
    if count <= 2:
        return xy
    # By the virial theorem, at this attraction the graph as a whole neither swells nor shrinks.
    lengths = _lengths(xy[:, tail] - xy[:, head])
    attraction = total * total / (2 * _total(lengths * lengths * lengths) + 1e-9)
    offsets = _lengths(home - [[_total(mass * axis) / total] for axis in home])
    variance = _total(mass * offsets * offsets) / total + 1e-9
    tether, longest_step = trust * TETHER * total / variance, STEP * float(np.median(lengths))
    lefts = (1.0 - iteration / ITERATIONS for iteration in range(ITERATIONS))
    steps = [longest_step * (0.02 + left * left) for left in lefts]
    if gpu is not None and count >= ON_GPU:
        return settle(gpu, xy, home, mass, _neighbours(count, tail, head), (attraction, tether, THETA), steps)
    bodies, force, drift = np.arange(count), np.zeros_like(xy), np.zeros_like(xy)
    divide, repel = sized(make_cells, 4 * ITERATIONS * count), sized(set_repulsion, 40 * ITERATIONS * count)
    attract = sized(add_attraction, ITERATIONS * len(tail))
    shares = thread_count() if count > _THREADED else 1

    def repel_share(cells: Cells, share: int) -> None:
        low, high = (len(cells.skip) * part // shares for part in (share, share + 1))
        repel(cells, low, high, xy[0], xy[1], mass, THETA, force[0], force[1])

    for step in steps:
        thread_map(partial(repel_share, divide(bodies, xy[0], xy[1], mass)), range(shares), lambda _: True)
        attract(tail, head, attraction, xy[0], xy[1], mass, force[0], force[1])
        force += tether * (home - xy)
        drift = (drift + force / (_lengths(force) + 1e-9)) / 2
        xy += step * drift
    return xy


def spacing(xy: Floats) -> float:
    """How far apart the points are where they are fairly crowded."""
    count = xy.shape[1]
    cells = sized(make_cells, 4 * count)(np.arange(count), xy[0], xy[1], np.ones(count))
    leaves = np.flatnonzero((cells.skip == np.arange(1, len(cells.skip) + 1)) & (cells.stop - cells.first > 1))
    sizes = (cells.stop - cells.first)[leaves]
    each = np.sort(np.repeat(cells.radius[leaves] / np.sqrt(sizes), sizes))
    return max(float(each[int(CROWDED * len(each))]), 1e-6)
