"""Choosing one file of each acquisition, among its echoes and reconstructions."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from vga_fmri.errors import InputError
from vga_fmri.inputs.files import NIFTI, BidsFile, Dataset, Filter
from vga_fmri.inputs.runs import Source
from vga_fmri.tables import to_number

_USUAL_ECHO_TIME = 0.030
_MOTION_CORRECTED = re.compile(r"(?<!no)(?<!non)(?<!un)(moco|motioncorr)|^mc$")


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


def _raw_bolds(dataset: Dataset, subject: str) -> list[BidsFile]:
    files = dataset.files(subject, "func")
    return [file for file in files if file.is_raw_bold and is_magnitude_image(file, "bold")]
