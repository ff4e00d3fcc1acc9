"""Whether participants' maps are still what their inputs would give."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from vga_fmri import __version__
from vga_fmri.errors import InputError
from vga_fmri.group.cohort import Cohort
from vga_fmri.inputs.exclusions import excludes, run_exclusions
from vga_fmri.inputs.files import entities_in
from vga_fmri.inputs.study import Study
from vga_fmri.outputs.records import Outputs
from vga_fmri.settings import Settings
from vga_fmri.storage import fingerprint

_FILES = ("derivatives", "runs", "bids_filter_file")


def origin(settings: Settings) -> dict[str, Any]:
    """What a record keeps, so that the group level can find its inputs again."""
    return {"version": __version__, "inputs": {n: getattr(settings.selection, n) for n in _FILES}}


def require_current(settings: Settings, cohort: Cohort) -> None:
    """Raise for maps that are visibly outdated. Inputs that are out of reach show nothing."""
    outdated = [
        name
        for name in cohort.volumes
        if _is_outdated(settings, cohort, name, Outputs(settings.out_dir, name).record())
    ]
    if outdated:
        raise InputError(
            f"{settings.out_dir}: the maps of {', '.join(outdated)} are outdated: their runs, "
            "labels or route have changed. Run the level 'all', or leave them out with --exclude."
        )


def _is_outdated(settings: Settings, cohort: Cohort, name: str, record: dict[str, Any]) -> bool:
    subject, method = name.removeprefix("sub-"), cohort.method
    typed = run_exclusions(settings.selection.exclude, subject)
    if any(excludes(text, entities_in(Path(run).name)) for text in typed for run in record["runs"]):
        return True
    if record["version"] != __version__:  # another release's fingerprints say nothing here
        return False
    files: dict[str, Any] = {n: Path(path) for n, path in record["inputs"].items() if path}
    files |= {n: path for n in _FILES if (path := getattr(settings.selection, n))}
    selection = replace(
        settings.selection,
        participant_label=(subject,),
        session_label=method.session_label,
        task_id=method.task_id,
        exclude=(*typed, *record["excluded"]),
        **files,
    )
    as_then = replace(
        settings,
        selection=selection,
        labelling=method.labelling,
        denoising=method.denoising,
        mapping=method.mapping,
    )
    try:
        study = Study(as_then, method.route)
    except (InputError, OSError):
        return False
    return study.has_content(subject) and fingerprint(study.plan(subject)) != record["fingerprint"]
