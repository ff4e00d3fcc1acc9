"""The files of one design: the participants' going in, and the group's coming out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from vga_fmri.arrays import Array, thread_map
from vga_fmri.domains import Domain
from vga_fmri.group.cohort import Cohort
from vga_fmri.group.design import Design, Member
from vga_fmri.group.reading import Reader
from vga_fmri.outputs.names import bids_name
from vga_fmri.outputs.staging import Writer, provenance


def group_provenance(cohort: Cohort, sources: list[str]) -> dict[str, Any]:
    atlas = Path(cohort.atlas.path.name) if cohort.atlas else None
    sections = [cohort.method, cohort.inference, replace(cohort.analysis, atlas=atlas)]
    return provenance([f"bids::{name}" for name in sources], sections, cohort.inference.random_seed)


@dataclass
class GroupFiles:
    """A measure's `StoredMaps`. They are read within `mask`, the places that get a test."""

    cohort: Cohort
    design: Design
    reader: Reader
    folder: Path
    n_jobs: int

    @property
    def domain(self) -> Domain:
        return self.reader.domain

    @property
    def stages(self) -> tuple[str, ...]:
        return self.design.stages

    @cached_property
    def covered(self) -> Array:
        """Each member's mask."""

        def of_member(member: Member) -> Array:
            if not member.cells:
                return self.reader.coverage(member.names)
            stages = {cell.stage for cell in member.cells}
            masks = [self.reader.coverage(replace(member.names, stages=(s,))) for s in stages]
            return np.asarray(np.all(masks, axis=0))

        return np.array(thread_map(of_member, self.design.members, self.n_jobs))

    @cached_property
    def mask(self) -> Array:
        return self.domain.testable(self.covered)

    @cached_property
    def sd(self) -> Array:
        return self._per_stage("sd")

    def among(self, design: Design) -> "GroupFiles":
        """For a design with some of these members, at the same places.

        A contrast's windows can lose some: they come from runs that its matched pieces do not need.
        """
        files = replace(self, design=design)
        files.mask = self.mask & files.mask if design.is_contrast and design.cells else self.mask
        return files

    def read(self, suffix: str, levels: list[dict[str, str]]) -> Array:
        members, read = self.design.members, self.reader.within(self.mask)

        def read_one(member: int, level: int) -> Array:
            names = members[member].names
            return read(names, names(suffix, **levels[level]))

        values = np.empty((len(members), len(levels), *read_one(0, 0).shape), np.float32)

        def fill(index: tuple[int, ...]) -> None:
            values[index] = read_one(*index)

        thread_map(fill, np.ndindex(values.shape[:2]), self.n_jobs)
        return values

    def effect(self, suffix: str) -> Array:
        return self.design.effect(self._per_stage(suffix))

    def rows(self, columns: Sequence[str]) -> dict[str, Array]:
        """The model's rows (rows, places) for each of these columns of the windows."""
        owners, read = self.design.owners, self.reader.cells_within(self.mask, columns)
        values = np.empty((len(columns), len(owners), self.mask.sum()), np.float32)

        def fill(index: int) -> None:
            member = self.design.members[index]
            cells = np.stack([read(member.participant, cell) for cell in member.cells], axis=1)
            values[:, owners == index] = member.mixtures.astype(np.float32) @ cells

        thread_map(fill, range(len(self.design.members)), self.n_jobs)
        return dict(zip(columns, values, strict=True))

    def write_map(self, suffix: str, whole: Array, description: str, **entities: str) -> None:
        self._writer.map(self.name(suffix, **entities), whole, self.domain, description)

    def name(self, suffix: str, **entities: str) -> str:
        term = self.design.term.label if self.design.term else None
        where = {**self.domain.entities, "contrast": self.design.name, "term": term}
        return f"{self.cohort.analysis.folder}/{bids_name(suffix, **where, **entities)}"

    @cached_property
    def _writer(self) -> Writer:
        sources = [member.participant.record_name for member in self.design.members]
        return Writer(self.folder, group_provenance(self.cohort, sources))

    def _per_stage(self, suffix: str) -> Array:
        """(members, stages, places)."""
        return self.read(suffix, [{"stage": stage} for stage in self.stages])[:, :, 0]
