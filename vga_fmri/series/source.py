"""Series on a common time axis, and the windows and breaks of that axis."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vga_fmri.arrays import Array, chunks
from vga_fmri.errors import InputError

_LONGEST_HOLIDAY = 7.0  # days from one working day to the next


@dataclass(frozen=True)
class Source:
    """`read` gives stored values (series, time), NaN where missing, before `scales` and `offset`.

    Stored values are whole numbers where the file has such, so that collinear samples stay so.
    """

    path: Path
    read: Callable[[slice], Array]
    n_samples: int
    times: Array | None = None  # ascending, from any origin; in days if there are `years`
    years: Array | None = None
    scales: Array | float = 1.0  # per series, or for all
    offset: float = 0.0

    def windows(self, kind: str) -> dict[str, slice]:
        """By label, for "whole", "year" or a number of samples."""
        if kind == "whole":
            return {kind: slice(0, self.n_samples)}
        if kind != "year":
            return {f"{w.start + 1}-{w.stop}": w for w in chunks(self.n_samples, int(kind))}
        if self.years is None:
            raise InputError(
                f"{self.path}: no dates were found. Add them, or give --window a number of samples."
            )
        years, starts, counts = np.unique(self.years, return_index=True, return_counts=True)
        return {
            str(year): slice(a, a + n) for year, a, n in zip(years, starts, counts, strict=True)
        }

    def breaks(self, max_gap: float | None) -> Array:
        """Whether each sample follows a break in time."""
        if self.times is None or self.n_samples < 2:
            return np.zeros(self.n_samples, bool)
        steps = np.diff(self.times)
        usual = np.median(steps)
        weekdays = np.bincount(np.rint(self.times).astype(int) % 7, minlength=7)
        is_daily = self.years is not None and abs(usual - 1) < 0.1
        skips_weekends = is_daily and 4 * weekdays.min() < weekdays.max()
        longest = max_gap or (_LONGEST_HOLIDAY + 0.1 if skips_weekends else 1.5 * usual)
        return np.append(False, steps > longest)
