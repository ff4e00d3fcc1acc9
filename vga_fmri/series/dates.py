"""A table's column of dates, in whichever spelling fits all of it."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from vga_fmri.errors import InputError

_SHORT_YEARS = [
    s.join(order)
    for s in "/.-"
    for order in (("%d", "%m", "%y"), ("%m", "%d", "%y"), ("%d", "%b", "%y"))
]


def formats_of(text: str) -> list[str]:
    """The spellings that a cell could be a date in."""
    with warnings.catch_warnings(action="ignore"):  # about the order of day and month
        guesses = [guess_datetime_format(text, dayfirst=first) for first in (False, True)]
    short = [f for f in _SHORT_YEARS if pd.notna(pd.to_datetime(text, format=f, errors="coerce"))]
    # Nobody writes year, day, month.
    return [
        f
        for f in dict.fromkeys([*guesses, *short])
        if f and not (f.startswith("%Y") and "%d" in f[:5] and "%m" in f[5:])
    ]


def read_dates(
    path: Path, lines: list[int], cells: list[str], stated: str | None
) -> pd.DatetimeIndex:
    formats = [stated] if stated else formats_of(cells[0]) + formats_of(cells[-1])
    try:
        readings = [
            pd.to_datetime(cells, format=f, errors="coerce", utc=True)
            for f in formats or ["ISO8601"]
        ]
    except ValueError as error:
        raise InputError(f"--date-format {stated}: {error}. Write it like %d.%m.%Y.") from None
    best = min(readings, key=lambda dates: dates.isna().sum())
    for fault, rows in (
        ("is not a date like the others", best.isna()),
        ("occurs twice", best.duplicated()),
    ):
        if rows.any():
            row = int(np.argmax(rows))
            raise InputError(
                f"{path}, line {lines[row]}: {cells[row]!r} {fault}. Mend it, or give --date-format."
            )
    whole = [dates for dates in readings if not dates.hasnans]
    ordered = [d for d in whole if d.is_monotonic_increasing or d.is_monotonic_decreasing] or whole
    if any(not dates.equals(ordered[0]) for dates in ordered):
        raise InputError(
            f"{path}, line {lines[0]}: in dates like {cells[0]!r}, day and month could be either way "
            f"round. Give --date-format {' or '.join(dict.fromkeys(formats))}."
        )
    return ordered[0]
