"""The degrees of one series at a time, in doubles: both views of its graph in one sweep.

Eight consecutive nodes, one in each lane, look ahead together. Each keeps a horizon per view: the
steepest slope so far (VG) or the most extreme value (HVG). A sample is seen when it is beyond the
horizon. A pyramid of block extremes lets the nodes skip stretches that none of them can see.

Slopes are correctly rounded quotients, so collinear samples tie exactly. NaN pads the series:
it compares false, so it neither sees nor is seen.
"""

import math

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.jit import compiled, inlined
from vga_fmri.visibility.lanes import (
    DOUBLES,
    Lanes,
    add_to,
    count,
    larger,
    load,
    multiply_add,
    smaller,
    spread,
    where,
)

_LEVEL_BITS = 3  # a block of the pyramid holds 2**3 blocks of the level below
_MAX_LEVELS = 22
_BOTTOM_SHIFT = 32  # one counter holds both views' edges
_Viewers = tuple[Lanes, Lanes, Lanes, Lanes]  # top and bottom horizon, top and bottom edges


@inlined
def _look(
    natural: bool, nodes: Lanes, sample: Lanes, distance: Lanes, viewers: _Viewers
) -> tuple[_Viewers, int]:
    """Show one sample to the nodes. Also returns the edges that the sample gains."""
    upper, lower, top, bottom = viewers
    if natural:
        level = (sample - nodes) / distance
        above, below = level > upper, lower > level
    else:
        level = sample
        above, below = smaller(nodes, sample) > upper, lower > larger(nodes, sample)
    one = spread(1.0)
    top, bottom = where(above, top + one, top), where(below, bottom + one, bottom)
    viewers = larger(level, upper), smaller(level, lower), top, bottom
    return viewers, count(above) + (count(below) << _BOTTOM_SHIFT)


@inlined
def _may_see(
    natural: bool, nodes: Lanes, high: Lanes, low: Lanes, near: Lanes, far: Lanes, viewers: _Viewers
) -> bool:
    """Whether a block with these extremes, from `near` to `far` away, can hold a visible sample."""
    upper, lower, _, _ = viewers
    if natural:
        zero = spread(0.0)
        above = zero > multiply_add(upper, where(upper > zero, near, far), nodes - high)
        below = multiply_add(lower, where(zero > lower, near, far), nodes - low) > zero
    else:
        above, below = smaller(nodes, high) > upper, lower > larger(nodes, low)
    return bool(count(above | below))


@inlined
def _build_pyramid(x: Array, starts: Array, highs: Array, lows: Array) -> None:
    for block in range(starts[1]):
        high, low = -np.inf, np.inf
        for step in range(DOUBLES):
            value = x[np.uintp(block * DOUBLES + step)]
            high, low = value if value > high else high, value if value < low else low
        highs[block], lows[block] = high, low
    for level in range(1, len(starts) - 1):
        for block in range(starts[level + 1] - starts[level]):
            first = starts[level - 1] + (block << _LEVEL_BITS)
            high, low = -np.inf, np.inf
            for child in range(first, min(first + (1 << _LEVEL_BITS), starts[level])):
                high, low = max(high, highs[child]), min(low, lows[child])
            highs[starts[level] + block], lows[starts[level] + block] = high, low


@inlined
def _sweep(
    natural: bool,
    x: Array,
    pyramid: tuple[Array, Array, Array],
    lane: Lanes,
    edges: Array,
) -> None:
    """Add each node's edges to `edges`."""
    starts, highs, lows = pyramid
    zero, one = spread(0.0), spread(1.0)
    for group in range(starts[1]):
        first = group * DOUBLES
        nodes = load(x, first)
        viewers = spread(-np.inf), spread(np.inf), zero, zero
        for step in range(1, DOUBLES):
            target = np.uintp(first + step)  # unsigned: numba then skips its check for -1
            distance = spread(float(step)) - lane
            sample = where(distance > zero, spread(x[target]), spread(np.nan))
            viewers, gained = _look(natural, nodes, sample, distance, viewers)
            edges[target] += gained

        block, level = group + 1, 0
        while block < starts[1]:
            size = 1 << (_LEVEL_BITS * level)
            entry = np.uintp(starts[np.uintp(level)] + (block >> (_LEVEL_BITS * level)))
            high, low = spread(highs[entry]), spread(lows[entry])
            distance = spread(float(block * DOUBLES - first)) - lane
            far = distance + spread(float(size * DOUBLES - 1))
            if block == group + 1 or _may_see(natural, nodes, high, low, distance, far, viewers):
                if level > 0:
                    level -= 1
                    continue
                for step in range(DOUBLES):
                    target = np.uintp(block * DOUBLES + step)
                    viewers, gained = _look(natural, nodes, spread(x[target]), distance, viewers)
                    edges[target] += gained
                    distance = distance + one
            block += size
            if block & ((size << _LEVEL_BITS) - 1) == 0:
                level += 1
                if not natural and not count((nodes > viewers[0]) | (viewers[1] > nodes)):
                    break  # every node has met its match in both views
        add_to(edges, first, viewers[2])
        add_to(edges, first, viewers[3] * spread(2.0**_BOTTOM_SHIFT))


@compiled
def fill_degrees(series: Array, natural: bool, degrees: Array) -> bool:
    """Write the degrees of float64 `series` (rows, n) to `degrees` (rows, 2, n).

    Returns False, early, if a sample is not finite.
    """
    n = series.shape[1]
    starts = np.zeros(_MAX_LEVELS, np.intp)  # where each level of the pyramid begins
    starts[1] = blocks = (n + DOUBLES - 1) // DOUBLES
    top_level = 1
    while blocks > 1:
        blocks = ((blocks - 1) >> _LEVEL_BITS) + 1
        top_level += 1
        starts[top_level] = starts[top_level - 1] + blocks
    pyramid = starts[: top_level + 1], np.empty(starts[top_level]), np.empty(starts[top_level])
    x = np.full(starts[1] * DOUBLES, np.nan)
    edges = np.empty(len(x), np.int64)
    lane = load(np.arange(float(DOUBLES)), 0)

    for row in range(len(series)):
        finite = True
        for i in range(n):
            x[i] = series[row, i]
            finite &= abs(series[row, i]) < np.inf
        if not finite:
            return False
        _build_pyramid(x, *pyramid)
        edges[:] = 0
        if natural:
            peak = max(pyramid[1][-1], -pyramid[2][-1])
            if peak > 1e100 or 0 < peak < 1e-100:  # an exact rescaling keeps slopes in range
                for i in range(n):
                    x[i] = math.ldexp(x[i], -math.frexp(peak)[1])
                _build_pyramid(x, *pyramid)
            _sweep(True, x, pyramid, lane, edges)
        else:  # a call of its own, so that each graph compiles to its own loop
            _sweep(False, x, pyramid, lane, edges)
        for i in range(n):
            degrees[row, 0, i] = edges[i] & (1 << _BOTTOM_SHIFT) - 1
            degrees[row, 1, i] = edges[i] >> _BOTTOM_SHIFT
    return True
