"""A run's cardiac and respiratory recordings, from BIDS `_physio` files."""

import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from vga_fmri.errors import InputError
from vga_fmri.inputs.files import BidsFile, Dataset
from vga_fmri.storage import require_content
from vga_fmri.tables import to_number

if TYPE_CHECKING:
    from vga_fmri.physio import Trace

_KINDS = ("cardiac", "respiratory")
_LEAST_RATE = 5.0  # Hz


@dataclass(frozen=True)
class Channel:
    """One column of a file, with what its sidecar says."""

    kind: str
    path: Path
    column: int
    n_columns: int
    rate: float
    start: float

    def read(self) -> Trace:
        import pandas as pd  # these are slow to import, and most studies have no recordings

        from vga_fmri.physio import Trace

        try:
            table = pd.read_csv(
                self.path, sep="\t", header=None, dtype=float, skip_blank_lines=False
            )
        except (ValueError, OSError, EOFError, zlib.error) as error:
            raise _unreadable(
                self.path, f"it is no table of numbers without a header ({error})"
            ) from None
        if table.shape[1] != self.n_columns:
            raise _unreadable(
                self.path,
                f"it has {table.shape[1]} columns, and its sidecar names {self.n_columns}",
            )
        return Trace(self.kind, table[self.column].to_numpy(), self.rate, self.start)


def physio_files(dataset: Dataset, run: BidsFile) -> list[BidsFile]:
    """Each channel may have a file of its own, under a `recording` entity."""
    return [
        file
        for file in dataset.files(run.entities["sub"], "func")
        if (file.suffix, file.extension) in (("physio", ".tsv.gz"), ("physio", ".tsv"))
        and [e for e in file.acquisition if e[0] != "recording"] == list(run.acquisition)
    ]


def usable_channels(
    dataset: Dataset, run: BidsFile, duration: float, notes: list[str]
) -> tuple[Channel, ...]:
    """At most one of each kind. Why any other is left out goes into the notes."""
    usable: dict[str, Channel] = {}
    for file in physio_files(dataset, run):
        from vga_fmri.physio import why_unusable

        for channel in _channels(dataset, file, notes):
            if fault := why_unusable(channel.read(), duration):
                notes.append(f"{file.path.name}: the {channel.kind} trace is left out: {fault}")
            else:
                usable.setdefault(channel.kind, channel)
    return tuple(usable.values())


def _channels(dataset: Dataset, file: BidsFile, notes: list[str]) -> list[Channel]:
    sidecar = dataset.metadata(file)
    columns = sidecar.get("Columns")
    rate, start = (to_number(str(sidecar.get(key))) for key in ("SamplingFrequency", "StartTime"))
    if not isinstance(columns, list) or rate is None or start is None:
        raise _unreadable(
            file.path, "no sidecar gives its Columns, SamplingFrequency and StartTime"
        )
    names = [str(name).strip().lower() for name in columns]
    kinds = [kind for kind in _KINDS if kind in names and rate >= _LEAST_RATE]
    if kinds:
        require_content(file.path)
    else:
        notes.append(
            f"{file.path.name} is left out: it has no column named {' or '.join(_KINDS)} at "
            f"{_LEAST_RATE:g} Hz or more"
        )
    return [Channel(kind, file.path, names.index(kind), len(names), rate, start) for kind in kinds]


def _unreadable(path: Path, cause: str) -> InputError:
    return InputError(f"{path}: {cause}. Mend that, or use --physio none.")
