"""Warping the columns of a participant's runs, and summing them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import ndimage

from vga_fmri.arrays import Array
from vga_fmri.measures.base import Map, Measure, Totals
from vga_fmri.participant.counting import RunCounts, Share
from vga_fmri.registration.warp import Warp
from vga_fmri.stages.matching import Sample
from vga_fmri.stages.windows import WindowSet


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
    """A sample or a set of windows, with the runs that have a share in it."""

    stage: str
    shares: Sequence[tuple[PlacedRun, Share]]

    @cached_property
    def mask(self) -> Array:
        """The places that all those runs cover."""
        return np.asarray(np.all([run.covered for run, _ in self.shares], axis=0))

    @property
    def n_nodes(self) -> float:
        return sum(share.n_nodes for _, share in self.shares)

    def totals(self, mask: Array) -> dict[Measure, Totals]:
        """Each measure's, for the places of `mask`."""
        wanted = self.shares[0][1].columns
        widths = {m: columns.shape[1] for m, columns in wanted.items() if m.interpolated}
        warped = np.zeros((mask.sum(), 1 + sum(widths.values())), np.float32, order="F")
        for run, share in self.shares:
            # The nodes travel with the counts, so the zeros outside the mask cancel in a division.
            nodes = np.full(run.counts.mask.sum(), share.n_nodes, np.float32)
            native = np.vstack([nodes, *(share.columns[measure].T for measure in widths)]).T
            warped += run.warp(native, run.counts.mask, mask)
        parts = np.split(warped[:, 1:], np.cumsum(list(widths.values()))[:-1], axis=1)
        totals = {
            measure: Totals(self.stage, part, warped[:, 0])
            for measure, part in zip(widths, parts, strict=True)
        }
        for measure in wanted.keys() - widths.keys():
            first, *others = (
                share.columns[measure][run.nearest[mask[run.covered]]] for run, share in self.shares
            )
            nodes = np.full(len(warped), self.n_nodes)
            totals[measure] = Totals(self.stage, sum(others, first.astype(np.float32)), nodes)
        return {measure: totals[measure] for measure in wanted}

    def of_global_signal(self, measure: Measure) -> Totals:
        counts = np.sum([share.global_columns[measure] for _, share in self.shares], axis=0)
        return Totals(self.stage, counts, np.array([self.n_nodes]))

    def window_values(self) -> dict[str, Array]:
        """For a set of windows: the values at the places of its mask, by each column's name."""
        return {
            column.name: values
            for measure, totals in self.totals(self.mask).items()
            for column, values in zip(
                measure.window_scores, measure.window_values(totals).T, strict=True
            )
        }


@dataclass(frozen=True)
class MapSet:
    """One set of maps: a stage, or the two sides of a contrast."""

    samples: Sequence[Sample]
    pooled: Sequence[Pooled]

    @cached_property
    def mask(self) -> Array:
        return np.asarray(np.all([side.mask for side in self.pooled], axis=0))

    @cached_property
    def sides(self) -> list[dict[Measure, Totals]]:
        return [
            {
                measure: replace(
                    totals, n_nodes=round(side.n_nodes), lengths=sample.lengths_in_steps
                )
                for measure, totals in side.totals(self.mask).items()
            }
            for sample, side in zip(self.samples, self.pooled, strict=True)
        ]

    def maps(self) -> Iterator[Map]:
        for measure in self.sides[0]:
            yield from measure.maps([side[measure] for side in self.sides])


def map_sets(runs: Sequence[PlacedRun], samples: Sequence[Sample]) -> Iterator[MapSet]:
    """One at a time, since each comes to hold its totals."""
    sets: dict[tuple[str, ...], list[tuple[Sample, Pooled]]] = defaultdict(list)
    for index, sample in enumerate(samples):
        shares = [(run, run.counts.samples[index]) for run in runs if index in run.counts.samples]
        sets[sample.stages].append((sample, Pooled(sample.stage, shares)))
    return (MapSet(*zip(*sides, strict=True)) for sides in sets.values())


def pooled_windows(
    runs: Sequence[PlacedRun], window_sets: Sequence[WindowSet]
) -> Iterator[tuple[WindowSet, Pooled]]:
    for index, windows in enumerate(window_sets):
        own = [run for run in runs if index in run.counts.window_sets]
        yield windows, Pooled(windows.stage, [(run, run.counts.window_sets[index]) for run in own])
