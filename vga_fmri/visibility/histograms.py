"""The kernel that sums up degrees (rows, 2, n)."""

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.jit import compiled
from vga_fmri.visibility.lanes import DOUBLES


@compiled
def add_counts(degrees: Array, start: int, stop: int, counts: Array) -> None:
    """Add the histograms of `degrees[..., start:stop]` to `counts`, whose last bin is open."""
    last = counts.shape[2] - 1
    # Rows take turns: consecutive increments of one counter would wait for each other.
    for rows in range(0, len(degrees), DOUBLES):
        for i in range(np.uintp(start), np.uintp(stop)):
            for row in range(np.uintp(rows), np.uintp(min(rows + DOUBLES, len(degrees)))):
                counts[row, 0, np.uintp(min(degrees[row, 0, i], last))] += 1
                counts[row, 1, np.uintp(min(degrees[row, 1, i], last))] += 1
