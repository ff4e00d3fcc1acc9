"""A table's numbers, with whichever decimal mark and digit grouping it uses."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.errors import InputError
from vga_fmri.tables import MISSING, to_number

_SPACERS = "' \xa0\u202f"
_NUMERIC = re.compile(rf"[-+−]?[\d.,][\d.,{_SPACERS}]*(e[-+]?\d+)?", re.IGNORECASE)
_GROUPED = r"[-+−]?[1-9]\d{0,2}(%s\d{3})+"
_MOST_DECIMALS = 9


def is_value(cell: str) -> bool:
    return bool(_NUMERIC.fullmatch(cell)) or cell.lower() in MISSING


def decimal_mark(path: Path, lines: list[int], columns: Iterable[list[str]]) -> str:
    """Commas are decimal marks unless a point follows one; 1,234 alone could be either."""
    with_comma = [
        (line, cell)
        for cells in columns
        for line, cell in zip(lines, cells, strict=True)
        if "," in cell
    ]
    if not with_comma or any(re.search(",.*[.,]", cell) for _, cell in with_comma):
        return "."
    if all(re.fullmatch(_GROUPED % ",", cell) for _, cell in with_comma):
        line, cell = with_comma[0]
        raise InputError(
            f"{path}, line {line}: the comma in {cell} may mark decimals or thousands. "
            "Give --decimal , or --decimal ."
        )
    return ","


def read_numbers(path: Path, lines: list[int], cells: list[str], decimal: str) -> list[float]:
    separator = re.compile(f"[{'.' if decimal == ',' else ','}{_SPACERS}]")
    grouped = re.compile(_GROUPED % separator.pattern + rf"(\{decimal}\d*)?")
    numbers = []
    for line, cell in zip(lines, cells, strict=True):
        if separator.search(cell):
            number = to_number(separator.sub("", cell)) if grouped.fullmatch(cell) else None
        else:
            number = to_number(cell)
        if number is None and cell.lower() not in MISSING:
            raise InputError(
                f"{path}, line {line}: {cell!r} is not a number with {decimal!r} as its decimal "
                "mark. Mend it, write NA, or pick other columns with --columns."
            )
        numbers.append(np.nan if number is None else number)
    return numbers


def as_whole_numbers(values: Array) -> tuple[Array, float]:
    """The values in units of their last decimal, and that unit.

    0.1, 0.2 and 0.3 are collinear, and their nearest doubles are not.
    """
    for decimals in range(_MOST_DECIMALS + 1):
        whole = np.rint(values * 10**decimals)
        if np.array_equal(whole / 10**decimals, values, equal_nan=True):
            return whole, 1 / 10**decimals
    return values, 1.0
