"""The files of one design: the participants' going in, and the group's coming out."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from vga_fmri.arrays import Array, thread_map
from vga_fmri.group.cohort import Cohort
from vga_fmri.group.design import Design, Member
from vga_fmri.outputs.names import GROUP, bids_name
from vga_fmri.outputs.staging import Writer, provenance


def group_provenance(cohort: Cohort, sources: list[str]) -> dict[str, Any]:
    return provenance(sources, [cohort.method, cohort.inference], cohort.inference.random_seed)


@dataclass
class GroupFiles:
    """A measure's `StoredMaps`. They are read within `mask`, the places that get a test."""

    cohort: Cohort
    design: Design
    folder: Path
    n_jobs: int

    @property
    def stages(self) -> tuple[str, ...]:
        return self.design.stages

    @cached_property
    def covered(self) -> Array:
        """Each member's mask."""
        everywhere = np.ones(self.cohort.domain.shape, bool)
        masks = [self._read(m, m.names("mask"), everywhere) > 0 for m in self.design.members]
        return np.reshape(masks, (len(masks), *everywhere.shape))

    @cached_property
    def mask(self) -> Array:
        return self.cohort.domain.testable(self.covered)

    @cached_property
    def sd(self) -> Array:
        return self._per_stage("sd")

    def read(self, suffix: str, levels: list[dict[str, str]]) -> Array:
        members, mask = self.design.members, self.mask

        def read_one(member: int, level: int) -> Array:
            return self._read(members[member], members[member].names(suffix, **levels[level]), mask)

        values = np.empty((len(members), len(levels), *read_one(0, 0).shape), np.float32)

        def fill(index: tuple[int, ...]) -> None:
            values[index] = read_one(*index)

        thread_map(fill, np.ndindex(values.shape[:2]), self.n_jobs)
        return values

    def effect(self, suffix: str) -> Array:
        return self.design.effect(self._per_stage(suffix))

    def write_map(self, suffix: str, whole: Array, description: str, **entities: str) -> None:
        self._writer.map(self.name(suffix, **entities), whole, self.cohort.domain, description)

    def name(self, suffix: str, **entities: str) -> str:
        where = self.cohort.domain.entities | {"contrast": self.design.name}
        return f"{GROUP}/{bids_name(suffix, **where, **entities)}"

    @cached_property
    def _writer(self) -> Writer:
        sources = [member.names("*") for member in self.design.members]
        return Writer(self.folder, group_provenance(self.cohort, sources))

    def _per_stage(self, suffix: str) -> Array:
        """(members, stages, places)."""
        return self.read(suffix, [{"stage": stage} for stage in self.stages])[:, :, 0]

    def _read(self, member: Member, name: str, mask: Array) -> Array:
        domain = self.cohort.domain
        path = self.cohort.out_dir / f"{name}{domain.extension}"
        return domain.read(path, member.names.domain, mask)
