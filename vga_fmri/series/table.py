"""Series from a CSV or TSV file: a column each, with an optional column of dates."""

import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np

from vga_fmri.errors import InputError
from vga_fmri.series.dates import is_date, read_dates
from vga_fmri.series.numbers import as_whole_numbers, decimal_mark, is_value, read_numbers
from vga_fmri.series.source import Source
from vga_fmri.settings import SeriesSettings
from vga_fmri.tables import Row, column_key, read_rows

_DATE_NAMES = ("date", "datetime", "timestamp", "datum")
_DATE_PARTS = ("year", "month", "day")
_COUNTER_NAMES = ("index", "t", "time", "sample")

Columns = dict[str, list[str]]


def read_table(settings: SeriesSettings, note: Callable[[str], None]) -> tuple[Source, list[str]]:
    """The series, oldest sample first, and their names."""
    path, rows = settings.file, read_rows(settings.file)
    header, body = _split(path, [row for row in rows if row.cells])
    lines, columns = [row.line for row in body], _columns(path, header, body)
    date_cells = _take_dates(columns, settings)
    blanks = [row.line for row in rows if not row.cells and lines[0] < row.line < lines[-1]]
    if blanks and not date_cells:
        raise InputError(
            f"{path}, line {blanks[0]}: a blank row may be a missing sample. "
            "Write NA, or delete it."
        )
    chosen = _choose(columns, settings, note)
    decimal = settings.decimal or decimal_mark(path, lines, chosen.values())
    values = np.array([read_numbers(path, lines, cells, decimal) for cells in chosen.values()])
    values[np.isin(values, settings.missing)] = np.nan
    days = years = None
    if date_cells:
        dates = read_dates(path, lines, date_cells, settings.date_format)
        order = dates.argsort()
        days = (dates - dates.min()).total_seconds().to_numpy()[order] / 86_400
        values, years = values[:, order], dates.year.to_numpy()[order]
    stored, scale = as_whole_numbers(values)
    source = Source(path, lambda window: stored[:, window], len(body), days, years, scale)
    return source, list(chosen)


def _holds_data(row: Row) -> bool:
    """Names can be numbers too, but not in a row that begins with a name for time."""
    if column_key(row.cells[0]) in (*_DATE_NAMES, *_DATE_PARTS, *_COUNTER_NAMES):
        return False
    return any(is_value(cell) or is_date(cell) for cell in row.cells if cell)


def _split(path: Path, rows: list[Row]) -> tuple[list[str], list[Row]]:
    """The header, if there is one, and the rows of data. Titles above them are dropped."""
    # A title can hold a number or a date; the data begin where two rows in succession do.
    starts = (i for i in range(len(rows)) if all(map(_holds_data, rows[i : i + 2])))
    start = next(starts, None)
    if start is None:
        raise InputError(f"{path}: no rows of numbers were found. Give a column per series.")
    above = [row.cells for row in rows[:start]]
    # The fullest row: the first of equals, as units follow names; the last in a single column.
    candidates = above if len(rows[start].cells) > 1 else above[::-1]
    header = max(candidates, key=lambda cells: sum(map(bool, cells)), default=[])
    return header, [row for row in rows[start:] if row.cells != header]


def _columns(path: Path, header: list[str], body: list[Row]) -> Columns:
    width = Counter(len(row.cells) for row in body).most_common(1)[0][0]
    for line, cells in body:
        if len(cells) < width or any(cells[width:]):
            raise InputError(
                f"{path}, line {line}: {len(cells)} cells, and other rows have {width}. Mend it."
            )
    filled = [i for i in range(width) if any(row.cells[i] for row in body)]
    if header and (len(header) <= filled[-1] or any(header[width:])):
        raise InputError(
            f"{path}: {len(header)} names for {width} columns. Name every column, and use "
            "another delimiter than the decimal mark."
        )
    names = dict(enumerate(header))
    if header and not header[0]:
        names[0] = _COUNTER_NAMES[0]  # pandas and R leave their row numbers unnamed
    columns: Columns = {}
    for index in (i for i in range(width) if names.get(i) or i in filled):
        name = names.get(index) or f"column{index + 1}"
        if name in columns:
            raise InputError(f"{path}: two columns are named {name!r}. Rename one.")
        columns[name] = [row.cells[index] for row in body]
    return columns


def _take_dates(columns: Columns, settings: SeriesSettings) -> list[str] | None:
    """Remove the columns that tell time, and return the dates among them."""
    first, keys = next(iter(columns)), {column_key(name): name for name in columns}
    spelled = [name for name, cells in columns.items() if is_date(cells[0])]
    named = [keys[key] for key in _DATE_NAMES if key in keys]
    dates = None
    if settings.date_column:
        dates = columns.pop(_known(settings.date_column, columns, settings.file))
    elif spelled or named:
        dates = columns.pop([*spelled, *named][0])
    if "year" in keys and keys["year"] in columns:
        parts = [columns.pop(keys[part]) for part in _DATE_PARTS if keys.get(part) in columns]
        dates = dates or ["-".join(c.zfill(2) for c in row) for row in zip(*parts, strict=True)]
    if column_key(first) in _COUNTER_NAMES and len(columns) > 1:
        columns.pop(first, None)
    return dates


def _choose(columns: Columns, settings: SeriesSettings, note: Callable[[str], None]) -> Columns:
    if settings.columns:
        return {name: columns[_known(name, columns, settings.file)] for name in settings.columns}
    chosen = {}
    for name, cells in columns.items():
        if all(map(is_value, cells)) or any(re.search(r"\d", cell) for cell in cells):
            chosen[name] = cells
        else:
            note(f"{settings.file}: the column {name!r} holds text, and is left out")
    if not chosen:
        raise InputError(f"{settings.file}: no column holds numbers. Give a column per series.")
    return chosen


def _known(name: str, columns: Columns, path: Path) -> str:
    if name not in columns:
        raise InputError(
            f"{path}: no column is named {name!r}. Choose from {', '.join(columns)[:200]}."
        )
    return name
