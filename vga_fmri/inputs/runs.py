"""A participant's runs, with everything that each needs."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.errors import InputError
from vga_fmri.images import SURFACES, Image, open_image, surface_error
from vga_fmri.inputs.files import NIFTI, BidsFile, Dataset, Filter
from vga_fmri.inputs.recordings import Channel
from vga_fmri.inputs.region_tables import RegionTable, open_region_table
from vga_fmri.stages.sampling import are_alike
from vga_fmri.tables import to_number

_USUAL_ECHO_TIME = 0.030
REPETITION_TIMES = 0.01, 30.0
_TABLES = ("timeseries", "regressors")
_MOTION_CORRECTED = re.compile(r"(?<!no)(?<!non)(?<!un)(moco|motioncorr)|^mc$")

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
    confounds: tuple[Path, ...] = ()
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


def is_magnitude_image(file: BidsFile, suffix: str) -> bool:
    is_part = file.entities.get("part", "mag") != "mag" or file.has(rec="phase")
    return file.suffix == suffix and file.extension in NIFTI and not is_part


def by_acquisition(files: Iterable[BidsFile]) -> list[list[BidsFile]]:
    groups = defaultdict(list)
    for file in files:
        groups[file.acquisition].append(file)
    return list(groups.values())


def choose_reconstruction(
    variants: list[BidsFile], dataset: Dataset, raw: Dataset, notes: list[str]
) -> list[BidsFile]:
    """A run's files of one `rec`. A scanner's motion correction hides movement and blurs."""
    labels = list(dict.fromkeys(file.entities.get("rec") for file in variants))
    if len(labels) == 1:
        return variants

    def is_corrected(label: str | None) -> bool:
        file = next(file for file in variants if file.has(rec=label))
        originals = (f for f in _raw_bolds(raw, file.entities["sub"]) if f.goes_with(file))
        sidecars = [raw.metadata(f) for f in originals if f.has(rec=label)] or [
            dataset.metadata(file)
        ]
        told = [
            label or "",
            *(sidecars[0].get(key, "") for key in ("ImageType", "SeriesDescription")),
        ]
        return any(_MOTION_CORRECTED.search(str(text).lower()) for text in told)

    chosen = min(labels, key=is_corrected)
    files = [file for file in variants if file.has(rec=chosen)]
    others = " and ".join(
        f"rec-{label}" if label else "no rec" for label in labels if label != chosen
    )
    notes.append(f"{files[0].path.name} stands for its run; the files with {others} are left out")
    return files


def choose_echo(variants: list[BidsFile], dataset: Dataset, notes: list[str]) -> BidsFile:
    """One file of a run: the combined echoes if there are any, else the echo nearest 30 ms."""
    combined = [file for file in variants if "echo" not in file.entities]

    def distance(file: BidsFile) -> float:
        return abs((to_number(str(dataset.metadata(file).get("EchoTime"))) or 0) - _USUAL_ECHO_TIME)

    chosen = combined[0] if combined else min(variants, key=distance)
    if len(combined or variants) > 1:
        notes.append(f"{chosen.path.name} stands for the {len(variants)} files of its run")
    return chosen


def raw_sources(dataset: Dataset, subject: str, wanted: Filter, notes: list[str]) -> list[Source]:
    groups = by_acquisition(file for file in _raw_bolds(dataset, subject) if file.passes(wanted))
    chosen = (
        choose_echo(choose_reconstruction(g, dataset, dataset, notes), dataset, notes)
        for g in groups
    )
    return [Source(file, dataset, file, dataset) for file in chosen]


def with_originals(
    sources: Sequence[Source], raw: Dataset, subject: str, wanted: Filter, notes: list[str]
) -> list[Source]:
    """Derived runs, each with the raw run that its labels go with, if there is one."""
    if raw is sources[0].dataset:
        return list(sources)
    originals = {run[0].acquisition: run for run in by_acquisition(_raw_bolds(raw, subject))}
    matched = [(source, originals.pop(source.bold.acquisition, None)) for source in sources]
    notes += [
        f"{file.path.name} is left out: the derivatives have no output for it"
        for run in originals.values()
        for file in run
        if file.passes(wanted)
    ]
    return [
        replace(s, raw=min(run, key=lambda f: not f.goes_with(s.bold)), raw_dataset=raw)
        if run
        else s
        for s, run in matched
    ]


def find_t1w(dataset: Dataset, subject: str, wanted: Filter, notes: list[str]) -> Path:
    files = [f for f in dataset.files(subject, "anat") if is_magnitude_image(f, "T1w")]
    files = [file for file in files if file.passes(wanted)]
    if not files:
        raise InputError(
            f"{dataset.root / f'sub-{subject}' / 'anat'}: no sub-{subject}_T1w.nii.gz, and "
            "registration needs one. Add it, or leave the participant out with --exclude."
        )
    if len(files) > 1:
        notes.append(f"{files[0].path.name} is used, the first of {len(files)} T1w images")
    return files[0].path


def open_run(source: Source, notes: list[str], with_confounds: bool) -> Run:
    data = _open_recording(source.bold)
    return Run(
        name=source.name,
        data=data,
        repetition_time=_repetition_time(source, data, notes),
        confounds=source.confound_tables() if with_confounds else (),
        preprocessed=source.preprocessed,
        scrubbing=source.scrubbing(data, notes),
        session=source.bold.entities.get("ses"),
    )


def _raw_bolds(dataset: Dataset, subject: str) -> list[BidsFile]:
    files = dataset.files(subject, "func")
    return [file for file in files if file.is_raw_bold and is_magnitude_image(file, "bold")]


def _open_recording(file: BidsFile) -> Recording:
    if not file.is_image:
        return open_region_table(file.path)
    if file.extension.endswith(SURFACES):
        raise surface_error(file.path)
    if not file.extension.endswith(NIFTI):
        raise InputError(
            f"{file.path}: this kind of file is not read. Convert it to one 4-D NIfTI image, or "
            "save region series as a .tsv or .csv table."
        )
    image = open_image(file.path)
    if image.n_volumes < 2:
        raise InputError(
            f"{image.path}: this is a 3-D image, and a run must be 4-D. Replace it with the whole "
            "run, or leave it out with --exclude."
        )
    return image


def _repetition_time(source: Source, data: Recording, notes: list[str]) -> float:
    in_header = data.time_step if isinstance(data, Image) else None
    metadata = source.metadata()
    stated = metadata.get("RepetitionTime", in_header)
    if "VolumeTiming" in metadata:
        stated = _even_step(metadata["VolumeTiming"], data.path)
    seconds = to_number(str(stated))
    if seconds is None or not REPETITION_TIMES[0] <= seconds <= REPETITION_TIMES[1]:
        finding = "no repetition time" if stated is None else f"a repetition time of {stated!r}"
        raise InputError(
            f"{data.path}: its sidecars and header give {finding}. Put RepetitionTime, in "
            f"seconds, in {data.path.name.partition('.')[0]}.json."
        )
    if in_header and not are_alike(in_header, seconds):
        notes.append(
            f"{data.path.name}: the stated repetition time of {seconds:g} s is used; "
            f"the header has {in_header:g} s"
        )
    return seconds


def _even_step(volume_timing: object, path: Path) -> float:
    times = (
        [to_number(str(time)) for time in volume_timing] if isinstance(volume_timing, list) else []
    )
    steps = np.diff(np.array(times, float))
    if not (len(steps) and are_alike(steps.min(), steps.max())):
        raise InputError(
            f"{path}: its VolumeTiming is not evenly spaced, and a visibility graph needs that. "
            "Leave the run out with --exclude."
        )
    return round(float(steps.mean()), 6)
