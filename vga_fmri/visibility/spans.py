"""Kernels for stretches of a block of series: float32 (time, places), with a place in each lane.

The number of places is a multiple of the lanes'. The slopes of levelled samples are compared in
float32, since levelling has rounded them already. Other samples have their exact graphs.
"""

from typing import NamedTuple

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.jit import compiled, inlined
from vga_fmri.settings import DEGREES
from vga_fmri.visibility.lanes import (
    COUNTS,
    FLOATS,
    empty_vectors,
    floats,
    load,
    multiply_add,
    split_pairs,
    spread,
    store,
    where,
)
from vga_fmri.visibility.many_series import sweep_natural_exactly
from vga_fmri.visibility.sweep import (
    ROUNDED,
    count_at_most,
    sweep_horizontal,
    sweep_natural,
    workspace,
)

_LOWEST_DEGREE, _N_DEGREES = DEGREES.start, len(DEGREES)


class Spans(NamedTuple):
    """Each is a graph's nodes: `lengths` samples from `starts`, and `stride` apart."""

    starts: Array
    lengths: Array
    stride: int


class Bends(NamedTuple):
    """What each span is levelled by: `counts` orthonormal rows of its length, from `starts`."""

    values: Array
    starts: Array
    counts: Array


@inlined
def _take(series: Array, place: int, spans: Spans, span: int, samples: Array) -> None:
    for node in range(spans.lengths[span]):
        time = spans.starts[span] + node * spans.stride
        store(samples, node * FLOATS, load(series, time * series.shape[1] + place))


@inlined
def _level(samples: Array, n: int, bends: Bends, span: int) -> None:
    """A bend is symmetric about the middle, so the nodes go in pairs from both ends."""
    for index in range(bends.counts[span]):
        bend, size = bends.values[bends.starts[span] + index * n :], floats(0)
        for node in range(n // 2):
            both = load(samples, node * FLOATS) + load(samples, (n - 1 - node) * FLOATS)
            size = size - both * spread(bend[np.uintp(node)])
        if n % 2:
            size = size - load(samples, n // 2 * FLOATS) * spread(bend[n // 2])
        for node in range((n + 1) // 2):
            early, late = load(samples, node * FLOATS), load(samples, (n - 1 - node) * FLOATS)
            change = size * spread(bend[np.uintp(node)])
            store(samples, node * FLOATS, early + change)
            store(samples, (n - 1 - node) * FLOATS, late + change)


@compiled
def graph_spans(
    series: Array,
    spans: Spans,
    bends: Bends | None,
    natural: bool,
    weights: Array,
    n_nodes_kept: int,
) -> tuple[Array, Array]:
    """Each span's scores (spans, scores, places), and the degrees of the first spans' nodes.

    `weights` (scores, views, degrees) apply to the numbers of nodes with degree ≤ 2 … 9. The
    degrees are (groups of places, nodes, lanes, views).
    """
    n_places, space = series.shape[1], workspace(spans.lengths.max())
    scores = np.empty((len(spans.starts), len(weights), n_places), np.float32)
    degrees = np.empty((n_places // FLOATS, n_nodes_kept, FLOATS, 2), np.uint16)
    at_most = empty_vectors(2 * _N_DEGREES)
    for place in range(0, n_places, FLOATS):
        kept, n_kept = degrees[place // FLOATS], 0
        for span, n in enumerate(spans.lengths):
            _take(series, place, spans, span, space.samples)
            if bends is not None:
                _level(space.samples, n, bends, span)
            if not natural:
                sweep_horizontal(space, n)
            elif bends is None:
                sweep_natural_exactly(space, n)
            else:
                sweep_natural(space, n, ROUNDED)
            for node in range(n if n_kept < n_nodes_kept else 0):
                store(kept, (n_kept + node) * COUNTS, load(space.degrees, node * COUNTS))
            n_kept += n
            for k in range(_N_DEGREES):
                top, bottom = split_pairs(count_at_most(space, n, _LOWEST_DEGREE + k))
                store(at_most, k * FLOATS, top)
                store(at_most, (_N_DEGREES + k) * FLOATS, bottom)
            for score in range(len(weights)):
                total = floats(0)
                for k in range(_N_DEGREES):
                    # Summed in pairs, so that opposite weights cancel equal counts exactly.
                    top = spread(weights[score, 0, k]) * load(at_most, k * FLOATS)
                    bottom = spread(weights[score, 1, k]) * load(at_most, (_N_DEGREES + k) * FLOATS)
                    total = total + (top + bottom)
                store(scores, (span * len(weights) + score) * n_places + place, total)
    return scores, degrees


@compiled
def span_moments(series: Array, spans: Spans, bends: Bends | None) -> tuple[Array, Array]:
    """Sums around each span's mean, with the places last.

    The first array (spans, 3) has the squares, the cubes, and the products of neighbours. The
    second (spans, [peaks, pits], 3) has the extrema's number, sum and squares, after levelling.
    """
    n_places, samples = series.shape[1], empty_vectors(spans.lengths.max())
    powers = np.empty((len(spans.starts), 3, n_places), np.float32)
    extrema = np.empty((len(spans.starts), 2, 3, n_places), np.float32)
    zero, one = floats(0), floats(1)
    for place in range(0, n_places, FLOATS):
        for span, n in enumerate(spans.lengths):
            _take(series, place, spans, span, samples)
            total = squares = cubes = products = previous = zero
            for node in range(n):
                total = total + load(samples, node * FLOATS)
            for node in range(n):
                centred = load(samples, node * FLOATS) - total / floats(n)
                squares = multiply_add(centred, centred, squares)
                cubes = multiply_add(centred * centred, centred, cubes)
                products, previous = multiply_add(centred, previous, products), centred
                store(samples, node * FLOATS, centred)
            for index, summed in enumerate((squares, cubes, products)):
                store(powers, (3 * span + index) * n_places + place, summed)
            if bends is not None:
                _level(samples, n, bends, span)
            for view, sign in enumerate((one, zero - one)):
                number = total = squares = zero
                for node in range(1, n - 1):
                    sample = load(samples, node * FLOATS)
                    before = sign * (sample - load(samples, (node - 1) * FLOATS)) > zero
                    after = sign * (sample - load(samples, (node + 1) * FLOATS)) > zero
                    extreme = where(before & after, sample, zero)
                    number, total = number + where(before & after, one, zero), total + extreme
                    squares = multiply_add(extreme, extreme, squares)
                for index, summed in enumerate((number, total, squares)):
                    store(extrema, (6 * span + 3 * view + index) * n_places + place, summed)
    return powers, extrema


@compiled
def add_gaps(degrees: Array, start: int, halves: Array, weights: Array, gaps: Array) -> None:
    """Add the top minus the bottom histogram of the nodes from `start`, each to its own half.

    `degrees` is as from `graph_spans`, and `gaps` is (halves, places, degrees).
    """
    for group in range(len(degrees)):
        for node in range(len(halves)):
            own, weight = gaps[halves[node], group * FLOATS :], weights[node]
            views = degrees[group, start + node]
            for lane in range(FLOATS):
                own[lane, views[lane, 0]] += weight
                own[lane, views[lane, 1]] -= weight
