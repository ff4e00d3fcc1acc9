"""Text files as spreadsheets and people save them."""

import csv
import io
import json
import math
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from vga_fmri.errors import InputError
from vga_fmri.storage import require_content

MAX_TEXT_BYTES = 256 * 2**20
MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "."}
_DELIMITERS = "\t;|, "
_LINES_TO_JUDGE, _CHARACTERS_TO_JUDGE = 25, 4000
_COMMENT = re.compile(r"\s*#(?!N/A|[A-Z/0]+[!?])|sep=.$")  # but not a spreadsheet's #N/A or #REF!


class Line(NamedTuple):
    number: int
    text: str


class Row(NamedTuple):
    line: int
    cells: list[str]


def read_text(path: Path) -> str:
    """The file's text, with `\\n` for line ends."""
    from bs4 import UnicodeDammit  # --help has no use for it

    size = require_content(path)
    if size > MAX_TEXT_BYTES:
        raise InputError(
            f"{path}: {size >> 20} MB is past the limit of {MAX_TEXT_BYTES >> 20} MB for a text "
            "file. Check that it is the right file, or split it."
        )
    text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
    if "\0" in text:
        raise InputError(f"{path}: this is not a text file. Save it as TSV or CSV in UTF-8.")
    return io.StringIO(text, newline=None).read()


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}, line {error.lineno}: invalid JSON ({error.msg}). Mend it."
        ) from None
    if not isinstance(content, dict):
        raise InputError(f"{path}: the JSON must be an object in braces. Mend it.")
    return content


def read_rows(path: Path) -> list[Row]:
    """Every row but `#` comments, with its cells stripped. A blank row has no cells."""
    return split_lines(path, *read_lines(path))


def read_lines(path: Path, decimal: str | None = None) -> tuple[list[Line], str]:
    """Every line but `#` comments, and their delimiter. A `decimal` mark is never that."""
    numbered = enumerate(read_text(path).split("\n"), 1)
    lines = [Line(number, text) for number, text in numbered if not _COMMENT.match(text)]
    judged = [line.text for line in lines if line.text.strip()][:_LINES_TO_JUDGE]
    sample = "\n".join(text[: _CHARACTERS_TO_JUDGE // len(judged)] for text in judged)
    return lines, _delimiter(sample, decimal)


@lru_cache  # a table is read for several purposes
def _delimiter(sample: str, decimal: str | None) -> str:
    from clevercsv import Sniffer

    dialect = Sniffer().sniff(sample, [mark for mark in _DELIMITERS if mark != decimal])
    return (dialect and dialect.delimiter) or "\t"


def split_lines(path: Path, numbered: list[Line], delimiter: str) -> list[Row]:
    texts = (line.strip() if delimiter == " " else line for _, line in numbered)
    reader = csv.reader(texts, delimiter=delimiter, skipinitialspace=True)
    rows, consumed = [], 0
    try:
        for cells in reader:
            if reader.line_num == len(numbered) > consumed + 1 and numbered[-1][1].count('"') != 1:
                raise csv.Error("a quotation mark is never closed")
            cells = [cell.strip() for cell in cells]
            rows.append(Row(numbered[consumed][0], cells if any(cells) else []))
            consumed = reader.line_num
    except csv.Error as error:
        raise InputError(
            f"{path}, line {numbered[consumed][0]}: {error}. Mend that line."
        ) from None
    return rows


def tsv_text(columns: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    """A table as BIDS writes it."""
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerows(map(_cell, row) for row in (columns, *rows))
    return text.getvalue()


def _cell(value: object) -> str:
    if value is None or value != value:
        return "n/a"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str) and value.startswith(tuple("=+-@")):
        return f"'{value}"  # a spreadsheet would run it as a formula
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def to_number(text: str) -> float | None:
    """A finite number, written with a decimal point or comma; None for anything else."""
    try:
        number = float(text.replace(",", ".").replace("−", "-").replace("_", "?"))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def column_key(name: str) -> str:
    """A column's name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name.lower())
