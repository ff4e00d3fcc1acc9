"""BIDS file names, sidecars and filters. Only the folders that are asked for are listed."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from vga_fmri.errors import InputError
from vga_fmri.settings import Selection
from vga_fmri.tables import MISSING, column_key, read_json, read_rows

NIFTI = (".nii.gz", ".nii")
DENOISED = ("denoised", "interpolated", "denoisedSmoothed")  # XCP-D's, the most useful first
_TABLES = (".tsv", ".csv", ".txt", ".1d", ".dat")
_NESTED = ("fmriprep", "xcp_d")  # their older versions wrote to a subfolder
# Files that differ only in these entities show one acquisition.
_VARIANT_ENTITIES = {"space", "cohort", "res", "den", "desc", "echo", "part", "rec"}
_NAME = re.compile(r"((?:[A-Za-z]+-[A-Za-z0-9+]+_)*)([A-Za-z0-9]+)(\..+)")
_SHORT_NAMES = {
    "subject": "sub",
    "session": "ses",
    "acquisition": "acq",
    "ceagent": "ce",
    "reconstruction": "rec",
    "direction": "dir",
    "resolution": "res",
}

Filter = Mapping[str, list[str | None]]


@dataclass(frozen=True)
class BidsFile:
    path: Path
    entities: dict[str, str]
    suffix: str
    extension: str

    @cached_property
    def acquisition(self) -> tuple[tuple[str, str], ...]:
        """The entities that all variants of one run share."""
        pairs = self.entities.items()
        return tuple(sorted((k, _plain(k, v)) for k, v in pairs if k not in _VARIANT_ENTITIES))

    @property
    def is_image(self) -> bool:
        return not self.extension.lower().endswith(_TABLES)

    @property
    def is_raw_bold(self) -> bool:
        is_denoised = self.entities.get("desc") in DENOISED
        return self.suffix == "bold" and self.extension in NIFTI and not is_denoised

    def has(self, **entities: str | None) -> bool:
        return all(self.entities.get(key) == value for key, value in entities.items())

    def applies_to(self, other: BidsFile) -> bool:
        """Whether `other` has every entity of this file, as inheritance requires."""
        return has_entities(other.entities, self.entities)

    def goes_with(self, run: BidsFile, *own_entities: str) -> bool:
        """Whether this file is about that run, and not about another reconstruction or echo."""
        shared = tuple(entity for entity in self.acquisition if entity[0] not in own_entities)
        variant = {key: value for key, value in self.entities.items() if key in ("rec", "echo")}
        return shared == run.acquisition and has_entities(run.entities, variant)

    def passes(self, wanted: Filter) -> bool:
        def accepts(key: str, value: str | None) -> bool:
            label = self.entities.get(key)
            if label is None or value is None:
                return label is value
            return value == "*" or _plain(key, label) == _plain(key, value)

        return all(any(accepts(key, value) for value in values) for key, values in wanted.items())


class Dataset:
    """A BIDS folder, raw or derived."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._listings: dict[Path, list[BidsFile]] = {}
        self._documents: dict[Path, dict[str, Any]] = {}

    def generator(self) -> str:
        """The program that made the dataset, in lower case; empty if none is named."""
        path = self.root / "dataset_description.json"
        programs = read_json(path).get("GeneratedBy") if path.is_file() else None
        first = programs[0] if isinstance(programs, list) and programs else None
        return str(first.get("Name", "")).lower() if isinstance(first, dict) else ""

    def subjects(self) -> list[str]:
        folders = (path for path in self.root.glob("sub-*") if path.is_dir())
        return sorted(
            path.name[4:] for path in folders if re.fullmatch("[A-Za-z0-9+]+", path.name[4:])
        )

    def files(self, subject: str, datatype: str) -> list[BidsFile]:
        """A participant's files of one datatype, in all sessions."""
        home = self.root / f"sub-{subject}"
        folders = [home / datatype, *(session / datatype for session in sorted(home.glob("ses-*")))]
        return [
            file for folder in folders for file in self._listing(folder) if file.has(sub=subject)
        ]

    def inherited(self, file: BidsFile, suffix: str, extensions: Iterable[str]) -> list[BidsFile]:
        """The files that apply to `file` by the inheritance principle, the most specific last."""
        steps = file.path.parent.relative_to(self.root).parts
        return [
            candidate
            for depth in range(len(steps) + 1)
            for candidate in sorted(
                self._listing(self.root.joinpath(*steps[:depth])), key=lambda f: len(f.entities)
            )
            if candidate.suffix == suffix
            and candidate.extension in extensions
            and candidate.applies_to(file)
        ]

    def metadata(self, file: BidsFile, suffix: str | None = None) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        for sidecar in self.inherited(file, suffix or file.suffix, [".json"]):
            if sidecar.path not in self._documents:
                self._documents[sidecar.path] = read_json(sidecar.path)
            merged |= self._documents[sidecar.path]
        return merged

    def scans_row(self, file: BidsFile) -> dict[str, str]:
        """The file's filled cells in its scans.tsv, by `column_key`."""
        for table in self.inherited(file, "scans", [".tsv"])[-1:]:
            header, *rows = [row.cells for row in read_rows(table.path) if row.cells] or [[]]
            for cells in rows:
                row = dict(zip(map(column_key, header), cells, strict=False))
                listed = parse_name(Path(row.get("filename", "")))
                if listed and listed.suffix == "bold" and listed.acquisition == file.acquisition:
                    return {key: cell for key, cell in row.items() if cell.lower() not in MISSING}
        return {}

    def _listing(self, folder: Path) -> list[BidsFile]:
        if folder not in self._listings:
            paths = sorted(folder.iterdir(), key=_natural_order) if folder.is_dir() else []
            self._listings[folder] = [file for path in paths if (file := parse_name(path))]
        return self._listings[folder]


