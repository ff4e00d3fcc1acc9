"""A table's column of dates, in whichever spelling fits all of it."""

import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from vga_fmri.errors import InputError
from vga_fmri.tables import to_number

_SHORT_YEARS = [
    separator.join(order)
    for separator in "/.-"
    for order in (("%d", "%m", "%y"), ("%m", "%d", "%y"), ("%d", "%b", "%y"))
]


def is_date(cell: str) -> bool:
    """Whether the cell is spelled as a date, and cannot be a number."""
    return bool(re.search(r"\d", cell)) and to_number(cell) is None and bool(_formats(cell))


def read_dates(
    path: Path, lines: list[int], cells: list[str], stated: str | None
) -> pd.DatetimeIndex:
    formats = [stated] if stated else list(dict.fromkeys(_formats(cells[0]) + _formats(cells[-1])))
    # Local time decides the calendar year, so offsets from UTC are dropped.
    local = [re.sub(r"(?<=:\d\d) ?(Z|[-+]\d\d:?\d\d)$", "", cell) for cell in cells]
    try:
        readings = [
            pd.to_datetime(local, format=re.sub(" ?%[zZ]", "", spelling), errors="coerce")
            for spelling in formats or ["ISO8601"]
        ]
    except ValueError as error:
        raise InputError(f"--date-format {stated}: {error}. Write it like %d.%m.%Y.") from None
    best = min(readings, key=lambda dates: np.count_nonzero(dates.isna()))
    faults = {"is not a date like the others": best.isna(), "occurs twice": best.duplicated()}
    for fault, flags in faults.items():
        if (rows := np.asarray(flags)).any():
            row = int(np.argmax(rows))
            raise InputError(
                f"{path}, line {lines[row]}: {cells[row]!r} {fault}. "
                "Mend it, or give --date-format."
            )
    whole = [dates for dates in readings if not dates.hasnans]
    ordered = [d for d in whole if d.is_monotonic_increasing or d.is_monotonic_decreasing] or whole
    if any(not dates.equals(ordered[0]) for dates in ordered):
        raise InputError(
            f"{path}, line {lines[0]}: in dates like {cells[0]!r}, day and month could be either "
            f"way round. Give --date-format {' or '.join(formats)}."
        )
    return ordered[0]


def _formats(cell: str) -> list[str]:
    """The spellings that a cell could be a date in. Nobody writes year, day, month."""
    with warnings.catch_warnings(action="ignore"):  # about the order of day and month
        guesses = [guess_datetime_format(cell, dayfirst=first) for first in (False, True)]
    short = [f for f in _SHORT_YEARS if pd.notna(pd.to_datetime(cell, format=f, errors="coerce"))]
    return [f for f in [*guesses, *short] if f and not re.match(r"%Y.?%d", f)]
