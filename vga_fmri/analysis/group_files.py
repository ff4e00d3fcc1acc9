"""The files of one group comparison: the participants' going in, and the group's coming out."""

from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from vga_fmri.analysis.cohort import Cohort, Comparison
from vga_fmri.arrays import Array, thread_map
from vga_fmri.bids.images import fortran_indices, open_image
from vga_fmri.bids.names import bids_name
from vga_fmri.bids.outputs import GROUP, Writer, provenance
from vga_fmri.settings import DEGREES, VIEWS


def group_provenance(cohort: Cohort, sources: list[str]) -> dict[str, Any]:
    settings = cohort.method | asdict(cohort.inference)
    return provenance(sources, settings, cohort.inference.random_seed)


@dataclass
class GroupFiles:
    """Maps are read within `mask`, the voxels that every member covers."""

    cohort: Cohort
    comparison: Comparison
    folder: Path
    n_jobs: int

    @cached_property
    def masks(self) -> Array:
        names = (member.names("mask") for member in self.comparison.members)
        return np.array([open_image(self._path(name)).mean() > 0 for name in names])

    @cached_property
    def mask(self) -> Array:
        return np.asarray(self.masks.all(axis=0))

    @cached_property
    def sd(self) -> Array:
        return self.per_stage("sd")

    def curves(self, graph: str) -> Array:
        """(participants, 2, 8, voxels): a stage's two CDFs, or a contrast's two AoVH."""
        if self.comparison.is_contrast:
            sides = [{"graph": graph, "side": stage} for stage in self.comparison.stages]
            return self._read("aovh", sides, len(DEGREES))
        return self._read("cdf", [{"graph": graph, "view": view} for view in VIEWS], len(DEGREES))

    def per_stage(self, suffix: str) -> Array:
        """(participants, stages, voxels)."""
        return self._read(suffix, [{"side": stage} for stage in self.comparison.stages])[:, :, 0]

    def driving_degrees(self, graph: str) -> Array:
        return self._read("drivingdegree", [{"graph": graph}])[:, 0, 0]

    def write_image(
        self, suffix: str, volume: Array, description: str, **entities: str | None
    ) -> None:
        self._writer.image(self._name(suffix, entities), volume, self.cohort.grid, description)

    def write_table(self, suffix: str, text: str, description: str, **entities: str | None) -> None:
        self._writer.table(self._name(suffix, entities), text, description)

    @cached_property
    def _writer(self) -> Writer:
        sources = [member.names("*") for member in self.comparison.members]
        return Writer(self.folder, group_provenance(self.cohort, sources))

    def _name(self, suffix: str, entities: dict[str, str | None]) -> str:
        name = bids_name(suffix, space=self.cohort.space, contrast=self.comparison.name, **entities)
        return f"{GROUP}/{name}"

    def _path(self, name: str) -> Path:
        return self.cohort.out_dir / f"{name}.nii.gz"

    def _read(self, suffix: str, levels: list[dict[str, str]], n_volumes: int = 1) -> Array:
        members, voxels = self.comparison.members, fortran_indices(self.mask)
        values = np.empty((len(members), len(levels), n_volumes, len(voxels)), np.float32)

        def read(index: tuple[int, ...]) -> None:
            name = members[index[0]].names(suffix, **levels[index[1]])
            values[index] = open_image(self._path(name)).stored_at(voxels)

        thread_map(read, np.ndindex(values.shape[:2]), self.n_jobs)
        return values
