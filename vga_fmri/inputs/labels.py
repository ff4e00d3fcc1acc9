"""Reading each run's stages from the rows that score it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.errors import InputError
from vga_fmri.images import open_image
from vga_fmri.inputs import label_files
from vga_fmri.inputs.clocks import Peer, find_clock
from vga_fmri.inputs.runs import Source
from vga_fmri.settings import Labelling
from vga_fmri.stages.annotations import holds_annotations, read_annotations
from vga_fmri.stages.sheet import Entry, Sheet, names_run, read_sheet
from vga_fmri.stages.timeline import Reading, Timeline
from vga_fmri.stages.triggers import Clock
from vga_fmri.stages.vocabulary import Vocabulary, codes_from_levels, codes_from_option
from vga_fmri.tables import column_key


class Labels:
    """One participant's label files. Each is read once, and each of its moments serves one run.

    `every_run` gives all of the participant's runs, selected or not.
    """

    def __init__(
        self,
        root: Path,
        options: Labelling,
        every_run: Callable[[], list[Source]],
        is_alone: bool,
        notes: list[str],
    ) -> None:
        self._root, self._options, self._notes = root, options, notes
        self._every_run, self._is_alone = every_run, is_alone
        self._typed_codes = codes_from_option(options.stage_codes)
        self._sheets: dict[Path, Sheet | None] = {}
        self._claims: dict[tuple[Path, int, int], str] = {}

    def may_score(self, source: Source) -> bool:
        return self._options.stages == "none" or self._rows(source) is not None

    def stages(
        self, source: Source, n_volumes: int, repetition_time: float
    ) -> tuple[Array, Reading] | None:
        """The stage of each volume, or None if nobody scored the run."""
        if self._options.stages == "none":
            task = source.raw.entities.get("task", "")
            name = "".join(filter(str.isalnum, task))
            reading = Reading("none", "whole runs", {task: name}, {task: task})
            return (np.full(n_volumes, name, object), reading) if name else None
        found = self._rows(source)
        if not found:
            return None
        sheet, entries = found
        timeline = Timeline(
            sheet=sheet,
            words=self._vocabulary(sheet, source),
            run_name=source.bold.path.name,
            n_volumes=n_volumes,
            repetition_time=repetition_time,
            epoch_length=self._options.epoch_length,
        )
        clock = self._stated_clock(source, repetition_time) or find_clock(
            timeline, entries, lambda: self._peers(source, n_volumes, entries[0])
        )
        self._claim((sheet.path, entries[0].line, round(clock.start) if clock else 0), source)
        return replace(timeline, clock=clock).read(entries)

    def note_stray_rows(self) -> None:
        """This participant's rows that name none of their runs, which a typo would lose."""
        for sheet in filter(None, self._sheets.values()):
            first_lines = {entry.run: entry.line for entry in reversed(sheet.entries) if entry.run}
            runs = [source.raw.entities for source in self._every_run()] if first_lines else []
            self._notes += [
                f"{sheet.path}, line {line}: no run is {'_'.join(map('-'.join, named))}"
                for named, line in first_lines.items()
                if runs
                and names_run(tuple(entity for entity in named if entity[0] == "sub"), runs[0])
                and not any(names_run(named, run) for run in runs)
            ]

    def _rows(self, source: Source) -> tuple[Sheet, list[Entry]] | None:
        """The file and the rows in it that score this run."""
        pattern = self._options.stages
        if source.label_files is not None:
            paths = list(source.label_files)
        elif pattern:
            paths = label_files.matching_files(self._root, pattern, source.raw)
        else:
            paths = label_files.events_file(source.raw_dataset, source.raw)
        is_named = bool(pattern or source.label_files)
        sheets = [sheet for path in paths if (sheet := self._sheet(path, is_named))]
        for sheet in sheets if pattern and not self._is_alone else ():
            if not label_files.names_a_participant(pattern or "", sheet, self._root):
                raise InputError(
                    f"{sheet.path}: this one file would score every participant. Put {{subject}} "
                    "in --stages, or give the file a column 'subject'."
                )
        found = [(s, rows) for s in sheets if (rows := s.entries_of(source.raw.entities))]
        if len(found) > 1:
            raise InputError(
                f"{found[0][0].path} and {found[1][0].path} both score {source.raw.path.name}. "
                "Make --stages match one of them."
            )
        return found[0] if found else None

    def _sheet(self, path: Path, is_named: bool) -> Sheet | None:
        if path not in self._sheets:
            column = self._options.stage_column
            if holds_annotations(path):
                sheet: Sheet | None = read_annotations(path)
            else:
                sheet = read_sheet(path, column, self._typed_codes)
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

    def _vocabulary(self, sheet: Sheet, source: Source) -> Vocabulary:
        described = label_files.column_notes(source.raw_dataset, sheet.path)
        sheet.require_seconds(
            {key: str(entry.get("Units", "")) for key, entry in described.items()}
        )
        levels = described.get(column_key(sheet.column), {}).get("Levels")
        # A table for many participants may be the work of many scorers.
        owner = dict(sheet.entries_of(source.raw.entities)[0].run).get("sub")
        labels = (entry.label for entry in sheet.entries if dict(entry.run).get("sub") == owner)
        codes = codes_from_levels(levels) | self._typed_codes
        return Vocabulary(sheet.path, frozenset(labels), codes, sheet.of_stages)

    def _stated_clock(self, source: Source, repetition_time: float) -> Clock | None:
        if (offset := source.stage_offset()) is not None:
            return Clock(offset, repetition_time, f"its stage_offset, {offset:g} s")
        if (offset := self._options.stage_offset) is not None:
            return Clock(offset, repetition_time, f"--stage-offset {offset:g}")
        return None

    def _peers(self, source: Source, n_volumes: int, first: Entry) -> list[Peer]:
        """The runs whose rows begin with this very one."""
        others = [
            other
            for other in self._every_run()
            if other.identity != source.identity
            and (found := self._rows(other))
            and found[1][0] is first
        ]
        runs = [source, *others]
        times = [run.acquisition_time() for run in runs]
        tasks = {tuple(e for e in run.raw.acquisition if e[0] != "run") for run in runs}
        if None in times and len(tasks) == 1:
            times = [run.raw.entities.get("run", "").zfill(9) for run in runs]
        lengths = [n_volumes, *map(_n_acquired, others)]
        return [
            Peer(run is source, n, time) for run, n, time in zip(runs, lengths, times, strict=True)
        ]

    def _claim(self, moment: tuple[Path, int, int], source: Source) -> None:
        name = source.raw.path.name
        owner = self._claims.setdefault(moment, name)
        if owner != name and self._options.stages:  # an inherited events.tsv may serve many runs
            raise InputError(
                f"{moment[0]}: the same rows would score both {owner} and {name}. Add a column "
                "that names each row's run, or put {task} and {run} in --stages. For a whole "
                "night, give each run's start in a column stage_offset of its scans.tsv."
            )


def _n_acquired(source: Source) -> int | None:
    """None unless an image's header tells."""
    with suppress(InputError):
        if source.raw.is_raw_bold and source.label_files is None:
            return open_image(source.raw.path).n_volumes
    return None
