"""Tables of confounds: one row per volume, in fMRIPrep's names."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.errors import InputError
from vga_fmri.inputs.numeric import NumericTable, read_numeric
from vga_fmri.inputs.region_tables import without_hash
from vga_fmri.inputs.runs import Run

MOTION = ("trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z")
TISSUES = ("white_matter", "csf")
GLOBAL_SIGNAL = "global_signal"
DISPLACEMENT = "framewise_displacement"
_DIFFERENCE = re.compile("derivative|dvars|displacement|rmsd|^fd$")  # these have no first value


class Confounds:
    """The columns of some tables, which begin `n_skipped` volumes into the run."""

    def __init__(self, paths: Iterable[Path], source: Path, n_skipped: int = 0) -> None:
        self.tables = [read_numeric(path) for path in paths]
        self._source = self.tables[0].path if self.tables else source
        self._n_skipped = n_skipped
        self._columns: dict[str, tuple[NumericTable, int]] = {}
        for table in reversed(self.tables):
            if not table.names:
                raise InputError(
                    f"{table.path}: no row of column names above numbers. Add one, with names "
                    f"like {DISPLACEMENT}, outlier or {' '.join(MOTION)}."
                )
            self._columns |= {
                _plain(name): (table, i) for i, name in enumerate(table.names) if name
            }

    @classmethod
    def of(cls, run: Run) -> "Confounds":
        n_dummies = run.scrubbing.n_dummies
        confounds = cls(run.confounds, run.data.path, n_dummies)
        for table in confounds.tables:
            if len(table) != run.n_volumes - n_dummies:
                raise InputError(
                    f"{table.path}: {len(table)} rows, and {run.data.path.name} has "
                    f"{run.n_volumes - n_dummies} volumes. Give one row per volume."
                )
        return confounds

    def names(self, *patterns: str) -> list[str]:
        plain = [_plain(pattern) for pattern in patterns]
        return [name for pattern in plain for name in self._columns if fnmatchcase(name, pattern)]

    def select(self, patterns: Iterable[str]) -> list[Array]:
        """The columns that match. Every pattern must match one."""
        columns = []
        for pattern in patterns:
            if not self.names(pattern):
                raise InputError(
                    f"{self._source}: no confound is named {pattern!r}. Check --confounds, or add "
                    "the column to the run's table of confounds."
                )
            columns += [self._column(name) for name in self.names(pattern)]
        return columns

    def flagged(self, *patterns: str) -> Array:
        """The volumes at which any column that matches is not 0."""
        return np.flatnonzero(np.any(self.select(self.names(*patterns)), axis=0))

    def _column(self, name: str) -> Array:
        table, index = self._columns[name]
        values = table.numbers([index])[:, 0]
        if _DIFFERENCE.search(name) and np.isnan(values[0]):
            values[0] = 0
        if len(missing := np.flatnonzero(~np.isfinite(values))):
            raise table.fault(index, table.lines[missing[0]], "n/a")
        return np.pad(values, (self._n_skipped, 0))


def _plain(name: str) -> str:
    return without_hash(name).lower().replace(" ", "_")
