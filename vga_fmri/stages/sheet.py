"""A label file's layout: which column holds what, and which rows belong to which run."""

import re
from collections import Counter
from collections.abc import Container, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from vga_fmri.errors import InputError
from vga_fmri.stages.vocabulary import code_key, gap_kind, integer_code, sleep_stage
from vga_fmri.tables import Row, column_key, read_lines, split_lines, to_number

_STAGE_COLUMN = re.compile(r".*(stag(e|ing)|hypno).*|(sleep)?(scor(e|ing)|state)s?|sleep")
_EVENT_COLUMNS = ("trialtype", "condition", "label", "description", "annotation", "event", "value")
_TIME_COLUMNS = {
    "onset": re.compile(
        r".*(onset|start|begin).*|(elapsed)?times?(m?s|m?sec(onds)?|min)?|sec(onds)?"
    ),
    "duration": re.compile(r".*duration.*|.*dur(m?s|sec|seconds)?|length"),
    "end": re.compile(r"(epoch|stage)?(end|offset|stop).*"),
    "volume": re.compile(r"(num|n)?(scan|vol|volume|frame|tr)(s|nr|no|num|number|index|id)?"),
    "epoch": re.compile(r"epoch(s|nr|no|num|number|index|id)?"),
}
_IN_SECONDS = ("onset", "duration", "end")
_ENTITY_COLUMNS = {
    "sub": re.compile(r"(sub|subject|participant)(id)?"),
    "ses": re.compile(r"(ses|session)(id)?"),
    "task": re.compile(r"task(name)?"),
    "run": re.compile(r"run(id|nr|no|number)?"),
    "acq": re.compile(r"acq|acquisition"),
}
_SECONDS = ("", "s", "sec", "secs", "second", "seconds")
_OTHER_UNIT = re.compile(
    r"(vol|volume|scan|tr|frame|sample|point|m(illi)?s(ec(ond)?)?|min(ute)?|h(ou)?r|epoch)s?"
)
_FILE_COLUMN = re.compile(r"bold|file(name)?|scan(name)?|recording")

Entities = tuple[tuple[str, str], ...]


class Entry(NamedTuple):
    """One row: its label, its cells of time by `_TIME_COLUMNS`' keys, and the run it names."""

    line: int
    label: str
    times: dict[str, str]
    run: Entities


@dataclass(frozen=True)
class Sheet:
    path: Path
    column: str
    entries: list[Entry]
    holds_events: bool = False  # the column may list other things than stages
    of_eeg: bool = False  # so its clock is likely the EEG's
    time_columns: tuple[str, ...] = ()
    damaged_lines: tuple[int, ...] = ()

    @property
    def of_stages(self) -> bool:
        return bool(re.search("stag|hypno|sleep", self.column.lower()))

    def require_seconds(self, stated_units: Mapping[str, str]) -> None:
        """Raise if a column's name, or its sidecar by `column_key`, gives another unit."""
        for name in self.time_columns:
            stated = stated_units.get(column_key(name), "")
            unit = _other_unit(name) or ("" if column_key(stated) in _SECONDS else stated)
            if unit:
                raise InputError(
                    f"{self.path}: the column {name!r} seems to count in {unit}. Give onset and "
                    "duration in seconds, or one row per volume."
                )

    def entries_of(self, run: Mapping[str, str]) -> list[Entry]:
        fits = {named: names_run(named, run) for named in {entry.run for entry in self.entries}}
        return [entry for entry in self.entries if fits[entry.run]]


def names_run(named: Entities, run: Mapping[str, str]) -> bool:
    """Whether the run has these entities. Spreadsheets drop leading zeros, so numbers may too."""
    implied = {"run": "1", "ses": "1"}
    return all(
        run.get(key, implied.get(key, "")).lower().lstrip("0") == value.lower().lstrip("0")
        for key, value in named
    )


@cache
def run_entities(text: str) -> Entities:
    """The entities that tell runs apart, in a text such as `task-sleep_run-1`."""
    return tuple(re.findall(r"(?<![a-z])(sub|ses|task|acq|dir|run)-([a-z0-9]+)", text.lower()))


def read_sheet(path: Path, column: str | None, codes: Container[str] = ()) -> Sheet | None:
    """The file's rows, or None if it is a table with no column for stages."""
    lines, delimiter = read_lines(path)
    rows = split_lines(path, lines, delimiter)
    filled = [row for row in rows if row.cells]
    if not filled:
        return None
    widths = Counter(sum(map(bool, row.cells)) for row in filled)
    is_phrases = delimiter == " " and not any(map(_has_a_number_first, filled))
    if is_phrases or (
        2 * widths[1] > len(filled) and not any(_time_columns(r.cells) for r in filled[:20])
    ):
        return _bare_sheet(path, rows, column, codes)
    headers = [
        (row, index)
        for position, row in enumerate(filled[:20])
        if sum(map(bool, row.cells)) > 1
        and (index := _stage_column(path, row, filled[position + 1 :], column)) is not None
    ]
    if not headers:
        return None
    header, index = next((h for h in headers if _time_columns(h[0].cells)), headers[0])
    body = [row for row in filled if row.line > header.line and row.cells != header.cells]
    return _table_sheet(path, header.cells, index, body)


