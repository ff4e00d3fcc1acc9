"""A table's column of dates, in whichever spelling fits all of it."""

import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from vga_fmri.arrays import Array
from vga_fmri.errors import InputError

_SHORT_YEARS = [
    separator.join(order)
    for separator in "/.-"
    for order in (("%d", "%m", "%y"), ("%m", "%d", "%y"), ("%d", "%b", "%y"))
]


def is_date(cell: str) -> bool:
    """Whether the cell is spelled as a date."""
    return bool(re.search(r"\d", cell)) and bool(_formats(cell))


def read_dates(
    path: Path, lines: list[int], cells: list[str], stated: str | None
) -> tuple[Array, Array]:
    """Each date in days from the earliest, and its year as written."""
    formats = [stated] if stated else list(dict.fromkeys(_formats(cells[0]) + _formats(cells[-1])))
    try:
        readings = {spelling: _parse(cells, spelling) for spelling in formats or ["ISO8601"]}
    except ValueError as error:
        raise InputError(f"--date-format {stated}: {error}. Write it like %d.%m.%Y.") from None
    best = min(readings.values(), key=lambda dates: np.count_nonzero(dates.isna()))
    faults = {"is not a date like the others": best.isna(), "occurs twice": best.duplicated()}
    for fault, flags in faults.items():
        if (rows := np.asarray(flags)).any():
            row = int(np.argmax(rows))
            raise InputError(
                f"{path}, line {lines[row]}: {cells[row]!r} {fault}. "
                "Mend it, or give --date-format."
            )
    whole = [spelling for spelling, dates in readings.items() if not dates.hasnans]
    ordered = [spelling for spelling in whole if _is_ordered(readings[spelling])]
    if not ordered and "%y" in whole[0]:
        raise InputError(f"{path}: the dates' centuries are unclear. Write years in four digits.")
    spelling, *rivals = ordered or whole
    dates = readings[spelling]
    if any(not dates.equals(readings[rival]) for rival in rivals):
        raise InputError(
            f"{path}, line {lines[0]}: in dates like {cells[0]!r}, day and month could be either "
            f"way round. Give --date-format {' or '.join(formats)}."
        )
    # Local time decides the calendar year.
    local = [re.sub(r"(?<=:\d\d) ?(Z|[-+]\d\d:?\d\d)$", "", cell) for cell in cells]
    years = _parse(local, re.sub(" ?%[zZ]", "", spelling)).year
    return ((dates - dates.min()) / pd.Timedelta(days=1)).to_numpy(), years.to_numpy()


def _parse(cells: list[str], spelling: str) -> pd.DatetimeIndex:
    dates = pd.to_datetime(cells, format=spelling, errors="coerce", utc=True)
    if "%y" not in spelling:
        return dates
    is_future = dates.year > pd.Timestamp.now().year
    return pd.DatetimeIndex(dates.where(~is_future, dates - pd.DateOffset(years=100)))


def _is_ordered(dates: pd.DatetimeIndex) -> bool:
    return dates.is_monotonic_increasing or dates.is_monotonic_decreasing


def _formats(cell: str) -> list[str]:
    """The spellings that a cell could be a date in. Nobody writes year, day, month."""
    with warnings.catch_warnings(action="ignore"):  # about the order of day and month
        guesses = [guess_datetime_format(cell, dayfirst=first) for first in (False, True)]
    short = [f for f in _SHORT_YEARS if pd.notna(pd.to_datetime(cell, format=f, errors="coerce"))]
    return [f for f in [*guesses, *short] if f and not re.match(r"%Y.?%d", f)]
