"""The discrete move: lift a strand of bodies out of its rows and put it back where it crosses least.

A strand is an upward path with one body in each row. Its best slots are found together, by dynamic programming
over the rows, so a whole branch can jump across another. Throughout, "slot i" of a row means "before the i-th
of the other bodies", and only slots within `reach` of the present one are tried.
"""

from __future__ import annotations

import numpy as np

from .basics import Floats, Ints, next_random, shuffle
from .jit import kernel
from .layers import Layers

_BEAD_NOISE = 0.1
_INERTIA = 1e-6  # per slot moved, so that among equally good slots a body stays where it is


@kernel
def move_strands(layers: Layers, order: Ints, slot: Ints, reach: int, noise: float, state: Ints) -> None:
    """Move strands until every body that is not pinned has been in one. `noise` lets a move be a little worse."""
    count, rows, span = len(order), len(layers.row_start) - 1, 2 * reach + 1
    visits = np.zeros(count, np.int64)
    covered = np.zeros(count, np.int64)
    for body in range(count):
        visits[body] = body
    shuffle(visits, 0, count, state)
    strand = np.zeros(2 * rows + 1, np.int64)
    first, choices = np.zeros(rows, np.int64), np.zeros(rows, np.int64)
    came_from = np.zeros(rows * span, np.int64)
    cost, previous = np.zeros(span, np.float64), np.zeros(span, np.float64)
    table = np.zeros((span + 1) * (span + 3), np.int64)
    for seed in visits:
        if covered[seed] or layers.pinned[seed]:
            continue
        stop_chance = next_random(state)
        stop_chance *= stop_chance / 2
        strand[rows] = seed
        low = _grow(layers, layers.down_start, layers.down, strand, rows, -1, stop_chance, covered, state)
        high = _grow(layers, layers.up_start, layers.up, strand, rows, 1, stop_chance, covered, state)
        for step in range(high - low + 1):
            body = strand[low + step]
            below = strand[low + step - 1] if step else -1
            above = strand[low + step + 1] if low + step < high else -1
            covered[body] = 1
            row = layers.row[body]
            first[step] = max(layers.row_start[row], slot[body] - reach)
            choices[step] = min(layers.row_start[row + 1], slot[body] + reach + 1) - first[step]
            _side_costs(layers, order, slot, body, below, above, first[step], choices[step], cost)
            jitter = noise * _BEAD_NOISE if layers.is_bead[body] else noise
            for i in range(choices[step]):
                cost[i] += _INERTIA * abs(first[step] + i - slot[body])
                if jitter > 0.0:
                    cost[i] += jitter * next_random(state)
            if step:
                _count_between(layers, order, slot, below, body, first, choices, step, table)
                _extend(table, choices[step - 1], choices[step], previous, cost, came_from, step * span)
            cost, previous = previous, cost
        best = 0
        for i in range(choices[high - low]):
            if previous[i] < previous[best]:
                best = i
        for step in range(high - low, -1, -1):
            _move(order, slot, strand[low + step], first[step] + best)
            best = came_from[step * span + best]


@kernel
def _grow(
    layers: Layers,
    start: Ints,
    neighbours: Ints,
    strand: Ints,
    at: int,
    direction: int,
    stop_chance: float,
    covered: Ints,
    state: Ints,
) -> int:
    """Extend the strand at random in one direction, and return the index of its end."""
    while True:
        body = strand[at]
        degree = start[body + 1] - start[body]
        if degree == 0:
            return at
        pick = int(next_random(state) * degree) if degree > 1 else 0
        other = neighbours[start[body] + pick]
        if layers.pinned[other]:
            return at
        branches = layers.up_start[other + 1] - layers.up_start[other] > 1
        branches = branches or layers.down_start[other + 1] - layers.down_start[other] > 1
        if branches or not layers.is_bead[other]:
            # Stopping more readily at what has had its turn keeps a pass linear in the number of bodies.
            if next_random(state) < (0.5 if covered[other] else stop_chance):
                return at
        at += direction
        strand[at] = other


