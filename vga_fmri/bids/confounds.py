"""Tables of confounds: one row per volume, in fMRIPrep's names."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.bids.runs import Run
from vga_fmri.errors import InputError
from vga_fmri.tables import Row, read_rows, to_number

MOTION = ("trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z")
TISSUES = ("white_matter", "csf")
GLOBAL_SIGNAL = "global_signal"
_DIFFERENCE = re.compile("derivative|dvars|displacement|rmsd|^fd$")  # these have no first value


class Confounds:
    """The columns of all of a run's tables."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._columns: dict[str, tuple[Path, int, list[Row]]] = {}
        for path in reversed(run.confounds):
            header, body = _read_table(path, run)
            self._columns |= {_plain(name): (path, i, body) for i, name in enumerate(header)}

    def names(self, pattern: str) -> list[str]:
        return [name for name in self._columns if fnmatchcase(name, _plain(pattern))]

    def select(self, patterns: Iterable[str]) -> Array:
        """The columns that match, as (volumes, columns). Every pattern must match one."""
        columns = []
        for pattern in patterns:
            if not self.names(pattern):
                raise InputError(
                    f"{self._run.confounds[0] if self._run.confounds else self._run.image.path}: "
                    f"no confound is named {pattern!r}. Check --confounds, or add the column to "
                    "the run's desc-confounds_timeseries.tsv."
                )
            columns += [self._column(name) for name in self.names(pattern)]
        return np.array(columns).reshape(-1, self._run.image.n_volumes).T

    def _column(self, name: str) -> list[float]:
        path, index, body = self._columns[name]
        values = []
        for row in body:
            value = to_number(row.cells[index])
            if value is None and not (row is body[0] and _DIFFERENCE.search(name)):
                raise InputError(
                    f"{path}, line {row.line}: {name} is {row.cells[index]!r}, not a number. "
                    "Mend the table."
                )
            values.append(value or 0.0)
        return values


def _plain(name: str) -> str:
    return name.lower().replace(" ", "_")


def _read_table(path: Path, run: Run) -> tuple[list[str], list[Row]]:
    rows = [row for row in read_rows(path) if row.cells]
    start = next(
        (i for i, row in enumerate(rows) if any(to_number(c) is not None for c in row.cells)), 0
    )
    if start == 0:
        raise InputError(f"{path}: no row of column names above numbers. Add one.")
    header, body = rows[start - 1].cells, rows[start:]
    if len(body) != run.image.n_volumes:
        raise InputError(
            f"{path}: {len(body)} rows, and {run.image.path.name} has {run.image.n_volumes} "
            "volumes. Give one row per volume."
        )
    named = max(i for i, name in enumerate(header) if name) + 1
    for row in body:
        if len(row.cells) < named or any(row.cells[named:]):
            raise InputError(
                f"{path}, line {row.line}: {len(row.cells)} cells for {named} columns. Mend it."
            )
    return header[:named], body
