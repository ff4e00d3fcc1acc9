"""Opening a run: its header or table, and its repetition time."""

from pathlib import Path

import numpy as np

from vga_fmri.errors import InputError
from vga_fmri.images import SURFACES, Image, open_image, surface_error
from vga_fmri.inputs.files import NIFTI, BidsFile
from vga_fmri.inputs.region_tables import open_region_table
from vga_fmri.inputs.runs import Recording, Run, Source
from vga_fmri.stages.sampling import are_alike, is_repetition_time
from vga_fmri.tables import to_number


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
    if seconds is None or not is_repetition_time(seconds):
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