def without_zeros(label: str) -> str:
    """A participant's or session's label as a spreadsheet leaves it: sub-01 becomes 1."""
    return label.removeprefix("sub-").lstrip("0")


def entities_in(name: str) -> dict[str, str]:
    return dict(re.findall(r"([A-Za-z]+)-([A-Za-z0-9+]+)", name))


def has_entities(entities: Mapping[str, str], wanted: Mapping[str, str]) -> bool:
    return all(_plain(k, entities.get(k, "")) == _plain(k, v) for k, v in wanted.items())


def open_dataset(root: Path) -> Dataset:
    nested = [root / name for name in _NESTED if (root / name).is_dir()]
    return Dataset(nested[0] if nested and not any(root.glob("sub-*")) else root)


def parse_name(path: Path) -> BidsFile | None:
    name = _NAME.fullmatch(path.name)
    if not name:
        return None
    return BidsFile(path, entities_in(name[1]), name[2], name[3])


def read_filters(selection: Selection) -> tuple[Filter, Filter]:
    """What BOLD and T1w files must match, from the options and fMRIPrep's kind of filter file."""
    path = selection.bids_filter_file
    queries = {name.lower(): query for name, query in (read_json(path) if path else {}).items()}
    if path and not (
        queries.keys() & {"bold", "t1w"} and all(isinstance(q, dict) for q in queries.values())
    ):
        raise InputError(f'{path}: no query for "bold" or "t1w". Write {{"bold": {{"run": 1}}}}.')
    bold, t1w = (
        {
            _SHORT_NAMES.get(key, key): [
                None if value is None else str(value)
                for value in (values if isinstance(values, list) else [values])
            ]
            for key, values in queries.get(name, {}).items()
            if key not in ("datatype", "suffix", "extension")
        }
        for name in ("bold", "t1w")
    )
    for key, labels in (("ses", selection.session_label), ("task", selection.task_id)):
        if labels:
            bold[key] = list(labels)
    return bold, t1w


def _plain(key: str, value: str) -> str:
    """Indices are numbers: run-01 is run-1."""
    return str(int(value)) if key in ("run", "echo", "res") and value.isdigit() else value


def _natural_order(path: Path) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(8), path.name)
