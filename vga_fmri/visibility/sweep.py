"""The degrees of 16 series at once, one in each lane, in float32 and in both views."""

from typing import NamedTuple

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.jit import compiled, inlined
from vga_fmri.visibility.lanes import (
    COUNTS,
    FLOATS,
    Lanes,
    bits,
    counts,
    empty_vectors,
    floats,
    larger,
    leading_bits,
    load,
    load_two,
    nan_unless,
    smaller,
    spread,
    store,
    store_two,
    tally,
    tally_pairs,
)

# How slopes are compared. Only a division keeps samples in line tied, and it is slower.
ROUNDED, KEEPING_TIES, CHECKED = range(3)
NEAR = 16  # so many samples ahead are never skipped
SHORT = 128  # nothing is skipped in a series up to this length
_SHORT_HORIZONTAL = 64  # up to here, trying every pair beats the HVG's stack
_STEPS_PER_TRIM = 16  # of that stack; a depth that changed at every step would be mispredicted
_BLOCK_BITS = 5
_BLOCK = 1 << _BLOCK_BITS  # samples in each of the pyramid's smallest blocks
_MOST_LEVELS = 32
_ALL_BUT_SIGN = 0x7FFF

_View = tuple[Lanes, Lanes, Lanes, Lanes]  # top and bottom horizon, edges, and the closest call


class Workspace(NamedTuple):
    """The first four hold vectors. Counts come in pairs: the top view's, and then the bottom's."""

    samples: Array
    degrees: Array
    closest_calls: Array  # two per node: how close a near and a far slope came to its horizons
    extremes: Array  # two per entry, a high and a low: the VG's pyramid, or the HVG's stack
    distances: Array
    reciprocals: Array  # of each distance: a little more, a little less, and the nearest


@compiled
def workspace(longest: int) -> Workspace:
    distances = np.arange(longest + 1)
    reciprocals = np.empty((longest + 1, 3), np.float32)
    for distance in distances:
        reciprocals[distance, 0] = (1 + 2.0**-21) / distance
        reciprocals[distance, 1] = (1 - 2.0**-21) / distance
        reciprocals[distance, 2] = 1 / distance
    return Workspace(
        empty_vectors(longest),
        empty_vectors(longest).view(np.uint16),
        empty_vectors(2 * longest).view(np.uint16),
        empty_vectors(2 * (longest + _MOST_LEVELS)),
        distances.astype(np.float32),
        reciprocals,
    )


@inlined
def _closer(closest: Lanes, gaps: Lanes) -> Lanes:
    return smaller(gaps & counts(_ALL_BUT_SIGN), closest)


@inlined
def _look(space: Workspace, node: int, start: int, stop: int, view: _View, how: int) -> _View:
    """Show the node the samples from `start` to `stop`."""
    upper, lower, edges, closest = view
    height = load(space.samples, node * FLOATS)
    for target in range(start, stop):
        rise = load(space.samples, target * FLOATS) - height
        if how == KEEPING_TIES:
            slope = rise / spread(space.distances[np.uintp(target - node)])
        else:
            slope = rise * spread(space.reciprocals[np.uintp(target - node), 2])
        if how == CHECKED:
            gaps = leading_bits(upper - slope, slope - lower)
            seen, closest = tally(counts(0) > gaps), _closer(closest, gaps)
        else:
            seen = tally_pairs(slope > upper, lower > slope)
        edges = edges - seen
        store(space.degrees, target * COUNTS, load(space.degrees, target * COUNTS) - seen)
        upper, lower = larger(slope, upper), smaller(slope, lower)
    return upper, lower, edges, closest


@inlined
def _build_pyramid(space: Workspace, n: int) -> None:
    """The levels follow each other, the finest first. A block joins two of the level below."""
    first, n_blocks = 0, (n + _BLOCK - 1) >> _BLOCK_BITS
    for block in range(n_blocks):
        high, low = floats(-np.inf), floats(np.inf)
        for time in range(block * _BLOCK, min((block + 1) * _BLOCK, n)):
            sample = load(space.samples, time * FLOATS)
            high, low = larger(sample, high), smaller(sample, low)
        store_two(space.extremes, block, high, low)
    while n_blocks > 1:
        for block in range(0, n_blocks, 2):
            high, low = load_two(space.extremes, first + block)
            next_high, next_low = load_two(space.extremes, first + min(block + 1, n_blocks - 1))
            parent = first + n_blocks + block // 2
            store_two(space.extremes, parent, larger(high, next_high), smaller(low, next_low))
        first, n_blocks = first + n_blocks, (n_blocks + 1) // 2


@inlined
def _look_far(space: Workspace, node: int, start: int, n: int, view: _View, how: int) -> _View:
    """As `_look`, from a block's `start` to the end, past the blocks that no lane can see."""
    height, last_block = load(space.samples, node * FLOATS), (n - 1) >> _BLOCK_BITS
    block, level, first = start >> _BLOCK_BITS, 0, 0  # `first` is the level's first entry
    while block <= last_block:
        upper, lower, edges, closest = view
        high, low = load_two(space.extremes, first + (block >> level))
        start, stop = block << _BLOCK_BITS, min((block + (1 << level)) << _BLOCK_BITS, n)
        near = spread(space.reciprocals[np.uintp(start - node), 0])
        far = spread(space.reciprocals[np.uintp(stop - 1 - node), 1])
        steepest = larger((high - height) * near, (high - height) * far)
        lowest = smaller((low - height) * near, (low - height) * far)
        if bits((steepest > upper) | (lower > lowest)):
            if level:
                level -= 1
                first -= (last_block >> level) + 1
                continue
            view = _look(space, node, start, stop, view, how)
        elif how == CHECKED:
            gaps = leading_bits(upper - steepest, lowest - lower)
            view = upper, lower, edges, _closer(closest, gaps)
        block += 1 << level
        if not block >> level & 1:
            first += (last_block >> level) + 1
            level += 1
    return view


