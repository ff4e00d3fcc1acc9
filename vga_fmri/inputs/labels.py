"""Finding each run's label file, and reading its stages."""

import glob
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.errors import InputError
from vga_fmri.inputs.files import BidsFile, parse_name
from vga_fmri.inputs.runs import Source
from vga_fmri.settings import Labelling
from vga_fmri.stages.sheet import Entry, Sheet, names_run, read_sheet, run_entities
from vga_fmri.stages.timeline import Timeline
from vga_fmri.stages.vocabulary import (
    WAKE,
    UnknownCodesError,
    codes_from_levels,
    codes_from_option,
    sleep_stage,
)
from vga_fmri.tables import column_key, read_json

_PLACEHOLDERS = {
    "subject": "sub",
    "session": "ses",
    "task": "task",
    "run": "run",
    "acquisition": "acq",
}


class Labels:
    """One participant's label files. Each is read once, and each row serves one run."""

    def __init__(self, root: Path, options: Labelling, notes: list[str]) -> None:
        self._root, self._options, self._notes = root, options, notes
        self._sheets: dict[Path, Sheet | None] = {}
        self._claims: dict[tuple[Path, int], str] = {}

    def rows(self, source: Source) -> tuple[Sheet, list[Entry]] | None:
        """The file and the rows in it that score this run."""
        is_named = bool(self._options.stages or source.label_files)
        sheets = [sheet for path in self._paths(source) if (sheet := self._sheet(path, is_named))]
        found = [(s, rows) for s in sheets if (rows := s.entries_of(source.raw.entities))]
        if len(found) > 1:
            raise InputError(
                f"{found[0][0].path} and {found[1][0].path} both score {source.raw.path.name}. "
                "Make --stages match one of them."
            )
        return found[0] if found else None

    def note_stray_rows(self, runs: list[BidsFile]) -> None:
        """This participant's rows that name none of these runs, which a typo would lose."""
        own = {"sub": runs[0].entities["sub"]} if runs else {}
        for sheet in filter(None, self._sheets.values()):
            first_lines = {entry.run: entry.line for entry in reversed(sheet.entries)}
            self._notes += [
                f"{sheet.path}, line {line}: no run is {'_'.join(map('-'.join, named))}"
                for named, line in first_lines.items()
                if names_run(tuple(entity for entity in named if entity[0] == "sub"), own)
                and not any(names_run(named, run.entities) for run in runs)
            ]

    def names_wake(self, source: Source) -> bool:
        found = self.rows(source)
        return bool(found and any(sleep_stage(entry.label) == WAKE for entry in found[0].entries))

    def may_score(self, source: Source) -> bool:
        return self._options.stages == "none" or self.rows(source) is not None

    def stages(
        self,
        source: Source,
        n_volumes: int,
        repetition_time: float,
        study_names_wake: Callable[[], bool],
    ) -> Array | None:
        """The stage of each volume, or None if nobody scored the run."""
        if self._options.stages == "none":
            task = "".join(filter(str.isalnum, source.raw.entities.get("task", "")))
            return np.full(n_volumes, task, object) if task else None
        found = self.rows(source)
        if not found:
            return None
        sheet, entries = found
        self._claim(sheet, entries, source)
        codes = codes_from_levels(self._levels(sheet, source))
        codes |= codes_from_option(self._options.stage_codes)
        axis = sheet, source.bold.path.name, n_volumes, repetition_time
        reading = codes, self._options.epoch_length
        try:
            return Timeline(*axis, *reading).stage_per_volume(entries)
        except UnknownCodesError as error:
            # Someone who never woke has only 1, 2 and 3, in a study that writes W beside them.
            if not (error.fit_beside_wake and study_names_wake()):
                raise
            return Timeline(*axis, *reading, study_names_wake=True).stage_per_volume(entries)

    def _paths(self, source: Source) -> list[Path]:
        if source.label_files is not None:
            return list(source.label_files)
        pattern, entities = self._options.stages, source.raw.entities
        if pattern is None:
            events = source.raw_dataset.inherited(source.raw, "events", [".tsv"])
            return [file.path for file in events[-1:]]
        values = {name: entities.get(key, "\0") for name, key in _PLACEHOLDERS.items()}
        try:
            name = pattern.format(**values)
        except (KeyError, IndexError, ValueError, AttributeError):
            raise InputError(
                f"--stages {pattern}: the placeholders are {{{'}, {'.join(_PLACEHOLDERS)}}}. Use "
                "those."
            ) from None
        if "\0" in name:
            return []
        wildcards = glob.escape(name).replace("[*]", "*")
        paths = (self._root / match for match in glob.iglob(wildcards, root_dir=self._root))  # noqa: PTH207
        return sorted(
            path
            for path in paths
            if path.suffix != ".json" and names_run(run_entities(path.name), entities)
        )

    def _sheet(self, path: Path, is_named: bool) -> Sheet | None:
        if path not in self._sheets:
            column = self._options.stage_column
            sheet = read_sheet(path, column)
            if sheet is None and is_named:
                raise InputError(
                    f"{path}: no column "
                    f"{f'is named {column!r}' if column else 'of stages is found'}. Give the table "
                    "a header, and name the column with --stage-column."
                )
            self._sheets[path] = sheet
            self._notes += [
                f"{path}, line {line}: the row does not fit the header, so its epoch is unscored"
                for line in (sheet.damaged_lines if sheet else ())
            ]
        return self._sheets[path]

    def _claim(self, sheet: Sheet, entries: list[Entry], source: Source) -> None:
        name = source.raw.path.name
        owner = self._claims.setdefault((sheet.path, entries[0].line), name)
        if owner != name and self._options.stages:  # an inherited events.tsv may serve many runs
            raise InputError(
                f"{sheet.path}: the same rows would score both {owner} and {name}. Add a column "
                "that names each row's run, or put {task} and {run} in --stages."
            )

    def _levels(self, sheet: Sheet, source: Source) -> object:
        sidecar: dict[str, Any] = {}
        name, beside = parse_name(sheet.path), sheet.path.with_suffix(".json")
        if name and sheet.path.is_relative_to(source.raw_dataset.root):
            sidecar = source.raw_dataset.metadata(name)
        elif beside.exists():
            sidecar = read_json(beside)
        described = (v for k, v in sidecar.items() if column_key(k) == column_key(sheet.column))
        return next((entry.get("Levels") for entry in described if isinstance(entry, dict)), None)
