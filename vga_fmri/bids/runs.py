"""A participant's runs, with everything that each needs."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from vga_fmri.bids.files import NIFTI, BidsFile, Dataset, Filter
from vga_fmri.bids.images import Image, open_image
from vga_fmri.errors import InputError
from vga_fmri.tables import to_number

_USUAL_ECHO_TIME = 0.030
_REPETITION_TIMES = 0.01, 30.0


@dataclass(frozen=True)
class Preprocessed:
    """What fMRIPrep made for a run. Without `to_template`, the run is in `space` already."""

    space: str
    mask: Path
    to_anatomy: Path | None = None
    to_template: Path | None = None

    @property
    def files(self) -> list[Path]:
        return [path for path in (self.mask, self.to_anatomy, self.to_template) if path]


@dataclass(frozen=True)
class Source:
    """A run before it is opened: the file to analyse, and the one that its labels go with."""

    bold: BidsFile
    dataset: Dataset
    raw: BidsFile
    raw_dataset: Dataset
    preprocessed: Preprocessed | None = None

    @property
    def name(self) -> str:
        return self.bold.path.relative_to(self.dataset.root).as_posix()

    def confound_tables(self) -> tuple[Path, ...]:
        tables = (
            file.path
            for dataset in (self.dataset, self.raw_dataset)
            for file in dataset.files(self.bold.entities["sub"], "func")
            if file.suffix in ("timeseries", "regressors")
            and file.extension == ".tsv"
            and file.acquisition == self.bold.acquisition
        )
        return tuple(dict.fromkeys(tables))


@dataclass(frozen=True)
class Run:
    name: str
    image: Image
    repetition_time: float
    confounds: tuple[Path, ...] = ()
    preprocessed: Preprocessed | None = None


def is_magnitude_image(file: BidsFile, suffix: str) -> bool:
    is_part = file.entities.get("part", "mag") != "mag" or file.has(rec="phase")
    return file.suffix == suffix and file.extension in NIFTI and not is_part


def by_acquisition(files: Iterable[BidsFile]) -> list[list[BidsFile]]:
    groups = defaultdict(list)
    for file in files:
        groups[file.acquisition].append(file)
    return list(groups.values())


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
    bolds = (f for f in dataset.files(subject, "func") if is_magnitude_image(f, "bold"))
    groups = by_acquisition(file for file in bolds if file.passes(wanted))
    chosen = (choose_echo(group, dataset, notes) for group in groups)
    return [Source(file, dataset, file, dataset) for file in chosen]


def find_t1w(dataset: Dataset, subject: str, wanted: Filter, notes: list[str]) -> Path:
    files = [f for f in dataset.files(subject, "anat") if is_magnitude_image(f, "T1w")]
    files = [file for file in files if file.passes(wanted)]
    if not files:
        raise InputError(
            f"{dataset.root / f'sub-{subject}' / 'anat'}: no sub-{subject}_T1w.nii.gz, and "
            "registration needs one. Add it, or leave the participant out with --participant-label."
        )
    if len(files) > 1:
        notes.append(f"{files[0].path.name} is used, the first of {len(files)} T1w images")
    return files[0].path


def open_run(source: Source, notes: list[str], with_confounds: bool) -> Run:
    image = open_image(source.bold.path)
    if image.n_volumes < 2:
        raise InputError(
            f"{image.path}: this is a 3-D image, and a run must be 4-D. Replace it with the whole "
            "run, or leave it out with --bids-filter-file."
        )
    tables = source.confound_tables() if with_confounds else ()
    seconds = _repetition_time(source, image, notes)
    return Run(source.name, image, seconds, tables, source.preprocessed)


def _repetition_time(source: Source, image: Image, notes: list[str]) -> float:
    metadata = source.raw_dataset.metadata(source.raw) | source.dataset.metadata(source.bold)
    stated = metadata.get("RepetitionTime", image.time_step)
    seconds = to_number(str(stated))
    if seconds is None or not _REPETITION_TIMES[0] <= seconds <= _REPETITION_TIMES[1]:
        finding = "no repetition time" if stated is None else f"a repetition time of {stated!r}"
        raise InputError(
            f"{image.path}: its sidecars and header give {finding}. Put RepetitionTime, in "
            f"seconds, in {image.path.name.partition('.')[0]}.json."
        )
    if image.time_step and abs(image.time_step - seconds) > 0.01 * seconds:
        notes.append(
            f"{image.path.name}: the sidecar's repetition time of {seconds:g} s is used; "
            f"the header has {image.time_step:g} s"
        )
    return seconds
