"""ΔVGA, AVA and moments per series and window, with their correlations and principal components."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from vga_fmri.arrays import Array, chunks, thread_map
from vga_fmri.series.source import Source
from vga_fmri.settings import GRAPHS, SeriesSettings
from vga_fmri.visibility.extrema import pooled_ava
from vga_fmri.visibility.graphs import (
    both_degrees,
    found_and_chance,
    histogram_distance,
    split_counts,
)

ASYMMETRIES = ("delta_vga_vg", "delta_vga_hvg", "ava")
MOMENTS = ("mean", "sd", "skewness", "kurtosis")
EXCESSES = ("excess_vg", "excess_hvg")  # of ΔVGA over what chance gives
MEASURES = (*ASYMMETRIES, *MOMENTS, *EXCESSES)
_SAMPLES_PER_CHUNK = 2**17
_COMPONENTS = 2

Measures = dict[str, Array]  # each (windows, series); "n_samples" too


@dataclass(frozen=True)
class Components:
    """The first two, per window and per series; NaN for those that took no part."""

    windows: Array
    series: Array
    explained: Array


def measure(
    source: Source, windows: list[slice], settings: SeriesSettings, n_jobs: int
) -> Measures:
    breaks = source.breaks(settings.max_gap)
    results = [
        _measure_window(source, window, breaks[window], settings, n_jobs) for window in windows
    ]
    return dict(zip(("n_samples", *MEASURES), np.stack(results, axis=1), strict=True))


def _measure_window(
    source: Source, window: slice, breaks: Array, settings: SeriesSettings, n_jobs: int
) -> Array:
    stored = source.read(window)
    scales = np.broadcast_to(source.scales, len(stored))
    results = np.full((1 + len(MEASURES), len(stored)), np.nan)

    def work(part: slice) -> None:
        present, alike = np.isfinite(stored[part]), defaultdict(list)
        for row, pattern in enumerate(np.packbits(present, axis=1)):
            alike[pattern.tobytes()].append(row)
        for rows in map(np.array, alike.values()):
            pieces = _pieces(present[rows[0]], breaks, settings.min_segment)
            results[0, part.start + rows] = n = sum(piece.stop - piece.start for piece in pieces)
            if n >= settings.min_samples:
                signed = np.sign(scales[part][rows, None]) * stored[part][rows].astype(np.float64)
                segments = [np.ascontiguousarray(signed[:, piece]) for piece in pieces]
                results[1:, part.start + rows] = _measure_segments(
                    segments, abs(scales[part][rows]), source.offset
                )

    thread_map(work, chunks(len(stored), _SAMPLES_PER_CHUNK // stored.shape[1]), n_jobs)
    return results


def _pieces(present: Array, breaks: Array, shortest: int) -> list[slice]:
    cuts = np.flatnonzero((present[1:] != present[:-1]) | breaks[1:]) + 1
    stretches = pairwise([0, *cuts.tolist(), len(present)])
    return [
        slice(start, stop)
        for start, stop in stretches
        if present[start] and stop - start >= shortest
    ]


def _measure_segments(segments: list[Array], scale: Array, offset: float) -> list[Array]:
    values = np.concatenate(segments, axis=1)
    n = values.shape[1]
    distances, excesses = [], []
    for graph in GRAPHS:
        halves = split_counts([both_degrees(segment, graph) for segment in segments])
        found, chance = (histogram_distance(gaps, n) for gaps in found_and_chance(halves))
        distances.append(found)
        excesses.append(found - chance)
    mean = values.mean(axis=1)
    centred = values - mean[:, None]
    squares = centred * centred
    second, third, fourth = (
        np.vecdot(a, b) / n for a, b in ((centred, centred), (squares, centred), (squares, squares))
    )
    second[np.ptp(values, axis=1) == 0] = 0
    spread = np.where(second > 0, second, np.nan)
    moments = (
        mean * scale + offset,
        np.sqrt(second * n / (n - 1)) * scale,
        third / spread**1.5,
        fourth / spread**2 - 3,
    )
    return [*distances, pooled_ava(segments), *moments, *excesses]


def for_comparing(measures: Measures) -> Measures:
    """With each ΔVGA's excess in its place: ΔVGA itself mostly tells the amount of data."""
    return measures | {f"delta_vga_{graph}": measures[f"excess_{graph}"] for graph in GRAPHS}


def correlation(first: Array, second: Array) -> tuple[float, int]:
    """Pearson's r over the pairs that are both present, and how many those are."""
    both = np.isfinite(first) & np.isfinite(second)
    pairs = np.array([first[both], second[both]])
    if both.sum() < 3 or not np.ptp(pairs, axis=1).all():
        return np.nan, int(both.sum())
    return float(np.corrcoef(pairs)[0, 1]), int(both.sum())


def principal_components(values: Array, of_maps: bool) -> Components | None:
    """PCA across windows, on the series that every window has. None if too little is complete.

    As in the paper, a table's windows are the observations, and a grid's windows the variables.
    """
    present = np.isfinite(values)
    windows = 2 * present.sum(axis=1) > present.sum(axis=1).max()
    series = present[windows].all(axis=0)
    data = values[windows][:, series].T if of_maps else values[windows][:, series]
    if len(data) <= _COMPONENTS or data.shape[1] < _COMPONENTS or not np.ptp(data, axis=0).any():
        return None
    left, strengths, right = np.linalg.svd(data - data.mean(axis=0), full_matrices=False)
    signs = np.where(right[:_COMPONENTS].sum(axis=1) < 0, -1, 1)  # arbitrary, so fix them
    scores, loadings = (left * strengths)[:, :_COMPONENTS] * signs, right[:_COMPONENTS].T * signs
    per_window, per_series = (np.full((size, _COMPONENTS), np.nan) for size in values.shape)
    per_window[windows], per_series[series] = (loadings, scores) if of_maps else (scores, loadings)
    return Components(per_window, per_series, strengths[:_COMPONENTS] ** 2 / (strengths**2).sum())
