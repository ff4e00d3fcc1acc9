"""Runs outside BIDS, which a table lists one a row."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from vga_fmri.errors import InputError
from vga_fmri.inputs.confounds import DISPLACEMENT, KEEP, MOTION, OUTLIERS, Confounds
from vga_fmri.inputs.files import BidsFile, Dataset
from vga_fmri.inputs.runs import Preprocessed, Recording, Scrubbing, Source
from vga_fmri.inputs.scrubbing import fit_rows
from vga_fmri.stages.sampling import is_repetition_time
from vga_fmri.stages.sheet import run_entities
from vga_fmri.tables import MISSING, Row, column_key, read_rows, to_number

_REQUIRED = ("subject", "bold", "repetition_time", "stages")
_OPTIONAL = ("session", "mask", "confounds", "space", "atlas", "stage_offset")
UNNAMED_SPACE = "common"


@dataclass(frozen=True, kw_only=True)
class ListedSource(Source):
    cell: str  # the run as the table names it
    repetition_time: float
    confounds: Path | None
    fd_threshold: float
    offset: float | None

    @property
    def name(self) -> str:
        return self.cell

    @property
    def identity(self) -> object:
        return self.cell

    def stage_offset(self) -> float | None:
        return self.offset

    def acquisition_time(self) -> None:
        return None

    def metadata(self) -> dict[str, Any]:
        return {"RepetitionTime": self.repetition_time}

    def confound_tables(self) -> tuple[Path, ...]:
        return (self.confounds,) if self.confounds else ()

    def scrubbing(self, data: Recording, notes: list[str]) -> Scrubbing:
        if not self.confounds:
            return Scrubbing()
        table = Confounds([self.confounds], data.path)
        n_rows, gaps = len(table.tables[0]), table.gaps()
        if not table.names(KEEP, *OUTLIERS, DISPLACEMENT, *MOTION):
            raise InputError(
                f"{self.confounds}: no column tells of movement. Name one {DISPLACEMENT}, outlier "
                f"(1 for a gap) or {KEEP} (0 for a gap), or six {', '.join(MOTION)}."
            )
        if data.n_volumes < n_rows and not len(gaps) and table.names(DISPLACEMENT):
            gaps = np.flatnonzero(table.select([DISPLACEMENT])[0] > self.fd_threshold)
        return fit_rows(data, self.confounds, n_rows, gaps)


def read_runs(path: Path, fd_threshold: float) -> list[ListedSource]:
    """Every run of the table. Its paths start at its own folder."""
    rows = [row for row in read_rows(path) if row.cells]
    header = max(rows[:20], key=lambda row: len(_columns(row)), default=Row(1, []))
    columns, folder = _columns(header), Dataset(path.parent)
    if lacking := [name for name in _REQUIRED if name not in columns]:
        raise InputError(
            f"{path}: no column is named {' or '.join(lacking)}. Give the columns "
            f"{', '.join(_REQUIRED)}, and optionally {', '.join(_OPTIONAL)}."
        )
    sources: dict[Path, tuple[int, ListedSource]] = {}
    for line, cells in rows:
        if line <= header.line or cells == header.cells:
            continue
        where = f"{path}, line {line}"
        if any(cells[len(header.cells) :]):
            raise InputError(f"{where}: there are more cells than columns. Mend the line.")
        given = {name: "".join(cells[index : index + 1]) for name, index in columns.items()}
        given = {name: cell for name, cell in given.items() if cell.lower() not in MISSING}
        source = _source(given, folder, fd_threshold, where)
        first, _ = sources.setdefault(source.bold.path.resolve(), (line, source))
        if first != line:
            raise InputError(f"{where}: line {first} lists {source.name} too. List it once.")
    if not sources:
        raise InputError(f"{path}: no run is listed. Add a row for each.")
    return [source for _, source in sources.values()]


def _columns(header: Row) -> dict[str, int]:
    keys = [column_key(cell) for cell in header.cells]
    names = (name for name in (*_REQUIRED, *_OPTIONAL) if column_key(name) in keys)
    return {name: keys.index(column_key(name)) for name in names}


def _source(
    cells: dict[str, str], folder: Dataset, fd_threshold: float, where: str
) -> ListedSource:
    for name in _REQUIRED[:3]:
        if name not in cells:
            raise InputError(f"{where}: the {name} is missing. Fill it in.")

    def label(column: str, prefix: str) -> str | None:
        text = cells.get(column, "").removeprefix(f"{prefix}-")
        if column in cells and not re.fullmatch("[A-Za-z0-9+]+", text):
            raise InputError(
                f"{where}: the {column} {cells[column]!r} cannot go into a BIDS file name. Use "
                "letters and digits only."
            )
        return text or None

    def file(column: str) -> Path | None:
        if column not in cells:
            return None
        path = folder.root / Path(cells[column].replace("\\", "/")).expanduser()
        if not (path.is_file() or path.is_symlink()):
            raise InputError(
                f"{where}: there is no file {path}. Give the {column} as a path from the table's "
                "folder, or a whole one."
            )
        return path

    seconds = to_number(cells["repetition_time"])
    if seconds is None or not is_repetition_time(seconds):
        raise InputError(
            f"{where}: {cells['repetition_time']!r} is no repetition time. Give it in seconds."
        )
    offset = to_number(cells.get("stage_offset", ""))
    if offset is None and "stage_offset" in cells:
        raise InputError(f"{where}: {cells['stage_offset']!r} is no offset. Give it in seconds.")
    bold, labels = file("bold"), file("stages")
    assert bold
    named = {"sub": label("subject", "sub"), "ses": label("session", "ses")}
    entities = dict(run_entities(bold.name)) | {key: text for key, text in named.items() if text}
    run = BidsFile(bold, entities, "bold", "".join(bold.suffixes))
    space = (label("space", "space") or UNNAMED_SPACE) if run.is_image else label("atlas", "atlas")
    return ListedSource(
        bold=run,
        dataset=folder,
        raw=run,
        raw_dataset=folder,
        preprocessed=Preprocessed(space or "table", file("mask") if run.is_image else None),
        label_files=(labels,) if labels else (),
        cell=cells["bold"],
        repetition_time=seconds,
        confounds=file("confounds"),
        fd_threshold=fd_threshold,
        offset=offset,
    )
