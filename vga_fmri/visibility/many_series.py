"""Exact degrees of many series: `sweep` finds them, and says which series to redo in doubles."""

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.jit import compiled, inlined
from vga_fmri.visibility.lanes import (
    COUNTS,
    DOUBLES,
    FLOATS,
    Lanes,
    as_floats,
    bits,
    count,
    counts,
    empty_vectors,
    floats,
    larger,
    load,
    load_strided,
    magnitude,
    power_of_two_below,
    rounded,
    smaller,
    split_pairs,
    spread,
    store,
    tally_pairs,
    where,
)
from vga_fmri.visibility.sweep import (
    CHECKED,
    KEEPING_TIES,
    NEAR,
    Workspace,
    count_at_most,
    sweep_horizontal,
    sweep_natural,
    workspace,
)

LONGEST = 10_000  # in longer series, too many would have to be redone
# Between samples within ±1, a float32 slope s over a distance d is off by at most
# 2**-24 (1 / d + 3 |s|), and |s| is at most 2 / d. These bound the difference of two such slopes.
_ERRORS = 2.0**-24 * np.array([1.6 + 12 / 2, 1.1 + 12 / NEAR], np.float32)
_NEAR_ERROR, _FAR_ERROR = (_ERRORS.view(np.uint32) // 2**16 + 1).tolist()  # as `leading_bits`
_SAFE_SIZE = 1e100
_LEAST_PATH = 1e-3  # per length ** 1.5; a random walk of over 700 samples falls below it
_MOST_MENDED = 24  # nodes in a series; with more, it is faster to redo it


@inlined
def _scaling(given: Array, half: int, n: int) -> tuple[Lanes, Lanes]:
    """For eight of the lanes: their middle, and the power of two that brings them within ±1."""
    low = high = load(given, half)
    for time in range(1, n):
        value = load(given, time * FLOATS + half)
        low, high = smaller(value, low), larger(value, high)
    middle = low + (high - low) * spread(0.5)
    reach = larger(high - middle, middle - low)
    return middle, where(reach > spread(0.0), spread(0.5) / power_of_two_below(reach), spread(1.0))


@inlined
def _off_grid(given: Array, half: int, scale: Lanes, distance: int) -> Lanes:
    """0 for multiples of so coarse a step that float32 keeps unequal slopes this long unequal.

    Otherwise it is 1, or 2 for series that are not finite, or of an extreme size.
    """
    per_step = scale * power_of_two_below(spread(2.0**22 / distance))
    fractions = where(spread(1.0) > per_step, spread(1.0), spread(0.0))  # products could underflow
    for time in range(len(given)):
        steps = load(given, time * FLOATS + half) * per_step
        fractions = fractions + magnitude(steps - rounded(steps))
    is_safe = spread(_SAFE_SIZE) > larger(scale, spread(1.0) / scale) + fractions
    return where(is_safe, where(fractions > spread(0.0), spread(1.0), fractions), spread(2.0))


@inlined
def _take_samples(given: Array, natural: bool, space: Workspace) -> Lanes:
    """Bring each series within ±1. Returns `_off_grid`."""
    n = len(given)
    middle, scale = _scaling(given, 0, n)
    other_middle, other_scale = _scaling(given, DOUBLES, n)
    for time in range(n):
        first = (load(given, time * FLOATS) - middle) * scale
        second = (load(given, time * FLOATS + DOUBLES) - other_middle) * other_scale
        store(space.samples, time * FLOATS, as_floats(first, second) + floats(0))  # no −0
    distance = n if natural else 1
    return as_floats(
        _off_grid(given, 0, scale, distance), _off_grid(given, DOUBLES, other_scale, distance)
    )


@inlined
def _mend_node(given: Array, space: Workspace, node: int, lane: int) -> None:
    """Look ahead in float32 and in doubles, and correct the degrees where they disagree."""
    rough_upper, rough_lower = np.float32(-np.inf), np.float32(np.inf)
    upper, lower = -np.inf, np.inf
    for target in range(node + 1, len(given)):
        distance = space.distances[target - node]
        rise = space.samples[target * FLOATS + lane] - space.samples[node * FLOATS + lane]
        rough = rise * space.reciprocals[target - node, 2]
        slope = (given[target, lane] - given[node, lane]) / distance
        top = np.intp(slope > upper) - np.intp(np.signbit(rough_upper - rough))
        bottom = np.intp(slope < lower) - np.intp(np.signbit(rough - rough_lower))
        if top or bottom:
            for end in (node, target):
                space.degrees[end * COUNTS + 2 * lane] += top
                space.degrees[end * COUNTS + 2 * lane + 1] += bottom
        rough_upper, rough_lower = max(rough_upper, rough), min(rough_lower, rough)
        upper, lower = max(upper, slope), min(lower, slope)


@inlined
def _is_close(space: Workspace, node: int) -> Lanes:
    """The lanes in which rounding may have decided one of the node's edges."""
    near_call = smaller(*split_pairs(load(space.closest_calls, 2 * node * COUNTS)))
    far_call = smaller(*split_pairs(load(space.closest_calls, (2 * node + 1) * COUNTS)))
    return (floats(_NEAR_ERROR) > near_call) | (floats(_FAR_ERROR) > far_call)


@compiled
def _sweep_and_mend(given: Array, space: Workspace, is_rounded: bool, most_mended: int) -> int:
    """The VG's exact degrees. Returns the `bits` of the lanes with too many close calls to mend."""
    if not is_rounded:
        sweep_natural(space, len(given), KEEPING_TIES)
        return 0
    sweep_natural(space, len(given), CHECKED)
    total = floats(0)
    for node in range(len(given)):
        total = where(_is_close(space, node), total + floats(1), total)
    given_up = bits(total > floats(most_mended))
    mended = bits(total > floats(0)) & ~given_up
    for node in range(len(given) if mended else 0):
        close = bits(_is_close(space, node)) & mended
        for lane in range(FLOATS if close else 0):
            if (close >> lane) & 1:
                _mend_node(given, space, node, lane)
    return int(given_up)


@compiled
def sweep_natural_exactly(space: Workspace, n: int) -> None:
    """As `sweep_natural`, with no edge decided by rounding. It rescales the samples."""
    given = space.samples[: n * FLOATS].astype(np.float64).reshape(n, FLOATS)
    _sweep_and_mend(given, space, bits(_take_samples(given, True, space) > floats(0)) != 0, n)


@inlined
def _has_ties(space: Workspace, n: int) -> Lanes:
    """Whether equal samples see each other in an HVG: only those can have been unequal before.

    Without any, a node has one edge of its own on each side, unless nothing there is as high.
    """
    missing = counts(4 * n)
    for backwards in range(2):
        high, low, records = floats(-np.inf), floats(np.inf), counts(0)
        for step in range(n):
            sample = load(space.samples, (n - 1 - step if backwards else step) * FLOATS)
            records = records - tally_pairs(sample > high, low > sample)
            high, low = larger(sample, high), smaller(sample, low)
        missing = missing - records - records
    for time in range(n):
        missing = missing - load(space.degrees, time * COUNTS)
    top, bottom = split_pairs(missing)
    return top + bottom > floats(0)


@inlined
def _is_smooth(space: Workspace, n: int) -> Lanes:
    """Long and smooth series see far and have many close calls, so lanes gain nothing on them."""
    path = floats(0)
    for time in range(1, n):
        step = load(space.samples, time * FLOATS) - load(space.samples, (time - 1) * FLOATS)
        path = path + magnitude(step)
    return (path > floats(0)) & (floats(_LEAST_PATH * n**1.5) > path)


@compiled
def _sweep_exactly(given: Array, natural: bool, space: Workspace) -> int:
    """Returns the `bits` of the lanes whose degrees rounding may have spoilt."""
    n, off_grid = len(given), _take_samples(given, natural, space)
    if count(_is_smooth(space, n)) > FLOATS // 2:
        return -1
    extreme, is_rounded = bits(off_grid > floats(1)), off_grid > floats(0)
    if natural:
        return int(extreme | _sweep_and_mend(given, space, bits(is_rounded) != 0, _MOST_MENDED))
    sweep_horizontal(space, n)
    return int(extreme | bits(is_rounded & _has_ties(space, n)))


@inlined
def _gather(rows: Array, first: int, given: Array) -> None:
    """Put the rows from `first` into the lanes."""
    n = len(given)
    for half in range(0, FLOATS, DOUBLES):
        for time in range(n):
            store(given, time * FLOATS + half, load_strided(rows, (first + half) * n + time, n))


@inlined
def _write_counts(space: Workspace, n: int, pairs: Array, histograms: Array, first: int) -> None:
    below, n_bins = counts(0), histograms.shape[2]
    for degree in range(1, n_bins):  # no node has degree 0
        at_most = count_at_most(space, n, degree) if degree < n_bins - 1 else counts(n)
        store(pairs, degree * COUNTS, at_most - below)
        below = at_most
    for lane in range(np.uintp(FLOATS)):
        for bin_ in range(np.uintp(n_bins)):
            histograms[np.uintp(first) + lane, 0, bin_] = pairs[bin_, lane, 0]
            histograms[np.uintp(first) + lane, 1, bin_] = pairs[bin_, lane, 1]


@compiled
def fill_many(rows: Array, natural: bool, degrees: Array, histograms: Array) -> Array:
    """Fill `degrees` (rows, 2, n) and their `histograms` (rows, 2, bins), unless empty.

    There must be a row for each lane, at least. The last bin is open. Returns the rows whose
    results rounding may have spoilt.
    """
    n = rows.shape[1]
    space, given = workspace(n), empty_vectors(2 * n).view(np.float64).reshape(n, FLOATS)
    by_lane = space.degrees.reshape(n, FLOATS, 2)
    pairs = np.zeros((histograms.shape[2], FLOATS, 2), np.uint16)
    is_spoilt = np.empty(len(rows), np.bool_)
    for start in range(0, len(rows), FLOATS):
        first = min(start, len(rows) - FLOATS)  # the last group overlaps the one before
        _gather(rows, first, given)
        spoilt = _sweep_exactly(given, natural, space)
        for lane in range(FLOATS):
            is_spoilt[first + lane] = (spoilt >> lane) & 1
        if len(histograms):
            _write_counts(space, n, pairs, histograms, first)
        for lane in range(FLOATS if len(degrees) else 0):
            for view in range(2):
                for time in range(n):
                    degrees[first + lane, view, time] = by_lane[time, lane, view]
    return np.flatnonzero(is_spoilt)
