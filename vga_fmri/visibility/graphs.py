"""Degrees and their histograms: checks in Python, then the kernels."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from vga_fmri.arrays import Array, chunks, thread_map
from vga_fmri.settings import DEGREES, GRAPHS, VIEWS
from vga_fmri.visibility.extrema import pooled_ava
from vga_fmri.visibility.histograms import add_counts
from vga_fmri.visibility.lanes import FLOATS
from vga_fmri.visibility.many_series import LONGEST, fill_many
from vga_fmri.visibility.one_series import fill_degrees

_SAMPLES_PER_CHUNK = 1 << 17  # its doubles and degrees stay in the processor's cache
_CHUNKS_PER_TASK = 4
_MOST_BINS_IN_LANES = 64
_NO_DEGREES, _NO_COUNTS = np.empty((0, 2, 0), np.int32), np.empty((0, 2, 0), np.int64)
_NOT_FINITE = "x holds NaN or infinity; split the series at its gaps, or drop it"


def degrees(x: ArrayLike, graph: str = "vg", view: str = "top", *, axis: int = -1) -> Array:
    """Degree of every node.

    Parameters
    ----------
    x : array_like, shape (..., n)
        Finite real numbers, at least two along time.
    graph : {"vg", "hvg"}
        Natural or horizontal visibility. A tied or collinear sample blocks the view.
    view : {"top", "bottom"}
        The bottom graph is the top graph of ``-x``.
    axis : int
        Where time is. nilearn and pandas have it first. The shapes here are for the last.

    Returns
    -------
    ndarray of int32, shape (..., n)
    """
    if view not in VIEWS:
        raise ValueError(f"view must be 'top' or 'bottom', not {view!r}")
    series = _series(x, axis)
    both = both_degrees(series.reshape(-1, series.shape[-1]), graph)
    found = both[:, VIEWS.index(view)].reshape(series.shape)
    return found if axis == -1 else np.moveaxis(found, -1, axis)


def degree_counts(
    x: ArrayLike, graph: str = "vg", max_degree: int = 9, n_jobs: int = 1, *, axis: int = -1
) -> Array:
    """Degree histograms of the top and the bottom graph.

    Parameters
    ----------
    x, graph, axis
        As for `degrees`.
    max_degree : int
        The highest degree with a bin of its own.
    n_jobs : int
        Threads, as in joblib: -1 takes every core.

    Returns
    -------
    ndarray of int64, shape (..., 2, max_degree + 2)
        [top, bottom] × [0 … max_degree, more].
    """
    if not isinstance(max_degree, int | np.integer) or max_degree < 0:
        raise ValueError(f"max_degree must be a whole number from 0, not {max_degree!r}")

    def histograms(both: Array) -> Array:
        counts = np.zeros((len(both), 2, max_degree + 2), np.int64)
        add_counts(both, 0, both.shape[2], counts)
        return counts

    def count(rows: Array, counts: Array) -> None:
        if not _suits_lanes(rows) or counts.shape[2] > _MOST_BINS_IN_LANES:
            counts[:] = histograms(both_degrees(rows, graph))
        elif len(doubtful := fill_many(_doubles(rows), _is_natural(graph), _NO_DEGREES, counts)):
            counts[doubtful] = histograms(_one_at_a_time(rows[doubtful], graph))

    return _per_series(count, _series(x, axis), (2, max_degree + 2), np.int64, n_jobs)


def degree_cdf(x: ArrayLike, graph: str = "vg", *, axis: int = -1) -> Array:
    """Share of all nodes whose degree is at most k, for k = 2 … 9.

    Returns
    -------
    ndarray of float64, shape (..., 2, 8)
        [top, bottom] × k. The last value is below 1 where some degrees exceed 9.
    """
    counts = degree_counts(x, graph, DEGREES[-1], axis=axis)
    cdf: Array = cumulative_counts(counts) / counts.sum(axis=-1, keepdims=True)
    return cdf


def delta_vga(x: ArrayLike, graph: str = "vg", *, axis: int = -1) -> Array:
    """ΔVGA: the sum of ``|P_top(k) − P_bottom(k)|`` over every degree k.

    Returns
    -------
    ndarray of float64, shape (...)
    """

    def distance(rows: Array, result: Array) -> None:
        gaps, _ = found_and_chance(split_counts([both_degrees(rows, graph)]))
        result[:] = histogram_distance(gaps, rows.shape[1])

    return _per_series(distance, _series(x, axis), (), np.float64)


def ava(x: ArrayLike, *, axis: int = -1) -> Array:
    """Amplitude variance asymmetry: ``log(var(peaks) / var(pits))``.

    A peak is strictly above both neighbours, a pit strictly below. Variances are sample variances.

    Returns
    -------
    ndarray of float64, shape (...)
        NaN where the peaks or the pits are fewer than two, or all equal.
    """

    def ratio(rows: Array, result: Array) -> None:
        if not np.isfinite(rows).all():
            raise ValueError(_NOT_FINITE)
        result[:] = pooled_ava([_doubles(rows)])

    return _per_series(ratio, _series(x, axis), (), np.float64)


def both_degrees(rows: Array, graph: str) -> Array:
    """Top and bottom degrees (rows, 2, n) of `rows` (rows, n)."""
    if not _suits_lanes(rows):
        return _one_at_a_time(rows, graph)
    both = np.empty((len(rows), 2, rows.shape[1]), np.int32)
    if len(doubtful := fill_many(_doubles(rows), _is_natural(graph), both, _NO_COUNTS)):
        both[doubtful] = _one_at_a_time(rows[doubtful], graph)
    return both


def split_counts(segments: Sequence[Array]) -> Array:
    """The histograms of several `both_degrees`, for each half of the nodes: (2, rows, 2, degrees).

    A lasting asymmetry cancels between the halves, and what is left is spread as the whole's gaps
    are by chance: at these very lengths, autocorrelation and ties.
    """
    highest = max(DEGREES.stop, *(int(segment.max()) for segment in segments))
    halves = np.zeros((2, len(segments[0]), 2, highest + 1), np.int32)
    lengths = [segment.shape[-1] for segment in segments]
    for segment, n, (first, last) in zip(segments, lengths, middle_halves(lengths), strict=True):
        for half, start, stop in ((1, 0, first), (0, first, last), (1, last, n)):
            add_counts(segment, start, stop, halves[half])
    return halves


def middle_halves(sizes: Sequence[int]) -> list[tuple[int, int]]:
    """Where the first half of all the nodes starts and stops, in each of several segments.

    It takes whole segments, and then the middle of one, so that the two ends of that stay together.
    """
    wanted, parts = sum(sizes) // 2, []
    for size in sizes:
        taken = min(wanted, size)
        parts.append(((size - taken) // 2, (size - taken) // 2 + taken))
        wanted -= taken
    return parts


def found_and_chance(halves: Array) -> tuple[Array, Array]:
    """From `split_counts`: the top minus the bottom histogram, and the same by chance."""
    first, second = map(top_minus_bottom, halves)
    return first + second, first - second


def top_minus_bottom(views: Array) -> Array:
    """The difference over the second axis, which holds the two views."""
    difference: Array = views[:, 0] - views[:, 1]
    return difference


def histogram_distance(gaps: Array, n_nodes: Array | int) -> Array:
    """ΔVGA, from the top minus the bottom histogram (rows, degrees), dense or sparse."""
    distance: Array = abs(gaps).sum(axis=1) / n_nodes
    return distance


def cumulative_counts(counts: Array) -> Array:
    """Nodes of degree ≤ 2 … 9, from histograms that start at degree 0."""
    return counts[..., : DEGREES.stop].cumsum(axis=-1)[..., DEGREES.start :]


def _series(x: ArrayLike, axis: int) -> Array:
    """With time last."""
    if isinstance(x, np.ma.MaskedArray) and np.ma.getmaskarray(x).any():
        raise ValueError("x has masked samples; split the series at its gaps, or drop it")
    series = np.asarray(x)
    if series.dtype.kind not in "biuf":
        raise ValueError(f"x must hold real numbers, not {series.dtype}")
    if series.ndim == 0 or series.shape[axis] < 2:
        raise ValueError(
            f"x needs at least two samples on axis {axis}, and its shape is {series.shape}. If "
            "time comes first, as in nilearn, give axis=0"
        )
    return series if axis == -1 else np.moveaxis(series, axis, -1)


def _is_natural(graph: str) -> bool:
    if graph not in GRAPHS:
        raise ValueError(f"graph must be 'vg' or 'hvg', not {graph!r}")
    return graph == "vg"


def _suits_lanes(rows: Array) -> bool:
    return len(rows) >= FLOATS and rows.shape[1] <= LONGEST


def _one_at_a_time(rows: Array, graph: str) -> Array:
    both = np.empty((len(rows), 2, rows.shape[1]), np.int32)
    if not fill_degrees(_doubles(rows), _is_natural(graph), both):
        raise ValueError(_NOT_FINITE)
    return both


def _doubles(rows: Array) -> Array:
    if rows.dtype.kind != "f" and rows.itemsize == 8:
        # Doubles cannot hold a large offset and small steps together.
        rows = rows.astype(np.uint64) - rows.min(axis=1, keepdims=True).astype(np.uint64)
    return np.ascontiguousarray(rows, np.float64)


def _per_series(
    fill: Callable[[Array, Array], None],
    series: Array,
    shape: tuple[int, ...],
    dtype: type,
    n_jobs: int = 1,
) -> Array:
    """Call `fill(rows, room for their results)` on chunks of the series."""
    # Merging the axes in the array's own order spares a copy of an image as nibabel gives it.
    rows = series.reshape(-1, series.shape[-1], order="A")
    results: Array = np.empty((len(rows), *shape), dtype)
    n_rows = _SAMPLES_PER_CHUNK // rows.shape[1]
    parts = chunks(len(rows), max(n_rows // FLOATS, 1) * FLOATS if _suits_lanes(rows) else n_rows)

    def work(task: slice) -> None:
        for part in parts[task]:
            fill(rows[part], results[part])

    thread_map(work, chunks(len(parts), _CHUNKS_PER_TASK), n_jobs)
    merged: Array = results.reshape(
        series.shape[:-1] + shape, order="F" if np.isfortran(series) else "C"
    )
    return merged[()]
