"""What is counted in each voxel's series, summed over the pieces of a sample."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import sparse

from vga_fmri.arrays import Array
from vga_fmri.stages.matching import Sample
from vga_fmri.stages.segments import Segment
from vga_fmri.visibility.extrema import add_scatter, log_variance_ratio
from vga_fmri.visibility.measures import both_degrees, cumulative_counts, full_counts

_AUTOCORRELATION_STRIDE = 16  # only its mean over voxels is needed


@dataclass(frozen=True)
class Tally:
    """Per voxel, and per graph where keyed."""

    n_volumes: int
    cumulative: dict[str, Array]  # (voxels, 2, 8): nodes of degree ≤ 2 … 9, top and bottom
    excess: dict[str, sparse.csr_array]  # top minus bottom histogram; not kept for contrasts
    ava: Array
    variance: Array
    autocorrelation: float


def tally_samples(series: Array, samples: Sequence[Sample], graphs: Sequence[str]) -> list[Tally]:
    """Count one run's `series` (voxels, time). A piece that samples share is built once."""

    @cache
    def values(piece: Segment) -> Array:
        return np.ascontiguousarray(series[:, piece.volumes], np.float64)

    @cache
    def degrees(piece: Segment, graph: str) -> Array:
        return both_degrees(values(piece), graph)

    @cache
    def spread(piece: Segment) -> tuple[Array, Array, float]:
        scatter = np.zeros((len(series), 2, 2))
        add_scatter(values(piece), scatter)
        centred = values(piece) - values(piece).mean(axis=1, keepdims=True)
        squares = np.vecdot(centred, centred)
        some = slice(None, None, _AUTOCORRELATION_STRIDE)
        lagged = np.vecdot(centred[some, 1:], centred[some, :-1]) / np.maximum(
            squares[some], 1e-300
        )
        return scatter, squares, lagged.mean() * piece.n_volumes

    tallies = []
    for sample in samples:
        counts = {g: full_counts([degrees(piece, g) for piece in sample.pieces]) for g in graphs}
        scatter, squares, lagged = (
            np.sum(part, axis=0) for part in zip(*map(spread, sample.pieces), strict=True)
        )
        tallies.append(
            Tally(
                sample.n_volumes,
                {graph: cumulative_counts(c).astype(np.uint16) for graph, c in counts.items()},
                {
                    g: sparse.csr_array((c[:, 0] - c[:, 1]).astype(np.int32))
                    for g, c in counts.items()
                    if not sample.pair
                },
                log_variance_ratio(scatter).astype(np.float32),
                (squares / (sample.n_volumes - len(sample.pieces))).astype(np.float32),
                float(lagged / sample.n_volumes),
            )
        )
    return tallies


def join_tallies(parts: Sequence[Tally]) -> Tally:
    """One tally from those of consecutive groups of voxels."""
    first = parts[0]
    return Tally(
        first.n_volumes,
        {g: np.concatenate([part.cumulative[g] for part in parts]) for g in first.cumulative},
        {g: sparse.vstack(same_width([part.excess[g] for part in parts])) for g in first.excess},
        np.concatenate([part.ava for part in parts]),
        np.concatenate([part.variance for part in parts]),
        float(np.average([p.autocorrelation for p in parts], weights=[len(p.ava) for p in parts])),
    )


def same_width(histograms: Sequence[sparse.csr_array]) -> list[sparse.csr_array]:
    width = max(histogram.shape[1] for histogram in histograms)
    return [sparse.csr_array(h, shape=(h.shape[0], width)) for h in histograms]
