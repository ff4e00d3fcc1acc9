"""Series from a CSV or TSV file: a column each, with an optional column of dates."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.errors import InputError
from vga_fmri.series.dates import formats_of, read_dates
from vga_fmri.series.source import Source
from vga_fmri.settings import SeriesSettings
from vga_fmri.tables import Row, column_key, read_rows, to_number

_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "."}
_DATE_NAMES = ("date", "datetime", "timestamp", "datum", "day", "month", "year")
_INDEX_NAMES = ("", "index", "t", "time", "sample", "n")
_NUMERIC = re.compile(r"[-+−]?[\d.,][\d.,' \xa0\u202f]*(e[-+]?\d+)?", re.IGNORECASE)
_GROUPED = r"[-+−]?[1-9]\d{0,2}(%s\d{3})+"
_MOST_DECIMALS = 9


def read_table(settings: SeriesSettings, note: Callable[[str], None]) -> tuple[Source, list[str]]:
    """The series, oldest sample first, and their names."""
    path, rows = settings.file, read_rows(settings.file)
    names, body = _split(path, [row for row in rows if row.cells])
    lines = [row.line for row in body]
    columns = {name: [row.cells[i] for row in body] for i, name in enumerate(names)}
    date_cells = _take_dates(columns, settings)
    blank = next(
        (row.line for row in rows if not row.cells and lines[0] < row.line < lines[-1]), None
    )
    if blank and not date_cells:
        raise InputError(
            f"{path}, line {blank}: a blank row may be a missing sample. Write NA, or delete it."
        )
    chosen = _choose(columns, settings, note)
    decimal = settings.decimal or _decimal_mark(path, lines, [columns[name] for name in chosen])
    values = np.array([_numbers(path, lines, columns[name], decimal) for name in chosen])
    values[np.isin(values, settings.missing)] = np.nan
    days = years = None
    if date_cells:
        dates = read_dates(path, lines, date_cells, settings.date_format)
        order = dates.argsort()
        days = ((dates - dates.min()).total_seconds().to_numpy() / 86_400)[order]
        values, years = values[:, order], dates.year.to_numpy()[order]
    stored, scale = _as_whole_numbers(values)
    return Source(path, lambda window: stored[:, window], len(body), days, years, scale), chosen


def _is_value(cell: str) -> bool:
    return bool(_NUMERIC.fullmatch(cell)) or cell.lower() in _MISSING


def _split(path: Path, rows: list[Row]) -> tuple[list[str], list[Row]]:
    """The column names and the rows of data, without titles above them."""
    width = Counter(len(row.cells) for row in rows).most_common(1)[0][0] if rows else 0
    usual = [
        i
        for i in range(width)
        if 2 * sum(_is_value("".join(row.cells[i : i + 1])) for row in rows[-50:])
        >= len(rows[-50:])
    ]

    def holds_data(cells: list[str]) -> bool:
        if len(cells) != width or not any(_NUMERIC.fullmatch(cell) for cell in cells):
            return False
        return column_key(cells[0]) not in (*_DATE_NAMES, *_INDEX_NAMES[1:]) and all(
            _is_value(cells[i]) for i in usual
        )

    start = next((i for i, row in enumerate(rows) if usual and holds_data(row.cells)), None)
    if start is None:
        raise InputError(
            f"{path}: no rows of numbers were found. Give a table with a column per series."
        )
    while (
        start
        and all(_is_value(cell) for cell in rows[start - 1].cells[1:] or rows[start - 1].cells)
        and rows[start - 1].cells[0][:1] in "0123456789Nn"
        and len(rows[start - 1].cells) == width
    ):
        start -= 1  # rows in which every series is still missing
    above = [row.cells for row in rows[:start]]
    header = max(
        above[:: -1 if width == 1 else 1], key=lambda cells: sum(map(bool, cells)), default=[]
    )
    header = [""] * (len(header) == width - 1) + header  # R leaves out the name of the row names
    body = [row for row in rows[start:] if row.cells != header]
    for row in body:
        if len(row.cells) < width or any(row.cells[width:]):
            raise InputError(
                f"{path}, line {row.line}: {len(row.cells)} cells, and other rows have {width}. Mend it."
            )
    if header and (len(header) < width or any(header[width:])):
        raise InputError(
            f"{path}, line {rows[start - 1].line}: {len(header)} names for {width} columns. Name each "
            "column, and use another delimiter than the decimal mark."
        )
    names = [
        header[i] if header and (header[i] or i == 0) else f"column{i + 1}" for i in range(width)
    ]
    if twice := [name for name, n in Counter(names).items() if n > 1]:
        raise InputError(f"{path}: two columns are named {twice[0]!r}. Rename one.")
    return names, body


def _take_dates(columns: dict[str, list[str]], settings: SeriesSettings) -> list[str] | None:
    """Remove the columns that tell time, and return the dates among them."""
    keys = {column_key(name): name for name in columns}
    if settings.date_column:
        return columns.pop(_known(settings.date_column, columns, settings.file))
    if "year" in keys and "date" not in keys:
        parts = [columns.pop(keys[part]) for part in ("year", "month", "day") if part in keys]
        return ["-".join(cell.zfill(2) for cell in cells) for cells in zip(*parts, strict=True)]
    first = next(iter(columns))
    counts_rows = column_key(first) in _INDEX_NAMES and len(columns) > 1
    spelled = [
        name for name, cells in columns.items() if not _is_value(cells[0]) and formats_of(cells[0])
    ]
    named = [keys[key] for key in _DATE_NAMES[:4] if key in keys]
    dotted = [first] * (columns[first][0].count(".") == 2 and bool(formats_of(columns[first][0])))
    dates = next((columns.pop(name) for name in [*spelled, *named, *dotted]), None)
    if counts_rows:
        columns.pop(first, None)
    return dates


def _known(name: str, columns: dict[str, list[str]], path: Path) -> str:
    if name not in columns:
        raise InputError(
            f"{path}: no column is named {name!r}. Choose from {', '.join(columns)[:200]}."
        )
    return name


def _choose(
    columns: dict[str, list[str]], settings: SeriesSettings, note: Callable[[str], None]
) -> list[str]:
    if settings.columns:
        return [_known(name, columns, settings.file) for name in settings.columns]
    chosen = []
    for name, cells in columns.items():
        if any(re.search(r"\d", cell) for cell in cells) or (
            not name.startswith("column") and all(map(_is_value, cells))
        ):
            chosen.append(name)
        elif any(cells):
            note(f"{settings.file}: the column {name!r} holds text, and is left out")
    if not chosen:
        raise InputError(f"{settings.file}: no column holds numbers. Give a column per series.")
    return chosen


def _decimal_mark(path: Path, lines: list[int], columns: Sequence[list[str]]) -> str:
    """Commas are decimal marks unless a point follows one; 1,234 alone could be either."""
    with_comma = [
        (line, c) for cells in columns for line, c in zip(lines, cells, strict=True) if "," in c
    ]
    if not with_comma or any(
        cell.rfind(".") > cell.rfind(",") or cell.count(",") > 1 for _, cell in with_comma
    ):
        return "."
    if all(re.fullmatch(_GROUPED % ",", cell) for _, cell in with_comma):
        raise InputError(
            f"{path}, line {with_comma[0][0]}: the comma in {with_comma[0][1]} may mark decimals or "
            "thousands. Give --decimal , or --decimal ."
        )
    return ","


def _numbers(path: Path, lines: list[int], cells: list[str], decimal: str) -> list[float]:
    grouping = "[.' \xa0\u202f]" if decimal == "," else "[,' \xa0\u202f]"
    separators, grouped = (
        re.compile(grouping),
        re.compile(_GROUPED % grouping + rf"(\{decimal}\d*)?"),
    )
    numbers = []
    for line, cell in zip(lines, cells, strict=True):
        if separators.search(cell):
            number = to_number(separators.sub("", cell)) if grouped.fullmatch(cell) else None
        else:
            number = to_number(cell)
        if number is None and cell.lower() not in _MISSING:
            raise InputError(
                f"{path}, line {line}: {cell!r} is not a number with {decimal!r} as its decimal mark. "
                "Mend it, write NA, or pick other columns with --columns."
            )
        numbers.append(np.nan if number is None else number)
    return numbers


def _as_whole_numbers(values: Array) -> tuple[Array, float]:
    """0.1, 0.2 and 0.3 are collinear, and their nearest doubles are not."""
    for decimals in range(_MOST_DECIMALS + 1):
        whole = np.rint(values * 10**decimals)
        if np.array_equal(whole / 10**decimals, values, equal_nan=True):
            return whole, 1 / 10**decimals
    return values, 1.0
