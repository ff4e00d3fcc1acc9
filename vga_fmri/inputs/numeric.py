"""Tables of numbers with a row per volume."""

import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.errors import InputError
from vga_fmri.tables import MISSING, read_lines, split_lines, to_number

_MOST_TITLE_LINES = 20
_MISSING = MISSING - {"-", "."}  # a row of those gives units, and is no volume


@dataclass(frozen=True)
class NumericTable:
    """`names` is None if the file has no header. Text is a fault only in a column that is used."""

    path: Path
    names: list[str] | None
    lines: list[int]
    values: Array  # NaN for what is marked as missing, and for text
    texts: dict[int, list[tuple[int, str]]]  # by column: each line and cell that is no number

    def __len__(self) -> int:
        return len(self.values)

    def numbers(self, columns: list[int]) -> Array:
        for column in sorted(self.texts.keys() & set(columns)):
            raise self.fault(column, *self.texts[column][0])
        return self.values[:, columns]

    def fault(self, column: int, line: int, cell: str) -> InputError:
        name = self.names[column] if self.names else f"column {column + 1}"
        return InputError(f"{self.path}, line {line}: {name} is {cell!r}, not a number. Mend it.")


def read_numeric(path: Path) -> NumericTable:
    import pandas as pd  # slow to import, and raw data need no table

    lines, delimiter = read_lines(path)
    while lines and not lines[-1][1].strip(f" {delimiter}"):
        lines.pop()
    names, start = _find_header(path, lines, delimiter)
    body = lines[start:]
    _check_widths(path, body, delimiter, names)
    text = "\n".join(line for _, line in body).replace("−", "-")
    cells = pd.read_csv(
        io.StringIO(text if delimiter == "," else text.replace(",", ".")),
        sep=r"\s+" if delimiter == " " else delimiter,
        header=None,
        na_values=[spelling for word in _MISSING for spelling in (word, word.upper())],
        skipinitialspace=True,
        skip_blank_lines=False,
        low_memory=False,
    )
    if names:
        names += [""] * (cells.shape[1] - len(names))
    numbers, texts = [number for number, _ in body], {}
    for column in np.flatnonzero(cells.dtypes.map(lambda dtype: dtype.kind not in "iufb")).tolist():
        parsed = pd.to_numeric(cells[column], errors="coerce")
        if len(rows := np.flatnonzero(parsed.isna() & cells[column].notna())):
            texts[column] = [(numbers[row], str(cells[column][row])) for row in rows]
        cells[column] = parsed
    return NumericTable(path, names, numbers, cells.to_numpy(np.float64), texts)


def _is_text(cell: str) -> bool:
    return to_number(cell) is None and cell.lower() not in (*_MISSING, "true", "false")


def _find_header(
    path: Path, lines: list[tuple[int, str]], delimiter: str
) -> tuple[list[str] | None, int]:
    """The columns' names, and the index of the first line of data, which is like the last."""
    top = [row.cells for row in split_lines(path, lines[:_MOST_TITLE_LINES], delimiter)]
    last = split_lines(path, lines[-1:], delimiter)[0].cells if lines else []

    def is_data(cells: list[str]) -> bool:
        numeric = [own for own, usual in zip(cells, last, strict=False) if not _is_text(usual)]
        filled = list(filter(None, numeric))
        return 2 * sum(map(_is_text, filled)) < len(filled)

    start = next((index for index, cells in enumerate(top) if is_data(cells)), None)
    if start is None:
        raise InputError(f"{path}: no rows of numbers are found. Give a row for each volume.")
    names = next(filter(None, reversed(top[:start])), [])
    if not names and _are_labels(top[start]) and not all(cell.isdigit() for cell in last):
        names, start = top[start], start + 1
    # pandas leaves the cells of a missing row empty, and such a row may be the first.
    while names and delimiter in lines[start - 1][1] and not top[start - 1]:
        start -= 1
    return names or None, start


def _are_labels(cells: list[str]) -> bool:
    """Whether a row is rising whole numbers, as when an atlas's labels head the columns."""
    filled = [cell for cell in cells[_is_text(cells[0]) :] if cell]
    labels = [int(cell) for cell in filled if cell.isdigit()]
    return len(labels) == len(filled) > 1 and labels == sorted(set(labels))


def _check_widths(
    path: Path, body: list[tuple[int, str]], delimiter: str, names: list[str] | None
) -> None:
    """pandas would fill a short row with missing values, and shift a header that is too short."""

    def width(line: str) -> int:
        return len(line.split()) if delimiter == " " else line.count(delimiter) + 1

    if not body:
        raise InputError(f"{path}: no rows of numbers are found. Give a row for each volume.")
    usual = width(body[0][1])
    filled = width(body[0][1].rstrip(f" {delimiter}"))
    if names and not (filled <= len(names) and not any(names[usual:])):
        raise InputError(
            f"{path}, line {body[0][0]}: {usual} cells for {len(names)} names. Name every column."
        )
    for number, line in body:
        if width(line) != usual or not line:
            raise InputError(
                f"{path}, line {number}: {width(line) if line else 'no'} cells, and other rows "
                f"have {usual}. Mend the line, with n/a for what is missing."
            )
