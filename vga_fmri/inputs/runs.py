"""A participant's runs, with everything that each needs."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.errors import InputError
from vga_fmri.images import Image
from vga_fmri.inputs.files import BidsFile, Dataset
from vga_fmri.inputs.recordings import Channel
from vga_fmri.inputs.region_tables import RegionTable
from vga_fmri.numeric import NumericTable
from vga_fmri.tables import to_number

_TABLES = ("timeseries", "regressors")

Recording = Image | RegionTable


@dataclass(frozen=True)
class Preprocessed:
    """What another program made for a run. Without `to_template`, it is in `space` already."""

    space: str  # of region series, the atlas
    mask: Path | None = None
    to_anatomy: Path | None = None
    to_template: Path | None = None
    cohort: str | None = None  # of a template that has several

    @property
    def files(self) -> list[Path]:
        return [path for path in (self.mask, self.to_anatomy, self.to_template) if path]


@dataclass(frozen=True)
class Scrubbing:
    """What a run's maker did to its volumes. `gaps` count from the first volume acquired."""

    n_dummies: int = 0  # dropped at the start
    gaps: tuple[int, ...] = ()  # interpolated, or removed
    gaps_removed: bool = False

    def n_volumes(self, n_stored: int) -> int:
        return self.n_dummies + n_stored + len(self.gaps) * self.gaps_removed


@dataclass(frozen=True)
class Source:
    """A run before it is opened: the file to analyse, and the one that its labels go with."""

    bold: BidsFile
    dataset: Dataset
    raw: BidsFile
    raw_dataset: Dataset
    preprocessed: Preprocessed | None = None
    label_files: tuple[Path, ...] | None = None  # None if they are to be looked for

    @property
    def name(self) -> str:
        return self.bold.path.relative_to(self.dataset.root).as_posix()

    @property
    def identity(self) -> object:
        """The same for every variant of one acquisition."""
        return self.raw.acquisition

    def metadata(self) -> dict[str, Any]:
        return self.raw_dataset.metadata(self.raw, "bold") | self.dataset.metadata(self.bold)

    def scrubbing(self, data: Recording, notes: list[str]) -> Scrubbing:
        return Scrubbing()

    def confound_tables(self) -> tuple[Path, ...]:
        """A table without `rec` serves every reconstruction, unless one has no `rec` either."""
        tables = []
        for dataset in (self.dataset, self.raw_dataset):
            files = dataset.files(self.bold.entities["sub"], "func")
            related = [file for file in files if file.goes_with(self.bold)]
            if any(file.suffix == "bold" and file.has(rec=None) for file in related):
                related = [file for file in related if file.has(rec=self.bold.entities.get("rec"))]
            related.sort(key=lambda file: "rec" not in file.entities)
            tables += [f.path for f in related if f.suffix in _TABLES and f.extension == ".tsv"]
        return tuple(dict.fromkeys(tables))

    def stage_offset(self) -> float | None:
        """The first volume's time on the labels' clock, if it is stated for this run."""
        stated = self.raw_dataset.scans_row(self.raw).get("stageoffset")
        if stated and to_number(stated) is None:
            raise InputError(
                f"{self.raw.path}: its stage_offset in scans.tsv is {stated!r}. Give it in seconds."
            )
        return to_number(stated or "")

    def acquisition_time(self) -> str | None:
        """A date and time. The sidecars' time of day would misorder a night."""
        return self.raw_dataset.scans_row(self.raw).get("acqtime")


@dataclass(frozen=True)
class Run:
    name: str
    data: Recording
    repetition_time: float
    confounds: tuple[Path | NumericTable, ...] = ()
    preprocessed: Preprocessed | None = None
    scrubbing: Scrubbing = Scrubbing()
    physio: tuple[Channel, ...] = ()
    session: str | None = None

    @property
    def image(self) -> Image:
        """For the steps that only images go through."""
        assert isinstance(self.data, Image)
        return self.data

    @property
    def n_volumes(self) -> int:
        """As acquired: labels and segments count these, whatever the file has lost."""
        return self.scrubbing.n_volumes(self.data.n_volumes)

    @property
    def stored_volumes(self) -> Array:
        """Which volume each of the file's is."""
        removed = self.scrubbing.gaps if self.scrubbing.gaps_removed else ()
        volumes = np.arange(self.scrubbing.n_dummies, self.n_volumes)
        return volumes[~np.isin(volumes, removed)]
