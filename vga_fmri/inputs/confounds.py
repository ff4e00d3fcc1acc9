"""Tables of confounds: one row per volume, in fMRIPrep's names."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.denoise import framewise_displacement, without_breathing
from vga_fmri.errors import InputError
from vga_fmri.inputs.region_tables import without_hash
from vga_fmri.inputs.runs import Run
from vga_fmri.numeric import NumericTable, read_numeric
from vga_fmri.settings import Denoising

MOTION = ("trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z")
TISSUES = ("white_matter", "csf")
GLOBAL_SIGNAL = "global_signal"
COMPUTED_SIGNALS = (*TISSUES, GLOBAL_SIGNAL)
DISPLACEMENT = "framewise_displacement"
NON_STEADY = "non_steady_state*"
OUTLIERS, KEEP = ("outlier*", "motion_outlier*"), "keep"
_DIFFERENCE = re.compile("derivative|dvars|displacement|rmsd|^fd$")  # these have no first value


class Confounds:
    """The columns of some tables, which begin `n_skipped` volumes into the run."""

    def __init__(
        self,
        tables: Iterable[Path | NumericTable],
        source: Path,
        n_skipped: int = 0,
        n_rows: int | None = None,
    ) -> None:
        self.tables = [
            read_numeric(table) if isinstance(table, Path) else table for table in tables
        ]
        self._source = self.tables[0].path if self.tables else source
        self._n_skipped = n_skipped
        self._columns: dict[str, tuple[NumericTable, int]] = {}
        for table in reversed(self.tables):
            if n_rows is None:
                table.require_no_blank_line()
            elif len(table) != n_rows:
                raise InputError(
                    f"{table.path}: {len(table)} rows, and {source.name} has {n_rows} volumes. "
                    "Give one row per volume."
                )
            if not table.names:
                raise InputError(
                    f"{table.path}: no row of column names above numbers. Add one, with names "
                    f"like {DISPLACEMENT}, outlier or {' '.join(MOTION)}."
                )
            self._columns |= {
                _plain(name): (table, i) for i, name in enumerate(table.names) if name
            }

    @classmethod
    def of(cls, run: Run) -> Confounds:
        n_dummies = run.scrubbing.n_dummies
        return cls(run.confounds, run.data.path, n_dummies, run.n_volumes - n_dummies)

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

    def is_empty(self, name: str) -> bool:
        """fMRIPrep writes n/a throughout for a tissue whose mask has no voxel."""
        if name not in self._columns:
            return False
        table, index = self._columns[name]
        return bool(np.isnan(table.numbers([index])).all())

    def displacement(self, repetition_time: float) -> Array | None:
        """As stated, or else from the motion, and without breathing."""
        if filtered := self.names(f"{DISPLACEMENT}_filtered"):  # XCP-D has taken that out
            return self.select(filtered)[0]
        stated = self.select(self.names(DISPLACEMENT))
        if len(self.names(*MOTION)) < (len(MOTION) if stated else 1):
            return stated[0] if stated else None
        motion = self.motion()
        whole = stated[0] if stated else framewise_displacement(motion)
        return without_breathing(whole, motion, repetition_time)

    def motion(self) -> Array:
        return np.column_stack(self.select(MOTION))

    def flagged(self, *patterns: str) -> Array:
        """The volumes at which any column that matches is not 0."""
        return np.flatnonzero(np.any(self.select(self.names(*patterns)), axis=0))

    def gaps(self) -> Array:
        """The volumes that its columns flag as outliers, or as not to be kept."""
        dropped = np.flatnonzero(self.select([KEEP])[0] == 0) if self.names(KEEP) else ()
        return np.union1d(self.flagged(*OUTLIERS), dropped).astype(int)

    def _column(self, name: str) -> Array:
        table, index = self._columns[name]
        values = table.numbers([index])[:, 0]
        if _DIFFERENCE.search(name) and np.isnan(values[0]):
            values[0] = 0
        if len(missing := np.flatnonzero(~np.isfinite(values))):
            raise table.fault(index, missing[0], "n/a")
        return np.pad(values, (self._n_skipped, 0))


def _plain(name: str) -> str:
    return without_hash(name).lower().replace(" ", "_")


def regressor_names(
    table: Confounds, options: Denoising, is_raw: bool
) -> tuple[list[str], list[str]]:
    """The signals to take from the table, and those to compute from the run."""
    names = list(dict.fromkeys((*TISSUES, *options.confounds)))
    computable = COMPUTED_SIGNALS if is_raw else [GLOBAL_SIGNAL] * (not table.names(GLOBAL_SIGNAL))
    computed = [name for name in names if name in computable]
    empty = [name for name in TISSUES if table.is_empty(name)]
    if len(empty) == len(TISSUES):
        empty = []  # and so selecting them fails: shared dips would stay in
    return [name for name in names if name not in (*computed, *empty)], computed
