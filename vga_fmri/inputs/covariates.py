"""What participants.tsv and the sessions files say of each participant and session."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from vga_fmri.errors import InputError
from vga_fmri.inputs.files import without_zeros
from vga_fmri.tables import MISSING, column_key, read_json, read_rows, to_number

Key = tuple[str, str | None]  # a participant's name, and a session's label
_NO_LEVEL = MISSING - {"none"}  # as a medication, that is an answer


class _Entry(NamedTuple):
    text: str
    where: str


@dataclass(frozen=True)
class _Table:
    path: Path
    columns: list[str]
    rows: dict[Key, tuple[int, list[str]]]
    is_by_session: bool

    def column(self, name: str) -> int | None:
        alike = [i for i, other in enumerate(self.columns) if column_key(other) == column_key(name)]
        exact = [index for index in alike if self.columns[index] == name]
        if len(exact or alike) > 1:
            raise InputError(
                f"{self.path}: several columns are named {name!r}. Rename all but one."
            )
        return next(iter(exact or alike), None)

    def entry(self, key: Key, column: int) -> _Entry | None:
        """A spreadsheet turns 01 into 1, so a label is found without its zeros too."""
        key = key if self.is_by_session else (key[0], None)
        alike = [other for other in self.rows if _without_zeros(other) == _without_zeros(key)]
        if key not in self.rows and len(alike) != 1:
            return None
        line, cells = self.rows[key if key in self.rows else alike[0]]
        return _Entry(" ".join(cells[column].split()), f"{self.path}, line {line}")


class Covariates:
    """The tables in `root`, for these participants."""

    def __init__(self, root: Path, participants: Sequence[str]) -> None:
        self._root = root
        owners = {root / name / f"{name}_sessions.tsv": name for name in participants}
        paths = [*owners, root / "sessions.tsv", root / "participants.tsv"]
        self._tables = [
            _read(path, owners.get(path)) for path in paths if path.exists() or path.is_symlink()
        ]

    def is_by_session(self, name: str) -> bool:
        return self._holding(name)[0].is_by_session

    def values(self, name: str, keys: Sequence[Key]) -> list[float | None] | list[str | None]:
        """Numbers if the column holds numbers, and otherwise its levels. None where it is n/a."""
        tables, entries = self._holding(name), []
        for key in keys:
            found = (t.entry(key, index) for t in tables if (index := t.column(name)) is not None)
            entries.append(next(filter(None, found), None))
        absent = [key for key, entry in zip(keys, entries, strict=True) if not entry]
        if absent and tables[0].is_by_session:
            participant, session = absent[0]
            raise InputError(
                f"{self._root / participant / participant}_sessions.tsv: no {name} is given for "
                f"ses-{session}. Add it, as n/a if it is unknown."
            )
        if absent:
            raise InputError(
                f"{tables[0].path}: no row for {', '.join(dict(absent))}. Add one, or leave them "
                "out with --exclude."
            )
        return _typed(name, list(filter(None, entries)), _is_coded(tables[0], name))

    def _holding(self, name: str) -> list[_Table]:
        tables = [table for table in self._tables if table.column(name) is not None]
        if tables:
            return [table for table in tables if table.is_by_session == tables[0].is_by_session]
        path = self._root / "participants.tsv"
        if not self._tables:
            raise InputError(f"{path}: --model needs {name!r}, and this file is missing. Add it.")
        known = [*dict.fromkeys(c for table in self._tables for c in table.columns if c)]
        known = get_close_matches(name, known, 1) or [*known, "stage", "session", "mean_fd"]
        raise InputError(
            f"{path}: --model needs {name!r}, and neither this nor a sessions file has such a "
            f"column. Add it, or use {' or '.join(known)}."
        )


def require_no_column(root: Path, names: Sequence[str]) -> None:
    """Raise if participants.tsv has a column with one of these names, which the runs give too."""
    path, columns = root / "participants.tsv", []
    with suppress(InputError, OSError):  # a table that the model does not need cannot block it
        columns = _read(path, None).columns if names else []
    for column in (column for column in columns if column_key(column) in map(column_key, names)):
        raise InputError(
            f"{path}: it has a column {column}, and in --model that name means each run's own "
            f"{column}. Rename the column."
        )


def _read(path: Path, owner: str | None) -> _Table:
    is_by_session = path.name != "participants.tsv"
    wanted = ["participant_id"] * (not owner) + ["session_id"] * is_by_session
    rows = [row for row in read_rows(path) if row.cells]
    needed = set(map(column_key, wanted))
    header = next((row for row in rows if needed <= set(map(column_key, row.cells))), None)
    if not header:
        raise InputError(f"{path}: no column is named {' and '.join(wanted)}. Add it.")
    keys = list(map(column_key, header.cells))
    keyed: dict[Key, tuple[int, list[str]]] = {}
    for line, cells in rows:
        if line <= header.line or cells == header.cells:
            continue
        if len(cells) < len(keys) or any(cells[len(keys) :]):
            raise InputError(
                f"{path}, line {line}: {len(cells)} cells for {len(keys)} columns. Give one for "
                "each, as n/a if it is unknown."
            )
        named = dict(zip(keys, cells, strict=False))
        if not all(named[column] for column in needed):
            raise InputError(
                f"{path}, line {line}: its {' or '.join(wanted)} is empty. Fill it in."
            )
        key = (
            owner or f"sub-{named['participantid'].removeprefix('sub-')}",
            named["sessionid"].removeprefix("ses-") if is_by_session else None,
        )
        first, earlier = keyed.setdefault(key, (line, cells))
        if earlier != cells:
            raise InputError(f"{path}, line {line}: line {first} is for {key[0]} too. Keep one.")
    return _Table(path, header.cells, keyed, is_by_session)


def _without_zeros(key: Key) -> list[str]:
    return [without_zeros(label) for label in key if label]


def _is_coded(table: _Table, name: str) -> bool:
    """Whether the sidecar gives the column `Levels`, so that its numbers name groups."""
    sidecar = table.path.with_suffix(".json")
    with suppress(LookupError, TypeError):
        return sidecar.exists() and bool(read_json(sidecar)[name]["Levels"])
    return False


def _typed(
    name: str, entries: list[_Entry], is_coded: bool
) -> list[float | None] | list[str | None]:
    given = [entry for entry in entries if entry.text.lower() not in MISSING]
    words = [entry for entry in given if to_number(entry.text) is None]
    if not words and not is_coded:
        return [to_number(entry.text) for entry in entries]
    if len(words) < len(given) and not is_coded:
        raise InputError(
            f"{words[0].where}: {name} is {words[0].text!r} here, and a number elsewhere. Give "
            "numbers or n/a throughout, or names throughout."
        )
    spellings: dict[str, str] = {}
    for entry in given:
        other = spellings.setdefault(entry.text.lower(), entry.text)
        if other != entry.text:
            raise InputError(
                f"{entry.where}: {name} is {entry.text!r} here, and {other!r} elsewhere. Spell "
                "each level one way."
            )
    return [None if entry.text.lower() in _NO_LEVEL else entry.text for entry in entries]
