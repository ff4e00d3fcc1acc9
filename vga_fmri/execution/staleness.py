"""Whether participants' maps are still what their inputs would give."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from vga_fmri import __version__
from vga_fmri.errors import InputError
from vga_fmri.group.cohort import Cohort
from vga_fmri.inputs.exclusions import excludes, run_exclusions
from vga_fmri.inputs.files import entities_in, without_zeros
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
    records = {p.name: Outputs(settings.out_dir, p.name).record() for p in cohort.participants}
    _require_known_exclusions(settings, cohort, records)
    outdated = [name for name, r in records.items() if _is_outdated(settings, cohort, name, r)]
    if outdated:
        raise InputError(
            f"{settings.out_dir}: the maps of {', '.join(outdated)} are outdated: their runs, "
            "labels or route have changed. Run the level 'all', or leave them out with --exclude."
        )


def _is_outdated(settings: Settings, cohort: Cohort, name: str, record: dict[str, Any]) -> bool:
    subject = name.removeprefix("sub-")
    typed = run_exclusions(settings.selection.exclude, subject)
    if any(excludes(text, entities_in(Path(run).name)) for text in typed for run in record["runs"]):
        return True
    if record["version"] != __version__:  # another release's fingerprints say nothing here
        return False
    study = _study(settings, cohort, subject, record, (*typed, *record["excluded"]))
    if not study or not study.has_content(subject):
        return False
    study.excluded_runs(subject)  # a mistyped one is an error, and not a change of the inputs
    return fingerprint(study.plan(subject)) != str(record["fingerprint"])


def _require_known_exclusions(
    settings: Settings, cohort: Cohort, records: dict[str, dict[str, Any]]
) -> None:
    """Someone who has no maps may have been excluded before. The inputs tell, if they are there."""
    started = {outputs.owner for outputs in Outputs.participants(settings.out_dir)}
    name, record = next(iter(records.items()))
    subject = name.removeprefix("sub-")
    for text in settings.selection.exclude:
        owner = f"sub-{entities_in(text)['sub']}"
        if owner in started:
            continue
        if _study(settings, cohort, subject, record, ()):
            is_known = bool(_study(settings, cohort, subject, record, (text,)))
        else:
            # One that differs from someone's only in its zeros or its case is a slip.
            alike = (without_zeros(name).lower() for name in started)
            is_known = without_zeros(owner).lower() not in alike
        if not is_known:
            raise InputError(f"--exclude {text}: the study has no such participant. Check it.")


def _study(
    settings: Settings,
    cohort: Cohort,
    subject: str,
    record: dict[str, Any],
    exclude: tuple[str, ...],
) -> Study | None:
    """One participant's inputs as they were selected, unless those cannot be found."""
    method = cohort.method
    files: dict[str, Any] = {n: Path(path) for n, path in record.get("inputs", {}).items() if path}
    files |= {n: path for n in _FILES if (path := getattr(settings.selection, n))}
    selection = replace(
        settings.selection,
        participant_label=(subject,),
        session_label=method.session_label,
        task_id=method.task_id,
        exclude=exclude,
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
        return Study(as_then, method.route)
    except InputError, OSError:
        return None
