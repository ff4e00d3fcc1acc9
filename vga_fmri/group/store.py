"""The participants' stored maps, by name. No file is read twice."""

import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from tempfile import SpooledTemporaryFile

import numpy as np
from scipy import sparse

from vga_fmri.arrays import Array, thread_map
from vga_fmri.domains import Domain
from vga_fmri.group.design import Participant
from vga_fmri.inputs.atlases import Atlas
from vga_fmri.outputs.migration import migrate_scores
from vga_fmri.outputs.names import MapNames, windows_name
from vga_fmri.stages.windows import Cell

MEMORY_FOR_CELLS = 2**27  # bytes; beyond that, their scores wait in a temporary file
_LEAST_COVERED = 0.5  # of a region's voxels

Read = Callable[[MapNames, str], Array]  # a set of maps and one of its files, to (columns, places)
Source = Callable[[Array], Read]  # given the mask of the places to read


def files_in(out_dir: Path, domain: Domain) -> Source:
    def within(mask: Array) -> Read:
        reader_of = lru_cache(lambda stored_on: domain.reader(stored_on, mask))
        return lambda names, name: reader_of(names.domain)(out_dir / f"{name}{domain.extension}")

    return within


@dataclass(frozen=True)
class Layer:
    """A domain's share of the store's places: those of `mask`, which lie together in `part`."""

    domain: Domain
    mask: Array
    part: slice


class Store:
    """Its places are those that anyone covers, and then the regions of any atlas.

    A participant has a region if they cover half of it, and its value is the mean of those voxels.
    """

    def __init__(
        self,
        source: Source,
        domain: Domain,
        map_sets: Iterable[MapNames],
        atlas: Atlas | None = None,
        scratch: Path | None = None,
        n_jobs: int = 1,
    ) -> None:
        self.atlas, everywhere = atlas, source(np.ones(domain.shape, bool))
        sets = list(dict.fromkeys(map_sets))
        masks = thread_map(lambda n: np.packbits(everywhere(n, n("mask")) > 0), sets, n_jobs)
        size = int(np.prod(domain.shape))
        anyones = np.unpackbits(
            np.bitwise_or.reduce([np.zeros(-(-size // 8), np.uint8), *masks]), count=size
        ).astype(bool)
        self._masks = {
            names: np.unpackbits(mask, count=size).view(bool)[anyones]
            for names, mask in zip(sets, masks, strict=True)
        }
        n_own = int(anyones.sum())
        self.layers = [Layer(domain, anyones.reshape(domain.shape), slice(n_own))]
        self._read = source(self.layers[0].mask)
        if atlas:
            numbers, n_regions = atlas.volume.ravel(), len(atlas.labels)
            self.layers.append(Layer(atlas.regions, np.ones(n_regions, bool), slice(n_own, None)))
            sizes = np.bincount(numbers + 1, minlength=n_regions + 1)[1:, None]
            self._least = np.maximum(_LEAST_COVERED * sizes, 1)
            entries = np.ones(n_own), (numbers[anyones] + 1, np.arange(n_own))
            self._regions = sparse.csr_array(entries, (n_regions + 1, n_own))[1:]
        self._cells = _Spool(scratch)

    def coverage(self, names: MapNames) -> Array:
        """The places that a set of maps covers."""
        mask = self._masks[names]
        if not self.atlas:
            return np.asarray(mask)
        return np.append(mask, self._regions @ mask[:, None] >= self._least)

    def maps(self, names: MapNames, name: str) -> Array:
        """One of the set's files, as (columns, places)."""
        values = self._read(names, name)
        if not self.atlas:
            return values
        known = (self._masks[names] & np.isfinite(values)).T
        counts, totals = self._regions @ known, self._regions @ np.where(known, values.T, 0)
        means = np.where(counts >= self._least, totals / np.maximum(counts, 1), np.nan)
        return np.hstack([values, means.T], dtype=np.float32)

    def scores(self, participant: Participant, cell: Cell, wanted: Sequence[str]) -> Array:
        """(scores, places). One that the cell lacks was not measured, and is NaN."""
        names = stage_maps(participant, cell.stage)
        file = windows_name(cell, names.domain)
        if file not in self._cells:
            stored = dict(zip(cell.columns, self.maps(names, file), strict=True))
            self._cells.put(file, migrate_scores(stored))
        return self._cells.get(file, wanted)

    def close(self) -> None:
        self._cells.close()


def stage_maps(participant: Participant, stage: str) -> MapNames:
    return replace(participant.names, stages=(stage,))


class _Spool:
    """Named rows of one length. Many tests take a cell, and a study's cells can outgrow memory."""

    def __init__(self, folder: Path | None) -> None:
        where = str(folder) if folder else None
        self._file = SpooledTemporaryFile(MEMORY_FOR_CELLS, dir=where)  # noqa: SIM115
        self._starts: dict[str, dict[str, int]] = {}
        self._lock, self._length = threading.Lock(), 0

    def __contains__(self, key: str) -> bool:
        return key in self._starts

    def put(self, key: str, rows: dict[str, Array]) -> None:
        starts = {}
        with self._lock:
            for name, row in rows.items():
                starts[name], self._length = self._file.seek(0, 2), len(row)
                self._file.write(np.ascontiguousarray(row, np.float32).data)
            self._starts[key] = starts

    def get(self, key: str, names: Sequence[str]) -> Array:
        rows = np.full((len(names), self._length), np.nan, np.float32)
        with self._lock:
            for name, row in zip(names, rows, strict=True):
                if name in self._starts[key]:
                    self._file.seek(self._starts[key][name])
                    self._file.readinto(row.data)
        return rows

    def close(self) -> None:
        self._file.close()