def _bare_sheet(path: Path, rows: list[Row], column: str | None, codes: Container[str]) -> Sheet:
    """One label a line. Nothing but its place tells a label's time, so no label may go missing."""
    labels = [(row.line, " ".join(filter(None, row.cells))) for row in rows]
    uses = Counter(label for _, label in labels)

    def may_be_title(label: str) -> bool:
        return not label or (
            uses[label] == 1 and not _is_score(label) and code_key(label) not in codes
        )

    top = list(takewhile(may_be_title, (label for _, label in labels)))
    names = [text for text in top if _STAGE_COLUMN.fullmatch(column_key(text)) or text == column]
    # All above a column's name or a blank line must be a title.
    n_titles = max((i + 1 for i, text in enumerate(top) if not text or text in names), default=0)
    if n_titles < len(top):
        line, text = labels[n_titles]
        raise InputError(
            f"{path}, line {line}: {text!r} may be a title or the first epoch. Put # before a "
            f"title; for an epoch, type --stage-codes '{text}=n/a' or another name."
        )
    labels = labels[n_titles:]
    while labels and not labels[-1][1]:
        labels.pop()
    for line, label in labels:
        if not label:
            raise InputError(
                f"{path}, line {line}: a blank line may be an unscored epoch or nothing. "
                "Write n/a there, or delete the line."
            )
    entries = [Entry(line, label, {}, ()) for line, label in labels]
    return Sheet(path, names[-1] if names else column or "", entries)


def _has_a_number_first(row: Row) -> bool:
    """So "30 N2" is two cells, and "Sleep stage 2" is one."""
    return any(to_number(cell) is not None for cell in row.cells[:-1]) and not gap_kind(
        " ".join(row.cells)
    )


def _is_score(label: str) -> bool:
    names_column = _STAGE_COLUMN.fullmatch(column_key(label)) and "?" not in label
    return bool(
        sleep_stage(label)
        or integer_code(label)
        or (label and gap_kind(label) and not names_column)
    )


def _stage_column(path: Path, header: Row, body: list[Row], wanted: str | None) -> int | None:
    keys = [column_key(cell) for cell in header.cells]
    if wanted:
        return keys.index(column_key(wanted)) if column_key(wanted) in keys else None
    if any(sleep_stage(cell) or integer_code(cell) for cell in header.cells):
        return None
    times = _time_columns(header.cells).values()
    stage_columns = [
        i for i, key in enumerate(keys) if _STAGE_COLUMN.fullmatch(key) and i not in times
    ]
    events = [keys.index(name) for name in _EVENT_COLUMNS if name in keys]

    def names_stages(index: int) -> bool:
        return any(sleep_stage(cell) for row in body for cell in row.cells[index : index + 1])

    if len(stage_columns) > 1:
        names = " and ".join(header.cells[index] for index in stage_columns)
        raise InputError(
            f"{path}, line {header.line}: {names} could each hold the stages. Choose one with "
            "--stage-column."
        )
    return next(iter(stage_columns or list(filter(names_stages, events)) or events), None)


def _time_columns(header: list[str]) -> dict[str, int]:
    keys = [column_key(cell) for cell in header] if sum(map(bool, header)) > 1 else []
    columns = {}
    for role, pattern in _TIME_COLUMNS.items():
        found = [i for i, key in enumerate(keys) if pattern.fullmatch(key)]
        if found:
            columns[role] = min(
                found, key=lambda i: (bool(_other_unit(header[i])), keys[i] != role)
            )
    return columns


def _other_unit(name: str) -> str:
    """The word in a time column's name that says it is not in seconds."""
    words = [word.lower() for word in re.findall("[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]
    if set(words) & set(_SECONDS):
        return ""
    # In "epoch_start" and "scan_onset", the first word says what starts.
    units = (word for word in words[1:] if _OTHER_UNIT.fullmatch(word))
    return next(units, "")


def _table_sheet(path: Path, header: list[str], stage: int, body: list[Row]) -> Sheet:
    times = _time_columns(header)
    naming = _run_columns(header, body)
    times = {role: index for role, index in times.items() if index not in naming}
    widths = Counter(len(row.cells) for row in body)
    entries: list[Entry] = []
    damaged = []
    for line, cells in body:
        # Editors trim empty cells at a row's end. A lone short row has lost a delimiter instead.
        short = len(cells) < len(header) and 2 * widths[len(cells)] < len(body)
        if short or any(cells[len(header) :]):
            damaged.append(line)
            if not times:  # rows count by position, so this one keeps its place
                entries.append(Entry(line, "", {}, entries[-1].run if entries else ()))
            continue
        cells = cells + [""] * (len(header) - len(cells))
        run = tuple(e for index, key in naming.items() for e in _entities_in(cells[index], key))
        if (
            naming
            and len(run) < len(entries[-1].run if entries else ())
            and not all(cells[i] for i in naming)
        ):
            raise InputError(f"{path}, line {line}: the row names no run. Fill in every row.")
        entries.append(Entry(line, cells[stage], {r: cells[i] for r, i in times.items()}, run))
    return Sheet(
        path=path,
        column=header[stage],
        entries=entries,
        holds_events=column_key(header[stage]) in _EVENT_COLUMNS,
        of_eeg=path.parent.name == "eeg",
        time_columns=tuple(header[i] for role, i in times.items() if role in _IN_SECONDS),
        damaged_lines=tuple(damaged),
    )


def _run_columns(header: list[str], body: list[Row]) -> dict[int, str]:
    """The columns that name a row's run, each with the entity that a bare value there is of."""
    columns = {}
    for index, key in enumerate(map(column_key, header)):
        entity = next((e for e, pattern in _ENTITY_COLUMNS.items() if pattern.fullmatch(key)), "")
        first = body[0].cells[index : index + 1] if body else []
        if entity or (_FILE_COLUMN.fullmatch(key) and run_entities("".join(first))):
            columns[index] = entity
    return columns


def _entities_in(cell: str, entity: str) -> Entities:
    if not entity or cell.lower() in ("", "n/a"):
        return run_entities(cell)
    return run_entities(cell) or ((entity, integer_code(cell) or cell),)
