"""Tables of numbers with a row per sample, as programs and spreadsheets save them."""

import io
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.errors import InputError
from vga_fmri.tables import MISSING, Line, read_lines, split_lines

if TYPE_CHECKING:
    from pandas import DataFrame

_MOST_TITLE_LINES = 20
_GROUPED = r"[-+]?[1-9]\d{0,2}(?:[%s' \xa0\u202f]\d{3})+"


@dataclass(frozen=True)
class NumericTable:
    """`names` is None if the file has no header. Text is a fault only in a column that is used."""

    path: Path
    names: list[str] | None
    lines: list[int]
    values: Array  # NaN for what is marked as missing, and for text
    texts: dict[int, dict[int, str]]  # by column and row: each cell that is no number
    blank_lines: list[int]

    def __len__(self) -> int:
        return len(self.values)

    def numbers(self, columns: list[int]) -> Array:
        for column in sorted(self.texts.keys() & set(columns)):
            raise self.fault(column, *next(iter(self.texts[column].items())))
        return self.values[:, columns]

    def fault(self, column: int, row: int, cell: str) -> InputError:
        name = self.names[column] if self.names else f"column {column + 1}"
        return InputError(
            f"{self.path}, line {self.lines[row]}: {cell!r} is not a number, in {name}. Mend it."
        )

    def require_no_blank_line(self) -> None:
        if self.blank_lines:
            raise InputError(
                f"{self.path}, line {self.blank_lines[0]}: a blank row may be a missing sample. "
                "Write n/a in each cell, or delete it."
            )


def from_frame(frame: DataFrame, name: Path) -> NumericTable:
    """A table that is in memory. Messages call it `name`, and count its rows from 1."""
    import pandas as pd

    cells = frame.set_axis(range(frame.shape[1]), axis=1).reset_index(drop=True)
    values = cells.apply(pd.to_numeric, errors="coerce").astype(float)
    unread = (cells[column][values[column].isna()].dropna().astype(str) for column in cells)
    words = (texts[~texts.str.lower().isin(MISSING)].to_dict() for texts in unread)
    texts: dict[int, Any] = {column: found for column, found in enumerate(words) if found}
    rows = list(range(1, len(frame) + 1))
    return NumericTable(name, list(map(str, frame.columns)), rows, values.to_numpy(), texts, [])


def read_numeric(path: Path, decimal: str | None = None) -> NumericTable:
    lines, delimiter = read_lines(path, decimal)
    while lines and not lines[-1].text.strip(f" {delimiter}"):
        lines.pop()
    names, header, start = _find_header(path, lines, delimiter)
    body = [
        line for line in lines[start:] if line.text.strip() or delimiter in line.text.strip(" ")
    ]
    blank_lines = sorted({line.number for line in lines[start:]} - {line.number for line in body})
    body = [line for line in body if line.text != header]
    _check_widths(path, body, delimiter, names)
    cells = _parse(body, delimiter, decimal or ".")
    decimal = decimal or _decimal_mark(path, body, cells)
    if decimal == ",":
        cells = _parse(body, delimiter, decimal)
    texts = _convert_texts(cells, decimal)
    names = names and names + [""] * (cells.shape[1] - len(names))
    values = cells.to_numpy(np.float64)
    return NumericTable(path, names, [line.number for line in body], values, texts, blank_lines)


def _parse(body: list[Line], delimiter: str, decimal: str) -> DataFrame:
    import pandas as pd  # slow to import, and raw data need no table

    return pd.read_csv(
        io.StringIO("\n".join(line.text for line in body).replace("−", "-")),
        sep=r"\s+" if delimiter == " " else delimiter,
        decimal=decimal,
        header=None,
        na_values=[spelling for word in MISSING for spelling in (word, word.upper())],
        skipinitialspace=True,
        skip_blank_lines=False,
        low_memory=False,
    )


def _text_columns(cells: DataFrame) -> list[int]:
    return [index for index, dtype in enumerate(cells.dtypes) if dtype.kind not in "iufb"]


def _decimal_mark(path: Path, body: list[Line], cells: DataFrame) -> str:
    """Commas are decimal marks unless a point or comma follows one; 1,234 could be either."""
    if not (columns := _text_columns(cells)):
        return "."
    texts = cells[columns].stack().dropna().astype(str).str.strip()
    with_comma = texts[texts.str.fullmatch(r"[-+\d.' \xa0\u202f]*\d,[-+\d.,eE]+")]
    if with_comma.empty or with_comma.str.contains(",.*[.,]").any():
        return "."
    if with_comma.str.fullmatch(_GROUPED % ",").all():
        raise InputError(
            f"{path}, line {body[with_comma.index[0][0]].number}: the comma in "
            f"{with_comma.iloc[0]} may mark decimals or thousands. Save it with decimal points or, "
            "for vga-series, give --decimal , or --decimal ."
        )
    return ","


