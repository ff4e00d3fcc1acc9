"""Warping the columns of a participant's runs, and summing them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from vga_fmri.arrays import Array
from vga_fmri.measures.base import Map, Measure, Totals
from vga_fmri.participant.counting import RunCounts
from vga_fmri.registration.warp import Warp
from vga_fmri.stages.matching import Sample


@dataclass(frozen=True)
class PlacedRun:
    """A run's counts, and where they lie in the maps' domain."""

    counts: RunCounts
    warp: Warp
    covered: Array
    nearest: Array  # for each covered place, the row of the nearest native one
    picture: Array
    in_view: Array


def place_run(counts: RunCounts, warp: Warp, shape: tuple[int, ...]) -> PlacedRun:
    everywhere, whole = np.ones(shape, bool), np.ones(counts.mask.shape, bool)
    columns = [counts.picture, whole, counts.mask, *(np.indices(whole.shape) * counts.mask)]
    warped = warp(np.stack(columns, axis=-1, dtype=np.float32)[whole], whole, everywhere)
    picture, in_view, weight = (column.reshape(shape) for column in warped.T[:3])
    covered = weight >= 0.5
    centres = np.rint(warped[covered.ravel(), 3:] / weight[covered, None]).astype(np.intp)
    rows = np.cumsum(counts.mask, dtype=np.int32).reshape(whole.shape) - 1
    if not counts.mask[tuple(centres.T)].all():
        to_mask = ndimage.distance_transform_edt(
            ~counts.mask, return_distances=False, return_indices=True
        )
        rows = rows[tuple(to_mask)]
    nearest = rows[tuple(centres.T)]
    return PlacedRun(counts, warp, covered, nearest, picture.copy(), in_view.copy())


@dataclass(frozen=True)
class Pooled:
    """One set of maps: a stage, the two sides of a contrast, or the windows of one cell."""

    runs: Sequence[PlacedRun]
    samples: dict[int, Sample]  # by their index in the screening

    @property
    def sample(self) -> Sample:
        """The first, and but for a contrast the only one."""
        return next(iter(self.samples.values()))

    @cached_property
    def mask(self) -> Array:
        """The places that every contributing run covers."""
        contributing = (run for run in self.runs if run.counts.columns.keys() & self.samples.keys())
        return np.asarray(np.all([run.covered for run in contributing], axis=0))

    @cached_property
    def sides(self) -> list[dict[Measure, Totals]]:
        return [pool_sample(self.runs, *indexed, self.mask) for indexed in self.samples.items()]

    def maps(self) -> Iterator[Map]:
        for measure in self.sides[0]:
            yield from measure.maps([side[measure] for side in self.sides])

    def window_values(self) -> dict[str, Array]:
        """By the name of each column."""
        return {
            column.name: values
            for measure, totals in self.sides[0].items()
            for column, values in zip(
                measure.window_columns, measure.window_values(totals).T, strict=True
            )
        }

    def of_global_signal(self, measure: Measure) -> Totals:
        (index,) = self.samples
        shares = (run.counts.global_columns.get(index) for run in self.runs)
        counts = np.sum([columns[measure] for columns in shares if columns], axis=0)
        return Totals(self.sample.stage, counts, np.array([self.sample.n_volumes]), ())


def pooled_sets(runs: Sequence[PlacedRun], samples: Sequence[Sample]) -> Iterator[Pooled]:
    """One at a time, since each comes to hold its totals."""
    sets: dict[object, dict[int, Sample]] = defaultdict(dict)
    for index, sample in enumerate(samples):
        sets[sample.pair or index][index] = sample
    return (Pooled(runs, members) for members in sets.values())


def pool_sample(
    runs: Sequence[PlacedRun], index: int, sample: Sample, mask: Array
) -> dict[Measure, Totals]:
    """Each measure's totals for the places of `mask`. `index` is the sample's."""
    shares = [(run, run.counts.columns[index]) for run in runs if index in run.counts.columns]
    widths = {m: columns.shape[1] for m, columns in shares[0][1].items() if m.interpolated}
    warped = np.zeros((mask.sum(), 1 + sum(widths.values())), np.float32)
    for run, columns in shares:
        # The volumes travel with the counts, so the zeros outside the mask cancel in a division.
        volumes = np.full(run.counts.mask.sum(), run.counts.n_volumes[index], np.float32)
        native = np.column_stack([volumes, *(columns[measure] for measure in widths)])
        warped += run.warp(native, run.counts.mask, mask)
    lengths = tuple(piece.n_volumes for piece in sample.pieces)
    parts = np.split(warped[:, 1:], np.cumsum(list(widths.values()))[:-1], axis=1)
    totals = {
        measure: Totals(sample.stage, part, warped[:, 0], lengths)
        for measure, part in zip(widths, parts, strict=True)
    }
    nearest = [(columns, run.nearest[mask[run.covered]]) for run, columns in shares]
    for measure in shares[0][1].keys() - widths.keys():
        first, *others = (columns[measure][rows] for columns, rows in nearest)
        volumes = np.full(len(warped), sample.n_volumes)
        totals[measure] = Totals(sample.stage, sum(others, first), volumes, lengths)
    return {measure: totals[measure] for measure in shares[0][1]}
