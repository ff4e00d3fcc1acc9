"""Series from a CSV or TSV file: a column each, with an optional column of dates or times."""

import re
from collections.abc import Callable

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.errors import InputError
from vga_fmri.numeric import NumericTable, read_numeric
from vga_fmri.series.dates import is_date, read_dates
from vga_fmri.series.source import Source
from vga_fmri.settings import SeriesSettings
from vga_fmri.tables import column_key

_DATE_NAMES = ("date", "datetime", "timestamp", "datum")
_DATE_PARTS = ("year", "month", "day")
_TIME_NAMES = ("t", "time", "sample")
_ROW_NUMBERS = "index"
_MOST_DECIMALS = 9

Columns = dict[str, int]


def read_table(settings: SeriesSettings, note: Callable[[str], None]) -> tuple[Source, list[str]]:
    """The series, oldest sample first, and their names."""
    table = read_numeric(settings.file, settings.decimal)
    columns = _columns(table)
    date_cells, times = _take_dates(table, columns, settings), _take_times(table, columns)
    years = None
    if date_cells is not None:
        rows = np.flatnonzero(date_cells.astype(bool) | np.isfinite(table.values).any(axis=1))
        lines = [table.lines[row] for row in rows]
        times, years = read_dates(
            table.path, lines, date_cells[rows].tolist(), settings.date_format
        )
    else:
        rows = np.arange(len(table))
        table.require_no_blank_line()
    order = slice(None) if times is None else times.argsort()
    chosen = _choose(table, columns, settings, note)
    values = table.numbers(list(chosen.values()))[rows][order].T
    values[np.isin(values, settings.missing) | np.isinf(values)] = np.nan
    stored, scales = _as_whole_numbers(values)
    source = Source(
        path=table.path,
        read=lambda window: stored[:, window],
        n_samples=len(rows),
        times=None if times is None else times[order],
        years=None if years is None else years[order],
        scales=scales,
    )
    return source, list(chosen)


def _as_whole_numbers(values: Array) -> tuple[Array, Array]:
    """Each series in units of its last decimal, and those units.

    0.1, 0.2 and 0.3 are collinear, and their nearest doubles are not.
    """
    stored, scales = values.copy(), np.ones(len(values))
    for decimals in range(_MOST_DECIMALS, -1, -1):
        whole = np.rint(values * 10**decimals)
        fits = ((whole / 10**decimals == values) | np.isnan(values)).all(axis=1)
        stored[fits], scales[fits] = whole[fits], 1 / 10**decimals
    return stored, scales


def _columns(table: NumericTable) -> Columns:
    names = table.names or [""] * table.values.shape[1]
    is_filled = np.asarray(np.isfinite(table.values).any(axis=0))
    columns: Columns = {}
    for index, name in enumerate(names[: len(is_filled)]):
        if table.names and not index and not name:
            name = _ROW_NUMBERS  # pandas and R leave that column unnamed
        is_used = name or is_filled[index] or index in table.texts
        if is_used and columns.setdefault(name or f"column{index + 1}", index) != index:
            raise InputError(f"{table.path}: two columns are named {name!r}. Rename one.")
    return columns


def _take_dates(table: NumericTable, columns: Columns, settings: SeriesSettings) -> Array | None:
    """Remove the columns that hold dates, and return those as text."""

    def cells(name: str) -> Array:
        column = columns.pop(name)
        numbers = (
            "" if np.isnan(number) else f"{number:.15g}" for number in table.values[:, column]
        )
        return np.array(
            [table.texts.get(column, {}).get(r, n) for r, n in enumerate(numbers)], object
        )

    keys = {column_key(name): name for name in columns}
    spelled = [n for n, i in columns.items() if is_date(table.texts.get(i, {}).get(0, ""))]
    named = [*spelled, *(keys[key] for key in _DATE_NAMES if key in keys)]
    if settings.date_column:
        named = [_known(settings.date_column, columns, table)]
    dates = cells(named[0]) if named else None
    if keys.get("year") in columns:
        parts = [cells(keys[part]) for part in _DATE_PARTS if keys.get(part) in columns]
        joined = [
            "-".join(cell.zfill(2) for cell in row if cell) for row in zip(*parts, strict=True)
        ]
        dates = np.array(joined, object) if dates is None else dates
    return dates


def _take_times(table: NumericTable, columns: Columns) -> Array | None:
    """Remove a first column that counts rows or tells the time, and return such times."""
    name = next((name for name, index in columns.items() if index == 0), "")
    if len(columns) < 2 or column_key(name) not in (*_TIME_NAMES, _ROW_NUMBERS):
        return None
    times = table.values[:, columns.pop(name)]
    if column_key(name) == _ROW_NUMBERS or np.isnan(times).all():
        return None
    is_repeated = np.ones(len(times), bool)
    is_repeated[np.unique(times, return_index=True)[1]] = False
    if len(faulty := np.flatnonzero(is_repeated | np.isnan(times))):
        raise InputError(
            f"{table.path}, line {table.lines[faulty[0]]}: its {name} is missing, or occurs twice. "
            f"Mend it, or name the column {_ROW_NUMBERS} if it only counts rows."
        )
    return times


def _choose(
    table: NumericTable, columns: Columns, settings: SeriesSettings, note: Callable[[str], None]
) -> Columns:
    if settings.columns:
        return {name: columns[_known(name, columns, table)] for name in settings.columns}
    chosen = {}
    for name, index in columns.items():
        texts = "".join(table.texts.get(index, {}).values())
        if texts and np.isnan(table.values[:, index]).all() and not re.search(r"\d", texts):
            note(f"{table.path}: the column {name!r} holds text, and is left out")
        else:
            chosen[name] = index
    if not chosen:
        raise InputError(f"{table.path}: no column holds numbers. Give a column per series.")
    return chosen


def _known(name: str, columns: Columns, table: NumericTable) -> str:
    if name not in columns:
        raise InputError(
            f"{table.path}: no column is named {name!r}. Choose from {', '.join(columns)[:200]}."
        )
    return name
