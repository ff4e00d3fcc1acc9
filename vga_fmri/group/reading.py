"""Reading participants' maps, as they are or averaged over an atlas's regions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from scipy import sparse

from vga_fmri.arrays import Array
from vga_fmri.domains import Domain
from vga_fmri.group.cohort import Cohort
from vga_fmri.group.design import Participant
from vga_fmri.inputs.atlases import Atlas
from vga_fmri.outputs.names import MapNames, windows_name
from vga_fmri.stages.windows import Cell

_LEAST_COVERED = 0.5  # of a region's voxels

Read = Callable[[MapNames, str], Array]  # a set and one of its files, to (columns, places)


@dataclass
class Reader:
    cohort: Cohort

    @property
    def domain(self) -> Domain:
        return self.cohort.domain

    def within(self, mask: Array) -> Read:
        domain, out_dir = self.cohort.domain, self.cohort.out_dir
        reader_of = lru_cache(lambda stored_on: domain.reader(stored_on, mask))
        return lambda names, name: reader_of(names.domain)(out_dir / f"{name}{domain.extension}")

    def coverage(self, names: MapNames) -> Array:
        """The places that a set of maps covers."""
        return (self._everywhere(names, names("mask")) > 0).reshape(self.domain.shape)

    def cells_within(
        self, mask: Array, columns: Sequence[str]
    ) -> Callable[[Participant, Cell], Array]:
        """What reads (columns, places). A column that a cell lacks was not measured, and is NaN."""
        read, lacking = self.within(mask), np.full(mask.sum(), np.nan, np.float32)

        def read_cell(participant: Participant, cell: Cell) -> Array:
            names = replace(participant.names, stages=(cell.stage,))
            values = read(names, windows_name(cell, names.domain))
            stored = dict(zip(cell.columns, values, strict=True))
            return np.array([stored.get(name, lacking) for name in columns])

        return read_cell

    def name_of(self, places: Array) -> str | None:
        """What the atlas calls a cluster, from its flat indices."""
        return self.cohort.atlas.name_of(places) if self.cohort.atlas else None

    @cached_property
    def _everywhere(self) -> Read:
        return self.within(np.ones(self.domain.shape, bool))


@dataclass
class AtlasReader(Reader):
    """A participant has a region if they cover half of it, and its value is the mean of those."""

    atlas: Atlas
    _covered: dict[MapNames, Array] = field(default_factory=dict)

    @property
    def domain(self) -> Domain:
        return self.atlas.regions

    def within(self, mask: Array) -> Read:
        read, regions = super().within(self.atlas.volume >= 0), self._regions[mask]
        least = np.maximum(_LEAST_COVERED * regions.sum(axis=1), 1)[:, None]

        def average(names: MapNames, name: str) -> Array:
            if names not in self._covered:
                self._covered[names] = read(names, names("mask")).T > 0
            values = read(names, name).T
            known = self._covered[names] & np.isfinite(values)
            counts = regions @ known.astype(np.float64)
            totals = regions @ np.where(known, values, 0).astype(np.float64)
            means = np.where(counts >= least, totals / np.maximum(counts, 1), np.nan)
            return means.T.astype(np.float32)

        return average

    @cached_property
    def _regions(self) -> Any:
        """Sparse (regions, labelled voxels)."""
        numbers = self.atlas.volume[self.atlas.volume >= 0]
        entries = np.ones(len(numbers)), (numbers, np.arange(len(numbers)))
        return sparse.csr_array(entries, (len(self.atlas.labels), len(numbers)))


def readers(cohort: Cohort) -> list[Reader]:
    return [Reader(cohort), *([AtlasReader(cohort, cohort.atlas)] if cohort.atlas else [])]