def _convert_texts(cells: DataFrame, decimal: str) -> dict[int, dict[int, str]]:
    """Make numbers of the cells that pandas left as text. Returns those that are none."""
    import pandas as pd

    thousands, texts = "." if decimal == "," else ",", {}
    for column in _text_columns(cells):
        given = cells[column].dropna().astype(str).str.strip()
        is_grouped = given.str.fullmatch(_GROUPED % thousands + rf"(?:\{decimal}\d*)?")
        plain = given.mask(is_grouped, given.str.replace(rf"[^-\d{decimal}]", "", regex=True))
        plain = plain.mask(plain.str.contains(thousands, regex=False), "?").str.replace(
            decimal, "."
        )
        cells[column] = parsed = pd.to_numeric(plain, errors="coerce")
        others = given[parsed.isna() & ~given.str.lower().isin(MISSING)]
        if len(others):
            texts[column] = dict(zip(others.index, others, strict=True))
    return texts


def _find_header(
    path: Path, lines: list[Line], delimiter: str
) -> tuple[list[str] | None, str, int]:
    """The columns' names, their line's text, and the index of the first line of data."""
    top = [row.cells for row in split_lines(path, lines[:_MOST_TITLE_LINES], delimiter)]
    last = split_lines(path, lines[-1:], delimiter)[0].cells if lines else []

    def is_data(cells: list[str]) -> bool:
        """Whether it mostly has values where the last row has, and has half as many cells."""
        pairs = zip(cells, last, strict=False)
        values = [_is_value(cell) for cell, usual in pairs if cell and _is_value(usual)]
        is_units = set(cells) <= {"-", ""}
        return 2 * len(cells) > len(last) and 2 * sum(values) > len(values) and not is_units

    start = next((index for index, cells in enumerate(top) if is_data(cells)), None)
    if start is None:
        raise InputError(f"{path}: no rows of numbers are found. Give a column for each series.")
    if _are_labels(top[start], last) and not any(len(cells) == len(last) for cells in top[:start]):
        start += 1
    elif top[0] == ["0"] and all(cells and "." in cells[0] for cells in top[1:]):
        raise InputError(
            f"{path}, line {lines[0].number}: the 0 may be a value, or the header that pandas "
            "writes. Head the column with a name."
        )
    # The fullest row: the first of equals, as units follow names; the last above a lone column.
    above = range(start) if len(last) > 1 else range(start - 1, -1, -1)
    header = max(above, key=lambda index: sum(map(bool, top[index])), default=None)
    if header is None or not top[header]:
        return None, "", start
    # pandas leaves the cells of a missing row empty, and such a row may be the first.
    while delimiter in lines[start - 1].text.strip(" ") and not top[start - 1]:
        start -= 1
    return top[header], lines[header].text, start


def _is_value(cell: str) -> bool:
    """A number or a date in digits, or what stands for a missing one; not 7Networks_LH_Vis_1."""
    is_numeric = re.match(r"[-+−.,(]*\d", cell) and not re.search(r"_|[A-Za-z]{2}", cell)
    return bool(is_numeric) or cell.lower() in (*MISSING, "true", "false")


def _are_labels(cells: list[str], last: list[str]) -> bool:
    """Whether rising whole numbers head the columns, as pandas and atlases number them."""
    is_word = not _is_value(cells[0]) and not re.search(r"\d", cells[0])
    has_corner = is_word or (not cells[0] and bool(last[0]))
    filled = [cell for cell in cells[has_corner:] if cell]
    labels = [int(cell) for cell in filled if cell.isdigit()]
    if not labels or len(labels) < len(filled) or labels != sorted(set(labels)):
        return False
    counts = labels == list(range(labels[0], labels[0] + len(labels))) and labels[0] <= 1
    is_unlike_data = not any(cell.lstrip("-").isdigit() for cell in last) and len(labels) > 1
    return has_corner or (is_unlike_data and (counts or len(labels) > 3))


def _check_widths(path: Path, body: list[Line], delimiter: str, names: list[str] | None) -> None:
    """pandas would fill a short row with missing values, and shift a header that is too short."""

    def width(text: str) -> int:
        unquoted = re.sub('"[^"]*"', "x", text) if '"' in text else text
        return len(unquoted.split()) if delimiter == " " else unquoted.count(delimiter) + 1

    if not body:
        raise InputError(f"{path}: no rows of numbers are found. Give a column for each series.")
    usual, filled = width(body[0].text), width(body[0].text.rstrip(f" {delimiter}"))
    if names and (filled > len(names) or any(names[usual:])):
        raise InputError(
            f"{path}, line {body[0].number}: {usual} cells for {len(names)} names. Name every "
            "column, and use another delimiter than the decimal mark."
        )
    for number, text in body:
        if width(text) != usual:
            raise InputError(
                f"{path}, line {number}: {width(text)} cells, and other rows have {usual}. Mend "
                "the line, with n/a for what is missing."
            )
