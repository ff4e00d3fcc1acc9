"""Finding the label files of a run, and what is said about them."""

import glob
import re
from pathlib import Path
from string import Formatter
from typing import Any

from vga_fmri.errors import InputError
from vga_fmri.inputs.files import BidsFile, Dataset, parse_name
from vga_fmri.stages.sheet import Sheet, names_run, run_entities
from vga_fmri.tables import column_key, read_json

_PLACEHOLDERS = {
    "subject": "sub",
    "session": "ses",
    "task": "task",
    "run": "run",
    "acquisition": "acq",
}


def events_file(dataset: Dataset, run: BidsFile) -> list[Path]:
    return [file.path for file in dataset.inherited(run, "events", [".tsv"])[-1:]]


def matching_files(root: Path, pattern: str, run: BidsFile) -> list[Path]:
    """The files that `--stages` names for this run. An index may have any number of zeros."""
    wildcards, exact = "", ""
    for literal, placeholder in _parts(pattern):
        wildcards += glob.escape(literal).replace("[*]", "*")
        exact += ".*".join(map(re.escape, literal.split("*")))
        if placeholder is None:
            continue
        value = run.entities.get(_PLACEHOLDERS[placeholder])
        if value is None:
            return []
        is_index = placeholder == "run" and value.isdigit()
        wildcards += "*" if is_index else glob.escape(value)
        spelling = f"0*{int(value)}" if is_index else re.escape(value)
        # P1* must not match P10.
        exact += r"(?<!\d)" * value[0].isdigit() + spelling + r"(?!\d)" * value[-1].isdigit()
    names = glob.iglob(wildcards, root_dir=root)  # noqa: PTH207
    return sorted(
        root / name
        for name in names
        if re.fullmatch(exact, name) and not name.endswith(".json") and _may_score(name, run)
    )


def names_a_participant(pattern: str, sheet: Sheet, root: Path) -> bool:
    """Whether the pattern, the file's path or its rows say whose labels these are."""
    inside = sheet.path.relative_to(root) if sheet.path.is_relative_to(root) else sheet.path.name
    named = [*run_entities(str(inside)), *(sheet.entries[0].run if sheet.entries else ())]
    return "{subject}" in pattern or "sub" in dict(named)


def column_notes(dataset: Dataset, path: Path) -> dict[str, dict[str, Any]]:
    """What the file's sidecars say of each column, by `column_key`."""
    sidecar: dict[str, Any] = {}
    name, beside = parse_name(path), path.with_suffix(".json")
    if name and path.is_relative_to(dataset.root):
        sidecar = dataset.metadata(name)
    elif beside.exists():
        sidecar = read_json(beside)
    return {column_key(key): entry for key, entry in sidecar.items() if isinstance(entry, dict)}


def _parts(pattern: str) -> list[tuple[str, str | None]]:
    try:
        parts = [(literal, name) for literal, name, *_ in Formatter().parse(pattern)]
    except ValueError:
        parts = [("", "")]
    if any(name not in (None, *_PLACEHOLDERS) for _, name in parts):
        raise InputError(
            f"--stages {pattern}: the placeholders are {{{'}, {'.join(_PLACEHOLDERS)}}}. Use those."
        )
    return parts


def _may_score(name: str, run: BidsFile) -> bool:
    """Whether no entity in the path speaks against this run."""
    named = dict(run_entities(name))
    if Path(name).parent.name == "eeg" or "acq" not in run.entities:
        named.pop("acq", None)  # it is the EEG's, or the scoring's
    return names_run(tuple(named.items()), run.entities)