@inlined
def _link_neighbours(space: Workspace, n: int) -> None:
    for time in range(n):
        store(space.degrees, time * COUNTS, counts(1 + (0 < time < n - 1)))


@inlined
def sweep_natural(space: Workspace, n: int, how: int) -> None:
    """The VG's degrees of the first `n` samples and, if `CHECKED`, their closest calls.

    Each node looks ahead, and sees a sample whose slope is beyond its horizon: the steepest so
    far. Callers give `how` as a constant, so that each use compiles to a loop of its own.
    """
    no_call = counts(_ALL_BUT_SIGN)
    _link_neighbours(space, n)
    if n > SHORT:
        _build_pyramid(space, n)
    for node in range(n):
        near = min((node + NEAR + _BLOCK - 1) & -_BLOCK, n) if n > SHORT else n
        neighbour = load(space.samples, min(node + 1, n - 1) * FLOATS)
        rise = neighbour - load(space.samples, node * FLOATS)
        view = rise, rise, load(space.degrees, node * COUNTS), no_call
        upper, lower, edges, near_call = _look(space, node, node + 2, near, view, how)
        view = upper, lower, edges, no_call
        if near < n:
            view = _look_far(space, node, near, n, view, how)
        store(space.degrees, node * COUNTS, view[2])
        if how == CHECKED:
            store(space.closest_calls, 2 * node * COUNTS, near_call)
            store(space.closest_calls, (2 * node + 1) * COUNTS, view[3])


@inlined
def _push(stack: Array, depth: int, sample: Lanes) -> tuple[Lanes, Lanes]:
    """Replace the entries that the sample hides by itself. NaN marks an empty entry.

    Returns how many it sees beyond the last one, and the lanes that now fill the whole depth.
    """
    high, low = load_two(stack, 0)
    store_two(stack, 0, larger(high, sample), smaller(low, sample))
    seen = counts(0)
    for entry in range(1, depth + 1):
        top_stays, bottom_stays = high > sample, sample > low  # the entry below this one
        high, low = load_two(stack, entry)
        seen = seen - tally_pairs(sample > high, low > sample)
        new_high = nan_unless(top_stays, larger(high, sample))
        store_two(stack, entry, new_high, nan_unless(bottom_stays, smaller(low, sample)))
    return seen, top_stays | bottom_stays


@inlined
def _trimmed(stack: Array, depth: int) -> int:
    """The first entry that is empty in every lane."""
    while True:
        high, low = load_two(stack, depth - 1)
        if depth == 1 or bits((high > floats(-np.inf)) | (floats(np.inf) > low)):
            return depth
        depth -= 1


@inlined
def _look_horizontally(space: Workspace, n: int) -> None:
    """Every pair in turn. A node sees a sample if the lower of the two is above all between."""
    for node in range(n - 2):
        height, edges = load(space.samples, node * FLOATS), load(space.degrees, node * COUNTS)
        neighbour = load(space.samples, (node + 1) * FLOATS)
        upper, lower = smaller(neighbour, height), larger(neighbour, height)
        for target in range(node + 2, n):
            sample = load(space.samples, target * FLOATS)
            low, high = smaller(sample, height), larger(sample, height)
            seen = tally_pairs(low > upper, lower > high)
            edges = edges - seen
            store(space.degrees, target * COUNTS, load(space.degrees, target * COUNTS) - seen)
            upper, lower = larger(low, upper), smaller(high, lower)
        store(space.degrees, node * COUNTS, edges)


@inlined
def sweep_horizontal(space: Workspace, n: int) -> None:
    """The HVG's degrees of the first `n` samples.

    A stack holds the earlier samples that nothing has hidden yet. One pass counts each node's edges
    to the past, and another those to the future.
    """
    _link_neighbours(space, n)
    if n <= _SHORT_HORIZONTAL:
        _look_horizontally(space, n)
        return
    empty = floats(np.nan)
    for backwards in range(2):
        depth = 1
        store_two(space.extremes, 0, empty, empty)
        store_two(space.extremes, 1, empty, empty)
        for step in range(n):
            time = n - 1 - step if backwards else step
            seen, is_full = _push(space.extremes, depth, load(space.samples, time * FLOATS))
            store(space.degrees, time * COUNTS, load(space.degrees, time * COUNTS) + seen)
            store_two(space.extremes, depth + 1, empty, empty)
            depth += bits(is_full) != 0
            if not step % _STEPS_PER_TRIM:
                depth = _trimmed(space.extremes, depth)


@inlined
def count_at_most(space: Workspace, n: int, degree: int) -> Lanes:
    """How many of the first `n` nodes have at most this degree."""
    above, limit = counts(0), counts(degree)
    for time in range(n):
        above = above - tally(load(space.degrees, time * COUNTS) > limit)
    return counts(n) - above
