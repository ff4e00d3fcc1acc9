"""Warping the counts of a participant's runs, summing them, and dividing once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from vga_fmri.analysis.counting import RunCounts
from vga_fmri.analysis.tally import same_width
from vga_fmri.arrays import Array
from vga_fmri.registration.warp import Warp
from vga_fmri.settings import DEGREES, VIEWS


@dataclass(frozen=True)
class PlacedRun:
    """A run's counts, and where they lie on the template's grid."""

    counts: RunCounts
    warp: Warp
    covered: Array
    nearest: Array  # for each covered voxel, the row of the nearest native one
    mean: Array
    in_view: Array


@dataclass(frozen=True)
class Pooled:
    """One sample's maps, for the voxels of a mask, keyed by graph."""

    cdf: dict[str, Array]  # (voxels, 2, 8)
    native_gap: dict[str, Array]  # (voxels, 8): top minus bottom counts, not interpolated
    delta_vga: dict[str, Array]  # not for contrasts
    ava: Array
    sd: Array


def place_run(counts: RunCounts, warp: Warp) -> PlacedRun:
    everywhere, whole = np.ones(warp.grid.shape, bool), np.ones(counts.mask.shape, bool)
    columns = [counts.mean, whole, counts.mask, *(np.indices(whole.shape) * counts.mask)]
    warped = warp(np.stack(columns, axis=-1, dtype=np.float32)[whole], whole, everywhere)
    mean, in_view, weight = (column.reshape(everywhere.shape) for column in warped.T[:3])
    covered = weight >= 0.5
    centres = np.rint(warped[covered.ravel(), 3:] / weight[covered, None]).astype(np.intp)
    rows = np.cumsum(counts.mask, dtype=np.int32).reshape(whole.shape) - 1
    to_mask = ndimage.distance_transform_edt(
        ~counts.mask, return_distances=False, return_indices=True
    )
    nearest = rows[tuple(to_mask)][tuple(centres.T)]
    return PlacedRun(counts, warp, covered, nearest, mean.copy(), in_view.copy())


def coverage(runs: Sequence[PlacedRun], samples: Sequence[int]) -> Array:
    """The voxels that every run contributing to these samples covers."""
    contributing = (run for run in runs if run.counts.tallies.keys() & set(samples))
    covered: Array = np.all([run.covered for run in contributing], axis=0)
    return covered


def pool_sample(runs: Sequence[PlacedRun], sample: int, mask: Array) -> Pooled:
    shares = [(run, run.counts.tallies[sample]) for run in runs if sample in run.counts.tallies]
    graphs = list(shares[0][1].cumulative)
    total = np.zeros((mask.sum(), 4 + len(graphs) * len(VIEWS) * len(DEGREES)), np.float32)
    for run, tally in shares:
        defined = np.isfinite(tally.ava)
        weighted = [np.ones_like(defined), defined, np.where(defined, tally.ava, 0), tally.variance]
        counts = (tally.cumulative[graph].reshape(len(defined), -1) for graph in graphs)
        # Totals travel with the counts, so the zeros outside the mask cancel in the division.
        columns = np.column_stack([np.array(weighted, np.float32).T * tally.n_volumes, *counts])
        total += run.warp(columns, run.counts.mask, mask)
    nodes, ava_weight, ava, variance = total.T[:4]
    cdfs = (total[:, 4:] / nodes[:, None]).reshape(
        len(total), len(graphs), len(VIEWS), len(DEGREES)
    )

    # These two are not linear in the counts: interpolating first would make them look smaller.
    natives = [(tally, run.nearest[mask[run.covered]]) for run, tally in shares]
    n_volumes = sum(tally.n_volumes for _, tally in shares)
    gaps, distances = {}, {}
    for graph in graphs:
        own = (
            (t.cumulative[graph][:, 0].astype(np.int32) - t.cumulative[graph][:, 1])[rows]
            for t, rows in natives
        )
        gaps[graph] = sum(own, np.zeros(len(DEGREES), np.int32))
        if excess := [tally.excess[graph][rows] for tally, rows in natives if tally.excess]:
            first, *others = same_width(excess)
            distances[graph] = abs(sum(others, first)).sum(axis=1) / n_volumes
    with np.errstate(invalid="ignore"):
        cdf = dict(zip(graphs, cdfs.swapaxes(0, 1), strict=True))
        return Pooled(cdf, gaps, distances, ava / ava_weight, np.sqrt(variance / nodes))