@kernel
def _side_costs(
    layers: Layers, order: Ints, slot: Ints, body: int, below: int, above: int, first: int, choices: int, cost: Floats
) -> None:
    """For each slot, how many more crossings than in the first the body's edges that leave the strand make."""
    cost[0] = 0.0
    for i in range(1, choices):
        at = first + i - 1
        passed = order[at + 1 if at >= slot[body] else at]
        change = _pass_cost(layers.up_start, layers.up, slot, body, passed, above)
        change += _pass_cost(layers.down_start, layers.down, slot, body, passed, below)
        cost[i] = cost[i - 1] + change


@kernel
def _pass_cost(start: Ints, neighbours: Ints, slot: Ints, body: int, passed: int, partner: int) -> int:
    """The change in crossings on one side when `body` goes from the left of `passed` to its right."""
    change = 0
    for edge in range(start[body], start[body + 1]):
        mine = neighbours[edge]
        if mine != partner:
            for other_edge in range(start[passed], start[passed + 1]):
                theirs = neighbours[other_edge]
                if theirs != partner and theirs != mine:
                    change += 1 if slot[theirs] > slot[mine] else -1
    return change


@kernel
def _bin(slot: Ints, other: int, lifted: int, first: int, choices: int) -> int:
    """The first of the lifted body's choices that lies to the right of `other`, or `choices` if none does."""
    at = slot[other] - 1 if slot[other] > slot[lifted] else slot[other]
    return min(max(at - first + 1, 0), choices)


@kernel
def _count_between(
    layers: Layers, order: Ints, slot: Ints, tail: int, head: int, first: Ints, choices: Ints, step: int, table: Ints
) -> None:
    """Histogram the segments that the strand's segment from `tail` to `head` might cross, by their two ends.

    Two further lines of the table hold the side edges of `tail`, by upper end, and of `head`, by lower end.
    """
    low_first, lows, high_first, highs = first[step - 1], choices[step - 1], first[step], choices[step]
    stride = highs + 1
    tails, heads = (lows + 1) * stride, (lows + 2) * stride
    for i in range(heads + lows + 1):
        table[i] = 0
    for at in range(low_first, low_first + lows):
        body = order[at]
        line = tails if body == tail else _bin(slot, body, tail, low_first, lows) * stride
        for edge in range(layers.up_start[body], layers.up_start[body + 1]):
            if layers.up[edge] != head:
                table[line + _bin(slot, layers.up[edge], head, high_first, highs)] += 1
    for at in range(high_first, high_first + highs):
        body = order[at]
        for edge in range(layers.down_start[body], layers.down_start[body + 1]):
            other = layers.down[edge]
            if other == tail:
                continue
            line = _bin(slot, other, tail, low_first, lows)
            if body == head:
                table[heads + line] += 1
            elif line == 0 or line == lows:  # the others were counted from below
                table[line * stride + _bin(slot, body, head, high_first, highs)] += 1


@kernel
def _extend(table: Ints, lows: int, highs: int, previous: Floats, cost: Floats, came_from: Ints, base: int) -> None:
    """Add to each upper slot's cost the cheapest way to reach it from a lower slot, and record that slot."""
    stride = highs + 1
    tails, heads = (lows + 1) * stride, (lows + 2) * stride
    for j in range(1, stride):
        table[j] += table[j - 1]
        table[tails + j] += table[tails + j - 1]
    for i in range(1, lows + 1):
        table[heads + i] += table[heads + i - 1]
        across = 0
        for j in range(stride):
            across += table[i * stride + j]
            table[i * stride + j] = table[(i - 1) * stride + j] + across
    for j in range(highs):
        best, left_of_head = 1e300, table[tails + j]
        right_of_head = table[tails + highs] - left_of_head
        for i in range(lows):
            # A segment is crossed when it is on the left at exactly one of its ends.
            crossed = table[i * stride + highs] - 2 * table[i * stride + j]
            crossed += table[heads + i] * left_of_head + (table[heads + lows] - table[heads + i]) * right_of_head
            if previous[i] + crossed < best:
                best = previous[i] + crossed
                came_from[base + j] = i
        cost[j] += best + table[lows * stride + j]


@kernel
def _move(order: Ints, slot: Ints, body: int, to: int) -> None:
    at = slot[body]
    step = 1 if to > at else -1
    while at != to:
        order[at] = order[at + step]
        slot[order[at]] = at
        at += step
    order[to], slot[body] = body, to
