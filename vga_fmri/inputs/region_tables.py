"""Region series: a table with a row per volume and a column per region."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.errors import InputError
from vga_fmri.filling import filled_volumes
from vga_fmri.numeric import read_numeric
from vga_fmri.settings import MAX_VOLUMES

MAX_REGIONS = 20_000


@dataclass(frozen=True)
class RegionTable:
    """It reads like an `Image`. Those of its `regions` that the file lacks are NaN."""

    path: Path
    regions: tuple[str, ...]
    n_volumes: int
    filled: tuple[int, ...]
    holds_voxels = False
    dtype = "f8"
    slope = 1.0
    intercept = 0.0

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.regions),)

    def stored_blocks(self) -> Iterator[tuple[slice, Array]]:
        names, values = _read(self.path)
        columns = dict(zip(names, values.T, strict=True))
        lacking = np.full(len(values), np.nan)
        yield slice(0, len(values)), np.array([columns.get(r, lacking) for r in self.regions]).T

    def filled_volumes(self) -> list[int]:
        return list(self.filled)


def open_region_table(path: Path) -> RegionTable:
    names, values = _read(path)
    if len(names) > MAX_REGIONS or len(values) > MAX_VOLUMES:
        raise InputError(
            f"{path}: {len(values):,} volumes × {len(names):,} regions is past the limits of "
            f"{MAX_VOLUMES:,} and {MAX_REGIONS:,}. Give voxels as an image."
        )
    return RegionTable(path, tuple(names), len(values), tuple(filled_volumes(values)))


def transposed_error(path: Path, finding: str) -> InputError:
    return InputError(
        f"{path}: {finding}, so its regions seem to be rows. Transpose it, to a row per volume "
        "and a column per region."
    )


def without_hash(name: str) -> str:
    """XCP-D may add a digest of its settings to every column's name."""
    return re.sub(r"_hash-[\w+]+$", "", name)


def _read(path: Path) -> tuple[list[str], Array]:
    table = read_numeric(path)
    table.require_no_blank_line()
    if len(table.texts.get(0, ())) == len(table):
        raise transposed_error(path, f"its first column holds names like {table.texts[0][0]!r}")
    values = table.numbers(list(range(table.values.shape[1])))
    given = [without_hash(name) for name in table.names or [""] * values.shape[1]]
    steps = np.diff(values, axis=0)
    counts_rows = ((steps > 0) & (abs(steps - steps[:1]) < 0.02 * steps)).all(axis=0)
    empty = np.isnan(values).all(axis=0)
    kept = np.flatnonzero(~counts_rows & ((np.array(given) != "") | ~empty))
    names = [given[index] or f"column{index + 1}" for index in kept]
    if not names:
        raise InputError(f"{path}: no column holds a region's series. Give a column per region.")
    name, uses = Counter(names).most_common(1)[0]
    if uses > 1:
        raise InputError(f"{path}: {uses} columns are named {name!r}. Give each its own name.")
    return names, values[:, kept]
